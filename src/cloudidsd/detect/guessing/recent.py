"""A dict that forgets what was kept longest ago."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import TypeVar

_Value = TypeVar("_Value")


class Recent(OrderedDict[Hashable, _Value]):
    def __init__(self, capacity: int) -> None:
        super().__init__()
        self._capacity = capacity

    def keep(self, key: Hashable, value: _Value) -> _Value:
        self[key] = value
        self.move_to_end(key)
        if len(self) > self._capacity:
            self.popitem(last=False)
        return value
