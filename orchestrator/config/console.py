"""The keys of the console and of notifications."""

import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from orchestrator.config.values import Table, Variable, matching

_VARIABLE = r"\$\{[A-Za-z_]\w*\}"


def _time_as_text(value: object) -> object:
    """Accept TOML's own time type, as in `digest = 08:30:00`, as well as a string."""
    return f"{value:%H:%M}" if isinstance(value, datetime.time) else value


PublicUrl = Annotated[
    str,
    matching(
        r"(?a)https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?(/[\w./~%-]*)?",
        'give the address that people open, such as "https://flow.example"',
    ),
    AfterValidator(lambda url: url.rstrip("/")),
]
AppriseUrl = Annotated[
    str, matching(rf"\w+://.*|{_VARIABLE}", 'give an Apprise URL such as "ntfys://host/topic", or "${VARIABLE}"')
]
WebhookUrl = Annotated[
    str, matching(rf"https?://\S+|{_VARIABLE}", 'give an address such as "https://hooks.example/x", or "${VARIABLE}"')
]
TimeOfDay = Annotated[
    str, BeforeValidator(_time_as_text), matching(r"([01]?\d|2[0-3]):[0-5]\d", 'give a time such as "08:30"')
]


class ConsoleConfig(Table):
    enabled: bool = True
    port: Annotated[int, Field(ge=0, le=65535)] = 8765
    public_url: PublicUrl | None = None


class NotifyConfig(Table):
    apprise: tuple[AppriseUrl, ...] = ()
    webhook: WebhookUrl | None = None
    webhook_secret_env: Variable = "AGENT_FLOW_WEBHOOK_SECRET"
    digest: TimeOfDay | None = None

    @model_validator(mode="after")
    def _digest_has_a_destination(self) -> Self:
        if self.digest and not (self.apprise or self.webhook):
            raise ValueError("a digest needs somewhere to go. Set apprise or webhook")
        return self
