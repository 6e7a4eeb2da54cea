"""Where the console is, and the links and tokens with which the daemon's own user gets in."""

import getpass
import time
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from orchestrator import clock
from orchestrator.config.loading import load_machine_config
from orchestrator.domain.access import Access
from orchestrator.domain.errors import SetupError
from orchestrator.machine.tokens import MachineTokens
from orchestrator.project.daemon_status import DaemonStatus
from orchestrator.project.machine_daemon import MachineDaemonStatus
from orchestrator.project.project import Project
from orchestrator.store.tokens import Kind

_WAIT_SECONDS = 2
"""How long to wait for a daemon that is just starting."""


@dataclass(frozen=True)
class ConsoleLinks:
    url: str
    public_url: str | None
    operator: str
    issue: Callable[[Kind], str]

    def sign_in_url(self, address: str | None = None) -> str:
        """It works once, so it does no harm in a browser's history."""
        return f"{address or self.url}/sign-in#{self.issue('link')}"

    def as_json(self) -> dict[str, str]:
        token = self.issue("console")
        return {"url": self.url, "token": token, "operator": self.operator, "sign_in_url": self.sign_in_url()}


def of_repository(project: Project, url: str | None = None) -> ConsoleLinks:
    """Under `serve --all` a link signs the browser in for all repositories. A token is for this one in any case."""
    url = url or _console_url(project.daemon, "serve")
    access, here = Access(operator=project.operator), project.daemon.local()
    is_shared = bool(_prefix(url) and here and here.console == url)  # In a fleet, it may be another machine's.

    def issue(kind: Kind) -> str:
        if kind == "link" and is_shared:
            return MachineTokens().issue(access.but(is_owner=True), kind)
        return project.store.tokens.issue(access, kind)

    return ConsoleLinks(url, public_url(project, url), project.operator, issue)


def of_all_repositories() -> ConsoleLinks:
    url, access = _console_url(MachineDaemonStatus(), "serve --all"), Access(operator=_login(), is_owner=True)
    return ConsoleLinks(url, _machine_public_url(), access.operator, lambda kind: MachineTokens().issue(access, kind))


def public_url(project: Project, url: str | None) -> str | None:
    """The address that others open for this repository, whose daemon's console is at `url`."""
    if prefix := _prefix(url or ""):
        return (public := _machine_public_url()) and public + prefix
    return project.config().console.public_url


def front_page_of_all() -> str | None:
    daemon = MachineDaemonStatus().local()
    return f"{_machine_public_url() or daemon.console}/" if daemon and daemon.console else None


def _machine_public_url() -> str | None:
    try:
        return load_machine_config("console").console.public_url
    except SetupError:  # A broken config must not keep a notification from being sent.
        return None


def _prefix(url: str) -> str:
    """Only `serve --all` gives a repository an address with a path."""
    return urlsplit(url).path


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "operator"


def _console_url(status: DaemonStatus, command: str) -> str:
    deadline = clock.monotonic() + _WAIT_SECONDS
    while (daemon := status.find()) is None and clock.monotonic() < deadline:
        time.sleep(0.05)
    if daemon is None:
        raise SetupError("no_daemon", f"No daemon is running, and it hosts the console. Start `agent-flow {command}`.")
    if daemon.console is None:
        why = "it was started with --until-idle or with console.enabled off, or its log has the reason"
        raise SetupError("no_console", f"The daemon (pid {daemon.pid}) has no console: {why}.")
    return daemon.console
