"""Lines, sections and diffs, in colour on a terminal."""

import textwrap
import time
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from orchestrator.domain.text import printable

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


def print_line(text: str = "", style: str = "") -> None:
    Console(soft_wrap=True).print(Text(printable(text), style))


def print_section(title: str, lines: Iterable[str], most: int | None = None) -> None:
    rows = list(lines)
    if rows:
        print_line(f"\n{title}", "bold")
        more = [f"and {len(rows) - most} more; --json has them all"] if most and len(rows) > most else []
        print_line(textwrap.indent("\n".join([*rows[:most], *more]), "  "))


def print_diff(patch: str) -> None:
    lines = patch.replace("\r\n", "\n").removesuffix("\n").split("\n")
    text = Text("\n").join(Text(printable(line), _DIFF_STYLES.get(line[:1], "")) for line in lines)
    Console(soft_wrap=True).print(text)


def local_time(moment: float) -> str:
    return time.strftime("%a %d %b %H:%M", time.localtime(moment))
