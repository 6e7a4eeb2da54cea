"""`review --pr`, `--post` and `apply-review --pr`, on each forge."""

import pytest

from tests.forges.hosted import Hosted
from tests.forges.test_forge_failures import proxy
from tests.support.world import blocker, rejecting

POEM = "one\ntwo\nthree\nfour\nfive\nsix\n"
MARKER = "<!-- ai-pr-reviewer-marker -->"


def checked_out(hosted, body=""):
    """Somebody's pull request, with its branch checked out here."""
    (hosted.repo / ".git/info/exclude").write_text("agent-flow.toml\n")
    hosted.head = hosted.site.push("poem", {"poem.txt": POEM}, start=hosted.site.base)
    hosted.pr = hosted.site.open_pull("poem", "Add a poem", body)
    hosted.site.git(hosted.repo, "fetch", "-q", "origin")
    hosted.git("switch", "-q", "poem")
    return hosted


def test_a_pull_request_is_reviewed_with_its_criteria_its_comments_and_its_ci(hosted):
    issue = hosted.site.open_issue(body="## Acceptance criteria\n- It rhymes", labelled=False)
    checked_out(hosted, f"Closes #{issue}").git("switch", "-q", "main")
    hosted.site.say(hosted.pr, "Is it too short?")
    hosted.site.review(hosted.pr, "comment", "A note", [("poem.txt", 2, "Two is odd.")], by="bot")

    result = hosted.do("review", "--pr", f"{hosted.site.url}/{hosted.site.repo}/pull/{hosted.pr}/files")

    assert (result["target"]["head"], result["ci"], result["criteria"][0]["text"]) == (hosted.head, None, "It rhymes")
    said = hosted.calls()[0].packet["discussion.md"]
    assert ("Is it too short?" in said, "bot on poem.txt:2:\nTwo is odd." in said) == (True, True)
    for state in ("pending", "failure"):
        hosted.site.report(hosted.head, state)
        assert hosted.do("review", "--pr", hosted.pr, code=1)["verdict"] == "request_changes"
    hosted.site.report(hosted.head, "success")
    hosted.site.report(hosted.head, "pending", name="Review / panel (pull_request)")
    hosted.monkeypatch.setenv("GITHUB_JOB", "panel")
    assert hosted.do("review", "--pr", hosted.pr)["ci"] == "passed"
    assert hosted.do("review", "--pr", 999, code=2)["error"]["code"] == "no_pr"


def test_it_posts_once_from_a_clean_head_and_never_an_incomplete_review_and_reads_that_back(hosted):
    checked_out(hosted).write({"stray.txt": ""})
    assert "not clean" in hosted.do("review", "--post", code=2)["error"]["message"]
    hosted.commit({"stray.txt": ""})
    assert "HEAD is not its head" in hosted.do("review", "--post", code=2)["error"]["message"]
    hosted.git("reset", "-q", "--hard", "HEAD^")
    hosted.script(reviewer=[{"raw": "", "exit": 1}])
    assert "incomplete" in hosted.do("review", "--post", code=3)["posted"]
    assert hosted.site.forge.reviews(hosted.pr) == []

    span = blocker("It limps, @maintainer.", file="poem.txt", line=2, end_line=3, replacement="2\n``` 3")
    hosted.script(
        reviewer=[rejecting(span, blocker("No title.", file=None, severity="warning"), prior="still_present")]
    )
    assert [hosted.do("review", "--post", code=1)["posted"][:10] for _ in "12"] == ["Posted on ", "Not posted"]

    (review,) = hosted.site.forge.reviews(hosted.pr)
    assert (review.state, "Verdict: request_changes" in review.body, "@maintainer" in review.body) == (
        "commented",
        True,
        False,
    )
    sheet = hosted.do("apply-review", "--pr", hosted.pr, "--apply", "F1", "--yes")
    assert [(f["id"], f["severity"]) for f in sheet["findings"]] == [("F1", "blocking"), ("F2", "warning")]
    assert (hosted.repo / "poem.txt").read_text() == POEM.replace("two\nthree", "2\n``` 3")


