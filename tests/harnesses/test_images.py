"""An attached image reaches the model as an image, through each of the four real CLIs."""

import json
import re
from base64 import b64encode

import pytest

from tests.support.clis import APPROVAL, CLIS, DONE, EDIT, final, read, shell, use
from tests.support.images import png

PATH = "/agent-flow/packet/attachments/shot.png"


def images_in(node):
    """The base64 of each part of a request that is an image, in the three protocols' forms."""
    match node:
        case {"type": "image", "source": {"media_type": "image/png", "data": data}}:
            yield data
        case {"inlineData": {"mimeType": "image/png", "data": data}}:
            yield data
        case {"type": "input_image", "image_url": url}:
            yield re.sub("^data:image/png;base64,", "", url)
        case dict() | list():
            for child in node.values() if isinstance(node, dict) else node:
                yield from images_in(child)


@pytest.mark.parametrize("cli", CLIS)
def test_the_implementer_and_the_reviewer_are_told_of_an_image_and_can_see_it(world, model, cli):
    (world.home / "shot.png").write_bytes(png())
    view = {"tool": "view_image", "input": {"path": PATH}} if cli == "codex" else read(cli, PATH)
    reviewer = [view, read(cli, "/agent-flow/checkout/greeting.txt"), final(cli, APPROVAL)]
    use(world, model, cli, implementer=[view, shell(cli, EDIT), final(cli, DONE)], reviewer=reviewer)

    task = world.do("run", "Make it look like this", "--attach", world.home / "shot.png")

    assert task["verdict"] == "approve"
    for role in ("implementer", "reviewer"):
        assert f"{PATH} (an image" in json.dumps(model.requests[role][0])
        assert list(images_in(model.requests[role][1])) == [b64encode(png()).decode()], role
