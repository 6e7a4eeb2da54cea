"""Which endpoint and which credential the user's variables and files lead to. Nothing here connects anywhere."""

import json

import pytest

from orchestrator.config.harness import HarnessConfig
from orchestrator.config.settings import Config
from orchestrator.domain.errors import SetupError
from orchestrator.harnesses.credential_ids import credential_id
from orchestrator.harnesses.credentials import connect
from orchestrator.harnesses.failures import classify
from orchestrator.project.secrets import Secrets
from tests.support.clis import KEY

GATEWAY = "https://gateway.test"
BEDROCK = {"CLAUDE_CODE_USE_BEDROCK": "1"}
TOKEN = {"AWS_BEARER_TOKEN_BEDROCK": KEY}
VERTEX = {"CLAUDE_CODE_USE_VERTEX": "true", "ANTHROPIC_VERTEX_PROJECT_ID": "shop"}
GOOGLE_FILE = ".config/gcloud/application_default_credentials.json"
CODEX_PROVIDER = f'model_provider = "ours"\n[model_providers.ours]\nbase_url = "{GATEWAY}"\n'
PROFILE = "[work]\naws_access_key_id = AKIAMADEUP\naws_secret_access_key = made-up/secret%key\n"


@pytest.fixture
def connection(tmp_path, monkeypatch):
    def find(kind, variables, files=None, **table):
        monkeypatch.setattr("os.environ", {"HOME": str(tmp_path), **variables})
        for name, content in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return connect(kind, HarnessConfig(kind=kind, **table), None)

    return find


