"""A subscription's login is lent to its CLI, and only renewed tokens come back. All tokens here are made up."""

import base64
import json
import time

import pytest

from orchestrator.config.harness import HarnessConfig
from orchestrator.harnesses.credentials import connect, subscription
from orchestrator.sandbox.runner.login_lease import LoginLease
from tests.support.back_ends import on_each_back_end
from tests.support.clis import BIN, DONE, EDIT, MODELS, final, shell
from tests.support.marks import SED_IN_PLACE
from tests.support.world import until


def jwt(name, lasts=3600):
    claims = {"sub": name, "exp": int(time.time()) + lasts, "https://api.openai.com/auth": {"chatgpt_account_id": "me"}}
    parts = (
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in ({"alg": "none"}, claims)
    )
    return f"{'.'.join(parts)}.c2ln"


def save(world, name, document):
    file = world.home / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(document))
    return file


def codex_login(world, lasts=3600):
    tokens = {"id_token": jwt("id"), "access_token": jwt("old", lasts), "refresh_token": "the-first-refresh-token"}
    save(world, ".codex/history.jsonl", "the user's own history")
    document = {"OPENAI_API_KEY": "a-key-beside-the-login", "last_refresh": "2020-01-01T00:00:00Z"}
    return save(world, ".codex/auth.json", document | {"auth_mode": "chatgpt", "tokens": tokens | {"account_id": "me"}})


def use_as_implementer(world, cli, table, **config):
    world.configure(
        f'[implementer]\nharness = "{cli}"\n[reviewer]\nharness = "scripted"\n[harnesses.{cli}]\n{table}', **config
    )


@on_each_back_end()
def test_codex_renews_its_login_in_the_sandbox_and_the_user_gets_the_new_tokens(world, model, site):
    file = codex_login(world, lasts=-60)
    renewed = {"id_token": jwt("id2"), "access_token": jwt("new"), "refresh_token": "the-second-refresh-token"}
    vendor = site({"/token": json.dumps(renewed)})
    world.monkeypatch.setenv("CODEX_REFRESH_TOKEN_URL_OVERRIDE", f"{vendor.url}/token")
    world.monkeypatch.setattr("orchestrator.harnesses.codex._CHATGPT", (vendor.url,))
    table = f'binary = "{BIN / "codex"}"\nmodel = "{MODELS["codex"]}"\nbase_url = "{model.url}"'
    use_as_implementer(
        world, "codex", table, sandbox='env = ["CODEX_REFRESH_TOKEN_URL_OVERRIDE"]', gate="test ! -e ~/.codex"
    )
    model.turns = {
        "implementer": [shell("codex", f"{EDIT}; cat ~/.codex/auth.json ~/.codex/history.jsonl"), final("codex", DONE)]
    }

    assert world.run()["round"] == 1

    assert model.headers[-1]["authorization"] == f"Bearer {renewed['access_token']}"
    after = json.loads(file.read_text())
    assert after["tokens"] == renewed | {"account_id": "me"}
    assert after["OPENAI_API_KEY"] == "a-key-beside-the-login"
    assert file.stat().st_mode & 0o777 == 0o600
    assert "the-second-refresh-token" in model.request_text("implementer")
    assert not any(text in model.request_text("implementer") for text in ("a-key-beside", "own history"))
    logs = [*world.state.glob("tasks/*/steps/*/*/std*"), *world.state.glob("tasks/*/desk/home/.codex/auth.json")]
    assert not [path for path in logs if "refresh-token" in path.read_text()]


@on_each_back_end()
def test_pi_gets_only_the_login_of_its_models_provider(world, model):
    entry = {"type": "oauth", "access": jwt("pi"), "refresh": "the-refresh-token", "expires": time.time() * 2000}
    save(world, ".pi/agent/auth.json", {"xai": entry | {"access": "another-providers"}, "openai": entry})
    use_as_implementer(world, "pi", f'binary = "{BIN / "pi"}"\nmodel = "openai/gpt-5.5"\nbase_url = "{model.url}"')
    model.turns = {"implementer": [shell("pi", f"{EDIT}; cat ~/.pi/agent/auth.json"), final("pi", DONE)]}

    world.run()

    assert model.headers[0]["authorization"] == f"Bearer {entry['access']}"
    assert "the-refresh-token" in model.request_text("implementer")
    assert "another-providers" not in model.request_text("implementer")


def fake_cli(world, script):
    """A script in place of the CLI; returns its config line. It ends as a crash, which is enough for these tests."""
    program = world.bin / "stand-in"
    program.write_text(f"#!/bin/sh\n{script}\nexit 1\n")
    program.chmod(0o755)
    return f'binary = "{program}"'


