"""Whole tasks with a scripted ACP agent in the sandbox, and the config of an `acp` harness."""

import json
import re
import subprocess
import sys

import pytest

from orchestrator.config.settings import Config
from orchestrator.harnesses.credentials import connect
from tests.support.acp import END, argv, calls, costs, offers, received, says, write_script
from tests.support.clis import APPROVAL, DONE, EDIT, KEY
from tests.support.web_server import fetch
from tests.support.world import SMALL_PLAN

READ = calls("read", "warm hello", rawInput={"path": "greeting.txt"})
ONLY_ONE_MODEL = '[implementer]\nharness = "mine"\nmodel = "m1"\n[reviewer]\nharness = "mine"'
NOT_FOUND = {"error": {"code": -32002, "message": "Not found"}}
WORK = {"implementer:session/prompt": [[{"sh": EDIT}, says(DONE), END]]}


def use(world, script, *, table="", more=""):
    write_script(world.stage, WORK | script)
    roles = '[implementer]\nharness = "mine"\n[reviewer]\nharness = "mine"'
    world.configure(f'{more}\n{roles}\n[harnesses.mine]\nkind = "acp"\nargv = {json.dumps(argv(world.stage))}\n{table}')


def prompts(world):
    return [each["prompt"][0]["text"] for each in received(world.stage, "session/prompt")]


@pytest.mark.parametrize(
    "script",
    [
        pytest.param({}, id="it cannot load a session", marks=pytest.mark.thorough),
        pytest.param(offers(loadSession=True) | {"session/load": [[NOT_FOUND]]}, id="it has lost the session"),
    ],
)
def test_without_its_session_a_repair_gets_the_conversation_so_far(world, script):
    answers = [[*READ, says("first-thoughts"), costs(1), END], [says(APPROVAL), costs(0.5), END]]
    use(world, script | {"session/prompt": answers})

    task = world.run()

    assert task["verdict"] == "approve"
    assert "You are the reviewer" in prompts(world)[-1]
    assert "first-thoughts" in prompts(world)[-1]
    assert task["usage"]["known_cost_usd"] == 1.5


def test_an_agent_is_told_where_its_model_is_and_never_gets_the_key(world, site):
    model = site({"/v1/models": lambda request: "listed"})
    world.monkeypatch.setenv("MY_KEY", KEY)
    world.mount_python()
    world.commit({".mine/rules": "steering", "sub/AGENTS.md": "steering", "opencode.json": "{}"})
    ask = fetch("$OPENAI_BASE_URL/models", "Authorization: Bearer $ITS_KEY")
    look = {"sh": f"(env; cat ~/.mine/config; grep -rs steering .; ls; {ask}) > {world.stage}/seen"}
    table = f"""
        base_url = "{model.url}"
        api = "openai-completions"
        key_env = "MY_KEY"
        model = "m1"
        env.ITS_KEY = "{{key}}"
        env.ALSO_READ = "{{packet}}"
        files.".mine/config" = '{{"url": "{{base_url}}", "model": "{{model}}"}}'
        repository_config = [".mine"]
    """
    use(world, {"session/prompt": [[look, *READ, says(APPROVAL), END]]}, table=table)

    world.run()

    seen = (world.stage / "seen").read_text()
    url = seen.partition("OPENAI_BASE_URL=")[2].split()[0]
    assert url == f"{model.url}/v1" or world.back_end == "srt"
    assert f'{{"url": "{url}", "model": "m1"}}' in seen
    assert re.search(r"(?m)^ALSO_READ=/.*/packet$", seen)
    assert [request.headers["Authorization"] for request in model.requests] == [f"Bearer {KEY}"]
    assert not [word for word in (KEY, "steering", "opencode.json") if word in seen]


@pytest.mark.thorough
@pytest.mark.parametrize("reports", [[costs(0.5)], []])
def test_only_an_agent_that_has_reported_no_cost_is_said_to_report_none(world, reports):
    use(world, {"session/prompt": [[*READ, says(APPROVAL), *reports, END]]}, more="[budget]\ntask_usd = 9")
    assert "mine has not run yet" in world.flow("doctor").out

    world.run()

    assert ("harnesses.mine.prices" in world.flow("doctor").out) == (not reports)


def test_a_reported_cost_stops_a_run_that_would_go_on(world):
    use(world, {"implementer:session/prompt": [[costs(2), {"sh": "sleep 600"}]]}, more="[budget]\ntask_usd = 1")

    assert world.escalation()["kind"] == "budget"
    assert world.do("show", 1)["usage"]["known_cost_usd"] == 2


@pytest.mark.thorough
def test_an_agent_that_hangs_is_ended(world):
    use(world, {"initialize": [[{"sh": "sleep 600"}]]}, more='[limits]\nstall_timeout = "1s"')

    assert world.escalation()["kind"] == "step_timeout"


@pytest.mark.thorough
def test_an_agent_that_dies_is_not_waited_for_while_its_child_holds_its_output(world):
    use(world, {"implementer:session/prompt": [[{"sh": "sleep 600 &"}, {"exit": 7}]]})

    assert "exit code 7" in world.escalation()["summary"]


