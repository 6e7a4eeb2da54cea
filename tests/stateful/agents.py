"""Agents that do their job, unless the story has given them a quirk for their next run."""

import hashlib
import json
from collections import defaultdict, deque
from pathlib import Path

from tests.stateful.git import git
from tests.stateful.lines import MARKER, is_bad, lines_in, text_files

_ANY_ROLE = ("crashes", "babbles", "keeps babbling", "is slow", "hits its usage limit")
_BAD_LINES = {"writes a bug": "BUG", "leaves a todo": "TODO", "claims the port": "PORT"}
QUIRKS = {
    "planner": (*_ANY_ROLE, "asks", "splits"),
    "implementer": (
        *_ANY_ROLE, *_BAD_LINES, "asks", "edits deploy", "stashes", "uses a side branch", "commits", "does nothing",
        "undoes the operator's lines",
    ),
    "reviewer": (*_ANY_ROLE, "rejects", "blocks"),
}  # fmt: skip


class Agents:
    def __init__(self, witness, name_of):
        self.quirks = defaultdict(deque)
        """By the task's name and the role."""
        self.files = {}
        """The file that each task is about, if that is not one of its own."""
        self._witness, self._name_of = witness, name_of

    def start(self, env, checkout, prompt):
        name, role = self._name_of(int(env["AGENT_FLOW_TASK"])), env["AGENT_FLOW_ROLE"]
        quirks = self.quirks[name, role]
        quirk = quirks.popleft() if quirks else None
        if quirk == "keeps babbling":
            quirks.extendleft(["babbles"] * 2)
        context = json.loads(Path(env["AGENT_FLOW_PACKET"], "context.json").read_bytes())
        file = self.files.get(name, f"src/{name}.txt")
        kind = {"planner": Planner, "implementer": Implementer, "reviewer": Reviewer}[role]
        agent = kind(self._witness, name, file, quirk, checkout, context)
        agent.request = (context["task"], role, context["round"], hashlib.sha256(prompt.encode()).hexdigest())
        self._witness.run_began(name, agent.request, quirk)
        if quirk != "hits its usage limit":
            agent.begin()
        return agent


class Agent:
    request = None
    """What tells this run from any other that is worth paying for."""

    def __init__(self, witness, name, file, quirk, checkout, context):
        self.witness, self.name, self.file, self.quirk = witness, name, file, quirk
        self.checkout, self.context = checkout, context
        self.is_slow = quirk == "is slow"

    def begin(self):
        """What it has done by the time that anything else can happen."""

    def finish(self):
        """Its exit code, stdout and stderr."""
        if self.quirk == "hits its usage limit":
            self.witness.run_refused(self.name)
            return 1, "", "You have hit your usage limit."
        if self.quirk == "crashes":
            return 1, "", "Segmentation fault"
        if self.quirk in ("babbles", "keeps babbling"):
            return 0, "Looks good to me!", ""
        reply = self.reply()
        self.witness.run_answered(self.name, self.request)
        return 0, json.dumps(reply), ""


class Planner(Agent):
    def reply(self):
        if self.quirk == "asks":
            return {"status": "needs_human", "summary": "Unclear.", "question": "Which way?"}
        if self.quirk == "splits":
            first, second = ({"title": f"{self.name}{n}", "text": "Half.", "criteria": ["It works"]} for n in (1, 2))
            return {"status": "split", "summary": "Too large.", "parts": [first, second | {"after": [1]}]}
        plan = {"criteria": ["It works"], "steps": ["Write it."], "files": [self.file]}
        return {"status": "planned", "summary": "Small."} | plan


class Implementer(Agent):
    """It writes one line as it begins, and one as it ends. In a conflict it keeps both sides."""

    def begin(self):
        if self.quirk == "does nothing":
            return
        config = self.checkout / "agent-flow.toml"
        if config.exists() and MARKER.search(config.read_text()):  # Both sides of it would not be valid.
            self._git("checkout", self.context["base"], "--", config.name)
        for file in text_files(self.checkout):
            if MARKER.search(text := file.read_text()):
                file.write_text(MARKER.sub("", text))
                self.witness.counts["conflicts resolved"] += 1
        if self.context["round"] > 1 or self.witness.tasks[self.name].fixes_base:
            self.witness.lines.remove(self.checkout, is_bad)
        if self.quirk == "undoes the operator's lines":
            self.witness.tasks[self.name].undone |= self.witness.lines.remove(self.checkout, self._is_the_operators)
        self._write(self.file)
        if self.quirk == "stashes":
            self._git("stash", "--include-untracked")
        elif self.quirk == "uses a side branch":
            self._git("switch", "-C", f"side-{len(self.witness.lines.written)}")
            self._commit()
            self._git("switch", "-")

    def reply(self):
        if self.quirk == "asks":
            return {"status": "needs_human", "summary": "Half done.", "question": "Which way?"}
        if self.quirk != "does nothing":
            self._write("deploy/settings.txt" if self.quirk == "edits deploy" else self.file)
        if self.quirk in _BAD_LINES:
            self._write(f"src/{self.name}.txt", _BAD_LINES[self.quirk])
        if self.quirk == "commits":
            self._commit()
        return {"status": "ready_for_review", "summary": "Wrote it."}

    def _write(self, path, word=""):
        moved = self.checkout / "deploy" / Path(path).name
        file = moved if moved.exists() else self.checkout / path
        self.witness.lines.append(file, "agent", self.name, word)

    def _is_the_operators(self, line):
        origin = self.witness.lines.written.get(line)
        return origin and (origin.author, origin.task) == ("operator", self.name)

    def _commit(self):
        self._git("add", "-A")
        self._git("commit", "-m", "Work in progress")

    def _git(self, *args):
        git(self.checkout, "-c", "user.name=Agent", "-c", "user.email=agent@localhost", *args)


class Reviewer(Agent):
    def reply(self):
        context, findings = self.context, []
        if self.quirk in ("rejects", "blocks"):
            issue = f"Round {context['round']} is wrong."
            finding = {"severity": "blocking", "category": "IMPL_ERROR", "issue": issue, "evidence": "Read it."}
            findings = [finding | {"file": next(iter(context["files"]), None), "defect": f"kind-{context['round']}"}]
        self.witness.reviewed(self.name, lines_in(self.checkout), approves=not findings)
        return {
            "status": {"rejects": "request_changes", "blocks": "block"}.get(self.quirk, "approved"),
            "round": context["round"],
            "summary": "Read it.",
            "findings": findings,
            "criteria": [{"id": criterion["id"], "met": True} for criterion in context["criteria"]],
            "coverage": context["files"],
            "prior": [{"id": finding["id"], "state": "fixed"} for finding in context["open_findings"]],
        }