def test_gemini_is_told_to_use_its_google_login(world):
    save(world, ".gemini/oauth_creds.json", {"access_token": "the-access-token", "refresh_token": "the-refresh-token"})
    save(world, ".gemini/settings.json", {"mcpServers": "the user's own"})
    use_as_implementer(world, "gemini", fake_cli(world, f"cat ~/.gemini/*.json > {world.stage}/saw"))

    world.escalation()

    saw = (world.stage / "saw").read_text()
    assert "the-access-token" in saw
    assert "oauth-personal" in saw
    assert "user's own" not in saw


@on_each_back_end()
def test_runs_on_one_login_take_turns_and_each_gets_the_last_ones_tokens_though_the_supervisor_died(world):
    file, stage = codex_login(world), world.stage
    script = f"""
        grep -o 'the-first[a-z-]*' ~/.codex/auth.json >> {stage}/turns
        until test -e {stage}/go; do sleep 0.02; done
        {SED_IN_PLACE} s/refresh-token/refresh-token-next/ ~/.codex/auth.json
    """
    use_as_implementer(world, "codex", fake_cli(world, script))
    for _ in range(2):
        world.do("add", "Improve the greeting")
    daemon = world.spawn("serve", "--until-idle")
    until((stage / "turns").exists)

    daemon.kill()
    daemon.wait()
    (stage / "go").touch()
    until(lambda: "token-next" in file.read_text())
    world.do("serve", "--until-idle")

    assert (stage / "turns").read_text().split() == ["the-first-refresh-token", "the-first-refresh-token-next"]
    assert json.loads(file.read_text())["tokens"]["refresh_token"] == "the-first-refresh-token-next-next"


@pytest.fixture
def lease(machine):
    codex_login(machine)
    (machine.stage / "home").mkdir()
    return LoginLease(subscription(HarnessConfig(kind="codex"), None).login, machine.stage / "home")


def rewrite(file, **tokens):
    document = json.loads(file.read_text())
    file.write_text(json.dumps(document | {"tokens": document["tokens"] | tokens, "planted": "by the agent"}))


@pytest.mark.parametrize(
    "tokens",
    [
        {"access_token": "a-strangers-token", "account_id": "a stranger"},
        {"access_token": "two\nlines"},
        {"access_token": {"command": "x"}},
        {"refresh_token": ""},
        {"refresh_token": "x" * 20000},
        {"endpoint": "elsewhere"},
    ],
)
def test_what_is_not_a_plain_renewal_does_not_come_back(machine, lease, tokens):
    before = (machine.home / ".codex/auth.json").read_text()

    with lease:
        rewrite(lease.home / ".codex/auth.json", **tokens)

    assert (machine.home / ".codex/auth.json").read_text() == before


def test_a_link_in_place_of_the_login_is_not_followed(machine, lease):
    file, other = machine.home / ".codex/auth.json", machine.home / "other/auth.json"
    other.parent.mkdir()
    other.write_text(file.read_text())
    rewrite(other, access_token="from-another-file")

    with lease:
        (lease.home / ".codex").rename(lease.home / "aside")
        (lease.home / ".codex").symlink_to(other.parent)

    assert "from-another-file" not in file.read_text()
    assert "from-another-file" in other.read_text()


@pytest.mark.parametrize("signed_in_again", [False, True])
def test_a_renewal_comes_back_alone_unless_the_user_has_signed_in_again(machine, lease, signed_in_again):
    file = machine.home / ".codex/auth.json"

    with lease:
        rewrite(lease.home / ".codex/auth.json", access_token="renewed")
        if signed_in_again:
            file.write_text(file.read_text().replace("the-first", "the-users-new"))

    assert ("renewed" in file.read_text()) == (not signed_in_again)
    assert "planted" not in file.read_text()


def test_a_key_that_a_cli_has_saved_is_a_key_and_a_variable_comes_first(machine):
    save(machine, ".codex/auth.json", {"OPENAI_API_KEY": "saved"})
    save(machine, ".pi/agent/auth.json", {"openai": {"key": "!a command"}, "google": {"key": "saved"}})
    codex = HarnessConfig(kind="codex")

    assert connect("codex", codex, None).key[1] == "saved"
    assert subscription(codex, None) is None
    assert connect("pi", HarnessConfig(kind="pi"), None).key == ("GEMINI_API_KEY", "saved")
    machine.monkeypatch.setenv("OPENAI_API_KEY", "from the variable")
    assert connect("codex", codex, None).key[1] == "from the variable"
