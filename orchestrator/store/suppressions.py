"""The repository's standing rules. They are one subject, so its log says who made and removed each."""

from sqlalchemy import Connection

from orchestrator.domain.suppressions import RuleMade, RuleRemoved, Suppression, SuppressionList
from orchestrator.store import audit, rows
from orchestrator.store.database import Database
from orchestrator.store.tables import subjects

_SUBJECT = "rules"


class Suppressions:
    def __init__(self, database: Database) -> None:
        self.database = database

    def all(self) -> tuple[Suppression, ...]:
        with self.database.reading() as connection:
            return _read(connection).rules

    def make(self, draft: Suppression) -> Suppression:
        """Store the rule under a new id. If its finding already has a rule, return that one instead."""
        with self.database.writing() as connection:
            stored = _read(connection)
            for rule in stored.rules:
                if (rule.task, rule.finding) == (draft.task, draft.finding):
                    return rule
            rule = draft.but(id=f"R{stored.made + 1}")
            stored = SuppressionList(rules=(*stored.rules, rule), made=stored.made + 1)
            audit.append_to_only(connection, _SUBJECT, RuleMade(actor=rule.by, rule=rule), stored.model_dump_json())
        return rule

    def remove(self, name: str, actor: str) -> Suppression | None:
        with self.database.writing() as connection:
            stored = _read(connection)
            if found := next((rule for rule in stored.rules if rule.id == name), None):
                stored = stored.but(rules=tuple(rule for rule in stored.rules if rule is not found))
                audit.append_to_only(connection, _SUBJECT, RuleRemoved(actor=actor, id=name), stored.model_dump_json())
        return found


def _read(connection: Connection) -> SuppressionList:
    return SuppressionList.model_validate_json(rows.value(connection, subjects.c.document, key=_SUBJECT) or "{}")
