"""Drives the four real CLIs, from the pinned install, against a scripted model on loopback."""

import json

from tests.support.world import ROOT

BIN = ROOT / "tests/clis/node_modules/.bin"
CLIS = ["claude", "codex", "gemini", "pi"]
KEY = "made-up-key-for-the-tests"
MODELS = {"claude": "claude-opus-5-6", "codex": "gpt-5.5", "gemini": "gemini-2.5-pro", "pi": "m1"}
DONE = {"status": "ready_for_review", "summary": "Greet warmly."}
APPROVAL = {
    "status": "approved",
    "round": 1,
    "summary": "Sound.",
    "findings": [],
    "criteria": [{"id": "C1", "met": True}],
    "coverage": ["greeting.txt"],
    "prior": [],
}
EDIT = "echo warm hello > greeting.txt"


def shell(cli, command):
    tool, key = {
        "claude": ("Bash", "command"),
        "codex": ("exec_command", "cmd"),
        "gemini": ("run_shell_command", "command"),
        "pi": ("bash", "command"),
    }[cli]
    return {"tool": tool, "input": {key: command}}


def write(cli, path, content):
    if cli == "codex":
        return shell(cli, f"echo {content} > {path}")
    tool, key = {"claude": ("Write", "file_path"), "gemini": ("write_file", "file_path"), "pi": ("write", "path")}[cli]
    return {"tool": tool, "input": {key: f"/agent-flow/checkout/{path}", "content": f"{content}\n"}}


def read(cli, path):
    if cli == "codex":
        return shell(cli, f"cat {path}")
    tool, key = {"claude": ("Read", "file_path"), "gemini": ("read_file", "file_path"), "pi": ("read", "path")}[cli]
    return {"tool": tool, "input": {key: path}}


def text(reply):
    return {"text": json.dumps(reply)}


def final(cli, reply):
    """The turn that gives the reply: a call of the CLI's tool for structured output if it has one, or else text."""
    tool = {"claude": "StructuredOutput", "pi": "submit"}.get(cli)
    return {"tool": tool, "input": reply} if tool else text(reply)


class Model:
    """Plays each role's turns in order, repeating the last, and keeps the requests."""

    def __init__(self, real_paths=dict):
        """Turns and kept requests name the paths that bubblewrap gives. `real_paths` maps them to the agent's."""
        self._real_paths = real_paths
        self.turns = {}
        self.headers = []
        self.requests = {"implementer": [], "tester": [], "reviewer": []}

    def __call__(self, protocol, request):
        role = next((role for role in self.requests if f"You are the {role}" in json.dumps(request)), "reviewer")
        paths = self._real_paths()
        self.requests[role].append(_replaced(request, {real: fixed for fixed, real in paths.items()}))
        return _replaced(self.turns[role][min(len(self.requests[role]), len(self.turns[role])) - 1], paths)

    def request_text(self, role, index=-1):
        return json.dumps(self.requests[role][index])


def _replaced(value, texts):
    for old, new in texts.items():
        value = json.loads(json.dumps(value).replace(old, new))
    return value


def use(world, model, cli, *, implementer=None, reviewer=None, more=""):
    """The CLI plays the roles that are given turns; the scripted command plays the other."""
    model.turns = {"implementer": implementer, "reviewer": reviewer}
    world.configure(
        f"""
        [implementer]
        harness = "{cli if implementer else "scripted"}"
        [reviewer]
        harness = "{cli if reviewer else "scripted"}"
        [harnesses.{cli}]
        binary = "{BIN / cli}"
        model = "{MODELS[cli]}"
        base_url = "{model.url}"
        key_env = "MADE_UP_KEY"
        {more}
        """
    )
