"""What the operator does with agent-flow. Each method is an operation, and returns whether it took effect."""

import re

from orchestrator.actions import takeover
from orchestrator.actions.commands import table
from orchestrator.config.settings import RetentionConfig
from orchestrator.domain.errors import Refused
from orchestrator.supervisor.gc import collect_garbage
from tests.stateful.git import files_at, lines_of
from tests.stateful.operations import on_task, operation


class Commands:
    @operation
    def add(self, name, file=None, after=None, fixes_base=False):
        tasks, labels = self.system.tasks(), ("fixes-base",) * fixes_base
        if file:
            self.system.agents.files[name] = file
        self.witness.tasks[name].fixes_base = fixes_base
        earlier = (tasks[after]["id"],) if after in tasks else ()
        return self._run(table.Add(text=name, labels=labels, after=earlier)) == "done"

    @on_task
    def approve(self, task):
        if task.head is None:
            return False
        lines = self._lines_at_head(task)
        ending = self._run(table.Approve(task_id=task.id, head=task.head))
        if ending != "refused":
            task.record.approved.append(lines)
        return ending == "done" and self._finish_unpaid_steps(task.id)

    @on_task
    def rework(self, task):
        return self._send_back(task, table.Rework(task_id=task.id, message="Do better."))

    @on_task
    def edit(self, task, manual=False):
        change = {"manual": ("C1",)} if manual else {"text": f"{task.title}\n\nAs of round {task.round}."}
        return self._send_back(task, table.EditTask(task_id=task.id, **change))

    @on_task
    def resolve(self, task, option):
        kind, lines = task.escalation and task.escalation["kind"], self._lines_at_head(task)
        ending = self._run(table.Resolve(task_id=task.id, option=option, message="Go on."))
        if ending == "refused":
            return False
        task.record.answered.clear()
        self.witness.counts[f"answers to {kind}"] += 1
        if (kind, option) == ("protected_path", "accept"):
            named = re.findall(r"\w+\.txt|agent-flow\.toml", task.escalation["summary"])
            task.record.waived |= dict.fromkeys(named, lines)
        task.record.is_overridden |= option == "accept" and kind not in ("protected_path", "plan_approval", "split")
        task.record.fixes_base |= option == "fix"
        task.record.is_cancelled |= option == "cancel" and ending == "done"
        if (kind, option) == ("split", "accept"):
            for part in self._parts(task):
                part.is_held |= task.record.is_held
        return ending == "done"

    @on_task
    def dismiss(self, task, always=False):
        finding = next((finding["id"] for finding in task.findings if finding["state"] == "open"), "F1")
        return self._run(table.Dismiss(task_id=task.id, finding=finding, message="Fine.", always=always)) == "done"

    @operation
    def remove_rule(self):
        rules = self.system.store.suppressions.all()
        return bool(rules) and self._run(table.RemoveRule(rule=rules[0].id)) == "done"

    @on_task
    def hold(self, task):
        if self._run(table.Hold(task_id=task.id)) != "done":
            return False
        for record in (task.record, *self._parts(task)):
            record.is_held = True
        task.record.approved.clear()
        return True

    @on_task
    def cancel(self, task):
        if self._run(table.Cancel(task_id=task.id)) != "done":
            return False
        task.record.is_cancelled = True
        return all(self._finish_unpaid_steps(number) for number in (*task.parts, task.id))

    @on_task
    def schedule(self, task, after=None, priority=None):
        """With neither, it is `--now`."""
        tasks = self.system.tasks()
        earlier = None if priority is not None else (tasks[after]["id"],) if after in tasks else ()
        return self._run(table.Schedule(task_id=task.id, priority=priority, after=earlier)) == "done"

    @operation
    def pause(self, harness=None):
        is_done = self._run(table.StartPause(harness=harness)) == "done"
        if is_done and harness is None and self.witness.merging_before_pause is None:
            tasks = self.system.tasks()
            self.witness.merging_before_pause = {name for name in tasks if "cancel" not in tasks[name]["commands"]}
        return is_done

    @operation
    def unpause(self):
        was_paused, self.witness.merging_before_pause = bool(self.system.store.reader.pauses()), None
        return self._run(table.EndPause()) == "done" and was_paused

    @on_task
    def take(self, task):
        system = self.system
        with system.command() as command:
            takeover.take(command.project, task.id)
        if command.ending != "refused":
            task.record.answered.clear()
        if command.ending != "done":
            return False
        task.record.approved.clear()
        if system.supervisors.has_daemon:
            system.supervisors.work(lambda: not system.store.task(task.id).pending)
        self._finish_unpaid_steps(task.id)
        with system.command() as command:
            if (taken := system.store.task(task.id)).phase != "taken":
                raise Refused("not_taken", "")
            system.taken[task.name] = takeover.check_out(command.project, taken)
        return command.ending == "done"

    @on_task
    def handback(self, task, to_agent=False):
        with self.system.command() as command:
            takeover.handback(command.project, task.id, to_agent=to_agent)
        return command.ending == "done"

    @on_task
    def resume(self, task):
        """With a daemon it only watches, so that is stopped first."""
        self.stop_daemon()
        with self.system.command() as command:
            self.system.supervisors.attend(command.project, task.id, paid=True)
        self.system.look(by_daemon=False)
        return self.system.tasks()[task.name] != task.document

    @operation
    def gc(self):
        with self.system.command() as command:
            collected = collect_garbage(command.project, RetentionConfig(checkouts=0, logs=0))
        return command.ending == "done" and bool(collected.checkouts or collected.logs)

    def _run(self, entry):
        with self.system.command() as command:
            entry.run(command.project)
        return command.ending

    def _send_back(self, task, entry):
        ending = self._run(entry)
        if ending != "refused":
            task.record.answered.clear()
        if ending == "done":
            task.record.approved.clear()
        return ending == "done"

    def _finish_unpaid_steps(self, task_id):
        """A daemon does them in its own time."""
        if not self.system.supervisors.has_daemon:
            self.system.look(by_daemon=True)
            with self.system.command() as command:
                self.system.supervisors.attend(command.project, task_id, paid=False)
            self.system.look(by_daemon=False)
        return True

    def _lines_at_head(self, task):
        return lines_of(files_at(self.system.repo, task.head)) if task.head else set()

    def _parts(self, task):
        tasks = self.system.tasks()
        return [self.witness.tasks[name] for name, other in tasks.items() if other["id"] in tasks[task.name]["parts"]]
