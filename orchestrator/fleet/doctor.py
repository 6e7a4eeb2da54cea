"""`doctor`'s questions about a fleet."""

from collections.abc import Iterator

from orchestrator.actions.doctor_check import DoctorCheck
from orchestrator.config.loading import FILE_NAME
from orchestrator.config.settings import Config
from orchestrator.domain.errors import FlowError
from orchestrator.project.project import Project
from orchestrator.views.phrases import counted


def examine_fleet(project: Project, config: Config) -> Iterator[DoctorCheck]:
    try:
        if (fleet := project.fleet) is None:
            return
        present = sum(worker.is_present for worker in fleet.workers())
        branch = project.repository.base_branch(config.base)
        tip = fleet.hub.tip(branch)
    except FlowError as error:
        yield DoctorCheck("fleet", "failed", error.message)
        return
    yield DoctorCheck("fleet", "ok", f"store {fleet.database.name}, remote {fleet.hub}, {counted(present, 'worker')}")
    own = project.repository.resolve(f"refs/heads/{branch}")
    if own and not project.repository.is_ancestor(own, tip):
        yield DoctorCheck(
            "fleet", "warning", f"{branch} has commits that {fleet.hub} lacks. Tasks start from the remote's."
        )
    file = project.root / FILE_NAME
    if file.is_file() and project.repository.git("hash-object", FILE_NAME) != project.repository.git.maybe(
        "rev-parse", f"{tip}:{FILE_NAME}"
    ):
        yield DoctorCheck(
            "fleet", "warning", f"{FILE_NAME} is not as on {fleet.hub}, which is where workers get theirs."
        )
