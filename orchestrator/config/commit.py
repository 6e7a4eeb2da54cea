"""The [commit] table."""

import re
from typing import Annotated

from pydantic import AfterValidator, StrictBool

from orchestrator.config.values import Table
from orchestrator.domain.text import one_line


def _pattern(value: str) -> str:
    try:
        re.compile(value)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"this is not a regular expression: {error}") from None
    return value


class CommitConfig(Table):
    sign: StrictBool | None = None
    """By default, as git's `commit.gpgsign` says."""
    signoff: StrictBool = False
    subject: Annotated[str, AfterValidator(_pattern)] | None = None
    hook: StrictBool = True
    """Whether messages go through the repository's commit-msg hook or commitlint."""

    def objection_to(self, message: str) -> str | None:
        subject = message.partition("\n")[0]
        if self.subject and not re.search(self.subject, subject):
            return f'Its subject, "{one_line(subject)}", does not match commit.subject: {self.subject}'
        return None
