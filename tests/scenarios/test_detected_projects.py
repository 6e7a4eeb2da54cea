"""Projects from `init` to a merge with no edit to the config, with their real tools."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.first_use import initialize
from tests.support.marks import SED_IN_PLACE
from tests.support.world import require

pytestmark = pytest.mark.one_machine

PROGRAMS = {name: shutil.which(name) for name in ("cmake", "ctest", "make", "cc", "as", "ld", "xargs")}
PROGRAMS["pre-commit"] = shutil.which("pre-commit", path=Path(sys.prefix, "bin"))

HOOKS = """
- {id: trim, name: trim, language: system, entry: "sed -i 's/ *$//'", files: txt$}
- {id: no-todo, name: no-todo, language: pygrep, entry: TODO, files: txt$}
""".replace("sed -i", SED_IN_PLACE)


def provide(world, *names):
    for name in names:
        require(name, PROGRAMS[name])
        (world.bin / name).symlink_to(PROGRAMS[name])


def merged_files(world):
    assert world.do("approve", 1)["status"] == "done"
    return world.git("show", "--name-only", "--format=").splitlines()


def serve_hooks(world, site):
    """A repository of hooks on a web server, as a `repos` entry."""
    folder = world.folder / "hooks"
    folder.mkdir()
    (folder / ".pre-commit-hooks.yaml").write_text(HOOKS)
    script = "git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm a; git tag v1"
    subprocess.run(["sh", "-ec", f"{script}; git update-server-info"], cwd=folder, check=True)
    server = site({f"/{p.relative_to(folder)}": p.read_bytes() for p in (folder / ".git").rglob("*") if p.is_file()})
    return f"- repo: {server.url}/.git\n  rev: v1\n  hooks: [{{id: trim}}, {{id: no-todo}}]\n"


def test_pre_commits_hooks_are_cloned_and_fix_and_check_only_the_change(world, site):
    provide(world, "pre-commit", "xargs")
    world.commit({".pre-commit-config.yaml": f"repos:\n{serve_hooks(world, site)}", "old.txt": "TODO  \n"})
    first = {"greeting.txt": "TODO\n", "a new.txt": "new  \n"}
    world.script(implementer=[{"write": first}, {"write": {"greeting.txt": "hello  \n"}}])
    initialize(world)

    task = world.run()

    assert task["round"] == 2
    assert "greeting.txt:1:TODO" in "".join(world.calls("implementer")[1].packet.values())
    assert [gate["outcome"] for gate in task["gates"]] == ["passed"]
    assert task["refusals"] == []
    assert merged_files(world) == ["a new.txt", "greeting.txt"]
    assert (world.repo / "greeting.txt").read_text() == "hello\n"
    assert (world.repo / "a new.txt").read_text() == "new\n"


def test_ctest_runs_the_test_that_a_change_adds_and_no_build_is_committed(world):
    provide(world, "cmake", "ctest", "make", "cc", "as", "ld")
    lists = "cmake_minimum_required(VERSION 3.20)\nproject(a C)\nenable_testing()\n"
    world.commit({"CMakeLists.txt": f"{lists}add_test(old true)\n", "a.c": "int two(void) { return 1; }\n"})
    change = {
        "CMakeLists.txt": f"{lists}add_test(old true)\nadd_executable(t a.c tests/t.c)\nadd_test(new t)\n",
        "a.c": "int two(void) { return 2; }\n",
        "tests/t.c": "int two(void);\nint main(void) { return two() != 2; }\n",
    }
    world.script(implementer=[{"write": change, "sh": f"{initialize(world)['test']} && cmake -B out"}])

    task = world.run()

    assert "100% tests passed" in world.calls("implementer")[0].output
    assert task["evidence"]["tests"] == "fail_without"
    assert merged_files(world) == list(change)