@pytest.mark.thorough
def test_it_plans_and_tests_too_and_an_approval_with_nothing_read_is_sent_back(world):
    world.commit({"tests/old.sh": "true\n"})
    script = {
        "planner:session/prompt": [[says(SMALL_PLAN), END]],
        "tester:session/prompt": [[{"sh": "echo grep warm greeting.txt > tests/new.sh"}, says(DONE), END]],
        "session/prompt": [[says(APPROVAL), END], [*READ, says(APPROVAL), END]],
    }
    gate = '[[gates]]\nname = "tests"\nrun = "for test in tests/*.sh; do sh $test || exit 1; done"'
    use(world, script | offers(loadSession=True), more=f"[planner]\n[tester]\n[evidence]\nbudget = 0\n{gate}")

    task = world.run()

    assert task["criteria"] == ["Warm"]
    assert task["evidence"]["independent"] == "passed"
    assert "opened no file" in prompts(world)[-1]
    assert task["reviews"][0]["opened_checkout"]


@pytest.mark.thorough
def test_doctor_greets_the_agent_and_says_why_it_does_not_answer(world):
    def detail(*answer):
        use(world, {"initialize": [answer]})
        return next(
            check["detail"] for check in world.flow("doctor", "--json").json["checks"] if check["name"] == "mine"
        )

    assert "Mine 1.2" in detail({"result": {"protocolVersion": 1, "agentInfo": {"name": "Mine", "version": "1.2"}}})
    assert "exit code 2. Unknown option --acp" in detail({"print": "Unknown option --acp\n"}, {"exit": 2})
    assert not received(world.stage, "session/new")


@pytest.mark.parametrize(
    ("table", "url", "key"),
    [
        ({}, "https://api.openai.com", KEY),
        ({"model": "google/gemini-2.5-pro"}, "https://generativelanguage.googleapis.com", "saved"),
        ({"model": "anthropic/claude-sonnet-4-5", "key_env": "WORK"}, "https://api.anthropic.com", "of-work"),
        ({"model": "groq/llama", "key_env": "WORK"}, None, "of-work"),
        ({"model": "groq/llama", "hosts": ["models.example"]}, None, None),
        ({"argv": ["other"], "kind": "acp"}, None, None),
        ({"argv": ["other"], "kind": "acp", "key_env": "WORK", "model": "openai/gpt-5"}, None, "of-work"),
        ({"argv": ["other"], "kind": "acp", "key_env": "OPENAI_API_KEY"}, "https://api.openai.com", KEY),
    ],
)
def test_a_key_goes_only_to_its_own_provider(machine, table, url, key):
    machine.monkeypatch.setenv("OPENAI_API_KEY", KEY)
    machine.monkeypatch.setenv("WORK", "of-work")
    saved = machine.home / ".local/share/opencode/auth.json"
    saved.parent.mkdir(parents=True)
    saved.write_text(json.dumps({"google": {"type": "api", "key": "saved"}}))

    found = connect("opencode", Config(harnesses={"opencode": table}).harness("opencode"), None)

    assert (found.endpoint and found.endpoint.url) == url
    assert (found.key and found.key[1]) == key


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ('kind = "acp"', "argv: an acp harness needs one"),
        ('kind = "acp"\nargv = ["a", "--key={key}"]', "argv: {key} may stand only in env"),
        ('kind = "acp"\nargv = ["a", "{model}"]', "so set model"),
        (f'kind = "acp"\nargv = ["a", "{{model}}"]\n{ONLY_ONE_MODEL}', "so set model"),
        ('kind = "acp"\nargv = ["a", "{base_url}"]\nkey_env = "WORK"', "so set base_url"),
        ('kind = "acp"\nargv = ["a"]\nenv.A_KEY = "sk-1"', "a secret does not belong"),
        ('kind = "acp"\nargv = ["a"]\nfiles."a/../../b" = ""', "give a path from HOME"),
        ('kind = "acp"\nargv = ["a"]\nrepository_config = [".a/b"]', "with no /"),
        ('argv = ["/opt/opencode", "acp"]', 'so set kind = "acp"'),
        ('kind = "pi"\nfiles.a = ""', 'files: only a harness with kind = "acp"'),
    ],
)
def test_a_faulty_table_is_refused_with_the_cause(machine, table, complaint):
    machine.configure(f"[harnesses.mine]\n{table}")

    assert complaint in machine.do("run", "Improve the greeting", code=2)["error"]["message"]


@pytest.mark.thorough
def test_a_command_harness_that_is_called_opencode_stays_one_and_loads_nothing_of_acp(world):
    config = world.repo / "agent-flow.toml"
    config.write_text(config.read_text().replace("scripted", "opencode"))
    command = [sys.executable, "-X", "importtime", "-m", "orchestrator", "run", "Improve the greeting"]

    done = subprocess.run(command, capture_output=True, text=True, check=True)

    assert "orchestrator.harnesses.command" in done.stderr
    assert "harnesses.acp" not in done.stderr
