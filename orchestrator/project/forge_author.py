"""The token's account, as the author of pushed commits. It is remembered, so rounds go on while the API is down."""

import json
from contextlib import suppress

from orchestrator.domain.errors import ForgeUnavailable, SetupError
from orchestrator.project.project import Project
from orchestrator.workspace.files import write_atomically
from orchestrator.workspace.repository import Identity

_FILE = "forge-author.json"


def forge_author(project: Project) -> Identity:
    """The forge is asked once in each process."""
    file = project.state / _FILE
    known = tuple(json.loads(file.read_bytes())) if file.exists() else None
    try:
        author = project.forge().commit_author
    except ForgeUnavailable:
        if known is None:
            raise
        return known
    if author != known:
        write_atomically(file, json.dumps(author))
    return author


def learn_forge_author(project: Project) -> None:
    """For when the forge is likely to answer. If it does not, the first round asks again."""
    if not (project.state / _FILE).exists():
        with suppress(ForgeUnavailable, SetupError):
            forge_author(project)
