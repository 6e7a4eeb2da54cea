"""What a maintainer and CI do on the forge."""

from tests.stateful.git import files_at, git, lines_of
from tests.stateful.operations import on_task, operation


class OnForge:
    @on_task
    def review_on_forge(self, task, verdict):
        if not (pull := self._open_pull(task)):
            return False
        forge = self.system.forge
        forge.site.review(pull["number"], verdict, "" if verdict == "approve" else "Not like that.")
        if verdict == "approve":
            task.record.approved.append(lines_of(files_at(forge.bare, pull["head"]["sha"])))
        task.record.answered.clear()
        return True

    @on_task
    def comment_on_forge(self, task, command):
        """A command counts at once, unless the merge is in its last instant, past the last look at the comments."""
        if not (pull := self._open_pull(task)):
            return False
        self.system.forge.site.say(pull["number"], f"/agent-flow {command}")
        if not self.system.is_about_to_land(task):
            task.record.is_held |= command == "hold"
            task.record.is_cancelled |= command == "cancel"
            task.record.approved.clear()
        task.record.answered.clear()
        return True

    @on_task
    def close_pull(self, task):
        if pull := self._open_pull(task):
            self.system.forge.site.edit(pull["number"], state="closed")
        return pull

    @on_task
    def push_to_pull(self, task, file=None):
        """From a clone of the maintainer's own."""
        if not self._open_pull(task):
            return False
        forge, clone = self.system.forge, self.system.world.folder / f"clone-{len(self.witness.lines.written)}"
        git(forge.bare, "clone", "--branch", task.branch, ".", str(clone))
        self.witness.lines.append(clone / (file or f"src/{task.name}.txt"), "maintainer", task.name)
        git(clone, "add", "-A")
        forge.site.git(clone, "commit", "-m", "By a maintainer")
        forge.site.git(clone, "push")
        forge.state.pushed()
        return True

    @on_task
    def fail_ci(self, task):
        if pull := self._open_pull(task):
            self.system.forge.site.report(pull["head"]["sha"], "failure", "It is red.")
        return pull

    @operation
    def lose_replies(self, count):
        if forge := self.system.forge:
            forge.replies_to_lose = count
        return forge

    def _open_pull(self, task):
        pull = self.system.forge and self.system.forge.state.pulls.get(task.source["pr"])
        return pull if pull and pull["state"] == "open" else None
