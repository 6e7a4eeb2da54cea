"""File operations that stay safe in folders where an agent may have left symlinks or odd permissions."""

import fcntl
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path


def remove(path: Path) -> None:
    """Delete whatever is there. It follows no link, and neither read-only folders nor depth stop it."""
    if not _is_real_folder(path):
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        _flatten_and_remove(path)


def _is_real_folder(path: Path) -> bool:
    """A link to one is not."""
    try:
        return stat.S_ISDIR(path.lstat().st_mode)
    except (FileNotFoundError, NotADirectoryError):
        return False


def _flatten_and_remove(root: Path) -> None:
    """Each folder is moved to the top before it is emptied, so no path grows long."""
    _clear_flags(root)
    root.chmod(stat.S_IRWXU)
    folders = [root]
    while folders:
        folder = folders.pop()
        for path in list(folder.iterdir()):
            _clear_flags(path)
            if not _is_real_folder(path):
                path.unlink()
            else:
                path.chmod(stat.S_IRWXU)
                folders.append(path.rename(root / os.urandom(8).hex()))
        if folder != root:
            folder.rmdir()
    root.rmdir()


def _clear_flags(path: Path) -> None:
    """On macOS any user can make a file of their own immutable, with `chflags uchg`."""
    if sys.platform == "darwin" and path.lstat().st_flags:
        os.lchflags(path, 0)


def copy_folder(source: Path, target: Path) -> None:
    """Links are copied as links. Sockets and FIFOs are left out."""

    def copy(file: str, to: str) -> None:
        if Path(file).is_file():
            shutil.copy2(file, to)

    shutil.copytree(source, target, symlinks=True, copy_function=copy)


def create(path: str, content: str | bytes) -> None:
    """Create a new file, and its folders if needed. Fails if anything is at the path already, even a symlink."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    try:
        descriptor = os.open(path, flags, 0o600)
    except FileNotFoundError:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, flags, 0o600)
    try:
        rest = memoryview(content.encode() if isinstance(content, str) else content)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
    finally:
        os.close(descriptor)


def write_atomically(path: Path, content: str | bytes) -> None:
    """Readers see the old file or the new. A link at the path is replaced, not followed."""
    temporary = f"{path.parent}/.new-{os.urandom(8).hex()}"
    try:
        create(temporary, content)
        os.replace(temporary, path)  # noqa: PTH105
    except OSError:
        with suppress(OSError):
            Path(temporary).unlink()
        raise


def write_unread(path: Path, content: str | bytes) -> None:
    """For a file that nobody reads before its writer has finished. A new one is spared the renaming."""
    try:
        create(str(path), content)
    except FileExistsError:
        write_atomically(path, content)


def open_to_append(path: Path) -> FileIO:
    """The file and its folders are made if need be."""
    try:
        return path.open("ab", buffering=0)
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("ab", buffering=0)


def clear_path(root: Path, relative: str) -> Path:
    """Clear a path under root, and any link on the way that could lead a write elsewhere."""
    target = root / relative
    for folder in reversed(target.parents[: len(Path(relative).parts) - 1]):
        if not _is_real_folder(folder):
            remove(folder)
            folder.mkdir(parents=True)
    remove(target)
    return target


def write_beneath(root: Path, relative: str, content: str | bytes) -> None:
    """Write a file under root, replacing any symlink on the way instead of following it."""
    write_atomically(clear_path(root, relative), content)


def exists_without_links(root: Path, relative: str) -> bool:
    """Whether something is there, with no link on the way to it."""
    return (path := root / relative).exists() and path.resolve() == root.resolve() / relative


def read_beneath(root: Path, relative: str, most: int) -> bytes:
    """Read up to `most` bytes of a regular file under root. It follows no symlink, even one swapped in meanwhile."""
    descriptor = os.open(root, os.O_RDONLY)
    try:
        for name in Path(relative).parts:
            outer, descriptor = (
                descriptor,
                os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor),
            )
            os.close(outer)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise OSError(f"{root / relative} is not a regular file")
        return os.read(descriptor, most)
    finally:
        os.close(descriptor)


@contextmanager
def locked(path: Path, *, wait: bool = True, shared: bool = False) -> Iterator[int]:
    """Hold a lock that ends with this process. Without `wait`, raises BlockingIOError if it is taken."""
    with open_to_append(path) as file:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        yield file.fileno()


def is_locked(path: Path) -> bool:
    try:
        with locked(path, wait=False):
            return False
    except BlockingIOError:
        return True


def notify_fifo(fifo: Path) -> bool:
    """Write a byte to a FIFO without waiting. Returns whether any process is reading it."""
    try:
        descriptor = os.open(fifo, os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    with suppress(BlockingIOError, BrokenPipeError):
        os.write(descriptor, b".")
    os.close(descriptor)
    return True
