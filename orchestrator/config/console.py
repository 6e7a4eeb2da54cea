"""The keys of the console and of notifications."""

from typing import Annotated

from pydantic import Field

from orchestrator.config.values import Table


class ConsoleConfig(Table):
    port: Annotated[int, Field(ge=0, le=65535)] = 8765


class NotifyConfig(Table):
    pass
