"""The two adapters give the same answers."""

import pytest

from orchestrator.domain.errors import ForgeRefused
from orchestrator.forges import posting
from orchestrator.forges.markup import with_marker
from orchestrator.forges.models import NewLineComment, ci_state
from orchestrator.workspace.remotes import Remote
from orchestrator.workspace.repository import Repository
from tests.forges.sites import LABEL, GiteaSite
from tests.support.world import until


def pull_request(site, machine):
    site.seed(machine.repo)
    branch = f"{site.base}-topic"
    head = site.push(branch, {"greeting.txt": "one\ntwo\nthree\n"}, start=site.base)
    return site.open_pull(branch, body="Why."), branch, head


def test_a_pull_request_is_found_reviewed_and_merged_only_at_its_head(site, machine):
    number, branch, head = pull_request(site, machine)
    forge, remote = site.forge, Remote(Repository.discover(machine.repo), site.git_url, site.tokens["bot"])

    pull = forge.find_pull(branch)
    assert (pull.number, pull.head, pull.base_branch, pull.state, pull.body) == (
        number,
        head,
        site.base,
        "open",
        "Why.",
    )
    assert (forge.find_pull("other"), remote.fetch("refs/heads/other"), remote.fetch(pull.ref)) == (None, None, head)

    note = NewLineComment(path="greeting.txt", start_line=1, line=2, body="Too short.")
    assert [posting.review_once(forge, number, head, "first", "Read it.", [note]) for _ in "12"] == [True, False]
    site.review(number, "request_changes", "No.", by="outsider")
    assert [(r.state, r.commit) for r in forge.reviews(number)] == [("commented", head), ("changes_requested", head)]
    [thread] = forge.threads(number)
    [said] = thread.comments
    assert (thread.path, thread.line, thread.resolved, thread.outdated) == ("greeting.txt", 2, False, False)
    assert (said.author, said.original_commit, said.review) == (forge.me, head, forge.reviews(number)[0].id)
    assert "+two" in said.diff_hunk

    newer = site.push(branch, {"greeting.txt": "zero\n"})
    [thread] = until(lambda: [thread for thread in forge.threads(number) if thread.outdated])
    assert (thread.line, thread.original_line) == (None, 2)
    until(lambda: site.kind == "github" or site.api("bot", "GET", f"/pulls/{number}")["mergeable"])
    with pytest.raises(ForgeRefused, match="409"):
        forge.merge(number, head, "squash", "Subject\n\nBody")
    forge.merge(number, newer, "squash", "Subject\n\nBody")
    assert (forge.pull(number).state, forge.pull(number).merge_commit) == ("merged", remote.tip(site.base))
    assert site.read(site.base, "log", "-1", "--format=%B").startswith("Subject\n\nBody")


def test_whatever_people_do_shows_in_the_list_of_changes(site, machine):
    site.seed(machine.repo)
    branches = [f"{site.base}-{name}" for name in ("reviewed", "pushed")]
    for branch in branches:
        site.push(branch, {"greeting.txt": "one\n"}, start=site.base)
    reviewed, pushed = (site.open_pull(branch, by="bot") for branch in branches)
    commented, unlabelled, closed, _ = (site.open_issue() for _ in range(4))
    site.next_second()
    site.forge.issue(closed)
    since, stamps = site.forge.client.clock, site.forge.review_stamps([reviewed, pushed])

    def changed():
        restamped = {n for n, stamp in site.forge.review_stamps([reviewed, pushed]).items() if stamp != stamps[n]}
        return restamped | {issue.number for issue in site.forge.changed(since)}

    site.review(reviewed, "approve")
    site.push(branches[1], {"greeting.txt": "two\n"})
    site.say(commented, "A word.")
    site.unlabel(unlabelled)
    site.edit(closed, state="closed")
    until(lambda: changed() == {reviewed, pushed, commented, unlabelled, closed}, 20)


def test_ci_is_its_worst_check_and_our_own_status_is_none_of_it(site, machine):
    _, _, head = pull_request(site, machine)
    site.forge.set_status(head, "pending", "Ours")
    seen = [ci_state(site.forge.checks(head))]
    for name, state in (("a", "success"), ("b", "pending"), ("c", "error"), ("c", "success"), ("b", "success")):
        site.report(head, state, name=name)
        seen.append(ci_state(site.forge.checks(head)))

    assert seen == [None, "passed", "pending", "failed", "pending", "passed"]


