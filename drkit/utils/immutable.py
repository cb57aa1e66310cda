"""Read-only views of results."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np


def make_read_only(value: Any) -> Any:
    """Return a read-only view of an array or a mapping, or the Python value of a NumPy scalar."""
    if isinstance(value, np.ndarray):
        view = value.view()
        view.setflags(write=False)
        return view
    if isinstance(value, Mapping):
        return FrozenMapping(value)
    return value.item() if isinstance(value, np.generic) else value


class FrozenMapping(Mapping[str, Any]):
    """A read-only mapping that, unlike ``MappingProxyType``, scikit-learn and joblib can pickle."""

    def __init__(self, items: Mapping[str, Any]) -> None:
        self._items = {key: make_read_only(value) for key, value in items.items()}

    def __getitem__(self, key: str) -> Any:
        return self._items[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return type(self), (self._items,)
