"""The JSON documents of an eval: its plan and its results. Every output format is rendered from these."""

from collections.abc import Sequence

from orchestrator.config.settings import Config, ReviewerConfig
from orchestrator.doctor import preflight
from orchestrator.domain.errors import FlowError
from orchestrator.evaluation.cases import Case
from orchestrator.evaluation.run import CaseResult, Evaluation
from orchestrator.evaluation.scoring import Score, total, usage_totals
from orchestrator.views.documents import Json

_FINDING_KEYS = {"reviewer", "severity", "category", "file", "line", "end_line", "issue", "evidence"}


def plan(evaluation: Evaluation, *, fresh: bool) -> Json:
    """It does not say what the defects are, since whoever tunes a prompt could then write them into it."""
    config, cases = evaluation.config, evaluation.cases.items()
    warnings = list(preflight.unpriced(evaluation.project, config))
    if not evaluation.project.sandbox(config).confines:
        warnings.append("There is no sandbox, so a reviewer that goes looking can read the labels.")
    return {
        "cases": [_case(name, case) | {"defects": ["hidden"] * len(case.defects)} for name, case in cases],
        "answered": [] if fresh else evaluation.answered(),
        "reviewers": [_reviewer(config, entry) for entry in config.reviewers],
        "verify": config.review.verify,
        "budget": config.budget.model_dump(exclude_none=True),
        "warnings": warnings,
    }


def report(evaluation: Evaluation, results: Sequence[CaseResult], error: FlowError | None) -> Json:
    config, done = evaluation.config, {result.name for result in results}
    return {
        "error": error and {"code": error.code, "message": error.message},
        "reviewers": [
            _reviewer(config, entry) | total([r.reviewers[entry.name] for r in results if entry.name in r.reviewers])
            for entry in config.reviewers
        ],
        "panel": total([result.panel for result in results]),
        "cases": [case_view(result) for result in results],
        "not_run": [name for name in evaluation.cases if name not in done],
    }


def case_view(result: CaseResult) -> Json:
    findings = [
        finding.model_dump(include=_FINDING_KEYS) | {"matches": matches} for finding, matches in result.panel.findings
    ]
    reviewers = {name: _score_view(score) for name, score in result.reviewers.items()}
    return _case(result.name, result.case) | {
        "panel": _score_view(result.panel),
        "reviewers": reviewers,
        "findings": findings,
    }


def _case(name: str, case: Case) -> Json:
    return {"name": name, "labelled_by": case.labelled_by, "defects": [defect.what for defect in case.defects]}


def _reviewer(config: Config, entry: ReviewerConfig) -> Json:
    return {
        "name": entry.name,
        "lens": entry.lens,
        "harness": entry.harness,
        "model": entry.model or config.harness(entry.harness or "").model,
        "always": entry.min_risk == "low" or not (entry.min_risk or entry.triggers),
    }


def _score_view(score: Score) -> Json:
    return {
        "verdict": score.verdict,
        "defects": list(score.defects),
        "false_block": score.is_false_block,
        "malformed": score.malformed,
        "failures": list(score.failures),
    } | usage_totals(score.runs)
