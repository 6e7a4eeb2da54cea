"""The `schema` command. It needs no repository."""

from typing import Annotated

import typer

from orchestrator.cli.options import Json, RoleName, known_role
from orchestrator.cli.output import print_json


def schema(
    name: RoleName,
    strict: Annotated[bool, typer.Option("--strict", help="In the form that Codex needs.")] = False,
    as_json: Json = False,
) -> None:
    """Print the JSON Schema of a role's reply."""
    from orchestrator.review import schemas

    print_json(schemas.strict(schemas.plain(known_role(name))) if strict else schemas.published(known_role(name)))
