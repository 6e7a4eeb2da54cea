"""Output captured from the real CLIs, and error wording that no capture has."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from orchestrator.domain.runs import Failure, Usage
from orchestrator.execution.agent_run import conclude
from orchestrator.harnesses.failures import classify, limit_notice
from orchestrator.harnesses.kinds import HARNESSES
from orchestrator.sandbox.runs import RunResult

CAPTURES = Path(__file__).with_name("captures")
VERDICT = {"verdict": "approve", "findings": []}
# Each failure's kind, or the reply. "timeout" is for runs that went on until a deadline ended them.
EXPECTED = {
    "claude": {
        "auth": "401 401-noretry-header nocreds",
        "limit": "400-billing 429-usage-limit",
        "transient": "429-retry-after-2 429-retry-after-3600 500 529 hang stall stall-byte refused proxy-denied",
        "context": "context big11",
        "timeout": "hang-default stall-default",
        "crash": "empty max-turns resume-unknown root schema-2020 sigterm",
        "budget": "max-budget",
        "done": "429-retry-after-45 acceptEdits resume success",
        json.dumps(VERDICT): "json reviewer-write-refused structured structured-missing",
        '{"verdict": "maybe"}': "structured-invalid",
    },
    "codex": {
        "auth": "401 auth-refresh-failed nocreds nocreds-custom",
        "limit": "429-usage-limit",
        "transient": "429-plain 429-retry-after-2 500 500-retries0 529 proxy-denied refused-bounded stall",
        "context": "context context-400 big3",
        "timeout": "429-retry-after-3600 hang hang-default refused stall-default",
        "crash": "empty resume-unknown sigterm",
        "environment": "nouserns",
        # Nothing in root-ro's stream shows that its commands failed. The probe before a review catches that.
        "done": "auth-filebind dropped resume root-ro success",
        json.dumps(VERDICT): "reviewer-write-refused structured",
        "not json": "structured-invalid",
    },
    "gemini": {
        "auth": "401 401-json noauthtype nocreds",
        "limit": "429-quota",
        "transient": "500 500-maxattempts2 cut empty hang-3s refused",
        "crash": "hang stall sigterm loop maxturns resume-missing safety untrusted",
        "All done.": "implementer",
        json.dumps(VERDICT): "auto cut-then-ok default-plan-exit plan-exit resume reviewer reviewer-final success",
        '{"verdict":': "maxtokens",
    },
    "pi": {
        "auth": "401 401-text nocreds",
        "limit": "429-quota",
        "transient": "429-rate 500 500-noretry hang-3s stall-3s",
        "crash": "hang node20 resume-missing",
        "All done.": "implementer",
        json.dumps(VERDICT): "resume reviewer reviewer-norg success",
        '{"verdict": "approve"}': "structured",
        "": "empty",
    },
}
CASES = {
    f"{cli}/{name}": want for cli, table in EXPECTED.items() for want, names in table.items() for name in names.split()
}


def replay(name, earlier=None):
    def content(suffix):
        file = CAPTURES / f"{name}.{suffix}"
        return file.read_bytes() if file.exists() else b""

    reader = HARNESSES[name.partition("/")[0]].reader(earlier or Usage())
    activities = [activity for line in content("stdout").splitlines() for activity in reader.feed(line)]
    code = json.loads(content("json"))["exit"]
    result = (
        RunResult(ending="exited", exit_code=code)
        if isinstance(code, int)
        else RunResult(ending="timeout", exit_code=-15)
    )
    overrun = "too long" if result.ending == "timeout" else None
    return conclude(reader, result, content("stderr").decode(), overrun), activities


def test_every_capture_has_an_expectation():
    assert CASES.keys() == {f"{path.parent.name}/{path.stem}" for path in CAPTURES.glob("*/*.json")}


@pytest.mark.parametrize("name", CASES)
def test_each_capture_is_classified_rightly(name):
    reply = replay(name)[0].reply

    if isinstance(reply, Failure):
        assert reply.kind == CASES[name]
        assert reply.message
    else:
        assert reply.replace(" ", "") == CASES[name].replace(" ", "")


@pytest.mark.parametrize(
    ("name", "earlier", "usage"),
    [
        ("claude/resume", Usage.of(1200, 50, 0.00504), (1200, 50, 0.00504)),
        ("codex/resume", Usage.of(1000, 50), (1000, 50, None)),
        ("gemini/success", None, (100, 25, None)),
        ("pi/success", None, (130, 20, 0.000609)),
        ("pi/structured", None, (260, 40, 0.001218)),
    ],
)
def test_usage_is_this_runs_own(name, earlier, usage):
    outcome, _ = replay(name, earlier)

    assert (outcome.usage.input_tokens, outcome.usage.output_tokens, outcome.usage.cost_usd) == usage
    assert outcome.session


def test_a_limit_carries_its_reset_time():
    assert replay("claude/429-usage-limit")[0].reply.resets_at == 1798195740
    assert datetime.fromtimestamp(replay("codex/429-usage-limit")[0].reply.resets_at).strftime("%H:%M") == "10:49"


@pytest.mark.parametrize("name", ["claude/success", "codex/success", "gemini/implementer", "pi/implementer"])
def test_every_cli_tells_what_it_is_doing(name):
    assert any(activity.kind == "tool" and ".txt" in activity.text for activity in replay(name)[1])


@pytest.mark.parametrize(
    "after", ['{"type":"item.started","item":{"type":"command_execution","command":"ls"}}', '{"type":"item.comp']
)
def test_a_progress_message_that_fits_the_schema_is_not_the_reply(after):
    reader = HARNESSES["codex"].reader(Usage())
    progress = {"type": "item.completed", "item": {"type": "agent_message", "text": '{"status": "approved"}'}}

    for line in (json.dumps(progress), after, '{"type":"turn.completed","usage":{}}'):
        reader.feed(line.encode())

    assert reader.finish(0, "").reply == ""


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("OAuth token has expired. Please obtain a new token.", "auth"),
        ("[API Error: API key not valid. Please pass a valid API key.]", "auth"),
        ("403 Your organization has been disabled", "auth"),
        ("Your session is expired, sign in again", "auth"),
        ("You have reached your specified workspace API usage limits.", "limit"),
        ("You've hit your weekly limit", "limit"),
        ("Quota exceeded. Check your plan and billing details.", "limit"),
        ("402 Insufficient credits", "limit"),
        ("You're out of extra usage", "limit"),
        ("429 Quota exceeded for metric: requests per minute", "transient"),
        (
            "429 This request would exceed the rate limit of 30,000 input tokens per minute; reduce the prompt",
            "transient",
        ),
        ("Selected model is at capacity.", "transient"),
        ("503 authentication service unavailable", "transient"),
        ("getaddrinfo EAI_AGAIN gateway", "transient"),
        ("This model's maximum context length is 128000 tokens.", "context"),
        ("The input token count (1200000) exceeds the maximum number of tokens allowed", "context"),
        ("413 Payload rejected", "context"),
        ("OSError: [Errno 122] Disk quota exceeded", "crash"),
        ("IndexError on line 429 of main.py", "crash"),
        ("ENOENT: no such file or directory, open '/agent-flow/checkout/src/billing/quota.ts'", "crash"),
        ("SyntaxError in src/unauthorized/daily_limit.py and app/login/page.tsx", "crash"),
        ("ModuleNotFoundError: No module named 'billing'", "crash"),
        ("KeyError: 'quota'", "crash"),
        ("TypeError: authentication is not a function; GET /login", "crash"),
        ("404 model: no-such-model", "crash"),
    ],
)
def test_unseen_wording_is_classified_too(message, kind):
    assert classify(message).kind == kind


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("resets 3pm (UTC)", "2030-05-01T15:00"),
        ("resets 9:30am (Europe/Paris)", "2030-05-02T07:30"),
        ("resets 11:59am (UTC)", "2030-05-01T11:59"),
        ("Try again in 2 hours 5 minutes.", "2030-05-01T14:05"),
        ("It will reset after 1h30m.", "2030-05-01T13:30"),
        ("try again at May 3rd, 2030 8:15 PM.", "2030-05-03T20:15"),
        ("You will regain access on 2030-06-01 at 00:00 UTC.", "2030-06-01T00:00"),
        ("|1903867200", "2030-05-01T12:00"),
        ("resets 3pm (Nowhere/Else)", None),
        ("Upgrade for more.", None),
    ],
)
def test_reset_times_are_read_in_their_usual_forms(ending, expected):
    resets_at = classify(f"Usage limit reached. {ending}", now=datetime(2030, 5, 1, 12, tzinfo=UTC)).resets_at

    assert (resets_at and f"{datetime.fromtimestamp(resets_at, UTC):%Y-%m-%dT%H:%M}") == expected


def test_an_agents_own_talk_of_limits_is_no_limit():
    assert limit_notice("You've hit your usage limit.")
    assert not limit_notice('{"summary": "You\'ve hit your usage limit."}')
    assert not limit_notice("I fixed the usage limit banner.")
