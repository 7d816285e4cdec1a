"""Reductions, scans, moves, histograms and whole sorts."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from races import TOP, Input, NumPy, Race

import lanewise as lw

BINS = 256


def race_sum(data: Input) -> Race:
    x = data.elements
    return Race(x, lambda: lw.reduce(x), lambda: x.sum(), lambda: data.widest(x).sum(), 1e-5)


def race_max(data: Input) -> Race:
    x = data.elements
    return Race(x, lambda: lw.reduce(x, "max"), lambda: x.max())


def race_minmax(data: Input) -> Race:
    x = data.elements
    theirs = (lambda: x.aminmax()) if data.on_gpu else lambda: (x.min(), x.max())
    return Race(x, lambda: lw.minmax(x), theirs)


def race_argmin(data: Input) -> Race:
    x = data.elements
    return Race(x, lambda: lw.argmin(x), lambda: x.argmin())


def race_axis_sum(axis: int, length: int, data: Input) -> Race | None:
    x = data.rows(length)
    race = Race(
        x, lambda: lw.reduce(x, "sum", axis), lambda: x.sum(axis), lambda: data.widest(x).sum(axis)
    )
    race.tolerance = 1e-5
    return race if len(x) else None


def race_axis_argmin(axis: int, length: int, data: Input) -> Race | None:
    x = data.rows(length)
    return Race(x, lambda: lw.argmin(x, axis), lambda: x.argmin(axis)) if len(x) else None


def race_scan(data: Input) -> Race:
    x = data.elements
    return Race(x, lambda: lw.scan(x), lambda: x.cumsum(0), lambda: data.widest(x).cumsum(0), 1e-3)


def race_axis_scan(axis: int, length: int, data: Input) -> Race | None:
    x = data.rows(length)
    race = Race(
        x,
        lambda: lw.scan(x, axis=axis),
        lambda: x.cumsum(axis),
        lambda: data.widest(x).cumsum(axis),
        1e-3,
    )
    return race if len(x) else None


def race_compact(data: Input) -> Race:
    x, mask = data.elements, data.floats >= 0.5
    theirs = (lambda: x.masked_select(mask)) if data.on_gpu else lambda: x.compress(mask)
    return Race(x, lambda: lw.compact(x, mask), theirs)


def race_count_nonzero(data: Input) -> Race:
    mask = data.floats >= 0.5
    count = data.peer.xp.count_nonzero
    return Race(mask, lambda: lw.count_nonzero(mask), lambda: count(mask))


def race_fill(data: Input) -> Race:
    x, y = data.floats * 1, data.floats * 1
    fill = y.fill_ if data.on_gpu else y.fill
    return Race(x, lambda: lw.fill(x, 1.5), lambda: fill(1.5), lambda: x * 0 + 1.5)


def race_copy(data: Input) -> Race:
    x = data.floats
    return Race(x, lambda: lw.copy(x), (lambda: x.clone()) if data.on_gpu else lambda: x.copy())


def race_gather(data: Input) -> Race:
    x = data.elements
    indices = data.draws // (TOP // len(x) + 1)
    return Race(x, lambda: lw.gather(x, indices), lambda: x.take(indices))


def race_scatter(data: Input) -> Race:
    x = data.floats
    indices = lw.argsort(data.draws)
    ours, theirs = x * 0, x * 0

    def assign() -> Any:
        if data.on_gpu:
            return theirs.scatter_(0, indices, x)
        theirs[indices] = x
        return theirs

    return Race(x, lambda: lw.scatter(x, indices, ours, unique=True), assign)


def race_histogram(data: Input) -> Race:
    x = data.floats
    return Race(
        x,
        lambda: lw.histogram(x, BINS, (0, 1)),
        (lambda: x.histc(BINS, 0, 1)) if data.on_gpu else lambda: np.histogram(x, BINS, (0, 1)),
        lambda: data.peer.xp.bincount(data.draws >> 55, minlength=BINS),
    )


def race_bincount(data: Input) -> Race:
    x = data.numbers("uint8")
    bincount = data.peer.xp.bincount
    return Race(x, lambda: lw.bincount(x, BINS), lambda: bincount(x, minlength=BINS))


def race_sort(dtype: str | None, data: Input) -> Race:
    x = data.numbers(dtype or data.dtype)
    theirs = (lambda: x.sort().values) if data.on_gpu else lambda: np.sort(x)
    return Race(x, lambda: lw.sort(x), theirs)


def race_sort_pairs(data: Input) -> Race:
    x, values = data.numbers(data.peer.key32), data.peer.random(len(data.draws))
    values = data.peer.convert(values, data.peer.key32)

    def theirs(**options: bool) -> Any:
        if data.on_gpu:
            keys, order = x.sort(**options)
            return keys, values.take(order)
        order = x.argsort(**options)
        return x.take(order), values.take(order)

    return Race(x, lambda: lw.sort(x, values), theirs, lambda: theirs(stable=True))


def race_argsort(dtype: str | None, data: Input) -> Race:
    x = data.numbers(dtype or data.dtype)
    return Race(x, lambda: lw.argsort(x), lambda: x.argsort(), lambda: x.argsort(stable=True))


def cases_for(peer: NumPy) -> dict[str, Callable[[Input], Race | None]]:
    def short(dtype: str) -> str:
        return f"{dtype[0]}{8 * np.dtype(dtype).itemsize}"

    def along(name: str, race: Any, rows: list[int], columns: list[int]) -> dict[str, Any]:
        return {
            **{f"{name}-rows-{n}": functools.partial(race, 1, n) for n in rows},
            **{f"{name}-columns-{n}": functools.partial(race, 0, n) for n in columns},
        }

    sorted_types = ["int16", peer.key32, peer.key64, "float64"]
    return {
        "sum": race_sum,
        **along("sum", race_axis_sum, [3, 100], [3, 1000]),
        "max": race_max,
        "minmax": race_minmax,
        "argmin": race_argmin,
        **along("argmin", race_axis_argmin, [8, 64, 1024], [3, 1000]),
        "scan": race_scan,
        **along("scan", race_axis_scan, [10], [1000] if peer.device == "cuda" else [3, 1000]),
        "compact": race_compact,
        "count-nonzero": race_count_nonzero,
        "fill": race_fill,
        "copy": race_copy,
        "gather": race_gather,
        "scatter": race_scatter,
        "histogram": race_histogram,
        "bincount-u8": race_bincount,
        "sort": functools.partial(race_sort, None),
        **{f"sort-{short(dtype)}": functools.partial(race_sort, dtype) for dtype in sorted_types},
        f"sort-pairs-{short(peer.key32)}": race_sort_pairs,
        "argsort": functools.partial(race_argsort, None),
        f"argsort-{short(peer.key32)}": functools.partial(race_argsort, peer.key32),
    }
