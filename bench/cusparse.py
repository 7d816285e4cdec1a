"""cuSPARSE on PyTorch tensors, with descriptors and scratch made beforehand."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

INDEX_32 = 2
REAL = {4: 0, 8: 1}  # cudaDataType, by element size


@functools.cache
def library() -> tuple[ctypes.CDLL, ctypes.c_void_p]:
    """Return the copy that PyTorch has loaded, and a handle on the default stream."""
    loaded, handle = ctypes.CDLL("libcusparse.so.12"), ctypes.c_void_p()
    if loaded.cusparseCreate(ctypes.byref(handle)) != 0:
        raise RuntimeError("cusparseCreate failed")
    return loaded, handle


def bind(name: str, *arguments: Any, result: Any = None) -> Callable[[], Any]:
    function = getattr(library()[0], f"cusparse{name}")
    plain = [ctypes.c_void_p(x.data_ptr()) if hasattr(x, "data_ptr") else x for x in arguments]

    def call(_kept_alive: Any = arguments) -> Any:
        if status := function(*plain):
            raise RuntimeError(f"cusparse{name} gave status {status}")
        return result

    return call


def scratch(name: str, model: Any, *arguments: Any) -> Any:
    size = ctypes.c_size_t()
    bind(name, *arguments, ctypes.byref(size))()
    return model.new_empty(size.value // model.element_size() + 1)


def tridiagonal(a: Any, b: Any, c: Any, x: Any, axis: int) -> Callable[[], Any]:
    """Return a call that solves in place. Only a single system gets pivoting."""
    length, systems = x.shape[axis], x.numel() // x.shape[axis]
    arguments: tuple[Any, ...]
    if systems == 1:
        name, arguments = "gtsv2", (length, 1, a, b, c, x, length)
    elif axis == 0:
        thomas = 0
        name, arguments = "gtsvInterleavedBatch", (thomas, length, a, b, c.clone(), x, systems)
    else:
        name, arguments = "gtsv2StridedBatch", (length, a, b, c, x, systems, length)
    name = "SD"[x.element_size() == 8] + name
    arguments = (library()[1], *arguments)
    return bind(name, *arguments, scratch(f"{name}_bufferSizeExt", x, *arguments), result=x)


def spmv(values: Any, indices: Any, offsets: Any, x: Any, y: Any) -> Callable[[], Any]:
    """Return a call that multiplies into y by the default algorithm."""
    real = REAL[x.element_size()]
    matrix, source, target = (ctypes.c_void_p() for _ in range(3))
    rows, columns, entries = (ctypes.c_int64(len(array)) for array in (y, x, values))
    layout = (offsets, indices, values, INDEX_32, INDEX_32, 0, real)
    bind("CreateCsr", ctypes.byref(matrix), rows, columns, entries, *layout)()
    bind("CreateDnVec", ctypes.byref(source), columns, x, real)()
    bind("CreateDnVec", ctypes.byref(target), rows, y, real)()
    number = ctypes.c_double if x.element_size() == 8 else ctypes.c_float
    one, zero = ctypes.pointer(number(1)), ctypes.pointer(number(0))
    arguments = (library()[1], 0, one, matrix, source, zero, target, real, 0)
    return bind("SpMV", *arguments, scratch("SpMV_bufferSize", x, *arguments), result=y)
