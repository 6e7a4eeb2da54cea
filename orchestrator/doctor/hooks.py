"""Tries the commit-msg hooks in the sandbox, as a task would."""

from collections.abc import Iterator

from orchestrator.doctor.commits import hooks_of
from orchestrator.doctor.trial import TrialCheckout
from orchestrator.execution.hook_call import IF_IT_CANNOT_RUN, HookCall, latest_message
from orchestrator.project.doctor_check import DoctorCheck
from orchestrator.project.project import Project
from orchestrator.workspace.repository import OUR_IDENTITY


def try_hooks(project: Project, trial: TrialCheckout) -> Iterator[DoctorCheck]:
    """In a checkout that is set up. Whatever they say of the base's latest message, they must be able to run."""
    for hook in hooks_of(project, trial.config, trial.base):
        message = latest_message(project.private_git, trial.base)
        call = HookCall(hook, message, project.repository.identity or OUR_IDENTITY)
        if not call.seems_broken(result := trial.call_hook(call)):
            yield DoctorCheck("hook", "ok", f"{hook.name} runs in the sandbox")
            continue
        problem = f"{hook.name} cannot run in the sandbox: {result.detail}\n{IF_IT_CANNOT_RUN}"
        yield DoctorCheck("hook", "failed" if hook.is_installed else "warning", problem)
