"""Lines, sections and diffs, in colour on a terminal."""

import textwrap
import time
from collections.abc import Iterable

import typer

from orchestrator.cli.terminal import terminal
from orchestrator.domain.text import printable

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


def print_line(text: str = "", style: str = "") -> None:
    """`style` holds a colour's name, `bold` or `dim`, or several of those."""
    print(_styled(printable(text).expandtabs(), style), file=terminal().stdout, flush=True)


def _styled(text: str, style: str) -> str:
    words = set(style.split())
    if not (words and text and terminal().has_colour):
        return text
    colour = min(words - {"bold", "dim"}, default=None)
    return typer.style(text, fg=colour, bold="bold" in words or None, dim="dim" in words or None)


def print_section(title: str, lines: Iterable[str], most: int | None = None) -> None:
    rows = list(lines)
    if rows:
        print_line(f"\n{title}", "bold")
        more = [f"and {len(rows) - most} more; --json has them all"] if most and len(rows) > most else []
        print_line(textwrap.indent("\n".join([*rows[:most], *more]), "  "))


def print_diff(patch: str) -> None:
    lines = patch.replace("\r\n", "\n").removesuffix("\n").split("\n")
    styled = (_styled(printable(line).expandtabs(), _DIFF_STYLES.get(line[:1], "")) for line in lines)
    print("\n".join(styled), file=terminal().stdout, flush=True)


def local_time(moment: float) -> str:
    return time.strftime("%a %d %b %H:%M", time.localtime(moment))
