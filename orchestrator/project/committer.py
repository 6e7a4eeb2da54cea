"""Makes the commits that other people will see: those that land, and those that are pushed.

All others are drafts, which `PrivateGit.commit` makes as agent-flow@localhost and never signs. A round's drafts become
one proper commit before its head is recorded. So what is checked, approved and pushed never has to be rewritten.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from orchestrator.config.settings import Config
from orchestrator.domain.commit_messages import CommitMessage, with_trailers
from orchestrator.domain.tasks import Task
from orchestrator.project.forge_author import forge_author
from orchestrator.project.project import Project
from orchestrator.project.service import service
from orchestrator.workspace.remotes import tracking_ref
from orchestrator.workspace.repository import OUR_IDENTITY, Identity, Repository, is_true
from orchestrator.workspace.signing import Signer


def must_sign(config: Config, repository: Repository) -> bool:
    return is_true(repository.settings.get("commit.gpgsign", "")) if config.commit.sign is None else config.commit.sign


@service
class Committer:
    """Whatever makes a commit raises SigningUnavailable while the key cannot be used, and the step then waits."""

    _project: Project
    _task: Task
    config: Config

    @property
    def shows_history(self) -> bool:
        """Whether others will see the commits of the task's branch, and not only a squash of them."""
        return self._task.on_forge or self.config.merge.method != "squash" or self.config.merge.policy == "never"

    @property
    def signs(self) -> bool:
        return must_sign(self.config, self._project.repository)

    @cached_property
    def author(self) -> Identity:
        """On a forge it is the token's account, which the first call in a process has to ask for."""
        if self._task.on_forge:
            return forge_author(self._project)
        return self._project.repository.identity or OUR_IDENTITY

    def signed_off(self, message: str) -> str:
        if not self.config.commit.signoff:
            return message
        return with_trailers(message, ["Signed-off-by: {} <{}>".format(*self.author)])

    def commit_on_branch(self, tree: str, parents: Sequence[str], message: str) -> str:
        """Every commit that is pushed is made here. Where messages have rules, a checked one replaces `message`."""
        checked = self._task.commit_message and self._task.commit_message.on_branch
        return self.commit(tree, parents, checked or self.signed_off(message))

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        project = self._project
        if not self.signs:
            return project.private_git.commit(tree, parents, message, self.author)
        # A forge checks a signature against the committer's keys, and the key is the operator's, not the token's.
        committer = project.repository.identity or self.author
        return Signer(project.repository, project.state).commit(tree, parents, message, self.author, committer)

    def without_drafts(self, head: str, base: str, message: CommitMessage | None) -> str:
        """`head`, or one commit of the same tree in place of the drafts that it ends with."""
        task, checked = self._task, message and message.on_branch
        has_rules = task.on_forge or checked or self.config.commit.signoff or self.signs
        if not (self.shows_history and has_rules) or head not in (drafts := self._new_drafts(head, base)):
            return head
        parents = list(dict.fromkeys(_parents_beyond(drafts, head)))
        tree = self._project.private_git.tree_of(head)
        return self.commit(tree, parents, checked or self.signed_off(drafts[head][1]))

    def breaks_rules(self, head: str, base: str) -> bool:
        """Whether a commit between the two lacks what the rules ask. A person made it, or the rules are newer."""
        rules, signs = self.config.commit, self.signs
        if not (signs or rules.signoff or rules.subject):
            return False
        for record in self._project.private_git.git.records("rev-list", "--header", head, f"^{base}"):
            headers, _, indented = record.decode(errors="replace").partition("\n\n")
            message = "\n".join(line.removeprefix("    ") for line in indented.split("\n"))
            lacks_signoff = rules.signoff and "\nSigned-off-by: " not in message
            if (signs and "\ngpgsig" not in headers) or lacks_signoff or rules.objection_to(message):
                return True
        return False

    def _new_drafts(self, head: str, base: str) -> dict[str, tuple[list[str], str]]:
        """Each with its parents and message. A commit that anybody else may have is never among them."""
        task, branch = self._task, f"refs/heads/{self._task.branch}"
        handover = task.takeover.work if task.takeover else None
        known = (base, task.head, handover and handover.commit, branch, tracking_ref(branch))
        flags = ("--ignore-missing", "--no-commit-header", "--encoding=UTF-8", "--format=%H %P%n%ce%n%B%x00")
        records = self._project.repository.git.records("rev-list", *flags, head, *(f"^{c}" for c in known if c), "--")
        commits = (record.decode(errors="replace").lstrip("\n").split("\n", 2) for record in records)
        return {ids.split()[0]: (ids.split()[1:], text) for ids, email, text in commits if email == OUR_IDENTITY[1]}


def _parents_beyond(drafts: Mapping[str, tuple[list[str], str]], commit: str) -> Iterator[str]:
    for parent in drafts[commit][0]:
        yield from _parents_beyond(drafts, parent) if parent in drafts else (parent,)
