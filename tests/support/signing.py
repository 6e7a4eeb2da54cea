"""Scratch GPG and SSH keys with real agents, in a world's HOME."""

import contextlib
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.world import require, until

PASSPHRASE = "made-up words"
_PROGRAMS = {name: shutil.which(name) for name in ("gpg", "gpgconf", "ssh-keygen", "ssh-agent", "ssh-add")}


def _run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True, **options).stdout


class Key:
    """Git's global config asks for signatures, in an included file. Whatever would ask a person leaves `asked`."""

    def __init__(self, world):
        require("gpg and OpenSSH", all(_PROGRAMS.values()))
        for name, program in _PROGRAMS.items():
            (world.bin / name).symlink_to(program)
        self.world, self.asked = world, world.folder / "asked"
        self.asker = self.script("asker", f"touch {self.asked}; exit 1")
        self._cleanup = contextlib.ExitStack()
        # A socket's path must be short.
        self.folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="key", dir="/tmp")))
        world.git("config", "--global", "include.path", "signing.gitconfig")
        self.set("commit.gpgsign", "true")

    def set(self, key, value):
        self.world.git("config", "--file", str(self.world.home / "signing.gitconfig"), key, str(value))

    def has_signed(self, commit, repository=None):
        command = ["git", "-C", repository or self.world.repo, "verify-commit", commit]
        return subprocess.run(command, capture_output=True).returncode == 0

    def close(self):
        self._cleanup.close()

    def script(self, name, body):
        script = self.world.folder / name
        script.write_text(f"#!/bin/sh\n{body}\n")
        script.chmod(0o755)
        return script


class GpgKey(Key):
    """It is found by the operator's name and address, with no user.signingkey."""

    def __init__(self, world, passphrase=""):
        super().__init__(world)
        world.monkeypatch.setenv("GNUPGHOME", str(self.folder))
        (self.folder / "gpg-agent.conf").write_text(f"pinentry-program {self.asker}\ns2k-count 65536\n")
        self._cleanup.callback(self.lock)
        self._gpg = ("gpg", "--batch", "--pinentry-mode", "loopback", "--passphrase", passphrase)
        _run(*self._gpg, "--quick-generate-key", "Operator <operator@localhost>", "ed25519", "sign")
        self.lock()

    def lock(self):
        _run("gpgconf", "--homedir", self.folder, "--kill", "gpg-agent")

    def unlock(self):
        _run(*self._gpg, "--clearsign", input="Something")


class SshKey(Key):
    def __init__(self, world, passphrase=""):
        super().__init__(world)
        self.file, socket = self.folder / "key", self.folder / "agent"
        _run("ssh-keygen", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f", self.file)
        (self.folder / "signers").write_text(f"operator@localhost {self.file.with_suffix('.pub').read_text()}")
        self.set("gpg.format", "ssh")
        self.set("user.signingkey", self.file)
        self.set("gpg.ssh.allowedSignersFile", self.folder / "signers")
        for name, value in {"SSH_AUTH_SOCK": socket, "SSH_ASKPASS": self.asker, "SSH_ASKPASS_REQUIRE": "force"}.items():
            world.monkeypatch.setenv(name, str(value))

    def unlock(self):
        """Until now there was no agent at all."""
        socket = self.folder / "agent"
        agent = self._cleanup.enter_context(subprocess.Popen(["ssh-agent", "-Da", socket], stdout=subprocess.DEVNULL))
        self._cleanup.callback(agent.terminate)
        until(socket.exists)
        _run("env", f"SSH_ASKPASS={self.script('answer', f'echo {PASSPHRASE}')}", "ssh-add", self.file)
