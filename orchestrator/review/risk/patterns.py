"""Path patterns from the config."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from pathspec import GitIgnoreSpec

from orchestrator.domain.text import fold_name


class Patterns:
    """Gitignore patterns that also match a path spelled in another case."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._exact = GitIgnoreSpec.from_lines(lines)
        self._folded = GitIgnoreSpec.from_lines([fold_name(line) for line in lines])
        self._segments = [fold_name(line).strip().strip("/").split("/") for line in lines if line[:1] not in "!#"]

    def match(self, path: str) -> bool:
        if not self._segments:
            return False
        path = path.replace("\n", " ")  # pathspec's `**` stops at a newline.
        return self._exact.match_file(path) or self._folded.match_file(fold_name(path))

    def names_parent_folder(self, folder: str) -> bool:
        """Whether a pattern names something inside this folder, as `infra/prod/` does for `infra`."""
        parts = fold_name(folder).split("/")
        for segments in self._segments:
            anywhere = segments[0] == "**"
            for end in range(1 + anywhere, len(segments)):
                wanted = segments[anywhere:end]
                given = parts[-len(wanted) :] if anywhere else parts
                if len(given) == len(wanted) and all(map(fnmatchcase, given, wanted)):
                    return True
        return False
