"""A later round reuses the checkouts of the last, and nothing that was done in them shows."""

import pytest

from tests.support.marks import linux_only
from tests.support.world import rejecting

_TOOLS = "export PATH=/usr/bin:/bin"
_DESCRIBE = (
    "find . -path ./.git -prune -o -printf '%p %y %m %l\\n' | sort;"
    "find . -path ./.git -prune -o -type f -print | sort | xargs cksum"
)


@linux_only
def test_a_gate_gets_exactly_the_commit_whatever_the_last_rounds_gate_did(world):
    names = ("edited", "deleted", "linked", "closed", "moved", "left", "right", "added_to", "mode")
    world.commit({f"{name}/file": f"{name:10}" for name in names} | {".gitignore": "ignored\n"})
    careless = (
        "touch -r edited/file /tmp/time; printf 'same size.' > edited/file; touch -r /tmp/time edited/file;"
        "rm deleted/file; rm -r linked; ln -s /tmp linked; chmod 500 closed; mv moved elsewhere; chmod +x mode/file;"
        "mv left third; mv right left; mv third right; touch ignored added_to/ignored; mkdir empty; git init -q nested"
    )
    world.configure(gate=f"{_TOOLS}; ({_DESCRIBE}) > $(mktemp -p {world.stage} seen.XXXX); {careless}")
    world.script(
        implementer=[{"sh": "echo 1 > greeting.txt"}, {"sh": "echo 2 > greeting.txt"}], reviewer=[rejecting(), {}]
    )

    assert world.run()["round"] == 2

    first, second = (set(path.read_text().splitlines()) for path in world.stage.glob("seen.*"))
    assert [line.split()[-1] for line in first ^ second] == ["./greeting.txt"] * 2


@pytest.mark.parametrize(
    ("edit", "is_reused", "content"),
    [
        ("echo more >> greeting.txt", True, "6f6e650a"),
        ("echo 'other.txt eol=crlf' > .gitattributes", False, "6f6e650d0a"),
    ],
)
@linux_only
def test_a_file_that_has_not_changed_is_written_again_only_if_its_attributes_have(world, edit, is_reused, content):
    look = f"echo $(stat -c %i.%y other.txt | tr -d ' ') $(od -An -tx1 other.txt | tr -d ' ') >> {world.stage}/seen"
    look = f"{_TOOLS}; {look}"
    world.script(implementer=[{}, {"sh": edit}], reviewer=[rejecting(sh=look), {"sh": look}])

    world.run()

    first, *_, second = (line.split() for line in (world.stage / "seen").read_text().splitlines())
    assert (first[0] == second[0], second[1]) == (is_reused, content)


@pytest.mark.one_machine
@pytest.mark.parametrize("name", ["index", "checked-out"])
def test_a_spare_that_a_power_cut_has_damaged_is_not_used(world, name):
    world.run()
    (world.state / "tasks/1/desk/spares-read/0" / name).write_bytes(b"")

    world.do("rework", 1, "-m", "Again.")

    assert world.do("resume", 1)["verdict"] == "approve"


@pytest.mark.one_machine
def test_a_checkout_that_was_left_half_made_is_not_kept(world):
    world.script(reviewer=[{"sh": "ls"}])
    world.run()
    git, broken = (world.bin / "git").resolve(), world.stage / "broken"
    fail = f'case "$PWD $*" in */scratch/*read-tree*) test -e {broken} && touch stray && exit 1;; esac'
    (world.bin / "git").unlink()
    (world.bin / "git").write_text(f'#!/bin/sh\n{fail}\nexec {git} "$@"\n')
    (world.bin / "git").chmod(0o755)
    broken.touch()
    world.do("rework", 1, "-m", "Again.")
    world.do("resume", 1, code=3)
    broken.unlink()

    world.do("resolve", 1, "retry")
    world.do("resume", 1)

    assert world.calls("reviewer")[-1].output.split() == ["greeting.txt", "other.txt"]
