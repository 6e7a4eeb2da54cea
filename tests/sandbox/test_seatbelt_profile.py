"""What srt would ask of macOS for our settings. srt's own code writes the profile, and no Mac enforces it here."""

import json
import re
import socket
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from orchestrator.sandbox.backend import Access, StepFolders
from orchestrator.sandbox.runner.routes import Gateway, Network, Rule
from orchestrator.sandbox.srt.handle import LAUNCHER
from orchestrator.sandbox.srt.install import find_install
from orchestrator.sandbox.srt.paths import plan
from orchestrator.sandbox.srt.settings import RunFolder, settings, start_script
from tests.support.back_ends import sandbox_of

pytestmark = pytest.mark.filterwarnings("ignore:Possible nested set")
_AS_ON_A_MAC = 'data:text/javascript,Object.defineProperty(process, "platform", { value: "darwin" })'
_PRINT_THE_PROFILE = '#!/bin/sh\nwhile [ "$1" != /usr/bin/sandbox-exec ]; do shift; done; printf %s "$3"'
"""It stands in for the `env` with which srt's command begins."""


class Profile:
    """Seatbelt's rules for files, as srt's source describes them: of those that match, the last wins."""

    def __init__(self, text):
        self.text = text
        self._rules = re.findall(r"^\((allow|deny) (file-[^\n()]*)\)?(.*(?:\n  .*)*)", f"{text}\n", re.MULTILINE)

    def allows(self, operation, path):
        verdicts = [
            verdict
            for verdict, operations, filters in self._rules
            if any(operation.startswith(name.rstrip("*")) for name in operations.split())
            and (not filters or self._matches(filters, Path(path)))
        ]
        return verdicts[-1:] == ["allow"]

    def _matches(self, filters, path):
        tests = {
            "subpath": path.is_relative_to,
            "literal": lambda text: str(path) == text,
            "regex": lambda text: re.search(text, str(path)),
        }
        found = re.findall(
            r'^(?:  )?(?:\(require-all )?\((subpath|literal|regex) ("(?:[^"\\]|\\.)*")', filters, re.MULTILINE
        )
        return any(tests[kind](json.loads(text)) for kind, text in found)

    def reads(self, path):
        return self.allows("file-read-data", path)

    def writes(self, path):
        return self.allows("file-write-data", path) or self.allows("file-write-create", path)

    @property
    def connects_to(self):
        return set(re.findall(r'\(allow network-outbound \(remote ip "(.*)"\)\)', self.text))


@pytest.fixture
def back_end():
    return "srt"


@pytest.fixture
def step(world):
    """A step's folders, in a store whose name has the characters of a pattern."""
    folder = world.folder / "state/a [b]*"
    folders = StepFolders(folder / "checkout", folder / "home", folder / "packet")
    run = RunFolder(world.folder / "state/run")
    for path in (folders.checkout / ".gemini", folders.home, folders.packet, run.tmp, run.srt):
        path.mkdir(parents=True)
    (world.folder / "to-home").symlink_to(world.home)
    (stdin := folder / "stdin").touch()
    (run.srt / "env").write_text(_PRINT_THE_PROFILE)
    (run.srt / "env").chmod(0o755)

    def profile(network, **access):
        sandbox, install = sandbox_of(world, read=(str(world.folder),)), find_install()
        chosen = settings(plan(sandbox, Access(folders, **access), on_macos=True), network, run, stdin)
        env = {"PATH": f"{run.srt}:{install.path}", "HOME": "/nonexistent"}
        ours, its = socket.socketpair()
        argv = [install.node, "--import", _AS_ON_A_MAC, LAUNCHER, install.library, run.path, str(its.fileno()), "2"]
        options = {"cwd": run.srt, "env": env, "pass_fds": [its.fileno()], "start_new_session": True, "text": True}
        with ours, its, subprocess.Popen(argv, stdout=subprocess.PIPE, **options) as launcher:
            ours.sendall(json.dumps(chosen).encode() + b"\n")
            return Profile(launcher.communicate()[0])

    return SimpleNamespace(**vars(folders), tmp=run.tmp, srt=run.srt, stdin=stdin, profile=profile)


