"""Every operation against NumPy, on every kind of array."""

import itertools

import numpy as np
import pytest
from oracles import INTEGERS, NUMBERS, UFUNCS, same, sample, stable_order

import lanewise as lw

OFFSETS = np.array([2, 2, 3, 40, 40, 1000])


@pytest.mark.parametrize("dtype", NUMBERS)
def test_every_type(kind, rng, dtype):
    for op, ufunc in UFUNCS.items():
        x = sample(rng, dtype, 5001, op)
        same(kind.run(lw.reduce, x, op), ufunc.reduce(x))
        same(kind.run(lw.scan, x, op), ufunc.accumulate(x))
    mask = rng.random(x.size) < 0.5
    same(kind.run(lw.minmax, x), (x.min(), x.max()))
    same(kind.run(lw.argmin, x), x.argmin())
    same(kind.run(lw.argmax, x), x.argmax())
    same(kind.run(lw.compact, x, mask), x[mask])
    same(kind.run(lw.compact, x), x[x != 0])
    same(kind.run(lw.count_nonzero, x), np.int64(np.count_nonzero(x)))
    same(kind.run(lw.copy, x), x)
    same(kind.run(lw.sort, x), np.sort(x))
    same(kind.run(lw.argsort, x), stable_order(x))
    same(kind.run(lw.argsort, x, descending=True), stable_order(x, descending=True))


def test_large_results(kind, rng):
    x = rng.integers(0, 1 << 31, 700_001, np.int32)
    same(kind.run(lw.scan, x), x.cumsum())
    same(kind.run(lw.sort, x), np.sort(x))
    same(kind.run(lw.compact, x, x % 2 == 0), x[x % 2 == 0])


@pytest.mark.parametrize("shape", [(300_000, 3), (5000, 300), (3, 700, 1100)])
def test_columns_of_tall_and_transposed_arrays(kind, rng, shape):
    x = rng.integers(-100, 100, shape, np.int16)
    same(kind.run(lw.reduce, x, axis=-2), x.sum(-2))
    same(kind.run(lw.argmin, x, -2), x.argmin(-2))
    same(kind.run(lw.argmax, x, -2, ties="last"), shape[-2] - 1 - np.flip(x, -2).argmax(-2))
    same(kind.run(lw.minmax, x, -2), (x.min(-2), x.max(-2)))
    same(kind.run(lw.scan, x, axis=-2), x.cumsum(-2))
    same(lw.reduce(x.T, "max", 1), x.T.max(1))
    for axis in range(x.ndim):
        same(lw.scan(x.T, axis=axis), x.T.cumsum(axis))


def test_a_product_down_a_column_overflows_only_in_order(kind):
    x = np.arange(3000.0).reshape(-1, 2)
    same(kind.run(lw.reduce, x, "product", 0), np.array([0, np.inf]))
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(kind.run(lw.scan, x, "product", axis=0), x.cumprod(0))


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3])
def test_axes(kind, rng, axis):
    x = sample(rng, "int32", (3, 5, 7))
    same(kind.run(lw.reduce, x, axis=axis), x.sum(axis))
    same(kind.run(lw.minmax, x, axis), (x.min(axis), x.max(axis)))
    same(kind.run(lw.argmax, x, axis), x.argmax(axis))
    same(kind.run(lw.scan, x, axis=axis), x.cumsum(axis))
    same(kind.run(lw.argsort, x, axis=axis), stable_order(x, axis=axis))
    same(kind.run(lw.sort, x, ~x, axis=axis), (np.sort(x, axis), ~np.sort(x, axis)))


def test_segments(kind, rng):
    x = sample(rng, "int16", 1003)
    parts = [x[begin:end] for begin, end in itertools.pairwise(OFFSETS)]
    same(kind.run(lw.reduce, x, offsets=OFFSETS), [part.sum() for part in parts])
    same(
        kind.run(lw.reduce, x, "max", offsets=OFFSETS.astype(np.int32)),
        [part.max(initial=-32768) for part in parts],
    )
    same(
        kind.run(lw.argmin, x, offsets=OFFSETS.tolist()),
        [part.argmin() if part.size else -1 for part in parts],
    )


