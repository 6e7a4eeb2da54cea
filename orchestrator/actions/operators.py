"""Who may use the console and the API.

A token is either one repository's own, and kept in its store, or the machine's, for the console of `serve --all`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from orchestrator.actions.all_repositories import Reading, read_each
from orchestrator.domain.access import Access
from orchestrator.domain.approvals import MergePolicy
from orchestrator.domain.errors import Refused, SetupError
from orchestrator.domain.text import listing, one_line
from orchestrator.machine.repositories import Listed, listed, named
from orchestrator.machine.tokens import MachineTokens
from orchestrator.project.project import Project
from orchestrator.store.tokens import Grant, Tokens

_NOT_PEOPLE = ("supervisor", "inbox", "implementer", "verifier", MergePolicy.name)
_LONGEST_NAME = 100


def add(project: Project, name: str, *, read_only: bool = False) -> str:
    return _add(project.store.tokens, Access(operator=name, read_only=read_only))


def add_to_machine(name: str, repositories: Sequence[str], *, read_only: bool = False) -> str:
    """For the repositories with these names, or else for all, also those that are listed later."""
    ids = tuple(named(each).id for each in dict.fromkeys(repositories))
    return _add(MachineTokens(), Access(operator=name, read_only=read_only, repositories=ids or None))


def _add(tokens: Tokens | MachineTokens, access: Access) -> str:
    name = access.operator
    if not name or name != one_line(name, _LONGEST_NAME):
        raise SetupError("usage", f"A name is one line of up to {_LONGEST_NAME} characters, with no stray spaces.")
    if name.lower() in _NOT_PEOPLE:
        raise SetupError("usage", f"The audit log uses {name!r} for a part of agent-flow. Choose another name.")
    if any((grant.access.operator, grant.kind) == (name, "named") for grant in tokens.all()):
        raise Refused("operator_exists", f"{name} has a token. To replace it, revoke it first.")
    return tokens.issue(access, "named")


def grants_in(project: Project) -> list[Grant]:
    """Every token that reaches this repository: its own, and then the machine's."""
    return _own_grants(project) + [grant for grant in MachineTokens().all() if _reaches(grant.access, project)]


def all_grants(open_listed: Callable[[Listed], Project]) -> tuple[list[Grant], list[Reading[list[Grant]]]]:
    """Those of the machine and of each listed repository; and the repositories that cannot be read."""
    readings = read_each(listed(), open_listed, _own_grants)
    grants = MachineTokens().all() + [grant for each in readings for grant in each.result or ()]
    return grants, [each for each in readings if each.error]


def _own_grants(project: Project) -> list[Grant]:
    only = (project.repository.id,)
    return [replace(grant, access=grant.access.but(repositories=only)) for grant in project.store.tokens.all()]


def _reaches(access: Access, project: Project) -> bool:
    """A token for all is not for a repository that is not listed."""
    wanted = project.repository.id
    return access.reaches(wanted) and (access.repositories is not None or any(e.id == wanted for e in listed()))


def revoke(project: Project, name: str) -> int:
    """Revoke all of an operator's tokens that reach this repository, and so sign their browsers out. Says how many."""

    def is_theirs(access: Access) -> bool:
        return access.operator == name or (access.is_owner and name == project.operator)

    own = project.store.tokens.revoke(name)
    if revoked := own + MachineTokens().revoke(lambda access: is_theirs(access) and _reaches(access, project)):
        return revoked
    raise _no_such_operator(name, grants_in(project))


def revoke_everywhere(name: str, open_listed: Callable[[Listed], Project]) -> tuple[int, list[Reading[int]]]:
    """Also returns the repositories that cannot be read, whose own tokens stay."""
    revoked = MachineTokens().revoke(lambda access: access.operator == name)
    readings = read_each(listed(), open_listed, lambda project: _revoke_if_any(project, name))
    revoked += sum(each.result or 0 for each in readings)
    unread = [each for each in readings if each.error]
    if not revoked and not unread:
        raise _no_such_operator(name, all_grants(open_listed)[0])
    return revoked, unread


def _revoke_if_any(project: Project, name: str) -> int:
    try:
        return revoke(project, name)
    except Refused:
        return 0


def _no_such_operator(name: str, grants: Sequence[Grant]) -> Refused:
    known = listing(dict.fromkeys(grant.access.operator for grant in grants), 20)
    return Refused("no_such_operator", f"{name} has no token. Those who have: {known or 'nobody'}.")
