"""`doctor`'s questions about a fleet."""

from collections.abc import Iterator
from pathlib import Path

from orchestrator.config.loading import FILE_NAME
from orchestrator.fleet.shared_remote import SharedRemote
from orchestrator.project.doctor_check import DoctorCheck
from orchestrator.views.phrases import counted


def examine_fleet(
    store: str, remote: SharedRemote, workers: int, base: str | None, config_folder: Path
) -> Iterator[DoctorCheck]:
    repository = remote.repository
    branch = repository.base_branch(base)
    tip = remote.tip(branch)
    yield DoctorCheck("fleet", "ok", f"store {store}, remote {remote}, {counted(workers, 'worker')}")
    own = repository.resolve(f"refs/heads/{branch}")
    if own and not repository.is_ancestor(own, tip):
        problem = f"{branch} has commits that {remote} lacks. Tasks start from the remote's."
        yield DoctorCheck("fleet", "warning", problem)
    shared = repository.git.maybe("rev-parse", f"{tip}:{FILE_NAME}")
    file = config_folder / FILE_NAME
    if file.is_file() and repository.git("hash-object", f"--path={FILE_NAME}", str(file)) != shared:
        yield DoctorCheck("fleet", "warning", f"{FILE_NAME} is not as on {remote}, which is where workers get theirs.")
