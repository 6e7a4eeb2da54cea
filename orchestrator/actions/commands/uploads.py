"""How a file travels in an operator command."""

import binascii
from base64 import b64decode, b64encode
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field, PlainSerializer

from orchestrator.domain.attachments import NewFile
from orchestrator.domain.model import Model


def _decoded(value: object) -> object:
    try:
        return b64decode("".join(value.split()), validate=True) if isinstance(value, str) else value
    except binascii.Error:
        raise ValueError("it is not base64") from None


class Upload(Model):
    model_config = ConfigDict(extra="forbid")

    name: str
    content: Annotated[
        bytes,
        Field(min_length=1),
        BeforeValidator(_decoded),
        PlainSerializer(lambda content: b64encode(content).decode()),
    ]
    links: tuple[str, ...] = ()

    @classmethod
    def of(cls, file: NewFile) -> "Upload":
        return cls(name=file.name.encode(errors="replace").decode(), content=file.content, links=file.links)

    @property
    def file(self) -> NewFile:
        return NewFile(self.name, self.content, self.links)
