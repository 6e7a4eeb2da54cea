"""The checkout in which the gates passed, on its way from the check step to the experiments."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from orchestrator.domain.model import Model
from orchestrator.execution.gate_checkout import GateCheckout, GateServices
from orchestrator.workspace.files import remove, write_atomically

_RECORD = "baseline.json"


class PassedGate(Model):
    seconds: float
    output: str


class Baseline(Model):
    """What the gates left in a checkout."""

    name: str = ""
    """The checkout's, which changes with the config."""
    commit: str = ""
    tree: str = ""
    """The tracked files as the setup left them."""
    untracked: tuple[str, ...] = ()
    """What was there before the first test gate, though git neither tracks nor ignores it."""
    passed: Mapping[str, PassedGate] = {}
    """The test gates that passed at the first try, by name."""


def record_baseline(head: GateCheckout) -> Baseline:
    """Call it once the gates have run in the checkout."""
    tree, untracked = head.before_tests()
    passed = {
        gate.name: PassedGate(seconds=result.seconds, output=result.output)
        for gate, result in head.first_tries.items()
        if gate.runs_tests and result.passed
    }
    baseline = Baseline(name=head.name, commit=head.commit, tree=tree, untracked=untracked, passed=passed)
    write_atomically(head.checkout.folder / _RECORD, baseline.model_dump_json())
    return baseline


def read_baseline(folder: Path) -> Baseline | None:
    record = folder / _RECORD
    return Baseline.model_validate_json(record.read_bytes()) if record.exists() else None


def _waiting_place(services: GateServices) -> Path:
    return services.checkouts.implementer.folder / "gates-checkout"


def leave_for_experiments(services: GateServices, head: GateCheckout) -> None:
    """Saves the next step a setup and a first build. Without it, that step runs the gates again for itself."""
    is_wanted = services.config.evidence.enabled and any(gate.runs_tests for gate in head.first_tries)
    if not (is_wanted and head.checkout.exists and _waiting_place(services).parent.exists()):
        return
    # A virtual environment, for one, holds its own path. So it can move only if programs never see that it has.
    if services.checkouts.sandbox.inside(head.folders) != head.folders:
        record_baseline(head)
        remove(_waiting_place(services))
        head.checkout.folder.rename(_waiting_place(services))


def take_over(services: GateServices, head: GateCheckout) -> Baseline | None:
    """Moves the check step's checkout to where `head` would be, if it is of the same commit and config."""
    files, left = services.context.files, read_baseline(_waiting_place(services))
    folder = files.scratch / head.name
    if left and (left.name, left.commit) == (head.name, head.commit) and not folder.exists():
        files.scratch.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            _waiting_place(services).rename(folder)
    return read_baseline(folder)
