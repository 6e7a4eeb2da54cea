"""A decorator for classes that only hold what they were given, and do work with it."""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True)
def service(cls: type[T]) -> type[T]:
    """A dataclass with only `__init__`, which takes a fifth as long to define. mypy keeps its fields read-only."""
    cls.__doc__ = cls.__doc__ or cls.__name__  # Otherwise `dataclass` inspects the signature to write one.
    return dataclass(eq=False, repr=False)(cls)
