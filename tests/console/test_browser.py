"""The console as an operator uses it: Chromium, against a real daemon."""

import re

from playwright.sync_api import expect

from tests.console.browsing import answer, check_access, sign_in
from tests.support.world import blocker, rejecting

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script><b id=planted>"


def test_a_task_is_added_followed_live_and_approved_without_a_reload(page, served):
    served.script(implementer=[{"wait_for": "go", "raw": 'Thinking\n{"status": "ready_for_review", "summary": "Hi."}'}])
    served.configure(gate="true")
    served.start()
    sign_in(page, served)
    expect(page.locator("#inbox")).to_contain_text("Nothing needs you")

    page.keyboard.press("c")
    page.keyboard.type("Improve the greeting\n\n## Acceptance criteria\n- [ ] It says hello")
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator("#column-in_progress")).to_contain_text("Improve the greeting")
    watcher = page.context.new_page()
    watcher.goto(f"{served.url}/tasks/1")
    expect(watcher.locator("#log")).to_contain_text("working")
    (served.stage / "go").touch()
    expect(watcher.locator("#log")).to_contain_text("Thinking")
    expect(watcher.locator("#diff .line.added")).to_contain_text("hello, round 1")
    watcher.close()

    expect(page.locator("#inbox")).to_contain_text("The reviewers approve")
    expect(page).to_have_title("(1) Inbox · repo")
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    page.wait_for_url("**/tasks/1")
    expect(page.locator("#criteria li.yes")).to_contain_text("It says hello")
    expect(page.locator("#gates")).to_contain_text("tests passed")
    expect(page.locator("#commit-message")).to_contain_text("Improve the greeting")
    page.keyboard.press("a")
    page.get_by_label("The commit's message").fill("Say hello")
    page.keyboard.press("Control+Enter")

    expect(page.locator("#decision")).to_contain_text("Merged into main")
    assert served.git("log", "-1", "--format=%s", "main") == "Say hello"
    expect(page.locator("#timeline")).to_contain_text("Operator approved")
    assert served.git("show", "main:greeting.txt") == "hello, round 1"


def test_rework_and_then_a_stale_approval_is_refused_and_the_switch_shows_what_is_new(page, served):
    served.script(implementer=[{"write": {name: "text\n"}} for name in ("first.txt", "second.txt", "third.txt")])
    served.start()
    served.run()
    sign_in(page, served, "/tasks/1")

    answer(page, "r", "Add a second file")
    expect(page.locator("#diff")).to_contain_text("second.txt")
    expect(page.locator("#decision")).to_contain_text("Approve")
    with page.expect_response("**/seen"):
        page.reload()
    assert "Add a second file" in served.calls("implementer")[1].prompt

    page.keyboard.press("a")
    served.do("rework", 1, "-m", "And a third")
    newer = served.until_task(round=3, waiting_for="approval")["head"]
    expect(page.locator("#moved")).to_be_visible()
    page.locator("#asking").get_by_role("button", name="Approve").click()
    expect(page.locator("#asking .problem")).to_contain_text(f"Task 1 is at {newer[:12]}")
    expect(page.locator("#diff")).not_to_contain_text("third.txt")
    assert served.do("show", 1)["waiting_for"] == "approval"

    page.keyboard.press("Escape")
    page.get_by_role("link", name="Show what changed").click()
    expect(page.locator("#diff .file summary code")).to_have_text(["third.txt"])
    page.wait_for_url("**?since=1")
    page.keyboard.press("s")
    expect(page.locator("#diff .file summary code")).to_have_text(["first.txt", "second.txt", "third.txt"])


def test_a_question_is_answered_and_a_dispute_is_settled_from_both_its_sides(page, served):
    asked = f"{'Some background. ' * 100}\n\n**Formal** or casual?\n\nA) Formal\nB) Casual"
    question = {"reply": {"status": "needs_human", "question": asked}}
    dispute = {"write": {}, "reply": {"disputes": [{"finding": "F1", "evidence": "Nobody asked for a name."}]}}
    served.script(implementer=[question, {}, dispute], reviewer=[rejecting(), {"prior": "still_present"}])
    served.start()
    served.run(code=3)
    sign_in(page, served, "/tasks/1")

    expect(page.locator("#question strong")).to_have_text("Formal")
    page.get_by_role("button", name="B) Casual").click()
    for part in (page.locator("#asking .context").get_by_text("or casual?"), page.locator("#asking textarea")):
        expect(part).to_be_in_viewport(ratio=1)
    check_access(page)
    page.keyboard.type(", please")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#decision .against")).to_contain_text("Nobody asked for a name.")
    expect(page.locator("#decision .for")).to_contain_text("Seen: The greeting has no name in it.")
    expect(page.locator("#rounds tbody td")).to_have_text(["", "raised", "disputed"])
    expect(page.locator("#rounds")).to_contain_text("not converging")
    expect(page.locator(".line.added:has(+ #line-F1)")).to_contain_text("hello, round 2")
    assert "B) Casual, please" in served.calls("implementer")[1].prompt

    answer(page, "d", "No name is wanted")
    expect(page.locator("#decision h2")).to_contain_text("Approve")
    assert served.do("show", 1)["findings"][0]["state"] == "dismissed"


