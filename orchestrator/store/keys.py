"""How rows name the task that they belong to."""

from sqlalchemy import ColumnElement, Table, and_


def subject(task_id: int) -> str:
    return f"task-{task_id}"


def rows_of(table: Table, task_id: int, **columns: object) -> ColumnElement[bool]:
    return and_(table.c.subject == subject(task_id), *(table.c[name] == value for name, value in columns.items()))
