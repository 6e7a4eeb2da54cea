"""Asks each package manager which indexes it uses.

They are asked in an empty folder, since a repository's own settings can make them run its code. Only
addresses are taken from their answers, and never a password or token.
"""

import ast
import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from orchestrator.sandbox.indexes import Indexes
from orchestrator.sandbox.pip_settings import ASK_INSTALL, PipInstall, Settings
from orchestrator.sandbox.toolchain import interpreter, which

USER_SETTINGS = "Library/Application Support" if sys.platform == "darwin" else ".config"
"""Where under HOME Go keeps its settings. pip may too."""
_PASSWORD = re.compile(r"""(?<=://)[^/\s"']*@|(?<=/)t/[\w-]{16,}/""")
"""In a URL: the part before the host, or a conda token."""
_PIP_PLACES = ("index-url", "extra-index-url", "find-links", "constraint", "cert")
_PIP_SECTIONS = ("global", "install", ":env:")
_NPM_KEYS = re.compile(r"(@[\w.-]+:)?registry|cafile|strict-ssl|omit-lockfile-registry-resolved")


class _NoAnswer(Exception):
    """The tool was killed or took too long, which says nothing of its settings."""


def ask_all() -> tuple[Indexes, bool]:
    """Returns the indexes of all the tools, and whether every tool answered."""
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(_ask, (_pip, _uv, _npm, _yarn, _cargo, _go, _conda)))
    return sum((answer for answer in answers if answer is not None), Indexes()), None not in answers


def _ask(tool: Callable[[], Indexes]) -> Indexes | None:
    """A tool that is missing or broken has no index. The proxy then says what it refused."""
    try:
        return tool()
    except (_NoAnswer, subprocess.TimeoutExpired):
        return None
    except (OSError, ValueError, LookupError, TypeError, AttributeError, SyntaxError):
        return Indexes()


def _run(name: str, *args: str, errors: bool = False, check: bool = False, **env: str) -> str:
    program = which(name)
    if program is None:
        raise FileNotFoundError(name)
    env = {**os.environ, "COREPACK_ENABLE_NETWORK": "0", "GOTOOLCHAIN": "local", "RUSTUP_AUTO_INSTALL": "0", **env}
    with tempfile.TemporaryDirectory() as empty:
        # It gets a session of its own, so that Ctrl-C does not reach it.
        done = subprocess.run(
            [program, *args], cwd=empty, env=env, input=b"", capture_output=True, timeout=60, start_new_session=True
        )
    if done.returncode < 0:
        raise _NoAnswer
    if check and done.returncode:
        raise ValueError(f"{name} failed")
    return _PASSWORD.sub("", (done.stderr if errors else done.stdout).decode(errors="replace"))


def _first_match(pattern: str, text: str) -> str:
    return str(re.findall(pattern, text)[0])


def _toml(file: Path) -> dict[str, Any]:
    return tomllib.loads(_PASSWORD.sub("", file.read_text(encoding="utf-8-sig"))) if file.is_file() else {}


def _toml_lines(values: Mapping[str, object]) -> str:
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items())


def _pip_page(index: str) -> str:
    return f"{index.rstrip('/')}/pip/"


def _pip() -> Indexes:
    default, found = _pips_settings()
    settings = {
        key: " ".join(_PASSWORD.sub("", value).split())
        for wanted in _PIP_SECTIONS
        for (section, key), value in found.items()
        if section == wanted and key in (*_PIP_PLACES, "trusted-host", "no-index")
    }
    index = settings.get("index-url") or default()
    places = [index, *(word for key in _PIP_PLACES for word in settings.get(key, "").split())]
    pages = map(_pip_page, (index, *settings.get("extra-index-url", "").split()))
    config = "[global]\n" + "".join(f"{key} = {value}\n" for key, value in settings.items())
    return Indexes.at(places, {".config/pip/pip.conf": config}, pages)


def _pips_settings() -> tuple[Callable[[], str], Settings]:
    """A way to get its default index, and its settings. Settings that cannot be read raise an error.

    Otherwise the public index would replace a private one.
    """
    program = which("pip3") or which("pip")
    if not (program or which("python3")):
        raise FileNotFoundError("pip")
    # A Python with no such program has pip only in virtual environments, as ours may be.
    python = interpreter(program) if program else Path(sys.executable)
    if python and python.name.startswith("python") and (answer := _run(str(python), "-c", ASK_INSTALL)):
        install = PipInstall.model_validate_json(answer.splitlines()[-1])
        return lambda: install.default_index, install.settings()
    # The program is a shim, such as pyenv's, which hides its Python.
    pip = [program.name] if program else [sys.executable, "-m", "pip"]

    def default() -> str:
        usage = _run(*pip, "install", "--help", COLUMNS="500")
        return _first_match(r"--index-url <url>[^(]*\(default\s+(\S+)\)", usage)

    lines = re.findall(r"^(\S+)\.([\w-]+)=(.*)$", _run(*pip, "config", "list", check=True), re.MULTILINE)
    return default, {(section, key): ast.literal_eval(value) for section, key, value in lines}


