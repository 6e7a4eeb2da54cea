"""Whether this clone belongs to a fleet, and the proof that it is the right one."""

from __future__ import annotations

import re
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.config.fleet import FleetConfig
from orchestrator.config.loading import FILE_NAME as CONFIG_FILE
from orchestrator.config.loading import MAX_BYTES, load_config, machine_file
from orchestrator.domain.errors import SetupError
from orchestrator.domain.model import Model
from orchestrator.project import paths
from orchestrator.project.config_source import BaseConfigSource
from orchestrator.workspace.files import write_atomically
from orchestrator.workspace.repository import Repository

if TYPE_CHECKING:
    from orchestrator.fleet.postgres import Postgres
    from orchestrator.fleet.shared_remote import SharedRemote

FILE_NAME = "fleet.json"


class Membership(Model):
    url: str
    config: FleetConfig
    fleet_id: str | None = None
    """Set once the store and the remote have been seen to belong together."""


def membership(repository: Repository, state: Path) -> Membership | None:
    """A broken config, or a switch to a branch with another or none, must not lead to another store."""
    file = state / FILE_NAME
    if paths.own_store(state).exists() and not (file.exists() or _mentions_a_store(repository.root)):
        return None  # The usual case, which so needs no git.
    root = BaseConfigSource(repository, lambda: paths.config_exports(state)).folder()
    last = Membership.model_validate_json(file.read_bytes()) if file.exists() else None
    try:
        config = load_config(root, tables=("store", "fleet"))
    except SetupError:
        if last is None and _mentions_a_store(root):
            raise
        return last
    if config.store.url:
        return Membership(url=config.store.url, config=config.fleet)
    if last:
        advice = f"Set it again; or, to begin an empty store on this machine, delete {file}."
        raise SetupError("invalid_config", f"This clone belongs to a fleet, but store.url is not set. {advice}")
    return None


def _mentions_a_store(root: Path) -> bool:
    files = (file for file in (root / CONFIG_FILE, machine_file()) if file.is_file())
    return any(re.search(rb"(?m)^\W*store\b", _beginning(file).replace(b"\0", b"")) for file in files)


def _beginning(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(MAX_BYTES)


def connect(url: str) -> Postgres:
    from orchestrator.config.extras import has_extra, missing_extra

    if not has_extra("fleet"):
        raise missing_extra("fleet", "store.url")
    from orchestrator.fleet.postgres import Postgres

    return Postgres(url)


def pair(wanted: Membership, database: Postgres, repository: Repository, state: Path) -> SharedRemote:
    """The first clone marks the remote with the store's id. That keeps another repository's tasks out of it."""
    from orchestrator.fleet.shared_remote import SharedRemote
    from orchestrator.fleet.workers import WorkerTable

    worker_table, address, file = WorkerTable(database), wanted.config.remote, state / FILE_NAME
    fleet_id = worker_table.fleet_id()
    if fleet_id is None:
        first = SharedRemote(repository, address, uuid.uuid4().hex[:12])
        branches = first.read("refs/heads/*")
        if not branches:
            raise SetupError("no_base", f"The remote {first} has no branch. Push the base to it.")
        first.push({first.ref("mark"): first.tip(min(branches, key=len).removeprefix("refs/heads/"))})
        fleet_id = worker_table.register_fleet(first.fleet_id)
    remote, record = SharedRemote(repository, address, fleet_id), wanted.but(fleet_id=fleet_id)
    last = Membership.model_validate_json(file.read_bytes()) if file.exists() else None
    if last != record:
        is_known = last is not None and (last.fleet_id, last.config.remote) == (fleet_id, address)
        if not is_known and not remote.read(mark := remote.ref("mark")):
            problem = f"The store {database.name} is another repository's: the remote {remote} lacks {mark}."
            raise SetupError("wrong_fleet", f"{problem} Check store.url and fleet.remote.")
        write_atomically(file, record.model_dump_json())
    return remote
