"""Makes the implementer's checkout ready. What that puts there is no part of the change."""

from orchestrator.execution.context import Context, StepFailure
from orchestrator.execution.implementer_checkout import ImplementerCheckout, Start
from orchestrator.execution.launch import Program
from orchestrator.execution.provisioning import Provisions, downloads
from orchestrator.execution.shell import run_shell
from orchestrator.sandbox.backend import Places
from orchestrator.workspace.files import write_atomically
from orchestrator.workspace.populate import fill_large_files


def set_up(context: Context, desk: ImplementerCheckout, start: Start, places: Places) -> None:
    provisions = Provisions(context.project.private_git, context.config)

    def furnish() -> None:
        provisions.furnish(desk.checkout, start.commit)
        if not (desk.folder / "occupied").exists():
            downloads(context.project.state).copy_to(places.home)

    context.once("furnished", furnish)
    command = context.config.workspace.setup
    # Once this step's agent may be at work, not even an edited config brings the setup back.
    if command and not (context.folder / "agent-1").exists():
        _run(context, provisions, command, desk, start, places)
    write_atomically(desk.folder / "occupied", "")


def _run(
    context: Context, provisions: Provisions, command: str, desk: ImplementerCheckout, start: Start, places: Places
) -> None:
    project, who, done = context.project, context.task.role, desk.folder / "setup.done"
    key = provisions.setup_key(start.commit)
    if done.exists() and done.read_text() == key:
        return
    context.tell(who, "tool", f"setup: {command}")
    before = context.once("before-setup", lambda: desk.checkout.snapshot(context.secrets.spellings).tree)
    ran = run_shell(context, who, f"setup-{key}", Program.shell(command, places))
    desk.checkout.reset(before)
    desk.checkout.exclude_untracked("made by workspace.setup")
    fill_large_files(desk.checkout, start.commit)
    if ran.passed:
        if not (desk.folder / "occupied").exists() and before == project.private_git.tree_of(start.base):
            downloads(project.state).save_from(places.home, key)
        write_atomically(done, key)
        return
    project.artifacts.save(context.task.id, "setup.log", ran.output)
    context.tell(who, "output", ran.output[-4000:])
    if key == provisions.setup_key(start.base) and not context.task.fixes_base:
        raise StepFailure.of("environment", f"workspace.setup failed: {ran.detail} Its output is in setup.log.")
    context.tell(who, "notice", "the setup fails with the change's own manifests, which this round can mend")
