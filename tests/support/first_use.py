"""A project whose config is only what `init` writes."""

import json

from tests.support.world import AGENT, PYTHON


def initialize(world):
    """The scripted agent is set up in the machine's config, so the generated file is used as it is."""
    (world.repo / "agent-flow.toml").unlink()
    argv = json.dumps([str(PYTHON), "-IS", str(AGENT), str(world.stage)])
    scripted = f'[harnesses.scripted]\nargv = {argv}\n[sandbox]\nwrite = ["{world.stage}"]\n'
    world.machine_config.write_text(world.machine_config.read_text() + scripted)
    return world.do("init")
