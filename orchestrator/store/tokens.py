"""Operators' tokens. Only their hashes are kept, so the store cannot be used to sign in."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import ColumnElement, and_, select

from orchestrator import clock
from orchestrator.store.database import Database
from orchestrator.store.tables import tokens

Kind = Literal["named", "console", "link", "browser"]
_MONTH = 30 * 86400
LIFETIMES: dict[Kind, int] = {"console": _MONTH, "link": 600, "browser": _MONTH}
"""In seconds. A named token lasts until it is revoked."""


@dataclass(frozen=True)
class Grant:
    operator: str
    kind: Kind
    created_at: float
    expires_at: float | None


class Tokens:
    def __init__(self, database: Database) -> None:
        self.database = database

    def issue(self, operator: str, kind: Kind) -> str:
        token, now = f"af_{secrets.token_urlsafe(32)}", clock.now()
        expiry = now + LIFETIMES[kind] if kind in LIFETIMES else None
        with self.database.writing() as connection:
            connection.execute(tokens.delete().where(tokens.c.expires_at <= now))
            connection.execute(
                tokens.insert().values(
                    hash=_hash(token), operator=operator, kind=kind, created_at=now, expires_at=expiry
                )
            )
        return token

    def holder(self, token: str) -> str | None:
        """The operator whose token this is. A sign-in link does not count: it only works with `redeem`."""
        with self.database.reading() as connection:
            name: str | None = connection.scalar(select(tokens.c.operator).where(_is(token), tokens.c.kind != "link"))
        return name

    def redeem(self, link: str) -> str | None:
        """Use up a sign-in link, and return its operator."""
        with self.database.writing() as connection:
            query = tokens.delete().where(_is(link), tokens.c.kind == "link").returning(tokens.c.operator)
            name: str | None = connection.scalar(query)
        return name

    def forget(self, token: str) -> None:
        with self.database.writing() as connection:
            connection.execute(tokens.delete().where(_is(token), tokens.c.kind == "browser"))

    def revoke(self, operator: str) -> int:
        with self.database.writing() as connection:
            return connection.execute(tokens.delete().where(tokens.c.operator == operator)).rowcount

    def all(self) -> list[Grant]:
        query = select(tokens.c.operator, tokens.c.kind, tokens.c.created_at, tokens.c.expires_at).where(_alive())
        with self.database.reading() as connection:
            return [Grant(*row) for row in connection.execute(query.order_by(tokens.c.operator, tokens.c.created_at))]


def _hash(token: str) -> str:
    """256 random bits need no salt and no slow hash."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _alive() -> ColumnElement[bool]:
    return tokens.c.expires_at.is_(None) | (tokens.c.expires_at > clock.now())


def _is(token: str) -> ColumnElement[bool]:
    return and_(tokens.c.hash == _hash(token), _alive())
