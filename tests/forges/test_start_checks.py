"""What the forge would refuse later is found before anything is paid for."""

import pytest

from orchestrator.config.settings import Config
from orchestrator.doctor.branch_rules import Commits, check_base, check_task_branches
from orchestrator.forges.access import BranchRule, Pattern
from orchestrator.forges.models import BranchProtection
from tests.forges.github_tokens import EVERYTHING
from tests.forges.hosted import Hosted, stands
from tests.forges.serving import serving

COMMITS = Commits("bot@users.example", "ann@corp.example", are_signed=False, squash_email="noreply@github.com")
OPEN = BranchProtection(
    can_merge=True, is_admin=False, protected=True, approvals=0, checks=(), methods=("squash", "merge")
)


def rule(kind, operator=None, text="", negate=False, values=()):
    return BranchRule(
        kind=kind, pattern=operator and Pattern(operator=operator, pattern=text, negate=negate), values=values
    )


def assert_says(checks, expected):
    found = [f"{check.status}: {check.detail}" for check in checks]
    assert len(found) == bool(expected), found
    for part in expected.split("…"):
        assert part in "".join(found)


MESSAGE = rule("commit_message_pattern", "regex", "^(feat|fix): ")
SIGNED_OFF = rule("commit_message_pattern", "contains", "Signed-off-by:")


@pytest.mark.parametrize(
    ("found", "config", "expected"),
    [
        (rule("creation"), {}, "failed…restricts creating them. Exclude agent/task-*"),
        (rule("required_status_checks"), {}, "failed…checks before a push"),
        (rule("non_fast_forward"), {}, ""),
        (rule("required_linear_history"), {}, "warning…newer base"),
        (rule("required_signatures"), {}, "failed…commit.sign = true"),
        (rule("max_file_size", values=("5",)), {}, "warning…over 5 MB"),
        (rule("branch_name_pattern", "starts_with", "feature/"), {}, 'failed…must start with "feature/"'),
        (rule("branch_name_pattern", "regex", r"\A[a-z/0-9-]+\z"), {}, ""),
        (rule("branch_name_pattern", "contains", "agent", negate=True), {}, "failed…must not contain"),
        (rule("branch_name_pattern", "regex", r"\pL+"), {}, "warning…could not be tried"),
        (rule("commit_author_email_pattern", "ends_with", "@corp.example"), {}, "failed…rules out bot@users.example"),
        (rule("committer_email_pattern", "ends_with", "@corp.example"), {}, ""),
        (MESSAGE, {}, "failed…Set commit.subject = '^(feat|fix): '"),
        (MESSAGE, {"commit": {"subject": "^(feat|fix): "}}, ""),
        (MESSAGE, {"commit": {"subject": "^feat: "}}, "warning…which differs"),
        (SIGNED_OFF, {}, "failed…commit.signoff = true"),
        (SIGNED_OFF, {"commit": {"signoff": True}}, ""),
    ],
)
def test_a_rule_for_the_tasks_branches(found, config, expected):
    assert_says(check_task_branches([found], Config.model_validate(config), COMMITS), expected)


@pytest.mark.parametrize(
    ("protection", "rules", "merge", "expected"),
    [
        ({}, [rule("creation"), rule("pull_request"), rule("required_status_checks")], {}, ""),
        ({}, [rule("update")], {}, "failed…may not merge into main"),
        ({}, [rule("update")], {"policy": "never"}, ""),
        ({"signed_commits": True}, [], {"policy": "never"}, "failed…on main must be signed"),
        ({"methods": (), "linear_history": True}, [], {"method": "merge"}, "failed…history must be linear"),
        ({"methods": ("rebase",)}, [], {}, "warning…merged by rebase"),
        ({"approvals": 1}, [], {"policy": "auto"}, "warning…nothing can merge by itself"),
        ({}, [rule("required_deployments", values=("staging",))], {}, "warning…deployment to staging"),
        ({}, [rule("committer_email_pattern", "ends_with", "@corp.example")], {}, "failed…noreply@github.com"),
        ({}, [MESSAGE], {}, "failed…A commit message on main"),
        ({"merge_queue": True}, [], {}, "warning…gates never ran on…add the status agent-flow"),
        ({"merge_queue": True}, [], {"policy": "never"}, ""),
        ({"merge_queue": True, "checks": ("agent-flow",)}, [], {}, ""),
        (
            {"merge_queue": True, "checks": ("agent-flow",), "queue_checks_only_last": True},
            [],
            {},
            "all of its entries",
        ),
    ],
)
def test_a_rule_for_the_base(protection, rules, merge, expected):
    config = Config.model_validate({"merge": merge})

    assert_says(check_base("main", OPEN.but(**protection), rules, config, COMMITS), expected)


