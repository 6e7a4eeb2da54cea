"""The agents of the console's demo: a `command` harness that plays the script named in its argument."""

import json
import os
import sys
import time
import tomllib
from pathlib import Path
from typing import Any

Table = dict[str, Any]


def implement(turn: Table, context: Table) -> Table:
    """Play one scripted round. For a task or a round that the script lacks, only write a note."""
    note = f"notes/task-{context['task']}.md"
    unscripted = {note: f"Round {context['round']}. The demo's agents are scripted, so this note is all they write.\n"}
    for line in turn.get("says", ["Reading the task"]) * turn.get("times", 1):
        print(line, flush=True)
        time.sleep(turn.get("pause", 0))
    for name, content in turn.get("write", {} if turn else unscripted).items():
        print(f"Writing {name}")
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(content)
    for name, old, new in turn.get("edit", ()):
        print(f"Editing {name}")
        Path(name).write_text(Path(name).read_text().replace(old, new, 1))
    return {"status": "ready_for_review", "summary": "Leave a note.", **turn.get("reply", {})}


def review(turn: Table, evidence: list[str], context: Table) -> Table:
    """The script names an earlier finding by a word in it, since its id depends on which reviewer finished first."""
    print("Reading the diff")
    findings = [{"category": "IMPL_ERROR", **finding} for finding in turn.get("findings", ())]
    rejects = turn.get("rejects", any(finding["severity"] == "blocking" for finding in findings))
    proofs, prior = dict(enumerate(evidence)), []
    for finding in context["open_findings"]:
        seen = next((text for word, text in turn.get("still_present", {}).items() if word in finding["issue"]), None)
        prior.append({"id": finding["id"], "state": "still_present" if seen else "fixed", "evidence": seen})
    return {
        "status": "request_changes" if rejects else "approved",
        "round": context["round"],
        "summary": turn.get("summary", "Not right yet." if rejects else "Nothing to object to."),
        "findings": findings,
        "criteria": [
            {"id": c["id"], "met": True, "evidence": proofs.get(n)} for n, c in enumerate(context["criteria"])
        ],
        "coverage": context["files"],
        "prior": prior,
    }


def play(script: Table, context: Table) -> Table:
    task: Table = dict(enumerate(script["tasks"], 1)).get(context["task"], {})
    turn: Table = dict(enumerate(task.get("rounds", ()), 1)).get(context["round"], {})
    if os.environ["AGENT_FLOW_ROLE"] == "implementer":
        return implement(turn, context)
    name = os.environ["AGENT_FLOW_NAME"]
    return review(turn.get(name, {}), task.get("evidence", []) if name == "general" else [], context)


if __name__ == "__main__":
    facts = json.loads(Path(os.environ["AGENT_FLOW_PACKET"], "context.json").read_bytes())
    print(json.dumps(play(tomllib.loads(Path(sys.argv[1]).read_text(encoding="utf-8")), facts)))
