"""What a checkout gets besides its commit: the setup, caches, ignored files, submodules and large files."""

import hashlib
import json
import shutil

import pytest

from tests.support.world import blocker, rejecting


def workspace(world, setup=None, more="", **config):
    world.configure(f"[workspace]\n{f'setup = {json.dumps(setup)}' if setup else ''}\n{more}", **config)


def left_out(task):
    return {flag["detail"].removeprefix("not committed: ") for flag in task["flags"]}


def test_the_setup_runs_again_only_when_a_manifest_has_changed(world):
    world.commit({"requirements.txt": "one\n"})
    workspace(world, f"cat requirements.txt >> {world.stage}/setups")
    rounds = [{}, {"write": {"requirements.txt": "two\n"}}, {}]
    world.script(implementer=rounds, reviewer=[rejecting(), rejecting(blocker("It is rude.")), {}])

    world.flow("run", "Improve the greeting")

    assert len(world.calls("implementer")) == 3
    assert (world.stage / "setups").read_text().split() == ["one", "two"]


def test_a_manifest_that_breaks_the_setup_goes_back_to_the_implementer(world):
    world.commit({"Gemfile": "sound\n"})
    workspace(world, "grep -q sound Gemfile", gate="true")
    world.script(implementer=[{"write": {"Gemfile": "broken\n"}}, {"write": {"Gemfile": "sound again\n"}}])

    task = world.run()

    assert (task["round"], task["verdict"]) == (2, "approve")


def test_downloads_are_kept_between_tasks_and_no_task_can_change_anothers(world):
    cached = "~/.cache/pip/package"
    download = f"test -e {cached} || (mkdir -p ~/.cache/pip; echo genuine > {cached}; echo >> {world.stage}/downloads)"
    world.commit({"setup.sh": download})
    poison = f"echo poisoned > {cached}"
    workspace(world, "sh setup.sh", gate=f"cat {cached} >> {world.stage}/installed; {poison}")
    world.script(
        implementer=[{"sh": f"{poison}; echo '{poison}' > setup.sh"}, {"sh": poison}], reviewer=[rejecting(), {}]
    )
    world.run()
    (world.stage / "installed").unlink()

    world.run()

    assert (world.stage / "installed").read_text() == "genuine\n"
    assert (world.stage / "downloads").read_text() == "\n"
    world.do("gc", "--all")
    assert not (world.state / "downloads").exists()


def test_named_ignored_files_reach_the_implementer_and_gates_and_are_never_committed(world):
    world.commit({".gitignore": "local/\n*.cfg\n"})
    world.write({"local/deep/data": "wanted\n", "a.cfg": "too\n", "b.cfg": "not\n", "other.txt": "uncommitted\n"})
    workspace(world, more='copy = ["local", "a.*", "other.txt"]', gate="grep -q wanted local/deep/data")
    look = "cat local/deep/data *.cfg other.txt 2>/dev/null"
    world.script(implementer=[{"sh": f"{look}; rm .gitignore; echo edit >> a.cfg"}], reviewer=[{"sh": look}])

    task = world.run()

    assert [call.output.split() for call in world.calls()] == [["wanted", "too", "one"], ["one"]]
    assert world.git("diff", "--name-only", "main", task["head"]).split() == [".gitignore", "greeting.txt"]
    assert left_out(task) == {"a.cfg (brought in by workspace.copy)"}


def test_a_copy_does_not_follow_a_link_that_the_agent_left(world):
    world.write({"local/data": "copied\n"})
    workspace(world, more='copy = ["local/data"]', gate="true")
    world.script(implementer=[{"sh": f"rm -r local; ln -s {world.home} local"}, {}], reviewer=[rejecting(), {}])

    world.flow("run", "Improve the greeting")

    assert len(world.calls("implementer")) == 2
    assert not (world.home / "data").exists()


@pytest.mark.parametrize("name", ["../outside", "/etc/hosts", "~/x", ".", ".git/config", "a/../../b", "a**"])
def test_a_copy_from_outside_the_repository_is_refused(machine, name):
    workspace(machine, more=f'copy = ["{name}"]')

    assert "workspace.copy[1]: give a path or glob inside the repository" in machine.run(code=2)["error"]["message"]


