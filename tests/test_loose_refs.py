"""What is read with no git process is what git would have said."""

import subprocess

import pytest

from orchestrator.workspace import diffs, loose_refs
from orchestrator.workspace.private_git import PrivateGit
from orchestrator.workspace.repository import Repository


def git(folder, *args):
    identity = ("-c", "user.name=a", "-c", "user.email=a@example.com")
    return subprocess.check_output(["git", *identity, *args], cwd=folder, text=True).strip()


def commit(folder):
    git(folder, "add", "--all")
    git(folder, "commit", "-qm", "A commit", "--allow-empty")
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def repository(tmp_path):
    git(tmp_path, "init", "-qb", "main", "repository")
    return Repository.discover(tmp_path / "repository")


def test_a_ref_resolves_the_same_however_git_keeps_it(repository):
    root = repository.root
    first, second = commit(root), commit(root)
    for name in ("packed", "moved", "deleted"):
        git(root, "branch", name, first)
    git(root, "pack-refs", "--all")
    git(root, "branch", "-f", "moved", second)
    git(root, "branch", "-D", "deleted")
    git(root, "branch", "in/folder", first)
    git(root, "symbolic-ref", "refs/heads/alias", "refs/heads/moved")
    (repository.git_dir / "refs/heads/half.lock").write_text(f"{first}\n")
    (repository.git_dir / "outside").write_text(f"{first}\n")
    expected = {"packed": first, "moved": second, "in/folder": first, "alias": second, "moved~1": first}
    expected |= dict.fromkeys(("deleted", "pack", "in", "moved/inner", "half", "half.lock", "../../outside"))

    assert {name: repository.resolve(f"refs/heads/{name}") for name in expected} == expected


def test_a_folder_of_refs_is_left_to_git_once_any_of_them_is_packed(repository):
    root, head = repository.root, commit(repository.root)
    git(root, "update-ref", "refs/agent-flow/task-10/head", head)
    git(root, "pack-refs", "--all")
    git(root, "update-ref", "refs/agent-flow/task-1/head", head)
    git(root, "update-ref", "refs/agent-flow/task-10/start", head)
    (repository.git_dir / "refs/agent-flow/task-1/start.lock").write_text(f"{head}\n")

    assert loose_refs.commits_in(repository.git_dir, "refs/agent-flow/task-1/") == {"head": head}
    assert loose_refs.commits_in(repository.git_dir, "refs/agent-flow/task-2/") == {}
    with pytest.raises(loose_refs.AskGit):
        loose_refs.commits_in(repository.git_dir, "refs/agent-flow/task-10/")


def test_the_files_of_a_commit_follow_from_its_diff(repository, tmp_path):
    root = repository.root
    for name in ("kept", "edited", "deleted", "renamed", "link", "folder"):
        (root / name).write_text(f"{name}\n" * 20)
    base = commit(root)
    (root / "edited").write_text("new\n")
    (root / "edited").chmod(0o755)
    (root / "renamed").rename(root / "elsewhere")
    for name in ("deleted", "link", "folder"):
        (root / name).unlink()
    (root / "link").symlink_to("kept")
    (root / "folder").mkdir()
    (root / "folder/inner").write_text("inner\n")
    head, private_git = commit(root), PrivateGit(repository, tmp_path / "one")

    diffs.edits(private_git, base, head)

    assert private_git.entries(head) == PrivateGit(repository, tmp_path / "other").entries(head)
    assert list(private_git.entries(head)) == ["edited", "elsewhere", "folder/inner", "kept", "link"]
