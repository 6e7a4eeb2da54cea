"""A finding's scripts, in JSON and in words."""

from collections.abc import Iterable
from typing import Any

from orchestrator.domain.findings import Finding
from orchestrator.domain.repro import Script, ScriptResult
from orchestrator.domain.text import listing

_WORDS = {"reproduced": "reproduced", "not_reproduced": "did not reproduce", "fixed": "fixed, no longer reproduces"}


def repro_json(finding: Finding) -> dict[str, Any]:
    """`repro` is the script that says most about the finding, and `scripts` has all there is on each."""
    lead = min(finding.scripts, key=_rank, default=None)
    return {
        "repro": lead and lead.model_dump(include={"run", "shows", "outcome"}),
        "scripts": [
            script.model_dump(include={"run", "shows", "outcome", "by", "withdrawn"})
            | {
                "head": script.ran_on,
                "summary": script_summary(script),
                "output": script.last_run and script.last_run.output,
            }
            for script in finding.scripts
        ],
    }


def _rank(script: Script) -> tuple[bool, int]:
    return script.withdrawn, ("reproduced", "fixed", "not_reproduced", None).index(script.outcome)


def results_line(results: Iterable[ScriptResult]) -> str:
    words = {True: "reproduces", False: "does not reproduce", None: "has no result"}
    return listing((f"{result.finding} {words[result.run.shows_defect]}" for result in results), 20)


def script_summary(script: Script) -> str:
    """Such as "reproduced on 1a2b3c4d5e6f: it exited 1 and printed the text"."""
    run, commit = script.last_run, (script.ran_on or "")[:12]
    if script.outcome is None or run is None:
        words = "not run"
    elif run.shows_defect is None:
        words = f"{'reproduced before, and has ' * (script.outcome == 'reproduced')}no result on {commit}: {run.detail}"
    else:
        words = f"{_WORDS[script.outcome]} on {commit}: {run.detail}"
    return f"withdrawn; {words}" if script.withdrawn else words
