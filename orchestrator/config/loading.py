"""Reads the config files. An error names the file, the key and the likely fix."""

import difflib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from orchestrator.config.agent_faults import agent_faults
from orchestrator.config.files import read_toml, refuse_misnamed
from orchestrator.config.harness import BUILT_IN, NEED_NO_TABLE, PROVIDERS
from orchestrator.config.roles import Roles
from orchestrator.config.settings import AgentConfig, Config
from orchestrator.config.values import Table
from orchestrator.domain.errors import SetupError

FILE_NAME = "agent-flow.toml"
MAX_BYTES = 1024 * 1024
Key = tuple[str | int, ...]
# Signs of a Windows path: a backslash before a letter, or the control character that TOML makes of one in double
# quotes.
_BACKSLASH = re.compile(r"\\[\w.]|[\x00-\x1f]")


def xdg_folder(variable: str, default: str, env: Mapping[str, str] = os.environ) -> Path:
    """agent-flow's folder under an XDG base. The specification says to ignore a relative one."""
    base = Path(env.get(variable, ""))
    return (base if base.is_absolute() else Path.home() / default) / "agent-flow"


def machine_file() -> Path:
    return xdg_folder("XDG_CONFIG_HOME", ".config") / "config.toml"


def load_config(root: Path, *, machine_only: bool = False, tables: Collection[str] = ()) -> Config:
    """Load the repository's config file, overridden by the machine's. With `tables`, only those are read."""
    files = [machine_file()] if machine_only else [root / FILE_NAME, machine_file()]
    sources = {path: read_toml(path, MAX_BYTES, "invalid_config") for path in files if os.path.lexists(path)}
    for path in set(files) - sources.keys():
        refuse_misnamed(path, "invalid_config")
    if "machine" in sources.get(root / FILE_NAME, ()) and not tables:
        advice = f"these limits are for all repositories together. Move the table to {machine_file()}."
        raise SetupError("invalid_config", f"{root / FILE_NAME}: machine: {advice}")
    merged: dict[str, Any] = {}
    for data in sources.values():
        merged = _overlay(merged, {key: value for key, value in data.items() if not tables or key in tables})
    try:
        config = Config.model_validate(merged)
    except ValidationError as error:
        faults = [(detail["loc"], _advice(detail)) for detail in error.errors()]
    else:
        if tables:
            return config
        faults = [*_harness_faults(config), *_panel_faults(config, Roles(root)), *_pattern_faults(config)]
        faults += [*_backslash_faults(config), *agent_faults(config)]
        if not faults:
            return config
    lines = (f"{_source_file(key, sources)}: {_dotted(key)}: {advice}" for key, advice in faults)
    raise SetupError("invalid_config", "\n".join(lines))


def load_machine_config(*tables: str) -> Config:
    """These tables of the machine's config, with no repository's beneath it."""
    return load_config(machine_file().parent, machine_only=True, tables=tables)


def _overlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    return under | {
        key: _overlay(under[key], value) if isinstance(under.get(key), dict) and isinstance(value, dict) else value
        for key, value in over.items()
    }


def _source_file(key: Key, sources: dict[Path, dict[str, Any]]) -> Path:
    """The file to blame for an error: the one that has the longest prefix of the key. The machine's wins a tie."""

    def depth(path: Path) -> int:
        node: Any = sources[path]
        for found, part in enumerate(key):
            try:
                node = node[part]
            except (LookupError, TypeError):
                return found
        return len(key)

    return max(reversed(sources), key=depth)


def _dotted(key: Key) -> str:
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in key if part != "[key]")
    return "".join(parts).lstrip(".")


def _advice(detail: ErrorDetails) -> str:
    key = detail["loc"]
    match detail["type"]:
        case "extra_forbidden":
            return _unknown_key(key)
        case "missing":
            return f'this key is required. Add {key[-1]} = "…".'
        case "tuple_type" if key in (("gates",), ("reviewers",), ("workspace", "services")):
            return f"write each entry under its own [[{_dotted(key)}]], with two brackets."
        case "tuple_type":
            return f'expected a list, such as {key[-1]} = ["…"].'
        case "model_type" | "dict_type":
            return "expected a table of keys, not a single value."
        case "value_error":
            return detail["msg"].removeprefix("Value error, ") + "."
        case _:
            return f"{detail['msg'].removeprefix('Input ')}, not {detail['input']!r:.60}."


def _table_in(annotation: Any) -> type[Table] | None:
    found = (t for t in (annotation, *get_args(annotation)) if isinstance(t, type) and issubclass(t, Table))
    return next(found, None)


