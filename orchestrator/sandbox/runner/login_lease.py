"""Lends a CLI's login to one run, and brings back the tokens that the CLI renews.

A renewal may make the old tokens invalid, so the new ones must be in the user's file before the next run starts. The
runner does this because it is there even when no supervisor is.
"""

import contextlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.workspace.files import read_beneath, write_atomically, write_beneath

_MAX_BYTES = 1024 * 1024
_TOKEN = re.compile(r"[!-~]{1,16384}")
Json = dict[str, Any]


class Login(NamedTuple):
    """Describes the JSON file in which a CLI keeps a subscription's login."""

    file: str
    """The user's own file."""
    inside: str
    """Where the CLI looks for it, under its HOME."""
    lent: Sequence[str]
    """The file's top-level keys that the CLI gets. If none is named, it gets them all."""
    tokens: Sequence[str]
    """The secret fields that may be copied back, as paths such as `tokens/access_token`."""
    stamps: Sequence[str] = ()
    """Other fields that may be copied back, such as the time of expiry."""
    identity: Sequence[str] = ()
    """The fields that name the account. If one of them changes, nothing is copied back."""
    takes_turns: bool = True
    """Whether only one run at a time may use it."""

    def read(self) -> Json:
        document = json.loads(Path(self.file).read_bytes())
        if not isinstance(document, dict):
            raise ValueError(f"{self.file} holds no login")
        return document

    def secrets(self, document: Json) -> list[str]:
        values = (_get(document, path) for path in self.tokens)
        return [value for value in values if isinstance(value, str) and value]


class LoginLease:
    """Puts a copy of the login in the step's HOME on entry, and empties that copy on exit."""

    def __init__(self, login: Login, home: Path) -> None:
        self.login, self.home = login, home
        self.secrets: set[str] = set()
        self._last_synced: Json = {}
        """The login as both sides last had it."""

    def __enter__(self) -> None:
        login = self.login
        self._last_synced = {key: value for key, value in login.read().items() if key in login.lent or not login.lent}
        self.secrets.update(login.secrets(self._last_synced))
        write_beneath(self.home, login.inside, json.dumps(self._last_synced))

    def __exit__(self, *_: object) -> None:
        self.copy_back()
        with contextlib.suppress(OSError):
            write_beneath(self.home, self.login.inside, "{}")

    def copy_back(self) -> None:
        """Copy renewed tokens to the user's file. The agent can write to its copy, so any other change is ignored."""
        login = self.login
        with contextlib.suppress(OSError, ValueError, RecursionError):
            theirs = json.loads(read_beneath(self.home, login.inside, _MAX_BYTES))
            fields = {path: _get(theirs, path) for path in (*login.tokens, *login.stamps)}
            renewed = {
                path: value for path, value in fields.items() if value not in (None, _get(self._last_synced, path))
            }
            if not renewed or any(_get(theirs, path) != _get(self._last_synced, path) for path in login.identity):
                return
            if not all(_is_valid_renewal(value, _get(self._last_synced, path)) for path, value in renewed.items()):
                return
            self.secrets.update(login.secrets(theirs))
            ours = login.read()
            if login.secrets(ours) != login.secrets(self._last_synced):
                return  # The user has signed in again, or out.
            for document in (ours, self._last_synced):
                for path, value in renewed.items():
                    parent, _, key = path.rpartition("/")
                    (_get(document, parent) if parent else document)[key] = value
            write_atomically(Path(login.file).resolve(), json.dumps(ours, indent=2))


def _get(document: Any, path: str) -> Any:
    for key in path.split("/"):
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _is_valid_renewal(new: object, old: object) -> bool:
    if isinstance(old, int | float):
        return type(new) in (int, float) and isinstance(new, int | float) and 0 <= new < 2**63
    return isinstance(old, str) and isinstance(new, str) and bool(_TOKEN.fullmatch(new))