def add_ruleset(github, pattern, *rules, **terms):
    conditions = {"ref_name": {"include": [pattern], "exclude": []}}
    ruleset = {"name": pattern, "enforcement": "active", "conditions": conditions, "rules": rules}
    github.api("maintainer", "POST", "/rulesets", ruleset | terms)


def report(hosted, code):
    checks = hosted.do("doctor", "--quick", code=code)["checks"]
    return "\n".join(f"{check['status']} {check['name']}: {check['detail']}" for check in checks)


def test_the_checks_pass_for_a_bot_and_leave_nothing_behind(hosted, site):
    refs = site.git("/", "ls-remote", site.git_url)

    assert "warning issues" not in report(hosted, 0)

    assert site.git("/", "ls-remote", site.git_url) == refs
    assert site.api("maintainer", "GET", "/issues?state=all") == []


@pytest.mark.parametrize("site", ["github", pytest.param("gitea", marks=pytest.mark.thorough)], indirect=True)
def test_a_missing_label_issues_switched_off_and_an_archived_repository_are_named(hosted, site):
    hosted.configure(forge='label = "robots"')
    assert "warning issues: There is no label robots" in report(hosted, 0)
    site.api("maintainer", "PATCH", "", {"has_issues": False})
    assert "warning issues: They are switched off" in report(hosted, 0)
    assert hosted.run()["waiting_for"] == "approval"

    site.api("maintainer", "PATCH", "", {"archived": True})
    assert "is archived" in hosted.do("run", "Another task", code=2)["error"]["message"]
    assert len(hosted.tasks()) == 1


def test_each_permission_is_tried_whatever_the_account_may_do(world, github):
    hosted = Hosted(world, github)

    def use(**terms):
        world.monkeypatch.setenv("BOT_TOKEN", github.double.add_token(**terms))

    use(writes=EVERYTHING - {"contents"})
    assert "who cannot push" in hosted.do("serve", "--until-idle", code=2)["error"]["message"]
    use(writes={"contents"})
    message = hosted.do("run", "A task", code=2)["error"]["message"]
    for words in ("write pull requests", "write issues", "write commit statuses", "needs statuses=write"):
        assert words in message
    use(scopes="repo")
    assert "warning token: It lacks the scope `workflow`" in report(hosted, 0)
    github.double.state.unreadable = ("checks",)
    assert "warning token: It sees only workflow runs" in report(hosted, 0)
    github.double.state.unreadable = ("checks", "actions")
    assert "failed token: The token can read neither checks nor workflow runs" in report(hosted, 1)
    hosted.configure(forge='repo = "team/private"')
    assert "team/private does not exist, or the token cannot see it" in report(hosted, 1)
    assert hosted.calls() == []


def test_a_gitea_token_that_may_only_read_issues_is_named(world, gitea):
    hosted, admin = Hosted(world, gitea), gitea.forge.client.api
    scopes = {"name": gitea.repo, "scopes": ["write:repository", "read:issue", "read:user"]}
    token = gitea.http.post(f"{admin}/users/bot/tokens", json=scopes, auth=("bot", gitea.tokens["bot"]))
    world.monkeypatch.setenv("BOT_TOKEN", token.raise_for_status().json()["sha1"])

    assert "failed token: It cannot write issues" in report(hosted, 1)


