"""The files that are generated from the code. Run as a module, this rewrites them."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import get_args

from orchestrator.core.state_machine import COMMANDS, TASK_TRANSITIONS
from orchestrator.domain.events import Cancelled, PullEnded, Taken
from orchestrator.domain.phases import Phase
from orchestrator.review import schemas

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "artifacts/task-1"
_ASIDE = ("escalated", "taken")
_MAIN_PATH = set(get_args(Phase)) - {*_ASIDE, "done", "cancelled"}
_FOLDED = {"later": "any later phase", "most": "most open phases", "back": "back to the main path", "done_too": "done"}


def documents():
    files = {
        ROOT / f"schemas/{name}.json": json.dumps(schemas.published(name), indent=2) + "\n" for name in schemas.MODELS
    }
    page = ROOT / "docs/architecture.md"
    return files | {page: re.sub(r"(?s)(?<=```mermaid\n).*?(?=```)", diagram(), page.read_text(), count=1)}


def diagram():
    """The transition table as Mermaid. Arrows that would join nearly every phase are drawn once, in `_fold`."""
    arrows = defaultdict(dict)
    for rule in TASK_TRANSITIONS:
        for start, end in ((a, b) for a in rule.phases for b in rule.leads_to if a != b):
            arrows[_fold(start, end, rule.event)][COMMANDS.get(rule.event, rule.event.__name__)] = None
    lines = ["stateDiagram-v2", *(f'  state "{words}" as {name}' for name, words in _FOLDED.items())]
    lines += ["  classDef folded stroke-dasharray: 4 4,fill:none", f"  class {','.join(_FOLDED)} folded"]
    lines.append("  [*] --> queued")
    for (start, end), names in arrows.items():
        lines.append(f"  {start} --> {end}: {'<br>'.join(textwrap.wrap(', '.join(names), 24))}")
    return "\n".join(lines) + "\n"


def _fold(start, end, event):
    """The arrow that stands for this transition, with a dashed box in place of an end that many transitions share."""
    if start in _ASIDE and end in _MAIN_PATH:
        return start, "back"
    if end == "done" and (start in _ASIDE or event is PullEnded):
        return ("most" if event is PullEnded else start), "done_too"
    if end == "done":
        return start, end
    if end not in _MAIN_PATH:
        return ("most" if start in _MAIN_PATH or event in (PullEnded, Cancelled, Taken) else start), end
    if end == "implementing" and start not in ("queued", "planning"):
        return "later", end
    return start, end


def demo_artifacts(folder):
    return folder / "sizes/.agent-flow/artifacts/task-1"


def comparable(folder):
    """Commit ids depend on the time, and a traceback on the version of Python."""
    return {
        path.name: "FAILED" in path.read_text()
        if path.suffix == ".log"
        else re.sub(r"\b(?:[0-9a-f]{40}|[0-9a-f]{12})\b", "", path.read_text())
        for path in folder.iterdir()
    }


if __name__ == "__main__":
    for path, content in documents().items():
        path.write_text(content)
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(
            [sys.executable, "-m", "orchestrator", "demo", "--keep", scratch], check=True, capture_output=True
        )
        if not EXAMPLE.exists() or comparable(EXAMPLE) != comparable(demo_artifacts(Path(scratch))):
            shutil.rmtree(EXAMPLE, ignore_errors=True)
            shutil.copytree(demo_artifacts(Path(scratch)), EXAMPLE, copy_function=shutil.copyfile)
