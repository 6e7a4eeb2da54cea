"""The real CLIs on clouds and gateways, set up as their users do it, against endpoints on loopback."""

import json
from dataclasses import replace

import pytest

from orchestrator.harnesses.claude import Claude
from orchestrator.harnesses.codex import Codex
from orchestrator.harnesses.gemini import Gemini
from orchestrator.harnesses.pi_providers import PROVIDERS
from tests.support.clis import BIN, DONE, EDIT, KEY, final, shell
from tests.support.clouds import ACCESS_KEY_ID, REFRESH_TOKEN, SECRET_KEY, SESSION_TOKEN, Cloud
from tests.support.web_server import certificate

BEDROCK = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "eu-west-1", "ANTHROPIC_BEDROCK_BASE_URL": "{url}"}
ACCESS_KEYS = {
    "AWS_PROFILE": "one-with-no-keys",
    "AWS_ACCESS_KEY_ID": ACCESS_KEY_ID,
    "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
    "AWS_SESSION_TOKEN": SESSION_TOKEN,
}
CLAUDE_VERTEX = {
    "CLAUDE_CODE_USE_VERTEX": "1",
    "ANTHROPIC_VERTEX_PROJECT_ID": "shop",
    "CLOUD_ML_REGION": "europe-west1",
    "ANTHROPIC_VERTEX_BASE_URL": "{url}/v1",
    "CLAUDE_CODE_GOOGLE_CREDENTIAL_HOSTS": "{host}",
}
GEMINI_VERTEX = {"GOOGLE_GENAI_USE_VERTEXAI": "true", "GOOGLE_VERTEX_BASE_URL": "{url}"}
GOOGLE_PROJECT = {"GOOGLE_CLOUD_PROJECT": "shop", "GOOGLE_CLOUD_LOCATION": "europe-west1"}
GOOGLE_FILE = {"GOOGLE_APPLICATION_CREDENTIALS": "{file}"}
AZURE = {"AZURE_OPENAI_ENDPOINT": "{url}/"}
PLACE = "projects/shop/locations/europe-west1"
BEDROCK_MODEL = "eu.anthropic.claude-sonnet-4-5-20250929-v1:0"
ON_BEDROCK = f"/model/{BEDROCK_MODEL}/invoke-with-response-stream"
ON_VERTEX = f"/v1/{PLACE}/publishers/anthropic/models/claude-sonnet-4-5@20250929:streamRawPredict"
GEMINI = "publishers/google/models/gemini-2.5-pro:streamGenerateContent"
MODEL = {
    "bedrock": f'model = "{BEDROCK_MODEL}"',
    "vertex": 'model = "claude-sonnet-4-5@20250929"',
    "gemini": 'model = "gemini-2.5-pro"',
    "azure": 'model = "gpt-5.5"\nprovider = "azure"',
}
thorough = pytest.mark.thorough


@pytest.fixture
def cloud(world, model, site):
    """Whatever would go to a vendor goes to `cloud.vendor` instead."""
    with Cloud(model) as cloud, Cloud(model, certificate(world.stage)) as sign_in:
        cloud.vendor, cloud.sign_in = site(), sign_in.url
        world.monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(world.stage / "authority.pem"))
        for harness in (Claude, Codex, Gemini):
            world.monkeypatch.setattr(harness, "origin", cloud.vendor.url)
        for name, provider in PROVIDERS.items():
            world.monkeypatch.setitem(PROVIDERS, name, replace(provider, origin=cloud.vendor.url))
        yield cloud


def set_up(world, cloud, cli, table, variables, refresh_token=REFRESH_TOKEN):
    """The agent prints what credentials it has, and edits the greeting."""
    file, host = world.home / "google.json", cloud.sign_in.removeprefix("https://")
    # Claude takes tokens only over TLS, and Gemini only in the way that it reaches the model.
    token_url = f"{cloud.sign_in if cli == 'claude' else cloud.url}/v1/oauthtoken"
    login = {"type": "external_account_authorized_user", "token_url": token_url}
    file.write_text(json.dumps(login | {"client_id": "tests", "client_secret": "-", "refresh_token": refresh_token}))
    for name, value in variables.items():
        world.monkeypatch.setenv(name, value.format(url=cloud.url, host=host, file=file, model=cloud.model.url))
    roles = f'[implementer]\nharness = "{cli}"\n[reviewer]\nharness = "scripted"'
    for_the_projects_tests = 'env = ["AWS_PROFILE", "GOOGLE_APPLICATION_CREDENTIALS"]'
    world.configure(f'{roles}\n[harnesses.{cli}]\nbinary = "{BIN / cli}"\n{table}', sandbox=for_the_projects_tests)
    look = r"cat /proc/*/environ ~/.config/gcloud/*.json | tr '\0' '\n' | grep -i 'made-up\|placeholder\|METADATA'"
    cloud.model.turns = {"implementer": [shell(cli, f"{EDIT}; {look}"), final(cli, DONE)]}


