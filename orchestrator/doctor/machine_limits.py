"""Warns where a limit does not cover what its place in the machine's config suggests."""

from collections.abc import Iterator

from orchestrator.config.loading import load_machine_config, machine_file
from orchestrator.config.machine import MachineConfig
from orchestrator.config.settings import Config
from orchestrator.project.doctor_check import DoctorCheck
from orchestrator.project.project import Project


def check_machine_limits(project: Project, config: Config) -> Iterator[DoctorCheck]:
    each = load_machine_config("budget").budget
    for key in ("day_usd", "day_tokens"):
        if getattr(each, key) is not None and getattr(config.machine, key) is None:
            problem = f"budget.{key} in {machine_file()} is for each repository by itself"
            yield DoctorCheck("budget", "warning", f"{problem}. For all together, set it under [machine].")
    if config.machine != MachineConfig() and project.host.is_shared:
        yield DoctorCheck("budget", "warning", "[machine] does not limit a fleet. Use [budget] and fleet.slots.")
