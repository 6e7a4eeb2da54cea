"""What is particular to the srt back end. The promises that it shares with bubblewrap are tested beside those."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator.domain.errors import SetupError
from orchestrator.sandbox.backend import Access, StepFolders
from orchestrator.sandbox.network import with_own_port
from orchestrator.sandbox.runner.routes import Network
from orchestrator.sandbox.runs import Run, RunSecrets, RunSpec
from orchestrator.sandbox.trial import try_in
from tests.support.back_ends import sandbox_of
from tests.support.marks import linux_only
from tests.support.world import PYTHON, until

AWKWARD = "a b'c\"d $(e) `f` \\g\n*?[h] é"


@pytest.fixture
def back_end():
    return "srt"


@pytest.fixture
def access(world):
    folders = StepFolders(*(world.folder / "state/a [b]*'c" / name for name in ("checkout", "home", "packet")))
    for folder in (folders.checkout, folders.home, folders.packet):
        folder.mkdir(parents=True)
    return Access(folders, writable=True, programs=[PYTHON])


def shell(world, access, script, **config):
    return try_in(sandbox_of(world, **config), ["/bin/sh", "-c", script], access, {"PATH": os.defpath})


def test_the_program_gets_exactly_its_arguments_input_and_variables(world, access):
    (hook := access.folders.checkout / "hook.js").write_text(f"require('fs').writeFileSync('{world.stage}/ran', '')")
    arguments, env = [AWKWARD, "", "--help", "'" * 100_000], {"AWKWARD": AWKWARD, "NODE_OPTIONS": f'-r "{hook}"'}
    report = "import json, os, sys; json.dump([sys.argv[1:], input(), dict(os.environ)], open('saw', 'w')); sys.exit(7)"

    tried = try_in(sandbox_of(world), [str(PYTHON), "-ISc", report, *arguments], access, env, "the input\n")

    assert tried.result.exit_code == 7
    its_arguments, its_input, its_env = json.loads((access.folders.checkout / "saw").read_text())
    assert its_arguments == arguments
    assert its_input == "the input"
    assert its_env.items() >= env.items()
    assert not [name for name in its_env if "proxy" in name.lower()], "srt's own variables came through"
    assert not (world.stage / "ran").exists(), "srt itself ran with the program's variables"
    assert not Path(its_env["TMPDIR"]).parent.exists()


def test_a_program_that_is_killed_has_not_passed(world, access):
    assert shell(world, access, "kill -TERM 0").result.exit_code == 128 + signal.SIGTERM


def test_the_files_that_srt_guards_are_ordinary_in_a_checkout(world, access):
    edit = "ls -A; mkdir -p .vscode .git/hooks && touch .vscode/a .git/hooks/a .git/config .mcp.json .bashrc"

    tried = shell(world, access, edit)

    assert tried.result.exit_code == 0
    assert tried.stdout == "", "srt put its placeholders in the checkout"
    assert {path.name for path in access.folders.checkout.iterdir()} == {".bashrc", ".git", ".mcp.json", ".vscode"}


def test_folders_inside_each_other_and_behind_links_keep_their_own_access(world, access):
    wide, link = world.folder, world.home / "link"
    for name in ("data/cache/fixed", "state/other-step"):
        (wide / name).mkdir(parents=True)
        (wide / name / "file").write_text("text")
    (wide / "to-state").symlink_to("state")
    link.symlink_to(wide / "data")
    tries = {
        "read": f"cat {link}/cache/fixed/file",
        "write": f"touch {link}/cache/new",
        "write-inside": f"touch {link}/cache/fixed/new",
        "other-step": f"cat {wide}/state/other-step/file",
        "by-link": f"cat {wide}/to-state/other-step/file",
    }
    script = "; ".join(f"{command} >/dev/null 2>&1 && echo {name}" for name, command in tries.items())
    read = (str(wide), str(link), f"{wide}/data/cache/fixed")

    tried = shell(world, access, script, read=read, write=(f"{wide}/data/cache",))

    assert tried.stdout.split() == ["read", "write"]
    assert (wide / "data/cache/new").exists()


@linux_only
@pytest.mark.thorough
def test_the_folder_that_srt_shares_among_all_its_sandboxes_is_closed(world):
    world.script(implementer=[{"sh": "cat /tmp/claude/theirs; touch /tmp/claude/ours; echo tried"}])
    script = 'mkdir /tmp/claude; echo secret > /tmp/claude/theirs; "$@" >&2 && ls /tmp/claude'
    own_tmp = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/tmp", "--bind", world.folder, world.folder]
    run = [sys.executable, "-m", "orchestrator", "run", "Improve the greeting"]

    left = subprocess.run([*own_tmp, "sh", "-c", script, "sh", *run], stdout=subprocess.PIPE, text=True, check=True)

    assert left.stdout.split() == ["theirs"]
    assert "tried" in world.calls()[0].output
    assert "secret" not in world.calls()[0].output


def test_if_the_runner_is_killed_nothing_of_the_sandbox_goes_on(world, access):
    os.mkfifo(fifo := access.folders.checkout / "held")
    sandbox, run = sandbox_of(world), Run(world.folder / "run")
    argv = sandbox.wrap(["/bin/sh", "-c", 'exec >held; echo "$TMPDIR"; exec sleep 300'], access)
    limits = {"timeout": 300, "stall_timeout": 300}
    spec = RunSpec(argv=tuple(argv), cwd="/", handle=sandbox.handle, network=with_own_port(Network()), **limits)
    run.start(spec, RunSecrets(env={"PATH": os.defpath}))

    with fifo.open() as held:
        folder = Path(held.readline().strip()).parent
        os.kill(runner_of(folder), signal.SIGKILL)

        assert held.read() == "", "the pipe closes once the program has gone"
    assert run.wait().ending == "lost"
    until(lambda: not folder.exists())


def runner_of(folder):
    """The parent of the launcher that was given this run's own folder."""
    ps = [shutil.which("ps", path=os.defpath), "axww", "-o", "ppid=", "-o", "command="]
    lines = subprocess.run(ps, capture_output=True, text=True, errors="replace", check=True).stdout.splitlines()
    (line,) = [line for line in lines if "launcher.mjs" in line and f" {folder} " in line]
    return int(line.split()[0])


