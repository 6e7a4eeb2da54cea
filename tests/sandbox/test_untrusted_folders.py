"""Writing to and removing folders in which an agent may have left anything."""

import os

from orchestrator.workspace.files import remove, write_beneath


def test_files_are_written_and_removed_without_following_an_agents_links(tmp_path):
    home, outside = tmp_path / "home", tmp_path / "outside"
    for folder in (home, outside):
        folder.mkdir()
    (outside / "config").write_text("the user's")
    (home / ".cli").symlink_to(outside)
    (home / "schema").symlink_to(outside / "config")
    (home / "link").symlink_to(outside)

    write_beneath(home, ".cli/config", "ours")
    write_beneath(home, "schema", "ours")
    assert (home / ".cli/config").read_text() == (home / "schema").read_text() == "ours"
    (home / ".cli").chmod(0o500)
    remove(home)

    assert (outside / "config").read_text() == "the user's"
    assert not home.exists()


def test_folders_nested_past_every_limit_are_removed(tmp_path):
    descriptor = os.open(tmp_path, os.O_RDONLY)
    for _ in range(1500):
        os.mkdir("deeper", dir_fd=descriptor)
        outer, descriptor = descriptor, os.open("deeper", os.O_RDONLY, dir_fd=descriptor)
        os.close(outer)
    os.symlink(tmp_path, "link", dir_fd=descriptor)
    os.close(descriptor)
    (tmp_path / "beside").touch()

    remove(tmp_path / "deeper")

    assert [path.name for path in tmp_path.iterdir()] == ["beside"]
