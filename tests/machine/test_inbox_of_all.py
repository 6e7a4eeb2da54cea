"""`inbox --all` in a terminal."""

import sqlite3
from contextlib import closing
from unittest import mock

from orchestrator.bootstrap import open_project


def test_a_repository_that_breaks_during_the_walk_hides_no_other_and_is_not_said_to_need_nothing(several):
    several.make("shop", "blog", "docs")
    for name in ("shop", "blog", "docs"):
        several.do_in(name, "run", f"For {name}")

    def meanwhile():
        with closing(sqlite3.connect(open_project(several.folder / "blog").state / "store.sqlite")) as store:
            store.execute("ALTER TABLE subjects RENAME TO lost")
        yield from ("a", "a")

    with mock.patch("builtins.input", side_effect=meanwhile()):
        done = several.flow("inbox", "--all")

    assert "blog is left out" in done.err
    assert done.out.endswith("0 tasks left in the inbox, not counting any in blog.\n")
    assert several.waits() == {"shop": ["done"], "blog": [], "docs": ["done"]}
    assert several.flow("inbox", "--repo", "blog").out.endswith("not counting any in blog.\n")
