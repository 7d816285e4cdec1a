"""Inputs, and NumPy's answers."""

import numpy as np

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
NUMBERS = ["bool", *INTEGERS, "float32", "float64"]
UFUNCS = {"sum": np.add, "product": np.multiply, "min": np.minimum, "max": np.maximum}


def same(found, expected):
    if isinstance(expected, tuple):
        assert isinstance(found, tuple)
        for one, other in zip(found, expected, strict=True):
            same(one, other)
    else:
        np.testing.assert_array_equal(np.asarray(found), np.asarray(expected), strict=True)


def sample(rng, dtype, shape, op="sum"):
    """Integers span their type. Floats add and multiply without rounding, in any order."""
    if dtype == "bool":
        return rng.random(shape) < 0.7
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        numbers = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        return numbers | 1 if op == "product" else numbers
    return (rng.choice([-1, 1], shape) if op == "product" else rng.integers(-50, 51, shape)).astype(
        dtype
    )


def stable_order(keys, descending=False, axis=-1):
    if descending:
        keys = -keys if keys.dtype.kind == "f" else ~keys
    return np.argsort(keys, axis=axis, kind="stable")
