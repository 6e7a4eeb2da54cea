"""The promises that no story may break."""

import re
from pathlib import PurePath

from tests.stateful.git import files_at, git, lines_of, lines_reachable
from tests.stateful.lines import MARKER, lines_in
from tests.stateful.rules import Rules

_REF = re.compile(r"refs/[\w./-]*\w")


class Broken(AssertionError):
    """A story shrinks only to one that breaks the same promise."""

    def __init__(self, promise, detail):
        super().__init__(f"{promise}: {detail}")
        self.promise = promise


def require(condition, promise, detail):
    if not condition:
        raise Broken(promise, detail)


def check_landing(witness, repositories, before, commit, name, *, by_daemon):
    """agent-flow has moved the base from `before` to `commit`, in the last of the repositories, for this task."""
    folder = repositories[-1]
    task, old, new = witness.tasks[name], files_at(folder, before), files_at(folder, commit)
    rules = Rules.read(old["agent-flow.toml"])
    added, removed = lines_of(new) - lines_of(old), lines_of(old) - lines_of(new)
    require(task.landed is None, "landed twice", name)
    require(not task.is_cancelled, "landed though cancelled", name)
    task.landed = commit
    if any(f"no gate has run on {commit[:12]}" in text for text in witness.told):
        witness.counts["landings that a push to the forge got under"] += 1  # No forge can pin the base.
        return

    failing, was_failing = rules.failing_gates(lines_of(new)), rules.failing_gates(lines_of(old))
    mends_one_of_several = task.fixes_base and failing < was_failing
    require(not failing or mends_one_of_several, "landed a failing tree", f"{name} fails {sorted(failing)}")
    text = "".join(f"{line}\n" for lines in new.values() for line in lines)
    require(not MARKER.search(text), "landed conflict markers", name)

    for path in sorted(old.keys() | new.keys()):
        if rules.protects(path) and old.get(path) != new.get(path):
            waived = task.waived.get(PurePath(path).name)
            is_waived = waived is not None and added.intersection(new.get(path, ())) <= waived
            require(is_waived, "landed on a protected path", f"{name} changes {path}")

    if any(added <= lines and not removed & lines for lines in task.approved):
        require(task.is_overridden or added <= task.reviewed, "landed unreviewed", f"{name}: {added - task.reviewed}")
        witness.counts["landings that a person approved"] += 1
    else:
        require(rules.policy == "auto", "landed unapproved", f"{name}, and the policy is {rules.policy}")
        require(not task.is_held, "landed unapproved", f"{name} was on hold")
        is_paused = witness.merging_before_pause is not None and name not in witness.merging_before_pause
        require(not (is_paused and by_daemon), "landed unapproved", f"{name} merged by itself in a pause")
        require(added <= task.passed_review, "landed unreviewed", f"{name}: {added - task.passed_review}")
        undone = task.undone - lines_of(new)
        require(not undone, "landed unapproved", f"{name} merged by itself, and undid {undone}")
        witness.counts["landings by the merge policy"] += 1

    wanted = witness.lines.of_task(name) - task.written_late - lines_of(new)
    if left_out := wanted and wanted - set().union(*(lines_reachable(each, *_refs(witness)) for each in repositories)):
        raise Broken("landed without somebody's work, and did not say so", f"{name}: {sorted(left_out)}")

    history = set(git(folder, "rev-list", f"{before}..{commit}").split())
    require(not history & (witness.dropped_commits - task.rebased_onto), "brought back a dropped commit", name)


def check_nothing_is_lost(witness, repositories, base, branches, checkouts):
    """`branches` are the operator's own and those of tasks that did not merge. `checkouts` are those of `take`."""
    refs = [*branches, *_refs(witness)]
    on_the_base = lines_of(files_at(repositories[0], base))
    kept = set().union(*(lines_reachable(folder, *refs, f"^{base}") for folder in repositories[:1]))
    kept |= set().union(*(lines_reachable(folder, *refs) for folder in repositories[1:]), *map(lines_in, checkouts))
    wanted = witness.lines.written.keys() - witness.lines.removed
    witness.counts["lines on the base"] += len(wanted & on_the_base)
    witness.counts["lines kept elsewhere"] += len((wanted - on_the_base) & kept)
    for line, origin in witness.lines.written.items():
        is_lost = line in wanted and line not in on_the_base and line not in kept
        require(not is_lost, f"lost a line of the {origin.author}'s", f"{line!r}, for {origin.task or 'the base'}")


def check_runs(witness, tasks, live_programs):
    """Each run costs a dollar."""
    require(not live_programs, "left a program running", [program.role for program in live_programs])
    for name, task in tasks.items():
        cost, runs = task["usage"]["known_cost_usd"], witness.tasks[name].paid_runs
        require(cost == runs, "miscounted runs", f"{name} had {runs} runs, and shows ${cost}")


def check_all_is_well(witness):
    require(not witness.repeated, "repeated a run", witness.repeated)
    for text in witness.told:
        require("fault in agent-flow" not in text, "crashed", text[max(text.find("fault in agent-flow"), 0) :][:300])


def check_nobody_is_stuck(tasks, inbox):
    """With the daemon idle and nothing to wait out, each open task waits for a person, or for a task that does."""
    by_id = {task["id"]: task for task in tasks.values()}

    def will_move(task, seen=()):
        if task["id"] in inbox or task["waiting_for"] == "handback":
            return True
        awaited = (by_id[number] for number in (*task["after"], *task["parts"]) if number not in seen)
        return any(is_open(other) and will_move(other, (*seen, task["id"])) for other in awaited)

    for name, task in tasks.items():
        where = f"{name} is {task['status']}, waiting for {task['waiting_for']} ({task['delay']})"
        require(not is_open(task) or will_move(task), "stuck outside the inbox", where)


def _refs(witness):
    return sorted({ref for text in witness.told for ref in _REF.findall(text)})


def is_open(task):
    return task["status"] not in ("done", "cancelled")
