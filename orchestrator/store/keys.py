"""How rows name the task that they belong to."""

from sqlalchemy import ColumnElement, Table, and_


def subject(task_id: int) -> str:
    """A negative id is that of a review that belongs to no task."""
    return f"task-{task_id}" if task_id >= 0 else f"review-{-task_id}"


def rows_of(table: Table, task_id: int, **columns: object) -> ColumnElement[bool]:
    return and_(table.c.subject == subject(task_id), *(table.c[name] == value for name, value in columns.items()))
