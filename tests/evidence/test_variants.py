"""Nothing of one experiment is left for the next, but for what was built."""

import subprocess
import sys

import pytest

from orchestrator.bootstrap import open_project
from orchestrator.workspace.checkouts import Checkout
from orchestrator.workspace.variants import Variants


@pytest.fixture
def variants(machine):
    files = {"value.py": "X = 0\n", "pkg/new.py": "", "data.txt": "kept\n", ".gitignore": "build/\n"}
    commit, git = machine.commit(files), open_project(machine.repo).private_git
    checkout = Checkout(git, machine.folder / "checkout")
    checkout.reset(commit)
    (checkout.path / "from-setup").touch()
    return Variants(checkout, commit, git.tree_of(commit), {"from-setup"})


def python(variants, code):
    return subprocess.run([sys.executable, "-Sc", code], cwd=variants.checkout.path, capture_output=True, text=True)


def test_quick_edits_of_the_same_size_never_meet_an_old_pyc(variants):
    seen = []
    for files in ({}, {"value.py": b"X = 1\n"}, {"value.py": b"X = 2\n"}, {}, {"value.py": b"X = 3\n"}):
        variants.switch_to(files)
        seen.append(python(variants, "import value; print(value.X)").stdout.strip())

    assert seen == ["0", "1", "2", "0", "3"]
    assert list(variants.checkout.path.glob("__pycache__/value.*.pyc"))


def test_a_package_that_is_taken_away_cannot_be_imported(variants):
    assert python(variants, "import pkg.new").returncode == 0

    variants.switch_to({"pkg/new.py": None})

    assert "No module named 'pkg'" in python(variants, "import pkg").stderr


def test_what_tests_wrote_is_undone_unless_git_ignores_it(variants, machine):
    root, objects = variants.checkout.path, machine.git("count-objects")
    variants.switch_to({"value.py": b"X = 1\n"})
    written = (root / "value.py").stat().st_mtime_ns
    (root / "build").mkdir()
    for name in ("data.txt", "stray", "build/product"):
        (root / name).write_text("written\n")

    variants.switch_to({"value.py": b"X = 1\n"})

    assert (root / "data.txt").read_text() == "kept\n"
    assert not (root / "stray").exists()
    assert (root / "build/product").exists()
    assert (root / "from-setup").exists()
    assert (root / "value.py").stat().st_mtime_ns == written  # Or it would be compiled again.
    assert machine.git("count-objects") == objects
