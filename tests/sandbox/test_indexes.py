"""The package managers are asked again only when their answer may have changed."""

from orchestrator.sandbox.indexes import known_indexes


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
