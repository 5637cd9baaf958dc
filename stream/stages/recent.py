"""Memory of the latest passages, which does not grow on a line that runs for years."""

from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

_SIZE = 20_000


class Recent(dict[Key, Value]):
    """A dict that forgets its oldest key when it is full."""

    def __setitem__(self, key: Key, value: Value) -> None:
        super().__setitem__(key, value)
        if len(self) > _SIZE:
            del self[next(iter(self))]
