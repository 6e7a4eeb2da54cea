"""The hand-over step: stop the agents, and turn what they have done into one commit for the operator."""

from orchestrator.domain.events import HandedOver
from orchestrator.execution.context import Context
from orchestrator.execution.orphans import stop_work


def hand_over(context: Context) -> HandedOver:
    desk = stop_work(context)
    work = desk.as_it_stands()
    context.project.repository.set_ref(desk.refs.by_hand, work.commit)
    return HandedOver(step=context.step.key, work=work)
