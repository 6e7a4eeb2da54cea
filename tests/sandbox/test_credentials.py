"""Keys stay outside, and whatever secret does get in is masked on its way out."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.harnesses.claude import Claude
from orchestrator.harnesses.codex import Codex
from orchestrator.harnesses.gemini import Gemini
from orchestrator.harnesses.pi_providers import PROVIDERS
from orchestrator.sandbox.runner.masking import Masker
from tests.support.back_ends import on_each_back_end
from tests.support.clis import BIN, DONE, EDIT, KEY, MODELS, final, shell, use
from tests.support.web_server import certificate, fetch
from tests.support.world import PYTHON


def stored(world):
    """The text of every file that agent-flow has written."""
    files = (path for root in (world.state, world.repo / ".agent-flow") for path in root.rglob("*") if path.is_file())
    return b"".join(path.read_bytes() for path in files).decode(errors="replace")


@pytest.fixture
def endpoint(world, site):
    """A model's endpoint, over TLS, that quotes the key which it is sent."""
    pages = {"/llm/ask": lambda request: f"{request.headers['x-api-key']} is wrong; got {len(request.body)}"}
    endpoint = site(pages, tls=certificate(world.stage))
    world.monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(world.stage / "authority.pem"))
    world.monkeypatch.setenv("MADE_UP_KEY", KEY)
    endpoint.table = f'key_env = "MADE_UP_KEY"\nbase_url = "{endpoint.url}/llm"'
    return endpoint


@on_each_back_end(srt_in_ci=True)
def test_the_key_is_added_for_the_one_endpoint_and_does_not_come_back(world, endpoint, site):
    other = site()
    world.configure(harness=endpoint.table, sandbox=f'hosts = ["{other.host}"]')
    ours = "x-api-key: $MADE_UP_KEY"
    tries = [
        fetch("$AGENT_FLOW_BASE_URL/ask", ours, "Authorization: Bearer a-strangers-key", "X-Note: $MADE_UP_KEY"),
        fetch("$AGENT_FLOW_BASE_URL/../admin", ours),
        fetch("${AGENT_FLOW_BASE_URL}x", ours),
        fetch(other.url, ours, through_proxy=True),
    ]
    world.script(implementer=[{"sh": "; ".join(tries)}])

    world.run()

    (request,) = endpoint.requests
    assert request.headers["x-api-key"] == KEY
    assert request.headers["authorization"] is None
    assert KEY not in request.headers["x-note"] + other.requests[0].headers["x-api-key"]
    assert world.calls()[0].output.startswith(f"{'*' * len(KEY)} is wrong")


@on_each_back_end()
def test_a_large_request_passes_whole(world, endpoint):
    request = "('$AGENT_FLOW_BASE_URL/ask', b'x' * 10**7, {'x-api-key': '$MADE_UP_KEY'})"
    post = f"import urllib.request as r; print(r.urlopen(r.Request(*{request})).read())"
    world.configure(harness=endpoint.table)
    world.script(implementer=[{"sh": f'{PYTHON} -ISc "{post}"'}])

    world.run()

    assert "got 10000000" in world.calls()[0].output


@on_each_back_end()
def test_an_endpoint_with_an_untrusted_certificate_gets_no_key(world, endpoint):
    world.monkeypatch.delenv("NODE_EXTRA_CA_CERTS")
    world.configure(harness=endpoint.table)
    world.script(implementer=[{"sh": fetch("$AGENT_FLOW_BASE_URL/ask", "x-api-key: $MADE_UP_KEY")}])

    world.run()

    assert endpoint.requests == []
    assert "certificate verify failed" in world.calls()[0].output


