"""Which changed lines no test notices, as the operator and the reviewers are told."""

import json

import pytest

from tests.support.world import PYTHON, rejecting, until

CHECK = f"{PYTHON} -S test_shop.py"
PRICE = "def price(count):\n    return count * 2\n"
TEST = "from shop import *\nassert price(3) == 6\n"
SLIPPED = """\
def price(count):
    if count == 99:
        return 0
    return count * 2

def refund(count):
    count = abs(count)
    return -count
"""


def set_up(world, *rounds, gate=CHECK, evidence="", base=None):
    """Each run of the gate leaves the code that it saw in the stage."""
    world.mount_python()
    world.commit(base or {"shop.py": "def price(count):\n    return count\n", "test_shop.py": ""})
    world.script(implementer=[{"write": files} for files in rounds])
    seen = f"(cat shop.py; echo ====) >> {world.stage}/seen"
    world.configure(f"[evidence]\n{evidence}", gate=f"{seen}; {gate}")


def seen(world):
    return (world.stage / "seen").read_text().split("====\n")[:-1]


def unchecked(evidence):
    return [line for lines in evidence["unchecked"] for line in range(lines["line"], lines["end_line"] + 1)]


@pytest.mark.one_machine
def test_untested_code_beside_tested_code_is_found_and_shown_to_the_reviewer(world):
    set_up(world, {"shop.py": SLIPPED, "test_shop.py": TEST})

    evidence = world.run()["evidence"]

    assert unchecked(evidence) == [2, 3, 6, 7, 8]
    assert (evidence["pinned_lines"], evidence["untried_lines"], evidence["complete"]) == (1, 0, True)
    (review,) = world.calls("reviewer")
    assert "shop.py:6-8 the tests pass with this function doing nothing" in review.prompt
    assert json.loads(review.packet["evidence.json"])["unchecked"] == evidence["unchecked"]


@pytest.mark.one_machine
def test_a_file_of_another_language_has_each_hunk_reverted(world):
    base = {"shop.py": "", "shop.sh": "price=1\n\ntax=1\n\nset -u\nend=1\n"}
    files = {"shop.sh": "price=2\n\ntax=2\n\nend=1\n", "tests/run.sh": '. ./shop.sh; [ "$price" = 2 ]'}
    set_up(world, files, gate="sh tests/run.sh", base=base)

    evidence = world.run()["evidence"]

    assert [(lines["line"], lines["detail"]) for lines in evidence["unchecked"]] == [
        (3, "the tests pass with this reverted"),
        (5, "the tests pass with the code that was removed here put back"),
    ]
    assert evidence["pinned_lines"] == 1


@pytest.mark.one_machine
def test_a_hunk_that_only_provides_a_name_is_not_pinned_by_the_crash_without_it(world):
    base = {"shop.py": "OLD = 1\n\ndef price(count):\n    return count\n", "test_shop.py": ""}
    code = "LIMIT = 50\n\ndef price(count):\n    return count * 2 + 0 * LIMIT\n"
    set_up(world, {"shop.py": code, "test_shop.py": TEST}, base=base)

    assert unchecked(world.run()["evidence"]) == [1]


@pytest.mark.one_machine
@pytest.mark.thorough
def test_a_mutant_that_hangs_is_cut_off_and_counts_as_noticed(world, monkeypatch):
    monkeypatch.setattr("orchestrator.execution.mutant_judge._HANG_SLACK_SECONDS", 2)
    set_up(
        world, {"shop.py": PRICE, "test_shop.py": "import shop, signal\nif shop.price(3) != 6:\n    signal.pause()\n"}
    )

    evidence = world.run()["evidence"]

    assert (evidence["pinned_lines"], evidence["complete"]) == (1, True)


@pytest.mark.one_machine
def test_lines_that_the_budget_does_not_reach_are_neither_pinned_nor_unchecked(world):
    set_up(world, {"shop.py": SLIPPED, "test_shop.py": TEST}, evidence="budget = 0")

    evidence = world.run()["evidence"]

    assert (evidence["pinned_lines"], evidence["untried_lines"]) == (0, 6)
    assert (evidence["unchecked"], evidence["complete"]) == ([], False)
    assert "Nothing is known of 6 changed lines of code; the budget ran out" in world.flow("show", 1).out


@pytest.mark.one_machine
def test_the_evidence_is_not_complete_if_the_only_code_is_too_large_to_read(world):
    set_up(world, {"sizes.txt": "1\n" * 60_001})

    evidence = world.run()["evidence"]

    assert (evidence["untried_lines"], evidence["complete"]) == (60_001, False)
    assert evidence["why_incomplete"] == "some of the code is too large to take apart"


@pytest.mark.one_machine
def test_a_restart_does_not_renew_the_budget(world):
    """The first mutant never ends, and so takes all of it."""
    hold = f"git diff --quiet HEAD || {{ touch {world.stage}/held; tail -f /dev/null; }}"
    set_up(world, {"shop.py": SLIPPED}, gate=hold, evidence="budget = 2")
    supervisor = world.spawn("run", "Double the price")
    until((world.stage / "held").exists)
    supervisor.kill()
    supervisor.wait()
    before = seen(world)

    evidence = world.do("resume", 1)["evidence"]

    assert (evidence["pinned_lines"], evidence["complete"]) == (0, False)
    assert seen(world) == before


