"""The tokens of `serve --all` that reach several repositories. Only their hashes are kept."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pydantic import TypeAdapter, ValidationError

from orchestrator import clock
from orchestrator.domain.access import Access
from orchestrator.domain.errors import StoreError
from orchestrator.machine.repositories import machine_folder
from orchestrator.store.tokens import Grant, Kind, hashed, new_token
from orchestrator.workspace.files import locked, write_atomically

_BY_HASH = TypeAdapter(dict[str, Grant])


class MachineTokens:
    """Like a store's `Tokens`. They are not in machine.sqlite, which people are told that they may delete."""

    def __init__(self) -> None:
        self.file = machine_folder() / "tokens.json"

    @property
    def cookie_name(self) -> str:
        """Tunnels to two machines both end at localhost, where a browser keeps one cookie of each name."""
        return f"agent-flow-all-{hashed(f'{socket.gethostname()}:{self.file}')[:12]}"

    def issue(self, access: Access, kind: Kind) -> str:
        token = new_token()
        with self._editing() as grants:
            grants[hashed(token)] = Grant.from_now(access, kind)
        return token

    def holder(self, token: str) -> Access | None:
        grant = self._read().get(hashed(token))
        return grant.access if grant and grant.kind != "link" else None

    def redeem(self, link: str) -> Access | None:
        return self._remove(link, "link")

    def forget(self, token: str) -> None:
        self._remove(token, "browser")

    def revoke(self, which: Callable[[Access], bool]) -> int:
        with self._editing() as grants:
            ended = [key for key, grant in grants.items() if which(grant.access)]
            for key in ended:
                del grants[key]
        return len(ended)

    def all(self) -> list[Grant]:
        return sorted(self._read().values(), key=lambda grant: (grant.access.operator, grant.created_at))

    def _remove(self, token: str, kind: Kind) -> Access | None:
        with self._editing() as grants:
            grant = grants.get(hashed(token))
            return grants.pop(hashed(token)).access if grant and grant.kind == kind else None

    def _read(self) -> dict[str, Grant]:
        try:
            grants = _BY_HASH.validate_json(self.file.read_bytes())
        except FileNotFoundError:
            return {}
        except ValidationError:
            advice = "Delete it, which revokes the tokens that reach several repositories."
            raise StoreError("store_failed", f"{self.file} is damaged. {advice}") from None
        now = clock.now()
        return {key: grant for key, grant in grants.items() if grant.expires_at is None or grant.expires_at > now}

    @contextmanager
    def _editing(self) -> Iterator[dict[str, Grant]]:
        with locked(self.file.with_suffix(".lock")):
            before = self._read()
            yield (grants := dict(before))
            if grants != before:
                write_atomically(self.file, _BY_HASH.dump_json(grants))
