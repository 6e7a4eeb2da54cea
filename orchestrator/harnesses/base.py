"""The interface of a harness. A `Harness` says how to launch one agent CLI, and its `Reader` parses the output."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from orchestrator.config.effort import Effort
from orchestrator.config.harness import HarnessConfig, Prices
from orchestrator.domain.runs import Activity, Failure, Quota, Usage
from orchestrator.domain.text import one_line
from orchestrator.harnesses.connection import Connection, Subscription, Variables
from orchestrator.harnesses.mcp import McpServer
from orchestrator.review.reading import ToolUse
from orchestrator.sandbox.backend import StepFolders
from orchestrator.sandbox.runner.login_lease import Login

Json = dict[str, Any]
_UNREADABLE = (ValueError, RecursionError, LookupError, TypeError, AttributeError)


@dataclass(frozen=True)
class AgentRequest:
    """One run of an agent, described in the same way for every CLI."""

    instructions: str
    """What is the same in every run of this role. It goes in the system prompt, so that a provider can cache it."""
    prompt: str
    schema: Json
    writable: bool
    inside: StepFolders
    config: HarnessConfig
    model: str | None = None
    key: tuple[str, str] | None = None
    """The name of the credential's variable, and its value or a placeholder."""
    url: str | None = None
    """The model's base URL, if it is not the CLI's default."""
    login: Login | None = None
    connection: Connection = field(default_factory=Connection)
    """How `key` and `url` are to be used. It has the real ones, which the CLI may not be meant to see."""
    session: str | None = None
    """The id of an earlier conversation to resume."""
    budget_usd: float | None = None
    """A spending limit for a CLI that can enforce one itself, which then holds even while the supervisor is down."""
    effort: Effort | None = None
    servers: Sequence[McpServer] = ()
    has_images: bool = False
    """Whether its packet holds an image that came with the task."""
    may_nest: bool = True
    """Whether the CLI's own sandbox can start inside ours."""

    def api_url(self, usual_path: str) -> str:
        """`url`, with the path that this endpoint has its API under."""
        path = self.connection.endpoint.api_path if self.connection.endpoint else None
        return f"{self.url}{usual_path if path is None else path}"


@dataclass(frozen=True)
class Launch:
    """The arguments, input, variables and files with which to start the CLI."""

    args: Sequence[str]
    stdin: str
    env: Mapping[str, str] = field(default_factory=dict)
    home_files: Mapping[str, str] = field(default_factory=dict)
    probe: Sequence[str] = ()
    """Arguments for a check that calls no model, and must succeed before the real run starts."""
    client: Sequence[str] = ()
    """A command that is given the CLI's own as more arguments, and talks to it. Its first word is a host's path."""


@dataclass(frozen=True)
class AgentResult:
    reply: str | Failure
    usage: Usage = field(default_factory=Usage.of)
    session: str | None = None


class Reader(ABC):
    """Parses one run's stdout. It is fed a line at a time, so memory does not grow with the transcript."""

    so_far: Usage = Usage.of()
    """What the run has used up to now, for a CLI that streams that."""
    quotas: Sequence[Quota] = ()
    reports_tools = False
    """Whether the output so far is of a kind that tells of every tool call. A wrapper script's may not be."""
    has_worked = False
    """Whether the model has called a tool, so that there is paid work in the session."""
    refusal: Failure | None = None
    """Set when the CLI keeps retrying what no retry can cure. The run is then stopped, and this is its failure."""

    @abstractmethod
    def feed(self, line: bytes) -> Iterable[Activity]: ...

    @abstractmethod
    def finish(self, exit_code: int, stderr: str) -> AgentResult: ...

    def tool_uses(self, lines: Iterable[bytes]) -> Iterator[ToolUse]:
        """Go through a whole run's output, in place of `feed`, for the reads, searches and commands that succeeded."""
        return iter(())


class EventReader(Reader):
    """A reader for a CLI that prints one JSON event on each line."""

    def __init__(self) -> None:
        self.text = ""
        """The latest message, which is the reply only if nothing follows it."""
        self.session: str | None = None
        self.open_calls: dict[str, tuple[str, Json]] = {}
        """For `tool_uses`: the name and arguments of each call that has no result yet, by its id."""

    def feed(self, line: bytes) -> Iterable[Activity]:
        if not line.startswith(b"{"):
            return ()
        try:
            activities = list(self.on_event(json.loads(line)))
        except _UNREADABLE:
            # The unreadable event may have been the final message, so an earlier message must not be taken as the
            # reply.
            self.forget_message()
            return ()
        self.has_worked = self.has_worked or any(activity.kind == "tool" for activity in activities)
        return activities

    def forget_message(self) -> None:
        self.text = ""

    @abstractmethod
    def on_event(self, event: Json) -> Iterable[Activity]: ...

    def tool_uses(self, lines: Iterable[bytes]) -> Iterator[ToolUse]:
        for line in lines:
            with suppress(*_UNREADABLE):
                yield from self.tool_uses_in(json.loads(line))

    @abstractmethod
    def tool_uses_in(self, event: Json) -> Iterator[ToolUse]: ...


