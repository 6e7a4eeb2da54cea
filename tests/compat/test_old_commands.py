"""The release's commands, flags and config keys are still accepted, and its `--json` documents say the same."""

import json
import shlex

from tests.compat.comparing import CLOCK_KEYS, assert_compatible, differences, mask_new_commits, without_veto_promise
from tests.compat.versions import the_release, todays
from tests.support.marks import linux_only

pytestmark = linux_only  # The last release needs it.

ROLES = ("planner", "implementer", "reviewer", "verifier")
READING = [
    *("status", "inbox", "stats", "stats --days 2", "audit log", "audit log {approval}", "audit verify"),
    *("rules", "rules list", "operator", "operator list", "apply-review", "apply-review --task {escalated}"),
    *("doctor --quick", "eval --list", "console --no-open", "notify", "init", "worker", "store move"),
    *(f"schema {role}{flag}" for role in ROLES for flag in ("", " --strict")),
    *("validate implementer ../reply.json", "validate reviewer ../reply.json"),
    *("show 99", "approve {queued}", "approve {approval} --head abcdef12", "resolve {approval} retry", "show x"),
]  # fmt: skip
"""These change nothing, or are refused."""
CHANGING = [
    "add 'A new task' --label small --priority 3 --after {queued}",
    "schedule {dependency} --priority 5 --now",
    "edit {queued} 'Another text' --manual C1",
    "hold {veto}",
    "cancel {budget}",
    "resolve {question} retry -m 'A warm one'",
    "dismiss {escalated} F1 --always -m 'It is fine'",
    "rules remove R1",
    "operator add Sam",
    "operator revoke Sam",
    "handback {taken} --continue -m 'Carry on'",
    "take {dismissed}",
    "apply-review --apply F1 --yes",
    "unpause",
    "review",
    "rework {veto} -m 'Once more'",
    "resume {veto}",
    "run 'One more task'",
    "approve {approval} {escalated}",
    "pause scripted",
    "serve --until-idle",
    "gc --all",
    "audit log {veto}",
    "status",
    "init --force",
]
"""These run in this order. A name in braces stands for the id of the task with that title."""
NOT_COMPARED = {"demo"}
"""It uses no store of ours, and tests/test_commands.py checks what it prints."""
TIMES_AND_SECRETS = CLOCK_KEYS | {"at", "since", "created_at", "seconds", "hash", "token"}
"""Their values differ between any two runs of a command that changes the store."""


def test_every_command_and_flag_of_the_release_is_accepted(old, new):
    before, after = old.describe("commands"), new.describe("commands")
    assert {"approve", "rules remove", "store move"} <= before.keys()

    problems = [f"`{command}` is missing" for command in before if command not in after]
    for command in filter(after.__contains__, before):
        then, now = parameters(before[command]), parameters(after[command])
        for name in then.keys() & now.keys():
            # A parameter may gain choices.
            if set(then[name]["choices"]) <= set(now[name]["choices"]) and then[name]["choices"]:
                then[name]["choices"] = now[name]["choices"]
        problems += differences(then, now, path=f"`{command}`")
        problems += [f"`{command}` now requires {name}" for name in now.keys() - then.keys() if now[name]["required"]]

    assert problems == []


def test_every_config_key_of_the_release_exists_and_has_the_same_default(old, new):
    before = old.describe("config")
    assert {"limits.parallel", "harnesses.argv", "gates.run", "fleet.remote"} <= before.keys()

    assert_compatible(before, new.describe("config"))


def parameters(described):
    """Options by each of their flags, and arguments by their position."""
    arguments = (each for each in described if not each["flags"])
    named = {f"argument {position}": each for position, each in enumerate(arguments, 1)}
    named |= {flag: each for each in described for flag in each["flags"]}
    return {name: {key: value for key, value in each.items() if key != "flags"} for name, each in named.items()}


def answers(version, commands, ids):
    results = {}
    for command in commands:
        done = version.flow(*shlex.split(command.format(**ids)), "--json")
        results[command] = {"exit": done.code, "json": done.json}
    return results


def about_each_task(ids):
    return [f"{command} {number}" for number in ids.values() for command in ("show", "diff", "logs")]


def test_the_commands_compared_here_are_all_that_take_json(old):
    compared = [*READING, *CHANGING, *about_each_task({"any": 1}), *NOT_COMPARED]

    for command, described in old.describe("commands").items():
        if "--json" in parameters(described):
            assert any(f"{line} ".startswith(f"{command} ") for line in compared), command


def test_commands_that_read_print_the_same_documents(saved):
    def read(world, version):
        (world.folder / "reply.json").write_text(json.dumps({"status": "ready_for_review", "summary": "Done."}))
        found = answers(version, [*about_each_task(saved.ids), *READING], saved.ids)
        for case in found["eval --list"]["json"]["cases"]:  # The release gave away what each defect is.
            case["defects"] = [type(defect).__name__ for defect in case["defects"]]
        return without_veto_promise(found)

    assert_compatible(saved.record(read, the_release()), saved.record(read, todays()))


def test_commands_that_change_tasks_print_the_same_documents(saved):
    def change(world, version):
        return mask_new_commits(answers(version, CHANGING, saved.ids), saved.commits)

    before = saved.record(change, the_release())

    assert {command: answer for command, answer in before.items() if answer["exit"]} == {}
    after = saved.record(change, todays())
    old_log, new_log = (side["audit log {veto}"]["json"]["events"] for side in (before, after))
    # New kinds of event may come between the old ones, and then the later events and steps have higher numbers.
    new_log[:] = [event for event in new_log if event["kind"] in {old["kind"] for old in old_log}]
    assert_compatible(before, after, TIMES_AND_SECRETS | {"number", "step", "once"})