def test_initial(kind):
    x = np.array([[1, 2], [3, 4]], np.int8)
    same(kind.run(lw.reduce, x, axis=1, initial=1 << 40), np.array([3, 7]) + (1 << 40))
    same(kind.run(lw.reduce, x[:0], "min", initial=-5), np.int8(-5))
    same(kind.run(lw.reduce, x.astype(np.uint8), "product", initial=1 << 59), np.uint64(24 << 59))
    same(kind.run(lw.scan, x, exclusive=True, initial=-10), [[-10, -9], [-10, -7]])
    same(kind.run(lw.scan, np.float32([1, 3]), "max", initial=2.5), np.float32([2.5, 3]))


def test_ties_and_nan(kind):
    x = np.array([5, 1, 1, 9])
    same(kind.run(lw.argmin, x), 1)
    same(kind.run(lw.argmin, x, ties="last"), 2)
    assert kind.run(lw.argmin, x, ties="any") in (1, 2)
    holed = np.array([1, np.nan, -np.inf, np.nan])
    same(kind.run(lw.argmax, holed), 1)
    same(kind.run(lw.reduce, holed, "min"), np.nan)
    same(kind.run(lw.argsort, holed, descending=True), [0, 2, 1, 3])
    same(kind.run(lw.argsort, np.array([0.0, -0.0, 0.0, -1.0])), [3, 0, 1, 2])


def test_scan_directions_and_heads(kind):
    x = np.array([1, 2, 3, 4])
    same(kind.run(lw.scan, np.array([1 << 32, 1, 0]), exclusive=True), [0, 1 << 32, (1 << 32) + 1])
    same(kind.run(lw.scan, x[:3], "sum", True, True), [5, 3, 0])
    same(kind.run(lw.scan, x, reverse=True, heads=np.array([256, 0, 256, 0])), [3, 2, 7, 4])
    same(kind.run(lw.scan, x, heads=[True, False, False, True]), [1, 3, 6, 4])
    same(kind.run(lw.scan, x > 1, "min", exclusive=True).view(np.uint8), np.uint8([1, 0, 0, 0]))
    heads = np.array([[1, 1], [0, 1]], bool)
    same(kind.run(lw.scan, x.reshape(2, 2), heads=heads, axis=0), [[1, 2], [4, 4]])


def test_key_value(kind, rng):
    cost = sample(rng, "float32", (6, 50))
    score = sample(rng, "uint8", (6, 50))
    points = rng.random((6, 50, 3))
    rows = np.arange(6)
    least = cost.argmin(1)
    last_greatest = 49 - score[:, ::-1].argmax(1)
    by_cost = (cost.min(1), least, points[rows, least], score[rows, least])
    same(kind.run(lw.reduce_key_value, cost, (points, score), axis=1), by_cost)
    same(
        kind.run(
            lw.reduce_key_value,
            (cost, score),
            ((points, score), None),
            ("min", "max"),
            axis=-1,
            ties=("first", "last"),
        ),
        (by_cost, (score.max(1), last_greatest)),
    )
    same(
        kind.run(lw.reduce_key_value, cost, points, "max"),
        (cost.max(), cost.argmax(), points.reshape(-1, 3)[cost.argmax()]),
    )
    same(
        kind.run(lw.reduce_key_value, np.array([4.0, 2.0]), np.array([7, 8]), offsets=[0, 0, 2]),
        ([np.inf, 2.0], [-1, 1], [0, 8]),
    )


def test_the_most_keys_and_columns(kind, rng):
    keys = tuple(sample(rng, "int32", 99) for _ in range(10))
    found = kind.run(lw.reduce_key_value, keys, np.arange(99), offsets=[0, 99])
    same(found, tuple(([key.min()], [key.argmin()], [key.argmin()]) for key in keys))


