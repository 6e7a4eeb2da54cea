"""Which parts of the host a program needs in order to run.

The user's PATH says what their toolchain is. Of the folder that a `bin` belongs to, only the parts
that hold programs and libraries are taken, since credentials often lie beside them.
"""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

SYSTEM = tuple(map(Path, ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store")))
_PROGRAM_FOLDERS = ("bin", "sbin", "shims", "condabin")
_INSTALL_PARTS = (
    *_PROGRAM_FOLDERS, "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg", "conda-meta", "ssl",
    "versions", "version", "plugins", "pyenv.d", "rbenv.d", "installs", "Cellar", "opt",
    "Caskroom", "Frameworks", "codex-resources", "codex-path", "codex-package.json",
)  # fmt: skip
_CONDA_PARTS = ("envs", "go", "compiler_compat", "*-conda-*")
_HOMEBREW_PARTS = ("etc/openssl*", "etc/ca-certificates")
_WHOLE_INSTALL_IF = ("go.env", "release")
"""Files at the top of a Go or Java distribution, which needs all of itself."""
_MAX_LINKS = 20


def search_path() -> list[Path]:
    entries = (Path(os.path.normpath(entry)) for entry in os.environ.get("PATH", os.defpath).split(os.pathsep))
    return list(dict.fromkeys(entry for entry in entries if entry.is_absolute() and entry.is_dir()))


def which(name: str) -> Path | None:
    found = shutil.which(name, path=os.pathsep.join(map(str, search_path())))
    return Path(found) if found else None


def is_within(path: Path, folder: Path) -> bool:
    """Like `Path.is_relative_to` but twenty times faster, which matters at hundreds of calls for each launch."""
    return path.parts[: len(folder.parts)] == folder.parts


def is_system(path: Path) -> bool:
    return any(is_within(path, folder) for folder in SYSTEM)


def managed() -> dict[str, Path]:
    """Where version managers keep what they install, by the variable that names each folder."""
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    usual = {"RUSTUP_HOME": Path.home() / ".rustup", "UV_PYTHON_INSTALL_DIR": data / "uv/python"}
    folders = {name: Path(os.environ.get(name) or default) for name, default in usual.items()}
    return {name: folder for name, folder in folders.items() if folder.is_absolute() and folder.is_dir()}


def on_the_path() -> Iterator[Path]:
    """What the programs on PATH need, beyond the system."""
    for folder in search_path():
        if not is_system(folder):
            yield from _install_around(folder) or [folder]
        if not is_system(folder) or folder.is_relative_to("/usr/local"):
            for entry in _entries(folder):
                if entry.is_symlink() and entry.is_file() and os.access(entry, os.X_OK):
                    yield from needed_by(entry)
    yield from managed().values()


def _entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except PermissionError:
        return []


def needed_by(program: Path, *, follow_interpreter: bool = True) -> Iterator[Path]:
    """A program's install, each link on the way to it, and its interpreter's."""
    hop = program
    for _ in range(_MAX_LINKS):
        for spelling in dict.fromkeys((hop, hop.parent.resolve() / hop.name)):
            if not is_system(spelling):
                yield from _install_around(spelling.parent) or [spelling]
        if not hop.is_symlink():
            break
        hop = Path(os.path.normpath(hop.parent.resolve() / hop.readlink()))
    if follow_interpreter and (found := interpreter(program)):
        yield from needed_by(found, follow_interpreter=False)


def _install_around(folder: Path) -> list[Path]:
    """The parts of the install that a folder of programs belongs to. Empty if it belongs to none."""
    if "node_modules" in folder.parts:
        return [Path(*folder.parts[: folder.parts.index("node_modules") + 1])]
    # A macOS framework, such as MacPorts' Python, has its library and its real program beside `bin`.
    if folder.match("*.framework/Versions/*/bin"):
        return [folder.parents[2]]
    if folder.name not in _PROGRAM_FOLDERS:
        return []
    prefix = folder.parent
    if Path.home().is_relative_to(prefix):
        return [folder]
    if (prefix / "lib").is_dir() and any((prefix / name).is_file() for name in _WHOLE_INSTALL_IF):
        return [prefix]
    # ~/.local/share is where programs keep the user's data.
    names = ("bin", "lib") if prefix.name == ".local" else _INSTALL_PARTS
    parts = [prefix / name for name in names if (prefix / name).exists()]
    if (prefix / "conda-meta").is_dir():
        parts += [part for pattern in _CONDA_PARTS for part in prefix.glob(pattern)]
    if prefix / "Cellar" in parts:
        parts += [part for pattern in _HOMEBREW_PARTS for part in prefix.glob(pattern)]
    return [*parts, *_base_python(prefix)]


def _base_python(prefix: Path) -> list[Path]:
    """The install that a virtual environment takes its standard library from."""
    settings = prefix / "pyvenv.cfg"
    home = re.search(r"^home\s*=\s*(/.*)$", settings.read_text(), re.MULTILINE) if settings.is_file() else None
    folder = Path(home[1].strip()) if home else None
    return _install_around(folder) if folder and not (folder.parent / "pyvenv.cfg").exists() else []


def shebang(program: Path) -> list[str]:
    try:
        with program.open("rb") as file:
            first = file.readline(512)
    except OSError:
        return []
    return os.fsdecode(first[2:]).split() if first.startswith(b"#!") else []


def interpreter(program: Path) -> Path | None:
    words = shebang(program)
    if not words:
        return None
    if Path(words[0]).name != "env":
        return Path(words[0])
    name = next((word for word in words[1:] if not word.startswith("-") and "=" not in word), None)
    return which(name) if name else None
