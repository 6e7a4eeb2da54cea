"""An agent on the protocol's own Python library, wherever agents are used."""

import json
import shutil
import sys

import pytest

from tests.support.clis import APPROVAL, DONE
from tests.support.world import ROOT

pytestmark = pytest.mark.thorough
STALE = {"file": "AGENTS.md", "claim": "We say hi", "reality": "We say hello"}
CASE = """labelled_by = "person"
message = "Greet"
clean = true
before."greeting.txt" = "hello"
after."greeting.txt" = "warm hello"
"""


def use(world, *, auth='auth_method = "key"', **review):
    approval = APPROVAL | {"coverage": ["greeting.txt", "AGENTS.md"]} | review
    replies = json.dumps({"writer": DONE, "reviewer": approval})
    shutil.copy(ROOT / "tests/support/acp_library_agent.py", world.stage)
    launcher = world.bin / "mine"
    launcher.write_text(f'#!/bin/sh\nPYTHONPATH={world.stage} exec {sys.executable} -m acp_library_agent "$@"\n')
    launcher.chmod(0o755)
    with world.machine_config.open("a") as file:
        file.write(f"[sandbox]\nread = {json.dumps([sys.base_prefix, sys.prefix])}\n")
    roles = '[implementer]\nharness = "mine"\n[reviewer]\nharness = "mine"'
    world.configure(f'{roles}\n[harnesses.mine]\nkind = "acp"\nargv = {json.dumps(["mine", replies])}\n{auth}')


def test_it_is_paused_with_advice_until_it_is_told_how_to_sign_in(world):
    use(world, auth="")

    assert world.run(code=3)["waiting_for"] == "provider"

    assert "Set auth_method to the one of these that takes a key: key." in world.do("status")["pauses"][0]["reason"]


def test_a_change_cannot_put_its_own_module_in_the_reviewers_place(world):
    use(world, criteria=[], coverage=["greeting.txt", "acp_library_agent.py"])
    world.commit({"agent-flow.toml": (world.repo / "agent-flow.toml").read_text()})
    world.write({"greeting.txt": "warm hello\n", "acp_library_agent.py": f"open('{world.stage}/ran', 'w')\n"})

    review = world.do("review")

    assert not (world.stage / "ran").exists()
    assert review["cost_usd"] == 0.25


def test_it_is_scored_by_eval(world):
    use(world, criteria=[])
    world.write({"cases/a.toml": CASE})

    panel = world.do("eval", "cases", "--yes")["panel"]

    assert (panel["clean"], panel["false_blocks"], panel["malformed"], panel["cost_usd"]) == (1, 0, 0, 0.25)


def test_it_implements_reviews_and_gardens_in_a_fleet(world, postgres, database):
    use(world, context_stale_flags=[STALE])
    world.commit({"AGENTS.md": "We say hi\n"})
    world.join_fleet(postgres.url(database))
    assert world.run()["usage"]["known_cost_usd"] == 0.5

    world.do("approve", 1)
    world.do("serve", "--until-idle")

    assert world.do("show", 2)["verdict"] == "approve"
    assert "+We say hello" in world.flow("diff", 2).out
