"""Makes up a story from a seed, choosing each operation by how things then stand."""

from dataclasses import dataclass, field
from random import Random

from tests.stateful.agents import QUIRKS
from tests.stateful.daemon import MOMENTS
from tests.stateful.oracles import is_open
from tests.stateful.rules import CHOICES

_MOST_OPEN = 4
_FILES = ("src/shared.txt", "src/shared.txt", "src/other.txt")
_COMMON_QUIRKS = {
    "planner": (),
    "implementer": ("writes a bug", "leaves a todo", "leaves a todo", "claims the port", "claims the port", "is slow"),
    "reviewer": ("rejects", "rejects", "rejects", "rejects", "blocks"),
}


@dataclass(frozen=True)
class Operation:
    name: str
    args: tuple = ()
    options: dict = field(default_factory=dict)

    def apply(self, story):
        return getattr(story, self.name)(*self.args, **self.options)

    def __str__(self):
        words = [*map(repr, self.args), *(f"{key}={value!r}" for key, value in self.options.items())]
        return f"{self.name}({', '.join(words)})".replace("'", '"')


def _op(name, *args, **options):
    return Operation(name, args, {key: value for key, value in options.items() if value not in (None, False, "")})


class Author:
    """Each story leaves out some kinds of operation altogether, so that the others meet more often."""

    def __init__(self, seed):
        self._random = Random(seed)
        self.on_forge = seed % 4 == 3
        self._liking = {"add": 1, "work": 1, "work_until": 1, "approve": 1, "resolve": 1, "next_run": 1}
        self._added = 0

    def operations(self, story):
        settings = {key: self._random.choice(values) for key, values in CHOICES.items() if self._maybe(0.6)}
        yield Operation("configure", (), settings)
        if self._maybe(0.15):
            yield _op("check_out", "old")
        while True:
            choices = [(weight * self._likes(ops[0].name), ops) for weight, *ops in self._choices(story)]
            yield from self._random.choices([ops for _, ops in choices], [weight for weight, _ in choices])[0]

    def _likes(self, name):
        return self._liking.setdefault(name, self._random.choice((0, 1, 1, 3)))

    def _maybe(self, chance):
        return self._random.random() < chance

    def _choices(self, story):
        """Each is a weight, and the operations that go together."""
        pick, system = self._random.choice, story.system
        tasks = system.tasks()
        self._added = sum(name.isalpha() for name in tasks)
        names = [name for name, task in tasks.items() if is_open(task)]
        yield from self._additions(list(tasks), len(names))
        yield from self._for_the_daemon(system)
        yield from self._for_the_repository(names)
        for name in names:
            for weight, *ops in self._for_a_task(name, tasks[name], list(tasks)):
                yield weight / len(names) ** 0.5, *ops
        if tasks:
            yield 1, _op(pick(("approve", "rework", "hold", "cancel", "take", "handback", "edit")), pick(list(tasks)))

    def _additions(self, names, open_tasks):
        pick, name = self._random.choice, chr(ord("A") + self._added % 26) * (1 + self._added // 26)
        after = pick(names) if names and self._maybe(0.3) else None
        add = _op("add", name, file=pick((None, *_FILES)), after=after, fixes_base=self._maybe(0.1))
        weight = 8 * max(_MOST_OPEN - open_tasks, 0) ** 2 / _MOST_OPEN
        yield weight / 2, add, _op("work")
        yield weight, add, self._quirk(name), _op("work_until", name, pick(MOMENTS))
        yield weight, add, self._quirk(name), self._quirk(name)
        yield weight / 5, add, _op("configure", planner="plans"), _op("next_run", name, "planner", "splits")

    def _quirk(self, name):
        role = self._random.choice(("planner", *["implementer"] * 8, *["reviewer"] * 4))
        return _op("next_run", name, role, self._random.choice(QUIRKS[role] + _COMMON_QUIRKS[role]))

    def _for_the_daemon(self, system):
        pick, between = self._random.choice, self._random.randrange
        if system.programs.live:  # The moments at which most can go wrong.
            yield 4, _op("prune")
            yield 4, _op("kill_daemon")
        yield 14 if system.store.with_work() else 1, _op("work")
        yield 8, _op("work", between(1, 40))
        yield 5, _op("wait", pick((1, 3, 10, 1500))), _op("work", between(1, 40))
        yield 4, _op("kill_after", pick((between(8), between(30), between(120))))
        yield 3, _op("kill_after", between(60)), _op("work")
        if system.supervisors.has_daemon:
            yield 3, _op("kill_daemon")
            yield 2, _op("stop_daemon", pick(("SIGTERM", "SIGINT")))
        yield 1.5, _op("pause", harness=pick((None, None, "scripted")))
        yield 8 if system.store.reader.pauses() else 0.2, _op("unpause")
        yield 2, _op("gc")
        yield 5 if system.store.suppressions.all() else 0, _op("remove_rule")
        yield self.on_forge * 2, _op("lose_replies", between(1, 4))

    def _for_the_repository(self, names):
        pick = self._random.choice
        key = pick(list(CHOICES))
        yield 4, Operation("configure", (), {key: pick(CHOICES[key])})
        yield 5, _op("commit_on_base", pick(_FILES))
        yield 1.5, _op("commit_on_base", "src/other.txt", word=pick(("BUG", "TODO", "PORT")))
        yield 1, _op("mend_base")
        yield 1, _op("move_into_deploy")
        yield 2, _op("drop_last_commit_of_base")
        yield 4, _op("check_out", pick(("base", "old", "old", "detached", *names)), in_worktree=self._maybe(0.25))
        yield 0.5, _op("remove_worktree")
        yield 3, _op("prune")
        if not self.on_forge:
            yield 1, _op("rename_base")
            yield 1, _op("leave_uncommitted", pick(_FILES))

    def _for_a_task(self, name, task, names):
        pick, allowed = self._random.choice, task["commands"]
        is_taken = task["waiting_for"] == "handback"
        if task["waiting_for"] is None:
            yield 2, self._quirk(name)
            yield 8, _op("work_until", name, pick(MOMENTS))
            yield self.on_forge * 3, _op("work_until", name, "pushed")
        if task["waiting_for"] == "merge":
            yield 12, _op("work_until", name, pick(("gate", "implementer")))
            yield 12, _op("work", self._random.randrange(1, 16))
            yield 8, _op("kill_after", self._random.randrange(45)), _op("work")
        if "rework" in allowed:
            yield 4, self._quirk(name), _op("rework", name), _op("work_until", name, pick(MOMENTS))
        if task["waiting_for"] == "veto":
            yield 8, _op("wait", 3), _op("work_until", name, "merging")
        if "approve" in allowed:
            yield 14, _op("approve", name)
            yield 4, _op("commit_on_base", pick(_FILES)), _op("approve", name), _op("work_until", name, "implementer")
        if escalation := task["escalation"]:
            options = [option for option in escalation["options"] if option not in ("cancel", "take")]
            yield 20, _op("resolve", name, pick(options * 4 + ["cancel"]))
        if any(finding["state"] == "open" for finding in task["findings"]):
            yield 16, _op("dismiss", name, always=self._maybe(0.4))
        for command, weight in {"rework": 4, "hold": 1.5, "cancel": 1.5, "take": 2}.items():
            yield weight * (command in allowed), _op(command, name)
        yield 1.5, _op("edit", name, manual=self._maybe(0.3))
        yield 1.5, _op("schedule", name, **pick(({}, {"after": pick(names)}, {"priority": pick((1, 5))})))
        yield 3 if task["waiting_for"] in (None, "merge", "veto", "ci") else 0.5, _op("resume", name)
        if is_taken:
            yield 8, _op("handback", name, to_agent=self._maybe(0.5))
        if task["head"] or is_taken:
            file = pick((None, None, *_FILES, "deploy/settings.txt"))
            yield 10 if is_taken else 4, _op("commit_on_task", name, file=file, amend=self._maybe(0.3))
            yield 2, _op("rebase_task", name)
            yield 1, _op("drop_last_commit_of_task", name)
            yield 1, _op("delete_branch", name)
        if task["source"]["pr"]:
            yield 8, _op("review_on_forge", name, pick(("approve", "approve", "request_changes"))), _op("wait", 1)
            yield 5, _op("comment_on_forge", name, pick(("hold", "cancel", "rework Do better.")))
            yield 7, _op("push_to_pull", name, file=pick((None, *_FILES)))
            yield 4, _op("fail_ci", name)
            yield 1, _op("close_pull", name)
