"""Stand-ins for the operator's merge drivers. A real one may run a script that an agent wrote, so none is run."""

import re

from orchestrator.workspace.repository import Repository

_DRIVER = re.compile(r"merge\.(.+)\.driver")
_KEEPS_OURS = re.compile(r"\s*((/usr)?(/bin/)?true|:|exit 0|touch %A)(\s+%[A-Z])*\s*")
_CONFLICTS = "git merge-file -L ours -L base -L theirs %A %O %B; exit 1"


def drivers_not_run(repository: Repository) -> set[str]:
    """Those whose result we cannot know. A file of theirs that both sides changed is a conflict."""
    return {name for name, command in _drivers(repository).items() if not _KEEPS_OURS.fullmatch(command)}


def merge_settings(repository: Repository) -> dict[str, str]:
    not_run = drivers_not_run(repository)
    settings = {f"merge.{name}.driver": _CONFLICTS if name in not_run else "exit 0" for name in _drivers(repository)}
    return settings | {key: value for key, value in repository.settings.items() if key == "merge.default"}


def _drivers(repository: Repository) -> dict[str, str]:
    return {match[1]: value for key, value in repository.settings.items() if (match := _DRIVER.fullmatch(key))}
