"""A real Gitea on loopback, in a folder of its own."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.support.world import until

TOOLS = Path(__file__).with_name(".tools")
ACCOUNTS = ("maintainer", "bot", "outsider")
_NOBODY = 65534
_PATH = os.environ["PATH"]
_SETTINGS = """
RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[log]
LEVEL = Warn
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[webhook]
ALLOWED_HOST_LIST = loopback
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running_gitea():
    """Yields its address and each account's token. It refuses to run as root, so root runs it as nobody."""
    with tempfile.TemporaryDirectory(prefix="gitea-") as scratch:
        folder, port = Path(scratch), free_port()
        shutil.copy(TOOLS / "gitea", folder)
        (folder / "app.ini").write_text(_SETTINGS.format(port=port))
        options = {"cwd": folder, "env": {"HOME": scratch, "GITEA_WORK_DIR": scratch, "PATH": f"{os.defpath}:{_PATH}"}}
        if os.getuid() == 0:
            options |= {"user": _NOBODY, "group": _NOBODY, "extra_groups": []}
            for path in (folder, *folder.iterdir()):
                os.chown(path, _NOBODY, _NOBODY)
        gitea = [folder / "gitea", "-c", folder / "app.ini"]

        def command(words):
            done = subprocess.run([*gitea, *words.split()], capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        command("migrate")
        create = "admin user create --random-password --must-change-password=false --access-token"
        tokens = {name: command(f"{create} --username {name} --email {name}@example.com") for name in ACCOUNTS}
        url = f"http://127.0.0.1:{port}"
        with (
            (folder / "web.log").open("wb") as log,
            subprocess.Popen([*gitea, "web"], stdout=log, stderr=log, **options) as server,
        ):
            try:
                until(lambda: server.poll() is not None or _is_up(url), 120)
                assert server.poll() is None, (folder / "web.log").read_text()
                yield url, {name: said.split()[-1] for name, said in tokens.items()}
            finally:
                server.kill()


def _is_up(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/api/healthz", trust_env=False).is_success
