"""The files that a task must deliver, and whether their commands still make the same ones."""

from collections.abc import Iterator
from dataclasses import replace

from orchestrator.config.gates import Gate
from orchestrator.domain.changes import GateResult
from orchestrator.domain.text import listing
from orchestrator.execution.context import Context
from orchestrator.execution.gate_checkout import WHO, GateCheckout
from orchestrator.workspace import diffs
from orchestrator.workspace.files import clear_path


def missing(context: Context) -> list[str]:
    wanted = [deliverable.path for deliverable in context.task.spec.deliverables]
    files = context.project.private_git.entries(context.task.frozen.head) if wanted else {}
    return [path for path in wanted if not any(_is_within(file, path) for file in files)]


def differences(context: Context) -> Iterator[GateResult]:
    """Each command runs in a copy of its own. A difference is for people to judge: a date may be all that it is."""
    deliverables = context.task.spec.deliverables
    for number, command in enumerate(dict.fromkeys(filter(None, (d.command for d in deliverables))), 1):
        paths = [deliverable.path for deliverable in deliverables if deliverable.command == command]
        if result := _difference(context, f"deliverable-{number}", command, paths):
            yield result.but(outcome="advisory")


def _difference(context: Context, name: str, command: str, paths: list[str]) -> GateResult | None:
    change, private_git = context.task.frozen, context.project.private_git
    bench, files = GateCheckout(context, name, change.head, change.base), private_git.entries(change.head)
    if bench.setup and not bench.setup.passed:
        return bench.failure(name, bench.setup)

    def clear() -> None:
        """Or a command such as `make` would find nothing to do."""
        for file in (file for file in files if any(_is_within(file, path) for path in paths)):
            clear_path(bench.checkout.path, file)

    context.tell(WHO, "tool", f"making {listing(paths)} again: {command}")
    context.once(f"cleared-{bench.name}", clear)
    ran = bench.run(Gate(name=name, run=command))
    if not ran.passed:
        return bench.failure(name, ran).but(detail=f"{listing(paths)} could not be made again: {ran.detail}")
    edits = diffs.edits(private_git, change.head, bench.checkout.snapshot(context.secrets.spellings).tree)
    edits = [edit for edit in edits if any(_is_within(edit.path, path) for path in paths)]
    if not edits:
        context.tell(WHO, "notice", f"{listing(paths)}: made again, and the same")
        return None
    patch = b"".join(edit.patch for edit in edits).decode(errors="replace")
    detail = f"`{command}` does not make {listing(edit.path for edit in edits)} as it is committed"
    return bench.failure(name, replace(ran, output=patch)).but(detail=detail)


def _is_within(file: str, path: str) -> bool:
    return f"{file}/".startswith(f"{path}/")
