"""Operators' tokens for one repository. Only their hashes are kept, so the store cannot be used to sign in."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, Row, and_, select

from orchestrator import clock
from orchestrator.domain.access import Access
from orchestrator.store.database import Database
from orchestrator.store.tables import tokens

Kind = Literal["named", "console", "link", "browser"]
_MONTH = 30 * 86400
LIFETIMES: dict[Kind, int] = {"console": _MONTH, "link": 600, "browser": _MONTH}
"""In seconds. A named token lasts until it is revoked."""
_READ_ONLY = "read-only:"
"""Put before such a token's hash. A version that knows only full tokens then cannot find it, and refuses it."""


@dataclass(frozen=True)
class Grant:
    access: Access
    kind: Kind
    created_at: float
    expires_at: float | None

    @classmethod
    def from_now(cls, access: Access, kind: Kind) -> "Grant":
        now = clock.now()
        return cls(access, kind, now, now + LIFETIMES[kind] if kind in LIFETIMES else None)


class Tokens:
    def __init__(self, database: Database) -> None:
        self.database = database

    def issue(self, access: Access, kind: Kind) -> str:
        token, grant = new_token(), Grant.from_now(access, kind)
        with self.database.writing() as connection:
            connection.execute(tokens.delete().where(tokens.c.expires_at <= grant.created_at))
            connection.execute(
                tokens.insert().values(
                    hash=(_READ_ONLY if access.read_only else "") + hashed(token),
                    operator=access.operator,
                    kind=kind,
                    created_at=grant.created_at,
                    expires_at=grant.expires_at,
                )
            )
        return token

    def holder(self, token: str) -> Access | None:
        """Whose token this is. A sign-in link does not count: it only works with `redeem`."""
        with self.database.reading() as connection:
            row = connection.execute(select(tokens).where(_is(token), tokens.c.kind != "link")).first()
        return _access(row) if row else None

    def redeem(self, link: str) -> Access | None:
        """Use up a sign-in link."""
        with self.database.writing() as connection:
            query = tokens.delete().where(_is(link), tokens.c.kind == "link").returning(tokens)
            row = connection.execute(query).first()
        return _access(row) if row else None

    def forget(self, token: str) -> None:
        with self.database.writing() as connection:
            connection.execute(tokens.delete().where(_is(token), tokens.c.kind == "browser"))

    def revoke(self, operator: str) -> int:
        with self.database.writing() as connection:
            return connection.execute(tokens.delete().where(tokens.c.operator == operator)).rowcount

    def all(self) -> list[Grant]:
        query = select(tokens).where(_alive()).order_by(tokens.c.operator, tokens.c.created_at)
        with self.database.reading() as connection:
            return [Grant(_access(row), row.kind, row.created_at, row.expires_at) for row in connection.execute(query)]


def new_token() -> str:
    return f"af_{secrets.token_urlsafe(32)}"


def hashed(token: str) -> str:
    """256 random bits need no salt and no slow hash."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _access(row: Row[Any]) -> Access:
    return Access(operator=row.operator, read_only=row.hash.startswith(_READ_ONLY))


def _alive() -> ColumnElement[bool]:
    return tokens.c.expires_at.is_(None) | (tokens.c.expires_at > clock.now())


def _is(token: str) -> ColumnElement[bool]:
    return and_(tokens.c.hash.in_([hashed(token), _READ_ONLY + hashed(token)]), _alive())
