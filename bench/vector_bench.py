"""Time random numbers, vector operations and FIRE from Python beside NumPy, PyTorch and cuRAND.

Counts are of elements, three to a vector unless the case says otherwise. Both sides write to arrays
that exist already. Random numbers are checked by their moments, and the rest against the peer.
"""

import argparse
import csv
import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from python_bench import find_peers, parse_sizes, read_options, select, time_race
from races import NumPy, Race
from tables import COLUMNS, count_label

import lanewise as lw

DEFAULT_SIZES = {"cpu": "3072,3e5,3e7", "cuda": "3072,3e6,3e7,3e8"}
FIRE_STEPS = 40


@functools.cache
def curand() -> tuple[Any, ctypes.c_void_p]:
    """The cuRAND that PyTorch has loaded, and a Philox generator."""
    library, generator, philox = ctypes.CDLL("libcurand.so.10"), ctypes.c_void_p(), 161
    if library.curandCreateGenerator(ctypes.byref(generator), philox) != 0:
        sys.exit("cannot create a cuRAND generator")
    return library, generator


def peer_random(peer: NumPy, normal: bool, x: Any) -> Callable[[], Any]:
    if peer.device == "cpu":
        method = peer.generator.standard_normal if normal else peer.generator.random
        return lambda: method(dtype=x.dtype, out=x)
    library, generator = curand()
    double = x.element_size() == 8
    real = ctypes.c_double if double else ctypes.c_float
    name = f"curandGenerate{'Normal' if normal else 'Uniform'}{'Double' * double}"
    arguments: list[Any] = [generator, ctypes.c_void_p(x.data_ptr()), ctypes.c_size_t(len(x))]
    arguments += [real(0), real(1)] * normal
    return lambda: getattr(library, name)(*arguments) == 0 or sys.exit(f"{name} failed")


