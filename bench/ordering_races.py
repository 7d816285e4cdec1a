"""The sort by columns, merging, searching and the string sort."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from races import TOP, Input, Race

import lanewise as lw


def race_columns(dtypes: tuple[str, ...], data: Input) -> Race:
    """The first column has about 16 rows for each value, so the second matters."""
    count = len(data.draws)
    first = data.peer.convert(data.draws // (TOP // (count // 16 + 1)), dtypes[0])
    keys = (first, *(Input(data.peer, data.peer.random(count)).numbers(t) for t in dtypes[1:]))

    def chained() -> Any:
        order = keys[-1].argsort(stable=True)
        for key in keys[-2::-1]:
            order = order.take(key.take(order).argsort(stable=True))
        return order

    theirs = chained if data.on_gpu else lambda: np.lexsort(keys[::-1])
    return Race(first, lambda: lw.argsort_columns(keys), theirs)


def race_merge(data: Input) -> Race:
    """Neither peer has a merge. NumPy's stable sort finds the two runs and merges them."""
    x = data.floats
    halves = lw.sort(x[: len(x) // 2]), lw.sort(x[len(x) // 2 :])

    def theirs() -> Any:
        joined = data.peer.xp.concatenate(halves)
        if data.on_gpu:
            return joined.sort().values
        joined.sort(stable=True)
        return joined

    return Race(x, lambda: lw.merge(*halves), theirs)


def race_search(data: Input) -> Race:
    x = data.floats
    keys = lw.sort(x)
    return Race(x, lambda: lw.search_sorted(keys, x), lambda: data.peer.xp.searchsorted(keys, x))


def race_strings(data: Input) -> Race | None:
    """Decimal numbers as text, which NumPy takes padded to one width. PyTorch has no strings."""
    if data.on_gpu or len(data.draws) > 1 << 20:
        return None
    padded = data.draws.astype("S20")
    text, starts = padded.view(np.uint8), np.arange(len(padded)) * padded.itemsize
    return Race(
        text,
        lambda: lw.argsort_strings(text, starts, terminator=0),
        lambda: padded.argsort(stable=True),
    )


CASES: dict[str, Callable[[Input], Race | None]] = {
    "columns-2xi32": functools.partial(race_columns, ("int32", "int32")),
    "columns-i64-f64": functools.partial(race_columns, ("int64", "float64")),
    "merge": race_merge,
    "search": race_search,
    "strings": race_strings,
}
