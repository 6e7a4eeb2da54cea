"""`serve --until-idle`, killed just before or just after it commits its first event.

Usage: serve_until_killed.py before|after

It watches the SQLite connection and not agent-flow's own functions, so it does not matter which code or which
thread records the event.
"""

import os
import re
import signal
import sqlite3
import sys

from orchestrator.cli.main import main

when, real_connect = sys.argv[1], sqlite3.connect


class DyingConnection(sqlite3.Connection):
    has_new_event = False

    def note(self, statement):
        if re.match(r'\s*INSERT INTO "?events\b', statement):
            self.has_new_event = True
        elif statement.startswith("ROLLBACK"):
            self.has_new_event = False

    def commit(self):
        if when == "after" or not self.has_new_event:
            super().commit()
        if self.has_new_event:
            os.kill(os.getpid(), signal.SIGKILL)


def connect(*args, **options):
    connection = real_connect(*args, **options, factory=DyingConnection)
    connection.set_trace_callback(connection.note)
    return connection


sqlite3.connect = sqlite3.dbapi2.connect = connect
sys.argv[1:] = ["serve", "--until-idle"]
main()
