"""What makes a method of `Story` an operation: it is counted, and the oracles look at what came of it."""

from functools import wraps
from types import SimpleNamespace


def operation(method):
    @wraps(method)
    def run(story, *args, **options):
        story.system.clock.advance(1)
        took_effect = bool(method(story, *args, **options))
        story.system.look(by_daemon=True)
        return took_effect

    return run


def on_task(method):
    """Its first argument is a task's name. If a shorter story has no such task, it does nothing."""

    @wraps(method)
    def run(story, name, *args, **options):
        if (document := story.system.tasks().get(name)) is None:
            return False
        task = SimpleNamespace(**document, name=name, document=document, record=story.witness.tasks[name])
        return method(story, task, *args, **options)

    return operation(run)
