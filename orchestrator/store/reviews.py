"""Standalone reviews. Each target has one subject, which every review of that target continues."""

from itertools import islice

from sqlalchemy import Select, func, select

from orchestrator import clock
from orchestrator.domain.specs import TaskSpec
from orchestrator.domain.standalone import ReviewTarget, StandaloneReview
from orchestrator.domain.subjects import ReviewId, subject_key
from orchestrator.store.database import Database
from orchestrator.store.tables import artifacts, subjects

_REVIEWS = select(subjects.c.document).where(subjects.c.kind == "review")


class Reviews:
    def __init__(self, database: Database) -> None:
        self.database = database

    def begin(self, target: ReviewTarget) -> StandaloneReview:
        with self.database.writing() as connection:
            if known := connection.scalar(_REVIEWS.where(subjects.c.origin == _origin(target))):
                return StandaloneReview.model_validate_json(known)
            highest = connection.scalar(select(func.max(subjects.c.number)).where(subjects.c.kind == "review"))
            number = (highest or 0) + 1
            spec = TaskSpec(title=target.name, text="", criteria=())
            review = StandaloneReview(
                id=ReviewId(number=number), spec=spec, base_branch="base", target=target, phase="done"
            )
            row = {"key": subject_key(review.id), "kind": "review", "number": number, "origin": _origin(target)}
            empty = {"status": review.status, "has_work": False, "last_event": 0, "last_hash": ""}
            connection.execute(
                subjects.insert().values(document=review.model_dump_json(), updated_at=clock.now(), **row, **empty)
            )
        return review

    def get(self, review_id: ReviewId) -> StandaloneReview:
        return self._read(_REVIEWS.where(subjects.c.number == review_id.number))[0]

    def of(self, target: ReviewTarget) -> StandaloneReview | None:
        return next(iter(self._read(_REVIEWS.where(subjects.c.origin == _origin(target)))), None)

    def latest(self, most: int = 50) -> list[StandaloneReview]:
        """`eval` cases and the runs of `doctor` are left out, because they are no reviews of this repository."""
        query = _REVIEWS.order_by(subjects.c.updated_at.desc())
        with self.database.reading() as connection, connection.scalars(query) as documents:
            reviews = map(StandaloneReview.model_validate_json, documents)
            return list(islice((review for review in reviews if review.target.scope not in ("case", "doctor")), most))

    def artifacts(self, name: str) -> list[bytes]:
        """The artifact of this name, from every review that has one."""
        reviews = select(subjects.c.key).where(subjects.c.kind == "review")
        query = select(artifacts.c.content).where(artifacts.c.subject.in_(reviews), artifacts.c.name == name)
        with self.database.reading() as connection:
            return [bytes(content) for content in connection.scalars(query.order_by(artifacts.c.subject))]

    def _read(self, query: Select[str]) -> list[StandaloneReview]:
        with self.database.reading() as connection:
            return [StandaloneReview.model_validate_json(document) for document in connection.scalars(query)]


def _origin(target: ReviewTarget) -> str:
    return f"review of {target.name}"
