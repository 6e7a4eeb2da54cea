"""Operations that let the daemon work, let time pass, or end the daemon."""

from itertools import count

from tests.stateful.operations import on_task, operation

MOMENTS = ("implementer", "implementer", "gate", "reviewer")


class Daemon:
    @operation
    def work(self, turns=None):
        """Start the daemon if there is none, and let it take this many turns, or all that it can."""
        taken = count()
        self.system.supervisors.work(lambda: next(taken) == turns)
        return next(taken) > 1

    @on_task
    def work_until(self, task, moment):
        """Until the task is merging, or its branch is pushed, or it has a program of this role running."""
        system = self.system

        def has_come():
            if moment == "merging":
                return system.store.task(task.id).phase == "merging"
            if moment == "pushed":
                return system.forge and (system.forge.bare / "refs/heads" / task.branch).exists()
            return any((program.task_id, program.role) == (task.id, moment) for program in system.programs.live)

        return system.supervisors.work(has_come)

    @operation
    def wait(self, minutes):
        """Slow agents finish. The daemon, if there is one, has yet to notice."""
        self.system.clock.advance(minutes * 60)
        self.system.programs.hurry()
        if not self.system.supervisors.has_daemon:
            self.system.supervisors.work(starts=False)
        return True

    @operation
    def next_run(self, name, role, quirk):
        self.system.agents.quirks[name, role].append(quirk)
        return True

    @operation
    def kill_daemon(self):
        if has_daemon := self.system.supervisors.has_daemon:
            self.system.supervisors.kill_daemon()
        return has_daemon

    @operation
    def kill_after(self, effects):
        """Whichever process of agent-flow's goes on to have this many side effects is killed before its next."""
        self.system.kills.countdown = effects
        return True

    @operation
    def stop_daemon(self, signal="SIGTERM"):
        if has_daemon := self.system.supervisors.has_daemon:
            self.system.supervisors.stop_daemon(detach=signal == "SIGTERM")
        return has_daemon
