"""An [mcp.NAME] table: a Model Context Protocol server whose tools agents may call."""

import re
from collections.abc import Iterator
from typing import Annotated, get_args
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator, Field

from orchestrator.config.cli_options import SECRET_NAME
from orchestrator.config.values import Host, Seconds, Table, Variable, Word, matching
from orchestrator.domain.runs import Role

_STORED = "A secret does not belong in the config, which is stored with each task."
_SECRET_OPTION = re.compile(r"--((api|access|auth)[-_]?(key|token)|token|password)(=.*)?", re.IGNORECASE)
_KEYS_OF = {"command": ("env", "pass_env", "hosts"), "url": ("token_env", "token_header", "headers")}


def _address(url: str) -> str:
    parts = urlsplit(url)
    if not (
        re.fullmatch(r"https?://[!-~]+", url) and re.fullmatch(r"[\w.:-]+", parts.hostname or "") and parts.port != 0
    ):
        raise ValueError('give an address such as "https://docs.example/mcp"')
    if "@" in parts.netloc or any(_is_secret(name) for name, _ in parse_qsl(parts.query)):
        raise ValueError(f"it holds a credential. {_STORED} Use token_env")
    if "$" in url:
        raise ValueError("variables are not expanded here. For a token, use token_env")
    return url


_Header = Annotated[str, matching(r"[A-Za-z0-9_-]+", "give the name of an HTTP header")]
_HeaderValue = Annotated[str, matching(r"[ -~]+", "use printable ASCII, on one line")]


class McpConfig(Table):
    roles: tuple[Role, ...] = get_args(Role)
    timeout: Seconds = 60
    """How long it may take to start and answer."""

    command: tuple[Word, ...] = ()
    env: dict[Variable, Word] = Field(default_factory=dict)
    pass_env: tuple[Variable, ...] = ()
    """Variables of ours that it is given, inside the sandbox."""
    hosts: tuple[Host, ...] = ()

    url: Annotated[str, AfterValidator(_address)] | None = None
    token_env: Variable | None = None
    token_header: _Header | None = None
    """The header whose whole value is the token. With none, it is sent as `Authorization: Bearer`."""
    headers: dict[_Header, _HeaderValue] = Field(default_factory=dict)


def server_faults(name: str, server: McpConfig) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each with the key within the table."""
    # The CLIs join it to a tool's name with underscores, and providers limit the length of the whole.
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name) or len(name) > 32:
        yield (), "name a server with up to 32 letters and digits, and single - or _ between them."
    if bool(server.command) == bool(server.url):
        yield (), 'give either command = ["…"] or url = "https://…".'
        return
    other = "url" if server.command else "command"
    yield from (((key,), f"only a server with a {other} takes it.") for key in _KEYS_OF[other] if getattr(server, key))
    if server.token_header and not server.token_env:
        yield ("token_header",), "it needs token_env, the variable that holds the token."
    for variable in filter(_is_secret, server.env):
        yield ("env", variable), f"it looks like a secret. {_STORED} Name the variable in pass_env."
    if any(map(_SECRET_OPTION.fullmatch, server.command)):
        yield ("command",), f"it seems to hold a secret. {_STORED} Name a variable in pass_env."
    for header in filter(_is_secret, server.headers):
        yield ("headers", header), f"it looks like a secret. {_STORED} Use token_env and token_header."


def _is_secret(name: str) -> bool:
    return bool(SECRET_NAME.search(name) or re.search(r"(?i)auth(?!or($|[^i]))|cookie|(api|access)?(key|token)$", name))
