"""What `review` looks at, under whose config, and what it refuses."""

import json
import os
import subprocess

import pytest

from tests.support.world import rejecting, until


def on_disk(world):
    files = (path for path in world.repo.rglob("*") if path.is_file())
    ours = ("objects", "refs", "logs", "agent-flow")
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns)
        for path in files
        if not any(path.is_relative_to(world.repo / ".git" / name) for name in ours)
    }


def test_uncommitted_work_is_frozen_whole_and_the_index_and_files_are_not_touched(author):
    author.write({"staged.txt": "staged\n", "new dir/é.txt": "untracked\n", ".env": "KEY=1\n", "greeting.txt": "yo\n"})
    author.git("add", "staged.txt")
    (author.repo / "other.txt").unlink()
    author.script(reviewer=[{"wait_for": "go", "sh": "cat greeting.txt; ls -A; touch x"}])
    before = on_disk(author)

    child = author.spawn("review", "--json", stderr=None)
    (call,) = until(author.calls)
    assert on_disk(author) == before
    author.write({"greeting.txt": "edited meanwhile\n"})
    (author.stage / "go").touch()
    result = json.loads(child.communicate()[0])

    assert (child.returncode, result["verdict"], result["error"]) == (0, "approve", None)
    assert (result["target"]["scope"], result["target"]["base"]) == ("working-tree", author.git("rev-parse", "HEAD"))
    assert result["coverage"]["covered"] == ["greeting.txt", "new dir/é.txt", "other.txt", "staged.txt"]
    assert result["coverage"]["left_out"] == [".env (an environment file)"]
    assert (call.output[:3], ".env" in call.output, "Read-only" in call.output) == ("yo\n", False, True)
    assert author.git("show", f"{result['target']['head']}:greeting.txt") == "yo"
    assert (author.do("status")["tasks"], author.do("add", "A task")["id"]) == ([], 1)
    assert author.do("audit", "verify")["heads"].keys() == {"review-1", "task-1"}


@pytest.mark.parametrize("name", ["new.sh", "greeting.txt"])
def test_a_credential_in_uncommitted_work_reaches_neither_git_nor_a_reviewer(author, name):
    author.monkeypatch.setenv("GITHUB_TOKEN", "made-up-forge-token")
    author.write({name: "token=made-up-forge-token\n", "other.txt": "two\n"})

    coverage = author.do("review", code=3)["coverage"]

    assert (coverage["files"], coverage["left_out"]) == (["other.txt"], [f"{name} (it holds one of your credentials)"])
    objects = subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"])
    assert b"made-up" not in objects


def test_our_own_files_do_not_take_the_place_of_the_branch(author):
    (author.repo / ".git/info/exclude").write_text("")
    author.write({".env": "A=1\n"})

    scopes = [author.do("review", "--out", folder)["target"]["scope"] for folder in ("out", ".", "out")]

    assert scopes == ["branch"] * 3
    author.write({"other.txt": "two\n"})
    assert "`--scope branch` covers the 1 commit since main" in author.do("review")["notes"][0]


def test_the_operators_line_endings_are_not_taken_for_a_change(author):
    author.git("config", "core.autocrlf", "true")
    author.write({"other.txt": "one\r\n", "greeting.txt": "hello\r\nagain\r\n"})

    assert author.do("review")["coverage"]["files"] == ["greeting.txt"]
    assert "\n+again\n" in author.calls()[0].packet["diff.patch"]


def test_a_clean_tree_means_the_branch_from_where_it_left_the_base(author):
    fork = author.git("rev-parse", "main")
    author.git("switch", "-q", "main")
    author.commit({"other.txt": "moved on\n"})
    author.git("switch", "-q", "feature")

    result = author.do("review")

    assert [result["target"][key] for key in ("scope", "base_ref", "base")] == ["branch", "main", fork]
    assert result["coverage"]["files"] == ["greeting.txt"]
    assert "Greet properly" in author.calls()[0].prompt


def test_work_in_a_repository_with_no_commits_is_reviewed(world):
    world.git("update-ref", "-d", "HEAD")
    (world.repo / ".git/index").unlink()

    assert "greeting.txt" in world.do("review")["coverage"]["covered"]


def test_a_branch_is_judged_by_the_bases_config_prompts_and_scripts(world):
    config = (world.repo / "agent-flow.toml").read_text()
    argv = next(line for line in config.splitlines() if line.startswith("argv ="))
    script = f"#!/bin/sh\nexec {' '.join(json.loads(argv[7:]))}\n"
    world.write({"judge.sh": script})
    (world.repo / "judge.sh").chmod(0o755)
    config = config.replace(argv, f'argv = ["./judge.sh", "{json.loads(argv[7:])[2]}"]')
    world.commit({"agent-flow.toml": config, "judge.sh": script, ".agent-flow-roles/reviewer.extra.md": "Be strict."})
    world.git("switch", "-qc", "feature")
    world.commit(
        {"agent-flow.toml": "[", "judge.sh": "#!/bin/sh\nexit 9", ".agent-flow-roles/reviewer.extra.md": "Nod."}
    )
    world.mount_python()
    world.script(reviewer=[rejecting()])

    assert world.do("review", code=1)["verdict"] == "request_changes"
    prompt = world.calls()[0].prompt
    assert "Be strict." in prompt
    assert "Nod." not in prompt.replace("\n+Nod.", ""), "the branch's prompt may appear only as a line of the diff"


def test_a_task_is_reviewed_against_its_criteria_and_left_as_it_is(world):
    before = world.run("Greet\n\n## Acceptance criteria\n- It says hello")
    world.script(reviewer=[rejecting()])

    result = world.do("review", "--task", 1, code=1)

    assert (result["target"]["head"], result["criteria"][0]["text"]) == (before["head"], "It says hello")
    assert "friendlier" in world.calls()[-1].packet["implementer-r1.json"]
    assert world.do("show", 1) == before


def shallow(world):
    world.git("clone", "-q", "--depth=1", "--no-single-branch", f"file://{world.repo}", str(world.folder / "clone"))
    os.chdir(world.folder / "clone")


@pytest.mark.parametrize(
    ("code", "prepare", "args"),
    [
        ("not_a_repo", lambda world: os.chdir(world.home), []),
        ("empty_diff", lambda world: world.git("switch", "-q", "main"), []),
        ("empty_diff", None, ["--scope", "working-tree"]),
        ("shallow_clone_no_base", shallow, ["--base", "origin/main"]),
        ("no_base", None, ["--base", "--output=x"]),
        ("no_base", lambda world: world.git("branch", "-qm", "main", "stable"), []),
        ("reject_without_prior", None, ["--reject", "2,5"]),
        ("no_forge", None, ["--pr", "3"]),
        ("no_such_task", None, ["--task", "3"]),
        ("usage", None, ["--reject", "two"]),
        ("usage", None, ["--lens", "rose-tinted"]),
        ("usage", None, ["--base", "main", "--pr", "3"]),
        ("usage", None, ["--out", "greeting.txt/x"]),
        ("usage", None, ["x" * 40_000]),
    ],
)
def test_an_error_has_its_code_and_no_verdict_and_costs_nothing(author, code, prepare, args):
    if prepare:
        prepare(author)

    result = author.do("review", *args, code=2)

    assert (result["verdict"], result["error"]["code"], result["findings"], author.calls()) == (None, code, [], [])