class Harness(ABC):
    key_variables: ClassVar[Sequence[str]] = ()
    """The environment variables in which to look for a credential, in order."""
    bearer_variable: ClassVar[str] = ""
    """The variable for a gateway's own token, which is sent in another header than a key."""
    origin: ClassVar[str | None] = None
    url_variable: ClassVar[str] = ""
    """The variable in which users name a gateway in place of `origin`."""
    login_advice: ClassVar[str] = ""
    """Advice on using a subscription, shown when no credential is found."""
    reports_cost: ClassVar[bool] = False
    assumed_prices: ClassVar[Prices] = Prices()
    """High prices for estimating a run's cost against a budget, until the CLI has reported a real cost."""
    final_events: ClassVar[Sequence[str]] = ()
    repository_config: ClassVar[Sequence[str]] = ()
    """Files and folders in a checkout that the CLI would obey as config, and that no flag turns off."""
    read_only_tools: ClassVar[str] = (
        "You can read, search and list files. You have no shell, so you can run nothing: no test, script or git."
    )
    """Tells an agent that may not write what `launch` leaves it able to do."""

    def keys_for(self, model: str | None) -> Sequence[str]:
        return self.key_variables

    def needs_key(self, table: HarnessConfig) -> bool:
        return bool(self.key_variables)

    def endpoint(self, model: str | None, variable: str) -> str | None:
        """The origin to which the credential in this variable is sent when no `base_url` is set."""
        return self.origin

    def endpoint_variable(self, model: str | None, variable: str) -> str:
        """The `url_variable` that goes with the credential in this variable."""
        return self.url_variable

    def saved_variables(self, table: HarnessConfig) -> Variables:
        """What the CLI's own settings say of its provider, as variables that replace the user's. Empty ones unset."""
        return {}

    def with_model_names(self, connection: Connection, variables: Variables) -> Connection:
        """Add the variables that say what a cloud or a gateway calls the models."""
        return connection

    def is_login(self, key: tuple[str, str]) -> bool:
        """Whether the credential is a subscription's token, which only the CLI itself may handle."""
        return False

    def stored_key(self, model: str | None) -> tuple[str, str] | None:
        """An API key that the user has saved with the CLI."""
        return None

    def subscription(self, config: HarnessConfig, model: str | None) -> Subscription | None:
        """A login that the user has saved with the CLI."""
        return None

    def hidden_config(self, table: HarnessConfig, *, writable: bool) -> Sequence[str]:
        """The `repository_config` to keep from one run."""
        return self.repository_config

    def configured_variables(self, request: AgentRequest) -> Mapping[str, str]:
        """The table's `env`, which wins over the variables of `launch`."""
        return request.config.env

    def version_check(self, table: HarnessConfig, model: str | None, inside: StepFolders) -> Launch:
        """A start that calls no model, and prints the CLI's version."""
        return Launch(["--version"], "", {"PI_OFFLINE": "1"})

    @abstractmethod
    def launch(self, request: AgentRequest) -> Launch: ...

    @abstractmethod
    def reader(self, earlier: Usage) -> Reader:
        """`earlier` is what this conversation has used so far, for CLIs that report running totals."""

    def helpers(self) -> Mapping[str, Path | None]:
        """Other programs that the CLI's tools need, and where they are."""
        return {}


def read_cli_file(variable: str, default: str, name: str) -> tuple[str, Json]:
    """Read a CLI's own JSON file, from the folder in `variable` or else `default` under the home folder.

    Returns its path and its contents, which are empty if the file is missing or invalid.
    """
    file = Path(os.environ.get(variable) or Path.home() / default).expanduser().absolute() / name
    with suppress(OSError, ValueError):
        if isinstance(document := json.loads(file.read_bytes()), dict):
            return str(file), document
    return str(file), {}


def tool_call(name: str, arguments: Json) -> Activity:
    keys = ("command", "pattern", "file_path", "path", "dir_path", "query")
    subject = next((arguments[key] for key in keys if isinstance(arguments.get(key), str)), "")
    return Activity(kind="tool", text=one_line(f"{name} {subject}"))


def text_of(content: str | list[Json]) -> str:
    """The text of a message or a tool's result, which is either a string or a list of blocks."""
    return content if isinstance(content, str) else "".join(b["text"] for b in content if b["type"] == "text")


def narration(text: str) -> list[Activity]:
    """Log lines for what an agent says while it works. Its JSON reply is left out, because that is reported apart."""
    words = text.strip()
    return [] if not words or words.startswith(("{", "```")) else [Activity(kind="says", text=one_line(words))]


def notice(text: str) -> Activity:
    return Activity(kind="notice", text=one_line(text))
