"""`approve` with several tasks."""


def test_several_tasks_merge_in_the_order_given_and_a_refusal_keeps_no_other_back(backlog):
    backlog.add(3)
    backlog.serve_until_idle()
    backlog.add()
    heads = [task["head"] for task in backlog.do("status")["tasks"]]

    assert backlog.do("approve", 1, 9, code=2)["error"]["code"] == "no_such_task"
    assert backlog.do("approve", 1, 2, "--head", heads[0], code=2)["error"]["code"] == "usage"
    swapped = backlog.do("approve", 1, 2, "--head", heads[1], "--head", heads[0], code=1)
    assert [entry["code"] for entry in swapped["refused"]] == ["stale_head", "stale_head"]
    assert backlog.waits() == ["approval", "approval", "approval", "queued"]

    done = backlog.do("approve", 3, 4, 1, 3, code=1)
    assert [(task["id"], task["status"]) for task in done["tasks"]] == [(3, "done"), (4, "queued"), (1, "done")]
    assert [(entry["id"], entry["code"]) for entry in done["refused"]] == [(4, "not_applicable")]
    assert backlog.git("log", "-2", "--format=", "--name-only").split() == ["task-1.txt", "task-3.txt"]
    assert "Merged into main" in backlog.flow("approve", 2, 2).out
