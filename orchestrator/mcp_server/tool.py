"""What a tool is made of. `server.py` lists the tools themselves."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, ClassVar

from mcp import types
from pydantic import BaseModel, ConfigDict, Field

from orchestrator.domain.errors import FlowError
from orchestrator.mcp_server.session import Session
from orchestrator.views.documents import Json

Seconds = Annotated[float, Field(ge=0, le=600)]
SAFE_WAIT_SECONDS = 45
"""Many clients give up on a call after 60 seconds, whatever progress it reports."""


@dataclass(frozen=True)
class Call:
    session: Session
    client: str
    report: Callable[[str], Awaitable[None]]
    """Sends a progress notification, if the client has asked for them."""


class Tool(BaseModel):
    """One call of a tool. The fields are its arguments, and the docstring is what the agent reads about it."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)
    hints: ClassVar[types.ToolAnnotations]

    @abstractmethod
    async def run(self, call: Call) -> Json:
        """The JSON that the command of the same purpose prints."""

    @staticmethod
    def failure(error: FlowError) -> Json:
        return {"error": {"code": error.code, "message": error.message}}

    @classmethod
    def listing(cls, name: str) -> types.Tool:
        schema = cls.model_json_schema()
        description = schema.pop("description")
        return types.Tool(
            name=name, title=cls.hints.title, description=description, input_schema=schema, annotations=cls.hints
        )
