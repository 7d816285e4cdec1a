"""lanewise on arrays that are spread over the ranks of an mpi4py communicator.

Every rank makes the same calls with its own share, which may be empty, and the same types and
options. The whole array is the shares in order of rank, and indices count through it. An error on
one rank is raised on all. The first call on a communicator lowers this process's threads to its
share of the machine's cores.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, SupportsFloat, SupportsIndex

from lanewise import _minimize, _native
from lanewise._group import group_of, together

__all__ = [
    "Info",
    "argmax",
    "argmin",
    "dot",
    "info",
    "knn",
    "minimize",
    "neighbor_list",
    "reduce",
    "scan",
    "sort",
]


class Info(NamedTuple):
    """How this rank takes part."""

    threads: int
    """Its share of the machine's cores."""
    cuda_aware: bool
    """Whether MPI takes GPU memory. Otherwise that goes through pinned memory."""
    bytes_sent: int
    """To other ranks so far."""


def info(comm: Any) -> Info:
    """Describe this rank. As the first call on a communicator, it is collective."""
    return Info(*_native._mpi_describe(group_of(comm)))


def reduce(
    x: Any, comm: Any, op: str = "sum", *, initial: Any = None, device: object = None
) -> Any:
    """Return the 'sum', 'product', 'min' or 'max' of all elements, the same on every rank."""
    with together(comm) as group:
        return _native._mpi_reduce(group, x, op, initial, device)


def argmin(x: Any, comm: Any, ties: str = "first", *, device: object = None) -> Any:
    """Return the global index of the least element, or of a NaN if there is one."""
    with together(comm) as group:
        return _native._mpi_argbest(group, x, False, ties, device)


def argmax(x: Any, comm: Any, ties: str = "first", *, device: object = None) -> Any:
    """Return the global index of the greatest element, or of a NaN if there is one."""
    with together(comm) as group:
        return _native._mpi_argbest(group, x, True, ties, device)


def dot(x: Any, y: Any, comm: Any, *, device: object = None) -> Any:
    """Return the sum of x * y over all elements, the same on every rank."""
    with together(comm) as group:
        return _native._mpi_dot(group, x, y, device)


def scan(
    x: Any,
    comm: Any,
    op: str = "sum",
    exclusive: bool = False,
    reverse: bool = False,
    heads: Any = None,
    *,
    initial: Any = None,
    out: Any = None,
    device: object = None,
) -> Any:
    """Return this rank's share of lanewise.scan of an array with one axis.

    The segments that `heads` flags may span ranks.
    """
    with together(comm) as group:
        return _native._mpi_scan(group, x, op, exclusive, reverse, heads, initial, out, device)


def sort(
    keys: Any, comm: Any, values: Any = None, descending: bool = False, *, device: object = None
) -> Any:
    """Return this rank's share of the stably sorted keys, or (keys, values).

    Whatever the keys and however they were spread, the shares' lengths differ by at most 1.
    """
    with together(comm) as group:
        return _native._mpi_sort(group, keys, values, descending, device)


def knn(
    points: Any,
    queries: Any,
    k: SupportsIndex,
    comm: Any,
    metric: str = "euclidean",
    weights: Any = None,
    *,
    max_distance: SupportsFloat | None = None,
    device: object = None,
) -> tuple[Any, Any]:
    """Return (distances, global indices) of the k nearest of all points to this rank's queries."""
    with together(comm) as group:
        return _native._mpi_knn(group, points, queries, k, metric, weights, max_distance, device)


def neighbor_list(
    positions: Any,
    cutoff: float,
    comm: Any,
    cell: Any = None,
    pbc: Any = None,
    half: bool = False,
    quantities: str = "ijS",
    *,
    device: object = None,
) -> Any:
    """Return the pairs of lanewise.neighbor_list whose i is a particle of this rank.

    i and j are global, and n and o describe this rank's particles, which may lie anywhere.
    """
    with together(comm) as group:
        return _native._mpi_neighbor_list(
            group, positions, cutoff, cell, pbc, half, quantities, device
        )


def minimize(
    fun: Callable[[Any], tuple[Any, Any]],
    x0: Any,
    comm: Any,
    method: _minimize.Method = "lbfgs",
    **options: Any,
) -> _minimize.Minimum:
    """Run lanewise.minimize, with its options, on a point of which x0 is this rank's share.

    `fun` returns this rank's part of the energy and its share of the gradient, and may call this
    module. The result has this rank's share of the point, and otherwise describes the whole.
    """
    return _minimize.minimize(fun, x0, method, comm=comm, **options)
