"""A scheduler's part of the slots that `machine.parallel` allows all repositories together."""

from collections.abc import Iterable
from pathlib import Path

from orchestrator import clock
from orchestrator.domain.subjects import Subject, SubjectId
from orchestrator.machine.slots import MachineSlots
from orchestrator.project import paths
from orchestrator.project.project import Project
from orchestrator.project.step_files import SubjectFiles
from orchestrator.project.task_log import LogEntry
from orchestrator.workspace.files import is_locked


class SharedSlots:
    def __init__(self, project: Project, *, is_watched: bool) -> None:
        """If a person watches, the wait is noted in the subject's log. In a daemon's queue it is nothing unusual."""
        self._project, self._notes_a_wait = project, is_watched
        self._slots = MachineSlots(project.host.machine, _is_in_use)

    @property
    def is_waiting(self) -> bool:
        return self._slots.was_refused

    def start_pass(self, wanted: Iterable[SubjectId]) -> None:
        self._slots.start_pass(map(self._project.folder, wanted))

    def end_pass(self, busy: Iterable[SubjectId]) -> None:
        self._slots.end_pass(map(self._project.folder, busy))

    def forget_others(self, kept: Iterable[SubjectId]) -> None:
        """Each of their slots is then free as soon as nobody has claimed its subject and no agent of it runs."""
        self._slots.held.intersection_update(map(self._project.folder, kept))

    def is_worth_asking(self, subject: Subject, has_begun: bool) -> bool:
        """After one refusal, only a subject that may have a slot already is asked about. A queue can be long."""
        return not self.is_waiting or has_begun or self._project.folder(subject.id) in self._slots.held

    def take(self, subject: Subject, most: int) -> bool:
        has_slot = self._slots.take(self._project.folder(subject.id), most)
        if self._notes_a_wait and not has_slot:
            self._notes_a_wait = False
            text = f"waiting, since other tasks on this machine have every slot (machine.parallel = {most})"
            entry = LogEntry(
                at=clock.now(), round=subject.round, who="scheduler", kind="notice", text=text, usage=subject.usage
            )
            self._project.host.task_log(subject.id).append(entry)
        return has_slot


def _is_in_use(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    runs = (run for step in SubjectFiles(folder).steps() for run in step.runs())
    return is_locked(folder / paths.DRIVER_LOCK) or any(run.started and run.result() is None for run in runs)
