"""Tells a test that noticed an experiment from a failure that has some other cause."""

import re

from orchestrator.evidence.output import Result, results_in, runners_in

_MISSING_NAME = re.compile(
    r"\b(NameError: |UnboundLocalError: |ReferenceError: \S+ is not defined|SyntaxError: (?!.*JSON)|IndentationError: )"
)
_HUNKS_DISAGREE = re.compile(
    r"\b(ImportError|ModuleNotFoundError|NoMethodError|ERR_MODULE_NOT_FOUND|\w+(Decode|Parser?|Scanner)Error)\b"
    r"|AttributeError: (?!'NoneType')|unexpected keyword argument|positional arguments?\b|values to unpack"
    r"|is not a (function|constructor)|Cannot find module|(command|\d: \S+:) not found|[Ss]yntax error"
    r"|cannot find symbol|undefined (reference|method|local variable|function)|:\d+(:\d+)?: (fatal )?error\b"
)


def lost_a_name(output: str, usual: str, *, is_revert: bool) -> bool:
    """Whether it failed as the code no longer fits together. `usual` is what the gate prints when it passes."""
    patterns = (_MISSING_NAME, _HUNKS_DISAGREE) if is_revert else (_MISSING_NAME,)
    return any(len(pattern.findall(output)) > len(pattern.findall(usual)) for pattern in patterns)


def failed_tests(output: str) -> set[Result]:
    return {result for result in results_in(output, runners_in(output)) if result.outcome == "failed"}
