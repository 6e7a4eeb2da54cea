"""`serve --until-idle`, killed at its first new transition. Usage: dying.py before|after"""

import os
import signal
import sys

from orchestrator.cli.main import main
from orchestrator.store.store import Store

advance, when = Store.advance, sys.argv[1]


def dying(store, task_id, event, **options):
    if when == "before":
        os.kill(os.getpid(), signal.SIGKILL)
    count = len(store.events(task_id))
    task = advance(store, task_id, event, **options)
    if len(store.events(task_id)) > count:
        os.kill(os.getpid(), signal.SIGKILL)
    return task


Store.advance = dying
sys.argv[1:] = ["serve", "--until-idle"]
main()