def _unknown_key(key: Key) -> str:
    tables = {name: table for name, f in Config.model_fields.items() if (table := _table_in(f.annotation))}
    here: type[Table] = Config
    for part in key[:-1]:
        if part in here.model_fields:
            here = _table_in(here.model_fields[str(part)].annotation) or here
    homes = [f"under [{name}]" for name, table in tables.items() if key[-1] in _keys(table)]
    if key[-1] == "base":
        return "unknown key here. It belongs at the top of the file, before any table."
    if len(homes) == 1 and key[0] != "mcp":
        return f"unknown key here. It belongs {homes[0]}."
    return f"unknown key. {_suggestion(str(key[-1]), _keys(here))}"


def _keys(table: type[Table]) -> list[str]:
    return [field.alias or name for name, field in table.model_fields.items()]


def _suggestion(word: str, known: Iterable[str]) -> str:
    names = list(dict.fromkeys(known))
    close = difflib.get_close_matches(word.lower(), names, n=1)
    return f'Did you mean "{close[0]}"?' if close else f"Choose from: {', '.join(names)}."


def _harness_faults(config: Config) -> Iterator[tuple[Key, str]]:
    for name in config.harnesses:
        table = config.harness(name)
        if table.kind is None:
            yield (
                ("harnesses", name, "kind"),
                f'set it to "acp" or "command", with argv, or to one of {", ".join(BUILT_IN)}.',
            )
        elif table.kind == "command" and not table.argv:
            yield ("harnesses", name, "argv"), 'a command harness needs one, such as ["/opt/bin/agent"].'
        elif table.kind == "acp" and not table.argv:
            yield ("harnesses", name, "argv"), 'an acp harness needs one, such as ["qwen", "--acp"].'
        elif table.argv and (kind := config.harnesses[name].kind or name) in BUILT_IN:
            yield (
                ("harnesses", name, "argv"),
                f"{kind} does not take it. Put more arguments in args, and its path in binary. "
                'For another program, add kind = "acp" or "command".',
            )
        if table.provider and table.provider not in (known_clouds := PROVIDERS.get(table.kind or "", ())):
            advice = f"can use only {' or '.join(known_clouds)}" if known_clouds else "takes no provider"
            yield ("harnesses", name, "provider"), f"a {table.kind} harness {advice}."
    named: dict[Key, str | None] = {
        **{(role, "harness"): agent.harness for role, agent in config if isinstance(agent, AgentConfig)},
        **{("reviewers", index, "harness"): entry.harness for index, entry in enumerate(config.reviewers)},
        **{("harnesses", name, "fallback"): table.fallback for name, table in config.harnesses.items()},
    }
    known = [*NEED_NO_TABLE, *config.harnesses]
    for key, harness in named.items():
        if harness is not None and harness not in known:
            yield key, f'there is no harness "{harness}". {_suggestion(harness, known)}'


def _panel_faults(config: Config, roles: Roles) -> Iterator[tuple[Key, str]]:
    for table, entries in (("reviewers", config.reviewers), ("gates", config.gates)):
        names = [entry.name for entry in entries]
        for index, name in enumerate(names):
            if name in names[:index]:
                yield (table, index, "name"), f'"{name}" is used twice. Give each its own name.'
    if not any(r.min_risk == "low" or not (r.min_risk or r.triggers) for r in config.reviewers):
        yield ("reviewers",), "one reviewer must see every change. Add one with no min_risk and no triggers."
    lenses = roles.lenses()
    for index, entry in enumerate(config.reviewers):
        if entry.lens not in lenses:
            yield (
                ("reviewers", index, "lens"),
                f'there is no lens "{entry.lens}". {_suggestion(entry.lens, lenses)}',
            )


def _pattern_faults(config: Config) -> Iterator[tuple[Key, str]]:
    lists: dict[Key, tuple[str, ...]] = {("paths", name): patterns for name, patterns in config.paths}
    lists |= {("gates", number, "paths"): gate.paths for number, gate in enumerate(config.gates)}
    for key, patterns in lists.items():
        for index, pattern in enumerate(patterns):
            from pathspec import GitIgnoreSpec

            try:
                GitIgnoreSpec.from_lines([pattern])
            except ValueError:
                yield (
                    (*key, index),
                    f"{pattern!r} is not a gitignore pattern. Use / between folders.",
                )
            else:
                if pattern.startswith("./"):
                    yield (*key, index), f'"./" matches nothing. Write "{pattern[1:]}".'


def _backslash_faults(config: Config) -> Iterator[tuple[Key, str]]:
    """A Windows path would match no file, and so protect nothing or skip a gate."""
    lists: dict[Key, tuple[str, ...]] = {("paths", name): patterns for name, patterns in config.paths}
    lists["workspace", "copy"] = config.workspace.copies
    for number, gate in enumerate(config.gates):
        lists |= {("gates", number, "paths"): gate.paths, ("gates", number, "cwd"): (gate.cwd or "",)}
    for key, paths in lists.items():
        if any(map(_BACKSLASH.search, paths)):
            yield key, "a backslash does not separate folders here. Use / between them."
