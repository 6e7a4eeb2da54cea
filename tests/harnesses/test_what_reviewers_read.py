"""What reaches the model through the four real CLIs, and what their reviewers are found to have read."""

import json
import threading

import pytest

from tests.support.clis import APPROVAL, CLIS, DONE, final, read, shell, use
from tests.support.marks import cases
from tests.support.world import blocker, until

AUTO = '[merge]\npolicy = "auto"\nveto_window = 0\n[[gates]]\nname = "lint"\nrun = "true"'
CHECKOUT = "/agent-flow/checkout"
LARGE = {name: "".join(f"{name} has a line {n} {'.' * 150}\n" for n in range(100)) for name in ("a.txt", "b.txt")}
BOTH = APPROVAL | {"coverage": list(LARGE)}


def search(cli, pattern):
    if cli == "codex":
        return shell(cli, f"grep -rn '{pattern}' .")
    tool = {"claude": "Grep", "gemini": "grep_search", "pi": "grep"}[cli]
    return {"tool": tool, "input": {"pattern": pattern} | ({"output_mode": "content"} if cli == "claude" else {})}


def flags(document):
    return [flag["kind"] for flag in document["flags"]]


def system_prompt(cli, request):
    if cli == "codex":
        return [request.get("instructions"), *(m["content"] for m in request["input"] if m.get("role") == "developer")]
    blocks = request["systemInstruction"]["parts"] if cli == "gemini" else request["system"]
    # Claude's first block is a header for billing, which the provider takes out.
    return [block["text"] for block in blocks if not block["text"].startswith("x-anthropic-billing-header")]


@pytest.mark.parametrize("cli", cases(CLIS, thorough=["gemini", "pi"]))
def test_an_approval_that_opens_nothing_is_asked_for_once_more_and_then_does_not_merge_by_itself(world, model, cli):
    denied = shell(cli, "cat greeting.txt; false")  # Only Codex has a shell.
    turns = [read(cli, f"{CHECKOUT}/missing.txt"), denied, read(cli, "/agent-flow/packet/diff.patch")]
    use(world, model, cli, reviewer=[*turns, final(cli, APPROVAL)], more=AUTO)

    task = world.run()

    assert "+hello, round 1" in model.request_text("reviewer", 0)
    assert len(model.requests["reviewer"]) == len(turns) + 2
    assert "opened no file of the checkout" in model.request_text("reviewer")
    assert (task["verdict"], task["waiting_for"], flags(task)) == ("approve", "approval", ["shallow_review"])


@pytest.mark.parametrize("cli", cases(CLIS, thorough=["gemini", "pi"]))
def test_a_reviewer_that_searches_when_asked_again_is_not_flagged(world, model, cli):
    use(world, model, cli, reviewer=[final(cli, APPROVAL), search(cli, "hello"), final(cli, APPROVAL)], more=AUTO)

    task = world.run()

    assert (task["status"], flags(task)) == ("done", [])
    assert task["reviews"][0]["opened_checkout"] is True


@pytest.mark.parametrize("cli", CLIS)
def test_a_large_diff_is_covered_by_what_was_opened_before_and_after_a_repair_and_a_restart(world, model, cli):
    world.script(implementer=[{"write": LARGE}])
    is_asked_again, may_go_on = threading.Event(), threading.Event()

    class Turns(list):
        def __getitem__(self, index):
            if index == 2:
                is_asked_again.set()
                may_go_on.wait(60)
            return super().__getitem__(index)

    turns = [read(cli, f"{CHECKOUT}/a.txt"), final(cli, BOTH), read(cli, f"{CHECKOUT}/b.txt"), final(cli, BOTH)]
    use(world, model, cli, reviewer=Turns(turns))
    supervisor = world.spawn("run", "Improve the greeting")
    until(is_asked_again.is_set)
    supervisor.kill()
    supervisor.wait()
    may_go_on.set()

    task = world.do("resume", 1)

    assert "has a line" not in model.request_text("reviewer", 0)
    assert "`coverage` names b.txt, which you have not opened" in model.request_text("reviewer", 2)
    assert (task["verdict"], flags(task)) == ("approve", [])
    assert len(model.requests["reviewer"]) == len(turns)


def test_a_list_of_files_that_were_never_opened_leaves_the_review_incomplete(world, model):
    world.script(implementer=[{"write": LARGE}])
    use(world, model, "claude", reviewer=[final("claude", BOTH)])

    assert world.escalation()["kind"] == "incomplete_review"


def test_in_two_passes_a_reviewer_is_sent_to_look_only_once(world, model):
    use(world, model, "claude", reviewer=[final("claude", APPROVAL)])
    config = world.repo / "agent-flow.toml"
    config.write_text(config.read_text().replace('name = "general"', 'name = "general"\ntwo_pass = true'))

    assert flags(world.run()) == ["shallow_review"]
    assert len(model.requests["reviewer"]) == 3


def test_a_standalone_review_is_flagged_too(world, model):
    use(world, model, "claude", reviewer=[final("claude", APPROVAL | {"criteria": []})])
    world.commit({"agent-flow.toml": (world.repo / "agent-flow.toml").read_text()})
    world.write({"greeting.txt": "hello\n"})

    review = world.do("review")

    assert flags(review) == ["shallow_review"]
    assert "Shallow review: the reviewer general opened no file of the checkout." in review["notes"]
    assert len(model.requests["reviewer"]) == 2


@pytest.mark.parametrize("cli", [CLIS[0], *(pytest.param(cli, marks=pytest.mark.thorough) for cli in CLIS[1:])])
def test_the_system_prompt_holds_the_role_and_is_the_same_in_every_task_and_round(world, model, cli):
    world.commit({".agent-flow-roles/reviewer.extra.md": 'Mind @other.txt, "quotes" and \\ {braces}.'})
    edits = [turn for word in "abc" for turn in (shell(cli, f"echo {word} > greeting.txt"), final(cli, DONE))]
    rejection = APPROVAL | {"status": "request_changes", "findings": [blocker()]}
    fixed = APPROVAL | {"round": 2, "prior": [{"id": "F1", "state": "fixed"}]}
    look = read(cli, f"{CHECKOUT}/greeting.txt")
    reviews = [look, final(cli, rejection), look, final(cli, fixed), look, final(cli, APPROVAL)]
    use(world, model, cli, implementer=edits, reviewer=reviews)

    assert world.run("Improve the greeting")["round"] == 2
    assert world.run("Shorten the greeting")["verdict"] == "approve"

    prompts = {role: {json.dumps(system_prompt(cli, r)) for r in sent} for role, sent in model.requests.items()}
    [implementer], [reviewer] = prompts["implementer"], prompts["reviewer"]
    assert "# Implementer" in implementer
    assert "## Lens: general" in reviewer
    assert json.dumps('@other.txt, "quotes" and \\ {braces}.')[1:-1] in reviewer
    assert ("You have no shell" in reviewer) == (cli != "codex")
    assert model.request_text("reviewer", 0).count("## Lens: general") == 1
    first, *_, last = model.requests["reviewer"]
    assert (first.get("tools"), first.get("text")) == (last.get("tools"), last.get("text"))
