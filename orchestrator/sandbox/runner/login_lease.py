"""Lends a CLI's login to one run, and brings back the tokens that the CLI renews.

The runner does it, and not the supervisor, because a renewal may void the old tokens: they must come
back before the next run's turn, even if no supervisor is alive.
"""

import contextlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.workspace.files import read_beneath, write_atomically, write_beneath

_MOST_BYTES = 1024 * 1024
_TOKEN = re.compile(r"[!-~]{1,16384}")
Json = dict[str, Any]


class Login(NamedTuple):
    file: str
    inside: str
    """Where the CLI looks for it, under its HOME."""
    lent: Sequence[str]
    """The file's top-level keys that the CLI gets; with none named, all."""
    tokens: Sequence[str]
    """The fields that may come back, as paths such as `tokens/access_token`."""
    stamps: Sequence[str] = ()
    """More that may come back, and are no secret."""
    identity: Sequence[str] = ()
    """If one of these fields changes, nothing comes back."""
    takes_turns: bool = True

    def read(self) -> Json:
        document = json.loads(Path(self.file).read_bytes())
        if not isinstance(document, dict):
            raise ValueError(f"{self.file} holds no login")
        return document

    def secrets(self, document: Json) -> list[str]:
        values = (_get(document, path) for path in self.tokens)
        return [value for value in values if isinstance(value, str) and value]


class Loan:
    def __init__(self, login: Login, home: Path) -> None:
        self.login, self.home = login, home
        self.secrets: set[str] = set()
        self._agreed: Json = {}
        """The login as both sides last had it."""

    def __enter__(self) -> None:
        login = self.login
        self._agreed = {key: value for key, value in login.read().items() if key in login.lent or not login.lent}
        self.secrets.update(login.secrets(self._agreed))
        write_beneath(self.home, login.inside, json.dumps(self._agreed))

    def __exit__(self, *_: object) -> None:
        self.settle()
        with contextlib.suppress(OSError):
            write_beneath(self.home, self.login.inside, "{}")

    def settle(self) -> None:
        """An agent may have written anything there, so whatever is not a plain renewal is ignored."""
        login = self.login
        with contextlib.suppress(OSError, ValueError, RecursionError):
            theirs = json.loads(read_beneath(self.home, login.inside, _MOST_BYTES))
            fields = {path: _get(theirs, path) for path in (*login.tokens, *login.stamps)}
            renewed = {path: value for path, value in fields.items() if value not in (None, _get(self._agreed, path))}
            if not renewed or any(_get(theirs, path) != _get(self._agreed, path) for path in login.identity):
                return
            if not all(_is_like(value, _get(self._agreed, path)) for path, value in renewed.items()):
                return
            self.secrets.update(login.secrets(theirs))
            ours = login.read()
            if login.secrets(ours) != login.secrets(self._agreed):
                return  # The user has signed in again, or out.
            for document in (ours, self._agreed):
                for path, value in renewed.items():
                    parent, _, key = path.rpartition("/")
                    (_get(document, parent) if parent else document)[key] = value
            write_atomically(Path(login.file).resolve(), json.dumps(ours, indent=2))


def _get(document: Any, path: str) -> Any:
    for key in path.split("/"):
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _is_like(new: object, old: object) -> bool:
    if isinstance(old, int | float):
        return type(new) in (int, float) and isinstance(new, int | float) and 0 <= new < 2**63
    return isinstance(old, str) and isinstance(new, str) and bool(_TOKEN.fullmatch(new))
