"""Flattens a YAML file into its values, each with the keys above it and its line.

An agent may have written the file, so its size, depth and aliases are limited. Only the syntax tree is built: no tag
constructs an object, and every scalar stays text (so GitHub's `on` key is not read as true).
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import yaml

MAX_CHARACTERS = 512 * 1024
MAX_DEPTH = 30
MAX_ALIASES = 1000
MAX_VALUES = 50_000
MAX_EXPANDED_CHARACTERS = 4 * MAX_CHARACTERS

_Loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_SHELL_COMMENT = re.compile(r"""("(?:[^"\\]|\\.)*+"?|'[^']*+'?|\\.)|(?:^|\s)#.*""")
"""Its group is quoted or escaped text, in which `#` starts no comment."""


class UnreadableYaml(ValueError):
    """The text is not YAML, or is past a limit. The message never quotes it, since it may hold a secret."""


@dataclass(frozen=True)
class YamlEntry:
    keys: tuple[str, ...]
    value: str
    """A scalar, or one line of a block scalar. Empty for a key that holds a mapping, a list or nothing."""
    line: int
    parent_line: int
    """The line of the key or list item that this entry belongs to, such as the start of its job or step."""


def entries(text: str) -> list[YamlEntry]:
    """The entries of every document in the text, with aliases and `<<` merges expanded. Raises UnreadableYaml."""
    _limit(len(text), MAX_CHARACTERS, "characters")
    try:
        _check_syntax_limits(text)
        flattener = _Flattener()
        return [entry for root in yaml.compose_all(text, _Loader) for entry in flattener.flatten(root, (), 1, 0, 0)]
    except yaml.YAMLError:
        raise UnreadableYaml("it is not valid YAML") from None


def _limit(count: int, most: int, what: str) -> None:
    if count > most:
        raise UnreadableYaml(f"it has more than {most:,} {what}")


def _check_syntax_limits(text: str) -> None:
    """Check the stream of parser events first, because building the tree recurses once for each level of nesting."""
    depth = aliases = values = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)
        values += isinstance(event, yaml.NodeEvent)
        _limit(depth, MAX_DEPTH, "levels of nesting")
        _limit(aliases, MAX_ALIASES, "aliases")
        _limit(values, MAX_VALUES, "values")


class _Flattener:
    """Walks the tree and counts what it visits: a few aliases can expand to billions of values, or form a cycle."""

    def __init__(self) -> None:
        self._values = self._characters = 0

    def flatten(
        self, node: yaml.Node, keys: tuple[str, ...], line: int, parent_line: int, depth: int
    ) -> Iterator[YamlEntry]:
        """`line` is that of the node's key or list item.

        A node reached through an alias has the earlier line of its anchor. Taking the later of two lines therefore
        reports it where it is used.
        """
        self._count(depth)
        if isinstance(node, yaml.ScalarNode):
            self._count(depth, values=node.value.count("\n"), characters=len(node.value))
            yield from _scalar_entries(node, keys, line, parent_line)
            return
        yield YamlEntry(keys, "", line, parent_line)
        if isinstance(node, yaml.SequenceNode):
            for item in node.value:
                item_line = max(line, _line_of(item))
                yield from self.flatten(item, keys, item_line, item_line, depth + 1)
        else:
            for name, key, value in self._pairs(node, depth):
                key_line = max(line, _line_of(key))
                yield from self.flatten(value, (*keys, name), key_line, line if keys else key_line, depth + 1)

    def _pairs(self, mapping: yaml.Node, depth: int) -> list[tuple[str, yaml.Node, yaml.Node]]:
        """A mapping's own keys, then those that it merges in with `<<` and does not override."""
        if not isinstance(mapping, yaml.MappingNode):
            raise UnreadableYaml("it merges something that is not a mapping")
        self._count(depth, values=1 + len(mapping.value))
        named = [(key.value if isinstance(key, yaml.ScalarNode) else "?", key, value) for key, value in mapping.value]
        pairs = [pair for pair in named if pair[0] != "<<"]
        names = {name for name, _, _ in pairs}
        for merged in (value for name, _, value in named if name == "<<"):
            for source in merged.value if isinstance(merged, yaml.SequenceNode) else [merged]:
                inherited = [pair for pair in self._pairs(source, depth + 1) if pair[0] not in names]
                names.update(name for name, _, _ in inherited)
                pairs += inherited
        return pairs

    def _count(self, depth: int, values: int = 1, characters: int = 0) -> None:
        self._values += values
        self._characters += characters
        _limit(depth, MAX_DEPTH, "levels of nesting")
        _limit(self._values, MAX_VALUES, "values once its aliases are expanded")
        _limit(self._characters, MAX_EXPANDED_CHARACTERS, "characters once its aliases are expanded")


def _scalar_entries(node: yaml.ScalarNode, keys: tuple[str, ...], line: int, parent_line: int) -> Iterator[YamlEntry]:
    """A block scalar is usually a script, so each of its lines is an entry, without its comment."""
    if node.style not in ("|", ">"):
        yield YamlEntry(keys, node.value, line, parent_line)
        return
    yield YamlEntry(keys, "", line, parent_line)
    for number, text in enumerate(node.value.split("\n"), _line_of(node) + 1):
        if command := _SHELL_COMMENT.sub(r"\1", text).strip():
            yield YamlEntry(keys, command, max(line, number), parent_line)


def _line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
