"""Sorts of rows, top-k and multisplit."""

import functools
from collections.abc import Callable

import numpy as np
from races import Input, Race
from tables import count_label

import lanewise as lw


def race_row_sort(length: int, data: Input) -> Race | None:
    x = data.rows(length)
    theirs = (lambda: x.sort().values) if data.on_gpu else lambda: np.sort(x)
    return Race(x, lambda: lw.sort(x), theirs) if len(x) else None


def race_row_argsort(length: int, data: Input) -> Race | None:
    x = data.rows(length)
    race = Race(x, lambda: lw.argsort(x), lambda: x.argsort(), lambda: x.argsort(stable=True))
    return race if len(x) else None


def race_top_k(k: int, length: int, data: Input) -> Race | None:
    """NumPy is excused from ordering the k, and from gathering their values."""
    x = data.rows(length)
    race = Race(
        x,
        lambda: lw.top_k(x, k, largest=False)[1],
        (lambda: x.topk(k, largest=False)) if data.on_gpu else lambda: x.argpartition(k - 1),
        lambda: x.argsort(stable=True)[:, :k],
    )
    return race if len(x) else None


def race_multisplit(data: Input) -> Race:
    x, ids = data.floats, data.peer.convert(data.draws >> 58, "uint8")
    return Race(x, lambda: lw.multisplit(x, ids, 32)[0], lambda: x.take(ids.argsort(stable=True)))


CASES: dict[str, Callable[[Input], Race | None]] = {
    **{f"sort-rows-{n}": functools.partial(race_row_sort, n) for n in (8, 64, 1024, 10000)},
    **{f"argsort-rows-{n}": functools.partial(race_row_argsort, n) for n in (8, 64, 1024)},
    **{
        f"top-{k}-of-{count_label(n)}": functools.partial(race_top_k, k, n)
        for k, n in ((4, 64), (10, 1024), (1000, 10000), (50, 50000), (100, 1 << 20))
    },
    "multisplit-32": race_multisplit,
}
