"""What the daemon hands to the process that sends."""

from typing import Any

from pydantic import Field

from orchestrator.domain.model import Model


class Message(Model):
    """One notification. As JSON, this is also the webhook's body."""

    id: str
    """The same on every attempt, so that a receiver can drop duplicates."""
    event: str
    at: float
    repository: str
    title: str
    text: str
    url: str | None = None
    task: dict[str, Any] | None = None
    pause: dict[str, Any] | None = None


class SendRequest(Model):
    url: str = Field(repr=False)
    secret: str | None = Field(repr=False)
    """The webhook's signing secret. Without one, the URL is for Apprise."""
    message: Message
