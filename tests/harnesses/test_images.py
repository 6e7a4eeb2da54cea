"""An attached image reaches the model as an image, through each of the four real CLIs."""

import json
import re
from base64 import b64encode

import pytest

from tests.support.back_ends import on_each_back_end
from tests.support.clis import APPROVAL, CLIS, DONE, EDIT, final, read, shell, use
from tests.support.images import png
from tests.support.marks import cases

PATH = "/agent-flow/packet/attachments/shot.png"


def images_in(node):
    """The base64 of each part of a request that is an image, in the three protocols' forms."""
    match node:
        case {"type": "image", "source": {"data": data}}:
            yield data
        case {"inlineData": {"data": data}}:
            yield data
        case {"type": "input_image", "image_url": url}:
            yield re.sub(r"^data:image/\w+;base64,", "", url)
        case dict() | list():
            for child in node.values() if isinstance(node, dict) else node:
                yield from images_in(child)


def run_with(world, model, cli, image):
    (world.home / "shot.png").write_bytes(image)
    view = {"tool": "view_image", "input": {"path": PATH}} if cli == "codex" else read(cli, PATH)
    reviewer = [view, read(cli, "/agent-flow/checkout/greeting.txt"), final(cli, APPROVAL)]
    use(world, model, cli, implementer=[view, shell(cli, EDIT), final(cli, DONE)], reviewer=reviewer)

    task = world.do("run", "Make it look like this", "--attach", world.home / "shot.png")

    assert task["verdict"] == "approve"


@pytest.mark.parametrize("cli", cases(CLIS, thorough=["gemini", "pi"]))
@on_each_back_end()
def test_the_implementer_and_the_reviewer_are_told_of_an_image_and_can_see_it(world, model, cli):
    run_with(world, model, cli, png())

    for role in ("implementer", "reviewer"):
        assert f"{PATH} (an image" in json.dumps(model.requests[role][0])
        assert list(images_in(model.requests[role][1])) == [b64encode(png()).decode()], role


@pytest.mark.thorough
@pytest.mark.parametrize("cli", CLIS)
def test_an_image_near_the_size_limit_gets_through_though_a_cli_may_shrink_it(world, model, cli):
    run_with(world, model, cli, png(1800))

    for role in ("implementer", "reviewer"):
        assert len(list(images_in(model.requests[role][1]))) == 1, role
