"""`store move`: from this clone's SQLite file to a fleet's PostgreSQL database."""

import re
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from orchestrator.domain.errors import Refused, SetupError
from orchestrator.domain.tasks import Task
from orchestrator.fleet import logs, placements
from orchestrator.fleet.copy_rows import copy_rows, require_empty
from orchestrator.fleet.join import connect, membership, pair
from orchestrator.fleet.outputs import read_outputs
from orchestrator.fleet.shared_remote import SharedRemote
from orchestrator.project import paths
from orchestrator.project.daemon_status import DaemonStatus
from orchestrator.project.project import Project
from orchestrator.project.task_log import FileTaskLog
from orchestrator.store.store import Store
from orchestrator.workspace.files import locked

_REFS_AT_ONCE = 500


@dataclass(frozen=True)
class Moved:
    store: str
    tasks: int
    events: int
    backup: str


def move_store(project: Project) -> Moved:
    """One transaction fills the database, and only then is the file put aside. If cut short, it can be repeated."""
    project.config()
    wanted = membership(project.repository, project.state)
    if wanted is None:
        raise SetupError("no_fleet", "Set store.url to an empty PostgreSQL database first.")
    if not paths.own_store(project.state).exists():
        raise Refused("nothing_to_move", "This clone has no SQLite store.")
    source, database = Store(paths.own_store(project.state)), connect(wanted.url)
    with ExitStack() as stack:
        stack.enter_context(DaemonStatus(project.state).acquire())
        tasks = source.tasks()
        _lock_all(project, tasks, stack)
        audit = source.audit()
        if Store(database).audit().heads != audit.heads:
            with database.reading() as target:
                require_empty(target, database.name)
            _share_refs(pair(wanted, database, project.repository, project.state), tasks)
            # The source's write lock keeps a command that is still open from recording anything meanwhile.
            with source.database.writing() as rows, database.writing() as target:
                require_empty(target, database.name)
                audit = copy_rows(rows, target)
                for task in tasks:
                    _copy_files(project, task, target)
        source.database.close()
        backup = _put_aside(paths.own_store(project.state))
    return Moved(database.name, len(tasks), audit.events, str(backup))


def _lock_all(project: Project, tasks: list[Task], stack: ExitStack) -> None:
    for task in (task for task in tasks if task.pending):
        try:
            stack.enter_context(locked(project.driver_lock(task.id), wait=False))
        except BlockingIOError:
            raise Refused("already_running", f"A command is running task {task.id}. Let it end, or stop it.") from None


def _share_refs(remote: SharedRemote, tasks: list[Task]) -> None:
    listed = remote.repository.git("for-each-ref", "--format=%(objectname) %(refname)", "refs/agent-flow/task-*/*")
    found = re.findall(r"(?m)^(\w+) refs/agent-flow/(task-\d+/(?!landing$).+)$", listed)
    refs = [(remote.ref(f"{name}-{commit[:12]}"), commit) for commit, name in found]
    _require_pushed_bases(remote, tasks)
    for start in range(0, len(refs), _REFS_AT_ONCE):
        remote.push(dict(refs[start : start + _REFS_AT_ONCE]))


def _require_pushed_bases(remote: SharedRemote, tasks: list[Task]) -> None:
    """From now on the base is the remote's. A merge that only this clone has would be lost to later tasks."""
    for branch in sorted({task.base_branch for task in tasks if not task.on_forge}):
        own = remote.repository.resolve(f"refs/heads/{branch}")
        if own and not remote.repository.is_ancestor(own, remote.tip(branch)):
            raise Refused("base_not_pushed", f"{branch} has commits that {remote} lacks. Push them first.")


def _copy_files(project: Project, task: Task, target: Connection) -> None:
    """Logs go to the database. Checkouts and running agents stay, and are noted as this site's."""
    files, task_log = project.files(task.id), FileTaskLog(paths.task_log(project.state, task.id))
    logs.append(target, task.id, [entry.model_dump_json() for entry in task_log.unread()])
    for step in files.steps():
        logs.put_outputs(target, task.id, read_outputs(project.secrets(), step.folder, step.key))
    begun = [step.key for step in task.pending if files.step(step.key).has_begun]
    placements.adopt(target, task.id, project.repository.id, begun, has_checkout=files.implementer.folder.exists())


def _put_aside(file: Path) -> Path:
    """With its write-ahead log, which is only there if some other process still has the file open."""
    backup = file.with_name("store-before-the-move.sqlite")
    for suffix in ("-wal", "-shm", ""):
        if (part := Path(f"{file}{suffix}")).exists():
            part.replace(f"{backup}{suffix}")
    return backup
