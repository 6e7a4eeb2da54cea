"""What every signed-in page has around it: the inbox's size, today's spending, the banners and the dialogs."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field
from starlette.responses import Response

from orchestrator.actions.pause import harnesses
from orchestrator.actions.status import overview
from orchestrator.console.routing import Call, Fields
from orchestrator.console.templating import render


class PageQuery(Fields, extra="ignore"):
    """Chats and mail programs add parameters of their own to a link."""


class PagedQuery(PageQuery):
    page: Annotated[int, Field(ge=1, le=10**6)] = 1


@dataclass(frozen=True)
class Paging:
    wanted: int
    rows: int
    total: int

    @property
    def last(self) -> int:
        return max(-(-self.total // self.rows), 1)

    @property
    def page(self) -> int:
        """The last one, if the list has become shorter than the page that was asked for."""
        return min(self.wanted, self.last)

    @property
    def skip(self) -> int:
        return (self.page - 1) * self.rows

    @property
    def shown(self) -> slice:
        return slice(self.skip, self.skip + self.rows)


def page(call: Call, template: str, **values: object) -> Response:
    project = call.project
    return render(
        call.request,
        template,
        repository=project.root.name,
        drafts=f"agent-flow/{project.repository.id}/{project.operator}",
        operator=project.operator,
        overview=overview(project, []),
        budget=project.config().budget,
        harnesses=harnesses(project) or (),
        inbox_size=project.store.inbox.count(),
        **values,
    )