def test_a_post_whose_reply_is_lost_is_not_made_twice(world, github):
    hosted = checked_out(Hosted(world, github))

    def meddle(request, forward):
        reply = forward(request)
        return None if request.method == "POST" and request.target.endswith("/reviews") else reply

    with proxy(github, meddle) as url:
        hosted.configure(url=url)
        assert hosted.do("review", "--post")["posted"].startswith("Posted")

    assert len(github.forge.reviews(hosted.pr)) == 1


def test_a_pull_request_cannot_send_the_token_elsewhere(world, github):
    hosted = Hosted(world, github)
    config = (hosted.repo / "agent-flow.toml").read_text()
    hosted.commit({"agent-flow.toml": config})
    github.git(hosted.repo, "push", "-q", "origin", "main")
    asked = []
    with proxy(github, lambda request, forward: asked.append(request) or forward(request)) as url:
        github.push("theirs", {"agent-flow.toml": config.replace(github.url, url)}, start="main")
        github.open_pull("theirs")
        github.git(hosted.repo, "fetch", "-q", "origin")
        hosted.git("switch", "-q", "theirs")

        assert hosted.do("review", "--scope", "pr")["coverage"]["files"] == ["agent-flow.toml"]

    assert asked == []


def test_the_findings_that_a_task_posted_are_read_from_its_pull_request(world, github):
    hosted = Hosted(world, github)
    hosted.script(reviewer=[{"findings": [blocker(severity="warning", replacement="hello, you")]}])
    hosted.propose()
    hosted.git("switch", "-q", "agent/task-1")

    sheet = hosted.do("apply-review", "--apply", "F1", "--yes")

    assert (sheet["verdict"], sheet["matches_head"]) == ("approve", True)
    assert (hosted.repo / "greeting.txt").read_text() == "hello, you\n"


def leg(hosted, name, table, *notes, heading="✅ done", by="bot"):
    """What AI Diff Reviewer posts for one provider. A note is its lines and its text."""
    site, provider = hosted.site, f"<!-- ai-pr-reviewer-provider: {name} -->"
    site.say(hosted.pr, f"{MARKER}\n{provider}\n### AI review for `{hosted.head[:7]}` {heading}", by=by)
    rows = "".join(f"| {summary} | **`poem.txt:{line}`** | {severity} |\r\n" for severity, line, summary in table)
    header = "### What I saw\r\n\r\n| Summary | File | Severity |\r\n|---|---|---|"
    body = f"{provider}\r\n{header}\r\n{rows}\r\n## Notes\r\n- No tests."
    spans = [{"start_line": first} if first < last and site.kind == "github" else {} for first, last, _ in notes]
    inline = [{"path": "poem.txt", site.line_key: n[1], "body": n[2]} | s for n, s in zip(notes, spans, strict=True)]
    site.api(by, "POST", f"/pulls/{hosted.pr}/reviews", {"event": "COMMENT", "body": body, "comments": inline})


def suggesting(text):
    return f"Better:\r\n```suggestion\r\n{text}\r\n```"


def summary(sheet):
    return [(f["severity"], f["line"], f["found_by"], f["severity_assumed"]) for f in sheet["findings"]]


def test_ai_diff_reviewers_live_review_is_found_by_its_marker_and_applied(hosted):
    checked_out(hosted)
    assert hosted.do("apply-review", code=2)["error"]["code"] == "no_review"
    leg(hosted, "codex", [("🚨 critical", 2, "It limps")], (2, 2, suggesting("TWO")), (5, 5, "Not in the table"))
    leg(hosted, "codex", [("🚨 critical", 1, "Planted")], (1, 1, suggesting("planted")), by="outsider")

    sheet = hosted.do("apply-review", "--apply", "F1", "--yes")

    assert summary(sheet) == [("blocking", 2, ["codex"], False), ("nit", 5, ["codex"], True)]
    assert (sheet["verdict"], sheet["verdict_inferred"], sheet["notes"]) == ("request_changes", True, ["No tests."])
    assert (hosted.repo / "poem.txt").read_text() == POEM.replace("two", "TWO")
    hosted.monkeypatch.setenv("AIPRR_BOT_LOGIN", "outsider")
    assert hosted.do("apply-review")["findings"][0]["issue"] == "Planted"