def fake(world, name, script):
    (world.bin / name).unlink()
    if script:
        (world.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (world.bin / name).chmod(0o755)


@pytest.mark.parametrize(
    ("program", "script", "remedy"),
    [
        ("srt", None, "(srt) is not installed. Install it with `npm install --global @anthropic-ai/sandbox-runtime@"),
        ("srt", "exit 0", "is not npm's link to sandbox-runtime"),
        ("node", None, "needs Node, which is not installed"),
        ("node", "exit 1", "does not run"),
        ("node", """echo '["/bin/sh", "22.9.0"]'""", "which is 22.9.0. Put Node 22.12 or later first on PATH"),
        pytest.param("socat", None, "apt install socat", marks=linux_only),
        pytest.param("rg", None, "apt install ripgrep", marks=linux_only),
        pytest.param("bwrap", "echo 'bwrap: refused' >&2; exit 1", "bwrap: refused\n", marks=linux_only),
    ],
)
def test_what_is_missing_is_named_with_its_remedy(world, program, script, remedy):
    fake(world, program, script)

    with pytest.raises(SetupError) as refusal:
        sandbox_of(world).verify()

    assert refusal.value.code == "no_sandbox"
    assert remedy in refusal.value.message


def test_behind_a_version_managers_shims_srt_is_found_beside_node_and_must_be_new_enough(world):
    package = world.folder / "node/lib/node_modules/@anthropic-ai/sandbox-runtime"
    package.mkdir(parents=True)
    (package / "package.json").write_text('{"name": "@anthropic-ai/sandbox-runtime", "version": "0.0.9"}')
    fake(world, "srt", "exit 0")
    fake(world, "node", f"""echo '["{world.folder}/node/bin/node", "24.1.0"]'""")

    with pytest.raises(SetupError, match=r"sandbox-runtime is 0\.0\.9, and 0\.0\.84 is needed"):
        sandbox_of(world).verify()
