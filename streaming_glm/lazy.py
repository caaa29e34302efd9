"""`functools.cached_property` without its lock, which before Python 3.12 all instances share."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class lazy(Generic[T]):
    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute, self.name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __set_name__(self, kind: Any, name: str) -> None:
        # A copy, since another thread may add a value while the object is being pickled.
        kind.__getstate__ = lambda owner: vars(owner).copy()

    def __get__(self, owner: Any, kind: type | None = None) -> T:
        if owner is None:
            return self  # type: ignore[return-value]
        value = owner.__dict__[self.name] = self.compute(owner)
        return value
