"""The repro step: runs the scripts that reviewers gave with their findings, on the head."""

from orchestrator.domain.events import ScriptsRan
from orchestrator.domain.repro import MAX_SCRIPT_CHARACTERS, MAX_SCRIPTS_AT_ONCE, Script, ScriptResult, ScriptRun
from orchestrator.domain.subjects import Subject
from orchestrator.domain.text import is_blank, one_line
from orchestrator.execution.context import StepContext
from orchestrator.execution.gate_checkout import GateServices
from orchestrator.execution.throwaway_checkout import WHO, ThrowawayCheckout
from orchestrator.project.service import service
from orchestrator.review import scripts
from orchestrator.threads import blocking


@service
class RunScripts:
    context: StepContext
    subject: Subject
    services: GateServices

    async def run(self) -> ScriptsRan:
        change, results = self.subject.current_change, []
        await blocking(self.context.log, WHO, "begins", f"running the findings' scripts on {change.head[:12]}")
        checkout = ThrowawayCheckout(self.services, change.head, change.base)
        for number, (finding, position) in enumerate(scripts.due(self.subject.findings, self.subject.round), 1):
            script = finding.scripts[position]
            if reason := _why_not(script, number):
                run = ScriptRun(detail=f"it was not run: {reason}")
            else:
                await blocking(self.context.log, WHO, "tool", f"{finding.id}: {one_line(script.run)}")
                run = await checkout.run(script)
            results.append(ScriptResult(finding=finding.id, position=position, run=run))
        return ScriptsRan(step=self.context.key, results=tuple(results))


def _why_not(script: Script, number: int) -> str | None:
    """One that reproduces is always run, since nothing else can show that it has stopped."""
    if is_blank(script.run) or is_blank(script.shows):
        return "`run` or `shows` is empty"
    if len(script.run) > MAX_SCRIPT_CHARACTERS:
        return f"it has over {MAX_SCRIPT_CHARACTERS:,} characters"
    if number > MAX_SCRIPTS_AT_ONCE and not script.reproduces:
        return f"at most {MAX_SCRIPTS_AT_ONCE} scripts are run at a time"
    return None
