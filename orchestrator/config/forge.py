"""The [forge] table. It may be empty if the git remote shows which forge and repository to use."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from orchestrator.config.values import Seconds, Table, Variable, Wait, matching

ForgeKind = Literal["github", "gitea"]
_Site = Annotated[
    str,
    matching(r"https?://[^\s/@?#]+(/[^\s?#]*)?", 'give an address such as "https://git.example", with no login in it'),
    AfterValidator(lambda url: url.rstrip("/").removesuffix("/api/v1").removesuffix("/api/v3")),
]
_Repo = Annotated[str, matching(r"\w[\w.-]*/(?!\.+$)[\w.-]+", 'write it as "owner/name"')]
_Label = Annotated[str, matching(r"[^,\s]([^,\n]{0,48}[^,\s])?", "use up to 50 characters, and no comma")]


class ForgeConfig(Table):
    kind: ForgeKind | None = None
    url: _Site | None = None
    repo: _Repo | None = None
    token_env: Variable | None = None
    token_command: Annotated[str, matching(r"[^\x00]*[^\s\x00][^\x00]*", "give a shell command")] | None = None
    """It prints a token, and is run again when that is old or refused."""
    label: _Label = "agent-flow"
    poll: Seconds = 30
    ci: bool | None = None
    """Whether every pushed commit gets a CI check. If it is not set, agent-flow works that out."""
    ci_grace: Wait | None = None
    ci_timeout: Seconds = 3600
    ignore_checks: tuple[str, ...] = ()
    """The names or glob patterns of checks that do not count, unless the branch requires them."""
    webhook_host: str = "127.0.0.1"
    webhook_port: Annotated[int, Field(ge=1, le=65535)] | None = None
    webhook_secret_env: Variable | None = None

    @model_validator(mode="after")
    def _only_signed_webhooks(self) -> Self:
        if (self.webhook_port is None) != (self.webhook_secret_env is None):
            raise ValueError("set both webhook_port and webhook_secret_env, or neither")
        return self

    def ignores(self, check: str) -> bool:
        return any(check == pattern or fnmatchcase(check, pattern) for pattern in self.ignore_checks)

    @model_validator(mode="after")
    def _one_source_of_the_token(self) -> Self:
        if self.token_env and self.token_command:
            raise ValueError("set token_env or token_command, not both")
        return self

    @property
    def grace(self) -> float:
        """The seconds to wait after a push for CI checks to appear."""
        return 2 * self.poll if self.ci_grace is None else self.ci_grace
