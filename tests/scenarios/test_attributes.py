"""Snapshots and merges follow the base's git attributes, and run no filter or driver."""

import hashlib
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.one_machine
LINES = "".join(f"line {number}\n" for number in range(9))


def left_out(task):
    details = (flag["detail"] for flag in task["flags"] if flag["kind"] == "left_out")
    return {detail.removeprefix("not committed: ").partition(" (")[0] for detail in details}


def changed(world, task):
    return world.git("diff", "--name-only", "--no-renames", task["base"], task["head"]).split()


def all_objects():
    return subprocess.run(["git", "cat-file", "--batch-all-objects", "--batch"], check=True, capture_output=True).stdout


@pytest.fixture
def encrypted(world):
    stored = {f"secrets/{name}": f"\0GITCRYPT\0{name}" for name in ("edited", "moved", "touched", "deleted")}
    world.commit({".gitattributes": "secrets/** filter=git-crypt\n", **stored})


@pytest.mark.parametrize("then", [":", "rm .gitattributes", "echo '* -filter' > secrets/.gitattributes; git add ."])
def test_plain_text_under_a_filter_reaches_no_object(world, encrypted, then):
    files = {"secrets/new": "hunter2 new", "secrets/edited": "hunter2 edited", "greeting.txt": "hello\n"}
    world.script(implementer=[{"write": files, "sh": f"touch secrets/touched; {then}; git commit -qam mine"}])

    task = world.run()

    assert left_out(task) - {"secrets/.gitattributes"} == {"secrets/new", "secrets/edited"}
    assert "greeting.txt" in changed(world, task)
    assert b"hunter2" not in all_objects()


@pytest.mark.parametrize(
    "aside",
    ["git stash -u", "git switch -c side; git add .; git commit -m side; git switch -", "git add -f secrets/a.pyc"],
)
def test_plain_text_that_the_agent_put_aside_reaches_no_ref_that_keeps_its_work(world, encrypted, aside):
    files = {"secrets/a.pyc": "hunter2", "secrets/edited": "hunter2 too", ".gitattributes": "", "other.txt": "aside\n"}
    world.script(implementer=[{"write": files, "sh": f"{aside}; echo hello > greeting.txt"}])

    world.run()

    assert b"aside\n" in all_objects()
    assert b"hunter2" not in all_objects()


def test_a_filtered_file_is_not_half_moved_and_is_known_under_a_new_name(world, encrypted):
    first = {"write": {"secrets/new": "hunter2"}, "sh": "mv secrets/moved secrets/here; rm secrets/deleted"}
    world.script(implementer=[first, {"sh": "mv secrets/new public; mv secrets/edited .; echo hunter2 >> edited"}])
    world.run()
    world.do("rework", 1, "-m", "Again.")

    task = world.do("resume", 1)

    assert "secrets/new (it needs the git filter git-crypt" in world.calls("implementer")[1].prompt
    assert changed(world, task) == ["greeting.txt", "secrets/deleted"]
    assert left_out(task) == {"public", "edited", "secrets/edited", "secrets/here", "secrets/moved"}
    assert b"hunter2" not in all_objects()


def test_the_operators_patterns_and_the_changes_own_count_too(world):
    world.write({".git/info/attributes": "*.key filter=vault\n", "../home/.config/git/attributes": "*.psd filter=lfs"})
    files = {"a.key": "x", "b.psd": "y", "big/.gitattributes": "*.bin filter=lfs\n", "big/c.bin": "z"}
    world.script(implementer=[{"write": files}])

    task = world.run()

    assert (left_out(task), changed(world, task)) == ({"a.key", "b.psd", "big/c.bin"}, ["big/.gitattributes"])


def test_a_large_file_that_is_renamed_does_not_become_a_raw_blob(world):
    name = hashlib.sha256(b"the weights").hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{name}\nsize 11\n"
    world.commit({".gitattributes": "*.bin filter=lfs\n", "a.bin": pointer})
    world.write({f".git/lfs/objects/{name[:2]}/{name[2:4]}/{name}": "the weights"})
    world.script(implementer=[{"sh": "mv a.bin a.dat"}])

    assert "lfs: not run" in world.flow("doctor", "--quick").out
    assert changed(world, world.run()) == ["greeting.txt"]


