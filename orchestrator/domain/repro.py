"""A reviewer's script that shows a finding's defect, and what became of running it."""

from typing import Literal

from orchestrator.domain.model import Model

MAX_SCRIPT_CHARACTERS = 8000
MAX_SCRIPTS_AT_ONCE = 20
ReproOutcome = Literal["reproduced", "not_reproduced", "fixed"]


class ScriptRun(Model):
    """How one run of a script ended."""

    shows_defect: bool | None = None
    """None if the run says nothing either way: it ran out of time, or could not start."""
    detail: str
    output: str = ""
    """The end of it."""


class Script(Model):
    run: str
    shows: str
    by: str
    round: int
    """The one in which it was given."""
    withdrawn: bool = False
    has_reproduced: bool = False
    """In any round."""
    outcome: ReproOutcome | None = None
    """None if scripts have not been run on the commit under review."""
    last_run: ScriptRun | None = None
    ran_in: int | None = None
    ran_on: str | None = None
    """The round and the commit of its last run."""

    @property
    def reproduces(self) -> bool:
        """It showed the defect, and no later run has shown otherwise."""
        return self.outcome == "reproduced" and not self.withdrawn


class ScriptResult(Model):
    finding: str
    position: int
    """Among the finding's scripts, which are never removed or reordered."""
    run: ScriptRun
