"""The command that adds an extra fits the way that agent-flow was installed."""

import json

import pytest

from orchestrator.config.extras import install_command

WHEEL = {"url": "file:///my%20files/agent_flow-1-py3-none-any.whl", "archive_info": {}}
GIT = {"url": "https://example.com/flow", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
TAG = GIT | {"vcs_info": GIT["vcs_info"] | {"requested_revision": "v1"}}


@pytest.mark.parametrize(
    ("file", "installer"),
    [
        ("uv-receipt.toml", "uv tool install"),
        ("pipx_metadata.json", "pipx install --force"),
        ("bin/pip", "{}/bin/pip install"),
        ("bin/python", "uv pip install --python {}"),
    ],
)
def test_it_uses_the_tool_that_made_the_environment(tmp_path, file, installer):
    (tmp_path / "bin").mkdir()
    (tmp_path / file).touch()

    assert install_command(tmp_path, None, ["mcp"]).startswith(f"{installer.format(tmp_path)} '.[mcp]' ")


@pytest.mark.parametrize(
    ("source", "requirement"),
    [
        (WHEEL, "'/my files/agent_flow-1-py3-none-any.whl[fleet,mcp]'"),
        ({"url": "file:///src/flow", "dir_info": {}}, "'/src/flow[fleet,mcp]'"),
        ({"url": "file:///src/flow", "dir_info": {"editable": True}}, "--editable '/src/flow[fleet,mcp]'"),
        (GIT, "'agent-flow[fleet,mcp] @ git+https://example.com/flow'"),
        (TAG, "'agent-flow[fleet,mcp] @ git+https://example.com/flow@v1'"),
        (WHEEL | {"url": "https://example.com/a.whl"}, "'agent-flow[fleet,mcp] @ https://example.com/a.whl'"),
    ],
)
def test_it_installs_from_the_same_source(tmp_path, source, requirement):
    (tmp_path / "uv-receipt.toml").touch()

    assert install_command(tmp_path, json.dumps(source), ["fleet", "mcp"]) == f"uv tool install {requirement}"
