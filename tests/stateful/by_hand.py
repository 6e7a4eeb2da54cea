"""What the operator does with git. With a forge, they pull before they change the base, and push afterwards."""

from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tests.stateful.git import files_at, git, lines_of, lines_reachable
from tests.stateful.lines import is_bad
from tests.stateful.operations import on_task, operation
from tests.stateful.oracles import is_open, require
from tests.stateful.rules import Rules


class ByHand:
    _uncommitted = None

    @operation
    def configure(self, **changes):
        with self._on_base() as folder:
            file = folder / "agent-flow.toml"
            file.write_text(replace(Rules.read(file.read_text().splitlines()), **changes).text())
            return _commit(folder)

    @operation
    def commit_on_base(self, file, word=""):
        with self._on_base() as folder:
            self.witness.lines.append(folder / file, "operator", word=word)
            return _commit(folder)

    @operation
    def mend_base(self):
        with self._on_base() as folder:
            return self.witness.lines.remove(folder, is_bad) and _commit(folder)

    @operation
    def move_into_deploy(self):
        with self._on_base() as folder:
            return git(folder, "mv", "src/shared.txt", "deploy/") is not None and _commit(folder)

    @operation
    def drop_last_commit_of_base(self):
        system = self.system
        with self._on_base() as folder:
            if (dropped := git(folder, "rev-parse", "HEAD")) == system.first_commit:
                return False
            git(folder, "reset", "--hard", "HEAD~")
            self.witness.dropped_commits.add(dropped)
            self.witness.lines.removed |= lines_of(files_at(folder, dropped)) - lines_of(files_at(folder, "HEAD"))
            return True

    @operation
    def leave_uncommitted(self, file):
        """It stays so until the operator next uses git. With a forge, nothing lands in their checkout."""
        if self.system.forge:
            return False
        with self._on_base() as folder:
            self.witness.lines.append(folder / file, "operator")
            self._uncommitted = folder
        return True

    @operation
    def rename_base(self):
        system, name = self.system, "trunk" if self.system.base == "main" else "main"
        if system.forge:
            return False
        git(system.repo, "branch", "-m", system.base, name)
        system.name_base(name)
        return True

    @operation
    def check_out(self, what, in_worktree=False):
        """`what` is the base, the branch from before there was a config, a detached HEAD, or a task."""
        system = self.system
        self._commit_what_is_left()
        branches = {name: task["branch"] for name, task in system.tasks().items()} | {"base": system.base, "old": "old"}
        target = ["--detach"] if what == "detached" else [branches.get(what, "none")]
        command = ["worktree", "add", str(system.world.folder / "worktree")] if in_worktree else ["switch"]
        return git(system.repo, *command, *target) is not None

    @operation
    def remove_worktree(self):
        self._commit_what_is_left()
        return git(self.system.repo, "worktree", "remove", str(self.system.world.folder / "worktree")) is not None

    @operation
    def prune(self):
        git(self.system.repo, "reflog", "expire", "--expire=now", "--all")
        return git(self.system.repo, "gc", "--prune=now") is not None

    @on_task
    def commit_on_task(self, task, file=None, amend=False):
        """In the checkout that `take` gave, if the operator has the task, and otherwise on its branch."""
        if not (folder := self._checkout_of(task)):
            return False
        line = self.witness.lines.append(folder / (file or f"src/{task.name}.txt"), "operator", task.name)
        if self.system.is_about_to_land(task):
            task.record.written_late.add(line)
        is_its_own = git(folder, "merge-base", "--is-ancestor", "HEAD", self.system.base) is None
        return _commit(folder, *["--amend"] * (amend and is_its_own))

    @on_task
    def rebase_task(self, task):
        if not (folder := self._checkout_of(task)):
            return False
        before = git(folder, "rev-parse", "HEAD")
        if git(folder, "rebase", self.system.base) is None:
            git(folder, "rebase", "--abort")
        task.record.rebased_onto |= set(git(folder, "rev-list", f"{before}..HEAD").split())
        return git(folder, "rev-parse", "HEAD") != before

    @on_task
    def drop_last_commit_of_task(self, task):
        if not (folder := self._checkout_of(task)):
            return False
        before = lines_of(files_at(folder, "HEAD"))
        if git(folder, "merge-base", "--is-ancestor", "HEAD", self.system.base) is not None:
            return False
        git(folder, "reset", "--hard", "HEAD~")
        lines = self.witness.lines
        lines.removed |= (before - lines_of(files_at(folder, "HEAD"))) & lines.of_task(task.name)
        return True

    @on_task
    def delete_branch(self, task):
        """With it go any commits by hand that agent-flow has yet to see."""
        repo, lines = self.system.repo, self.witness.lines
        by_hand = {line for line in lines_reachable(repo, task.branch) if lines.written[line].author == "operator"}
        if not is_open(task.document) or git(repo, "branch", "-D", task.branch) is None:
            return False
        lines.removed |= (by_hand & lines.of_task(task.name)) - lines_reachable(repo, *filter(None, [task.head]))
        return True

    def _checkout_of(self, task):
        if task.waiting_for == "handback" and task.name in self.system.taken:
            return self.system.taken[task.name]
        return is_open(task.document) and not task.record.landed and self._switch_to(task.branch)

    def _switch_to(self, branch):
        """The folder that now has the branch checked out, or None if there is no such branch."""
        self._commit_what_is_left()
        repo = self.system.repo
        if folder := git(repo, "for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}"):
            return Path(folder)
        return None if git(repo, "switch", "--no-guess", branch) is None else repo

    @contextmanager
    def _on_base(self):
        """An operator who is working on the old branch goes back to it afterwards."""
        system = self.system
        was_on_old = git(system.repo, "branch", "--show-current") == "old"
        folder = self._switch_to(system.base)
        left = git(folder or system.repo, "status", "--porcelain")
        require(folder and not left, "changed the operator's checkout", left)
        if system.forge:
            git(folder, "pull", "--ff-only", "origin", system.base)
        yield folder
        if system.forge:
            git(folder, "push", "--force", "origin", system.base)
        system.base_tip = system.read_base()
        if was_on_old and not self._uncommitted:
            git(system.repo, "switch", "old")

    def _commit_what_is_left(self):
        folder, self._uncommitted = self._uncommitted, None
        if folder:
            _commit(folder)
            self.system.base_tip = self.system.read_base()


def _commit(folder, *options):
    git(folder, "add", "-A")
    return git(folder, "commit", "-m", "By hand", *options) is not None