@pytest.mark.parametrize(
    ("dtype", "row"),
    [("uint8", ()), ("float16", ()), ("uint8", (3,)), ("float32", (2, 2)), ("complex128", ())],
)
def test_values_of_any_type(kind, rng, dtype, row):
    keys = sample(rng, "int8", 3000)
    values = (rng.random((3000, *row)) * 200).astype(dtype)
    order = stable_order(keys, descending=True)
    same(kind.run(lw.sort, keys, values, True), (keys[order], values[order]))
    same(kind.run(lw.gather, values, order), values[order])


def test_bit_range(kind, rng):
    keys = sample(rng, "uint32", 2000)
    order = stable_order((keys >> 4) & 0xFF)
    same(kind.run(lw.sort, keys, begin_bit=4, end_bit=12), keys[order])
    same(kind.run(lw.argsort, keys, begin_bit=4, end_bit=12), order)


@pytest.mark.parametrize("index_type", ["uint8", "int16", "int32", "uint64"])
def test_gather(kind, rng, index_type):
    x = rng.random((100, 5))
    indices = rng.integers(0, 100, (4, 9)).astype(index_type)
    same(kind.run(lw.gather, x, indices), x[indices])


def test_scatter_and_fill(writable_kind, rng):
    x = rng.random((300, 2))
    indices = rng.integers(0, 100, 300)
    expected = np.zeros((120, 2))
    for index, row in zip(indices, x, strict=True):
        expected[index] = row
    same(writable_kind.run(lw.scatter, x, indices, np.zeros((120, 2))), expected)
    order = rng.permutation(300)
    same(writable_kind.run(lw.scatter, x[order], order, np.zeros_like(x), unique=True), x)
    for dtype in NUMBERS:
        same(writable_kind.run(lw.fill, np.zeros(77, dtype), 1), np.ones(77, dtype))
    same(writable_kind.run(lw.fill, np.zeros(3, np.int16), -2), np.full(3, -2, np.int16))


def test_histogram(kind, rng):
    x = rng.normal(size=(100, 100))
    same(kind.run(lw.histogram, x), np.histogram(x)[0])
    same(kind.run(lw.histogram, x, 33, (-1, 2.5)), np.histogram(x, 33, (-1, 2.5))[0])
    same(kind.run(lw.histogram, np.full(5, 2.0), 3), [0, 5, 0])
    for dtype in ("int8", "uint16", "int32"):
        integers = sample(rng, dtype, 1000)
        same(kind.run(lw.histogram, integers, 7), np.histogram(integers, 7)[0])


def test_bincount(kind, rng):
    x = rng.integers(0, 100, 5000)
    for dtype in INTEGERS:
        same(kind.run(lw.bincount, x.astype(dtype)), np.bincount(x))
    same(kind.run(lw.bincount, x, 300), np.bincount(x, minlength=300))
    same(kind.run(lw.bincount, x < 30), np.bincount(x < 30))


def test_empty_arrays(kind):
    x = np.zeros(0, np.float32)
    same(kind.run(lw.reduce, x), np.float32(0))
    same(kind.run(lw.reduce, x.reshape(3, 0), "product", 1), np.ones(3, np.float32))
    same(kind.run(lw.argmin, x.reshape(0, 3), 1), np.zeros(0, np.int64))
    same(kind.run(lw.argmin, x, offsets=[0, 0]), [-1])
    same(kind.run(lw.histogram, x, 2), [0, 0])
    same(kind.run(lw.bincount, x.astype(np.int32)), np.zeros(0, np.int64))
    same(kind.run(lw.gather, np.ones(3, np.float32), []), x)
    same(kind.run(lw.compact, np.zeros(9, np.float32)), x)
    for function in (lw.scan, lw.sort, lw.compact, lw.copy):
        same(kind.run(function, x), x)


def test_bad_data_is_reported_by_the_call_that_met_it(kind):
    x = np.arange(5, dtype=np.int32)
    for index in (5, -1):
        with pytest.raises(ValueError, match=r"^indices: "):
            kind.run(lw.gather, x, np.array([0, index]))
        last_of_many = np.append(np.zeros(200_000, np.int64), index)
        with pytest.raises(ValueError, match=r"^indices: .*200000"):
            kind.run(lw.gather, x, last_of_many)
    for offsets in ([0, 6], [3, 2]):
        with pytest.raises(ValueError, match=r"^offsets: "):
            kind.run(lw.reduce, x, offsets=np.array(offsets))
    with pytest.raises(ValueError, match=r"^x: "):
        kind.run(lw.bincount, x, 4)
    same(kind.run(lw.gather, x, np.array([4])), x[4:])


