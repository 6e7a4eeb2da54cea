"""Checks that each harness in use is installed, has a credential and starts in the sandbox."""

import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

from orchestrator.config.harness import BUILT_IN
from orchestrator.config.settings import Config
from orchestrator.doctor.cli_flags import missing_flags
from orchestrator.domain.errors import SetupError
from orchestrator.domain.runs import Usage
from orchestrator.domain.text import listing, one_line
from orchestrator.harnesses.base import Launch
from orchestrator.harnesses.connection import NO_KEY, NO_METADATA, Connection
from orchestrator.harnesses.credentials import connect
from orchestrator.harnesses.installed import InstalledHarness, detect, locate, with_detected_agents
from orchestrator.project.doctor_check import DoctorCheck, check_by_calling
from orchestrator.project.project import Project
from orchestrator.project.scratch import scratch_folder
from orchestrator.sandbox.backend import Access, Sandbox, StepFolders, environment
from orchestrator.sandbox.trial import try_in
from orchestrator.workspace.files import write_beneath


def check_harnesses(project: Project, config: Config, *, can_launch: bool) -> Iterator[DoctorCheck]:
    # In a fleet, another worker may have the harness.
    if_missing: Literal["warning", "failed"] = "warning" if config.store.url else "failed"
    try:
        config = with_detected_agents(config, project.settings)
    except SetupError as error:
        yield DoctorCheck("harnesses", if_missing, error.message)
        return
    panel = ", ".join(
        f"{entry.name} on {entry.harness}" + (" (for some changes)" if entry.min_risk or entry.triggers else "")
        for entry in config.reviewers
    )
    tester = f"; tester on {config.tester.harness}" if config.tester and config.has_tester else ""
    yield DoctorCheck("roles", "ok", f"implementer on {config.implementer.harness}{tester}; reviewers: {panel}")
    if config.tester and not config.has_tester:
        yield DoctorCheck("tester", "warning", "it is never asked: its tests need a test gate, and evidence.enabled.")
    used = {agent.harness: agent for agent in config.agents}
    for name, agent in used.items():
        try:
            installed = locate(config, agent, project.settings)
        except SetupError as error:
            yield DoctorCheck(str(name), if_missing, error.message)
            continue
        yield (check := check_by_calling(installed.name, partial(_describe, project, config, installed, can_launch)))
        if missing := [helper for helper, path in installed.harness.helpers().items() if path is None]:
            yield DoctorCheck(installed.name, "warning", f"it cannot search files without {' and '.join(missing)}.")
        if check.status == "failed":
            continue
        if can_launch and installed.config.kind in BUILT_IN:
            with suppress(SetupError):  # It would not stop, so nothing can be said of its flags.
                yield from _check_flags(project, config, installed)
        if url := installed.connection().named_url:
            yield _check_gateway(installed.name, url)
    for name in detect(config, project.settings):
        if name not in used:
            try:
                connect(name, config.harness(name), None)
            except SetupError as error:
                yield DoctorCheck(name, "warning", f"installed, but not used. {error.message}")


def _describe(project: Project, config: Config, installed: InstalledHarness, can_launch: bool) -> str:
    """The harness's version, program and credential. Raises SetupError if it has no key or does not start."""
    confines = project.sandbox(config).confines
    facts = [str(installed.program[-1]), *_credential_facts(installed.connection(), confines)]
    if can_launch and installed.config.kind != "command":
        facts.insert(0, _version(project, config, installed))
    return ", ".join(facts)


def _credential_facts(connection: Connection, confines: bool) -> Iterator[str]:
    key, endpoint = connection.key, connection.endpoint
    if connection.provider:
        yield f"on {connection.provider}"
    if connection.subscription:
        yield f"login from {connection.subscription.login.file}, which is inside the sandbox"
    elif key and key[1] != NO_KEY:
        hidden = endpoint and confines and not connection.is_key_inside
        yield f"key from {key[0]}, which {'stays outside' if hidden else 'is inside'} the sandbox"
    if connection.urls:
        first, *others = connection.urls
        source = f" (from {endpoint.named_by})" if endpoint and endpoint.named_by else ""
        yield f"requests go to {' and '.join([first + source, *others])}"


def _version(project: Project, config: Config, installed: InstalledHarness) -> str:
    sandbox = project.sandbox(config)
    with scratch_folder(project.state, "trial") as scratch:
        inside = sandbox.inside(StepFolders(scratch, scratch, scratch))
        launch = installed.harness.version_check(installed.config, installed.model, inside)
        done = _start(sandbox, installed, scratch, launch)
    if done.returncode:
        reader = installed.harness.reader(Usage())
        for line in done.stdout.splitlines():
            reader.feed(line.encode())
        failure = reader.finish(done.returncode, done.stderr).reply
        raise SetupError("no_harness", f"it does not start: {failure if isinstance(failure, str) else failure.message}")
    return one_line(done.stdout, 60)


def _check_flags(project: Project, config: Config, installed: InstalledHarness) -> Iterator[DoctorCheck]:
    sandbox = project.sandbox(config)
    with scratch_folder(project.state, "trial") as scratch:

        def start(launch: Launch) -> str:
            done = _start(sandbox, installed, scratch, launch)
            return f"{done.stderr}\n{done.stdout}"

        missing = missing_flags(config, installed, sandbox.inside(StepFolders(scratch, scratch, scratch)), start)
    if missing:
        yield DoctorCheck(
            installed.name, "warning", f"this version lacks {listing(missing, 20)}. Update it, or its runs will fail."
        )


def _start(
    sandbox: Sandbox, installed: InstalledHarness, scratch: Path, launch: Launch
) -> subprocess.CompletedProcess[str]:
    """Run the CLI in the sandbox, with no prompt, no credential and no network."""
    folders = StepFolders(scratch, scratch, scratch)
    for name, content in launch.home_files.items():
        write_beneath(scratch, name, content)
    argv, access = installed.command(launch), Access(folders, False, installed.files_for(launch), listens=True)
    env = environment(sandbox.inside(folders), (), {**launch.env, **NO_METADATA})
    result, stdout, stderr = try_in(sandbox, argv, access, env, launch.stdin)
    if result.ending != "exited":
        raise SetupError("no_harness", f"it does not start: {one_line(result.error[-300:] or result.ending)}")
    return subprocess.CompletedProcess(argv, result.exit_code or 0, stdout, stderr)


def _check_gateway(name: str, url: str) -> DoctorCheck:
    import httpx

    try:
        httpx.get(url, timeout=5)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return DoctorCheck(f"{name} gateway", "warning", f"{url} does not answer: {error}")
    return DoctorCheck(f"{name} gateway", "ok", f"{url} answers")