def race_random(normal: bool, peer: NumPy, x: Any) -> Race | None:
    x = x.ravel()[: len(x) // 2 * 6]  # cuRAND makes normal numbers only in pairs
    draw = lw.random_normal if normal else lw.random_uniform
    mean, variance = (0, 1) if normal else (1 / 2, 1 / 12)
    drawn = peer.convert(draw(x, 1), "float64") - mean
    errors = float(drawn.mean()) / variance**0.5, float((drawn * drawn).mean()) / variance - 1
    if max(map(abs, errors)) > 8 / len(x) ** 0.5:
        return None
    return Race(x, lambda: draw(x, 1), peer_random(peer, normal, x), lambda: x)


def race_scale(peer: NumPy, x: Any) -> Race:
    ours, theirs = x * 0, x * 0
    return Race(x, lambda: lw.scale(x, 3, out=ours), lambda: peer.xp.multiply(x, 3, out=theirs))


def race_axpy(peer: NumPy, x: Any) -> Race:
    ours, theirs = x * 1, x * 1

    def add() -> Any:
        return theirs.add_(x, alpha=2) if peer.device == "cuda" else np.add(theirs, 2 * x, theirs)

    return Race(x, lambda: lw.axpy(2, x, ours, out=ours), add)


def race_dot(peer: NumPy, x: Any) -> Race:
    y = x + 1
    first, second = x.ravel(), y.ravel()
    exact = peer.convert(first, "float64") @ peer.convert(second, "float64")
    return Race(x, lambda: lw.dot(x, y), lambda: first @ second, lambda: exact, 1e-6)


def peer_norms(peer: NumPy, x: Any) -> Any:
    return x.norm(dim=1) if peer.device == "cuda" else np.sqrt(np.einsum("ij,ij->i", x, x))


def race_norms(peer: NumPy, x: Any) -> Race:
    return Race(x, lambda: lw.norms(x), lambda: peer_norms(peer, x), tolerance=1e-6)


def race_dots(peer: NumPy, x: Any) -> Race:
    y = x + 1
    return Race(x, lambda: lw.dots(x, y), lambda: (x * y).sum(1), tolerance=1e-6)


def race_largest_norm(peer: NumPy, x: Any) -> Race:
    return Race(x, lambda: lw.largest_norm(x), lambda: peer_norms(peer, x).max(), tolerance=1e-6)


def in_dimension(dimension: int, race: Callable[[NumPy, Any], Race], peer: NumPy, x: Any) -> Race:
    flat = x.ravel()
    return race(peer, flat[: len(flat) // dimension * dimension].reshape(-1, dimension))


def plain_fire(peer: NumPy, x0: Any, gradient: Any) -> Any:
    """FIRE in the peer's array operations, for a gradient that never turns."""
    x, velocity, force = x0 * 1, x0 * 0, -gradient
    time_step, mixing = 0.1, 0.1
    for step in range(FIRE_STEPS):
        flat_force, flat_velocity = force.ravel(), velocity.ravel()
        if float(peer_norms(peer, force).max()) > 0 and float(flat_force @ flat_velocity) > 0:
            speed = float((flat_velocity @ flat_velocity) / (flat_force @ flat_force)) ** 0.5
            velocity *= 1 - mixing
            velocity += mixing * speed * force
            if step > 5:
                time_step, mixing = min(1.1 * time_step, 1), 0.99 * mixing
        velocity += time_step * force
        x += time_step * velocity
    return x


def race_fire(peer: NumPy, x: Any) -> Race:
    gradient = -x

    def ours() -> Any:
        return lw.minimize(
            lambda _: (0, gradient), x, "fire", max_steps=FIRE_STEPS, first_step=99
        ).x

    return Race(x, ours, lambda: plain_fire(peer, x, gradient), tolerance=1e-3)


CASES: dict[str, tuple[str, Callable[[NumPy, Any], Race | None]]] = {
    "uniform-f32": ("float32", functools.partial(race_random, False)),
    "uniform-f64": ("float64", functools.partial(race_random, False)),
    "normal-f32": ("float32", functools.partial(race_random, True)),
    "normal-f64": ("float64", functools.partial(race_random, True)),
    "scale": ("float32", race_scale),
    "axpy": ("float32", race_axpy),
    "dot": ("float32", race_dot),
    "dot-f64": ("float64", race_dot),
    "norms": ("float32", race_norms),
    "largest-norm": ("float32", race_largest_norm),
    "norms-6d": ("float32", functools.partial(in_dimension, 6, race_norms)),
    "largest-norm-6d": ("float32", functools.partial(in_dimension, 6, race_largest_norm)),
    "norms-400d": ("float32", functools.partial(in_dimension, 400, race_norms)),
    "largest-norm-400d": ("float32", functools.partial(in_dimension, 400, race_largest_norm)),
    "dots": ("float32", race_dots),
    f"fire-{FIRE_STEPS}-steps": ("float32", race_fire),
}


def time_case(peer: NumPy, name: str, count: int) -> list[Any]:
    """Print a result, and return its row of the table."""
    dtype, make_race = CASES[name]
    x = peer.convert(peer.random(max(2, count // 3) * 3) >> 40, dtype).reshape(-1, 3) / 2**23
    race = make_race(peer, x)
    times = time_race(peer, race) if race else None
    if times is None:
        sys.exit(f"{name} is wrong for {count} elements")
    ours, theirs, copy = times
    rival = (
        "cuRAND" if peer.device == "cuda" and name.startswith(("uniform", "normal")) else peer.name
    )
    figures = f"{ours * 1e6:10.1f} us {theirs * 1e6:10.1f} us {theirs / ours:6.2f}x {rival}"
    print(f"{name:17} {count_label(count):>11} {figures}", flush=True)
    place = ["python", peer.device, peer.hardware(), lw.get_threads()]
    return [*place, name, "uniform", count, f"{ours:.4e}", rival, f"{theirs:.4e}", f"{copy:.4e}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-c", "--cases", default="all", help=f"patterns among {', '.join(CASES)}")
    parser.add_argument("-n", "--sizes", type=parse_sizes, help=f"default {DEFAULT_SIZES}")
    options = read_options(parser)
    rows = [
        time_case(peer, name, count)
        for peer in find_peers(options.device)
        for count in options.sizes or parse_sizes(DEFAULT_SIZES[peer.device])
        for name in select(list(CASES), options.cases)
    ]
    if not rows:
        sys.exit("no case matches")
    if options.tsv:
        with options.tsv.open("w") as file:
            csv.writer(file, delimiter="\t", lineterminator="\n").writerows([COLUMNS, *rows])


if __name__ == "__main__":
    main()