def test_an_implementer_has_its_own_folders_and_the_whole_loopback(world, step):
    network = Network([Rule.configured("index.test")], port=20001, secret="made-up")

    profile = step.profile(network, writable=True, masked=[".gemini"])

    assert profile.text.splitlines()[1].startswith("(deny default")
    for path in (
        *(step.checkout / name for name in ("a", ".vscode/a", ".git/config")),
        step.home / "a",
        step.tmp / "a",
    ):
        assert profile.reads(path), path
        assert profile.writes(path), path
    for path in ("/usr/bin/env", step.packet / "task.md", world.stage / "a", world.bin / "git"):
        assert profile.reads(path), path
        assert not profile.writes(path), path
    private = [world.home / ".ssh/id", world.repo / "greeting.txt", world.folder / "state/store.sqlite", step.srt / "a"]
    elsewhere = ["/private/tmp/claude/a", "/private/tmp/a", "/System/Volumes/Data/Users/a", "/dev/ttys001"]
    for path in (*private, *elsewhere, step.checkout / ".gemini/.env", world.folder / "state/a b/checkout/a"):
        assert not profile.reads(path), path
        assert not profile.writes(path), path
    assert all(map(profile.reads, step.checkout.parents)), "the names in the folders above can be listed"
    assert profile.allows("file-write-unlink", step.checkout / "a")
    for root in (step.checkout, step.home, step.tmp):
        assert not profile.allows("file-write-unlink", root), "it could be swapped for a link"
    assert profile.connects_to == {"localhost:*", "localhost:20001"}
    assert "com.apple.trustd.agent" in profile.text
    assert profile.allows("file-read-metadata", step.stdin), "Node and Python would stop as they start"
    assert not profile.writes(step.stdin)
    assert profile.allows("file-write-data", "/dev/fd/2")
    assert re.findall(r"^\(\w+ process-info.*", profile.text, re.MULTILINE) == [
        "(deny process-info-pidinfo)",
        "(allow process-info-pidinfo (target same-sandbox))",
        "(allow process-info* (target same-sandbox))",
    ], "it could read the keys in another process's environment"


def test_a_reviewer_cannot_write_to_its_checkout_and_reaches_only_its_own_ports(step):
    network = Network(gateway=Gateway(20002, "https://model.test", "placeholder"), port=20001, secret="made-up")

    profile = step.profile(network, writable=False)

    assert profile.reads(step.checkout / "a")
    assert not profile.writes(step.checkout / "a")
    assert profile.writes(step.home / "a")
    assert profile.connects_to == {"localhost:20001", "localhost:20002"}
    assert set(re.findall(r"remote unix-socket \((.*)\)\)\)", profile.text)) == {
        f'subpath "{step.home}"',
        f'subpath "{step.tmp}"',
    }
    assert "com.apple.trustd.agent" not in profile.text


def test_programs_that_ignore_tmpdir_are_sent_to_the_same_folder(world, step):
    planned = plan(sandbox_of(world), Access(StepFolders(step.checkout, step.home, step.packet), True), on_macos=True)
    script = start_script(planned, ["/usr/bin/env"], {}, RunFolder(step.tmp.parent))

    lines = subprocess.check_output(["/bin/sh", "-c", script], env={}, text=True).splitlines()

    sent = {line.partition("=")[0] for line in lines if str(step.tmp) in line}
    assert sent == {"TMPDIR", "CLAUDE_CODE_TMPDIR", "TMPPREFIX", "xcrun_db", "JAVA_TOOL_OPTIONS"}


def test_a_python_in_a_framework_gets_the_library_beside_its_folders(world, step):
    version = world.home / "ports/Python.framework/Versions/3.12"
    (version / "bin").mkdir(parents=True)
    (python := version / "bin/python3").touch()
    access = Access(StepFolders(step.checkout, step.home, step.packet), False, [python])

    planned = plan(sandbox_of(world), access, on_macos=True)

    assert any((version / "Python").is_relative_to(path) for path in planned.read)
