"""Checkouts on a file system that ignores case and Unicode form, as that of macOS does.

On one that does not, a hard link gives a file its second spelling. Git then sees what it would see on a Mac: it lists
the new spelling, and finds the same file under the tracked one.
"""

import os
import subprocess
import unicodedata

import pytest

from orchestrator.bootstrap import open_project
from orchestrator.system import PORTABLE_VARIABLE
from orchestrator.workspace.checkouts import Checkout
from orchestrator.workspace.spellings import SHARES_A_FILE


@pytest.fixture
def check_out(machine):
    machine.monkeypatch.setenv(PORTABLE_VARIABLE, "1")

    def make(files):
        for name, content in files.items():  # The operator's own folder may be unable to hold them all.
            blob = subprocess.check_output(["git", "hash-object", "-w", "--stdin"], input=content, text=True).strip()
            machine.git("-c", "core.ignoreCase=false", "update-index", "--add", "--cacheinfo", f"100644,{blob},{name}")
        checkout = Checkout(open_project(machine.repo).private_git, machine.folder / "checkout")
        checkout.reset(machine.git("write-tree"))
        return checkout

    return make


def respell(checkout, old, new):
    """From now on the disk has one file, which it lists as `new` and finds as `old` too."""
    old, new = checkout.path / old, checkout.path / new
    if new.exists() and new.samefile(old):
        old.rename(new)
    else:
        new.parent.mkdir(exist_ok=True)
        new.unlink(missing_ok=True)
        os.link(old, new)


def seem_to_ignore_case(checkout):
    """On a Mac, `HEAD` is found by this name too."""
    (checkout.private_git.folder / "head").touch()


def changes(machine, snapshot):
    trees = (machine.git("write-tree"), snapshot.tree)
    listed = machine.git("-c", "core.quotePath=false", "diff-tree", "-r", "--name-status", *trees)
    return sorted(listed.replace("\t", " ").splitlines())


def test_a_rename_that_changes_only_the_case_is_a_rename(machine, check_out):
    checkout = check_out({"readme.md": "text\n"})
    respell(checkout, "readme.md", "README.md")

    assert changes(machine, checkout.snapshot()) == ["A README.md", "D readme.md"]


def test_so_is_that_of_a_folder(machine, check_out):
    checkout = check_out({"docs/a.md": "text\n"})
    if (checkout.path / "Docs").exists():
        (checkout.path / "docs").rename(checkout.path / "Docs")
    respell(checkout, "docs/a.md", "Docs/a.md")

    assert changes(machine, checkout.snapshot()) == ["A Docs/a.md", "D docs/a.md"]


def test_a_name_that_is_listed_in_another_unicode_form_keeps_its_own(machine, check_out):
    checkout = check_out({"café.txt": "text\n"})
    respell(checkout, "café.txt", unicodedata.normalize("NFD", "café.txt"))
    (checkout.path / "café.txt").write_text("edited\n")

    assert changes(machine, checkout.snapshot()) == ["M café.txt"]


def test_two_folders_that_are_one_on_disk_keep_their_files(machine, check_out):
    checkout = check_out({"Docs/a.md": "a\n", "docs/b.md": "b\n"})
    respell(checkout, "docs/b.md", "Docs/b.md")

    assert checkout.untracked() == []
    assert changes(machine, checkout.snapshot()) == []


def test_of_two_files_that_are_one_on_disk_neither_overwrites_the_other_and_an_edit_is_reported(machine, check_out):
    checkout = check_out({"NOTES": "upper\n", "notes": "lower case\n"})
    respell(checkout, "notes", "NOTES")

    untouched = checkout.snapshot()
    (checkout.path / "notes").write_text("edited\n")
    edited = checkout.snapshot()

    assert changes(machine, untouched) == changes(machine, edited) == []
    assert untouched.left_out == ()
    assert edited.left_out == (f"NOTES ({SHARES_A_FILE})", f"notes ({SHARES_A_FILE})")


def test_a_clis_settings_are_found_in_any_case(check_out):
    checkout = check_out({"sub/.Claude/settings.json": "{}"})
    seem_to_ignore_case(checkout)

    assert list(checkout.find([".claude"])) == [checkout.path / "sub/.Claude"]


def test_an_agents_git_is_told_that_the_file_system_ignores_case(machine, check_out):
    checkout, head = check_out({}), machine.git("rev-parse", "HEAD")
    seem_to_ignore_case(checkout)

    checkout.create_git_dir("work", head, "main", head)

    assert machine.git("-C", str(checkout.path), "config", "core.ignoreCase") == "true"
    assert checkout.private_git.git.maybe("config", "core.ignoreCase") is None


@pytest.mark.one_machine
def test_a_case_only_rename_lands_in_a_repository_that_ignores_case(world):
    world.git("config", "core.ignoreCase", "true")
    world.script(implementer=[{"write": {}, "sh": "mv other.txt Other.txt"}])

    world.run()
    world.do("approve", 1)

    assert world.git("ls-tree", "--name-only", "main").split() == ["Other.txt", "greeting.txt"]
    assert sorted(path.name for path in world.repo.glob("*.txt")) == ["Other.txt", "greeting.txt"]
