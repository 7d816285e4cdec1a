"""Hash tables that work on whole arrays."""

import functools
import threading
from typing import Any, NoReturn, SupportsFloat, SupportsIndex

from lanewise import _native

_LOAD = 0.6


class _Table:
    def __init__(self, keys: Any, load: float, seed: int, **contents: Any) -> None:
        self._table, self._like = _native._table_create(keys, load, seed, **contents)
        # The extension lets go of the GIL, and a table must not change while it is searched.
        self._lock = threading.RLock()

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled; build another")

    def __len__(self) -> int:
        with self._lock:
            return _native._table_describe(self._table)[0]

    @property
    def nbytes(self) -> int:
        """The memory that the table holds on its device."""
        with self._lock:
            return _native._table_describe(self._table)[1]


def _given(values: Any) -> Any:
    if values is None:
        raise TypeError("values: must be an array, not None")
    return values


class HashMap(_Table):
    """A map from integers to numbers of 32 or 64 bits. Where a key repeats, the last value wins.

    It lives on the device of its first arrays and has their types, with narrower keys widened to
    int64. Later arrays are converted, and an integer that does not fit raises ValueError. `load`,
    from 0.05 to 0.95, is the greatest share of slots in use: lower is faster, and higher smaller.
    `seed` chooses the hash function and changes no result.
    """

    def __init__(
        self, keys: Any, values: Any, *, load: float = _LOAD, seed: int = 0, device: object = None
    ) -> None:
        super().__init__(keys, load, seed, values=_given(values), device=device)

    def find(self, queries: Any, missing: SupportsIndex | SupportsFloat = 0) -> tuple[Any, Any]:
        """Return (values, found) in the queries' shape. An absent key's value is `missing`."""
        with self._lock:
            values, found = _native._table_find(self._table, queries, missing)
        return values, found

    def insert(self, keys: Any, values: Any) -> None:
        """Add keys or replace their values. The map grows as needed."""
        with self._lock:
            _native._table_insert(self._table, keys, values)

    def erase(self, keys: Any) -> None:
        """Remove those of the keys that are present. The memory is kept."""
        with self._lock:
            _native._table_erase(self._table, keys)

    def reserve(self, count: SupportsIndex) -> None:
        """Grow or shrink to fit `count` keys, or those held if they are more."""
        with self._lock:
            _native._table_reserve(self._table, count)


class IdTable(_Table):
    """Numbers distinct integers 0, 1, 2... in order of first appearance. See HashMap."""

    def __init__(
        self, keys: Any, *, load: float = _LOAD, seed: int = 0, device: object = None
    ) -> None:
        super().__init__(keys, load, seed, device=device)
        self.insert(keys)

    def insert(self, keys: Any) -> Any:
        """Number the keys that are new, and return every key's int64 id."""
        with self._lock:
            return _native._table_insert(self._table, keys)

    def find(self, queries: Any) -> Any:
        """Return each query's id, or -1."""
        with self._lock:
            return _native._table_find(self._table, queries)

    def keys(self) -> Any:
        """Return the distinct keys in order of id."""
        with self._lock:
            return _native._table_contents(self._table, self._like)


def factorize(keys: Any, *, device: object = None) -> tuple[Any, Any]:
    """Return (ids, distinct), with distinct[ids] == keys and distinct in order of appearance."""
    table, like = _native._table_create(keys, _LOAD, 0, device=device)
    return _native._table_insert(table, keys), _native._table_contents(table, like)


class MultiMap(_Table):
    """A map from integers to all the numbers given for them. It never changes. See HashMap."""

    def __init__(
        self, keys: Any, values: Any, *, load: float = _LOAD, seed: int = 0, device: object = None
    ) -> None:
        super().__init__(keys, load, seed, values=_given(values), repeats=True, device=device)

    @functools.cached_property
    def values(self) -> Any:
        """A copy of all the values: by ascending key, and then in the order given."""
        return _native._table_contents(self._table, self._like)

    def find(self, queries: Any) -> tuple[Any, Any]:
        """Return (starts, lengths) of each query's part of `values`. Both are 0 if it is absent."""
        starts, lengths = _native._table_find(self._table, queries)
        return starts, lengths