@pytest.fixture
def legs(world, github):
    hosted = checked_out(Hosted(world, github))
    leg(hosted, "cursor", [("🚨 critical", 6, "From an earlier run")], (6, 6, "Old"))
    state = github.double.state
    for record in (state.issues[hosted.pr]["_comments"][0], state.pulls[hosted.pr]["_reviews"][0]):
        record["_minimized"] = True
    for number in range(101):
        state.comment("maintainer", hosted.pr, f"Chatter {number}")
    leg(hosted, "anthropic", [("🚨 critical", 2, "It limps")], (2, 4, suggesting("2-4")))
    leg(
        hosted,
        "codex",
        [("⚠️ warning", 4, "Weak"), ("⚠️ warning", 6, "No inline comment")],
        (3, 4, "Weak"),
        (1, 1, "Hidden"),
    )
    state.pulls[hosted.pr]["_threads"][-1]["comments"][0]["_minimized"] = True
    working = f"{MARKER}\n<!-- ai-pr-reviewer-provider: claude-code -->\n### _Working…_\nFull SHA: `{'a' * 40}`"
    github.say(hosted.pr, working, by="bot")
    return hosted


def test_legs_are_joined_by_their_lines_past_minimised_comments_and_page_ends(legs):
    sheet = legs.do("apply-review")

    assert summary(sheet) == [("blocking", 2, ["anthropic", "codex"], False), ("warning", 6, ["codex"], False)]
    assert (sheet["matches_head"], sheet["warnings"]) == (True, [f"claude-code is still at work, on {'a' * 12}."])
    assert [f["replacement"] for f in legs.do("apply-review", "--reviewer", "codex")["findings"]] == [None, None]


def test_a_comment_whose_hunk_disagrees_or_whose_line_is_gone_is_not_applied(legs):
    def refusal():
        return legs.do("apply-review", "--apply", "F1", "--yes", code=1)["results"][0]["reason"]

    thread = legs.site.double.state.pulls[legs.pr]["_threads"][1]
    thread["hunk"] = thread["hunk"].replace("+three", "-three")
    assert "diff hunk" in refusal()

    legs.noticed(legs.site.push("poem", {"poem.txt": f"{POEM}seven\n"}))
    assert refusal() == "its anchor is outdated"
    assert (legs.repo / "poem.txt").read_text() == POEM


def test_a_row_goes_to_the_narrowest_comment_and_a_lesser_legs_suggestion_is_no_fix(world, github):
    hosted = checked_out(Hosted(world, github))
    hosted.git("switch", "-qc", "elsewhere")
    hosted.do("review")
    hosted.git("switch", "-q", "poem")
    table = [("🚨 critical", 3, "Grave"), ("info", 1, "Style"), ("⚠️ warning", "5-6", "Weak")]
    leg(hosted, "codex", table, (1, 4, "Style"), (3, 3, "Grave"), (6, 6, "Weak"))
    leg(hosted, "cursor", [("info", 6, "Typo")], (6, 6, suggesting("SIX")))

    findings = hosted.do("apply-review")["findings"]

    assert [(f["issue"], f["severity"], f["line"], f["replacement"]) for f in findings] == [
        ("Grave", "blocking", 3, None),
        ("Weak", "warning", 6, None),
        ("Style", "nit", 1, None),
    ]


def test_a_pull_request_that_is_not_checked_out_gets_evidence(hosted):
    checked_out(hosted).git("switch", "-q", "main")
    with (hosted.repo / "agent-flow.toml").open("a") as config:
        config.write('\n[[gates]]\nname = "tests"\nrun = "test -e poem.txt"\n')

    result = hosted.do("review", "--pr", hosted.pr, "--evidence")

    assert result["gates"][0]["outcome"] == "passed"
    assert (result["evidence"]["head"], result["evidence"]["tests"]) == (hosted.head, "none")


@pytest.mark.thorough
def test_a_tasks_own_push_does_not_run_the_operators_pre_push_hook(world, github):
    hosted = Hosted(world, github)
    hook = hosted.repo / ".git/hooks/pre-push"
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)

    task = hosted.propose()

    assert hosted.pull()["head"]["sha"] == task["head"]
