"""The order in which queued tasks start: by priority, and then by age."""

from collections.abc import Sequence
from typing import NamedTuple


class Place(NamedTuple):
    task: int
    priority: int


def rank(place: Place) -> tuple[int, int]:
    """The lowest starts first."""
    return -place.priority, place.task


def move(queue: Sequence[Place], moved: Place, before: Place) -> list[Place]:
    """The new priorities that put `moved` just ahead of `before`, and leave the others in their order.

    Age breaks a tie, so there may be no room between two tasks. Those ahead are then raised too, as far as need be.
    """
    ahead = sorted((place for place in queue if place != moved and rank(place) < rank(before)), key=rank)
    follower = Place(moved.task, _just_ahead(moved, before))
    changed = [follower] if follower != moved else []
    for place in reversed(ahead):
        if rank(place) < rank(follower):
            break
        follower = Place(place.task, _just_ahead(place, follower))
        changed.append(follower)
    return changed


def _just_ahead(place: Place, follower: Place) -> int:
    return follower.priority + (place.task > follower.task)
