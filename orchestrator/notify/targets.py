"""Where notifications go. An address often holds a secret, so only its label is ever stored or shown."""

import hashlib
import os
import re
import subprocess
import sys
from dataclasses import dataclass, field

import anyio

from orchestrator import clock
from orchestrator.config.console import NotifyConfig
from orchestrator.domain.text import one_line
from orchestrator.notify.message import Message, SendRequest

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class NotificationTarget:
    label: str
    address: str = field(repr=False)
    secret_env: str | None = None
    """The variable that holds the signing secret. Only the webhook has one."""

    async def send(self, message: Message) -> str | None:
        """Returns what went wrong, if anything. A child process sends it, so the daemon never loads the libraries."""
        names = [*_VARIABLE.findall(self.address), *filter(None, [self.secret_env])]
        if unset := [name for name in names if not os.environ.get(name)]:
            return f"{unset[0]} is not set in the environment."
        url = _VARIABLE.sub(lambda match: os.environ[match[1]].strip(), self.address)
        request = SendRequest(url=url, secret=self.secret_env and os.environ[self.secret_env], message=message)
        with clock.move_on_after(_TIMEOUT_SECONDS):
            # -P keeps the repository's own files off the import path.
            done = await anyio.run_process(
                [sys.executable, "-P", "-m", "orchestrator.notify.sender"],
                input=request.model_dump_json().encode(),
                stderr=subprocess.DEVNULL,
                check=False,
                start_new_session=True,
            )
            problem = done.stdout.decode(errors="replace") or f"The sender ended with code {done.returncode}."
            for secret in (url, *(os.environ[name].strip() for name in names)):
                problem = problem.replace(secret, "***")
            return one_line(problem, 300) if done.returncode else None
        return f"There was no answer in {_TIMEOUT_SECONDS} seconds."


def targets(config: NotifyConfig) -> list[NotificationTarget]:
    found = [NotificationTarget(_label(url), url) for url in dict.fromkeys(config.apprise)]
    if config.webhook:
        found.append(NotificationTarget("webhook", config.webhook, config.webhook_secret_env))
    return found


def _label(url: str) -> str:
    if whole := _VARIABLE.fullmatch(url):
        return whole[0]
    return f"{url.partition(':')[0]} ({hashlib.sha256(url.encode()).hexdigest()[:6]})"
