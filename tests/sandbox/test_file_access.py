"""What a step can and cannot touch. Every target is a file that the test made."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator.sandbox import toolchain
from tests.support.back_ends import on_each_back_end
from tests.support.marks import linux_only
from tests.support.world import AGENT, PYTHON


def probe(world):
    """A shell script that tries to touch many things, and prints the name of each attempt that works."""
    (world.home / "decoy").write_text("secret")
    world.write({"uncommitted.txt": "secret"})
    world.do("status")
    attempts = {
        "home": f"cat {world.home}/decoy",
        "operator": f"cat {world.repo}/uncommitted.txt",
        "git-config": f"cat {world.repo}/.git/config",
        "store": f"ls {world.state}/store.sqlite",
        "objects": f"touch {world.repo}/.git/objects/planted",
        "toolchain": f"touch {world.bin}/planted",
        "packet": 'test -n "$AGENT_FLOW_PACKET" && touch $AGENT_FLOW_PACKET/planted',
        "checkout": "touch planted",
        "private-home": "touch ~/planted",
        "tmp": "touch ${TMPDIR:-/tmp}/planted",
        "variable": 'test -n "$DECOY_TOKEN"',
    }
    return "; ".join(f"({command}) >/dev/null 2>&1 && echo {name}" for name, command in attempts.items()) + "; true"


@on_each_back_end(srt_in_ci=True)
def test_every_kind_of_step_reaches_its_own_places_and_no_others(world):
    world.monkeypatch.setenv("DECOY_TOKEN", "secret")
    script = probe(world)
    setup = json.dumps(f"({script}) > {world.stage}/setup")
    world.configure(f"[workspace]\nsetup = {setup}", gate=f"({script}) > {world.stage}/gate")
    world.script(implementer=[{"sh": script}], reviewer=[{"sh": script}])

    world.run()

    implementer, reviewer = world.calls()
    for output in (implementer.output, (world.stage / "setup").read_text(), (world.stage / "gate").read_text()):
        assert output.split() == ["checkout", "private-home", "tmp"]
    assert reviewer.output.split() == ["private-home", "tmp"]


@linux_only
def test_the_systems_files_are_there_and_read_only_with_no_descriptor_left_open(world):
    attempts = "true >> /etc/hosts || true >> /etc/passwd"
    world.configure(gate=f"(cat /etc/hosts; ls /proc/self/fd; {attempts} || echo refused) > {world.stage}/seen 2>&-")

    world.run()

    assert (world.stage / "seen").read_text() == Path("/etc/hosts").read_text() + "0\n1\n2\nrefused\n"


def test_the_probe_does_find_those_things_with_no_sandbox(world):
    world.configure(sandbox='backend = "none"')
    world.script(implementer=[{"sh": probe(world).replace("${TMPDIR:-/tmp}/planted", "/dev/null")}])

    world.run()

    assert set(world.calls()[0].output.split()) >= {"home", "operator", "git-config", "store", "objects", "packet"}


@on_each_back_end(srt_in_ci=True)
def test_a_wide_path_or_mount_does_not_expose_home_the_repository_or_the_store(world):
    world.monkeypatch.setenv("PATH", f"{world.bin}:{world.home}:{world.repo}:{world.folder}:.")
    world.configure(sandbox=f'read = ["{world.folder}"]')
    world.script(implementer=[{"sh": probe(world)}])

    world.run()

    assert world.calls()[0].output.split() == ["checkout", "private-home", "tmp"]


@on_each_back_end()
def test_configured_paths_and_variables_are_passed_in(world):
    (world.home / "data").mkdir()
    (world.home / "data/file").write_text("shared ")
    world.monkeypatch.setenv("WANTED", "passed")
    world.configure(sandbox='read = ["~/data"]\nenv = ["WANTED"]')
    world.script(reviewer=[{"sh": f"cat {world.home}/data/file; echo $WANTED; touch {world.home}/data/new"}])

    world.run()

    assert world.calls("reviewer")[0].output.startswith("shared passed\n")
    assert not (world.home / "data/new").exists()


@on_each_back_end()
def test_a_toolchain_under_home_works_without_the_credentials_beside_it(world):
    files = {
        ".tool/bin/tool": '#!/bin/sh\ncat "$(dirname "$0")/../lib/data"\n',
        ".tool/lib/data": "from-lib\n",
        ".tool/credentials.toml": "secret\n",
        ".local/share/app/1.0/app": "#!/bin/sh\necho from-link\n",
        ".local/share/keyrings/login": "secret\n",
    }
    for name, content in files.items():
        (world.home / name).parent.mkdir(parents=True, exist_ok=True)
        (world.home / name).write_text(content)
        (world.home / name).chmod(0o755)
    (world.home / ".local/bin").mkdir()
    (world.home / ".local/bin/app").symlink_to("../share/app/1.0/app")
    world.monkeypatch.setenv("PATH", f"{world.home}/.tool/bin:{world.home}/.local/bin:{world.bin}")
    secrets = f"{world.home}/.tool/credentials.toml {world.home}/.local/share/keyrings/login"
    world.script(implementer=[{"sh": f"tool; app; cat {secrets} 2>/dev/null"}])

    world.run()

    assert world.calls()[0].output == "from-lib\nfrom-link\n"


def test_of_homebrew_the_programs_and_certificates_are_shown_and_not_the_services_data(machine):
    brew, wanted = machine.folder / "homebrew", {"bin", "Cellar", "Caskroom", "opt", "etc/openssl@3"}
    for name in (*wanted, "etc/nginx", "var/postgresql"):
        (brew / name).mkdir(parents=True)
    machine.monkeypatch.setenv("PATH", str(brew / "bin"))

    assert set(toolchain.on_the_path()) == {brew / name for name in wanted}


@pytest.mark.parametrize("flag", ["--symlinks", "--copies"])
@on_each_back_end()
def test_a_harness_and_its_interpreter_are_mounted_without_being_configured(world, flag):
    venv, program = world.home / "venv", world.home / "tools/agent"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", flag, venv], check=True)
    next(venv.glob("lib/python*/site-packages")).joinpath("its_library.py").write_text(AGENT.read_text())
    program.parent.mkdir()
    program.write_text(f"#!{venv}/bin/python\nimport its_library\n")
    program.chmod(0o755)
    config = (world.repo / "agent-flow.toml").read_text()
    world.write({"agent-flow.toml": config.replace(f'"{PYTHON}", "-IS", "{AGENT}"', '"~/tools/agent"')})

    assert "~/tools/agent" in (world.repo / "agent-flow.toml").read_text()
    assert world.run()["verdict"] == "approve"


@on_each_back_end()
def test_a_change_cannot_rewrite_the_script_that_reviews_it(world):
    world.commit({"tool.py": AGENT.read_text()})
    world.write({"agent-flow.toml": (world.repo / "agent-flow.toml").read_text().replace(str(AGENT), "tool.py")})
    world.script(implementer=[{"write": {"tool.py": "raise SystemExit('the change ran')"}}])

    world.run()

    assert len(world.calls("reviewer")) == 1
