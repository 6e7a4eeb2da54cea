"""Prints, as JSON, one part of the public surface of whichever agent-flow Python finds.

Usage: describe.py commands|config|routes
"""

import json
import sys
from types import SimpleNamespace
from typing import get_args

import typer
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from orchestrator.cli import main
from orchestrator.config.settings import Config

if not (app := getattr(main, "app", None)):  # The release has it there.
    from orchestrator.cli.app import build

    app = build()


def commands(command, words=()):
    """Each command and subcommand, with its parameters."""
    context = command.context_class(command)
    yield " ".join(words), [parameter(each) for each in command.get_params(context)]
    for name in command.list_commands(context) if hasattr(command, "list_commands") else ():
        yield from commands(command.get_command(context, name), (*words, name))


def parameter(each):
    is_option = each.param_type_name == "option"
    return {
        "flags": [*each.opts, *each.secondary_opts] if is_option else [],
        "takes_value": not (is_option and each.is_flag),
        "repeats": each.multiple or each.nargs == -1,
        "required": each.required,
        "default": each.default,
        "choices": list(each.type_descriptor.choices or ()),
    }


def config_keys(annotation, prefix=""):
    """Each key of the config, as a dotted path, with its default."""
    for inner in get_args(annotation):
        yield from config_keys(inner, prefix)
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            path = prefix + (field.alias or name)
            yield path, "required" if field.is_required() else field.get_default(call_default_factory=True)
            yield from config_keys(field.annotation, f"{path}.")


def routes():
    """Each method and path pattern of the console. This reads the release's internals, so it is only for that."""
    from orchestrator.console import app as console

    console.Guard = lambda inner, project: inner
    for route in console.application(SimpleNamespace(), None).routes:
        for method in getattr(route, "methods", {"GET"}) - {"HEAD"}:
            yield method, route.path_regex.pattern


PARTS = {
    "commands": lambda: dict(commands(typer.main.get_command(app))),
    "config": lambda: dict(config_keys(Config)),
    "routes": lambda: list(routes()),
}
print(json.dumps(PARTS[sys.argv[1]](), default=to_jsonable_python))
