"""Reaching the forge: where it is, which token it gets, and a repository that has been renamed."""

import shutil
import ssl
import subprocess
import time

import pytest

from orchestrator import clock
from orchestrator.bootstrap import open_project
from orchestrator.config.forge import ForgeConfig
from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable, SetupError
from orchestrator.forges.connect import locate
from orchestrator.forges.github import GitHub
from orchestrator.forges.models import Address
from orchestrator.forges.tokens import find_token
from orchestrator.workspace.remotes import Remote
from orchestrator.workspace.repository import Repository
from tests.forges.hosted import Hosted
from tests.forges.serving import serving
from tests.support.world import require

SSH, OPENSSL = shutil.which("ssh"), shutil.which("openssl")
VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


def address(url):
    return Address(kind="github", url=url, repo="team/shop")


def program(world, name, script):
    (world.bin / name).write_text(f"#!/bin/sh\n{script}\n")
    (world.bin / name).chmod(0o755)


# cli/go-gh, pkg/auth/auth.go: tokenForHost.
@pytest.mark.parametrize(
    ("url", "present", "used"),
    [
        ("https://github.com", VARIABLES, "GH_TOKEN"),
        ("https://github.com", VARIABLES[1:], "GITHUB_TOKEN"),
        ("https://github.com", VARIABLES[2:], "gh-for-github.com"),
        ("https://team.ghe.com", VARIABLES, "GH_TOKEN"),
        ("https://git.example", VARIABLES, "GH_ENTERPRISE_TOKEN"),
        ("https://git.example", VARIABLES[3:], "GITHUB_ENTERPRISE_TOKEN"),
        ("https://git.example", VARIABLES[:2], "gh-for-git.example"),
        ("https://workflows.example", VARIABLES[:2], "GITHUB_TOKEN"),
    ],
)
def test_each_kind_of_host_gets_its_own_token(machine, url, present, used):
    program(machine, "gh", 'echo "gh-for-$4"')
    machine.monkeypatch.setenv("GITHUB_SERVER_URL", "https://workflows.example")
    for name in present:
        machine.monkeypatch.setenv(name, name)

    assert find_token(ForgeConfig(), address(url)) == used


# cli/go-gh, pkg/ssh/ssh.go and NormalizeHostname in pkg/auth/auth.go.
def test_the_site_is_found_behind_an_ssh_alias_or_a_subdomain(machine):
    require("ssh", SSH)
    (machine.home / "ssh").write_text("Host work\n HostName ssh.github.com\nHost corp\n HostName git.example\n")
    program(machine, "ssh", f'exec {SSH} -F {machine.home}/ssh "$@"')
    machine.git("remote", "add", "origin", "none")
    apis = {
        "git@work:team/shop.git": "https://api.github.com",
        "ssh://git@corp:2222/team/shop": "https://git.example/api/v3",
        "team@team.ghe.com:team/shop.git": "https://api.team.ghe.com",
        "https://WWW.GitHub.com/team/shop": "https://api.github.com",
    }
    for remote, api in apis.items():
        machine.git("remote", "set-url", "origin", remote)
        found = locate(ForgeConfig(kind="github"), Repository.discover(machine.repo))
        assert (found.repo, GitHub(found, str).client.api) == ("team/shop", api)


def test_a_companys_own_certificate_authority_serves_the_api_and_git(machine, github):
    require("openssl", OPENSSL)
    github.seed(machine.repo)
    key, certificate = machine.home / "key.pem", machine.home / "ca.pem"
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=made-up -addext"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([OPENSSL, *make.split(), "subjectAltName=IP:127.0.0.1", *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    with serving(github.double.answer, tls) as url:
        with pytest.raises(ForgeUnavailable, match="set SSL_CERT_FILE"):
            github.adapter_for("bot", url).settings()
        machine.monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        forge = github.adapter_for("bot", url)

        assert forge.me == "bot"
        remote = Remote(Repository.discover(machine.repo), forge.git_url, github.tokens["bot"])
        assert remote.tip("main") == machine.git("rev-parse", "main")


@pytest.mark.parametrize("site", ["github", pytest.param("gitea", marks=pytest.mark.thorough)], indirect=True)
def test_a_task_goes_on_through_a_rename_and_through_the_change_of_the_remote(hosted, site):
    issue = site.open_issue()
    site.api("maintainer", "PATCH", "", {"name": (name := site.repo.partition("/")[2] + "-2")})
    site.repo = f"maintainer/{name}"
    site.git_url = f"{site.url}/{site.repo}.git"

    task = hosted.serve_until("approval")
    assert site.forge.find_pull(task["branch"]).number == task["source"]["pr"]
    hosted.git("remote", "set-url", "origin", site.git_url)
    assert hosted.do("add", "--issue", issue, code=1)["error"]["code"] == "issue_taken"
    site.review(task["source"]["pr"], "approve")
    hosted.serve_until("done")

    assert hosted.on_base() == "hello, round 1"
    assert len(hosted.calls()) == 2


