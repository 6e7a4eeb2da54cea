"""Who is asking: the tokens that an address takes, and the visitor that one of them stands for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import anyio
from starlette.requests import Request

from orchestrator.domain.access import Access
from orchestrator.project.project import Project
from orchestrator.store.tokens import Kind


class TokenTable(Protocol):
    def issue(self, access: Access, kind: Kind) -> str: ...

    def holder(self, token: str) -> Access | None: ...

    def redeem(self, link: str) -> Access | None: ...

    def forget(self, token: str) -> None: ...


class OwnTokens:
    """Those in a repository's store, which reach no other repository."""

    def __init__(self, project: Project) -> None:
        self.project = project

    def issue(self, access: Access, kind: Kind) -> str:
        return self.project.store.tokens.issue(access, kind)

    def holder(self, token: str) -> Access | None:
        return self._limited(self.project.store.tokens.holder(token))

    def redeem(self, link: str) -> Access | None:
        return self._limited(self.project.store.tokens.redeem(link))

    def forget(self, token: str) -> None:
        self.project.store.tokens.forget(token)

    def _limited(self, access: Access | None) -> Access | None:
        return access and access.but(repositories=(self.project.repository.id,))


@dataclass(frozen=True)
class Issuer:
    cookie: str
    """Each has its own, because a browser shares cookies between all the ports of one host."""
    tokens: TokenTable

    @property
    def is_shared(self) -> bool:
        """Whether its tokens open the front page of `serve --all`."""
        return not isinstance(self.tokens, OwnTokens)

    @classmethod
    def of(cls, project: Project, tokens: type[OwnTokens] = OwnTokens) -> "Issuer":
        return cls(f"agent-flow-{project.repository.id}", tokens(project))


@dataclass(frozen=True)
class Visitor:
    access: Access
    token: str
    issuer: Issuer

    def is_revoked(self) -> bool:
        return self.issuer.tokens.holder(self.token) is None


@dataclass(frozen=True)
class Site:
    """The part of the console that a request is for: one repository's pages, or those about all."""

    public_url: Callable[[], str | None]
    issuers: Sequence[Issuer]
    threads: anyio.CapacityLimiter
    """For checking tokens and looking for changes. A slow store then keeps only its own visitors waiting."""
    repository_id: str | None = None

    def visitor(self, request: Request, bearer: str) -> Visitor | None:
        """A browser may have a cookie of each issuer's. One that reaches this repository comes first."""
        elsewhere = None
        for issuer in self.issuers:
            if (token := bearer or request.cookies.get(issuer.cookie)) and (access := issuer.tokens.holder(token)):
                found = Visitor(access, token, issuer)
                if bearer or self.repository_id is None or access.reaches(self.repository_id):
                    return found
                elsewhere = elsewhere or found
        return elsewhere


def visitor_of(request: Request) -> Visitor | None:
    """None only at the few addresses that need no token."""
    visitor: Visitor | None = getattr(request.state, "visitor", None)
    return visitor


def access_of(request: Request) -> Access:
    visitor = visitor_of(request)
    assert visitor, "this route is open to all"
    return visitor.access
