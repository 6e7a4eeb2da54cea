"""What a harness is: a way to launch an agent, and a reader of what it prints."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from orchestrator.config.harness import HarnessConfig, Prices
from orchestrator.domain.runs import Activity, Failure, Quota, Usage
from orchestrator.domain.text import one_line
from orchestrator.sandbox.backend import Places
from orchestrator.sandbox.runner.login_lease import Login

Json = dict[str, Any]


@dataclass(frozen=True)
class AgentRequest:
    prompt: str
    schema: Json
    writable: bool
    inside: Places
    config: HarnessConfig
    model: str | None = None
    key: tuple[str, str] | None = None
    """The variable that held the credential, and its value or a placeholder."""
    url: str | None = None
    """Where to find the model, if not where the CLI would look."""
    login: Login | None = None
    session: str | None = None
    """A conversation to go on with."""
    budget_usd: float | None = None
    """For a CLI that can stop itself, which it does even while the supervisor is down."""


@dataclass(frozen=True)
class Subscription:
    login: Login
    endpoints: Sequence[str]


@dataclass(frozen=True)
class Launch:
    args: Sequence[str]
    stdin: str
    env: Mapping[str, str] = field(default_factory=dict)
    home_files: Mapping[str, str] = field(default_factory=dict)
    probe: Sequence[str] = ()
    """Arguments for a free trial run that must succeed first."""


@dataclass(frozen=True)
class AgentResult:
    reply: str | Failure
    usage: Usage = field(default_factory=Usage.of)
    session: str | None = None


class Reader(ABC):
    """Fed stdout a line at a time, so memory does not grow with the transcript."""

    so_far: Usage = Usage.of()
    """What the run has used up to now, for a CLI that streams that."""
    quotas: Sequence[Quota] = ()

    @abstractmethod
    def feed(self, line: bytes) -> Iterable[Activity]: ...

    @abstractmethod
    def finish(self, exit_code: int, stderr: str) -> AgentResult: ...


class EventReader(Reader):
    """For a CLI that prints one JSON event a line."""

    def __init__(self) -> None:
        self.text = ""
        """The latest message, which is the reply only if nothing follows it."""
        self.session: str | None = None

    def feed(self, line: bytes) -> Iterable[Activity]:
        if not line.startswith(b"{"):
            return ()
        try:
            return list(self.on_event(json.loads(line)))
        except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
            # The event that we cannot read may have been the final message. An earlier one must not stand in.
            self.text = ""
            return ()

    @abstractmethod
    def on_event(self, event: Json) -> Iterable[Activity]: ...


class Harness(ABC):
    key_variables: ClassVar[Sequence[str]] = ()
    """Where a credential is looked for, in order."""
    origin: ClassVar[str | None] = None
    login_advice: ClassVar[str] = ""
    """How to use a subscription instead."""
    reports_cost: ClassVar[bool] = False
    assumed_prices: ClassVar[Prices] = Prices()
    """For a CLI that reports its cost only at the end: what a cap assumes until it has seen one."""
    final_events: ClassVar[Sequence[str]] = ()
    repository_config: ClassVar[Sequence[str]] = ()
    """Names in a checkout that the CLI would obey, and that no flag turns off."""

    def keys_for(self, model: str | None) -> Sequence[str]:
        return self.key_variables

    def endpoint(self, model: str | None, variable: str) -> str | None:
        """Where the credential from this variable belongs, with no `base_url`."""
        return self.origin

    def is_login(self, key: tuple[str, str]) -> bool:
        """Whether it is a subscription's token, which only the CLI itself may handle."""
        return False

    def stored_key(self, model: str | None) -> tuple[str, str] | None:
        """An API key that the user has saved with the CLI."""
        return None

    def subscription(self, config: HarnessConfig, model: str | None) -> Subscription | None:
        """A login that the user has saved with the CLI."""
        return None

    @abstractmethod
    def launch(self, request: AgentRequest) -> Launch: ...

    @abstractmethod
    def reader(self, earlier: Usage) -> Reader:
        """`earlier` is what this conversation has used so far, for CLIs that report running totals."""

    def helpers(self) -> Mapping[str, Path | None]:
        """Other programs that the CLI's tools need, and where they are."""
        return {}


def read_cli_file(variable: str, default: str, name: str) -> tuple[str, Json]:
    """The path and contents of a CLI's own JSON file, in a folder that a variable may move. Empty if unusable."""
    file = Path(os.environ.get(variable) or Path.home() / default).expanduser().absolute() / name
    with suppress(OSError, ValueError):
        if isinstance(document := json.loads(file.read_bytes()), dict):
            return str(file), document
    return str(file), {}


def tool_call(name: str, arguments: Json) -> Activity:
    keys = ("command", "pattern", "file_path", "path", "dir_path")
    subject = next((arguments[key] for key in keys if isinstance(arguments.get(key), str)), "")
    return Activity(kind="tool", text=one_line(f"{name} {subject}"))


def narration(text: str) -> list[Activity]:
    """What an agent says along the way. Its JSON reply is reported by other means."""
    words = text.strip()
    return [] if not words or words.startswith(("{", "```")) else [Activity(kind="says", text=one_line(words))]


def notice(text: str) -> Activity:
    return Activity(kind="notice", text=one_line(text))
