"""Finds a forge's token: from the configured command or variable, or else where `gh` would look."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from orchestrator.config.forge import ForgeConfig
from orchestrator.domain.errors import ForgeUnavailable, SetupError
from orchestrator.domain.text import one_line
from orchestrator.forges.models import Address
from orchestrator.workspace.git import operator_environment

_COMMAND_SECONDS = 30
_CANNOT_RUN = (126, 127)
"""The shell's exit codes for a program that is missing or not executable."""
_TOKEN_LIKE = re.compile(r"[\w.+=-]{20,}")


def find_token(config: ForgeConfig, address: Address) -> str:
    token = _from_command(config.token_command) if config.token_command else _from_login(config, address)
    if not re.fullmatch(r"[!-~]+", token):
        advice = " forge.token_command must print the token and nothing else." if config.token_command else ""
        raise SetupError("no_token", f"The token for {address.url} has a space or a stray character in it.{advice}")
    return token


def _from_login(config: ForgeConfig, address: Address) -> str:
    names = (config.token_env,) if config.token_env else _variables(address)
    token = next(filter(None, (os.environ.get(name, "").strip() for name in names)), None)
    # A configured `token_env` is meant for a bot account. Falling back to `gh` would act as the operator instead.
    asks_gh = address.kind == "github" and config.token_env is None
    if token is None and asks_gh:
        token = _from_gh(urlsplit(address.url).netloc)
    if token is None:
        login = ", or run `gh auth login`" if asks_gh else ""
        raise SetupError("no_token", f"There is no token for {address.url}. Set {names[0]}{login}.")
    return token


def _variables(address: Address) -> tuple[str, ...]:
    """A token for github.com must never be sent to a company's own server, nor the reverse."""
    if address.kind == "gitea":
        return ("GITEA_TOKEN",)
    if address.is_hosted_by_github:
        return ("GH_TOKEN", "GITHUB_TOKEN")
    is_its_own_workflow = os.environ.get("GITHUB_SERVER_URL") == address.url
    return ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", *["GITHUB_TOKEN"] * is_its_own_workflow)


def _from_gh(host: str) -> str | None:
    command = [os.environ.get("GH_PATH") or "gh", "auth", "token", "--hostname", host]
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=20, check=True)
        return done.stdout.strip() or None
    return None


def _from_command(command: str) -> str:
    """A failure is waited out, because such a command usually asks the forge, which may be down."""
    # It starts in the home folder, so that a relative path never runs a file that an agent has written.
    with subprocess.Popen(
        command,
        shell=True,
        cwd=Path.home(),
        env=operator_environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            token, errors = process.communicate(timeout=_COMMAND_SECONDS)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for zombies.
                os.killpg(process.pid, signal.SIGKILL)
            raise ForgeUnavailable("auth", f"forge.token_command did not end in {_COMMAND_SECONDS} seconds.") from None
    if process.returncode == 0 and token.strip():
        return token.strip()
    ending = f"exited with {process.returncode}" if process.returncode else "printed no token"
    # We do not know the secrets that it handles, so whatever could be one is left out.
    said = one_line(_TOKEN_LIKE.sub("…", errors)[-300:], 300)
    problem = f"forge.token_command {ending}. {said}".strip()
    raise SetupError("no_token", problem) if process.returncode in _CANNOT_RUN else ForgeUnavailable("auth", problem)
