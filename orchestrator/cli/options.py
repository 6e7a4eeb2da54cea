"""The arguments and options that several commands share."""

from typing import Annotated

import typer

from orchestrator.cli import completion
from orchestrator.domain.errors import SetupError

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
TaskId = Annotated[
    int, typer.Argument(metavar="ID", help="The task's number.", show_default=False, autocompletion=completion.tasks)
]
Url = Annotated[
    str | None,
    typer.Option("--remote", metavar="URL", help="Use the daemon there, with the token in AGENT_FLOW_REMOTE_TOKEN."),
]
Message = Annotated[str, typer.Option("--message", "-m", help="For the agents. It binds every later round.")]
UntilIdle = Annotated[bool, typer.Option("--until-idle", help="Exit once nothing runs or can start.")]
All = Annotated[bool, typer.Option("--all", help="For every repository that `repos add` has listed.")]
Harness = Annotated[str | None, typer.Argument(help="Only this harness.", show_default=False)]
RoleName = Annotated[str, typer.Argument(help="planner, implementer, reviewer or verifier.", show_default=False)]


def known_role(name: str) -> str:
    from orchestrator.review.schemas import MODELS

    if name not in MODELS:
        raise SetupError("no_such_schema", f"There is no schema {name!r}. Choose from: {', '.join(MODELS)}.")
    return name
