"""Which `args` and `env` a harness may be given.

Both list what is allowed, and not what is dangerous. So an option that a CLI adds later is refused until somebody has
looked at it, and so is every abbreviation and every other spelling.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

SECRET_NAME = re.compile(r"(^|[_-])((API)?KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)($|[_-])", re.IGNORECASE)
_WHY = "it could undo a role's limits"


class _Option(NamedTuple):
    value: str | None = None
    """The pattern of its value, if it takes one. No value may start with a dash."""
    expected: str = "a value"
    takes_many: bool = False


_CODEX_KEYS = (
    "model_auto_compact_token_limit", "model_context_window", "model_reasoning_summary", "model_verbosity",
    "personality", "service_tier", "tool_output_token_limit",
)  # fmt: skip
_FLAG, _TEXT = _Option(), _Option(r".+")
_CODEX_SETTING = _Option(
    rf"""({"|".join(_CODEX_KEYS)}) ?= ?["']?[\w.-]+["']?""", f"key=value, where the key is {', '.join(_CODEX_KEYS)}"
)
_OPTIONS: dict[str, dict[str, _Option]] = {
    "claude": {
        "--append-system-prompt": _TEXT,
        "--autocompact": _TEXT,
        "--betas": _Option(r"[\w.,-]+", takes_many=True),
        "--fallback-model": _TEXT,
        "--max-turns": _Option(r"\d+", "a number"),
        "--name": _TEXT,
    },
    "codex": {"-c": _CODEX_SETTING, "--config": _CODEX_SETTING, "--strict-config": _FLAG, "--thread-source": _TEXT},
    "gemini": {"--debug": _FLAG, "--screen-reader": _FLAG},
    "pi": {
        # Pi itself takes the name of a file too, which it would look for in the change.
        "--append-system-prompt": _Option(r"[^./]+|.*\s.*", "text, not the name of a file"),
        "--name": _TEXT,
        "--offline": _FLAG,
        "--verbose": _FLAG,
    },
}
_HAS_A_KEY = {
    r"--model|-m|model": "model",
    r"--effort|--thinking|model_reasoning_effort|CLAUDE_CODE_EFFORT_LEVEL": "effort",
    r"--skill": "skills",
    r"--mcp-config|mcp_servers\..*": "a table [mcp.NAME]",
    r"\w+_BASE_URL": "base_url",
}

# These decide where any program finds its code, its settings and the network.
_PROCESS_VARIABLE = re.compile(
    r"HOME|PATH|SHELL|ENV|IFS|PS4|CDPATH|ZDOTDIR|TMPDIR|USERPROFILE|SHELLOPTS|BASHOPTS|\w*_PROXY|\w*_CA_BUNDLE"
    r"|(AGENT_FLOW|XDG|LD|DYLD|BASH|BUN|SSL|OPENSSL|GIT|RIPGREP|GCONV)_\w*|NODE_(?!ENV$)\w*|SSLKEYLOGFILE"
    r"|PYTHON(PATH|HOME|STARTUP|USERBASE)|PERL5(OPT|LIB)|RUBY(OPT|LIB)",
    re.IGNORECASE,
)
# The CLIs and their providers' libraries read hundreds of these.
_CLI_VARIABLE = re.compile(
    r"_*(CLAUDE|ANTHROPIC|CODEX|OPENAI|OPENROUTER|GEMINI|GOOGLE|GCLOUD|CLOUDSDK|CLOUD_ML|CODE_ASSIST|VERTEX|AWS|AZURE"
    r"|BEDROCK|PI_|JITI_|MCP_|OTEL_|SEATBELT_|SANDBOX|IS_SANDBOX|BUILD_SANDBOX|ENABLE_|DISABLE_|USE_|FORCE_)\w*"
    r"|\w*_(BASE_URL|ENDPOINT)",
    re.IGNORECASE,
)
_HARMLESS_VARIABLE = re.compile(
    r"ANTHROPIC_(BETAS|SMALL_FAST_MODEL|DEFAULT_[A-Z]+_MODEL)|BASH_(DEFAULT_TIMEOUT_MS|MAX_TIMEOUT_MS|MAX_OUTPUT_LENGTH)"
    r"|CLAUDE_CODE_(MAX_OUTPUT_TOKENS|FILE_READ_MAX_OUTPUT_TOKENS|MAX_RETRIES|AUTO_COMPACT_WINDOW|EXTRA_METADATA"
    r"|DISABLE_(1M_CONTEXT|ADAPTIVE_THINKING|EXPERIMENTAL_BETAS|THINKING))|CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"
    r"|DISABLE_(PROMPT_CACHING\w*|AUTO_COMPACT|INTERLEAVED_THINKING)|ENABLE_PROMPT_CACHING_1H|FORCE_COLOR"
    r"|MCP_(TOOL_)?TIMEOUT|PI_CACHE_RETENTION"
)


def argument_faults(kind: str, args: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The first argument that is refused, by its index. After it we cannot tell options from values."""
    options, index = _OPTIONS.get(kind), 0
    while options and index < len(args):
        name, joined, value = args[index].partition("=") if args[index].startswith("--") else (args[index], "", "")
        option = options.get(name)
        if option is None or (joined and option.value is None):
            allowed = f"{kind} may be given only {', '.join(options)}, each as an entry of its own."
            yield index, _instead(name) or f"{name!r:.60} is refused, since {_WHY}. {allowed}"
            return
        start, index = index, index + 1
        if option.value is None:
            continue
        values = [value] if joined else []
        while (
            not joined and index < len(args) and not args[index].startswith("-") and (option.takes_many or not values)
        ):
            values.append(args[index])
            index += 1
        if joined and kind == "pi":
            yield start, f"pi takes the value of {name} as the next entry, not after =."
        elif not values or not all(re.fullmatch(option.value, value, re.DOTALL) for value in values):
            key = values[0].partition("=")[0].strip() if values else ""
            yield start, _instead(key) or f"{name} takes {option.expected}. Anything else is refused, since {_WHY}."


def variable_faults(kind: str, env: Mapping[str, str], key_env: str | None) -> Iterator[tuple[str, str]]:
    for name in env:
        if _HARMLESS_VARIABLE.fullmatch(name):
            continue
        stands_for_the_key = kind == "acp" and "{key}" in env[name]
        if (name == key_env or SECRET_NAME.search(name)) and not stands_for_the_key:
            yield name, "a secret does not belong in the config, which is stored with each task. Use key_env."
        elif _PROCESS_VARIABLE.fullmatch(name) or (kind in _OPTIONS and _CLI_VARIABLE.fullmatch(name)):
            yield name, _instead(name) or f"this variable is refused, since {_WHY}."


def _instead(name: str) -> str | None:
    keys = (key for pattern, key in _HAS_A_KEY.items() if re.fullmatch(pattern, name))
    return next((f"{name} is refused here. Set {key} instead." for key in keys), None)