def test_a_handback_with_plain_text_under_a_filter_is_refused(world, encrypted):
    world.run()
    taken = Path(world.do("take", 1)["checkout"])
    (taken / "secrets/edited").write_text("hunter2")
    world.git("-C", str(taken), "commit", "-qam", "Change the password")

    assert "secrets/edited unfiltered" in world.do("handback", 1, code=1)["error"]["message"]
    assert b"hunter2" not in all_objects()


def test_a_handback_may_merge_what_the_base_has_since_encrypted(world, encrypted):
    world.run()
    taken = world.do("take", 1)["checkout"]
    world.git("-C", taken, "merge", "-qm", "Catch up", world.commit({"secrets/edited": "\0GITCRYPT\0newer"}))

    world.do("handback", 1)

    assert changed(world, world.do("resume", 1)) == ["greeting.txt"]


def test_files_older_than_their_attributes_do_not_join_a_change_by_being_touched(world):
    old = {"a.txt": "a\r\n", "mixed.bat": "a\r\nb\n", "id.c": "$Id: old $\n", "wide.rc": "a\n", "run.txt": "a\n"}
    world.commit(old)
    world.commit({".gitattributes": "*.txt text\n*.bat eol=crlf text\n*.c ident\n*.rc working-tree-encoding=UTF-16\n"})
    world.script(implementer=[{"sh": f"touch -d tomorrow {' '.join(old)}; chmod +x run.txt"}])

    task = world.run()

    assert (changed(world, task), left_out(task)) == (["greeting.txt", "run.txt"], set())


def test_edits_are_converted_as_the_operators_git_would(world):
    world.git("config", "core.autocrlf", "true")
    world.commit({".gitattributes": "*.c ident\n*.rc working-tree-encoding=UTF-16LE\n", "a.rc": b"a\0\n\0"})
    files = {"dos.txt": "a\r\n", "id.c": "$Id: old $\n", "narrow.rc": "not wide\n"}
    world.script(implementer=[{"write": files, "sh": r"printf 'b\0\n\0' >> a.rc"}])

    task = world.run()

    stored = [subprocess.check_output(["git", "show", f"{task['head']}:{name}"]) for name in changed(world, task)]
    assert stored == [b"a\nb\n", b"a\n", b"$Id$\n"]
    assert left_out(task) == {"narrow.rc"}


def test_python_environments_are_left_out_whatever_their_name(world):
    world.commit({".gitignore": "*.cfg\n", "fixture/pyvenv.cfg": "", "lib/old.py": ""})
    made = ("tools/any/pyvenv.cfg", "tools/any/lib/a.py", "forge/conda-meta/history", "forge/bin/python")
    at_the_top = ("pyvenv.cfg", "bin/activate", "lib/python3.11/site-packages/a.py")
    work = ["fixture/new.py", "lib/new.py", "tools/new.py"]
    world.script(implementer=[{"write": dict.fromkeys((*made, *at_the_top, *work), "x\n")}])

    task = world.run()

    assert changed(world, task) == work
    assert left_out(task) == {"tools/any/", "forge/", "bin/activate", "lib/python3.11/"}


def test_build_folders_are_left_out_whatever_their_name(world):
    made = ("out/CMakeCache.txt", "out/a.o", "b/meson-private/x", "b/app", "target/CACHEDIR.TAG", "target/debug/app")
    at_the_top = ("CMakeCache.txt", "src/CMakeFiles/a.o")
    never_mentioned = (".agent-flow-build/app", ".tox/py/a.py", ".coverage")
    world.script(implementer=[{"write": dict.fromkeys((*made, *at_the_top, *never_mentioned, "src/a.c"), "x\n")}])

    task = world.run()

    assert changed(world, task) == ["src/a.c"]
    assert left_out(task) == {"out/", "b/", "target/", "CMakeCache.txt", "src/CMakeFiles/"}