def test_a_veto_window_is_held_and_a_task_cancelled_on_a_phone(page, served):
    served.configure('[merge]\npolicy = "auto"\n[budget]\nday_usd = 9', gate="true")
    served.start()
    served.do("add", "Improve the greeting")
    served.until_task(waiting_for="veto")
    page.set_viewport_size({"width": 360, "height": 740})
    sign_in(page, served)
    expect(page.locator("#spend")).to_contain_text("of $9.00")
    expect(page.locator("#inbox")).to_contain_text(re.compile(r"Merges by itself in \d+ min"))

    page.get_by_role("button", name="Pause").click()
    page.locator("#pausing").get_by_role("button", name="Pause").click()
    expect(page.locator("#inbox")).to_contain_text("It does not merge by itself, because the daemon is paused")
    page.locator("#banners .banner", has_text="Everything is paused").get_by_role("button").click()
    expect(page.locator("#banners")).to_be_empty()
    page.locator("#waiting-1").click()
    page.wait_for_url("**/tasks/1")
    page.get_by_role("button", name="Hold").click()
    expect(page.locator("#decision")).to_contain_text("because Operator put it on hold")
    page.get_by_role("button", name="Cancel task").click()
    page.locator("#asking").get_by_role("button", name="Cancel task").click()
    expect(page.locator("#decision")).to_contain_text("Cancelled.")

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    page.wait_for_load_state()
    check_access(page)
    page.goto(served.entrance["sign_in_url"])
    expect(page.locator(".problem")).to_contain_text("used up")


def test_markup_is_shown_as_text_and_every_page_fits_a_phone_and_passes_axe(page, served):
    name, long = "<i id=planted>.html", "w" * 300
    reply = {"summary": MARKUP, "criteria": [{"id": "C1", "tests": [f"{MARKUP}{long}"]}]}
    served.configure("[evidence]", gate="true")
    served.script(
        implementer=[{"write": {name: f"{MARKUP}\n\u202e{long}\n"}, "reply": reply}],
        reviewer=[rejecting(blocker(f"\"'{MARKUP}{long}", file=name, category="SPEC_ERROR"))],
    )
    served.start()
    served.run(f"{MARKUP} {long[:40]}", code=3)
    page.set_viewport_size({"width": 360, "height": 740})
    sign_in(page, served)

    for path in ("/figures", "/queue", "/rules", "/", "/tasks", "/tasks/1/artifacts/issue.md", "/tasks/1"):
        page.goto(served.url + path)
        check_access(page)
        assert page.locator("#planted, main img, main script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
        assert path in ("/figures", "/queue", "/rules") or MARKUP in page.locator("main").inner_text()
    for part in ("h1", "#asked-F1 .issue", "#line-F1 .issue", "#log", "#criteria .results"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    expect(page.locator(".line.added code")).to_have_text([MARKUP, f"\\u202e{long}"])
    page.locator("#experiments").get_by_role("link", name=f"{name}:1-2").click()
    expect(page.locator(".line.unchecked + .unchecked-reason")).to_be_in_viewport()
    page.keyboard.press("d")
    expect(page.locator("#asking .note")).to_contain_text(MARKUP)

    page.keyboard.press("Escape")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    check_access(page)


def test_a_long_diff_comes_as_it_is_scrolled_to_but_its_findings_come_at_once(page, served):
    lines = [f"value_{number} = '<b id=planted>'" for number in range(1, 3001)]
    served.configure("[review]\ngroup_lines = 5000")
    served.script(
        implementer=[{"write": {"long.py": "\n".join(lines) + "\n"}}],
        reviewer=[{"findings": [blocker(severity="warning", file="long.py", line=1700)]}],
    )
    served.start()
    served.run()
    sign_in(page, served, "/tasks/1")

    expect(page.locator(".line:has(+ #line-F1) code")).to_have_text(lines[1699])
    assert page.locator(".line").count() < 1500
    page.locator("footer").scroll_into_view_if_needed()
    expect(page.locator(".line code").last).to_have_text(lines[-1])
    assert page.locator(".line").last.locator(".string").count() > 0
    assert page.locator("#planted").count() == 0

    line = page.locator(".line").last
    line.scroll_into_view_if_needed()
    place = line.bounding_box()["y"]
    served.do("pause")
    served.do("dismiss", 1, "F1", "-m", "It is fine")
    expect(page.locator("#banners")).to_contain_text("Everything is paused")
    expect(page.locator("#line-F1")).to_contain_text("dismissed")
    assert abs(line.bounding_box()["y"] - place) < 2, "the page has grown above the line, which must stay in place"

    served.daemon.kill()
    expect(page.locator("#offline")).to_be_in_viewport()
