"""Conditions that select rows."""

from sqlalchemy import ColumnElement, Table, and_

from orchestrator.domain.subjects import SubjectId, subject_key


def rows_of(table: Table, subject_id: SubjectId, **columns: object) -> ColumnElement[bool]:
    wanted = (table.c[name] == value for name, value in columns.items())
    return and_(table.c.subject == subject_key(subject_id), *wanted)
