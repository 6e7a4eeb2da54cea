"""Reads a folder of cases. All are validated before any reviewer is run, since reviews cost money."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from orchestrator.config.files import read_toml
from orchestrator.domain.errors import SetupError
from orchestrator.domain.text import listing
from orchestrator.evaluation.cases import Case, Defect
from orchestrator.workspace.private_git import PrivateGit

SHIPPED = Path(__file__).with_name("cases")
MAX_BYTES = 1024 * 1024
_MAX_FAULTS = 10
_TOML_ADVICE = "Put text in straight quotes, and a file's text between ''' and '''."


def load_cases(source: Path, patterns: Sequence[str], private_git: PrivateGit) -> dict[str, Case]:
    """Load the cases that match the patterns, keyed by file name.

    `source` is a folder or one file. `private_git` resolves the commits that cases name.
    """
    if not source.exists():
        raise SetupError("no_cases", f"There is no folder or file {source}. To pick a case by name, use --case.")
    found = (path for path in source.iterdir() if _is_case(path)) if source.is_dir() else [source]
    files = {path.stem: path for path in sorted(found)}
    if not files:
        raise SetupError("no_cases", f"{source} has no cases. Each is a file whose name ends in .toml.")
    for pattern in patterns:
        if not any(_name_matches(pattern, name) for name in files):
            raise SetupError("no_such_case", f"No case matches {pattern!r}. There are: {listing(files, 50)}.")
    wanted = (name for name in files if not patterns or any(_name_matches(pattern, name) for pattern in patterns))
    return {name: _load(files[name], private_git) for name in wanted}


def _is_case(path: Path) -> bool:
    return path.suffix.lower() == ".toml" and not path.name.startswith(".")


def _name_matches(pattern: str, name: str) -> bool:
    return pattern == name or fnmatchcase(name, pattern.removesuffix(".toml"))


def _load(path: Path, private_git: PrivateGit) -> Case:
    try:
        case = Case.model_validate(read_toml(path, MAX_BYTES, "invalid_case", _TOML_ADVICE))
    except ValidationError as error:
        raise _invalid(path, *map(_fault, error.errors())) from None
    if case.base and case.head:
        base, head = (_commit(path, name, private_git) for name in (case.base, case.head))
        if private_git.tree_of(base) == private_git.tree_of(head):
            raise _invalid(path, "it changes nothing: base and head have the same files.")
        case = case.but(base=base, head=head)
        faults = list(
            case.location_errors(
                lambda file: _new_or_deleted(private_git.text(head, file), private_git.text(base, file))
            )
        )
    else:
        faults = list(case.location_errors((case.before | case.after).get))
    if faults:
        raise _invalid(path, *faults)
    return case


def _new_or_deleted(text: str | None, deleted: str | None) -> str | None:
    return deleted if text is None else text


def _commit(path: Path, name: str, private_git: PrivateGit) -> str:
    if commit := private_git.repository.resolve(name):
        return commit
    raise _invalid(path, f"this repository has no commit {name!r}.")


def _invalid(path: Path, *faults: str) -> SetupError:
    return SetupError("invalid_case", "\n".join(f"{path}: {fault}" for fault in faults[:_MAX_FAULTS]))


def _fault(detail: ErrorDetails) -> str:
    key = [part for part in detail["loc"] if part != "[key]"]
    match detail["type"]:
        case "extra_forbidden" if key[-1] in Case.model_fields:
            advice = "it belongs at the top of the file, before any table"
        case "extra_forbidden":
            advice = f"unknown key. Choose from: {', '.join((Defect if key[1:] else Case).model_fields)}"
        case "missing":
            advice = "this key is required"
        case "tuple_type" if key == ["defects"]:
            advice = "write each under its own [[defects]], with two brackets"
        case "tuple_type":
            advice = f'expected a list, such as {key[-1]} = ["…"]'
        case "string_type" if key[0] in ("before", "after"):
            advice = "expected a file's text. Put its path in quotes, as in \"app.py\" = '''…'''"
        case _:
            advice = detail["msg"].removeprefix("Value error, ").removeprefix("Input ")
    spelled = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in key).removeprefix(".")
    return f"{spelled}: {advice}." if spelled else f"{advice}."
