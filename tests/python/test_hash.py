"""Hash tables and runs, against dictionaries and NumPy."""

import copy
import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lanewise as lw


def same(found, expected):
    assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize(
    ("key_type", "value_type"),
    [("int32", "float32"), ("int64", "int32"), ("int32", "float64"), ("int64", "int64")],
)
def test_map_follows_a_dictionary(kind, rng, key_type, value_type):
    def draw(count):
        keys = rng.integers(-3000, 3000, count).astype(key_type)
        return keys, rng.integers(-99, 99, count).astype(value_type)

    (keys, values), (more_keys, more_values), (erased, _) = draw(2000), draw(5000), draw(1500)
    table = lw.HashMap(kind.put(keys), kind.put(values), **kind.options)
    table.insert(kind.put(more_keys), kind.put(more_values))
    table.erase(kind.put(erased))
    table.reserve(0)
    pairs = [*zip(keys, values, strict=True), *zip(more_keys, more_values, strict=True)]
    gone = set(erased)
    expected = {key: value for key, value in pairs if key not in gone}
    queries = np.arange(-3000, 3000, dtype=key_type).reshape(100, 60)
    found_values, found = kind.get(table.find(kind.put(queries), missing=-100))
    same(found, np.isin(queries, list(expected)))
    same(found_values.ravel(), np.array([expected.get(q, -100) for q in queries.flat], value_type))
    assert len(table) == len(expected)


def test_no_key_is_reserved():
    table = lw.HashMap(np.uint32([0xFFFFFFFF, 0, 5]), np.uint32([1, 0xFFFFFFFF, 0]))
    values, found = table.find([0xFFFFFFFF, 0, 5, 6])
    same(values, np.uint32([1, 0xFFFFFFFF, 0, 0]))
    assert found.tolist() == [True, True, True, False]
    assert table.find(0) == (0xFFFFFFFF, True)


def test_a_dense_map_is_small(rng):
    keys = rng.permutation(100_000)
    assert lw.HashMap(keys, keys, load=0.95).nbytes <= 1.06 * 2 * keys.nbytes


def test_empty_tables():
    table = lw.HashMap([], [])
    assert not table.find([1])[1].any()
    table.insert([1], [2])
    assert table.find([1])[0].tolist() == [2.0]
    assert lw.IdTable([]).find([3]).tolist() == [-1]
    assert [part.tolist() for part in lw.MultiMap([], []).find([3])] == [[0], [0]]
    assert [len(part) for part in lw.factorize([])] == [0, 0]


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_later_integers_must_fit(dtype):
    limits = np.iinfo(dtype)
    ends = np.array([limits.min, limits.max], dtype)
    table = lw.HashMap(ends, ends)
    for other in ["int8", "int32", "uint32", "int64", "uint64"]:
        for number in {np.iinfo(other).min, np.iinfo(other).max, limits.min - 1, limits.max}:
            if not np.iinfo(other).min <= number <= np.iinfo(other).max:
                continue
            given = np.array([number], other)
            if limits.min <= number <= limits.max:
                assert table.find(given)[1][0] == (number in (limits.min, limits.max))
                continue
            with pytest.raises(ValueError, match="queries: holds a number"):
                table.find(given)
            with pytest.raises(ValueError, match="values: holds a number"):
                table.insert([1], given)


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (TypeError, "keys", lambda: lw.HashMap([1.5], [1])),
        (TypeError, "values", lambda: lw.HashMap([1], None)),
        (TypeError, "values", lambda: lw.HashMap([1], np.int8([1]))),
        (TypeError, "values", lambda: lw.HashMap([1], [1]).insert([1], [1.5])),
        (TypeError, "queries", lambda: lw.IdTable([1]).find([1.0])),
        (ValueError, "values", lambda: lw.MultiMap([1, 2], [1])),
        (ValueError, "load", lambda: lw.HashMap([1], [1], load=1)),
        (ValueError, "missing", lambda: lw.HashMap([1], np.uint32([1])).find([1], -1)),
        (ValueError, "count", lambda: lw.HashMap([1], [1]).reserve(-1)),
        (ValueError, "keys", lambda: lw.reduce_by_key([[1]], [[1]])),
        (ValueError, "values", lambda: lw.reduce_by_key([1, 2], [1])),
        (TypeError, "x", lambda: lw.unique(["a"])),
    ],
)
def test_bad_input(error, words, call):
    with pytest.raises(error, match=f"^{words}:"):
        call()