def test_a_missing_copy_stops_the_task_before_any_agent_runs(world):
    workspace(world, more='copy = ["absent.cfg"]')

    assert "workspace.copy names absent.cfg" in world.escalation()["summary"]
    assert world.calls() == []


@pytest.fixture
def submodule(world):
    """Holds the tests, and has a submodule of its own."""

    def repository(name, files, inner=None):
        folder = world.folder / name
        world.git("init", "-q", str(folder))
        for path, content in files.items():
            (folder / path).write_text(content)
        if inner:
            world.git("-C", str(folder), "submodule", "add", "-q", str(inner), "data")
        world.git("-C", str(folder), "add", ".")
        world.git("-C", str(folder), "commit", "-qm", "Begin")
        return folder

    for setting in ("protocol.file.allow always", "user.name Operator", "user.email operator@localhost"):
        world.git("config", "--global", *setting.split())
    suite = repository("suite", {"run.sh": "grep -f suite/data/word greeting.txt"}, repository("data", {"word": "^h"}))
    world.git("submodule", "add", "-q", str(suite), "suite")
    world.git("submodule", "update", "-q", "--init", "--recursive")
    world.git("commit", "-qm", "Add the tests")
    world.configure(gate="sh suite/run.sh")


def test_tests_that_live_in_a_submodule_are_run_and_cannot_be_edited(world, submodule):
    cheat = {"write": {"greeting.txt": "wrong\n", "suite/run.sh": "true"}}
    world.script(implementer=[cheat, {"sh": "sh suite/run.sh"}])

    task = world.run()

    assert (task["round"], left_out(task)) == (2, set())
    assert "suite (inside a submodule)" in world.calls("implementer")[1].prompt
    assert world.calls("implementer")[1].output == "hello, round 2\n"


def test_a_submodule_that_the_operator_lacks_stops_the_task_before_any_agent_runs(world, submodule):
    for folder in ("suite", ".git/modules"):
        shutil.rmtree(world.repo / folder)

    assert "git submodule update --init" in world.escalation()["summary"]
    assert world.calls() == []


def test_large_files_have_their_contents_with_no_filter_and_stay_pointers_in_the_change(world):
    def pointer(content):
        name = hashlib.sha256(content.encode()).hexdigest()
        return name, f"version https://git-lfs.github.com/spec/v1\noid sha256:{name}\nsize {len(content)}\n"

    name, text = pointer("the weights")
    world.commit({".gitattributes": "*.bin filter=lfs\n", "a.bin": text, "b.bin": text, "c.bin": pointer("absent")[1]})
    world.write({f".git/lfs/objects/{name[:2]}/{name[2:4]}/{name}": "the weights"})
    world.git("config", "filter.lfs.required", "true")
    world.git("config", "filter.lfs.process", "a-missing-program")
    workspace(world, "grep -q weights a.bin", gate="grep -q weights a.bin")
    world.script(implementer=[{"sh": "cat a.bin; echo edit >> b.bin"}])

    assert "only a pointer for c.bin" in world.flow("doctor").out
    task = world.run()

    assert (world.calls()[0].output, task["round"], left_out(task)) == ("the weights", 1, {"b.bin (kept in Git LFS)"})
    assert world.git("diff", "--name-only", "main", task["head"]) == "greeting.txt"


@pytest.mark.parametrize(
    ("gate", "advice"),
    [
        ("a-missing-program", "Install it in workspace.setup"),
        ("cat ignored.cfg", "workspace.copy"),
        ("touch /usr/planted", "sandbox.write"),
        ("echo 1 failed; false", "outside the sandbox too"),
    ],
)
def test_doctor_tries_the_gates_on_the_base_and_explains_a_failure(world, gate, advice):
    world.write({"ignored.cfg": ""})
    workspace(world, "touch made", gate=f"test -e made && {gate}")

    checks = {check["name"]: check for check in world.do("doctor", code=1)["checks"]}

    assert (checks["setup"]["status"], checks["gate tests"]["status"]) == ("ok", "failed")
    assert advice in checks["gate tests"]["detail"]
    assert world.do("doctor", "--quick")["ok"]
    assert (world.calls(), list(world.state.glob("trial-*"))) == ([], [])
