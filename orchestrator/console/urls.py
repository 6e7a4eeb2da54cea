"""The one place where addresses are made. No template or script joins a path to a root by itself."""

from dataclasses import dataclass
from urllib.parse import quote, urlencode

from starlette.types import Scope


def route_path(scope: Scope) -> str:
    """The request's path within the console, without any prefix that the console is mounted under."""
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", "")) or "/"


@dataclass(frozen=True)
class Urls:
    """Templates know it as `url`, as in `url("tasks", status="done")`."""

    root: str
    server_root: str
    """The same, without any prefix."""

    @classmethod
    def of(cls, scope: Scope) -> "Urls":
        """Relative to the page asked for, so that they hold under any prefix, also one that a proxy strips."""
        return cls(*("../" * (path.count("/") - 1) or "./" for path in (route_path(scope), scope["path"])))

    @property
    def all(self) -> "Urls":
        """Those of the front page of `serve --all`, as in `url.all("r", "shop", "")`."""
        return Urls(self.server_root, self.server_root)

    def __call__(self, /, *parts: object, **query: object) -> str:
        """Parameters that are None or empty are left out."""
        path = quote("/".join(map(str, parts)), errors="surrogateescape")
        given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
        return f"{self.root}{path}{'?' * bool(given)}{given}"
