"""Whether an edit reaches a protected path, directly or through a symlink."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from orchestrator.domain.changes import Edit, Flag
from orchestrator.domain.text import fold_name
from orchestrator.review.risk.paths import is_ci, sides
from orchestrator.review.risk.patterns import Patterns

_ALWAYS = ("/agent-flow.toml", "/.agent-flow-roles")
_MAX_HOPS = 40  # Where Linux gives up too.


class Protection:
    def __init__(
        self, patterns: Sequence[str], base_links: Mapping[str, str], edits: Sequence[Edit], *, ci: bool = False
    ) -> None:
        self._ci = ci
        # The built-in patterns are matched separately, so that no `!` pattern can undo them.
        self._always = Patterns(_ALWAYS)
        self._configured = Patterns(patterns)
        self._new_links = {edit.path: _target(edit.path, edit.link) for edit in edits if edit.link is not None}
        old_links = {link: _target(link, target) for link, target in base_links.items()}
        self._targets = {fold_name(link): target for link, target in (old_links | self._new_links).items()}
        self._links_to: dict[str, list[str]] = defaultdict(list)
        for link, target in old_links.items():
            self._links_to[fold_name(target)].append(link)
        self._paths_to_protected = {
            fold_name(prefix)
            for link in old_links
            if self._is_or_contains_protected(link)
            for hop in self._hops(link)
            for prefix, _ in _splits(hop)
        }

    def hits(self, edit: Edit) -> list[Flag]:
        """A flag for each of the edit's paths, old and new, that is protected."""
        return [
            Flag(kind="protected_path", file=path, detail=why) for path in sides(edit) if (why := self.reason(path))
        ]

    def outside_links(self) -> Iterator[Flag]:
        """A flag for each new symlink that leads out of the repository, where no pattern applies."""
        for link in self._new_links:
            if any(hop.partition("/")[0] in ("", "..") for hop in self._hops(link)):
                yield Flag(kind="outside_link", file=link, detail="a symlink that leads out of the repository")

    def reason(self, path: str) -> str | None:
        """Why the path is protected, if it is."""
        if self._match(path):
            return "a protected path"
        if any(map(self._match, self._aliases(path))):
            return "the target of a protected symlink"
        if fold_name(path) not in self._targets:
            return None
        if self._is_or_contains_protected(path) or fold_name(path) in self._paths_to_protected:
            return "a symlink on the way to a protected path"
        if path in self._new_links and any(map(self._covers, self._hops(path))):
            return "a symlink into a protected path"
        return None

    def _match(self, path: str) -> bool:
        return self._always.match(path) or self._configured.match(path) or (self._ci and is_ci(path))

    def _covers(self, path: str) -> bool:
        """Whether the path is protected under any of its names, as a file or as a folder."""
        return any(self._match(name) or self._match(f"{name}/") for name in [path, *self._aliases(path)])

    def _is_or_contains_protected(self, path: str) -> bool:
        """Whether the path is protected, or a protected path lies under it."""
        return self._covers(path) or self._configured.names_parent_folder(path)

    def _aliases(self, path: str) -> Iterator[str]:
        """The other names that the base's symlinks give this path. Each link is followed once, since they can loop."""
        pending, taken = [path], set()
        while pending and self._links_to:
            for prefix, rest in _splits(pending.pop()):
                for link in self._links_to.get(fold_name(prefix), ()):
                    if link not in taken:
                        taken.add(link)
                        pending.append(link + rest)
                        yield link + rest

    def _hops(self, path: str) -> Iterator[str]:
        """Each path that following a link passes through."""
        for _ in range(_MAX_HOPS):
            for prefix, rest in _splits(path):
                if (target := self._targets.get(fold_name(prefix))) is not None:
                    path = posixpath.normpath(target + rest)
                    yield path
                    break
            else:
                return


def _target(link: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(link), target))


def _splits(path: str) -> Iterator[tuple[str, str]]:
    """`a/b` gives (`a`, `/b`) and (`a/b`, ``)."""
    for index, character in enumerate(f"{path}/"):
        if character == "/":
            yield path[:index], path[index:]
