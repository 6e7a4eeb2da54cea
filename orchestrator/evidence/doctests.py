"""Python's doctests are in the code's own docstrings, or in documents. This puts a change's new ones on the base."""

import ast
import re
from collections import Counter
from contextlib import suppress

from orchestrator.evidence import syntax

_EXAMPLE = re.compile(r"^ *>>> .*(?:\n *(?!>>> )\S.*)*", re.MULTILINE)


def has_new_example(base: str, head: str) -> bool:
    def examples(text: str) -> Counter[str]:
        return Counter(" ".join(example.split()) for example in _EXAMPLE.findall(text))

    return bool(examples(head) - examples(base))


def with_doctests_of(head: bytes, base: bytes) -> bytes | None:
    """The base's module, with the head's new docstrings in `__test__`, where runners look too. None if none is new."""
    old = "\n\n".join(_docstrings(base).values())
    new = {name: text for name, text in _docstrings(head).items() if has_new_example(old, text)}
    return base + f"\n__test__ = {new!a}\n".encode() if new else None


def _docstrings(source: bytes) -> dict[str, str]:
    """Those with examples, by what they document. Python's own parser may be older than the project's syntax."""
    found = {}
    for node in syntax.walk(syntax.parse("python", source)) if b">>>" in source else ():
        if node.type == "expression_statement" and node.children[0].type == "string" and ">>>" in syntax.text(node):
            owner = node.parent and node.parent.parent
            name = syntax.text(owner and owner.child_by_field_name("name")) or "module"
            with suppress(ValueError, SyntaxError):
                found[f"{name}_line_{syntax.lines(node)[0]}"] = str(ast.literal_eval(syntax.text(node)))
    return found
