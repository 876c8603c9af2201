"""A cached property whose value compiled code may hold the address of."""

from collections.abc import Callable
from typing import Any


class lazy[T]:
    """As `functools.cached_property`, but threads that compute it at once all get the one value that is kept."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute, self.name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        return instance.__dict__.setdefault(self.name, self.compute(instance))
