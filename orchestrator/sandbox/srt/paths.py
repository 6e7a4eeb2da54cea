"""Turns a step's mounts into lists of real paths.

srt moves nothing, and lets a denial inside an allowed folder beat every allowance inside that denial. A checkout lies
inside the store's folder, so that would not do. Instead everything is denied, and a folder that holds a private one is
allowed entry by entry.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from orchestrator.sandbox.backend import Access, Sandbox
from orchestrator.sandbox.mounts import MountPolicy
from orchestrator.sandbox.srt.settings import Plan
from orchestrator.sandbox.toolchain import is_within

_ACCOUNTS = (Path("/etc/passwd"), Path("/etc/group"))
"""A step runs as the operator, and many programs fail for a user who has no name."""
# Not all of /System, which also holds the data volume.
_MACOS = (
    "System/Library", "System/Cryptexes", "System/iOSSupport", "System/Volumes/Preboot", "Library/Apple",
    "Library/Developer", "Library/Frameworks", "Library/Java", "Library/Perl", "Library/Preferences", "Library/Python",
    "Library/Ruby", "Applications/Xcode*.app", "var/db/dyld", "var/db/timezone", "var/db/xcode_select_link",
    "var/select", "etc/profile", "etc/bashrc", "etc/paths", "etc/paths.d",
)  # fmt: skip


def plan(sandbox: Sandbox, access: Access, *, on_macos: bool) -> Plan:
    folders, mounts = access.folders, MountPolicy(sandbox).mounts(access)
    system = [*_ACCOUNTS, *(path for name in _MACOS if on_macos for path in Path("/").glob(name))]
    private = _private(sandbox)
    own = [folders.home, folders.checkout] if access.writable else [folders.home]
    shared = _around(_real(mount.path for mount in mounts if mount.how == "write"), private)
    write = [*_real(own), *(path for path in shared if not path.is_symlink())]
    # On Linux, srt would mount a readable folder over a writable one inside it.
    wanted = _real([*system, *(mount.path for mount in mounts if mount.how == "read")])
    shown = _around(wanted, private if on_macos else {*private, *write})
    read = [*_real([folders.checkout, folders.packet]), *(path for path in shown if not path.is_symlink())]
    named = [*system, folders.checkout, folders.home, folders.packet, *(m.path for m in mounts if m.how != "hide")]
    links = _links_to([Path("/tmp"), *named, *(path for path in (*shared, *shown) if path.is_symlink())])
    allowed = {*read, *write}
    return Plan(
        on_macos=on_macos,
        checkout=str(folders.checkout.resolve()),
        read=_texts(read),
        write=_texts(write),
        read_only=_texts(path for path in read if path not in write and not set(write).isdisjoint(path.parents)),
        masked=_texts(_real(folders.checkout / name for name in access.masked)),
        links={str(link): str(link.readlink()) for link in sorted(links) if allowed.isdisjoint(link.parents)},
        own=_texts(_real(own)),
        listens=access.writable or access.listens,
    )


def _private(sandbox: Sandbox) -> set[Path]:
    """The config may name HOME or the repository itself, but never the store."""
    named = _real(Path(entry).expanduser() for entry in (*sandbox.config.read, *sandbox.config.write))
    return {*_real([sandbox.state, *sandbox.hidden]), *set(_real([Path.home(), sandbox.repository])).difference(named)}


def _real(paths: Iterable[Path]) -> list[Path]:
    return [path.resolve() for path in paths if path.exists()]


def _texts(paths: Iterable[Path]) -> list[str]:
    return list(dict.fromkeys(map(str, paths)))


def _around(paths: Iterable[Path], holes: Collection[Path]) -> list[Path]:
    """The same places less the holes, given by their entries where they hold one. Links are not followed."""
    found = []
    for path in (path for path in paths if path not in holes):
        if any(is_within(hole, path) for hole in holes):
            with suppress(PermissionError):
                found += _around(sorted(path.iterdir()), holes)
        else:
            found.append(path)
    return found


def _links_to(paths: Iterable[Path]) -> set[Path]:
    """Every symbolic link that is followed on the way to these paths."""
    links: set[Path] = set()
    waiting = list(paths)
    while waiting:
        for link in set(_links_in(waiting.pop())) - links:
            links.add(link)
            waiting.append(link.parent / link.readlink())
    return links


def _links_in(path: Path) -> Iterator[Path]:
    return (part.parent.resolve() / part.name for part in (path, *path.parents) if part.is_symlink())
