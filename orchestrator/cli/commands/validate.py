"""The `validate` command. It needs no repository."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.options import Json, RoleName, known_role
from orchestrator.cli.output import print_json, say


def validate(
    name: RoleName,
    file: Annotated[Path, typer.Argument(help="An agent's raw reply, or - for stdin.", show_default=False)],
    as_json: Json = False,
) -> None:
    """Check a reply as the supervisor would, less the checks that need a task."""
    from orchestrator.config.files import read_bytes
    from orchestrator.review.extraction import MAX_MESSAGE_BYTES, Malformed, as_message
    from orchestrator.review.replies import read_reply

    role = known_role(name)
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
