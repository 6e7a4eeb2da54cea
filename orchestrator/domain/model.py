"""The base of every stored value."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    """Immutable, and stored as JSON. A field added later needs a default, so that old stores open."""

    model_config = ConfigDict(frozen=True, defer_build=True, cache_strings="keys")

    def but(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        if unknown := changes.keys() - self.__pydantic_fields__.keys():
            raise TypeError(f"{type(self).__name__} has no field {', '.join(sorted(unknown))}")
        return self.model_copy(update=changes)
