"""What every signed-in page has around it: the inbox's size, today's spending, the banners and the dialogs."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field
from starlette.responses import Response

from orchestrator.actions.all_repositories import MachineSpending, machine_spending
from orchestrator.actions.pause import harnesses
from orchestrator.actions.status import overview
from orchestrator.console.routing import Call, Fields
from orchestrator.console.survey import visible
from orchestrator.console.templating import render
from orchestrator.console.visitors import access_of
from orchestrator.domain.errors import SetupError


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
    project, access, state = call.project, access_of(call.request), call.request.state
    listed_name = getattr(state, "repository", None)
    others = visible(state.served, access) if state.visitor.issuer.is_shared else []
    # What the machine has spent tells of its other repositories. A plain `serve` shows it only to its own user.
    is_own_user = listed_name is None and access.operator == call.request.app.state.project.operator
    sees_machine = (access.repositories is None or is_own_user) and not project.host.is_shared
    return render(
        call.request,
        template,
        repository=listed_name or project.root.name,
        repository_id=project.repository.id,
        repositories=[entry.name for entry in others],
        machine=spending_on_machine() if sees_machine else None,
        drafts=f"agent-flow/{project.repository.id}/{project.operator}",
        operator=project.operator,
        overview=overview(project, []),
        budget=project.config().budget,
        harnesses=harnesses(project) or (),
        inbox_size=project.store.inbox.count(),
        **values,
    )


def spending_on_machine() -> MachineSpending | None:
    try:
        return machine_spending()
    except SetupError:  # A broken config must not keep anybody from looking.
        return None
