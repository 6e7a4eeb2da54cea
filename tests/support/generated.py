"""The files that are generated from the code. Run as a module, this rewrites them."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from orchestrator.core.state_machine import COMMANDS, TASK_TRANSITIONS
from orchestrator.review import schemas

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "artifacts/task-1"


def documents():
    files = {
        ROOT / f"schemas/{name}.json": json.dumps(schemas.published(name), indent=2) + "\n" for name in schemas.MODELS
    }
    page = ROOT / "docs/architecture.md"
    return files | {page: re.sub(r"(?s)(?<=```mermaid\n).*?(?=```)", diagram(), page.read_text(), count=1)}


def diagram():
    arrows = defaultdict(list)
    for rule in TASK_TRANSITIONS:
        for start, end in ((a, b) for a in rule.phases for b in rule.leads_to if a != b):
            arrows[start, end].append(COMMANDS.get(rule.event, rule.event.__name__))
    return "stateDiagram-v2\n" + "".join(f"  {a} --> {b}: {', '.join(names)}\n" for (a, b), names in arrows.items())


def demo_artifacts(folder):
    return folder / "sizes/.agent-flow/artifacts/task-1"


def comparable(folder):
    """Commit ids depend on the time, and a traceback on the version of Python."""
    return {
        path.name: "FAILED" in path.read_text()
        if path.suffix == ".log"
        else re.sub(r"\b[0-9a-f]{40}\b", "", path.read_text())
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
