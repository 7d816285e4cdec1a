"""The sort by columns, merging, searching and the string sort."""

import numpy as np
import pytest
from oracles import same

import lanewise as lw


def floats_with_ties(rng, count):
    return rng.choice([-np.inf, -1.5, -0.0, 0.0, 2, np.nan, *rng.normal(size=50)], count)


def test_columns(kind, rng):
    count = 5000
    keys = (
        rng.integers(-3, 3, count).astype(np.int8),
        floats_with_ties(rng, count).astype(np.float32),
        rng.integers(0, 4, count),
    )
    values = rng.integers(0, 99, (count, 3), np.int16)
    order = np.lexsort((keys[2], -keys[1], keys[0]))
    descending = [False, True, False]
    same(kind.run(lw.argsort_columns, keys, descending), order)
    found = kind.run(lw.sort_columns, keys, values, descending)
    for column, given in zip(found, (*keys, values), strict=True):
        same(column, given[order])
    same(kind.run(lw.argsort_columns, keys[::2], True), np.lexsort((-keys[2], -keys[0])))


def test_merge(kind, rng):
    a, b = np.sort(floats_with_ties(rng, 3000)), np.sort(floats_with_ties(rng, 9000))
    joined = np.concatenate([a, b])
    order = joined.argsort(stable=True)
    keys, values = kind.run(lw.merge, a, b, (np.arange(3000), np.arange(3000, 12000)))
    same(keys, joined[order])
    same(values, order)
    a, b = np.array([5, 3]), np.array([9, 3, 1])
    same(kind.run(lw.merge, a, b, descending=True), np.array([9, 5, 3, 3, 1]))
    with pytest.raises(ValueError, match="not sorted"):
        kind.run(lw.merge, a, b)


@pytest.mark.parametrize("side", ["left", "right"])
def test_search(kind, rng, side):
    keys = np.sort(floats_with_ties(rng, 3000))
    queries = np.concatenate([keys[::3], floats_with_ties(rng, 1000)]).reshape(40, 50)
    expected = np.searchsorted(keys, queries, side)
    same(kind.run(lw.search_sorted, keys, queries, side == "right"), expected)
    same(kind.run(lw.search_sorted, -keys, -queries, side == "right", True), expected)


def sorted_places(strings, descending=False):
    places = sorted(range(len(strings)), key=strings.__getitem__, reverse=descending)
    return np.array(places, np.int64)


@pytest.mark.parametrize("offset_type", [np.int32, np.int64])
def test_strings(kind, rng, offset_type):
    strings = [bytes(rng.choice([0, 97, 255], n).tolist()) for n in rng.integers(0, 12, 2000)]
    offsets = np.cumsum([0, *map(len, strings)]).astype(offset_type)
    data = np.frombuffer(b"".join(strings), np.uint8)
    same(kind.run(lw.argsort_strings, data, offsets), sorted_places(strings))
    same(kind.run(lw.argsort_strings, data, offsets, True), sorted_places(strings, True))
    ended = [data[start:].tobytes().partition(b"\0")[0] for start in offsets]
    same(kind.run(lw.argsort_strings, data, offsets, terminator=0), sorted_places(ended))
    with pytest.raises(ValueError, match="offsets"):
        kind.run(lw.argsort_strings, data, offsets[::-1].copy())


@pytest.mark.parametrize("name", ["numpy-cpu", "numpy-cuda"])
def test_lists_of_strings(kind_named, name):
    options = kind_named(name).options
    same(lw.argsort_strings([b"b", b"a", b"b", b"", b"a"], **options), np.array([3, 1, 4, 0, 2]))
    words = ["é", "z", "", "\U0001f600", "\uffff", "e\0", "e"]
    for strings in [words, np.array(words[:5]), np.array([b"b", b"a"]), [], [b"", b""]]:
        same(lw.argsort_strings(strings, **options), sorted_places(strings))
    same(lw.argsort_strings(b"baba", [0, 1, 2, 3, 3, 4], **options), np.array([3, 1, 4, 0, 2]))


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("swapped", [0, 1, 1024, 2999])
def test_strings_nearly_in_order(descending, swapped):
    strings = sorted((b"%d" % i for i in range(3000)), reverse=descending)
    strings.insert(max(swapped - 1, 0), strings.pop(swapped))
    same(lw.argsort_strings(strings, None, descending), sorted_places(strings, descending))


def test_real_lines(real_data):
    for name in ["urls.10K", "world192.txt", "silesia-xml-2M"]:
        lines = (real_data / "text" / name).read_bytes().split(b"\n")
        same(lw.argsort_strings(lines), sorted_places(lines))


X = np.arange(3)


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (TypeError, "keys: must be a tuple", lambda: lw.argsort_columns(X)),
        (ValueError, "keys: must be 1 to 16", lambda: lw.sort_columns([])),
        (ValueError, "keys: must be 1 to 16", lambda: lw.sort_columns([X] * 17)),
        (ValueError, "keys: has shape", lambda: lw.sort_columns([X, X[1:]])),
        (ValueError, "keys: must have one dim", lambda: lw.sort_columns([1, 2])),
        (TypeError, "keys: must hold", lambda: lw.sort_columns([X, None])),
        (ValueError, "descending", lambda: lw.argsort_columns([X, X], [True])),
        (ValueError, "values: has 24 bytes", lambda: lw.sort_columns([X], np.eye(3))),
        (TypeError, "b: must hold int64", lambda: lw.merge(X, X / 2)),
        (TypeError, "values: must be a tuple", lambda: lw.merge(X, X, X)),
        (TypeError, "values: must hold", lambda: lw.merge(X, X, (X, X / 2))),
        (ValueError, "values: has shape", lambda: lw.merge(X, X, (X, np.stack([X, X], 1)))),
        (TypeError, "queries: must hold int64", lambda: lw.search_sorted(X, 1.5)),
        (TypeError, "queries: must hold uint8", lambda: lw.search_sorted(np.uint8([1]), [-1])),
        (TypeError, "queries: must hold float32", lambda: lw.search_sorted(np.float32([1]), 1e99)),
        (TypeError, "right", lambda: lw.search_sorted(X, X, "right")),
        (TypeError, "data: without offsets", lambda: lw.argsort_strings([b"a", "a"])),
        (TypeError, "data: ", lambda: lw.argsort_strings(3)),
        (ValueError, "data: .*surrogate", lambda: lw.argsort_strings(["\ud800"])),
        (TypeError, "offsets", lambda: lw.argsort_strings(b"ab")),
        (TypeError, "data: must be bytes", lambda: lw.argsort_strings(X, [0, 1])),
        (ValueError, "offsets", lambda: lw.argsort_strings(b"ab", [])),
        (ValueError, "offsets", lambda: lw.argsort_strings(b"ab", [0, 3])),
        (ValueError, "terminator", lambda: lw.argsort_strings(b"ab", [0], terminator=256)),
    ],
)
def test_refusals(error, words, call):
    with pytest.raises(error, match=words):
        call()


def test_plain_numbers_take_the_keys_type():
    keys = np.float32([0.1, 0.7, 2])
    assert lw.search_sorted(keys, [0.1, 0.7, 3]).tolist() == [0, 1, 3]
    assert lw.search_sorted(np.uint8([1, 5]), 5.0) == 1
    assert lw.search_sorted(np.int16([1, 5]), []).size == 0
    merged = lw.merge(np.int16([1, 5]), [2])
    assert merged.dtype == np.int16
    assert merged.tolist() == [1, 2, 5]
    assert lw.multisplit(keys, "splitters", 2, splitters=[0.7])[1].tolist() == [0, 1, 3]
