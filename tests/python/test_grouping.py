"""Segmented sort, top-k and multisplit against NumPy."""

import itertools

import numpy as np
import pytest
from oracles import NUMBERS, same, sample, stable_order

import lanewise as lw

X = np.arange(6, dtype=np.int32)


def segmented_order(keys, offsets, descending=False):
    order = np.arange(len(keys))
    for begin, end in itertools.pairwise(offsets):
        order[begin:end] = begin + stable_order(keys[begin:end], descending)
    return order


def split(keys, ids, count):
    offsets = np.concatenate([[0], np.bincount(ids, minlength=count).cumsum()])
    return keys[np.argsort(ids, kind="stable")], offsets


@pytest.mark.parametrize("dtype", NUMBERS)
def test_every_type(kind, rng, dtype):
    keys, values = sample(rng, dtype, 12000), rng.random((12000, 2), np.float32)
    offsets = np.array([3, 3, 4, 9, 40, 700, 11990])
    order = segmented_order(keys, offsets, descending=True)
    same(kind.run(lw.argsort, keys, True, offsets), order)
    same(kind.run(lw.sort, keys, values, True, offsets), (keys[order], values[order]))
    same(kind.run(lw.sort, keys, offsets=offsets), keys[segmented_order(keys, offsets)])

    rows = keys.reshape(4, 3000)
    for largest in (True, False):
        top = stable_order(rows, largest)[:, :7]
        same(kind.run(lw.top_k, rows, 7, largest), (np.take_along_axis(rows, top, 1), top))

    ids = rng.integers(0, 40, len(keys))
    same(kind.run(lw.multisplit, keys, ids, 40), split(keys, ids, 40))
    same(kind.run(lw.multisplit, keys, ids, 40, values)[1:], split(values, ids, 40))


def test_rows_too_long_for_one_task(kind, rng):
    rows = rng.integers(0, 1000, (2, (1 << 21) + 1), np.int16)
    same(kind.run(lw.argsort, rows), stable_order(rows))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_top_k_along_an_axis(kind, rng, axis):
    x = sample(rng, "float32", (40, 5, 300))
    top = stable_order(x, True, axis).take(range(2), axis)
    same(kind.run(lw.top_k, x, 2, axis=axis), (np.take_along_axis(x, top, axis), top))


def test_top_k_edges(kind):
    x = np.array([np.nan, 0.0, 5, -0.0, 5])
    same(kind.run(lw.top_k, x, 5)[1], [2, 4, 1, 3, 0])
    same(kind.run(lw.top_k, x, 3, largest=False)[1], [1, 3, 2])
    same(kind.run(lw.top_k, x, 0), (x[:0], np.arange(0)))


def test_top_k_of_spaced_rows(rng):
    x = rng.random((9, 500))[:, 100:400]
    same(lw.top_k(x, 4, False)[1], stable_order(x)[:, :4])


@pytest.mark.parametrize("count", [1, 16, 1 << 14])
def test_mappers(kind, rng, count):
    keys = sample(rng, "int32", 5000)
    splitters = np.sort(rng.choice(keys, count - 1))
    for name, options, ids in [
        ("bits", {"begin_bit": 18}, (keys >> 18) % count),
        ("modulo", {}, keys % count),
        ("ranges", {"range": (0, 2**30)}, (keys // (2**30 // count)).clip(0, count - 1)),
        ("splitters", {"splitters": splitters}, splitters.searchsorted(keys, "right")),
    ]:
        same(kind.run(lw.multisplit, keys, name, count, **options), split(keys, ids, count))


def test_empty(kind):
    same(kind.run(lw.multisplit, X[:0], X[:0], 2), (X[:0], [0, 0, 0]))
    same(kind.run(lw.sort, X[::-1], offsets=np.array([0])), X[::-1])
    same(kind.run(lw.top_k, np.zeros((0, 4)), 2)[0], np.zeros((0, 2)))


@pytest.mark.parametrize(
    ("words", "function", "arguments", "options"),
    [
        ("position 5", lw.multisplit, (X, X, 5), {}),
        ("position 0", lw.multisplit, (X, X - 1, 6), {}),
        ("splitters: .*order", lw.multisplit, (X, "splitters", 7), {"splitters": -X}),
        ("offsets: segment 1", lw.sort, (X,), {"offsets": np.array([0, 4, 2])}),
        ("offsets: segment 0", lw.argsort, (X,), {"offsets": np.array([0, 7])}),
    ],
)
def test_bad_data(kind, words, function, arguments, options):
    with pytest.raises(ValueError, match=words):
        kind.run(function, *arguments, **options)


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (ValueError, "k: ", lambda: lw.top_k(X, 7)),
        (ValueError, "k: ", lambda: lw.top_k(X, -1)),
        (ValueError, "x: ", lambda: lw.top_k(3, 1)),
        (ValueError, "keys: .*one dimension", lambda: lw.sort(X.reshape(2, 3), offsets=[0, 2])),
        (ValueError, "keys: .*one dimension", lambda: lw.multisplit(X.reshape(2, 3), "modulo", 2)),
        (ValueError, "count: ", lambda: lw.multisplit(X, "modulo", 0)),
        (ValueError, "buckets: .*'modulo'", lambda: lw.multisplit(X, "hash", 2)),
        (ValueError, "buckets: has shape", lambda: lw.multisplit(X, X[1:], 6)),
        (TypeError, "buckets: .*integers", lambda: lw.multisplit(X, X / 2, 6)),
        (TypeError, "buckets", lambda: lw.multisplit(X, None, 6)),
        (ValueError, "power of two", lambda: lw.multisplit(X, "bits", 6)),
        (ValueError, "integers", lambda: lw.multisplit(X / 2, "modulo", 6)),
        (TypeError, "range: is needed", lambda: lw.multisplit(X, "ranges", 6)),
        (TypeError, "begin_bit: goes only", lambda: lw.multisplit(X, X, 6, begin_bit=1)),
        (ValueError, "splitters: has shape", lambda: lw.multisplit(X, "splitters", 6, splitters=X)),
        (TypeError, "splitters: ", lambda: lw.multisplit(X, "splitters", 7, splitters=X / 2)),
    ],
)
def test_bad_arguments(error, words, call):
    with pytest.raises(error, match=words):
        call()
