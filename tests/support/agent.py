"""A `command` harness that plays a script. Usage: agent.py FOLDER

FOLDER/script.json maps an agent's name, or else its role, to a list of turns. Each call plays the
next turn, and the last one repeats. A key such as `planner 2` is for that task alone. Every call is appended to
FOLDER/calls.jsonl.

A turn is an object, and each of its keys is optional:

- `write`: the files to write, by path. Without it, an implementer edits greeting.txt.
- `sh`: a shell command to run next. Its output is kept with the call.
- `wait_for`: the name of a file in FOLDER. The agent does not answer until it exists.
- `findings`, `prior`: a reviewer's new findings, and the state that it gives to every open one.
- `reply`: keys that replace those of the role's default reply. `raw` replaces the whole reply with a text.
- `stderr`, `exit`: what to print on stderr, and the exit code.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

folder = Path(sys.argv[1])
role, name = os.environ["AGENT_FLOW_ROLE"], os.environ["AGENT_FLOW_NAME"]
packet = Path(os.environ["AGENT_FLOW_PACKET"])
context = json.loads((packet / "context.json").read_bytes())
log = folder / "calls.jsonl"
script = json.loads((folder / "script.json").read_bytes())
turns = script.get(f"{name} {context['task']}") or script.get(name) or script.get(role) or [{}]
earlier = [json.loads(line) for line in log.read_bytes().split(b"\n")[:-1]] if log.exists() else []
if f"{name} {context['task']}" in script:
    earlier = [call for call in earlier if call["context"]["task"] == context["task"]]
turn = turns[min(sum(call["name"] == name for call in earlier), len(turns) - 1)]


def default_reply():
    if role in ("implementer", "tester", "gardener"):
        return {"status": "ready_for_review", "summary": "Make the greeting friendlier."}
    if role == "planner":
        plan = {"criteria": ["It says hello"], "steps": ["Say hello."], "files": ["greeting.txt"]}
        return {"status": "planned", "summary": "One line to change."} | plan
    if role == "verifier":
        return {"status": "confirmed", "evidence": "Traced it."}
    prior = {finding["id"]: turn.get("prior", "fixed") for finding in context["open_findings"]}
    findings = turn.get("findings", [])
    rejects = "still_present" in prior.values() or any(f["severity"] == "blocking" for f in findings)
    return {
        "status": "request_changes" if rejects else "approved",
        "round": context["round"],
        "summary": "Read it.",
        "findings": findings,
        "criteria": [{"id": criterion["id"], "met": True} for criterion in context["criteria"]],
        "coverage": context["files"],
        "prior": [{"id": key, "state": state} for key, state in prior.items()],
    }


edits = {"greeting.txt": f"hello, round {context['round']}\n"} if role == "implementer" else {}
for path, content in turn.get("write", edits).items():
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content)
shell = subprocess.run(turn.get("sh", ":"), shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
call = {
    "name": name,
    "role": role,
    "round": int(os.environ["AGENT_FLOW_ROUND"]),
    "attempt": int(os.environ["AGENT_FLOW_ATTEMPT"]),
    "prompt": sys.stdin.buffer.read().decode(),
    "context": context,
    "packet": {
        str(path.relative_to(packet)): path.read_text(errors="replace") for path in packet.rglob("*") if path.is_file()
    },
    "env": dict(os.environ),
    "output": shell.stdout.decode(errors="replace"),
}
with log.open("ab", buffering=0) as file:
    file.write(json.dumps(call).encode() + b"\n")

while "wait_for" in turn and not (folder / turn["wait_for"]).exists():
    time.sleep(0.02)
print(turn.get("stderr", ""), file=sys.stderr)
print(turn["raw"] if "raw" in turn else json.dumps(default_reply() | turn.get("reply", {})))
sys.exit(turn.get("exit", 0))