@pytest.mark.parametrize(
    ("kind", "variables", "table", "url", "source"),
    [
        ("claude", {"ANTHROPIC_BASE_URL": " "}, {}, "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
        ("claude", {"ANTHROPIC_BASE_URL": GATEWAY}, {}, GATEWAY, "ANTHROPIC_API_KEY"),
        ("claude", {"ANTHROPIC_BASE_URL": GATEWAY, "OWN": KEY}, {"key_env": "OWN"}, GATEWAY, "OWN"),
        ("claude", {"ANTHROPIC_BASE_URL": GATEWAY, "ANTHROPIC_AUTH_TOKEN": KEY}, {}, GATEWAY, "ANTHROPIC_AUTH_TOKEN"),
        ("claude", {"ANTHROPIC_AUTH_TOKEN": KEY}, {}, "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
        ("claude", {"ANTHROPIC_BASE_URL": "http://other.test"}, {"base_url": GATEWAY}, GATEWAY, "ANTHROPIC_API_KEY"),
        ("claude", BEDROCK | TOKEN, {"base_url": GATEWAY}, GATEWAY, "ANTHROPIC_API_KEY"),
        ("claude", BEDROCK | TOKEN, {}, "https://bedrock-runtime.us-east-1.amazonaws.com", "AWS_BEARER_TOKEN_BEDROCK"),
        ("claude", {"CLAUDE_CODE_USE_BEDROCK": "0"} | TOKEN, {}, "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
        ("pi", {"ANTHROPIC_BASE_URL": GATEWAY}, {}, GATEWAY, "ANTHROPIC_API_KEY"),
        ("pi", {"OPENAI_BASE_URL": GATEWAY}, {}, "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
    ],
)
def test_each_key_goes_where_its_own_variables_say(connection, kind, variables, table, url, source):
    found = connection(kind, {"ANTHROPIC_API_KEY": KEY} | variables, **table)

    assert found.urls == [url]
    assert found.key[0] == source


@pytest.mark.parametrize(
    ("kind", "file", "content"),
    [
        ("claude", ".claude/settings.json", "\ufeff" + json.dumps({"env": {"ANTHROPIC_BASE_URL": GATEWAY}})),
        ("codex", ".codex/config.toml", f'\ufeffopenai_base_url = "{GATEWAY}"\r\n'),
        ("codex", ".codex/config.toml", f'{CODEX_PROVIDER}env_key = "OPENAI_API_KEY"'),
    ],
)
def test_an_endpoint_in_the_clis_own_settings_counts(connection, kind, file, content):
    assert connection(kind, {"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY}, {file: content}).urls == [GATEWAY]


def test_a_saved_login_is_not_sent_to_another_programs_gateway(connection):
    login = {".codex/auth.json": json.dumps({"tokens": {"access_token": KEY}})}

    assert GATEWAY not in connection("codex", {"OPENAI_BASE_URL": GATEWAY}, login).urls


@pytest.mark.parametrize(
    ("kind", "files", "url"),
    [
        ("pi", {".pi/agent/auth.json": json.dumps({"anthropic": {"key": KEY}})}, "https://api.anthropic.com"),
        ("codex", {".codex/auth.json": json.dumps({"OPENAI_API_KEY": KEY})}, "https://api.openai.com"),
        (
            "codex",
            {
                ".codex/auth.json": json.dumps({"OPENAI_API_KEY": KEY}),
                ".codex/config.toml": f"{CODEX_PROVIDER}requires_openai_auth = true",
            },
            GATEWAY,
        ),
    ],
)
def test_a_key_that_a_cli_has_saved_goes_only_where_that_cli_would_send_it(connection, kind, files, url):
    stray = dict.fromkeys(["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"], "https://another-programs.test")

    assert connection(kind, stray, files).urls == [url]


@pytest.mark.parametrize(
    ("provider", "variables", "table", "url", "source"),
    [
        ('env_key = "OPENAI_API_KEY"', ["OPENAI_API_KEY", "CODEX_API_KEY"], {}, GATEWAY, "OPENAI_API_KEY"),
        ('env_key = "OPENAI_API_KEY"', ["CODEX_API_KEY"], {}, "https://api.openai.com", "CODEX_API_KEY"),
        ('env_key = "OPENAI_API_KEY"', ["OPENAI_API_KEY", "OWN"], {"key_env": "OWN"}, "https://api.openai.com", "OWN"),
        ('env_key = "OWN"', ["OPENAI_API_KEY", "OWN"], {"key_env": "OWN"}, GATEWAY, "OWN"),
        (
            'env_key = "OWN"\nrequires_openai_auth = true',
            ["OPENAI_API_KEY", "OWN"],
            {},
            "https://api.openai.com",
            "OPENAI_API_KEY",
        ),
    ],
)
def test_a_provider_of_codexs_gets_only_the_key_that_it_names(connection, provider, variables, table, url, source):
    files = {".codex/config.toml": CODEX_PROVIDER + provider}

    found = connection("codex", dict.fromkeys(variables, KEY), files, **table)

    assert found.urls == [url]
    assert found.key[0] == source


def test_the_key_in_claudes_settings_does_not_go_to_a_tables_own_endpoint(connection):
    settings = {"env": {"ANTHROPIC_BASE_URL": GATEWAY, "ANTHROPIC_API_KEY": "the gateway's"}}
    files = {".claude/settings.json": json.dumps(settings)}

    found = connection("claude", {"ANTHROPIC_API_KEY": KEY}, files, base_url="https://api.anthropic.com")

    assert found.key == ("ANTHROPIC_API_KEY", KEY)


@pytest.mark.parametrize(
    ("kind", "variables", "settings"),
    [
        ("claude", BEDROCK, {"env": {"CLAUDE_CODE_USE_BEDROCK": 0}}),
        ("claude", {"ANTHROPIC_BASE_URL": GATEWAY}, {"env": {"ANTHROPIC_BASE_URL": ""}}),
        ("gemini", {"GOOGLE_GENAI_USE_VERTEXAI": "1"}, {}),
        ("gemini", {"GOOGLE_GENAI_USE_VERTEXAI": "true"}, {"security": {"auth": {"selectedType": "gemini-api-key"}}}),
    ],
)
def test_a_variable_that_the_cli_itself_would_not_obey_changes_nothing(connection, kind, variables, settings):
    keys = {"ANTHROPIC_API_KEY": KEY, "GEMINI_API_KEY": KEY}

    found = connection(kind, keys | variables, {f".{kind}/settings.json": json.dumps(settings)})

    assert found.provider is None
    assert found.named_url is None


@pytest.mark.parametrize(
    ("variables", "files", "secret"),
    [
        (BEDROCK | {"AWS_PROFILE": "work"}, {".aws/credentials": PROFILE}, "made-up/secret%key"),
        (VERTEX, {GOOGLE_FILE: json.dumps({"type": "authorized_user", "refresh_token": KEY})}, KEY),
    ],
)
def test_the_secrets_of_a_harness_that_no_config_names_are_known(connection, variables, files, secret):
    connection("claude", variables, files)

    assert Secrets.known(Config()).mask(secret) == "[secret]"


def test_two_google_projects_are_two_accounts_though_one_login_serves_both(connection):
    ids = []
    for project in ("shop", "lab", "shop"):
        variables = VERTEX | {"ANTHROPIC_VERTEX_PROJECT_ID": project}
        connection("claude", variables, {GOOGLE_FILE: '{"type": "authorized_user"}'})
        ids.append(credential_id(Config(), "claude"))

    assert ids[0] != ids[1]
    assert ids[0] == ids[2]


def test_two_logins_in_one_file_of_pis_are_two_accounts(connection):
    plans = ("openai-codex", "github-copilot")
    connection("pi", {}, {".pi/agent/auth.json": json.dumps({plan: {"type": "oauth"} for plan in plans})})
    config = Config(harnesses={plan: {"kind": "pi", "model": f"{plan}/gpt-5.5"} for plan in plans})

    assert credential_id(config, plans[0]) != credential_id(config, plans[1])


@pytest.mark.parametrize("saved", [PROFILE, "\ufeff" + PROFILE.replace("\n", " \r\n"), f"# Café\n\n{PROFILE.strip()}"])
def test_an_aws_profile_gives_its_keys_and_its_region(connection, saved):
    files = {".aws/credentials": saved, ".aws/config": "[profile work]\nregion = eu-west-3 # Paris\n"}

    found = connection("claude", BEDROCK | {"AWS_PROFILE": "work"}, files)

    assert found.urls == ["https://bedrock-runtime.eu-west-3.amazonaws.com"]
    assert found.key == ("the AWS profile work", "made-up/secret%key")
    assert found.is_key_inside
    assert Secrets.known(Config(harnesses={"claude": {}})).mask("a made-up/secret%key") == "a [secret]"


def test_vertex_may_be_reached_in_each_region_that_a_model_has(connection):
    regions = {"CLOUD_ML_REGION": "global", "VERTEX_REGION_CLAUDE_HAIKU_4_5": "us-east5"}

    found = connection("claude", VERTEX | regions, {GOOGLE_FILE: '{"type": "authorized_user"}'})

    hosts = ("aiplatform", "us-east5-aiplatform", "oauth2")
    assert found.urls == [f"https://{host}.googleapis.com" for host in hosts]


@pytest.mark.parametrize(
    ("kind", "variables", "files", "cause"),
    [
        ("claude", {"ANTHROPIC_BASE_URL": "gateway.test"}, {}, "ANTHROPIC_BASE_URL must be an address"),
        ("claude", {"ANTHROPIC_BASE_URL": "https://me:hunter2@gateway.test"}, {}, "with no user name"),
        ("claude", BEDROCK, {}, "For Bedrock, set AWS_BEARER_TOKEN_BEDROCK"),
        ("claude", BEDROCK, {}, "CLAUDE_CODE_USE_BEDROCK chose this cloud"),
        ("claude", BEDROCK | TOKEN | {"AWS_REGION": "other.test/"}, {}, "AWS_REGION is not the name of a region"),
        ("claude", BEDROCK | {"AWS_PROFILE": "work"}, {".aws/credentials": f"{PROFILE}role_arn = x"}, "assumed roles"),
        ("claude", BEDROCK, {".aws/credentials": "hunter2"}, "credentials is not a valid file"),
        ("claude", BEDROCK, {".aws/credentials": PROFILE.encode("utf-16")}, "in UTF-8"),
        ("claude", BEDROCK | {"CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1"}, {}, "Set ANTHROPIC_BEDROCK_BASE_URL"),
        ("claude", {"CLAUDE_CODE_USE_VERTEX": "1"}, {}, "needs ANTHROPIC_VERTEX_PROJECT_ID"),
        ("claude", VERTEX, {}, "gcloud auth application-default login"),
        ("claude", VERTEX | {"GOOGLE_APPLICATION_CREDENTIALS": "~/gone.json"}, {}, "gone.json: No such file"),
        ("claude", VERTEX, {GOOGLE_FILE: "{"}, "is not a JSON object"),
        ("claude", VERTEX, {GOOGLE_FILE: '{"type": "external_account"}'}, "not one that works in the sandbox"),
        ("gemini", {"GOOGLE_GENAI_USE_VERTEXAI": "true", "GOOGLE_CLOUD_PROJECT": "shop"}, {}, "GOOGLE_CLOUD_LOCATION"),
    ],
)
def test_a_set_up_that_cannot_work_is_an_error_and_the_vendor_is_not_tried(connection, kind, variables, files, cause):
    with pytest.raises(SetupError, match=cause) as error:
        connection(kind, {"ANTHROPIC_API_KEY": KEY, "GEMINI_API_KEY": KEY} | variables, files)

    assert "hunter2" not in error.value.message


def test_doctor_says_why_an_installed_cli_is_passed_over(world):
    (world.bin / "claude").symlink_to("/usr/bin/true")
    world.monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    world.monkeypatch.setenv("ANTHROPIC_BASE_URL", "gateway.test")
    world.configure()

    assert "not used. ANTHROPIC_BASE_URL must be an address" in world.flow("doctor", "--quick").out


def test_a_provider_that_the_cli_lacks_is_refused(machine):
    machine.configure('[harnesses.codex]\nprovider = "bedrock"')

    assert "harnesses.codex.provider: a codex harness can use only azure." in machine.flow("doctor").err


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ("API Error: 429 Too many tokens, please wait before trying again.", "transient"),
        ("API Error: Too many tokens, please wait before trying again.", "transient"),
        ("API Error: 429 Too many tokens per day, please wait before trying again.", "limit"),
        ("API Error: 400 Input is too long for requested model.", "context"),
        ("API Error: 403 The security token included in the request is expired", "auth"),
        ("API Error: 424 The system encountered an unexpected error during processing.", "transient"),
        ("429 Quota exceeded for aiplatform.googleapis.com/online_prediction_requests_per_minute", "transient"),
        ('{"error": {"code": 429, "message": "Resource exhausted. Please try again later."}}', "transient"),
        ("API Error: Could not load Google Cloud credentials. Sign in and try again.", "auth"),
        ('400 {"error": "invalid_grant", "error_subtype": "invalid_rapt"}', "auth"),
        ("Failed to sign in. This client is no longer supported for Gemini Code Assist for individuals.", "auth"),
        (
            "status 429: Requests have exceeded token rate limit of your tier. Please retry after 6 seconds.",
            "transient",
        ),
        ("status 404: The API deployment for this resource does not exist. Wait a moment and try again.", "crash"),
    ],
)
def test_the_clouds_errors_have_their_kinds(error, kind):
    assert classify(error).kind == kind