def test_out(writable_kind, rng):
    kind = writable_kind
    x = sample(rng, "int32", (4, 50))
    for function, options, expected in [
        (lw.reduce, {"axis": 0}, x.sum(0)),
        (lw.reduce, {"axis": 1}, x.sum(1, np.int32)),
        (lw.argmin, {"axis": 1}, x.argmin(1)),
        (lw.scan, {"axis": 0}, x.cumsum(0)),
        (lw.sort, {}, np.sort(x)),
        (lw.argsort, {"axis": 0}, stable_order(x, axis=0)),
        (lw.copy, {}, x),
        (lw.gather, {"indices": [3, 3]}, x[[3, 3]]),
        (lw.histogram, {"bins": 5}, np.histogram(x, 5)[0]),
    ]:
        whole = kind.put(np.ones((2, *expected.shape, 2), expected.dtype))
        for out in (kind.put(np.ones_like(expected)), whole[0, ..., 0]):
            assert function(kind.put(x), out=out, **options, **kind.options) is out
            same(kind.get(out), expected)
        assert (kind.get(whole)[..., 1] == 1).all()


def test_in_place(writable_kind, rng):
    kind = writable_kind
    x = sample(rng, "int32", 70_000)
    keys, values = kind.put(x), kind.put(np.arange(x.size))
    found = lw.sort(keys, values, out=(keys, values), **kind.options)
    assert found[0] is keys
    assert found[1] is values
    same(kind.get(found), (np.sort(x), stable_order(x)))
    lw.scan(keys, out=keys, **kind.options)
    same(kind.get(keys), np.sort(x).cumsum(dtype=np.int32))
    with pytest.raises(ValueError, match=r"^out: overlaps"):
        lw.scan(keys[:-1], out=keys[1:], **kind.options)


def test_views(writable_kind, rng):
    kind = writable_kind
    whole = sample(rng, "int32", (12, 40))
    placed = kind.put(whole)
    for select in (
        lambda x: x[:, 3:20],
        lambda x: x[::3, ::2],
        lambda x: x.T,
        lambda x: x[1:, :1],
        lambda x: x.reshape(3, 4, 40)[:, :2, :9],
    ):
        view, x = select(placed), select(whole)
        same(kind.get(lw.reduce(view, **kind.options)), x.sum())
        same(kind.get(lw.argmin(view, **kind.options)), x.argmin())
        same(kind.get(lw.argmin(view, -1, **kind.options)), x.argmin(-1))
        same(kind.get(lw.reduce(view, axis=0, **kind.options)), x.sum(0))
        same(kind.get(lw.scan(view, **kind.options)), x.cumsum(-1))
        same(kind.get(lw.compact(view, view > 0, **kind.options)), x[x > 0])
        lw.fill(view, 3, **kind.options)
        x[...] = 3
        same(kind.get(placed), whole)
        whole = sample(rng, "int32", (12, 40))
        placed = kind.put(whole)


def test_real_data(kind, real_data):
    text = np.fromfile(real_data / "text" / "lcet10.txt", np.uint8)
    same(kind.run(lw.bincount, text), np.bincount(text))
    same(kind.run(lw.argsort, text), stable_order(text))
    lines = np.flatnonzero(text == ord("\n"))
    same(kind.run(lw.reduce, text, offsets=lines), np.add.reduceat(text, lines)[:-1])
    points = np.fromfile(real_data / "clouds" / "kinect_frame0_16384x8.fvecs", np.float32)
    points = points.reshape(-1, 9)[:, 1:]
    same(kind.run(lw.minmax, points, 0), (points.min(0), points.max(0)))
    order = stable_order(points[:, 2])
    same(kind.run(lw.sort, points[:, 2], points[:, :3]), (points[order, 2], points[order, :3]))
