"""The package managers are asked again only when their answer may have changed."""

import os
import time

from orchestrator.sandbox.index_cache import known_indexes
from tests.support.marks import linux_only


def test_an_edit_of_a_tools_settings_is_noticed_at_once(world):
    tool, settings = world.bin / "npm", world.home / ".npmrc"
    tool.unlink(missing_ok=True)
    tool.write_text(
        f'#!/bin/sh\necho >> {world.stage}/asked\nread url < {settings}\necho "{{\\"registry\\": \\"$url\\"}}"'
    )
    tool.chmod(0o755)
    settings.write_text("http://127.0.0.1:1/\n")
    assert [known_indexes(world.stage).urls for _ in range(2)] == [("http://127.0.0.1:1/",)] * 2

    settings.write_text("http://127.0.0.1:22222/\n")

    assert known_indexes(world.stage).urls == ("http://127.0.0.1:22222/",)
    assert (world.stage / "asked").read_text() == "\n\n"


def install(world, name, script):
    (world.bin / name).write_text(f"#!/bin/sh\n{script}\n")
    (world.bin / name).chmod(0o755)


def test_a_tool_that_was_killed_is_asked_again_after_five_minutes(machine, monkeypatch):
    once = machine.stage / "once"
    install(machine, "npm", f"""test -e {once} || kill $$\necho '{{"registry": "http://127.0.0.1:1/"}}'""")
    assert known_indexes(machine.stage).urls == ()
    once.touch()
    assert known_indexes(machine.stage).urls == ()

    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 301)

    assert known_indexes(machine.stage).urls == ("http://127.0.0.1:1/",)


@linux_only
def test_a_tool_is_asked_out_of_reach_of_the_terminals_signals(machine):
    install(machine, "npm", f"cat /proc/$$/stat > {machine.stage}/stat")

    known_indexes(machine.stage)

    assert int((machine.stage / "stat").read_text().split()[4]) != os.getpgrp()


def test_a_pip_that_cannot_read_its_settings_does_not_get_its_default_index(machine):
    install(machine, "pip", 'test "$1" = config && exit 2\necho "--index-url <url> (default http://127.0.0.1:1/)"')

    assert known_indexes(machine.stage).urls == ()
