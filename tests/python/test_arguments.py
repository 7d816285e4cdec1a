"""Unusual inputs that must work, and bad ones that must be refused by name."""

import array
import inspect
import pickle

import numpy as np
import pytest
from oracles import same, sample

import lanewise as lw

X = np.arange(6, dtype=np.int32)
MASKED = np.ma.array([1, 2], mask=[0, 1])


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def unaligned(x):
    shifted = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    shifted[...] = x
    return shifted


def swapped(x):
    return x.astype(x.dtype.newbyteorder())


def backwards(x):
    return x[::-1, ::-1].copy()[::-1, ::-1]


class Exporter:
    def __init__(self, x):
        self.__dlpack__ = x.__dlpack__
        self.__dlpack_device__ = x.__dlpack_device__


class WithUnits(np.ndarray):
    def __array_ufunc__(self, *arguments, **options):
        return NotImplemented


WRITABLE_FORMS = [unaligned, swapped, backwards, np.asfortranarray, memoryview]


@pytest.mark.parametrize("form", [*WRITABLE_FORMS, read_only, np.ndarray.tolist, Exporter])
def test_forms_of_input(rng, form):
    x = sample(rng, "int64", (5, 33))
    same(lw.reduce(form(x)), x.sum())
    same(lw.argmax(form(x)), x.argmax())
    same(lw.argmin(form(x), axis=0), x.argmin(0))
    same(lw.scan(form(x)), x.cumsum(-1))
    same(lw.sort(form(x), form(~x)), (np.sort(x), ~np.sort(x)))
    same(lw.gather(form(x), form(x % 5)), x[x % 5])
    same(lw.compact(form(x), form(x % 2)), x[x % 2 != 0])


@pytest.mark.parametrize("form", WRITABLE_FORMS)
def test_forms_of_output(rng, form):
    x = sample(rng, "int64", (5, 33))
    out = form(np.zeros_like(x))
    assert lw.scan(x, out=out) is out
    assert (np.asarray(out) == x.cumsum(-1)).all()


def test_other_containers():
    same(lw.sort(b"cab"), np.frombuffer(b"abc", np.uint8))
    same(lw.reduce(array.array("h", [1, 2])), 3)
    same(lw.reduce(range(5)), 10)
    same(lw.reduce(np.float32(2.5)), np.float32(2.5))
    same(lw.reduce(np.broadcast_to(X, (4, 6)), axis=1), np.full(4, 15))
    same(lw.reduce(np.broadcast_to(X, (4, 6))), 60)
    same(lw.reduce(np.lib.stride_tricks.sliding_window_view(X, 3), axis=1), [3, 6, 9, 12])
    assert lw.fill(bytearray(2), 65) == b"AA"


def test_any_byte_but_zero_is_true():
    x = np.uint8([255, 0, 2, 1]).view(bool)
    same(lw.reduce(x), 3)
    same(lw.scan(x.reshape(2, 2)[:, :1]), [[1], [1]])
    same(lw.argsort(x), [1, 0, 2, 3])
    same(lw.bincount(x), [1, 3])
    same(lw.count_nonzero(x), 3)


def test_whole_reductions_are_numpy_scalars():
    assert type(lw.reduce(X)) is np.int64
    assert type(lw.reduce(X > 0, "max")) is np.bool


