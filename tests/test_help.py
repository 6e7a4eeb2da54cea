"""What `--help` prints."""

import re
import shlex

import pytest
import typer

from orchestrator.cli import app
from orchestrator.cli.help import EXAMPLES


def parse(command, words, parent=None):
    """As a run would, down to the last subcommand, but nothing is run."""
    context = command.make_context("command", list(words), parent)
    if subcommands := getattr(command, "commands", None):
        parse(subcommands[words[0]], words[1:], context)


def every_command(command, *words):
    yield words
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from every_command(subcommand, *words, name)


@pytest.fixture(scope="module")
def program():
    return typer.main.get_command(app.build())


def test_every_example_is_shown_under_its_command_and_parses(machine, program):
    (machine.home / "code/shop").mkdir(parents=True)
    for name, examples in EXAMPLES.items():
        shown = re.findall(r"(?m)^ +agent-flow (.*?) *$", machine.flow(*name.split(), "--help").out)

        assert shown == list(examples)
        for line in shown:
            assert line.startswith(name)
            parse(program, shlex.split(line.replace("~", str(machine.home))))


@pytest.mark.parametrize("line", ["status --wach", "rework 1", "show one", "repos add --nme shop"])
def test_a_wrong_example_would_not_parse(program, line):
    with pytest.raises(typer.TyperException):
        parse(program, line.split())


def test_no_flag_looks_as_if_it_took_a_value(machine, program):
    for words in every_command(program):
        shown = machine.flow(*words, "--help").out

        assert "--help" in shown, words
        assert "<bool>" not in shown, words
