"""What a live run's agent is asked. Only an agent whose tools work in the sandbox can give the right reply."""

import json
import secrets
from dataclasses import dataclass

from orchestrator.config.settings import AgentConfig
from orchestrator.domain.runs import Failure, Role
from orchestrator.execution.agent_launch import Agent
from orchestrator.execution.fresh_checkouts import FreshCheckouts
from orchestrator.execution.prompts import render
from orchestrator.review import schemas
from orchestrator.review.extraction import Json, Malformed
from orchestrator.review.replies import parse
from orchestrator.review.reply_form import ReplyForm
from orchestrator.workspace.files import read_beneath, write_beneath

_WORD_FILE, _COPY_FILE = "agent-flow-check.txt", "agent-flow-copy.txt"
_REPLIES: dict[str, Json] = {
    "planner": {"status": "planned", "summary": "WORD"},
    "implementer": {"status": "ready_for_review", "summary": "WORD"},
    "reviewer": {"status": "approved", "round": 1, "summary": "WORD", "findings": [], "criteria": [], "coverage": []},
    "verifier": {"status": "confirmed", "evidence": "WORD"},
}
_CONTEXT_LISTS = ("criteria", "files", "open_findings", "dismissed_findings", "standing_rules", "notes")
_CAUSES = {
    "auth": "its credential was refused: ",
    "limit": "it has reached a usage limit: ",
    "transient": "its provider is failing: ",
}


@dataclass(frozen=True)
class LiveTask:
    agent: Agent
    form: str
    """The name of its reply's schema."""
    prompt: str
    word: str

    def problem_with(self, reply: str | Failure) -> str | None:
        """A faulty reply is not sent back, since one run is all that the user agreed to."""
        if isinstance(reply, Failure):  # Its time limit is shorter than the config's.
            return _CAUSES.get(reply.kind, "") + reply.message.replace(" (limits.step_timeout)", "")
        try:
            report = parse(schemas.MODELS[self.form], reply)
        except Malformed as error:
            return f"its reply is not valid: {' '.join(error.complaints)}"
        if self.word not in report.model_dump_json():
            return "it replied, but had not read the file in its checkout."
        if self.agent.writes and self.word.encode() not in self._copy():
            return "it replied, but had not written to its checkout."
        return None

    def _copy(self) -> bytes:
        try:
            return read_beneath(self.agent.folders.checkout, _COPY_FILE, 1024)
        except OSError:
            return b""


def prepare(role: Role, chosen: AgentConfig, checkouts: FreshCheckouts, base: str) -> LiveTask:
    form, word = role if role in _REPLIES else "implementer", f"word-{secrets.token_hex(4)}"
    schema = schemas.for_review(ReplyForm.of(), ["C1"], []) if form == "reviewer" else schemas.plain(form)
    checkout, folders = checkouts.create("live", base, base)
    write_beneath(folders.checkout, _WORD_FILE, f"{word}\n")
    agent = Agent(role, role, chosen, checkout, folders, f"You are the {role}.", schema, base=base)
    reply = json.dumps(_REPLIES[form])
    prompt = render("live-check", word_file=_WORD_FILE, copy_file=_COPY_FILE, writes=agent.writes, reply=reply)
    # A command harness is promised these files.
    context = {"task": 0, "round": 1, "limit": 1, "base": base, "head": base} | {key: [] for key in _CONTEXT_LISTS}
    folders.packet.mkdir(exist_ok=True)
    for name, content in {"context.json": json.dumps(context), "issue.md": prompt, "diff.patch": ""}.items():
        write_beneath(folders.packet, name, content)
    return LiveTask(agent, form, prompt, word)
