"""What an operator command is made of. `table.py` lists the commands themselves."""

from abc import abstractmethod
from base64 import b64decode, b64encode
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, Generic, TypeVar, get_type_hints

from pydantic import BeforeValidator, ConfigDict, PlainSerializer, TypeAdapter

from orchestrator.domain.model import Model
from orchestrator.project.project import Project
from orchestrator.views.documents import Json

R = TypeVar("R")
Binary = Annotated[
    bytes,
    PlainSerializer(lambda content: b64encode(content).decode(), when_used="json"),
    BeforeValidator(lambda value: b64decode(value) if isinstance(value, str) else value),
]
"""Bytes in a result. They travel as base64, because a patch or an artifact need not be UTF-8."""


@dataclass(frozen=True)
class CommentSyntax:
    """How a command is written in a comment on a forge: `/agent-flow NAME [WORD] [TEXT]`."""

    usage: str = ""
    """What follows the name, as the help shows it."""
    word: str | None = None
    """The argument that the first word gives."""
    text: str | None = None
    """The argument that the rest of the comment gives."""
    flag: str | None = None
    """An argument that is set to true by `--` and its name, before the word or just after it."""


@dataclass(frozen=True)
class Entry:
    """How the front ends offer a command."""

    name: str
    route: str | None
    """Its path in the public API, under `/api/`. `{id}` there gives the argument `task_id`."""
    writes: bool
    """Whether it changes anything. The API takes a POST if so, and otherwise a GET."""
    http_status: int
    comment: CommentSyntax | None


class OperatorCommand(Model, Generic[R]):
    """One call of a command, whose result has the type `R`. The fields are its arguments."""

    model_config = ConfigDict(extra="forbid")
    entry: ClassVar[Entry]

    @abstractmethod
    def run(self, project: Project) -> R:
        """Do it, as `project.operator`. The return annotation says how the result travels to a remote client."""

    def run_to_show(self, project: Project) -> R:
        """As `run`, with whatever else a front end shows of the result."""
        return self.run(project)

    @staticmethod
    @abstractmethod
    def document(result: R) -> Json | bytes:
        """The result in the form that stays the same between releases, for the API and `--json`."""

    @classmethod
    def encode_result(cls, result: R) -> object:
        """The whole result as JSON values, for a client of this same version."""
        return _result_adapter(cls).dump_python(result, mode="json")

    @classmethod
    def decode_result(cls, encoded: object) -> R:
        """The reverse of `encode_result`. Raises pydantic's `ValidationError` for anything else."""
        result: R = _result_adapter(cls).validate_python(encoded)
        return result


@cache
def _result_adapter(command: type[OperatorCommand[Any]]) -> TypeAdapter[Any]:
    return TypeAdapter(get_type_hints(command.run, include_extras=True)["return"])
