"""Says why this machine may be refusing user namespaces, and what would change that."""

from contextlib import suppress
from pathlib import Path

_APPARMOR = """\
Ubuntu lets only programs with an AppArmor profile make user namespaces. To give bwrap one, save this as
/etc/apparmor.d/bwrap and run `sudo apparmor_parser -r /etc/apparmor.d/bwrap`:
  abi <abi/4.0>,
  profile bwrap {program} flags=(unconfined) {{
    userns,
  }}"""
_CAUSES = {  # Keyed by a sysctl's path, and the value that is the problem.
    ("kernel/apparmor_restrict_unprivileged_userns", "1"): _APPARMOR,
    ("kernel/unprivileged_userns_clone", "0"): (
        "This kernel keeps user namespaces for root. Run `sudo sysctl kernel.unprivileged_userns_clone=1`."
    ),
    ("user/max_user_namespaces", "0"): (
        "This kernel allows no user namespaces. Run `sudo sysctl user.max_user_namespaces=15000`."
    ),
}


def remedy(program: Path, settings: Path = Path("/proc/sys")) -> str:
    for (name, value), advice in _CAUSES.items():
        with suppress(OSError):
            if (settings / name).read_text().strip() == value:
                return advice.format(program=program.resolve())
    return "It needs unprivileged user namespaces. In a container, the seccomp and AppArmor profiles must allow them."