def test_new_source_stays_in_a_change_though_cmake_was_run_in_its_folder(world):
    work = ["lib/CMakeLists.txt", "lib/Testing/test_a.c", "lib/a.c"]
    made = ("lib/CMakeCache.txt", "lib/CMakeFiles/a.o", "lib/Testing/Temporary/LastTest.log")
    world.script(implementer=[{"write": dict.fromkeys((*work, *made), "x\n")}])

    task = world.run()

    assert changed(world, task) == work
    assert left_out(task) == {"lib/CMakeCache.txt", "lib/CMakeFiles/", "lib/Testing/Temporary/"}


def edit_on_both_sides(world, ours, theirs, **more):
    world.commit({"docs/log": LINES})
    world.script(implementer=[{"write": {"docs/log": ours, "greeting.txt": "hello\n", **more}}])
    world.run()
    world.commit({"docs/log": theirs})


@pytest.mark.parametrize("file", [".gitattributes", "docs/.gitattributes", ".git/info/attributes"])
def test_a_union_merge_keeps_both_sides_with_the_bases_first(world, file):
    (world.write if file.startswith(".git/") else world.commit)({file: "log merge=union\n"})
    edit_on_both_sides(world, f"task\n{LINES}", f"main\n{LINES}")

    assert world.do("approve", 1)["status"] == "done"
    assert (world.repo / "docs/log").read_text() == f"main\ntask\n{LINES}"


def test_a_change_cannot_choose_how_it_is_merged(world):
    edit_on_both_sides(world, f"task\n{LINES}", f"main\n{LINES}", **{".gitattributes": "log merge=union\n"})

    assert world.flow("approve", 1).code == 1
    assert (world.repo / "docs/log").read_text() == f"main\n{LINES}"


@pytest.mark.parametrize("attribute", ["-merge", "binary", "merge=script"])
def test_a_file_that_is_not_merged_by_lines_conflicts_and_no_driver_runs(world, attribute):
    world.git("config", "merge.script.driver", f"touch {world.folder}/ran")
    world.commit({".gitattributes": f"log {attribute}\n"})
    edit_on_both_sides(world, f"task\n{LINES}", f"{LINES}main\n")

    done = world.flow("approve", 1)

    assert done.code == 1
    assert "docs/log" in done.out + done.err
    assert not (world.folder / "ran").exists()


def test_the_usual_driver_that_keeps_our_side_keeps_the_bases(world):
    world.git("config", "merge.ours.driver", "true")
    world.commit({".gitattributes": "log merge=ours\n"})
    edit_on_both_sides(world, f"task\n{LINES}", f"main\n{LINES}")

    assert world.do("approve", 1)["status"] == "done"
    assert (world.repo / "docs/log").read_text() == f"main\n{LINES}"


def test_plain_text_does_not_land_under_a_filter_that_the_base_has_since_gained(world):
    files = {"other.txt": "hunter2\n", "new.key": "hunter2\n", "greeting.txt": "hello\n"}
    world.script(implementer=[{"write": files}, {"write": {"new.key": "hunter2\n"}}])
    world.run()
    world.commit({".gitattributes": "*.key filter=git-crypt\nother.txt filter=git-crypt\n", "other.txt": "\0GITCRYPT"})
    assert world.flow("approve", 1).code == 1

    task = world.do("resume", 1)

    assert (changed(world, task), left_out(task)) == (["greeting.txt"], {"new.key"})


def test_plain_text_does_not_follow_a_file_that_the_base_has_moved_under_a_filter(world, encrypted):
    world.commit({"settings": LINES})
    world.script(implementer=[{"write": {"settings": f"{LINES}hunter2\n"}}])
    world.run()
    world.git("mv", "settings", "secrets")
    world.git("commit", "-qm", "Keep the settings secret")

    assert "secrets/settings" in world.do("approve", 1, code=1)["error"]["message"]


def test_a_filtered_file_that_may_have_been_rewritten_under_another_name_is_flagged(world, encrypted):
    world.script(implementer=[{"write": {"public": "rewritten\n"}, "sh": "rm secrets/moved"}])

    flags = [flag for flag in world.run()["flags"] if flag["kind"] == "filter_lost"]

    assert [flag["file"] for flag in flags] == ["secrets/moved"]
    assert "public" in flags[0]["detail"]
