"""Commands about agents' replies. They need no repository."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.common import Json
from orchestrator.cli.output import print_json, say
from orchestrator.domain.errors import SetupError

app = typer.Typer()
_PANEL = "Replies"
Name = Annotated[str, typer.Argument(help="planner, implementer, reviewer or verifier.", show_default=False)]


@app.command(rich_help_panel=_PANEL)
def schema(
    name: Name,
    strict: Annotated[bool, typer.Option("--strict", help="In the form that Codex needs.")] = False,
    as_json: Json = False,
) -> None:
    """Print the JSON Schema of a role's reply."""
    from orchestrator.review import schemas

    print_json(schemas.strict(schemas.plain(_known(name))) if strict else schemas.published(_known(name)))


@app.command(rich_help_panel=_PANEL)
def validate(
    name: Name,
    file: Annotated[Path, typer.Argument(help="An agent's raw reply, or - for stdin.", show_default=False)],
    as_json: Json = False,
) -> None:
    """Check a reply as the supervisor would, less the checks that need a task."""
    from orchestrator.config.files import read_bytes
    from orchestrator.review.extraction import MAX_MESSAGE_BYTES, Malformed, as_message
    from orchestrator.review.replies import read_reply

    role = _known(name)
    message = as_message(read_bytes(file, MAX_MESSAGE_BYTES, "unreadable_reply"))
    try:
        reply = read_reply(role, message).model_dump(mode="json", exclude_none=True)
    except Malformed as error:
        if as_json:
            problem = {"code": "invalid_reply", "message": str(error)}
            print_json({"valid": False, "complaints": error.complaints, "error": problem})
        else:
            say("\n".join([f"Not a valid {role} reply:", *(f"- {complaint}" for complaint in error.complaints)]))
        raise typer.Exit(1) from None
    if as_json:
        print_json({"valid": True, "complaints": [], "reply": reply})
    else:
        say(f"A valid {role} reply, with the status {reply['status']}.")


def _known(name: str) -> str:
    from orchestrator.review.schemas import MODELS

    if name not in MODELS:
        raise SetupError("no_such_schema", f"There is no schema {name!r}. Choose from: {', '.join(MODELS)}.")
    return name
