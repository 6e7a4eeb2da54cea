"""Whether classifying a change takes linear time: python benchmarks/classify.py"""

import json
import timeit

from orchestrator.domain.changes import Edit
from orchestrator.review.risk.classify import PathRules, classify

RULES = PathRules(
    protected=["deploy/", "infra/prod/"], review_required=[".github/"], critical=["*.tf"], medium=["core/"]
)
LINES = 40
AWKWARD = [
    "a",
    " ",
    '"',
    '\\"',
    "(",
    ", ",
    "/*",
    "- ",
    "://a:",
    "eyJ-",
    "token=",
    "assert ",
    "a.",
    "|| ",
    "a b:",
]
PARSED = [
    *("test_a.py", "a.test.js", "a_test.go", "a.rs", "ATest.java", ".github/workflows/ci.yml", "ci/run.sh"),
    *("requirements.txt", "setup.cfg", "go.mod", "package.json", "Makefile"),
]


def edit(path: str, line: str) -> Edit:
    added = tuple((n, line.format(n=n, word="new")) for n in range(1, LINES + 1))
    return Edit(path, "modified", added=added, removed=tuple(line.format(n=n, word="old") for n in range(10)))


def seconds_for_files(count: int) -> float:
    """Of every ten files six are code, two are tests, one is protected and one is a manifest."""
    shapes = [
        *[("src/part{n}/module.py", "    total_{n} = compute(items[{n}], mode='{word}')")] * 6,
        *[("tests/test_part{n}.py", "    assert compute(items[{n}]) == '{word}'")] * 2,
        ("deploy/host{n}.yml", "port_{n}: {word}"),
        ("web/app{n}/package.json", '"{word}-{n}": "1.0.0",'),
    ]
    edits = [edit(shapes[n % 10][0].format(n=n), shapes[n % 10][1]) for n in range(count)]
    links = {f"links/{n}": f"../src/part{n}" for n in range(count // 50)}

    def read(side: str, path: str) -> str:
        return json.dumps({"dependencies": {f"{side}-{n}": "1.0.0" for n in range(10)}})

    return min(timeit.repeat(lambda: classify(edits, RULES, read=read, base_links=links), number=1, repeat=5))


def seconds_for_line(unit: str, length: int) -> float:
    """One long line, removed from and added to each sort of file that is looked into."""
    line = f"assert {unit * (length // len(unit))} x"
    edits = [Edit(path, "modified", added=((1, line),), removed=(line + "y",)) for path in PARSED]
    return min(timeit.repeat(lambda: classify(edits, RULES, read=lambda *_: line, base_links={}), number=1, repeat=2))


def main() -> None:
    small, large = seconds_for_files(500), seconds_for_files(5000)
    print(f"500 files {small:.3f} s, 5,000 files {large:.3f} s: {large / small:.1f} times")
    for unit in AWKWARD:
        small, large = seconds_for_line(unit, 10_000), seconds_for_line(unit, 100_000)
        print(f"a line of {unit!r:<10} 10 kB {small:.3f} s, 100 kB {large:.3f} s: {large / small:.1f} times")


if __name__ == "__main__":
    main()
