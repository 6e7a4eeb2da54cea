"""`site` is an empty repository on each forge in turn; `github` and `gitea` are one each.

With AGENT_FLOW_TEST_GITHUB=owner/name, `site` is that real repository and nothing else: see docs/architecture.md.
"""

import os
import uuid
from contextlib import closing

import pytest

from tests.forges.gitea_server import ACCOUNTS, TOOLS, running_gitea
from tests.forges.github_double import TOKENS, running_double
from tests.forges.github_state import REPO
from tests.forges.hosted import Hosted
from tests.forges.sites import GiteaSite, GitHubSite
from tests.support.world import require

_LIVE = os.environ.get("AGENT_FLOW_TEST_GITHUB")
SITES = ["live_github"] if _LIVE else ["github", "gitea"]
_LIVE_TOKENS = {name: os.environ.get(f"AGENT_FLOW_TEST_{name.upper()}_TOKEN") for name in ACCOUNTS}


@pytest.fixture(scope="session")
def gitea_server():
    require("Gitea (`make forges`)", (TOOLS / "gitea").exists())
    with running_gitea() as server:
        yield server


@pytest.fixture
def gitea(gitea_server):
    url, tokens = gitea_server
    site = GiteaSite(url, f"maintainer/project-{uuid.uuid4().hex[:8]}", tokens).create()
    with closing(site.http):
        yield site


@pytest.fixture
def github(tmp_path):
    require("GitHub's schema (`make forges`)", (TOOLS / "rest.json").exists())
    with running_double(tmp_path / "double") as double:
        site = GitHubSite(double.state.url, REPO, TOKENS)
        site.double = double
        with closing(site.http):
            yield site


@pytest.fixture
def live_github():
    """Each test gets a base branch of its own, and closes what is open when it ends."""
    assert all(_LIVE_TOKENS.values()), "set AGENT_FLOW_TEST_{MAINTAINER,BOT,OUTSIDER}_TOKEN"
    site = GitHubSite("https://github.com", _LIVE, _LIVE_TOKENS, base=f"test-{uuid.uuid4().hex[:8]}")
    with closing(site.http):
        yield site
        for issue in site.api("maintainer", "GET", "/issues?state=open&per_page=100"):
            site.edit(issue["number"], state="closed")
        for ref in site.api("maintainer", "GET", "/git/matching-refs/heads/agent/"):
            site.api("maintainer", "DELETE", f"/git/{ref['ref']}")


@pytest.fixture(params=SITES)
def site(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def hosted(world, site):
    return Hosted(world, site)
