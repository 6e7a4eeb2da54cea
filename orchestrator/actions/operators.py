"""Who may use the console and the API."""

import time

from orchestrator import clock
from orchestrator.domain.approvals import MergePolicy
from orchestrator.domain.errors import Refused, SetupError
from orchestrator.domain.text import listing, one_line
from orchestrator.project.project import Project

_NOT_PEOPLE = ("supervisor", "inbox", "implementer", "verifier", MergePolicy.name)
_LONGEST_NAME = 100
_WAIT_SECONDS = 2
"""How long to wait for a daemon that is just starting."""


def console_url(project: Project) -> str:
    deadline = clock.monotonic() + _WAIT_SECONDS
    while (daemon := project.daemon.find()) is None and clock.monotonic() < deadline:
        time.sleep(0.05)
    if daemon is None:
        raise SetupError("no_daemon", "No daemon is running, and it hosts the console. Start `agent-flow serve`.")
    if daemon.console is None:
        why = "it was started with --until-idle or with console.enabled off, or its log has the reason"
        raise SetupError("no_console", f"The daemon (pid {daemon.pid}) has no console: {why}.")
    return daemon.console


def sign_in_url(project: Project, url: str) -> str:
    """A sign-in link for the local operator. It works once, so it does no harm in a browser's history."""
    return f"{url}/sign-in#{project.store.tokens.issue(project.operator, 'link')}"


def console_access(project: Project, url: str) -> dict[str, str]:
    token = project.store.tokens.issue(project.operator, "console")
    return {"url": url, "token": token, "operator": project.operator, "sign_in_url": sign_in_url(project, url)}


def add(project: Project, name: str) -> str:
    if not name or name != one_line(name, _LONGEST_NAME):
        raise SetupError("usage", f"A name is one line of up to {_LONGEST_NAME} characters, with no stray spaces.")
    if name.lower() in _NOT_PEOPLE:
        raise SetupError("usage", f"The audit log uses {name!r} for a part of agent-flow. Choose another name.")
    if any((grant.operator, grant.kind) == (name, "named") for grant in project.store.tokens.all()):
        raise Refused("operator_exists", f"{name} has a token. To replace it, revoke it first.")
    return project.store.tokens.issue(name, "named")


def revoke(project: Project, name: str) -> int:
    """Revoke all of an operator's tokens, which also signs their browsers out. Returns how many there were."""
    if revoked := project.store.tokens.revoke(name):
        return revoked
    known = listing(dict.fromkeys(grant.operator for grant in project.store.tokens.all()), 20)
    raise Refused("no_such_operator", f"{name} has no token. Those who have: {known or 'nobody'}.")