def test_a_redirect_to_another_host_is_not_followed(machine, github):
    arrived = []
    with (
        serving(arrived.append) as elsewhere,
        serving(lambda request: (307, {"Location": elsewhere + request.target}, b"")) as url,
    ):
        forge = github.adapter_for("bot", url)
        remote = Remote(Repository.discover(machine.repo), forge.git_url, "made-up", forge.find_git_url)
        for call in (lambda: forge.issue(1), lambda: forge.comment(1, "Hello"), lambda: remote.tip("main")):
            with pytest.raises(ForgeRefused, match=r"set forge\.url"):
                call()

    assert arrived == []


def test_a_transferred_issue_counts_as_gone(github):
    """By the REST schema, asking for it redirects to the issue in its new repository."""
    number = github.open_issue()
    github.double.state.issues[number]["repository_url"] = f"{github.url}/api/v3/repos/{github.repo}"
    assert github.forge.issue(number).is_open

    github.double.state.issues[number]["repository_url"] = f"{github.url}/api/v3/repos/team/other"
    with pytest.raises(ForgeRefused, match="transferred to team/other") as refusal:
        github.forge.issue(number)
    assert refusal.value.status == 410


def with_token_command(world, github, command):
    hosted = Hosted(world, github)
    config = world.repo / "agent-flow.toml"
    config.write_text(config.read_text().replace('token_env = "BOT_TOKEN"', f"token_command = '{command}'"))
    return hosted


def test_an_apps_token_takes_an_issue_to_its_merge_and_no_agent_or_file_shows_it(world, github):
    secret = github.double.add_token("flow[bot]")
    (world.home / "token").write_text(secret + "\n")
    hosted = with_token_command(world, github, "cat token")
    hosted.script(implementer=[{"reply": {"summary": f"Found {secret} lying about."}}])

    assert hosted.do("doctor", "--quick")["ok"]
    task = hosted.propose()
    github.review(hosted.pr, "approve")
    hosted.serve_until("done")

    assert hosted.pull()["user"]["login"] == "flow[bot]"
    assert len(hosted.posts(hosted.pr, "status")) == 1
    assert secret not in str([task, hosted.pull(), [call.env for call in hosted.calls()]])


def test_the_token_command_is_run_again_when_its_token_is_refused_or_old(world, github):
    """github/docs, authenticating-as-a-github-app-installation.md: the token expires after an hour."""
    first, second, third = (github.double.add_token("flow[bot]") for _ in range(3))
    with_token_command(world, github, "cat token")
    project, number = open_project(world.repo), github.open_issue()
    (world.home / "token").write_text(first)
    project.forge().issue(number)
    (world.home / "token").write_text(second)
    assert project.remote().token == first

    del github.double.tokens[first]
    project.forge().comment(number, "Once")
    assert [comment.body for comment in github.forge.comments(number)] == ["Once"]

    (world.home / "token").write_text(third)
    world.monkeypatch.setattr(clock, "now", lambda: time.time() + 50 * 60)
    assert project.remote().token == third
    assert "made-up" not in project.secrets().mask(f"{first} {second} {third}")


@pytest.mark.parametrize(
    ("command", "error", "words"),
    [
        ("no-such-program", SetupError, "exited with 127"),
        ("echo Your token is abc", SetupError, "print the token and nothing else"),
        ("true", ForgeUnavailable, "printed no token"),
        ("echo bad key made_up_secret_0123456789 >&2; false", ForgeUnavailable, "exited with 1. bad key …$"),
    ],
)
def test_a_token_command_that_fails_says_how(machine, command, error, words):
    with pytest.raises(error, match=words):
        find_token(ForgeConfig(token_command=command), address("https://github.com"))


@pytest.mark.parametrize(
    ("error", "headers", "waits"),
    [
        ('{"type": "RATE_LIMITED", "message": "Spent"}', {"X-RateLimit-Remaining": "0"}, [1800]),
        ('{"message": "You have exceeded a secondary rate limit"}', {"Retry-After": "90"}, [90]),
        ('{"message": "You have exceeded a secondary rate limit"}', {}, [60, 120, 240]),
    ],
)
def test_a_rate_limit_of_graphql_is_waited_out_as_github_asks(monkeypatch, error, headers, waits):
    """github/docs, "Rate limits and query limits for the GraphQL API": the status is 200."""
    now = 1_000_000
    monkeypatch.setattr(clock, "now", lambda: now)
    reply = 200, headers | {"X-RateLimit-Reset": now + 1800}, f'{{"errors": [{error}]}}'.encode()
    with serving(lambda request: reply) as url:
        forge = GitHub(address(url), lambda: "made-up")
        for wait in waits:
            with pytest.raises(ForgeUnavailable, match="rate limit") as outage:
                forge.comments(1)
            assert outage.value.retry_at == now + wait
            now += wait