def test_rulesets_are_read_for_branches_that_do_not_exist_yet_and_bind_only_who_cannot_bypass(world, github):
    hosted = Hosted(world, github)
    switches = ("dismiss_stale_reviews_on_push", "require_code_owner_review", "require_last_push_approval")
    terms = dict.fromkeys(switches, True) | {"required_review_thread_resolution": False}
    add_ruleset(
        github,
        "refs/heads/main",
        {"type": "pull_request", "parameters": terms | {"required_approving_review_count": 1}},
    )
    name = {"type": "branch_name_pattern", "parameters": {"operator": "starts_with", "pattern": "feature/"}}
    admins = [{"actor_id": 5, "actor_type": "RepositoryRole"}]
    add_ruleset(github, "refs/heads/agent/*", {"type": "creation"}, name, bypass_actors=admins)

    said = report(hosted, 1)

    for words in ("restricts creating them", "rules out agent/task-1", "code owner's", "of the last push"):
        assert words in said
    world.monkeypatch.setenv("BOT_TOKEN", github.tokens["maintainer"])
    assert "agent/task" not in report(hosted, 0)


def test_who_may_bypass_the_bases_rules_in_a_pull_request_may_start(world, github):
    hosted = Hosted(world, github)
    admins = [{"actor_id": 5, "actor_type": "RepositoryRole", "bypass_mode": "pull_request"}]
    add_ruleset(github, "refs/heads/main", {"type": "update"}, {"type": "required_signatures"}, bypass_actors=admins)
    world.monkeypatch.setenv("BOT_TOKEN", github.tokens["maintainer"])
    report(hosted, 0)

    add_ruleset(github, "refs/heads/agent/*", {"type": "update"}, bypass_actors=admins)
    assert "restricts updating them" in report(hosted, 1)


def test_a_merge_by_rebase_needs_a_forced_push_and_cannot_be_signed(world, github):
    hosted = Hosted(world, github)
    add_ruleset(github, "refs/heads/agent/*", {"type": "non_fast_forward"})
    github.protect(methods=["rebase"])
    assert "failed protection: A rule for agent/task-* blocks forced pushes" in report(hosted, 1)

    add_ruleset(github, "refs/heads/main", {"type": "required_signatures"})
    assert "allows no method, and a rebase cannot be signed" in report(hosted, 1)


@pytest.mark.thorough
def test_run_warns_of_a_queue_that_does_not_wait_for_the_gates(world, github):
    hosted = Hosted(world, github)
    github.protect(queue="SQUASH")

    assert "add the status agent-flow to its required checks" in hosted.flow("run", "A task").err


def test_a_daemon_starts_while_the_forge_is_down_and_pays_for_nothing_until_it_has_checked(world, github):
    hosted, is_down = Hosted(world, github), True
    hosted.do("add", "A task")

    def answer(request):
        return (503, {}, b"") if is_down and "/api/" in request.target else github.double.answer(request)

    with serving(answer) as url:
        hosted.configure(url=url)
        assert stands(hosted.serve()) == "forge"
        assert hosted.calls() == []
        is_down = False
        hosted.serve_until("approval")


def test_a_task_for_another_base_meets_that_bases_rules_before_it_is_paid_for(world, github):
    hosted, state = Hosted(world, github), github.double.state
    github.push("release", start="main")
    add_ruleset(github, "refs/heads/release", {"type": "update"})
    hosted.do("add", "A backport", "--base", "release")

    task = hosted.serve()

    assert task["escalation"]["kind"] == "environment"
    assert "may not merge into release" in task["escalation"]["summary"]
    assert hosted.calls() == []
    state.rulesets.clear()
    state.rules.clear()
    hosted.do("resolve", 1, "retry")
    hosted.serve_until("approval")
