"""A process of its own that sends the one request on its stdin. If it cannot, it prints why and exits 1."""

import hashlib
import hmac
import json
import logging
import re
import sys

from orchestrator import clock
from orchestrator.notify.message import Message, SendRequest

_TIMEOUT_SECONDS = 20
_MENTION = re.compile(r"@(?=\w)|<(?=[!@#]|\w+:)")


def _to_webhook(url: str, secret: str, message: Message) -> str | None:
    import httpx

    body = json.dumps(message.model_dump() | {"sent_at": clock.now()}).encode()
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "agent-flow",
        "X-Agent-Flow-Event": message.event,
        "X-Agent-Flow-Signature": "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest(),
    }
    try:
        with httpx.stream("POST", url, content=body, headers=headers, timeout=_TIMEOUT_SECONDS) as response:
            return None if response.is_success else f"It answered {response.status_code}."
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return f"{type(error).__name__}: {error}"


def _to_apprise(url: str, message: Message) -> str | None:
    import apprise

    services = apprise.Apprise()
    if not services.add(url):
        return "Apprise cannot use this URL."
    body = "\n\n".join(filter(None, (_without_mentions(message.text), message.url)))
    with apprise.LogCapture(level=logging.WARNING, fmt="%(message)s") as captured:  # type: ignore[no-untyped-call]
        sent = services.notify(title=_without_mentions(message.title), body=body, body_format=apprise.NotifyFormat.TEXT)
        return None if sent else captured.getvalue() or "Apprise gave no reason."


def _without_mentions(text: str) -> str:
    """A zero-width space keeps a chat service from treating `@everyone` or `<!channel>` as a mention."""
    return _MENTION.sub("\\g<0>\u200b", text)


if __name__ == "__main__":
    request = SendRequest.model_validate_json(sys.stdin.buffer.read())
    if request.secret:
        problem = _to_webhook(request.url, request.secret, request.message)
    else:
        problem = _to_apprise(request.url, request.message)
    sys.stdout.buffer.write((problem or "").encode(errors="replace"))
    sys.exit(problem is not None)