def test_our_comment_stays_one_on_a_later_page_and_beside_a_pasted_marker(site):
    number = site.open_issue()
    site.say(number, with_marker("status", "Forged"), by="outsider")
    for index in range(101 if site.double else 51):
        site.say(number, f"Me too, {index}")
    for text in ("First", "Second", "Second"):
        posting.upsert_comment(site.forge, number, "status", text)

    comments = site.forge.comments(number)
    assert [c.body for c in comments if c.author == site.forge.me] == [with_marker("status", "Second")]
    assert comments[0].body == with_marker("status", "Forged")


def test_lists_are_read_to_their_last_page(site, monkeypatch):
    monkeypatch.setattr(type(site.forge), "page_size", (site.forge.page_size[0], 2))
    numbers = [site.open_issue() for _ in range(4)]
    site.open_issue(labelled=False)

    assert [issue.number for issue in site.forge.labelled(LABEL)] == numbers
    assert site.forge.labelled("no-such-label") == []


def test_write_access_and_protection_are_read_with_the_bots_own_rights(site, machine):
    site.seed(machine.repo)
    site.protect(approvals=2, checks=["tests"])
    found = site.forge.protection(site.base)

    assert [site.forge.can_write(site.adapter_for(who).me) for who in ("maintainer", "outsider")] == [True, False]
    assert (found.is_admin, found.approvals, found.checks) == (False, 2, ("tests",))


def test_gitea_readers_who_can_be_assigned_do_not_pass_for_writers(gitea):
    gitea.api("maintainer", "POST", "//orgs", {"username": "readers"})
    site = GiteaSite(gitea.url, "readers/project", gitea.tokens).create()
    assert site.forge.can_write("maintainer")
    team = {"name": "r", "permission": "read", "includes_all_repositories": True, "units": ["repo.code", "repo.pulls"]}
    number = site.api("maintainer", "POST", "//orgs/readers/teams", team)["id"]
    site.api("maintainer", "PUT", f"//teams/{number}/members/outsider")

    with pytest.raises(ForgeRefused, match="Make bot an administrator"):
        site.forge.can_write("outsider")
    site.api("maintainer", "PUT", "/collaborators/bot", {"permission": "admin"})
    assert [site.forge.can_write(name) for name in ("maintainer", "outsider")] == [True, False]


def test_github_tells_of_long_threads_apps_and_minimized_comments(github, machine):
    number, _, _ = pull_request(github, machine)
    github.review(number, "comment", inline=[("greeting.txt", 1, "First")])
    state = github.double.state
    [kept] = state.pulls[number]["_threads"]
    kept["resolved"] = True
    kept["comments"] += [kept["comments"][0] | {"user": {"login": "app[bot]"}, "_minimized": True}] * 160

    [thread] = github.forge.threads(number)
    assert (thread.resolved, len(thread.comments)) == (True, 161)
    assert [(c.author, c.minimized) for c in thread.comments[:2]] == [("maintainer", False), ("app[bot]", True)]


def test_the_log_of_a_failed_job_of_gitea_actions_is_read_where_the_token_may(gitea, machine):
    jobs = "".join(f"  {name}:\n    runs-on: here\n    steps: [{{run: make}}]\n" for name in ("lint", "unit"))
    head = machine.commit({".gitea/workflows/ci.yml": f"on: push\njobs:\n{jobs}"})
    gitea.seed(machine.repo)
    gitea.run_job(True, "All is well.")
    assert ci_state(gitea.forge.checks(head)) == "pending"
    gitea.run_job(False, "AssertionError: 1 != 2")

    [failed] = until(lambda: [check for check in gitea.forge.checks(head) if check.state == "failed"])
    assert gitea.forge.output(failed) == failed.summary
    assert gitea.adapter_for("maintainer").output(failed).endswith("AssertionError: 1 != 2\n")


def test_an_unchanged_list_costs_github_a_conditional_request(github):
    github.open_issue()
    lists = [github.forge.labelled(LABEL) for _ in "12"]

    assert lists[0] == lists[1] != []
    assert [status for who, _, _, status in github.double.requests if who == "bot"] == [200, 304]


def test_the_double_refuses_what_the_schemas_do_not_allow(github):
    number = github.open_issue()
    wrong = (
        lambda: github.forge.client.get(f"/repos/{github.repo}/issues", state="open", limit=5),
        lambda: github.forge.client.send("PATCH", f"/repos/{github.repo}/issues/{number}", {"state": "shut"}),
        lambda: github.forge.client.send("POST", f"{github.url}/api/graphql", {"query": "{ viewer { nick } }"}),
    )
    for request in wrong:
        with pytest.raises(ForgeRefused, match="breaks the contract"):
            request()
    github.double.state.issues[number]["invented"] = True
    with pytest.raises(ForgeRefused, match="breaks the contract"):
        github.forge.issue(number)
    github.double.breaches.clear()
