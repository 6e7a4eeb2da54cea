"""What code picks out for a reviewer, in a task's rounds as in `review`."""

import json

import pytest

from orchestrator.config.roles import Roles
from orchestrator.domain.changes import Commit, Edit
from orchestrator.review import patch_chain, rule_files
from orchestrator.review.checklists import checklists_for
from tests.support.world import blocker, rejecting

SAME_ROOT = {"patch_chain": {"same_root": True, "assessment": "Validate it in the writer."}}


def review_of_round(world, number=1):
    return json.loads((world.repo / f".agent-flow/artifacts/task-1/review-r{number}.json").read_text())


@pytest.mark.parametrize(
    ("path", "line", "expected"),
    [
        ("src/useCart.ts", "", ["ui"]),
        ("src/users.ts", "", []),
        ("a.css", "  z-index: 3;", ["ui"]),
        ("android/Main.java", "", ["mobile"]),
        ("main.js", "ipcMain.handle('x')", ["desktop"]),
        ("app/views.py", 'run("DELETE FROM users")', ["api", "data"]),
        ("types.d.ts", "", ["library"]),
        ("src/package/module.py", "x = 1", ["library"]),
        ("libs/one/src/package/inner/module.py", "x = 1", ["library"]),
        ("src/tests/test_module.py", "x = 1", []),
        ("tool", "#!/usr/bin/env python", ["cli"]),
        ("sign.py", "import hmac", ["crypto"]),
        ("author.py", "x = 1", []),
        ("docs/api/crypto.md", "import hmac", []),
    ],
)
def test_checklists_are_chosen_by_path_and_content(tmp_path, path, line, expected):
    assert list(checklists_for([Edit(path, "modified", added=((1, line),))], {}.get)) == expected
    assert all(Roles(tmp_path).prompt(f"domains/{name}").startswith("###") for name in expected)


def test_a_component_is_mobile_too_where_the_project_uses_react_native():
    manifest = {"package.json": '{"dependencies": {"react-native": "1"}}'}

    assert checklists_for([Edit("App.tsx", "added")], manifest.get) == ("ui", "mobile")


@pytest.mark.parametrize(
    ("path", "marker", "content"),
    [
        ("package/inner/module.py", "package/__init__.py", ""),
        ("crates/one/src/parse.rs", "crates/one/src/lib.rs", ""),
        ("src/parse.ts", "package.json", '{"exports": "./index.js"}'),
    ],
)
def test_a_plain_module_is_a_librarys_if_its_package_is_marked_as_one(path, marker, content):
    assert checklists_for([Edit(path, "modified")], {marker: content}.get) == ("library",)
    assert checklists_for([Edit(path, "modified")], {}.get) == ()


def test_ten_rule_files_are_taken_the_most_explicit_first():
    deep = [f"apps/a{n}/rules/x.md" for n in range(9)]
    others = ["vendor/rules/x.md", "a/b/c/rules/x.md", "tests/fixtures/rules/x.md", "README.md"]

    assert rule_files.rules([*deep, *others, "REVIEW.md", ".claude/rules/z.md"]) == [
        ".claude/rules/z.md",
        "REVIEW.md",
        *deep[:8],
    ]


def test_the_file_that_passes_the_cap_is_cut_at_a_section():
    section = b"## Rule\n" + b"word " * 2000 + b"\n"

    (first, _), (second, kept) = rule_files.truncate_to_limit({"a": section, "b": section * 5, "c": b"x" * 2000})

    assert (first.truncated, second.truncated, kept) == (False, True, section * 2)


@pytest.mark.parametrize(
    ("subjects", "expected"),
    [
        (["Fix(auth): a", "feat: b", "HOTFIX: c"], ("fix_cluster", "hotspot")),
        (["guard: a", "fix!: b"], ("fix_cluster",)),
        (["fix: a", "b", "c", "d", "fix: e"], ()),
        (["Fix the typo", "prefix: b", "fixture: c"], ()),
    ],
)
def test_the_signals_of_a_patch_chain(subjects, expected):
    history = [commit for s in subjects for commit in (Commit("fix: elsewhere", ("b",)), Commit(s, ("a",)))]

    assert (
        patch_chain.signals(patch_chain.recent_commits(history, ["a"], of_a_pull=False), ["a"], of_a_pull=False)
        == expected
    )


@pytest.mark.parametrize("same_root", [True, False])
def test_a_patch_chain_is_flagged_only_if_a_reviewer_sees_one_root(world, same_root):
    for number in range(2):
        world.commit({"greeting.txt": f"{number}\n"}, f"fix: guard number {number}")
    world.script(reviewer=[{"reply": {"patch_chain": SAME_ROOT["patch_chain"] | {"same_root": same_root}}}])

    task = world.run()

    assert "fix: guard number 1" in world.calls("reviewer")[0].prompt
    assert [flag["kind"] for flag in task["flags"]] == ["patch_chain"] * same_root
    found = review_of_round(world)["patch_chain"]
    assert (found["signals"], found["recommendation"]) == (
        ["fix_cluster", "hotspot"],
        "refactor" if same_root else None,
    )


def test_with_no_signal_a_reviewers_word_makes_no_chain_and_findings_in_the_same_place_are_one(world):
    world.configure("[limits]\nrounds = 2")
    world.script(reviewer=[rejecting(reply=SAME_ROOT), rejecting(blocker("Now it is rude."), reply=SAME_ROOT)])

    world.escalation()

    assert review_of_round(world)["patch_chain"] is None
    assert review_of_round(world, 2)["patch_chain"]["signals"] == ["prior_overlap"]


def test_a_round_gets_checklists_and_rules_and_keeps_a_trace_log(world):
    world.commit({".claude/rules/sql.md": "Bind every value.\n"})
    finding = blocker(severity="warning", test_coverage="no-test: nothing runs it")
    turn = {"findings": [finding], "reply": {"tried": ["an empty table"], "trace": {"symbols": ["users: two callers"]}}}
    world.script(implementer=[{"write": {"greeting.txt": "yo\n", "a.sql": "DROP TABLE users;\n"}}], general=[turn])

    task = world.run()

    prompt, trace = world.calls("general")[0].prompt, review_of_round(world)["trace_log"]
    assert ("### Data and migrations" in prompt, "### Mobile app" in prompt) == (True, False)
    assert trace["scenarios_considered"] == [
        "context: prior=absent rejections=absent rules=1",
        "general: an empty table",
    ]
    assert (trace["domains_loaded"], trace["symbols"]) == (["data"], ["general: users: two callers"])
    assert task["findings"][0]["test_coverage"] == "no-test: nothing runs it"


@pytest.mark.parametrize("recorded", ["in the base", "by the change"])
def test_only_a_decision_that_the_base_records_excuses_a_finding(world, recorded):
    decision = {"docs/adr/1.md": "Greetings have no names.\n"}
    if recorded == "in the base":
        world.commit(decision)
    excused = blocker(accepted_by={"source": "docs/adr/1.md", "quote": "Greetings have no names."})
    world.configure("[limits]\nrounds = 1")
    world.script(implementer=[{"write": {"greeting.txt": "yo\n"} | decision}], reviewer=[rejecting(excused)])

    task = world.flow("run", "Improve the greeting", "--json").json

    expected = ("approve", True) if recorded == "in the base" else ("request_changes", False)
    assert (task["verdict"], task["findings"][0]["spec_accepted"]) == expected
