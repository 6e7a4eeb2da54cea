"""Opens the forge that the [forge] table or the git remote names. httpx is slow to import, so it is loaded late."""

from __future__ import annotations

import re
import subprocess
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from orchestrator.config.forge import ForgeConfig, ForgeKind
from orchestrator.domain.errors import ForgeUnavailable, SetupError
from orchestrator.forges.models import Address
from orchestrator.forges.tokens import find_token
from orchestrator.workspace.repository import Repository

if TYPE_CHECKING:
    from orchestrator.forges.base import Forge

_REPO = r"(?P<repo>\w[\w.-]*/[\w.-]+?)(?:\.git)?/*"
_HTTP = re.compile(rf"(?P<scheme>https?)://(?:[^/]*@)?(?P<site>[^/]+(?:/.+?)??)/{_REPO}")
_SSH = re.compile(rf"(?:(?:ssh|git)://(?:[^/]*@)?(?P<host>[^/:]+)(?::\d+)?/|(?:[^/]*@)?(?P<short>[^/:]+):/?){_REPO}")
_HOSTED_BY_GITHUB = re.compile(r"https?://(?:[\w.-]+\.)?(github\.com|[\w-]+\.ghe\.com)")
"""Any host under one of these, such as ssh.github.com, stands for that site."""


def open_forge(config: ForgeConfig, repository: Repository) -> Forge:
    """Open the forge, or raise SetupError. Its token is looked up when first needed, and again as it ages."""
    from orchestrator.forges.gitea import Gitea
    from orchestrator.forges.github import GitHub

    address = locate(config, repository)
    adapter = GitHub if address.kind == "github" else Gitea
    return adapter(address, partial(find_token, config, address))


def locate(config: ForgeConfig, repository: Repository) -> Address:
    site, name = (None, None) if config.url and config.repo else _from_remote(repository)
    url = config.url or site or ("https://github.com" if config.kind == "github" else None)
    repo = config.repo or name
    if url is None or repo is None:
        raise SetupError("no_forge", "No git remote says where the forge is. Set url and repo under [forge].")
    if hosted := _HOSTED_BY_GITHUB.fullmatch(url.lower()):
        url = f"https://{hosted[1]}"
    return Address(kind=config.kind or _kind_of(url), url=url, repo=repo)


def _from_remote(repository: Repository) -> tuple[str | None, str | None]:
    """The site and the repository name of the only remote, or else of `origin`. A login in the URL is dropped."""
    names = repository.git("remote").split()
    remote = repository.git.maybe("remote", "get-url", "--", names[0] if len(names) == 1 else "origin") or ""
    if match := _HTTP.fullmatch(remote):
        return f"{match['scheme']}://{match['site']}", match["repo"]
    if match := _SSH.fullmatch(remote):
        return f"https://{_behind_alias(match['host'] or match['short'])}", match["repo"]
    return None, None


def _behind_alias(host: str) -> str:
    """The host that ssh's config gives for this name. `ssh -G` only prints its settings, and connects to nothing."""
    if host != "github.com":
        with suppress(OSError, subprocess.SubprocessError):
            settings = subprocess.check_output(
                ["ssh", "-G", "--", host], stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=10
            )
            if found := re.search(rb"(?m)^hostname ([\w.-]+)$", settings):
                return found[1].decode()
    return host


def _kind_of(url: str) -> ForgeKind:
    import httpx

    from orchestrator.forges import certificates

    host = urlsplit(url).hostname or ""
    if "github" in host.split(".") or host.endswith(".ghe.com"):
        return "github"
    if "gitea" in host.split("."):
        return "gitea"
    advice = 'Set kind = "github" or "gitea" under [forge].'
    try:  # These requests carry no token, because we do not know yet whose host this is.
        if "X-GitHub-Enterprise-Version" in httpx.get(f"{url}/api/v3/meta", verify=certificates.trusted()).headers:
            return "github"
        answer = httpx.get(f"{url}/api/v1/version", verify=certificates.trusted())
        if re.search(r'"version"|signed in', answer.text[:200]):
            return "gitea"
        if answer.is_server_error:
            answer.raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL):
        raise ForgeUnavailable("transient", f"{url} does not answer, so its kind is unknown. {advice}") from None
    raise SetupError("no_forge", f"Cannot tell what runs at {url}. {advice}")
