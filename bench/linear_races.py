"""Tridiagonal systems, sparse products and list ranking, where their peers are installed."""

import functools
import importlib
import importlib.util
import math
from collections.abc import Callable
from typing import Any

import cusparse
import numpy as np
from races import TOP, Input, Race

import lanewise as lw

JUMP = """
extern "C" __global__ void jump(const int2 *nodes, int2 *jumped, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) {
        const int2 own = nodes[i];
        const int2 ahead = own.x < 0 ? make_int2(-1, 0) : nodes[own.x];
        jumped[i] = make_int2(ahead.x, own.y + ahead.y);
    }
}"""


def installed(module: str) -> Any:
    found = importlib.util.find_spec(module.partition(".")[0])
    return found and importlib.import_module(module)


def race_tridiagonal(
    dtype: str, length: int | None, axis: int, dominant: bool, data: Input
) -> Race | None:
    """LAPACK gets the batch as one long system, which spares it a Python call for each."""
    count = len(data.draws)
    length = length or count
    lapack: Any = None if data.on_gpu else installed("scipy.linalg.lapack")
    if count < max(length, 3) or not (data.on_gpu or lapack):
        return None
    numbers = data.numbers(dtype)[: count // length * length].reshape(-1, length)
    a, b, c, d = -numbers, 2.5 + numbers, numbers / 2 - 1, 1 + numbers
    if not dominant:  # each pair of rows needs a swap
        a[:, 1::2], c[:, ::2], b = b[:, 1::2], b[:, ::2], numbers / 4
    a[:, 0] = c[:, -1] = 0
    arrays = [lw.copy(x.T) if axis == 0 else x for x in (a, b, c, d)]
    out = arrays[3] * 0

    def ours() -> Any:
        return lw.solve_tridiagonal(*arrays, axis=axis, out=out)

    if data.on_gpu:
        theirs = cusparse.tridiagonal(arrays[0], arrays[1], arrays[2], arrays[3] * 1, axis)
        return Race(d, ours, theirs, tolerance=1e-4, peer="cuSPARSE")
    [gtsv] = lapack.get_lapack_funcs(["gtsv"], [d])

    def solve() -> Any:
        x = gtsv(a.ravel()[1:], b.ravel(), c.ravel()[:-1], d.ravel())[3].reshape(d.shape)
        return x.T if axis == 0 else x

    return Race(d, ours, solve, tolerance=1e-4, peer="LAPACK")


def sparse_pattern(pattern: str, data: Input) -> tuple[Any, Any]:
    """Return the indices and offsets of a square matrix with an entry for each draw."""
    count = len(data.draws)
    width = {"stencil": 7, "random": 16, "uneven": 16, "banded": 200}[pattern]
    width = min(width, math.isqrt(count))  # cuSPARSE refuses more entries than places
    rows = -(-count // width)
    entries = data.peer.positions(count)
    offsets = (data.peer.positions(rows + 1) * width).clip(0, count)
    if pattern == "stencil":
        step, side = entries % width - 3, round(rows ** (1 / 3))
        return (
            entries // width + step.clip(-1, 1) * side ** (abs(step) - 1).clip(0)
        ) % rows, offsets
    if pattern == "banded":
        return (entries // width + entries % width) % rows, offsets
    if pattern == "uneven":  # Pareto lengths, from 1 to a large share of the whole
        draws = data.peer.convert(data.peer.random(rows + 1), "float64")
        ends = (TOP / (draws + 1)).cumsum(0)
        offsets = data.peer.convert((ends - ends[0]) * (count / (ends[-1] - ends[0])), "int64")
        offsets[-1] = count
    return data.draws % rows, offsets


def race_spmv(dtype: str, pattern: str, data: Input) -> Race | None:
    sparse: Any = None if data.on_gpu else installed("scipy.sparse")
    if not (data.on_gpu or sparse):
        return None
    indices, offsets = (data.peer.convert(x, "int32") for x in sparse_pattern(pattern, data))
    values = data.numbers(dtype)
    x = 1 + values[: len(offsets) - 1]
    out = x * 0

    def ours() -> Any:
        return lw.spmv(values, indices, offsets, x, out=out)

    if data.on_gpu:
        theirs = cusparse.spmv(values, indices, offsets, x, x * 0)
        return Race(values, ours, theirs, tolerance=1e-3, peer="cuSPARSE")
    matrix = sparse.csr_array((values, indices, offsets), shape=(len(x), len(x)))
    exact = matrix.astype("float64")
    return Race(values, ours, lambda: matrix @ x, lambda: exact @ x, 1e-4, "SciPy")


def race_list_rank(data: Input) -> Race | None:
    """Pointer jumping keeps each link beside its distance, so that a round has one gather."""
    count, xp = len(data.draws), data.peer.xp
    cupy = installed("cupy") if data.on_gpu else None
    if not cupy if data.on_gpu else count > 1 << 22:
        return None
    order = lw.argsort(data.draws)
    head = int(order[0])
    links = data.peer.convert(order, "int32")
    links[order[:-1]] = data.peer.convert(order[1:], "int32")
    links[order[-1]] = -1
    jump = cupy and cupy.RawKernel(JUMP, "jump")

    def jump_pointers() -> Any:
        nodes = xp.stack([links, xp.ones_like(links)], 1)
        spare = xp.empty_like(nodes)
        for _ in range((count - 1).bit_length()):
            if jump:
                addresses = np.uint64(nodes.data_ptr()), np.uint64(spare.data_ptr())
                jump((count // 256 + 1,), (256,), (*addresses, np.int32(count)))
            else:
                nodes.take(nodes[:, 0], 0, spare, "wrap")
                spare[nodes[:, 0] < 0] = -1, 0
                spare[:, 1] += nodes[:, 1]
            nodes, spare = spare, nodes
        return count - nodes[:, 1]

    return Race(links, lambda: lw.list_rank(links, head), jump_pointers, peer="pointer jumping")


def tridiagonal(
    dtype: str, length: int | None, axis: int = -1, dominant: bool = True
) -> Callable[[Input], Race | None]:
    return functools.partial(race_tridiagonal, dtype, length, axis, dominant)


CASES: dict[str, Callable[[Input], Race | None]] = {
    **{f"gtsv-{n}-f32": tridiagonal("float32", n) for n in (32, 333, 512, 2100, 4096)},
    "gtsv-512-f64": tridiagonal("float64", 512),
    "gtsv-across-f32": tridiagonal("float32", 300, axis=0),
    "gtsv-one-f32": tridiagonal("float32", None),
    "gtsv-one-pivoting-f32": tridiagonal("float32", None, dominant=False),
    "gtsv-one-f64": tridiagonal("float64", None),
    **{
        f"spmv-{pattern}-f{bits}": functools.partial(race_spmv, f"float{bits}", pattern)
        for pattern in ("stencil", "banded", "random", "uneven")
        for bits in (32, 64)
    },
    "list-rank": race_list_rank,
}
