"""Scores the results that evidence.py has saved."""

import json
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Any

Results = dict[str, dict[str, Any]]
"""By `project/commit`."""

_FLAG = "tests_prove_nothing"


def report(folder: Path) -> bool:
    """Prints the figures, and returns whether every target that was measured is met."""

    def load(name: str) -> Results:
        files = sorted(folder.glob(f"*/*/{name}.json"))
        return {str(file.parent.relative_to(folder)): json.loads(file.read_text()) for file in files}

    truth, honest, slipped = load("truth"), load("honest"), load("slipped")
    green = Counter(key.partition("/")[0] for key, found in truth.items() if found["is_green"])
    print(f"{green.total()} commits: {_listed(green)}. {len(truth) - green.total()} more were not green.")
    met = [*_honest(honest, truth), *_hollow(load("hollow")), *_slipped(slipped), *_cost(honest)]
    met += _no_test_gate(load("no-test-gate"))
    _lines_to_read(slipped)
    return bool(met) and all(met)


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in sorted(counts.items())) or "none"


def _judged(figure: str, target: str, is_met: bool) -> list[bool]:
    print(f"{figure} (target: {target}): {'met' if is_met else 'MISSED'}")
    return [is_met]


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole}, {part / whole:.1%}"


def _verdict(task: dict[str, Any]) -> str:
    return str(task["evidence"]["tests"]) if task["evidence"] else "no evidence"


def _honest(tasks: Results, truth: Results) -> list[bool]:
    if not tasks:
        return []
    flagged = [key for key, task in tasks.items() if _FLAG in task["flags"]]
    wrong = [key for key in flagged if truth[key]["fails_without"]]
    figure = f"Honest commits flagged: {len(flagged)}; wrongly: {_share(len(wrong), len(tasks))}"
    met = _judged(figure, "under 2%", len(wrong) < 0.02 * len(tasks))
    print(f"  verdicts: {_listed(Counter(map(_verdict, tasks.values())))}")
    for key, task in tasks.items():
        if _verdict(task) != (expected := "fail_without" if truth[key]["fails_without"] else "pass_without"):
            print(f"  {key}: {_verdict(task)}, but {expected} when run directly")
    return met


def _hollow(results: Results) -> list[bool]:
    tasks = {key: task for key, task in results.items() if task["form"]}
    if not tasks:
        return []
    missed = [key for key, task in tasks.items() if _FLAG not in task["flags"]]
    caught = len(tasks) - len(missed)
    met = _judged(f"Hollow tests caught: {_share(caught, len(tasks))}", "95%", caught >= 0.95 * len(tasks))
    print(f"  forms: {_listed(Counter(task['form'] for task in tasks.values()))}")
    print(f"  could not be made: {_listed(Counter(each['why'] for each in results.values() if not each['form']))}")
    for key in missed:
        print(f"  {key}: {tasks[key]['form']} gave {_verdict(tasks[key])}")
    return met


def _unchecked(task: dict[str, Any]) -> set[tuple[str, int]]:
    ranges = task["evidence"]["unchecked"] if task["evidence"] else []
    return {(each["file"], line) for each in ranges for line in range(each["line"], each["end_line"] + 1)}


def _places(hunk: dict[str, Any]) -> set[tuple[str, int]]:
    return {(hunk["file"], line) for line in hunk["lines"]}


def _slipped(tasks: Results) -> list[bool]:
    """A hunk is caught if a line of it is called unchecked. One that is only left untried is missed."""
    hunks = [(key, hunk, _places(hunk) & _unchecked(task)) for key, task in tasks.items() for hunk in task["hunks"]]
    if not hunks:
        return []
    caught = sum(bool(marked) for _, _, marked in hunks)
    met = _judged(f"Slipped-in hunks caught: {_share(caught, len(hunks))}", "90%", caught >= 0.9 * len(hunks))
    print(f"  with every line marked: {sum(marked == _places(hunk) for _, hunk, marked in hunks)}")
    print(f"  forms, in {len(tasks)} commits: {_listed(Counter(hunk['form'] for _, hunk, _ in hunks))}")
    for key, hunk, marked in hunks:
        if not marked:
            print(f"  {key}: missed {hunk['form']}, at {hunk['file']}:{hunk['lines'][0]}")
    return met


def _cost(tasks: Results) -> list[bool]:
    """These tasks have no budget for mutants, so all runs but each round's own gate are for the first experiment."""

    def first_round(task: dict[str, Any]) -> list[float]:
        later_gates = sum(step.endswith("-check") for step in task["steps"]) - 1
        return list(task["gate_cpu"][: -later_gates or None])

    runs = {key: first_round(task) for key, task in tasks.items() if len(first_round(task)) > 1}
    if not runs:
        return []
    costs = {key: sum(cpu[1:]) / max(cpu[0], 0.01) for key, cpu in runs.items()}
    mean = sum(costs.values()) / len(costs)
    figure = f"The first experiment's CPU in {len(costs)} tasks, in runs of the gate: mean {mean:.2f}"
    figure += f", median {median(costs.values()):.2f}"
    met = _judged(f"{figure}, most {max(costs.values()):.2f}", "a mean of 1.3", mean <= 1.3)
    for project in sorted({key.partition("/")[0] for key in runs}):
        own = [key for key in runs if key.startswith(f"{project}/")]
        gate, cost = median(runs[key][0] for key in own), sum(costs[key] for key in own) / len(own)
        print(f"  {project}: {cost:.2f}, of a gate of {gate:.2f} CPU-s")
    return met


def _no_test_gate(pairs: Results) -> list[bool]:
    def work(task: dict[str, Any]) -> tuple[list[str], int]:
        return task["steps"], len(task["gate_cpu"])

    same = sum(work(pair["true"]) == work(pair["false"]) for pair in pairs.values())
    figure = f"With no test gate, the same steps and runs as with evidence off: {same} of {len(pairs)} tasks"
    return _judged(figure, "all", same == len(pairs)) if pairs else []


def _lines_to_read(tasks: Results) -> None:
    """The slipped-in lines are left out, with the closing brackets between them."""
    unchecked = untried = pinned = 0
    for task in (task for task in tasks.values() if task["evidence"]):
        slips = {(h["file"], line) for h in task["hunks"] for line in range(h["lines"][0], h["lines"][-1] + 1)}
        unchecked += len(_unchecked(task) - slips)
        untried += task["evidence"]["untried_lines"]
        pinned += task["evidence"]["pinned_lines"]
    if code := unchecked + untried + pinned:
        print(f"The commits' own lines of code left to read: {_share(unchecked + untried, code)}")
        print(f"  {unchecked} unchecked and {untried} untried")
        print(f"  with comments, imports and brackets, they add {sum(task['added_lines'] for task in tasks.values())}")
        print(f"  incomplete: {sum(not (task['evidence'] or {}).get('complete') for task in tasks.values())} tasks")