@pytest.mark.one_machine
def test_a_gate_that_fails_on_any_edit_to_the_text_pins_nothing(world):
    set_up(world, {"shop.py": PRICE, "test_shop.py": TEST}, gate=f"git diff --quiet HEAD && {CHECK}")

    evidence = world.run()["evidence"]

    assert (evidence["pinned_lines"], evidence["untried_lines"], evidence["complete"]) == (0, 1, False)
    assert evidence["why_incomplete"].startswith("a test gate fails on edits that change no behaviour")


@pytest.mark.one_machine
@pytest.mark.parametrize("trouble", ["exit 1", "tail -f /dev/null"], ids=["a failure", "a stall"])
def test_a_failure_that_does_not_come_again_pins_nothing(world, trouble):
    once = f"if grep -q 'x = 1' shop.py && mkdir {world.stage}/flaked; then {trouble}; fi"
    base = {"shop.py": "x = 1\n\n\ndef price(count):\n    return count\n", "test_shop.py": ""}
    flaky = f"grep -q 'count . 2' shop.py && {{ {once}; }}; {CHECK}"
    set_up(world, {"shop.py": f"x = 2\n\n\n{PRICE}", "test_shop.py": TEST}, gate=flaky, base=base)

    evidence = world.run()["evidence"]

    assert (world.stage / "flaked").exists()
    assert unchecked(evidence) == [1]


@pytest.mark.one_machine
def test_all_that_a_coverage_report_says_never_ran_takes_one_run(world):
    unused = "".join(f"def unused_{n}():\n    return {n}\n" for n in range(2, 6))
    report = "SF:shop.py\\n" + "".join(f"DA:{line},0\\n" for line in (4, 6, 8, 10))
    set_up(world, {"shop.py": PRICE + unused, "test_shop.py": TEST}, gate=f"printf '{report}' > lcov.info; {CHECK}")

    evidence = world.run()["evidence"]

    assert unchecked(evidence) == list(range(3, 11))
    assert len([code for code in seen(world) if "unused_2" in code and unused not in code]) == 1


@pytest.mark.one_machine
def test_a_coverage_report_that_is_wrong_is_not_believed(world):
    code = "def price(count):\n    total = count * 2\n    return total\n"
    set_up(
        world,
        {"shop.py": code, "test_shop.py": TEST},
        gate=f"printf 'SF:shop.py\\nDA:2,0\\nDA:3,0' > lcov.info; {CHECK}",
    )

    evidence = world.run()["evidence"]

    assert (evidence["unchecked"], evidence["pinned_lines"]) == ([], 2)


@pytest.mark.one_machine
@pytest.mark.parametrize(
    "builder", ['[workspace]\nsetup = "%s"', '[[gates]]\nname = "build"\nrun = "%s"'], ids=["setup", "gate"]
)
def test_old_tests_of_what_was_built_pin_the_lines_of_a_change_with_no_test(world, builder):
    test = TEST.replace("shop", "built")
    base = {"shop.py": PRICE.replace("* 2", "* 3"), "test_shop.py": test, ".gitignore": "built.py\n"}
    set_up(world, {"shop.py": SLIPPED}, base=base, gate=f"{PYTHON} -BS test_shop.py")
    config = (world.repo / "agent-flow.toml").read_text()
    world.write({"agent-flow.toml": f"{builder % 'cp shop.py built.py'}\n{config}"})

    evidence = world.run()["evidence"]

    assert (evidence["tests"], evidence["pinned_lines"]) == ("none", 1)
    assert unchecked(evidence) == [2, 3, 6, 7, 8]


def test_a_later_round_tries_only_what_changed_and_what_a_new_test_may_notice(world):
    refund = "def refund(count):\n    return -count\n"
    first = {"shop.py": f"{PRICE}\n{refund}", "test_shop.py": TEST}
    second = {
        "shop.py": f"def tax():\n    return 7\n\n{PRICE}\n{refund}",
        "test_shop.py": f"{TEST}def test_refund():\n    assert refund(1) == -1\ntest_refund()\n",
    }
    set_up(world, first, second)
    world.script(implementer=[{"write": first}, {"write": second}], reviewer=[rejecting(), {}])

    evidence = world.run()["evidence"]

    assert unchecked(json.loads(world.calls("reviewer")[0].packet["evidence.json"])) == [4, 5]
    assert (unchecked(evidence), evidence["pinned_lines"]) == ([1, 2], 3)
    assert not [code for code in seen(world) if "tax" in code and "count * 2" not in code]


@pytest.mark.one_machine
def test_a_restart_runs_no_experiment_again(world):
    wait = f"touch {world.stage}/held; until [ -e {world.stage}/go ]; do sleep 0.02; done"
    hold = f"if grep -q '^    return$' shop.py; then {wait}; fi"
    set_up(world, {"shop.py": SLIPPED, "test_shop.py": TEST}, gate=f"{hold}; {CHECK}")
    supervisor = world.spawn("run", "Double the price")
    until((world.stage / "held").exists)
    supervisor.kill()
    supervisor.wait()
    before = seen(world)
    (world.stage / "go").touch()

    evidence = world.do("resume", 1)["evidence"]

    assert unchecked(evidence) == [2, 3, 6, 7, 8]
    assert not set(before) & set(seen(world)[len(before) :])


@pytest.mark.one_machine
def test_code_in_a_folder_that_is_named_like_tests_is_tried_as_code(world):
    base = {"shop.py": "from ab_tests.prices import *\n", "ab_tests/prices.py": "", "test_shop.py": ""}
    set_up(world, {"ab_tests/prices.py": SLIPPED, "test_shop.py": TEST}, base=base)

    evidence = world.run()["evidence"]

    assert evidence["tests"] == "fail_without"
    assert unchecked(evidence) == [2, 3, 6, 7, 8]