@pytest.mark.parametrize(
    ("cli", "table", "variables", "path", "inside"),
    [
        ("claude", MODEL["bedrock"], BEDROCK | {"AWS_BEARER_TOKEN_BEDROCK": KEY}, ON_BEDROCK, None),
        ("claude", "", BEDROCK | ACCESS_KEYS | {"ANTHROPIC_MODEL": BEDROCK_MODEL}, ON_BEDROCK, SECRET_KEY),
        ("claude", MODEL["vertex"], CLAUDE_VERTEX | GOOGLE_FILE, ON_VERTEX, REFRESH_TOKEN),
        ("claude", f'{MODEL["vertex"]}\nprovider = "vertex"\nkey_env = "MADE_UP_KEY"', CLAUDE_VERTEX, ON_VERTEX, None),
        ("gemini", MODEL["gemini"], GEMINI_VERTEX | {"GOOGLE_API_KEY": KEY}, f"/v1beta1/{GEMINI}", None),
        pytest.param(
            "gemini",
            MODEL["gemini"],
            GEMINI_VERTEX | GOOGLE_PROJECT | GOOGLE_FILE,
            f"/v1beta1/{PLACE}/{GEMINI}",
            REFRESH_TOKEN,
            marks=thorough,
        ),
        ("codex", MODEL["azure"], AZURE | {"AZURE_OPENAI_API_KEY": KEY}, "/openai/v1/responses", None),
    ],
    ids=["bedrock token", "bedrock keys", "vertex file", "vertex token", "gemini key", "gemini file", "azure"],
)
def test_a_task_is_done_on_a_cloud_with_only_the_documented_credentials_inside(
    world, model, cloud, cli, table, variables, path, inside
):
    set_up(world, cloud, cli, table, variables | {"ANTHROPIC_API_KEY": "made-up-key-of-the-vendor"})

    task = world.run()

    seen_by_the_agent = model.request_text("implementer")
    assert task["verdict"] == "approve"
    assert task["usage"]["input_tokens"] == 2000
    assert {request["path"] for request in model.headers} == {path}
    assert task["refusals"] == cloud.vendor.requests == []
    assert (inside or "agent-flow-placeholder") in seen_by_the_agent
    assert KEY not in seen_by_the_agent
    assert "key-of-the-vendor" not in seen_by_the_agent
    assert "AWS_EC2_METADATA_DISABLED=true" in seen_by_the_agent
    assert "METADATA_SERVER_DETECTION=none" in seen_by_the_agent
    stored = b"".join(file.read_bytes() for file in world.state.rglob("std*") if file.is_file()).decode()
    assert not [secret for secret in (KEY, SECRET_KEY, SESSION_TOKEN, REFRESH_TOKEN) if secret in stored]


@pytest.mark.parametrize(
    ("cli", "table", "variables"),
    [
        ("claude", MODEL["bedrock"], BEDROCK | {"AWS_BEARER_TOKEN_BEDROCK": "wrong"}),
        ("claude", MODEL["bedrock"], BEDROCK | ACCESS_KEYS | {"AWS_SECRET_ACCESS_KEY": "wrong"}),
        ("claude", MODEL["vertex"], CLAUDE_VERTEX | GOOGLE_FILE),
        pytest.param("gemini", MODEL["gemini"], GEMINI_VERTEX | GOOGLE_PROJECT | GOOGLE_FILE, marks=thorough),
        pytest.param("codex", MODEL["azure"], AZURE | {"AZURE_OPENAI_API_KEY": "wrong"}, marks=thorough),
    ],
    ids=["bedrock token", "bedrock keys", "vertex file", "gemini file", "azure"],
)
def test_a_credential_that_a_cloud_refuses_pauses_the_harness(world, cloud, cli, table, variables):
    set_up(world, cloud, cli, table, variables, refresh_token="made-up-and-revoked")

    world.run(code=3)

    assert [(pause["harness"], pause["kind"]) for pause in world.do("status")["pauses"]] == [(cli, "auth")]


@pytest.mark.parametrize(
    ("cli", "table", "variables", "header", "path"),
    [
        (
            "claude",
            "",
            {"ANTHROPIC_BASE_URL": "{model}/a/", "ANTHROPIC_AUTH_TOKEN": KEY},
            "authorization",
            "/a/v1/messages",
        ),
        (
            "codex",
            "",
            {"OPENAI_BASE_URL": "{model}/v1/team", "OPENAI_API_KEY": KEY},
            "authorization",
            "/v1/team/responses",
        ),
        (
            "pi",
            'model = "anthropic/claude-sonnet-4-6"',
            {"ANTHROPIC_BASE_URL": "{model}", "ANTHROPIC_API_KEY": KEY},
            "x-api-key",
            "/v1/messages",
        ),
        pytest.param(
            "gemini",
            MODEL["gemini"],
            {"GOOGLE_GEMINI_BASE_URL": "{model}", "GEMINI_API_KEY": KEY},
            "x-goog-api-key",
            "/v1beta/models/gemini-2.5-pro:streamGenerateContent",
            marks=thorough,
        ),
    ],
    ids=["claude", "codex", "pi", "gemini"],
)
def test_a_gateways_key_goes_to_the_gateway_that_a_variable_names(
    world, model, cloud, cli, table, variables, header, path
):
    set_up(world, cloud, cli, table, variables)

    assert world.run()["verdict"] == "approve"

    assert cloud.vendor.requests == []
    assert {(request["path"], request[header].removeprefix("Bearer ")) for request in model.headers} == {(path, KEY)}
    assert KEY not in model.request_text("implementer")


def test_pi_finds_each_of_openrouters_models_where_its_own_list_has_it(world, model, cloud):
    world.monkeypatch.setitem(PROVIDERS, "openrouter", replace(PROVIDERS["openrouter"], origin=cloud.url))
    set_up(world, cloud, "pi", 'model = "openrouter/anthropic/claude-sonnet-4.6"', {"OPENROUTER_API_KEY": KEY})

    assert world.run()["verdict"] == "approve"
    assert {request["path"] for request in model.headers} == {"/api/v1/messages"}

    set_up(world, cloud, "pi", 'model = "openrouter/anthropic/claude-sonnet-4.6:batch"', {})
    world.run(code=3)
    assert set(cloud.strays) == {"/api/v1/chat/completions"}
