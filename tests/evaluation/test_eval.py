"""`eval`, with scripted reviewers whose right scores are known."""

import json
import signal

from tests.support.world import blocker, rejecting, until

LINES = "".join(f"line {number}\n" for number in range(1, 21))
CHANGE = f"""[before]\n"app.txt" = ""\n"gone.txt" = ""\n[after]\n"app.txt" = '''\n{LINES}'''\n"""
HEAD = 'labelled_by = "person"\nmessage = "Fill it in"\ndeleted = ["gone.txt"]\n'
FAULTY = f"""{HEAD}{CHANGE}
[[defects]]
what = "The secret label"
at = ["app.txt:3"]
[[defects]]
what = "Another"
at = ["app.txt:15-16"]
"""
CLEAN = f"{HEAD}clean = true\n{CHANGE}"


def at(line, **fields):
    return blocker(f"Trouble on line {line}.", file="app.txt", line=line, **fields)


def scores(row, keys):
    return [row[key] for key in keys.split()]


def test_each_reviewer_and_the_panel_are_scored_and_the_repository_is_left_alone(world):
    world.configure(reviewers=("sharp", "noisy", 'name = "rare"\nmin_risk = "critical"'), harness="prices.run = 0.25")
    world.write({"cases/a.toml": FAULTY, "cases/b.toml": CLEAN})
    world.script(
        sharp=[rejecting(at(4), at(15, severity="warning")), {}],
        noisy=[{"raw": "Looks fine!"}, rejecting(at(9)), rejecting(at(1))],
    )
    before = world.git("status", "--porcelain", "--ignored"), world.git("for-each-ref"), world.git("count-objects")

    result = world.do("eval", "cases", "--yes")

    keys = "cases caught noted recall false_blocks clean malformed replies cost_usd"
    sharp, noisy, rare = result["reviewers"]
    assert scores(sharp, keys) == [2, 1, 1, 0.5, 0, 1, 0, 2, 0.5]
    assert scores(noisy, keys) == [2, 0, 0, 0, 1, 1, 1, 3, 0.75]
    assert scores(rare, keys) == [0, 0, 0, None, 0, 0, 0, 0, 0]
    assert scores(result["panel"], keys) == [2, 1, 1, 0.5, 1, 1, 1, 5, 1.25]
    assert result["panel"]["seconds"] > sharp["seconds"] > 0
    assert {f["line"]: f["matches"] for f in result["cases"][0]["findings"]} == {4: True, 15: True, 9: False}
    assert before == (
        world.git("status", "--porcelain", "--ignored"),
        world.git("for-each-ref"),
        world.git("count-objects"),
    )
    assert world.do("apply-review", code=2)["error"]["code"] == "no_review"
    assert not list((world.state / "eval").iterdir())


def test_the_list_of_cases_gives_away_no_defect(machine):
    machine.write({"cases/a.toml": FAULTY, "cases/b.toml": CLEAN})

    text, document = machine.flow("eval", "cases", "--list").out, machine.do("eval", "cases", "--list")

    assert "2 cases (1 clean) with 2 known defects" in text
    assert text.count("clean") == 1
    assert "The secret label" not in text + json.dumps(document)


def test_a_failure_is_no_pass_and_a_refuted_finding_counts_only_for_its_reviewer(world):
    world.configure("[review]\nverify = true")
    world.write({"cases/a.toml": FAULTY, "cases/b.toml": CLEAN})
    refuted = {"reply": {"status": "refuted"}}
    world.script(general=[rejecting(at(3)), {"raw": "Fine."}], verifier=[refuted])

    done = world.flow("eval", "cases", "--yes")

    rows = {line.split()[0]: line.split()[1:-1] for line in done.out.splitlines() if "unknown  " in line}
    assert done.code == 3
    assert rows == {
        "general": ["2", "1/2", "(50%)", "0", "-", "3/4", "1", "unknown"],
        "(panel)": ["2", "0/2", "(0%)", "1", "-", "3/4", "1", "unknown"],
    }
    assert "a, by the verifier: The secret label" in done.out


def test_reviewers_get_the_change_and_the_operators_prompts_but_no_label_or_later_commit(world):
    base = world.git("rev-parse", "HEAD")
    head = world.commit({"greeting.txt": "helo\n"})
    world.commit({"greeting.txt": "the later fix\n"})
    case = f'labelled_by = "person"\nmessage = "Say hello"\nbase = "{base}"\nhead = "{head}"\n'
    shared = world.folder / "shared"
    (shared / "cases").mkdir(parents=True)
    (shared / "cases/telltale.toml").write_text(f'{case}[[defects]]\nwhat = "The secret label"\nat = ["greeting.txt"]')
    (shared / "notes.txt").write_text("readable\n")
    world.configure(sandbox=f'read = ["{shared}"]')
    world.write({".agent-flow-roles/reviewer.extra.md": "Mind the spelling."})
    look = f"cat {shared}/notes.txt {shared}/cases/*; git cat-file --batch-all-objects --batch"
    world.script(general=[rejecting(sh=look)])

    assert world.do("eval", shared / "cases", "--yes")["panel"]["recall"] == 1

    (call,) = world.calls()
    seen = json.dumps(vars(call))
    assert all(text in seen for text in ("readable", "+helo", "Say hello", "Mind the spelling."))
    assert "helo" in call.output
    assert not [text for text in ("telltale", "secret label", "later fix") if text in seen]


def test_the_days_budget_stops_it_and_the_same_command_pays_only_for_the_rest(world):
    world.configure("[budget]\nday_usd = 1", harness="prices.run = 1")
    world.write({"cases/a.toml": FAULTY, "cases/b.toml": CLEAN})
    world.script(general=[rejecting(at(9)), {}])

    first = world.do("eval", "cases", "--yes", code=3)

    assert ("budget.day_usd" in first["error"]["message"], first["not_run"]) == (True, ["b"])
    assert scores(first["panel"], "cases caught incomplete") == [1, 0, 0]
    world.configure(harness="prices.run = 1")
    world.write({"cases/a.toml": FAULTY.replace("app.txt:3", "app.txt:9")})
    assert world.do("eval", "cases", "--list")["answered"] == ["a"]
    assert world.do("eval", "cases", "--list", "--fresh")["answered"] == []
    assert scores(world.do("eval", "cases", "--yes")["panel"], "cases caught cost_usd") == [2, 1, 2]
    assert len(world.calls()) == 2
    assert world.do("eval", "cases", "--list")["answered"] == []


def test_after_a_kill_the_running_reviewer_is_rejoined(world):
    world.write({"a.toml": FAULTY})
    world.script(general=[rejecting(at(3), wait_for="go")])
    child = world.spawn("eval", "a.toml", "--yes")
    until(world.calls)
    try:
        assert world.do("eval", "a.toml", "--yes", code=2)["error"]["code"] == "already_running"
        child.send_signal(signal.SIGKILL)
        child.wait()
    finally:
        (world.stage / "go").touch()

    assert scores(world.do("eval", "a.toml", "--yes")["panel"], "caught replies") == [1, 1]
    assert len(world.calls()) == 1


def test_it_says_what_it_would_pay_for_and_runs_nothing_unasked(machine):
    machine.configure(reviewers=None)

    done = machine.flow("eval", "--case", "rust-*,c-leak-on-error")

    assert (done.code, machine.calls()) == (2, [])
    assert "3 cases (1 clean; 3 model-labelled) with 2 known defects" in done.out
    assert "pays for 9 agent runs" in done.out
    assert "--yes" in done.err
    assert machine.do("eval", "--case", "cobol", code=2)["error"]["code"] == "no_such_case"
