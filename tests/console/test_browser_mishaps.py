"""Pages that are left open while things change or fail, and what is typed into them."""

import signal

from playwright.sync_api import expect

from tests.console.browsing import answer, check_access, sign_in
from tests.forges.hosted import Hosted
from tests.support.world import OWN_FILE, blocker, until

UNCONFINED = 'backend = "none"'


def comment(page, line, text):
    page.locator(".line", has_text=line).locator("i").last.click()
    page.keyboard.type(text)


def test_comments_outlast_a_reload_and_an_outdated_page_keeps_its_commit_and_tells_the_truth(page, served):
    served.configure(sandbox=UNCONFINED)
    nit = blocker("Too plain.", severity="nit")
    served.script(implementer=[{}, {"write": {"new.txt": "unseen\n"}}, {}], reviewer=[{}, {"findings": [nit]}])
    served.start()
    served.run()
    sign_in(page, served, "/tasks/1")

    comment(page, "hello, round 1", "Add a name, x or r")
    comment(page, "hi", "Why drop this?")
    page.reload()
    expect(page.locator(".line.added + .draft textarea")).to_have_value("Add a name, x or r")
    expect(page.locator(".line.removed + .draft textarea")).to_have_value("Why drop this?")
    check_access(page)
    page.locator("#comments").get_by_role("button", name="Send back").click()
    page.keyboard.press("Control+Enter")
    expect(page.locator("#decision h2")).to_contain_text(
        served.until_task(round=2, waiting_for="approval")["head"][:12]
    )
    expect(page.locator("#findings")).to_contain_text("Operator raised it in round 1")
    expect(page.locator(".draft")).to_have_count(0)

    comment(page, "unseen", "Not sent yet")
    page.locator("#line-F3").get_by_role("button", name="Dismiss").click()
    served.do("rework", 1, "-m", "By a colleague")
    served.until_task(round=3, waiting_for="approval")
    page.keyboard.type("It is fine")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#asking .problem")).to_contain_text("is no longer at")
    page.keyboard.press("Escape")
    served.do("approve", 1)
    expect(page.locator("#moved")).to_contain_text("Merged into main")
    expect(page.locator("#state")).to_have_text("done")
    expect(page.locator("#decision")).to_be_hidden()
    expect(page.locator("#diff")).not_to_contain_text("hello, round 3")

    page.get_by_role("link", name="Show what changed").click()
    expect(page.locator("#diff .line.added code")).to_have_text(["hello, round 3", "unseen"])
    expect(page.locator(".draft")).to_contain_text("on an earlier commit")


def test_a_lost_reply_an_ended_session_and_a_silent_daemon_lose_nothing_and_are_told(page, served):
    served.do("pause")
    served.start()
    page.clock.install()
    sign_in(page, served, "/queue")

    page.route("**/api/tasks", lambda route: (route.fetch(), route.abort()), times=1)
    page.keyboard.press("c")
    page.keyboard.type("First")
    page.locator("#adding [type=file]").set_input_files({"name": "a.log", "mimeType": "", "buffer": b"It broke."})
    page.keyboard.press("Control+Enter")
    expect(page.locator("#adding .problem")).to_contain_text("did not answer")
    page.locator("#adding").get_by_role("button", name="Add").click()
    expect(page.locator("#toast")).to_have_text("Task 1 is queued.")

    page.keyboard.press("c")
    page.keyboard.type("Second")
    served.do("operator", "revoke", served.api.get("/api/status").json()["you"])
    token = served.do("console")["token"]
    served.api.headers["Authorization"] = f"Bearer {token}"
    page.keyboard.press("Control+Enter")
    expect(page.locator("#adding .problem")).to_contain_text("Your session has ended")
    page.keyboard.press("Escape")
    with page.expect_navigation():  # Until the page has loaded, since a button does nothing before its script has.
        page.get_by_role("button", name="Sign in again").click()
    page.get_by_label("Token").fill(token)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    page.get_by_role("button", name="Add a task").click()
    expect(page.locator("#adding textarea")).to_have_value("Second")
    page.keyboard.press("Control+Enter")
    page.get_by_role("button", name="Start task 2 first").click()
    expect(page.locator("#start-queue .title")).to_have_text(["Second #2", "First #1"])
    expect(page.get_by_role("button", name="Start task 2 first")).to_be_focused()

    page.goto(f"{served.url}/tasks/1")
    page.keyboard.press("e")
    page.locator("#editing textarea").fill("First, reworded")
    page.keyboard.press("Control+Enter")
    expect(page.locator("h1")).to_contain_text("First, reworded")
    page.get_by_role("button", name="Attach").click()
    page.locator("#attaching [type=file]").set_input_files({"name": "b.log", "mimeType": "", "buffer": b"Again."})
    page.keyboard.press("Control+Enter")
    expect(page.locator("#attachments a")).to_have_text(["a.log", "b.log"])
    page.locator("#brief summary").click()
    served.api.post("/api/tasks/1/edit", json={"text": "First, once more"}).raise_for_status()
    expect(page.locator("#brief p")).to_have_text("First, once more")
    expect(page.locator("#brief p")).to_be_visible()
    expect(page.locator("#brief summary")).to_be_focused()

    page.goto(f"{served.url}/figures")
    served.do("cancel", 2)
    expect(page.locator("#outcomes")).to_contain_text("cancelled (1)")
    served.daemon.send_signal(signal.SIGSTOP)
    until(lambda: page.clock.run_for(5000) or page.locator("#offline").is_visible())
    served.daemon.send_signal(signal.SIGCONT)
    expect(page.locator("#offline")).to_be_hidden()


def test_a_forges_tasks_are_decided_in_the_browser_and_a_providers_pause_is_lifted(page, served, github):
    hosted = Hosted(served.world, github)
    hosted.configure("[limits]\nparallel = 1", poll="1s")
    limit = {"write": {}, "raw": "You've hit your usage limit. Try again at 2099-01-02T03:04Z."}
    served.script(implementer=[limit, OWN_FILE])
    for title in ("One", "Two"):
        github.open_issue(title)
    served.start()
    sign_in(page, served)

    expect(page.locator("#banners")).to_contain_text("scripted is paused: ")
    expect(page.locator("#banners")).to_contain_text("Next try in")
    expect(page.locator("#card-1")).to_contain_text("waits for provider")
    page.get_by_role("button", name="Unpause").click()
    expect(page.locator("input.pick")).to_have_count(2)
    page.get_by_label("Approve task 1 with the others").check()
    check_access(page)

    other = page.context.new_page()
    other.goto(f"{served.url}/tasks/1")
    pull = other.get_by_role("link", name="pull request").inner_text().split()[2]
    answer(other, "r", "Once more")
    expect(other.locator("#asking")).to_be_hidden()  # Closing the tab sooner could lose the request.
    other.close()
    newer = served.until_task(round=2, waiting_for="approval")["head"]
    expect(page.locator(f"#pick-1-{newer}")).not_to_be_checked()

    page.get_by_role("button", name="Approve several").click()
    expect(page.locator("#asking li")).to_have_count(2)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#column-done .card")).to_have_count(2)
    assert (hosted.on_base("task-1.txt"), hosted.on_base("task-2.txt")) == ("2", "1")
    assert github.forge.pull(int(pull)).state == "merged"
