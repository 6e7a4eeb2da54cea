"""A real PostgreSQL server, from Debian's package or Homebrew's, in a scratch folder."""

import os
import shutil
import signal
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import psycopg

from tests.support.world import until

_INSTALLS = ("usr/lib/postgresql/*/bin", "opt/homebrew/opt/postgresql@*/bin", "usr/local/opt/postgresql@*/bin")
POSTGRES = max((folder for pattern in _INSTALLS for folder in Path("/").glob(pattern)), default=None)
_ENV = {"LC_ALL": "C"}  # On macOS the server does not start without a locale.
_NOBODY = 65534
_SETPRIV = shutil.which("setpriv")


class Server:
    """It listens on a socket in its folder. Given `enter`, it listens on TCP too.

    `enter` is a command prefix that runs the server in a network namespace.
    """

    def __init__(self, enter=()):
        self.enter, self.process, self._numbers = enter, None, count(1)
        self.folder = Path(tempfile.mkdtemp(prefix="pg-"))
        self._as_user = []
        if os.getuid() == 0:  # It refuses to run as root.
            os.chown(self.folder, _NOBODY, _NOBODY)
            self._as_user = [_SETPRIV, f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
        initdb = [POSTGRES / "initdb", "-N", "--no-locale", "-EUTF8", "-Uflow", "-Atrust", "-Ddata"]
        subprocess.run([*self._as_user, *initdb], cwd=self.folder, env=_ENV, check=True, capture_output=True)
        with (self.folder / "data/pg_hba.conf").open("a") as rules:
            rules.write("host all all 10.0.0.0/8 trust\n")
        self.start()

    def start(self):
        postgres = [POSTGRES / "postgres", "-Ddata", "-F", f"-k{self.folder}", "-h", "0.0.0.0" if self.enter else ""]
        with (self.folder / "log").open("a") as log:
            argv = [*self.enter, *self._as_user, *postgres]
            self.process = subprocess.Popen(argv, cwd=self.folder, env=_ENV, stdout=log, stderr=log)
        until(self._answers)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            return self.sql("SELECT 1")
        except psycopg.OperationalError:
            return None

    def stop(self):
        """As in a crash: connections are dropped, and the next start recovers."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def url(self, database="postgres"):
        return f"postgresql:///{database}?host={self.folder}&user=flow"

    def sql(self, statement, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        name = f"flow{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name}")
        return name

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)
