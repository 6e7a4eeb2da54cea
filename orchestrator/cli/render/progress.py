"""What a running task is doing: a live panel on a terminal, plain lines anywhere else."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import structlog
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from orchestrator import clock
from orchestrator.cli.output import say
from orchestrator.domain.runs import Usage
from orchestrator.domain.text import one_line
from orchestrator.project.task_log import LogEntry
from orchestrator.views.phrases import cost


def _minutes_seconds(seconds: float) -> str:
    minutes, rest = divmod(max(int(seconds), 0), 60)
    return f"{minutes}:{rest:02}"


@contextmanager
def progress(as_json: bool) -> Iterator[Callable[[LogEntry], None]]:
    """Gives a function that shows one entry of a task's log."""
    if as_json:
        yield _log
    elif (console := Console()).is_terminal and not console.is_dumb_terminal:
        panel = _LivePanel(console)
        with Live(panel, console=console, transient=True, refresh_per_second=8):
            yield panel.show
    else:
        yield _Lines().show


def _log(entry: LogEntry) -> None:
    """With `--json`, stdout is kept for the one document, so progress goes to the log on stderr."""
    if entry.kind != "output":
        logger = structlog.wrap_logger(None, wrapper_class=structlog.make_filtering_bound_logger("info"))
        with suppress(OSError):
            logger.info(entry.text, round=entry.round, who=entry.who, kind=entry.kind, cost_usd=entry.usage.cost_usd)


class _Lines:
    def __init__(self) -> None:
        self.started = clock.now()
        self.lock = threading.Lock()

    def show(self, entry: LogEntry) -> None:
        if entry.kind != "output":
            stamp = f"[{_minutes_seconds(entry.at - self.started)}, cost {cost(entry.usage)}]"
            # Ignore a closed pipe: it must not fail a step that is being paid for.
            with self.lock, suppress(OSError):
                say(f"{stamp} round {entry.round} {entry.who}: {one_line(entry.text, 800)}")


class _LivePanel:
    """Finished steps scroll past. Running ones stay below them, each with what it is doing."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self.started = clock.now()
        self.usage = Usage()
        self.running: dict[str, tuple[float, LogEntry]] = {}
        self.spinner = Spinner("dots", style="cyan")

    def show(self, entry: LogEntry) -> None:
        self.usage = entry.usage
        if entry.kind == "ends":
            since, _ = self.running.pop(entry.who, (entry.at, entry))
            self._print(entry, f"  {_minutes_seconds(entry.at - since)}" if since < entry.at else "")
        elif entry.kind == "notice":
            self._print(entry, "")
        elif entry.kind != "output":
            self.running[entry.who] = (self.running.get(entry.who, (entry.at, entry))[0], entry)

    def _print(self, entry: LogEntry, took: str) -> None:
        style = "yellow" if entry.kind == "notice" else ""
        with suppress(OSError):
            self.console.print(Text.assemble(*_heading(entry), (one_line(entry.text, 800), style), (took, "dim")))

    def __rich__(self) -> RenderableType:
        now = clock.now()
        frame = self.spinner.render(now)
        rows = [
            Text.assemble(
                frame if isinstance(frame, Text) else "",
                " ",
                *_heading(entry),
                (f"{_minutes_seconds(now - since)}  ", "dim"),
                one_line(entry.text),
                no_wrap=True,
                overflow="ellipsis",
            )
            for since, entry in list(self.running.values())
        ]
        total = (
            f"{_minutes_seconds(now - self.started)} elapsed, cost {cost(self.usage)}. Ctrl-C stops and keeps the work."
        )
        return Group(*rows, Text(total, style="dim"))


def _heading(entry: LogEntry) -> tuple[tuple[str, str], ...]:
    return (f"round {entry.round}  ", "dim"), (f"{entry.who}  ", "bold")