def _uv() -> Indexes:
    """uv cannot print its settings, so we read its files and variables. Its help names its default index."""
    usual = _first_match(r"by\s+default:\s+<(https://[^>]+)>", _run("uv", "help", "pip", "install"))
    default, others = usual, []
    flags: dict[str, object] = {}
    for folder in (Path("/etc"), Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")):
        settings = _toml(folder / "uv/uv.toml")
        settings = settings.get("pip", {}) | settings
        entries = settings.get("index", [])
        default = next((e["url"] for e in entries if e.get("default")), settings.get("index-url", default))
        others += [*(e["url"] for e in entries if not e.get("default")), *settings.get("extra-index-url", [])]
        flags |= {key: settings[key] for key in ("native-tls", "system-certs") if key in settings}
    env = {name: _PASSWORD.sub("", value) for name, value in os.environ.items()}
    default = env.get("UV_DEFAULT_INDEX") or env.get("UV_INDEX_URL") or default
    others += f"{env.get('UV_INDEX', '')} {env.get('UV_EXTRA_INDEX_URL', '')}".split()
    default, *others = (re.sub(r"^[\w-]+=", "", url) for url in (default, *others))
    entries = [*({"url": url} for url in others), *([{"url": default, "default": True}] if default != usual else [])]
    config = _toml_lines(flags) + "".join(f"[[index]]\n{_toml_lines(entry)}" for entry in entries)
    return Indexes.at([default, *others], {".config/uv/uv.toml": config}, map(_pip_page, (default, *others)))


def _npm() -> Indexes:
    """pnpm and bun read the same file. Corepack reads none, and would fetch Yarn from a host of Yarn's own."""
    tool, *quietly = ("npm", "--no-update-notifier", "--logs-max=0") if which("npm") else ("pnpm",)
    answer = json.loads(_run(tool, "config", "list", "--json", *quietly))
    settings = {key: value for key, value in answer.items() if _NPM_KEYS.fullmatch(key) and value is not None}
    config = "".join(f"{key}={json.dumps(value)}\n" for key, value in settings.items()) + "update-notifier=false\n"
    corepack = _PASSWORD.sub("", os.environ.get("COREPACK_NPM_REGISTRY") or settings["registry"])
    # Yarn's own answer replaces these files. One that Corepack has yet to fetch gives none.
    files = {".npmrc": config, **_yarn_files(settings["registry"])}
    indexes = Indexes.at((corepack, *(value for value in settings.values() if isinstance(value, str))), files)
    return indexes.but(variables={"COREPACK_NPM_REGISTRY": corepack.rstrip("/")})


def _yarn() -> Indexes:
    answers = (_run("yarn", "config", "get", key).strip() for key in ("registry", "npmRegistryServer"))
    url = _first_match(r"(?m)^https?://\S+$", "\n".join(answers))
    return Indexes.at([url], _yarn_files(url))


def _yarn_files(url: str) -> dict[str, str]:
    return {".yarnrc": f"registry {json.dumps(url)}\n", ".yarnrc.yml": f"npmRegistryServer: {json.dumps(url)}\n"}


def _cargo() -> Indexes:
    """Cargo names its default index only when a fetch from it fails, so it is given a proxy that cannot work."""
    with tempfile.TemporaryDirectory() as home:
        error_text = _run(
            "cargo", "search", "x", errors=True, CARGO_HOME=home, CARGO_HTTP_PROXY="none://none", CARGO_NET_RETRY="0"
        )
    settings = _toml(Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo") / "config.toml")
    tables = {
        f"{kind}.{json.dumps(name)}": {key: table[key] for key in ("index", "registry", "replace-with") if key in table}
        for kind in ("source", "registries")
        for name, table in settings.get(kind, {}).items()
    }
    named = (table.get("index") or table.get("registry") for table in tables.values())
    usual = re.findall(r"`(https://\S+)/config\.json`", error_text)
    urls = [url.removeprefix("sparse+").rstrip("/") for url in (*usual, *named) if url]
    config = "".join(f"[{name}]\n{_toml_lines(table)}" for name, table in tables.items())
    return Indexes.at(urls, {".cargo/config.toml": config}, (f"{url}/config.json" for url in urls))


def _go() -> Indexes:
    settings = json.loads(_run("go", "env", "-json", "GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOSUMDB"))
    checksums = [word.partition("+")[0] for word in settings["GOSUMDB"].split() if word != "off"]
    places = [*re.split(r"[,|]", settings["GOPROXY"]), *(w if "://" in w else f"https://{w}" for w in checksums)]
    return Indexes.at(
        places, {f"{USER_SETTINGS}/go/env": "".join(f"{key}={value}\n" for key, value in settings.items())}
    )


def _conda() -> Indexes:
    conda = which("conda")
    question = ("conda", "config", "--show", "--json") if conda else ("micromamba", "config", "list", "--all", "--json")
    answer = json.loads(_run(*question))

    def url(place: str | dict[str, str]) -> str:
        return place if isinstance(place, str) else f"{place['scheme']}://{place['location']}/{place['name'] or ''}"

    settings: dict[str, Any] = {"channels": answer["channels"], "channel_alias": url(answer["channel_alias"])}
    if "defaults" in answer["channels"]:
        settings["default_channels"] = list(map(url, answer["default_channels"]))
    places = [settings["channel_alias"], *settings["channels"], *settings.get("default_channels", ())]
    return Indexes.at(places, {".condarc": json.dumps(settings)})
