"""Arrays in .npy files, against NumPy."""

import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal

TYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8", "?"]
REDUCTIONS = {
    "sum": np.sum,
    "product": np.prod,
    "min": np.min,
    "max": np.max,
    "argmin": np.argmin,
    "argmax": np.argmax,
}
SCANS = {"sum": np.add, "product": np.multiply, "min": np.minimum, "max": np.maximum}


def draw(dtype, shape):
    """Integers over their whole range; floats whose sums and products are exact."""
    random = np.random.default_rng(1)
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        native = dtype.newbyteorder("=")
        return random.integers(limits.min, limits.max, shape, native, endpoint=True).astype(dtype)
    return random.choice([0, 1] if dtype.kind == "b" else [-2, -0.5, 0.5, 2], shape).astype(dtype)


def assert_same(actual, expected):
    expected = np.asarray(expected)
    assert_array_equal(actual, expected.astype(expected.dtype.newbyteorder("=")), strict=True)


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


@pytest.mark.parametrize("dtype", TYPES)
def test_every_operation(program, dtype):
    x = draw(dtype, 101)
    for op, function in REDUCTIONS.items():
        assert_same(program.array("reduce", x, "--op", op), function(x))
    for op, function in SCANS.items():
        assert_same(program.array("scan", x, "--op", op), function.accumulate(x))
    assert_same(program.array("sort", x), np.sort(x))
    assert_same(program.array("sort", x, "-r"), np.sort(x)[::-1])
    assert_same(program.array("sort", x, "--indices"), np.argsort(x, kind="stable"))


@pytest.mark.parametrize("dtype", TYPES)
def test_text_reads_back_exactly(program, dtype):
    x = np.sort(draw(dtype, 40_000))
    lines = program.values("sort", "-", "--threads", 3, text=saved(x))
    assert lines == [str(int(value) if dtype == "?" else value) for value in x.tolist()]


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["u1", ">i2", ">f4", ">f8"])
def test_axes_in_any_layout(program, dtype, order):
    x = np.asarray(draw(dtype, (3, 70, 130)), order=order)
    assert_same(program.array("reduce", x, "--op", "argmax"), x.argmax())
    assert_same(program.array("scan", x), x.cumsum(-1))
    assert_same(program.array("scan", x, "--axis", "all"), x.cumsum())
    for axis in (0, 1, -1):
        assert_same(program.array("reduce", x, "--axis", axis), x.sum(axis))
        assert_same(program.array("sort", x, "--axis", axis), np.sort(x, axis))


@pytest.mark.parametrize("shape", [(300_001,), (2, 100_003), (5_001, 61)])
def test_large_arrays_on_several_threads(program, shape):
    x = np.asfortranarray(draw(">i4", shape))
    assert_same(program.array("sort", x, "--threads", 3), np.sort(x))


@pytest.mark.parametrize("order", ["C", "F"])
def test_column_of_an_array(program, order):
    x = np.asarray(draw("i4", (50, 3)), order=order)
    assert_same(program.array("scan", x, "--column", 3), x[:, 2].cumsum())
    assert "from 1 to 3" in program.error("scan", "in.npy", "--column", 4, status=2)


def test_backward_exclusive_scan(program):
    x = np.array([1, 2, 3])
    assert_same(program.array("scan", x, "--exclusive", "--reverse"), [5, 3, 0])


def test_nan_goes_last(program):
    x = saved(np.array([np.nan, 1, -np.inf, 0.0, -0.0]))
    assert program.values("sort", "-", text=x) == ["-inf", "0.0", "-0.0", "1.0", "nan"]
    assert program.values("sort", "-r", "-", text=x) == ["1.0", "0.0", "-0.0", "-inf", "nan"]


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0)])
def test_empty_arrays(program, shape):
    x = np.zeros(shape, "i4")
    assert_same(program.array("reduce", x), x.sum())
    assert_same(program.array("reduce", x, "--axis", -1), x.sum(-1))
    assert_same(program.array("scan", x), x.cumsum(-1))
    assert_same(program.array("sort", x), x)
    assert "no values" in program.error("reduce", "in.npy", "--op", "min")


def test_a_scalar_is_one_value(program):
    assert program.values("scan", "-", text=saved(np.array(7, ">i2"))) == ["7"]


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_format_versions(program, version):
    assert program.values("reduce", "-", text=saved(np.arange(5), version)) == ["10"]


def test_every_truncation_is_refused(program):
    whole = saved(np.arange(3))
    for size in [*range(6, 13), 64, 127, 128, len(whole) - 1]:
        message = program.error("reduce", "-", text=whole[:size])
        assert ("promises 24 bytes" if size >= 128 else "ends inside") in message


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"(3,), }" + b" " * 12, b"(3000000000000,), }", "promises 24000000000000 bytes"),
        (b"(3,), }" + b" " * 21, b"(4294967296,4294967296,0), }", "no valid shape"),
        (b"(3,)", b"(-3)", "no valid shape"),
        (b"(3,)", b"(2,)", "the file holds 24"),
        (b"False", b"Maybe", "fortran_order"),
        (b"NUMPY\x01", b"NUMPY\x09", "version 9"),
    ],
)
def test_bad_headers(program, old, new, cause):
    assert cause in program.error("reduce", "-", text=saved(np.arange(3)).replace(old, new))


@pytest.mark.parametrize(
    ("dtype", "cause"),
    [("f2", "'f2'"), ("c8", "'c8'"), ("U3", "'U3'"), ("O", "'O'"), ("i4,f4", "named fields")],
)
def test_other_element_types(program, dtype, cause):
    assert cause in program.error("reduce", "-", text=saved(np.zeros(2, dtype)))
