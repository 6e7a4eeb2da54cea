"""The options that an agent's question offers, for a front end to show as buttons."""

import re
from collections import defaultdict

_MOST_OPTIONS = 9
_FENCED = re.compile(r"(?ms)^ {0,3}(```|~~~).*?(^ {0,3}\1|\Z)")
_KINDS = (
    r"(?:[-*+] |#+ )?(?:\*\*)?(?i:option|choice) \w{1,2}\b",
    r"(?:[-*+] )?(?:\*\*)?\(?[A-Za-z][.):](?:\*\*)? ",
    r"(?:\*\*)?\(?\d[.):](?:\*\*)? ",
    r"[-*+•] ",
)
"""How a line that is an option may begin, from the surest sign to the weakest."""
_OPTION = re.compile(" {0,3}(?:" + "|".join(f"({kind})" for kind in _KINDS) + ")")
_FIRST = re.compile(r"\W*(?:option |choice )?[a1]\b", re.IGNORECASE)


def options_in(question: str) -> tuple[str, ...]:
    """The first line of each. There are none if it is unclear which lines they are: one can always answer in words."""
    by_kind: dict[int, list[str]] = defaultdict(list)
    for line in _FENCED.sub("", question).split("\n"):
        if match := _OPTION.match(line):
            by_kind[match.lastindex or 0].append(re.sub(r"^\s*([-*+•]|#+) ", "", line).strip())
    kind, lines = next(((kind, lines) for kind, lines in sorted(by_kind.items()) if len(lines) > 1), (0, []))
    are_several_lists = kind < len(_KINDS) and sum(bool(_FIRST.match(line)) for line in lines) > 1
    are_questions = any(line.rstrip("*").endswith("?") for line in lines)
    return () if are_several_lists or are_questions or len(lines) > _MOST_OPTIONS else tuple(lines)
