"""Checks the set-up, before anything is paid for."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

from orchestrator.config.settings import Config
from orchestrator.doctor.forge import examine_forge
from orchestrator.doctor.gates import try_the_base
from orchestrator.doctor.preflight import unpriced
from orchestrator.domain.errors import FlowError, SetupError
from orchestrator.domain.runs import Usage
from orchestrator.domain.text import listing, one_line
from orchestrator.execution.launch import ProgramLauncher
from orchestrator.harnesses.credentials import subscription
from orchestrator.harnesses.installed import InstalledHarness, detect, locate, with_detected_agents
from orchestrator.project.doctor_check import DoctorCheck
from orchestrator.project.project import Project
from orchestrator.sandbox.backend import Access, Places, environment
from orchestrator.sandbox.backends import BACKENDS
from orchestrator.sandbox.index_cache import known_indexes
from orchestrator.sandbox.runner.routes import Target
from orchestrator.workspace.repository import OLDEST_GIT


def examine(project: Project, *, quick: bool = False) -> Iterator[DoctorCheck]:
    """Unless `quick`, the setup and the gates are run."""
    config = project.config()
    yield _git(project)
    yield (base := _tried("base", partial(_base, project, config)))
    sandbox = _tried("sandbox", partial(_sandbox, project, config))
    if not project.sandbox(config).confines:
        sandbox = DoctorCheck("sandbox", "warning", "off: agents and gates run with all your access")
    yield sandbox
    yield from examine_forge(project, config)
    try:
        yield from project.host.doctor_checks(config, project.root)
    except FlowError as error:
        yield DoctorCheck("fleet", "failed", error.message)
    yield from _harnesses(project, config, can_launch=sandbox.status != "failed")
    yield from _reach(project, config, afresh=not quick)
    if not config.gates:
        yield DoctorCheck(
            "gates", "warning", "none, so only reviewers judge a change. Add [[gates]] to agent-flow.toml."
        )
    if not quick and "failed" not in (sandbox.status, base.status):
        yield from try_the_base(project, config)
    elif config.gates:
        yield DoctorCheck("gates", "ok", "not tried: " + "; ".join(f"{gate.name}: {gate.run}" for gate in config.gates))
    if low := project.limits().low_disk:
        yield DoctorCheck("disk", "failed", low.delay.reason)
    with suppress(SetupError):  # A harness that is missing has been reported.
        yield from (DoctorCheck("budget", "warning", gap) for gap in unpriced(project, config))


def _tried(name: str, check: Callable[[], str]) -> DoctorCheck:
    try:
        return DoctorCheck(name, "ok", check())
    except SetupError as error:
        return DoctorCheck(name, "failed", error.message)


def _git(project: Project) -> DoctorCheck:
    version = project.repository.git_version()
    shown = ".".join(map(str, version))
    if version < OLDEST_GIT:
        return DoctorCheck(
            "git", "warning", f"{shown} cannot merge a task whose base has moved. Install 2.38 or later."
        )
    return DoctorCheck("git", "ok", shown)


def _base(project: Project, config: Config) -> str:
    branch = project.repository.base_branch(config.base)
    return f"{branch} at {project.repository.tip(branch)[:12]}"


def _sandbox(project: Project, config: Config) -> str:
    sandbox = project.sandbox(config)
    sandbox.verify()
    return f"{sandbox.name} works"


def _reach(project: Project, config: Config, *, afresh: bool) -> Iterator[DoctorCheck]:
    sandbox = project.sandbox(config)
    if sandbox.confines:
        indexes = known_indexes(project.state.parent, afresh=afresh)
        hosts = dict.fromkeys([*(Target.of(url).host for url in indexes.urls), *config.sandbox.hosts])
        yield DoctorCheck(
            "network", "ok", f"the implementer, setup and gates may reach {listing(hosts, 12) or 'no host'}"
        )
    if (config.sandbox.memory or config.sandbox.processes) and not sandbox.enforces_limits:
        able = " or ".join(backend.name for backend in BACKENDS.values() if backend.enforces_limits)
        yield DoctorCheck("limits", "warning", f"sandbox.memory and sandbox.processes need {able}.")
    with suppress(SetupError):
        config = with_detected_agents(config, project.root)
    for name in ProgramLauncher(config, project.sandbox(config), project.state.parent).withheld:
        yield DoctorCheck(
            "sandbox.env", "warning", f"{name} is not passed in: it holds a harness's or a forge's credential."
        )


def _harnesses(project: Project, config: Config, *, can_launch: bool) -> Iterator[DoctorCheck]:
    lacking: Literal["warning", "failed"] = "warning" if config.store.url else "failed"  # Another worker may have it.
    try:
        config = with_detected_agents(config, project.root)
    except SetupError as error:
        yield DoctorCheck("harnesses", lacking, error.message)
        return
    panel = ", ".join(
        f"{entry.name} on {entry.harness}" + (" (for some changes)" if entry.min_risk or entry.triggers else "")
        for entry in config.reviewers
    )
    yield DoctorCheck("roles", "ok", f"implementer on {config.implementer.harness}; reviewers: {panel}")
    used = {agent.harness: agent for agent in config.agents}
    for name, agent in used.items():
        try:
            installed = locate(config, agent, project.root)
        except SetupError as error:
            yield DoctorCheck(str(name), lacking, error.message)
            continue
        yield _tried(installed.name, partial(_launchable, project, config, installed, can_launch))
        if missing := [helper for helper, path in installed.harness.helpers().items() if path is None]:
            yield DoctorCheck(installed.name, "warning", f"it cannot search files without {' and '.join(missing)}.")
        if installed.config.base_url:
            yield _gateway(installed.name, installed.config.base_url)
    for name, has_key in detect(config, project.root).items():
        if name not in used and not has_key:
            yield DoctorCheck(name, "warning", "installed, but not used: it has no key or login.")


def _launchable(project: Project, config: Config, installed: InstalledHarness, can_launch: bool) -> str:
    facts = [str(installed.program[-1])]
    if plan := subscription(installed.config, installed.model):
        facts.append(f"login from {plan.login.file}, which is inside the sandbox")
    elif key := installed.key():
        hidden = installed.endpoint and project.sandbox(config).confines and not installed.harness.is_login(key)
        facts.append(f"key from {key[0]}, which {'stays outside' if hidden else 'is inside'} the sandbox")
    if can_launch and installed.config.kind != "command":
        facts.insert(0, _version(project, config, installed))
    return ", ".join(facts)


def _version(project: Project, config: Config, installed: InstalledHarness) -> str:
    """Starts the CLI as a step would, with no credential."""
    sandbox = project.sandbox(config)
    with tempfile.TemporaryDirectory(dir=project.state) as scratch:
        places = Places(Path(scratch), Path(scratch), Path(scratch))
        argv = sandbox.wrap([*map(str, installed.program), "--version"], Access(places, False, installed.files))
        env = environment(sandbox.inside(places), (), {"PI_OFFLINE": "1"})
        try:
            done = subprocess.run(argv, env=env, cwd=scratch, input=b"", capture_output=True, timeout=120)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise SetupError("no_harness", f"it does not start: {one_line(str(error)[-300:])}") from None
    if done.returncode:
        failure = installed.harness.reader(Usage()).finish(done.returncode, done.stderr.decode(errors="replace")).reply
        raise SetupError("no_harness", f"it does not start: {failure if isinstance(failure, str) else failure.message}")
    return one_line(done.stdout.decode(errors="replace"), 60)


def _gateway(name: str, url: str) -> DoctorCheck:
    import httpx

    try:
        httpx.get(url, timeout=5)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return DoctorCheck(f"{name} gateway", "warning", f"{url} does not answer: {error}")
    return DoctorCheck(f"{name} gateway", "ok", f"{url} answers")
