"""Reads an SQLite store with the standard library alone."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from orchestrator.domain.errors import StoreError
from orchestrator.store.query import Query
from orchestrator.store.reader import StoreReader
from orchestrator.store.revision import REVISION, REVISION_QUERY
from orchestrator.workspace.files import locked


def open_reader(path: Path) -> StoreReader | None:
    """None if the store has to be made, migrated or reported on first. Opening a `Store` does that."""
    try:
        # SQLite does not wait its turn while a new file is being switched to WAL.
        with locked(path.with_suffix(".lock")), _querying(path) as query:
            is_current = list(query(REVISION_QUERY, {})) == [(REVISION,)]
    except StoreError:
        return None
    return StoreReader(partial(_querying, path)) if is_current else None


@contextmanager
def _querying(path: Path) -> Iterator[Query]:
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=60)) as connection:
            connection.execute("BEGIN")
            yield connection.execute
    except sqlite3.Error as error:
        raise StoreError.unusable(str(path), error) from None
