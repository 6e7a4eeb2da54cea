"""Frees the space that idle and finished tasks take. Commits, events and reports are never removed."""

from dataclasses import dataclass, field

from orchestrator import clock
from orchestrator.config.settings import RetentionConfig
from orchestrator.domain.errors import SetupError
from orchestrator.execution.gate_checkout import base_results_folder
from orchestrator.execution.provisioning import download_cache
from orchestrator.execution.shared_builds import build_cache
from orchestrator.logs import log
from orchestrator.project import paths
from orchestrator.project.project import Project
from orchestrator.project.scratch import remove_abandoned
from orchestrator.steps.services import implementer_checkout
from orchestrator.workspace.files import locked, remove

_DAY_SECONDS = 86400


@dataclass
class Collected:
    """The tasks that lost each."""

    checkouts: list[int] = field(default_factory=list)
    logs: list[int] = field(default_factory=list)


def collect_garbage(project: Project, retention: RetentionConfig) -> Collected:
    collected, now = Collected(), clock.now()
    for number in paths.task_ids(project.state):
        found = project.store.status(number)
        closed = found is not None and found[0] in ("done", "cancelled")
        if found is None or now - found[1] < (retention.logs if closed else retention.checkouts):
            continue
        try:
            with locked(project.driver_lock(number), wait=False):
                _collect(project, number, collected)
        except BlockingIOError:
            continue
        except (OSError, SetupError) as error:
            log.warning("could not free a task's space", task=number, error=str(error))
    for records in base_results_folder(project.state).glob("*"):
        if now - records.stat().st_mtime > max(retention.logs, _DAY_SECONDS):
            remove(records)
    remove_abandoned(project.state)
    collected.logs = sorted({*collected.logs, *project.host.expire_logs(now - retention.logs)})
    for cache in (download_cache(project.state), build_cache(project.state, retention)):
        cache.expire(retention.logs if retention.checkouts else 0)
    return collected


def _collect(project: Project, number: int, collected: Collected) -> None:
    task = project.store.task(number)
    if task.has_work and (task.pending or not task.red_base):
        return
    if implementer_checkout(project, task).free_space():
        collected.checkouts.append(number)
    for step in project.files(number).steps():
        remove(step.scratch)
    if task.is_closed:
        remove(project.folder(number))
        if not project.artifacts.folder(number).parents[1].is_symlink():
            remove(project.artifacts.folder(number))
        collected.logs.append(number)
