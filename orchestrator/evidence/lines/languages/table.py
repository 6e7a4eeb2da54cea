"""The rules for each language that is parsed."""

from orchestrator.evidence.lines.languages.go import Go
from orchestrator.evidence.lines.languages.javascript import JavaScript
from orchestrator.evidence.lines.languages.python import Python
from orchestrator.evidence.lines.languages.rules import Rules
from orchestrator.evidence.lines.languages.rust import Rust
from orchestrator.evidence.syntax import Language

RULES: dict[Language, Rules] = {
    "python": Python(),
    "javascript": JavaScript(),
    "typescript": JavaScript(),
    "tsx": JavaScript(),
    "go": Go(),
    "rust": Rust(),
}
