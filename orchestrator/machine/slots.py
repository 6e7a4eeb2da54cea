"""`machine.parallel`: room for so many tasks over all repositories and processes, given out fairly.

A free slot goes to the waiting repository that has the fewest, and among equals to the one that has waited longest.
"""

import sqlite3
import uuid
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from orchestrator import clock
from orchestrator.machine.machine import Machine

ASK_AGAIN_SECONDS = 5
"""A waiter is woken when a slot is given back, but not when its holder dies."""
_FORGOTTEN_AFTER_SECONDS = 3 * ASK_AGAIN_SECONDS


def holders_if_waiting(machine: Machine) -> set[Path] | None:
    """The folders of the subjects that have a slot, if this repository is waiting for another."""
    query = "SELECT 1 FROM waiters WHERE repository = ? AND seen_at >= ?"
    with machine.database.reading() as connection:
        if connection.execute(query, (machine.repository, clock.real_now() - _FORGOTTEN_AFTER_SECONDS)).fetchone():
            return {Path(folder) for (folder,) in connection.execute("SELECT folder FROM slots")}
    return None


class MachineSlots:
    """One scheduler's slots. Each is named by its subject's folder."""

    def __init__(self, machine: Machine, is_in_use: Callable[[Path], bool]) -> None:
        """`is_in_use` says whether any process still works on a subject. Its agent may outlive its supervisor."""
        self._machine, self._is_in_use = machine, is_in_use
        self._id = uuid.uuid4().hex
        self.held: set[Path] = set()
        self._is_listed = False
        self.was_refused = False
        """Since `start_pass`."""

    def start_pass(self, wanted: Iterable[Path]) -> None:
        """A task keeps its slot from one step to the next. The others are given back before any is asked for."""
        self.was_refused = False
        self._keep_only(wanted)

    def end_pass(self, busy: Iterable[Path]) -> None:
        self._keep_only(busy)
        if self._is_listed and not self.was_refused:
            self._is_listed = False
            with self._machine.database.writing() as connection:
                connection.execute("DELETE FROM waiters WHERE id = ?", (self._id,))
            self._wake_waiters()

    def take(self, folder: Path, most: int) -> bool:
        """The caller has claimed the subject. It keeps any slot that it had before a restart."""
        if folder in self.held:
            return True
        with self._machine.database.writing() as connection:
            has_one = connection.execute("SELECT 1 FROM slots WHERE folder = ?", (str(folder),)).fetchone()
            if not has_one and not self._is_our_turn(connection, most):
                self._wait(connection)
                return False
            connection.execute("REPLACE INTO slots VALUES (?, ?)", (str(folder), self._machine.repository))
            connection.execute("UPDATE waiters SET since = ? WHERE id = ?", (clock.real_now(), self._id))
        self.held.add(folder)
        return True

    def _is_our_turn(self, connection: sqlite3.Connection, most: int) -> bool:
        now, held = clock.real_now(), Counter[str]()
        for folder, repository in connection.execute("SELECT folder, repository FROM slots").fetchall():
            if Path(folder) in self.held or self._is_in_use(Path(folder)):
                held[repository] += 1
            else:
                connection.execute("DELETE FROM slots WHERE folder = ?", (folder,))
        connection.execute("DELETE FROM waiters WHERE seen_at < ?", (now - _FORGOTTEN_AFTER_SECONDS,))
        waiters = connection.execute("SELECT id, repository, since FROM waiters")
        ranks = {waiter: (held[repository], since) for waiter, repository, since in waiters}
        ours = ranks.pop(self._id, (held[self._machine.repository], now))
        return most - held.total() > sum(rank < ours for rank in ranks.values())

    def _wait(self, connection: sqlite3.Connection) -> None:
        self.was_refused = self._is_listed = True
        connection.execute(
            "INSERT INTO waiters VALUES (:id, :repository, :now, :now) ON CONFLICT (id) DO UPDATE SET seen_at = :now",
            {"id": self._id, "repository": self._machine.repository, "now": clock.real_now()},
        )

    def _keep_only(self, kept: Iterable[Path]) -> None:
        if self.held and (folders := self.held.difference(kept)):
            with self._machine.database.writing() as connection:
                connection.executemany("DELETE FROM slots WHERE folder = ?", [(str(folder),) for folder in folders])
            self.held -= folders
            self._wake_waiters()

    def _wake_waiters(self) -> None:
        with self._machine.database.reading() as connection:
            waiting = connection.execute("SELECT DISTINCT repository FROM waiters").fetchall()
        for (repository,) in waiting:
            self._machine.wake(repository)
