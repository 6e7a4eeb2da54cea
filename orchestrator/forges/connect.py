"""Opens the forge that the [forge] table or the git remote names. httpx is slow to import, so it is loaded late."""

from __future__ import annotations

import os
import re
import subprocess
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from orchestrator.config.forge import ForgeConfig, ForgeKind
from orchestrator.domain.errors import ForgeUnavailable, SetupError
from orchestrator.forges.models import Address
from orchestrator.workspace.repository import Repository

if TYPE_CHECKING:
    from orchestrator.forges.base import Forge

TOKEN_VARIABLES: dict[ForgeKind, tuple[str, ...]] = {"github": ("GH_TOKEN", "GITHUB_TOKEN"), "gitea": ("GITEA_TOKEN",)}
_REPO = r"(?P<repo>\w[\w.-]*/[\w.-]+?)(?:\.git)?/*"
_HTTP = re.compile(rf"(?P<scheme>https?)://(?:[^/]*@)?(?P<site>[^/]+(?:/.+?)??)/{_REPO}")
_SSH = re.compile(rf"(?:(?:ssh|git)://(?:[^/]*@)?(?P<host>[^/:]+)(?::\d+)?/|(?:[^/]*@)?(?P<short>[^/:]+):/?){_REPO}")


def open_forge(config: ForgeConfig, repository: Repository) -> Forge:
    """Open the forge, or raise SetupError. Its token is looked up when first needed, and again after a refusal."""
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
    url = re.sub(r"^https://(?:api|ssh|www)\.github\.com$", "https://github.com", url)
    return Address(kind=config.kind or _kind_of(url), url=url, repo=repo)


def _from_remote(repository: Repository) -> tuple[str | None, str | None]:
    """The site and the repository name of the only remote, or else of `origin`. A login in the URL is dropped."""
    names = repository.git("remote").split()
    remote = repository.git.maybe("remote", "get-url", "--", names[0] if len(names) == 1 else "origin") or ""
    if match := _HTTP.fullmatch(remote):
        return f"{match['scheme']}://{match['site']}", match["repo"]
    if match := _SSH.fullmatch(remote):
        return f"https://{match['host'] or match['short']}", match["repo"]
    return None, None


def _kind_of(url: str) -> ForgeKind:
    import httpx

    host = urlsplit(url).hostname or ""
    if "github" in host.split(".") or host.endswith(".ghe.com"):
        return "github"
    if "gitea" in host.split("."):
        return "gitea"
    advice = 'Set kind = "github" or "gitea" under [forge].'
    try:  # These requests carry no token, because we do not know yet whose host this is.
        if "X-GitHub-Enterprise-Version" in httpx.get(f"{url}/api/v3/meta").headers:
            return "github"
        answer = httpx.get(f"{url}/api/v1/version")
        if re.search(r'"version"|signed in', answer.text[:200]):
            return "gitea"
        if answer.is_server_error:
            answer.raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL):
        raise ForgeUnavailable("transient", f"{url} does not answer, so its kind is unknown. {advice}") from None
    raise SetupError("no_forge", f"Cannot tell what runs at {url}. {advice}")


def find_token(config: ForgeConfig, address: Address) -> str:
    names = (config.token_env,) if config.token_env else TOKEN_VARIABLES[address.kind]
    token = next(filter(None, (os.environ.get(name, "").strip() for name in names)), None)
    # A configured `token_env` is meant for a bot account. Falling back to `gh` would act as the operator instead.
    asks_gh = address.kind == "github" and config.token_env is None
    if token is None and asks_gh:
        token = _from_gh(urlsplit(address.url).netloc)
    if token is None:
        login = ", or run `gh auth login`" if asks_gh else ""
        raise SetupError("no_token", f"There is no token for {address.url}. Set {names[-1]}{login}.")
    if not re.fullmatch(r"[!-~]+", token):
        raise SetupError("no_token", f"The token for {address.url} has a space or a stray character in it.")
    return token


def _from_gh(host: str) -> str | None:
    command = ["gh", "auth", "token", "--hostname", host]
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=20, check=True)
        return done.stdout.strip() or None
    return None
