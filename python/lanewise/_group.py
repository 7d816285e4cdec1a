"""The group of a communicator's ranks, and how they come to raise the same exception."""

import contextlib
import functools
import importlib
import pickle
from collections.abc import Iterator
from typing import Any

import numpy as np

from lanewise import _native


@functools.cache
def _load() -> tuple[Any, Any, int]:
    """Return mpi4py's MPI, the module that links MPI, and the key under which groups are kept."""
    mpi = importlib.import_module("mpi4py.MPI")
    try:
        link = importlib.import_module("lanewise._mpi_link")
    except ModuleNotFoundError:
        raise ImportError("install the package libopenmpi-dev and build lanewise again") from None
    return mpi, link, mpi.Comm.Create_keyval()


def group_of(comm: Any) -> object:
    """Return the group, which lives as long as the communicator. The first call is collective."""
    mpi, link, key = _load()
    if not isinstance(comm, mpi.Intracomm):
        raise TypeError(f"comm: must be an mpi4py intracommunicator, not {type(comm).__name__}")
    if not comm or mpi.Is_finalized() or not mpi.Is_initialized():
        raise ValueError("comm: is null, or MPI is not running")
    group = comm.Get_attr(key)
    if group is None:
        group = _native._mpi_open(link.open_link(comm.py2f()))
        comm.Set_attr(key, group)
        _native.set_threads(min(_native.get_threads(), _native._mpi_describe(group)[0]))
    return group


def _portable(error: BaseException) -> BaseException:
    """Return an exception that survives pickling: a copy if possible, or else its text."""
    try:
        copy: BaseException = pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return copy


@contextlib.contextmanager
def together(comm: Any) -> Iterator[object]:
    """Yield the group. If the block raises on any rank, all raise the lowest such rank's error."""
    group = group_of(comm)
    _native._mpi_enter(group)
    error = None
    try:
        yield group
    except BaseException as caught:
        error = caught
    failure = _native._mpi_leave(group, error is not None)
    if failure is None:
        return
    culprit, can_talk, message = failure
    error = RuntimeError(message) if error is None else error
    if can_talk:
        guilty = comm.rank == culprit
        shared = comm.bcast(_portable(error) if guilty else None, root=culprit)
        error = error if guilty else shared
        error.add_note(f"This is the error of rank {culprit}.")
    try:
        raise error
    finally:
        del error  # its traceback holds this frame, and the arrays of the others


def match(group: object, name: str, numbers: tuple[float, ...]) -> None:
    """Raise ValueError unless every rank gives the same numbers."""
    own = np.array([hash(numbers)])
    if _native._mpi_reduce(group, own, "min") != _native._mpi_reduce(group, own, "max"):
        raise ValueError(f"{name}: differ between ranks")
