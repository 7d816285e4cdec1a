"""The loop around the library's minimisers and the caller's function."""

import contextlib
import dataclasses
import math
from collections.abc import Callable
from typing import Any, Literal, get_args

import numpy as np

from lanewise import _group, _native

# These three follow lw_method, lw_outcome and lw_minimum.
Method = Literal["lbfgs", "fire", "nesterov", "gradient_descent"]
_OUTCOMES = np.array(["running", "converged", "out_of_steps", "stalled", "not_finite", "stopped"])
_ENTRY = np.dtype(
    [("energy", "f8"), ("largest_force", "f8"), ("steps", "i8"), ("outcome", "i4")], align=True
)


@dataclasses.dataclass(frozen=True)
class Minimum:
    """Where a minimisation stands. For a batch, all but x are NumPy arrays over the systems."""

    x: Any
    energy: Any
    converged: Any
    """Whether the largest force is within the tolerance."""
    largest_force: Any
    steps: Any
    """Evaluations after the first."""
    outcome: Any
    """One of running, converged, out_of_steps, stalled, not_finite and stopped."""


class NotFiniteError(ValueError):
    """The function gave NaN or infinity. `result` has every system, the finished ones too."""

    result: Minimum


def _describe(x: Any, entries: bytes, batch: bool) -> Minimum:
    systems = np.frombuffer(entries, _ENTRY)
    outcome = _OUTCOMES[systems["outcome"]]
    converged = outcome == "converged"
    fields = systems["energy"], converged, systems["largest_force"], systems["steps"], outcome
    return Minimum(x, *(field.copy() if batch else field.item() for field in fields))


def _evaluate(fun: Callable[[Any], Any], x: Any, systems: int) -> tuple[Any, Any]:
    answer = fun(x)
    if not isinstance(answer, tuple | list) or len(answer) != 2:
        raise TypeError(f"fun: must return (energy, gradient), not {type(answer).__name__}")
    energy, gradient = answer
    energies = np.asarray(energy.tolist() if hasattr(energy, "tolist") else energy)
    if energies.dtype.kind not in "fiu":
        raise TypeError(f"fun: must return a real energy, not {energies.dtype}")
    if energies.size != systems:
        raise ValueError(f"fun: returned {energies.size} energies, and must return {systems}")
    return energies.astype(np.float64).ravel(), gradient


def minimize(
    fun: Callable[[Any], tuple[Any, Any]],
    x0: Any,
    method: Method = "lbfgs",
    *,
    tolerance: float | None = None,
    max_steps: int = 10_000,
    offsets: Any = None,
    batched: bool = False,
    progress: Callable[[Minimum], object] | None = None,
    first_step: float = 0.2,
    max_step: float = math.inf,
    history: int = 10,
    time_step: float = 0.1,
    max_time_step: float = 1.0,
    device: object = None,
    comm: Any = None,
) -> Minimum:
    """Find a minimum of `fun`, which takes a new array like x0 and returns (energy, gradient).

    It has converged when no vector of the gradient, along the last axis, is longer than
    `tolerance`: by default 1e-6, or 1e-3 for float32. With `offsets` or `batched`, as for dot,
    there are several independent systems and `fun` returns an energy for each.

    No vector moves further than `first_step` at first, or ever further than `max_step`. `history`
    is for L-BFGS, and the time steps for FIRE. `progress` gets a Minimum after each evaluation,
    whose x is the point evaluated, and may return False to make the next one the last. NaN from
    `fun` raises NotFiniteError, once the other systems have finished.

    With an mpi4py communicator as `comm`, x0 is this rank's share; see lanewise.mpi.minimize.
    """
    batch = batched or offsets is not None
    with contextlib.nullcontext() if comm is None else _group.together(comm) as group:
        methods = get_args(Method)
        if method not in methods:
            raise ValueError(f"method: must be one of {', '.join(methods)}, not {method!r}")
        if tolerance is not None and not tolerance >= 0:
            raise ValueError(f"tolerance: must be 0 or more, not {tolerance}")
        limits = -1 if tolerance is None else tolerance, max_steps, first_step, max_step
        settings = methods.index(method), *limits, history, time_step, max_time_step
        if group is not None:
            _group.match(group, "method, options", settings)
        minimizer, systems = _native._minimizer_open(x0, settings, offsets, batched, device, group)
        try:
            like = _native._minimizer_step(minimizer, x0)[0]  # a model that `fun` cannot change
            x, running, entries = _native._minimizer_step(minimizer, like)
            stop = False
            while running:
                evaluated = x
                answer = _evaluate(fun, x, systems)
                x, running, entries = _native._minimizer_step(minimizer, like, *answer, stop)
                if progress is not None:
                    verdict = progress(_describe(evaluated, entries, batch))
                    stop = verdict is not None and not verdict
                if group is not None:
                    stop = bool(_native._mpi_reduce(group, np.array([stop]), "max"))
        finally:
            _native._minimizer_close(minimizer)
    result = _describe(x, entries, batch)
    for system in np.flatnonzero(result.outcome == "not_finite")[:1]:
        error = NotFiniteError(
            f"fun: the energy or gradient{f' of system {system}' if batch else ''} is NaN or "
            f"infinite at step {np.ravel(result.steps)[system]}"
        )
        error.result = result
        raise error
    return result
