"""Files that come with a task: how they are taken in, and that every agent gets them."""

import os

import pytest

from orchestrator.bootstrap import open_project
from orchestrator.domain.attachments import MAX_FILE_BYTES, Attachment, NewFile
from orchestrator.domain.links import links_in
from orchestrator.supervisor import drop_folder
from tests.support.images import png

PARTS = [{"title": title, "text": "Add a file.", "criteria": ["It is there"]} for title in ("One", "Two")]


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [folder / name for name in files]


def names(task):
    return [attachment["name"] for attachment in task["attachments"]]


def left(task):
    return [each["link"] for each in task["left_links"]]


def test_every_agent_of_every_part_gets_the_files_as_they_were_when_attached(world):
    world.configure("[planner]")
    world.script(**{"planner 1": [{"reply": {"status": "split", "parts": PARTS}}]})
    world.monkeypatch.setenv("SHOP_TOKEN", "a-made-up-secret-value")
    log, later = save(world.home, {"crash.log": "died with a-made-up-secret-value", "later.txt": "more"})
    world.do("add", "Fix the crash, as at https://tracker.example/7.", "--attach", log)
    log.unlink()
    world.git("clean", "-fdxq", "-e", "agent-flow.toml")

    world.do("resume", 1, code=3)
    world.do("resolve", 1, "accept")
    world.do("cancel", 3)
    world.do("attach", 1, later)
    part = world.do("resume", 2)

    assert (names(part), left(part)) == (["crash.log", "later.txt"], ["https://tracker.example/7"])
    assert {call.role for call in world.calls()} == {"planner", "implementer", "reviewer"}
    for call in world.calls():
        assert call.packet["attachments/crash.log"] == "died with [secret]"
        assert f"{call.env['AGENT_FLOW_PACKET']}/attachments/crash.log" in call.prompt
        assert "were not fetched" in call.prompt
    assert world.calls("reviewer")[0].packet["attachments/later.txt"] == "more"
    assert world.do("attach", 3, later, code=1)["error"]["code"] == "not_applicable"
    assert world.do("audit", "verify")["ok"]


@pytest.mark.one_machine
def test_a_task_file_brings_the_images_in_its_own_folder_and_says_which_it_left(machine):
    secret = save(machine.home, {"secret.png": png(seed=9)})[0]
    outside = ["../secret.png", str(secret), "link.png", "missing.png", "https://example.com/a.png"]
    text = "# Fix it\n![](<Screen Shot.png>) <img width=3 src='shots/a.png'> ![](shots\\b.PNG) ![](./shots/a.png)\n"
    text += "`![](code.png)` [notes](notes.txt)\n" + "".join(f"![]({link})\n" for link in outside)
    images = {name: png(seed=n) for n, name in enumerate(("Screen Shot.png", "shots/a.png", "shots/b.PNG", "code.png"))}
    file = save(machine.home / "task", {"task.md": text, "notes.txt": "private", **images})[0]
    file.with_name("link.png").symlink_to(secret)

    task = machine.do("add", "--file", file)

    assert names(task) == ["Screen-Shot.png", "a.png", "b.png"]
    assert left(task) == outside
    shown = machine.flow("show", 1).out
    assert "Screen-Shot.png" in shown
    assert "missing.png: there is no such image" in shown
    edited = machine.do("edit", 1, "Fix it: ![](shots/a.png), as at https://example.com/new")
    assert (names(edited), left(edited)) == (names(task), ["https://example.com/new"])
    save(file.parent, {"task.md": "Fix it: ![](shots/a.png) ![](missing.png?raw=true)", "missing.png": png(seed=7)})
    assert machine.do("edit", 1, "--file", file, "--manual", "C9", code=2)
    assert names(machine.do("show", 1)) == names(task)
    edited = machine.do("edit", 1, "--file", file)
    assert (names(edited), left(edited)) == ([*names(task), "missing.png"], [])


@pytest.mark.one_machine
def test_a_dropped_file_waits_for_its_images_and_is_refused_if_one_is_too_large(machine):
    project = open_project(machine.repo)
    inbox = drop_folder.inbox(project)
    files = {"a.md": "See ![](a.png)", "a.png": png(), "b.md": "See ![](b.png)", "b.png": b"x" * (MAX_FILE_BYTES + 1)}
    save(inbox, files)
    fresh = {"a.png"}
    machine.monkeypatch.setattr(drop_folder, "_is_fresh", lambda path: path.name in fresh)

    assert drop_folder.scan(project)
    assert project.store.tasks() == []
    assert "the limit is 10 MiB" in next(inbox.glob("refused/*b.why.txt")).read_text()
    fresh.clear()
    assert not drop_folder.scan(project)
    [attachment] = project.store.task(1).attachments
    assert project.store.artifact(1, attachment.key) == png()


@pytest.mark.one_machine
@pytest.mark.parametrize(
    ("sizes", "words"),
    [([0], "is empty"), ([MAX_FILE_BYTES + 1], "10 MiB"), ([1] * 21, "20 attachments"), ([9 << 20] * 3, "25 MiB")],
)
def test_files_past_a_limit_add_no_task(machine, sizes, words):
    paths = save(machine.home, {f"{number}.log": b"x" * size for number, size in enumerate(sizes)})

    error = machine.do("add", "A task", *(f"--attach={path}" for path in paths), code=2)["error"]

    assert words in error["message"]
    assert machine.do("status")["tasks"] == []


@pytest.mark.one_machine
def test_the_limits_count_what_a_task_has_and_no_file_replaces_another(machine):
    first, second, *more = save(machine.home, {f"{number}/out.log": str(number) for number in range(21)})
    machine.do("add", "A task", "--attach", first)

    assert names(machine.do("attach", 1, first, second)) == ["out.log", "out-2.log"]
    assert "20 attachments" in machine.do("attach", 1, *more, code=2)["error"]["message"]
    assert "Is a directory" in machine.do("attach", 1, first.parent, code=2)["error"]["message"]
    assert len(machine.do("show", 1)["attachments"]) == 2


@pytest.mark.parametrize(
    ("name", "content", "safe"),
    [
        ("../../.ssh/config", b"x", "config"),
        ("C:\\shots\\a $(b)\n.txt", b"x", "a-b-.txt"),
        ("..", b"x", "file"),
        (os.fsdecode(b"caf\xe9.log"), b"x", "caf-.log"),
        ("Снимок экрана.PNG", png(), "Снимок-экрана.png"),
        ("photo.png", b"\xff\xd8\xff\xe0", "photo.jpg"),
        ("broken.png", b"<html>", "broken.png.bin"),
        ("x" * 300 + ".log", b"x", "x" * 50 + ".log"),
    ],
    ids=range(8),
)
def test_a_name_is_made_safe_and_tells_an_images_true_type(name, content, safe):
    assert Attachment.of(NewFile(name, content)).name == safe


def test_links_are_found_in_each_form_and_not_in_code():
    text = "![a][r] (see https://x.example/a_b_c.) <https://x.example/2> [https://shown.example](https://x.example/3)\n"
    text += '\n<p><img\nsrc="https://x.example/4?a&amp;b"></p>\n\n```\nhttps://code.example\n```\n\n[r]: r.png "R"'

    assert links_in(text) == ["r.png", *(f"https://x.example/{end}" for end in ("a_b_c", "2", "3", "4?a&b"))]
