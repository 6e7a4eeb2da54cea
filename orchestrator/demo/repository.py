"""Builds the demo's repository, apart from the user's own config and state."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from orchestrator.bootstrap import open_project
from orchestrator.config.loading import machine_file
from orchestrator.demo import agents
from orchestrator.domain.errors import SetupError
from orchestrator.project import paths
from orchestrator.project.project import Project
from orchestrator.workspace.files import write_atomically
from orchestrator.workspace.git import Git

TASK = """\
Fix the rounding in format_size

format_size(1536) gives "1 KB", which hides a third of the file.

## Acceptance criteria
- [ ] Sizes from 1 KB up show one decimal, so 1536 is "1.5 KB"
- [ ] Sizes under 1 KB stay whole numbers of bytes
"""
_CONFIG = """\
[harnesses.scripted]
kind = "command"
argv = {argv}
prices = {{ run = 0 }}

[limits]
min_free_disk = "1MB"

[implementer]
harness = "scripted"

[[reviewers]]
name = "general"
harness = "scripted"

[[gates]]
name = "tests"
run = "python3 -m unittest"
"""


@contextmanager
def demo_project(
    folder: Path, name: str = "sizes", files: Mapping[str, str] | None = None
) -> Iterator[tuple[Project, bool]]:
    """Gives a new project, and whether it has a sandbox. With no `files`, it holds the code that `TASK` is about."""
    folder = folder.resolve()
    if folder.exists() and any(folder.iterdir()):
        raise SetupError("usage", f"{folder} is not empty. Name a new folder.")
    files = files or {**agents.FILES[0], "agent-flow.toml": _CONFIG.format(argv=script_argv(agents.__file__))}
    changes = {
        "XDG_STATE_HOME": str(folder / "state"),
        "XDG_CONFIG_HOME": str(folder / "config"),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]),
    }
    saved = dict(os.environ)
    os.environ.update(changes)
    try:
        project = open_project(_repository(folder / name, files))
        link = paths.state_link(project.repository.git_dir)
        link.symlink_to(os.path.relpath(project.state, link.parent))
        yield project, _choose_sandbox(project)
    finally:
        os.environ.clear()
        os.environ.update(saved)


def script_argv(*arguments: str) -> str:
    """The `argv` that runs a Python script, as a TOML array."""
    return json.dumps([sys.executable, "-I", *arguments], ensure_ascii=False)


def _repository(root: Path, files: Mapping[str, str]) -> Path:
    for name, content in files.items():
        write_atomically(root / name, content)
    git = Git(root).using(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    git("init", "--quiet", "--initial-branch=main")
    git("config", "user.name", "agent-flow demo")
    git("config", "user.email", "demo@localhost")
    # The user's own signing key and hooks have no part in a demo.
    git("config", "commit.gpgsign", "false")
    git("config", "core.hooksPath", ".git/hooks")
    git("add", "--all")
    git("commit", "--quiet", "--message", "Begin")
    return root


def _choose_sandbox(project: Project) -> bool:
    """Whether the sandbox works here. If not, the demo's own config turns it off."""
    try:
        project.sandbox(project.config()).verify()
    except SetupError:
        write_atomically(machine_file(), '[sandbox]\nbackend = "none"\n')
        return False
    return True
