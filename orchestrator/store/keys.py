"""Conditions that select rows."""

from sqlalchemy import Column, ColumnElement, Table, and_, or_

from orchestrator.domain.subjects import SubjectId, subject_key


def rows_of(table: Table, subject_id: SubjectId, **columns: object) -> ColumnElement[bool]:
    wanted = (table.c[name] == value for name, value in columns.items())
    return and_(table.c.subject == subject_key(subject_id), *wanted)


def is_one_of(column: Column[str], *values: str) -> ColumnElement[bool]:
    """For a statement that is built once. With `in_`, SQLAlchemy would write its text again at each use."""
    return or_(*(column == value for value in values))
