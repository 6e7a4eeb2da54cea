"""How well duplicate findings are merged: python benchmarks/duplicate_findings.py FINDINGS.jsonl

Each line holds `pr`, `tool`, `text` and `golden`, the known defects that the finding matches. A pair is
scored when its findings come from different tools on one PR and both match a defect; they are duplicates when
they share one. As in a review, two findings of one tool never join.
"""

import argparse
import json
import random
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from orchestrator.review.similarity import THRESHOLD, code_names, group

THRESHOLDS = [hundredths / 100 for hundredths in range(16, 41, 2)]
SPLITS = 1000

Tally = Counter[tuple[bool, bool]]
"""Pairs, by whether they were joined and whether they are duplicates."""


@dataclass(frozen=True)
class Finding:
    tool: str
    text: str
    golden: frozenset[int]


def tally(
    findings: Sequence[Finding], threshold: float = THRESHOLD, *, keep_apart: bool = True, by_names: bool = False
) -> Tally:
    """The data has no symbols or lines. With `by_names`, two texts that share a name count as about the same code."""
    names = [code_names(finding.text) if by_names else frozenset() for finding in findings]
    groups = group(
        [finding.text for finding in findings],
        lambda a, b: not keep_apart or findings[a].tool != findings[b].tool,
        is_near=lambda a, b: not names[a].isdisjoint(names[b]),
        threshold=threshold,
    )
    group_of = {index: members[0] for members in groups for index in members}
    return Counter(
        (group_of[i] == group_of[j], bool(a.golden & b.golden))
        for (i, a), (j, b) in combinations(enumerate(findings), 2)
        if a.golden and b.golden and a.tool != b.tool
    )


def precision_and_recall(tallies: Iterable[Tally]) -> tuple[float, float]:
    pairs: Tally = sum(tallies, Counter())
    right = pairs[True, True]
    return right / max(1, right + pairs[True, False]), right / max(1, right + pairs[False, True])


def report(name: str, tallies: Iterable[Tally]) -> None:
    pairs: Tally = sum(tallies, Counter())
    precision, recall = precision_and_recall([pairs])
    print(f"{name:<38} precision {precision:.3f}  recall {recall:.3f}  ({pairs.total()} pairs)")


def report_held_out(by_threshold: dict[float, list[Tally]]) -> None:
    """Fit the threshold on a random half of the PRs, for the widest margin, and score the other half."""

    def score(threshold: float, half: list[int]) -> tuple[float, float]:
        return precision_and_recall(by_threshold[threshold][pr] for pr in half)

    def margin(precision: float, recall: float) -> float:
        return min(precision - 0.90, recall - 0.70)

    prs = list(range(len(by_threshold[THRESHOLD])))
    shuffle = random.Random(0).shuffle
    results: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for _ in range(SPLITS):
        shuffle(prs)
        seen, unseen = prs[::2], prs[1::2]
        _, fitted = max((margin(*score(threshold, seen)), threshold) for threshold in by_threshold)
        results["held-out halves, threshold refitted"].append(score(fitted, unseen))
        results["halves, shipped threshold"].append(score(THRESHOLD, unseen))
    for name, scores in results.items():
        precision, recall = (statistics.mean(column) for column in zip(*scores, strict=True))
        met = sum(margin(*pair) >= 0 for pair in scores) / SPLITS
        print(f"{name:<38} precision {precision:.3f}  recall {recall:.3f}  (0.90 and 0.70 met in {met:.0%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("findings", type=Path)
    by_pr = defaultdict(list)
    for row in map(json.loads, parser.parse_args().findings.read_text(encoding="utf-8").splitlines()):
        by_pr[row["pr"]].append(Finding(row["tool"], row["text"], frozenset(row["golden"])))
    prs = list(by_pr.values())

    by_threshold = {threshold: [tally(pr, threshold) for pr in prs] for threshold in {*THRESHOLDS, THRESHOLD}}
    report(f"whole PRs, shipped threshold {THRESHOLD}", by_threshold[THRESHOLD])
    report("whole PRs, one tool's findings may join", (tally(pr, keep_apart=False) for pr in prs))
    report("whole PRs, shared names are near", (tally(pr, by_names=True) for pr in prs))
    report_held_out(by_threshold)
    for size in (2, 3):
        sets = (few for pr in prs for few in combinations([f for f in pr if f.golden], size))
        report(f"{size} findings alone", map(tally, sets))
        panels = [
            [finding for finding in pr if finding.tool in tools]
            for pr in prs
            for tools in combinations(sorted({finding.tool for finding in pr}), size)
        ]
        report(f"all findings of {size} tools", map(tally, panels))
        report(f"{size} tools, shared names are near", (tally(panel, by_names=True) for panel in panels))
    for threshold in THRESHOLDS:
        report(f"whole PRs, threshold {threshold:.2f}", by_threshold[threshold])

    texts = [finding.text for pr in prs for finding in pr][:500]
    for name, sample in (("different", texts), ("identical", texts[:1] * len(texts))):
        started = time.perf_counter()
        group(sample)
        print(f"{len(sample)} {name} texts: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    main()
