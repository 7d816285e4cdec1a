"""Hash tables beside pandas, and runs beside the array library. pandas may be absent."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from linear_races import installed
from races import Input, Race

import lanewise as lw


def race_map(dtype: str, data: Input) -> Race | None:
    """Build a table and find every key. pandas needs keys that are distinct."""
    pandas = installed("pandas")
    if data.on_gpu or not pandas:
        return None
    keys = pandas.unique(data.numbers(dtype))
    values = np.arange(len(keys))
    queries = np.random.default_rng(1).permutation(keys)
    return Race(
        keys,
        lambda: lw.HashMap(keys, values).find(queries)[0],
        lambda: pandas.Index(keys, copy=False).get_indexer(queries),
        peer="pandas",
    )


def race_factorize(data: Input) -> Race | None:
    """PyTorch numbers keys in ascending order, so ours are checked through the keys."""
    keys = data.draws
    if data.on_gpu:

        def expected() -> Any:
            ids, distinct = lw.factorize(keys)
            same = len(distinct) == len(keys.unique()) and bool((distinct[ids] == keys).all())
            return ids if same else ids + 1

        theirs = functools.partial(keys.unique, return_inverse=True)
        return Race(keys, lambda: lw.factorize(keys)[0], theirs, expected)
    pandas = installed("pandas")
    if not pandas:
        return None
    return Race(keys, lambda: lw.factorize(keys), lambda: pandas.factorize(keys), peer="pandas")


def race_unique(data: Input) -> Race:
    x = data.numbers(data.peer.key32)
    unique = data.peer.xp.unique
    return Race(x, lambda: lw.unique(x, return_counts=True), lambda: unique(x, return_counts=True))


def keys_in_runs(data: Input) -> Any:
    """Runs of 16 on average."""
    heads = data.peer.random(len(data.draws)) % 16 == 0
    return data.peer.convert(heads.cumsum(0), data.peer.key32)


def starts_of(keys: Any) -> Any:
    return np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))


def race_run_lengths(data: Input) -> Race:
    keys = keys_in_runs(data)

    def theirs() -> Any:
        if data.on_gpu:
            return keys.unique_consecutive(return_counts=True)
        starts = starts_of(keys)
        return keys.take(starts), np.diff(starts, append=len(keys))

    return Race(keys, lambda: lw.run_lengths(keys), theirs)


def race_reduce_by_key(data: Input) -> Race:
    keys, values = keys_in_runs(data), data.floats

    def theirs() -> Any:
        if data.on_gpu:
            distinct, runs = keys.unique_consecutive(return_inverse=True)
            return distinct, values.new_zeros(len(distinct)).index_add_(0, runs, values)
        starts = starts_of(keys)
        return keys.take(starts), np.add.reduceat(values, starts)

    return Race(keys, lambda: lw.reduce_by_key(keys, values), theirs, tolerance=1e-4)


CASES: dict[str, Callable[[Input], Race | None]] = {
    "hash-map-u32": functools.partial(race_map, "uint32"),
    "hash-map-i64": functools.partial(race_map, "int64"),
    "hash-ids-i64": race_factorize,
    "unique-counts": race_unique,
    "run-lengths-16": race_run_lengths,
    "by-key-16": race_reduce_by_key,
}
