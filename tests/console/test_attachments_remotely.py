"""Attachments through the API, `--remote` and the task's page."""

from base64 import b64encode

from tests.support.images import png


def test_files_and_a_task_files_images_travel_with_remote(machine, client):
    large = png(700)
    (machine.home / "task.md").write_text("Fix ![](shot.png), as at https://example.com/?a=<b>")
    (machine.home / "shot.png").write_bytes(large)
    (machine.home / "a.log").write_text("log")
    machine.monkeypatch.setenv("AGENT_FLOW_REMOTE_TOKEN", client.headers["Authorization"].split()[1])
    machine.monkeypatch.chdir(machine.home)

    machine.do("--remote", client.base_url, "add", "--file", "task.md")
    shot, log = machine.do("--remote", client.base_url, "attach", 1, "a.log")["attachments"]

    assert client.get(f"/api/tasks/{shot['task']}/artifacts/{shot['artifact']}").content == large
    page = client.get("/tasks/1").text
    assert f'tasks/1/artifacts/{log["artifact"]}"' in page
    assert "<code>https://example.com/?a=</code>" in page


def test_the_api_takes_base64_within_the_limits(client):
    def upload(content):
        return {"attachments": [{"name": "../a.log", "content": content}]}

    added = client.post("/api/tasks", json={"text": "A task", **upload("bG9n")})
    assert [(each["name"], each["size"]) for each in added.json()["attachments"]] == [("a.log", 3)]
    too_large = b64encode(bytes(10 * 2**20 + 1)).decode()
    for content, status, words in (
        ("plain text!", 400, "not base64"),
        ("", 400, "at least 1"),
        (too_large, 413, "MiB"),
    ):
        refused = client.post("/api/tasks/1/attach", json=upload(content))
        assert refused.status_code == status
        assert words in refused.json()["error"]["message"]
