"""What a change sets out to do, and any acceptance criteria that were written down for it."""

import re
from collections.abc import Iterator
from contextlib import suppress

from orchestrator.domain.changes import Classification
from orchestrator.domain.errors import ForgeRefused
from orchestrator.domain.specs import TaskSpec
from orchestrator.domain.task_text import MAX_CRITERIA, numbered, written_criteria
from orchestrator.domain.text import one_line
from orchestrator.review import rule_files
from orchestrator.standalone.targets import ReviewSource

_LONGEST_TEXT = 32 * 1024
_MAX_SOURCES = 5
_CLOSES = re.compile(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#([0-9]{1,9})\b")


def spec_of(source: ReviewSource, classification: Classification) -> TaskSpec:
    target = source.target
    if target.task:
        return source.project.store.task(target.task).spec
    texts = [text[:_LONGEST_TEXT] for text in _descriptions(source)]
    wanted = [item for text in (*texts, *_specifications(source, classification)) for item in written_criteria(text)]
    title = one_line(source.pull.title if source.pull else target.name, 120)
    return TaskSpec(title=title, text="\n\n".join(texts), criteria=numbered(list(dict.fromkeys(wanted))[:MAX_CRITERIA]))


def _descriptions(source: ReviewSource) -> Iterator[str]:
    target, pull = source.target, source.pull
    if pull:
        yield f"# {pull.title}\n\n{pull.body}"
        for number in list(dict.fromkeys(map(int, _CLOSES.findall(pull.body))))[:_MAX_SOURCES]:
            with suppress(ForgeRefused):
                issue = source.project.forge().issue(number)
                yield f"# The issue that it closes: {issue.title}\n\n{issue.body}"
    elif target.scope in ("branch", "push"):
        span = f"{target.base}..{target.head}"
        log = source.project.private_git.git.output(
            "log", "--no-merges", "--reverse", "--max-count=100", "--format=%B", span
        )
        yield f"# The commits of {target.name}\n\n{log.decode(errors='replace')}"
    elif target.scope == "case":
        yield source.project.private_git.git("log", "--max-count=1", "--format=%B", target.head)
    else:
        yield "Uncommitted work, with no description."


def _specifications(source: ReviewSource, classification: Classification) -> list[str]:
    """Those that come with the code. A change to documents alone proposes; it does not claim to have built."""
    changed = [file.path for file in classification.files if file.status != "deleted"]
    if all(path.endswith((".md", ".rst", ".adoc")) for path in changed):
        return []
    texts = (
        source.project.private_git.text(source.target.head, path)
        for path in rule_files.decisions(changed)[:_MAX_SOURCES]
    )
    return [text[:_LONGEST_TEXT] for text in texts if text]
