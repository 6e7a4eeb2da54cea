"""Where a repository's files are: in its state folder, and in our folder of the operator's checkout."""

from pathlib import Path

from orchestrator.config.loading import xdg_folder
from orchestrator.domain.subjects import ReviewId, SubjectId
from orchestrator.workspace.files import write_atomically
from orchestrator.workspace.repository import Repository

DRIVER_LOCK = "driver.lock"
STEPS = "steps"


def state_folder(repository: Repository) -> Path:
    link = state_link(repository.git_dir)
    return link if link.is_dir() else xdg_folder("XDG_STATE_HOME", ".local/state") / repository.id


def own_store(state: Path) -> Path:
    return state / "store.sqlite"


def subject_folder(state: Path, subject_id: SubjectId) -> Path:
    if isinstance(subject_id, ReviewId):
        return state / "reviews" / str(subject_id.number)
    return state / "tasks" / str(subject_id)


def task_ids(state: Path) -> list[int]:
    """Those that have a folder."""
    return sorted(int(path.name) for path in state.glob("tasks/*") if path.name.isdecimal())


def task_log(state: Path, subject_id: SubjectId) -> Path:
    return subject_folder(state, subject_id) / "journal.jsonl"


def taken_checkout(state: Path, task_id: int, round: int) -> Path:
    return state / "taken" / f"task-{task_id}-round-{round}"


def taken_checkouts(state: Path, task_id: int) -> list[Path]:
    return sorted(state.glob(f"taken/task-{task_id}-round-*"))


def config_exports(state: Path) -> Path:
    return state / "base-configs"


def merge_lock(state: Path) -> Path:
    """Held for the whole of a merge, gates included, so that merges take turns."""
    return state / "merge.lock"


def driver_lock(state: Path, subject_id: SubjectId) -> Path:
    """Held by whichever process is running the subject's steps."""
    return subject_folder(state, subject_id) / DRIVER_LOCK


def own_folder(checkout: Path) -> Path:
    """`.agent-flow/`, which is made if need be, and ignores itself in git."""
    ours = checkout / ".agent-flow"
    if ours.is_symlink():
        raise OSError(f"{ours} is a symlink")
    if not (ours / ".gitignore").exists():
        ours.mkdir(exist_ok=True)  # Without its parents, or a checkout that has been moved would be made again.
        write_atomically(ours / ".gitignore", "*\n")
    return ours


def state_link(git_dir: Path) -> Path:
    """If this exists, it leads to the state folder. A demo keeps its state beside its repository in this way."""
    return git_dir / "agent-flow" / "state"
