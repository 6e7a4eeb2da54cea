"""Plain SQL on the store, for code that must not load SQLAlchemy."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

Query = Callable[[str, Mapping[str, object]], Iterable[Sequence[Any]]]
"""Runs a statement whose values are written as `:name`, and returns its rows."""
Querying = Callable[[], AbstractContextManager[Query]]
"""Begins a transaction that only reads."""
