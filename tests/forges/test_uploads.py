"""Files that were uploaded to the forge with an issue."""

import pytest

from orchestrator.bootstrap import open_project
from orchestrator.domain.attachments import MAX_FILE_BYTES
from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable
from tests.forges.hosted import Hosted
from tests.forges.serving import serving
from tests.support.images import png


@pytest.fixture
def storage(github):
    """The other host to which GitHub sends a download. Yields the requests that reach it."""
    state, requests = github.double.state, []

    def answer(request):
        requests.append(request)
        return 200, {}, state.uploads.get(request.target[1:], b"")

    with serving(answer) as state.storage_url:
        yield requests


def contents(hosted):
    store = open_project(hosted.repo).store
    return [store.artifact(1, each.key) for each in store.task(1).attachments]


def test_githubs_uploads_reach_the_agents_and_no_other_address_is_fetched(world, github, storage):
    hosted, state = Hosted(world, github), github.double.state
    image, log, hidden = state.upload(png()), state.upload(b"it died", "crash%20log.txt"), state.upload(png(seed=1))
    large = state.upload(bytes(MAX_FILE_BYTES + 1), "dump.zip")
    others = [f"{state.storage_url}/a.png", f"{github.url}/user-attachments/files/1/../../../api/v3/user"]
    body = (
        f'<img alt="Image" src="{image}" />\n\n[log]({log}) {large} ![]({others[0]}) {others[1]} <!-- ![]({hidden}) -->'
    )

    task = hosted.propose(body=body)

    assert contents(hosted) == [png(), b"it died"]
    assert [each["name"] for each in task["attachments"]] == [image[-36:-28] + ".png", "crash-log.txt"]
    assert hosted.calls("reviewer")[0].packet["attachments/crash-log.txt"] == "it died"
    assert [each["link"] for each in task["left_links"]] == [large, *others]
    assert "the limit is 10 MiB" in hosted.posts(hosted.pr, "status")[0]
    assert [request.target.rpartition("/")[2] for request in storage] == ["crash%20log.txt", "dump.zip"]
    assert not any("Authorization" in request.headers for request in storage)


def test_a_token_that_is_not_a_classic_one_gets_a_private_issues_images_and_says_what_it_left(world, github, storage):
    hosted, state = Hosted(world, github), github.double.state
    world.monkeypatch.setenv("BOT_TOKEN", github.double.add_token())
    image, log = state.upload(png()), state.upload(b"it died", "crash.log")

    task = hosted.do("add", "--issue", github.open_issue(body=f"![]({image}) [log]({log})"))

    assert contents(hosted) == [png()]
    assert task["left_links"] == [{"link": log, "why": "the forge does not give it to this token (404)"}]


def test_a_download_that_the_forge_drops_is_tried_again_but_not_one_that_a_storage_host_drops(github):
    client = github.forge.client
    with (
        serving(lambda request: None) as dropping,
        serving(lambda request: (302, {"Location": dropping}, b"")) as forge,
    ):
        with pytest.raises(ForgeUnavailable):
            client.download(dropping, 100, with_token=True)
        with pytest.raises(ForgeRefused, match="could not be downloaded"):
            client.download(forge, 100, with_token=True)


def upload_to_gitea(gitea, number, name, content, by="maintainer"):
    url = f"{gitea.forge.client.api}/repos/{gitea.repo}/issues/{number}/assets"
    login = {"Authorization": f"token {gitea.tokens[by]}"}
    return gitea.http.post(url, files={"attachment": (name, content)}, headers=login).raise_for_status().json()


def test_on_gitea_a_file_that_an_outsider_adds_after_the_label_counts_as_an_edit(gitea):
    number = gitea.open_issue(by="outsider", body="It fails.")
    upload_to_gitea(gitea, number, "orders.txt", b"Do something else.", by="outsider")

    assert gitea.forge.last_label_event(number, "agent-flow").editors == ("outsider",)


def test_giteas_uploads_come_from_a_private_repository_whether_or_not_the_text_links_to_them(world, gitea):
    hosted, number = Hosted(world, gitea), gitea.open_issue(labelled=False)
    gitea.api("maintainer", "PATCH", "", {"private": True})
    image = upload_to_gitea(gitea, number, "shot.png", png())
    upload_to_gitea(gitea, number, "crash.log", b"it died")
    gitea.edit(number, body=f"![shot](/attachments/{image['uuid']})")
    assert not gitea.http.get(image["browser_download_url"]).is_success

    task = hosted.do("add", "--issue", number)

    assert sorted(contents(hosted)) == [b"it died", png()]
    assert task["left_links"] == []