def test_gpu_queries_of_a_cpu_table_are_refused(kind_named):
    queries = kind_named("torch-cuda").put(np.arange(3))
    with pytest.raises(ValueError, match="GPU"):
        lw.HashMap([1], [1]).find(queries)


def test_ids_follow_first_appearance(kind, rng):
    first, second = rng.integers(0, 900, 1000), rng.integers(0, 2000, 1000)
    order = list(dict.fromkeys([*first, *second]))
    ids = np.full(2000, -1)
    ids[order] = np.arange(len(order))
    table = lw.IdTable(kind.put(first), **kind.options)
    same(kind.get(table.insert(kind.put(second))), ids[second])
    same(kind.get(table.find(kind.put(np.arange(2000)))), ids)
    same(kind.get(table.keys()), np.array(order))
    found_ids, distinct = kind.run(lw.factorize, first)
    same(found_ids, ids[first])
    same(distinct, np.array(order[: len(set(first))]))


def test_multimap_keeps_every_value(kind, rng):
    keys, values = rng.integers(-50, 50, 300), rng.integers(0, 99, 300).astype(np.int16)
    table = lw.MultiMap(kind.put(keys), kind.put(values), **kind.options)
    queries = np.arange(-60, 60)
    grouped = kind.get(table.values)
    for query, start, length in zip(queries, *kind.get(table.find(kind.put(queries))), strict=True):
        same(grouped[start : start + length], values[keys == query])


def test_a_table_outlives_its_thread_and_serves_several(kind):
    keys = np.arange(200_000)
    made = []
    thread = threading.Thread(
        target=lambda: made.append(lw.HashMap(kind.put(keys[:9]), kind.put(keys[:9])))
    )
    thread.start()
    thread.join()
    gc.collect()
    [table] = made

    def insert_and_find(part):
        table.insert(kind.put(part), kind.put(part))
        same(kind.get(table.find(kind.put(part))[0]), part)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(insert_and_find, np.split(keys, 8)))
    assert len(table) == len(keys)


@pytest.mark.parametrize("dtype", ["bool", "int8", "int32", "float32", "float64"])
def test_unique(kind, rng, dtype):
    x = rng.integers(-40, 40, (30, 50)).astype(dtype)
    if dtype.startswith("float"):
        x[0, :3] = np.nan, -0.0, -np.nan
    elements, counts = np.unique(x, return_counts=True)
    same(kind.run(lw.unique, x), elements)
    same(kind.run(lw.unique, x, return_counts=True)[1], counts)


def test_runs(kind, rng):
    lengths = rng.integers(1, 9, 500)
    elements = np.arange(500, dtype=np.int16) % 3
    keys = elements.repeat(lengths)
    values = rng.integers(-100, 100, len(keys)).astype(np.int8)
    starts = lengths.cumsum() - lengths
    same(kind.run(lw.unique, keys, consecutive=True), elements)
    for found, expected in zip(kind.run(lw.run_lengths, keys), [elements, lengths], strict=True):
        same(found, expected)
    found_keys, sums = kind.run(lw.reduce_by_key, keys, values)
    same(found_keys, elements)
    same(sums, np.add.reduceat(values, starts, dtype=np.int64))
    same(kind.run(lw.reduce_by_key, keys, values, "max")[1], np.maximum.reduceat(values, starts))


def test_no_runs():
    assert [len(part) for part in (*lw.run_lengths([]), *lw.reduce_by_key([], []))] == [0] * 4


def test_a_table_is_not_shared_by_copying():
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(lw.HashMap([1], [2]))
