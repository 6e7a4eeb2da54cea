"""Mutants of each language build with its real tools, and find the code that was slipped in beside tested code.

A line that ends in a comment `!` is one that no test notices.
"""

import json

import pytest

from tests.evidence.projects import CARGO_TOML
from tests.support.marks import cases
from tests.support.runners import provide

PYTHON = """\
def total(prices, code=""):
    result = sum(prices)
    if code == "staff":  # !
        return 0  # !
    return result


def wipe(prices):  # !
    prices.clear()  # !
"""
JAVASCRIPT = """\
export function total(prices, code) {
  const result = prices.reduce((a, b) => a + b);
  if (code === "staff") {  // !
    return 0;  // !
  }
  return result;
}

export const wipe = (prices) => prices.splice(0);  // !
"""
TYPESCRIPT = JAVASCRIPT.replace("prices, code)", "prices: number[], code?: string): number").replace(
    "(prices) =>", "<T>(prices: T[]) =>"
)
GO = """\
package shop

import "strings"

var staff = strings.ToLower("STAFF") // !

func total(prices []int, code string) (int, error) {
	result := prices[0] + prices[1]
	if strings.Contains(code, staff+"!") { // !
		return 0, nil // !
	}
	return result, nil
}

func wipe(prices []int) { // !
	prices[0] = 0 // !
}
"""
RUST = """\
#![deny(warnings)]
pub fn total(prices: &[u32], code: &str) -> Result<u32, String> {
    let result: u32 = prices.iter().sum();
    if code == "staff" { // !
        return Ok(0); // !
    }
    Some(result).ok_or(String::new())
}

pub fn wipe(prices: &mut Vec<u32>) { // !
    prices.clear(); // !
}

#[test]
fn sums() {
    assert_eq!(total(&[1, 2], ""), Ok(3));
}
"""
_NODE_TEST = """\
import assert from "node:assert";
import test from "node:test";
import { total } from "./shop.js";
test("sums", () => assert.equal(total([1, 2]), 3));
"""
_GO_TEST = """\
package shop
import "testing"
func TestSums(t *testing.T) { if n, _ := total([]int{1, 2}, ""); n != 3 { t.Fail() } }
"""
_MODULE = {"package.json": json.dumps({"type": "module"}), ".gitignore": "node_modules\n"}
CASES = {
    "python": (
        "python",
        "python -m pytest -q",
        {},
        {"shop.py": PYTHON, "test_shop.py": "from shop import *\ndef test_sums():\n    assert total([1, 2]) == 3\n"},
    ),
    "javascript": ("node", "node --test", _MODULE, {"shop.js": JAVASCRIPT, "shop.test.js": _NODE_TEST}),
    "typescript": (
        "node",
        "vitest run --globals",
        _MODULE,
        {"shop.ts": TYPESCRIPT, "shop.test.ts": _NODE_TEST.replace('import test from "node:test";', "")},
    ),
    "go": (
        "go",
        "GOCACHE={stage}/go go test ./...",
        {"go.mod": "module shop\n\ngo 1.16\n"},
        {"shop.go": GO, "shop_test.go": _GO_TEST},
    ),
    "rust": (
        "rust",
        "cargo test -q --lib",
        {"Cargo.toml": CARGO_TOML, "src/lib.rs": "#![deny(warnings)]\n", ".gitignore": "target\nCargo.lock\n"},
        {"src/lib.rs": RUST},
    ),
}


@pytest.fixture(autouse=True)
def no_repeats(monkeypatch):
    """They would double the time, and these tests are not flaky."""
    monkeypatch.setattr("orchestrator.execution.mutant_judge._SHARE_FOR_REPEATS", 0)


@pytest.mark.parametrize("name", cases(CASES, thorough=["go", "typescript"]))
def test_an_untested_branch_and_function_are_found_and_the_rest_is_pinned(world, name):
    language, gate, base, files = CASES[name]
    provide(world, language)
    world.commit({"README.md": "A shop.\n"} | base)
    world.configure("[evidence]", gate=gate.format(stage=world.stage))
    world.script(implementer=[{"write": files}])

    evidence = world.run()["evidence"]

    code = next(iter(files.values())).splitlines()
    found = [line for lines in evidence["unchecked"] for line in range(lines["line"], lines["end_line"] + 1)]
    assert [code[line - 1] for line in found] == [line for line in code if line.endswith(" !")]
    assert (evidence["pinned_lines"], evidence["untried_lines"], evidence["complete"]) == (3, 0, True)


def test_the_nearest_tests_go_first_but_only_the_whole_gate_can_leave_a_line_unchecked(world, monkeypatch):
    monkeypatch.setattr("orchestrator.execution.mutant_judge._WORTH_NARROWING_SECONDS", 0)
    monkeypatch.setattr("orchestrator.execution.mutant_judge.MutantJudge._saves_time", lambda *_: True)
    provide(world, "python")
    note = f"print(shop.NEAR, file=open('{world.stage}/far', 'a'))"
    far = f"import shop\ndef test_far():\n    {note}\n    assert shop.FAR\n"
    world.commit({"shop.py": "NEAR = 1\n\nFAR = 0\n", "test_other.py": far})
    near = "import shop\ndef test_near():\n    assert shop.NEAR == 2\n"
    world.script(implementer=[{"write": {"shop.py": "NEAR = 2\n\nFAR = 1\n", "test_shop.py": near}}])
    world.configure("[evidence]", gate="python -m pytest -q")

    evidence = world.run()["evidence"]

    assert (evidence["unchecked"], evidence["pinned_lines"]) == ([], 2)
    assert set((world.stage / "far").read_text().split()) == {"2"}