@pytest.mark.parametrize(
    ("cli", "variable", "name", "path"),
    [
        ("claude", "ANTHROPIC_API_KEY", MODELS["claude"], "/v1/messages"),
        ("codex", "OPENAI_API_KEY", MODELS["codex"], "/v1/responses"),
        ("gemini", "GEMINI_API_KEY", MODELS["gemini"], "/v1beta/models/gemini-2.5-pro:streamGenerateContent"),
        ("pi", "OPENAI_API_KEY", "openai/gpt-5.5", "/v1/responses"),
    ],
)
@on_each_back_end()
def test_with_no_base_url_the_vendors_endpoint_is_behind_the_gateway(world, model, cli, variable, name, path):
    for harness in (Claude, Codex, Gemini):
        world.monkeypatch.setattr(harness, "origin", model.url.replace("127.0.0.1", "localhost"))
    world.monkeypatch.setitem(PROVIDERS, "openai", replace(PROVIDERS["openai"], origin=model.url))
    world.monkeypatch.setenv(variable, KEY)
    roles = f'[implementer]\nharness = "{cli}"\n[reviewer]\nharness = "scripted"'
    world.configure(f'{roles}\n[harnesses.{cli}]\nbinary = "{BIN / cli}"\nmodel = "{name}"')
    model.turns = {"implementer": [shell(cli, EDIT), final(cli, DONE)]}

    task = world.run()

    assert task["verdict"] == "approve"
    assert task["refusals"] == []
    assert {(seen["path"], KEY in " ".join(seen.values())) for seen in model.headers} == {(path, True)}


@on_each_back_end()
def test_claudes_subscription_token_is_given_to_the_cli_itself(world, model):
    use(world, model, "claude", implementer=[shell("claude", EDIT), final("claude", DONE)])
    world.monkeypatch.setenv("MADE_UP_KEY", "sk-ant-oat-made-up")

    assert "is inside the sandbox" in world.flow("doctor").out
    world.run()

    assert model.headers[0]["authorization"] == "Bearer sk-ant-oat-made-up"
    assert "sk-ant-oat-made-up" not in stored(world)


@on_each_back_end()
def test_no_credential_is_passed_in_even_if_the_config_asks(world, endpoint):
    world.monkeypatch.setenv("GITHUB_TOKEN", "made-up-forge-token")
    world.monkeypatch.setenv("REMOTE", "https://x:made-up-forge-token@forge.test")
    passed = 'env = ["GITHUB_TOKEN", "REMOTE", "MADE_UP_KEY"]'
    world.configure(harness=endpoint.table, sandbox=passed, gate=f"env > {world.stage}/gate")

    assert world.flow("doctor", "--quick").out.count("is not passed in") == 3
    world.run()

    assert "made-up" not in (world.stage / "gate").read_text() + json.dumps([call.env for call in world.calls()])


@on_each_back_end()
def test_a_secret_that_is_inside_reaches_no_log_artifact_or_commit(world):
    secret = 'made-up "payroll" key'
    world.monkeypatch.setenv("SERVICE_API_KEY", secret)
    world.configure(sandbox='env = ["SERVICE_API_KEY"]', gate='echo "using $SERVICE_API_KEY"; test ! -e failing')
    leaks = 'echo "$SERVICE_API_KEY" | tee leak.txt >> other.txt; touch failing'
    turn = {"reply": {"summary": f"It is {secret}."}, "stderr": secret}
    world.script(implementer=[turn | {"sh": leaks}, turn | {"sh": "rm failing"}])

    task = world.run()

    assert task["summary"] == "It is [secret]."
    assert "using [secret]" in (world.repo / ".agent-flow/artifacts/task-1/gate-r1-tests.log").read_text()
    assert "leak.txt (it holds a secret)" in world.calls("implementer")[1].prompt
    assert world.git("diff", "--name-only", "main", task["head"]) == "greeting.txt"
    world.do("cancel", 1)
    assert "payroll" not in stored(world) + world.git("log", "--all", "-p")


@given(st.lists(st.sampled_from([b"made-up-made-up-key", b"made-up-", b"key", b"m", b"\n"])), st.integers(1, 30))
def test_masking_does_not_depend_on_where_chunks_end(pieces, size):
    data, masker = b"".join(pieces), Masker(["made-up-made-up-key"])

    masked = b"".join(masker.feed(data[start : start + size]) for start in range(0, len(data), size)) + masker.feed(b"")

    assert masked == data.replace(b"made-up-made-up-key", b"[secret]")


@on_each_back_end()
def test_with_no_endpoint_to_add_it_for_only_the_agent_gets_its_key(world):
    world.monkeypatch.setenv("MADE_UP_KEY", "made-up-key-for-the-tests")
    world.configure(gate='test -z "$MADE_UP_KEY"', harness='key_env = "MADE_UP_KEY"')
    world.script(implementer=[{"reply": {"summary": "It is made-up-key-for-the-tests."}}])

    task = world.run()

    assert task["round"] == 1
    assert task["summary"] == "It is [secret]."
    assert world.calls()[0].env["MADE_UP_KEY"] == "made-up-key-for-the-tests"