@pytest.mark.parametrize("dtype", ["S5", "U2", ">U2", "datetime64[s]", [("a", ">i2"), ("b", "f8")]])
def test_values_that_are_not_numbers(dtype):
    values = np.array([10, 20, 30]).astype(dtype)
    for found in (lw.sort([3, 1, 2], values)[1], lw.gather(values, [1, 2, 0])):
        assert found.tolist() == values[[1, 2, 0]].tolist()
    assert lw.reduce_key_value([3, 1, 2], values)[2] == values[1]


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (TypeError, "x: .*masked", lambda: lw.reduce(MASKED)),
        (TypeError, "x: .*masked", lambda: lw.reduce([[MASKED], [MASKED]])),
        (TypeError, "mask: .*masked", lambda: lw.compact([1, 2], MASKED)),
        (TypeError, "x: .*own arithmetic", lambda: lw.reduce(X.view(WithUnits))),
        (TypeError, "x: .*float16", lambda: lw.reduce(X.astype(np.float16))),
        (TypeError, "x: .*complex", lambda: lw.scan([1j])),
        (TypeError, "x: .*float128", lambda: lw.scan(X.astype(np.longdouble))),
        (TypeError, "keys: .*datetime", lambda: lw.sort(X.astype("datetime64[s]"))),
        (TypeError, "keys: ", lambda: lw.sort("text")),
        (TypeError, "x: ", lambda: lw.reduce({1, 2})),
        (TypeError, "x: ", lambda: lw.reduce([1 << 70])),
        (TypeError, "x: ", lambda: lw.reduce(None)),
        (TypeError, "x: ", lambda: lw.reduce()),
        (ValueError, "x: ", lambda: lw.reduce([[1], [2, 3]])),
        (ValueError, "x: .*dimensions", lambda: lw.reduce(np.zeros((1,) * 33))),
        (ValueError, "x: .*scalar", lambda: lw.scan(3)),
        (ValueError, "x: .*scalar", lambda: lw.gather(3, [0])),
        (ValueError, "x: is empty", lambda: lw.reduce([], "min")),
        (ValueError, "x: is empty", lambda: lw.minmax([])),
        (ValueError, "x: is empty", lambda: lw.argmax(np.zeros((3, 0)), 1)),
        (ValueError, "keys: is empty", lambda: lw.reduce_key_value([])),
        (ValueError, "op: ", lambda: lw.reduce(X, "mean")),
        (TypeError, "op: ", lambda: lw.reduce(X, 0)),
        (ValueError, "op: ", lambda: lw.reduce_key_value(X, op="sum")),
        (ValueError, "op: ", lambda: lw.reduce_key_value((X, X), op=("min",))),
        (ValueError, "ties: ", lambda: lw.argmin(X, ties="middle")),
        (ValueError, "axis: ", lambda: lw.reduce(X, axis=1)),
        (ValueError, "axis: ", lambda: lw.sort(X, axis=-2)),
        (TypeError, "axis: ", lambda: lw.reduce(X, axis=0.0)),
        (ValueError, "offsets: ", lambda: lw.reduce(X, offsets=[])),
        (TypeError, "offsets: ", lambda: lw.reduce(X, offsets=[0.0, 1.0])),
        (ValueError, "x: ", lambda: lw.reduce(X.reshape(2, 3), offsets=[0, 1])),
        (ValueError, "initial: ", lambda: lw.reduce(X, "min", initial=1 << 31)),
        (ValueError, "initial: ", lambda: lw.reduce(X.astype(np.uint8), initial=-1)),
        (TypeError, "initial: ", lambda: lw.scan(X, initial=0.5)),
        (TypeError, "exclusive: ", lambda: lw.scan(X, "sum", X)),
        (ValueError, "heads: has shape", lambda: lw.scan(X, heads=[1, 0])),
        (ValueError, "mask: has shape", lambda: lw.compact(X, np.ones((6, 1), bool))),
        (TypeError, "mask: ", lambda: lw.compact(X, X / 2)),
        (TypeError, "x: ", lambda: lw.compact(X.astype(complex), X)),
        (ValueError, "value: ", lambda: lw.fill(np.zeros(1, np.float32), 1e300)),
        (ValueError, "value: ", lambda: lw.fill(np.zeros(1, np.int8), 128)),
        (ValueError, "x: is read-only", lambda: lw.fill(b"ab", 0)),
        (TypeError, "x: ", lambda: lw.fill([1, 2], 0)),
        (TypeError, "indices: ", lambda: lw.gather(X, X > 0)),
        (ValueError, "x: has shape", lambda: lw.scatter(X, [0], X.copy())),
        (TypeError, "out: ", lambda: lw.scatter(X, X, np.zeros(6, np.float32))),
        (TypeError, "out: ", lambda: lw.copy(X.astype("M8[s]"), np.zeros(6, "M8[D]"))),
        (TypeError, "out: .*int64", lambda: lw.argsort(X, out=X.copy())),
        (ValueError, "out: has shape", lambda: lw.sort(X, out=X[:5].copy())),
        (ValueError, "out: is read-only", lambda: lw.sort(X, out=read_only(X))),
        (TypeError, "out: ", lambda: lw.sort(X, X, out=X.copy())),
        (ValueError, "bins: ", lambda: lw.histogram(X, 0)),
        (TypeError, "bins: ", lambda: lw.histogram(X, [0, 1, 2])),
        (ValueError, "range: ", lambda: lw.histogram(X, range=(2, 1))),
        (ValueError, "range: ", lambda: lw.histogram(X, range=(1, 2, 3))),
        (TypeError, "range: ", lambda: lw.histogram(X, range=3)),
        (ValueError, "x: .*NaN", lambda: lw.histogram([np.nan])),
        (TypeError, "x: ", lambda: lw.bincount([0.5])),
        (ValueError, "x: ", lambda: lw.bincount([-1, 2])),
        (ValueError, "values: has shape", lambda: lw.sort(X, X[1:])),
        (ValueError, "values: has 24 bytes", lambda: lw.sort(X, np.zeros((6, 3)))),
        (TypeError, "values: ", lambda: lw.sort(X, X.astype(object))),
        (TypeError, "values: ", lambda: lw.sort(X, X.astype(np.dtypes.StringDType()))),
        (ValueError, "values: ", lambda: lw.reduce_key_value(X, (X,) * 11)),
        (TypeError, "values: ", lambda: lw.reduce_key_value(X, (None,))),
        (ValueError, "keys: ", lambda: lw.reduce_key_value((X,) * 11)),
        (ValueError, "keys: ", lambda: lw.reduce_key_value((3, 1, 2))),
        (ValueError, "keys: has shape", lambda: lw.reduce_key_value((X, X[1:]))),
        (ValueError, "end_bit: ", lambda: lw.sort(X, end_bit=33)),
        (ValueError, "begin_bit", lambda: lw.sort(X / 2, begin_bit=1)),
        (ValueError, "device: ", lambda: lw.reduce(X, device="tpu")),
        (ValueError, "device: ", lambda: lw.reduce(X, device="cuda:99")),
        (ValueError, "threads: ", lambda: lw.set_threads(0)),
        (TypeError, "sort.*unexpected keyword.*kind", lambda: lw.sort(X, kind="stable")),
        (TypeError, "sort.*multiple values.*keys", lambda: lw.sort(X, keys=X)),
        (TypeError, "copy.*at most 2", lambda: lw.copy(X, X, X)),
    ],
)
def test_bad_arguments(error, message, call):
    with pytest.raises(error, match="^" + message):
        call()


def test_no_gpu(run_script):
    printed = run_script(
        """
        try:
            lw.reduce([1], device="cuda")
        except RuntimeError as error:
            print(error)
        assert lw.info()["gpus"] == [] and lw.info()["no_gpu_reason"]
        assert lw.reduce([1, 2]) == 3
        """,
        CUDA_VISIBLE_DEVICES="",
    )
    assert printed.startswith("no CUDA device: ")


def test_keywords_made_at_run_time():
    same(lw.reduce(X, **{"".join(["o", "p"]): "max"}), X.max())


def test_every_function_is_exported_documented_and_picklable():
    functions = {name for name, value in vars(lw._native).items() if callable(value)}
    functions = {name for name in functions if not name.startswith("_")}
    assert functions <= set(lw.__all__)
    for name in functions:
        function = getattr(lw, name)
        assert function.__doc__
        assert inspect.signature(function) is not None
        assert pickle.loads(pickle.dumps(function)) is function
