"""Checks of lanewise.mpi against one process, for any number of ranks.

    mpirun -n 3 python -m mpi4py tests/mpi/checks.py [cuda | cupy | huge]

Every rank makes the whole input from one seed and takes its share. `cuda` sends NumPy arrays to the
GPU, `cupy` keeps arrays there, and `huge` moves over 2^31 bytes between two ranks, in 20 GB.
"""

import itertools
import os
import sys

import numpy as np
from mpi4py import MPI
from numpy.testing import assert_allclose, assert_array_equal

import lanewise as lw
import lanewise.mpi

comm = MPI.COMM_WORLD
mode = sys.argv[1] if len(sys.argv) > 1 else "cpu"
on = {"device": "cuda"} if mode == "cuda" else {}
rng = np.random.default_rng(comm.size)
if mode == "cupy":
    from cupy import asarray as put
    from cupy import asnumpy as get
else:
    put = get = np.asarray


def any_share(count):
    """This rank's slice of a division that is uneven, leaves ranks empty, or gives one all."""
    uneven = np.sort(rng.integers(0, count + 1, comm.size + 1))
    divisions = uneven, np.repeat(uneven[1::2], 2), np.zeros(comm.size, int)
    bounds = [0, *divisions[rng.choice(3, p=[0.6, 0.3, 0.1])][: comm.size - 1], count]
    return slice(bounds[comm.rank], bounds[comm.rank + 1])


def same_bits(found, expected):
    found, expected = get(found), np.asarray(expected)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert found.tobytes() == expected.tobytes(), (found, expected)


def same_everywhere(value):
    assert len(set(comm.allgather(value))) == 1, value


def check_folds():
    for dtype, count in itertools.product(["i1", "u4", "i8", "f4", "f8", "?"], [2, 3000]):
        x = rng.integers(-3, 4, count).astype(dtype)
        own = any_share(count)
        for op in "sum", "min", "max", *(["product"] * (x.dtype.kind != "f")):
            same_bits(lw.mpi.reduce(put(x[own]), comm, op, **on), lw.reduce(x, op))
        for ties in "first", "last":
            assert lw.mpi.argmin(put(x[own]), comm, ties, **on) == lw.argmin(x, ties=ties)
            assert lw.mpi.argmax(put(x[own]), comm, ties, **on) == lw.argmax(x, ties=ties)
    x, y = rng.normal(size=(2, 5000))
    own = any_share(len(x))
    for found, expected in [
        (lw.mpi.dot(put(x[own]), put(y[own]), comm, **on), x @ y),
        (lw.mpi.reduce(put(x[own]), comm, initial=7, **on), x.sum() + 7),
    ]:
        assert_allclose(float(found), expected, rtol=1e-10)
        same_everywhere(float(found))
    x[[1234, 4000]] = np.nan
    assert lw.mpi.argmin(put(x[own]), comm, **on) == 1234
    assert np.isnan(get(lw.mpi.reduce(put(x[own]), comm, "max", **on)))
    assert lw.mpi.reduce(put(x[:0]), comm, **on) == 0


def check_scan():
    both = [False, True]
    for op, exclusive, reverse, density in itertools.product(
        ["sum", "max"], both, both, [None, 0.002, 0.3]
    ):
        x = rng.integers(-99, 99, 1000).astype(rng.choice(["i2", "i8", "f8"]))
        heads = None if density is None else rng.random(len(x)) < density
        initial = rng.choice([None, 5])
        expected = lw.scan(x, op, exclusive, reverse, heads, initial=initial)
        own = any_share(len(x))
        flags = None if heads is None else put(heads[own])
        found = lw.mpi.scan(put(x[own]), comm, op, exclusive, reverse, flags, initial=initial, **on)
        same_bits(found, expected[own])


def check_sort():
    count = 40_000
    odd = np.array([np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf, 1])
    inputs = [
        *(rng.integers(0, 256, count * 8, "u1").view(t)[:count] for t in "bHiIqQfd"),
        *(rng.choice(odd, count).astype(t) for t in "fd"),
        np.full(count, 2**32 - 1, "u4"),
        np.zeros(count),
        np.arange(count)[::-1],
        rng.zipf(1.5, count),
        *(rng.random(few) for few in (0, 1, 4, 300)),
    ]
    for number, keys in enumerate(inputs):
        descending = (number + comm.size) % 2 == 0
        values = rng.integers(0, 2**15, (len(keys), 3), "i2")
        own = any_share(len(keys))
        sent = lw.mpi.info(comm).bytes_sent
        found = lw.mpi.sort(put(keys[own]), comm, put(values[own]), descending, **on)
        sent = comm.allreduce(lw.mpi.info(comm).bytes_sent - sent)
        if len(keys) == count:  # so the first exchange was even, and left little for the second
            sample = min(1024 * comm.size, count // comm.size) * keys.itemsize * (comm.size - 1)
            assert sent - sample < 1.2 * (keys.nbytes + values.nbytes)
        for column, whole in zip(found, lw.sort(keys, values, descending), strict=True):
            same_bits(column, np.array_split(whole, comm.size)[comm.rank])
        same_bits(lw.mpi.sort(put(keys[own]), comm, descending=descending, **on), get(found[0]))


def check_knn():
    holes = rng.random((3000, 3), "f4")
    holes[::3, 1] = np.nan
    for points, k, options in [
        (rng.random((6000, 3), "f4"), 10, {}),
        (rng.normal(size=(2000, 2)) ** 3, 1, {"metric": "sqeuclidean"}),
        (rng.integers(0, 6, (3000, 3)).astype("f4"), 40, {}),
        (rng.random((2000, 4)), 5, {"metric": "manhattan", "weights": [0.01, 0, 0.03, 0.02]}),
        (rng.random((2000, 3), "f4"), 9, {"weights": [0.01, 0.02, 0.001], "max_distance": 0.01}),
        (rng.random((1000, 40), "f4"), 3, {}),
        (rng.random((500, 2), "f4") * np.float32(1e-23), 3, {}),
        (np.ones((700, 2)), 4, {}),
        (holes, 6, {}),
        (rng.random((4, 3)), 7, {}),
        (np.empty((0, 3)), 2, {}),
    ]:
        queries = np.concatenate([points[:300], points[-200:] * 3, np.zeros((1, points.shape[1]))])
        queries = queries.astype(points.dtype)
        held, asked = any_share(len(points)), any_share(len(queries))
        found = lw.mpi.knn(put(points[held]), put(queries[asked]), k, comm, **options, **on)
        for column, whole in zip(found, lw.knn(points, queries, k, **options), strict=True):
            same_bits(column, whole[asked])


def check_neighbors():
    skewed = np.array([[9.0, 0, 0], [14, 8, 0], [-3, 5, 10]])
    lattice = np.indices((8, 8, 8)).reshape(3, -1).T.astype("f4")
    for positions, cutoff, cell, pbc in [
        (rng.uniform(-2, 3, (900, 3)) @ skewed, 1.7, skewed, None),
        (rng.random((700, 3)) @ skewed, 1.5, skewed, [True, False, True]),
        (rng.random((700, 3)) @ skewed, 1.5, skewed, [False, True, False]),
        (rng.normal(size=(800, 3)).astype("f4"), 0.5, None, None),
        (rng.random((400, 3)) @ skewed, 4.5, skewed, None),
        (lattice, 1.5, [8, 8, 8], True),
        (rng.random((600, 2)) * 20, 1.2, [[20, 1], [7, 20]], None),
        (rng.random((30, 3)), 2.1, np.eye(3), None),
        (rng.uniform(-70, 70, (200, 3)), 0.3, np.eye(3), None),
        (rng.uniform(-2, 2, (200, 5)), 0.4, np.eye(5), None),
        (rng.random((1, 3)), 1.5, np.eye(3), None),
        (np.empty((0, 3)), 1.0, None, None),
    ]:
        for half in False, True:
            own = any_share(len(positions))
            *whole, counts, offsets = lw.neighbor_list(
                positions, cutoff, cell, pbc, half, "ijSdDno"
            )
            mine = put(positions[own])
            found = lw.mpi.neighbor_list(mine, cutoff, comm, cell, pbc, half, "ijSdDno", **on)
            *found, found_counts, found_offsets = map(get, found)
            same_bits(found_counts, counts[own])
            same_bits(found_offsets, offsets[own.start : own.stop + 1] - offsets[own.start])
            whole = [column[offsets[own.start] : offsets[own.stop]] for column in whole]
            same_bits(found[0], whole[0])
            ours, theirs = (np.lexsort((*c[2].T, c[1], c[0])) for c in (found, whole))
            for column, expected in zip(found, whole, strict=True):
                assert_array_equal(column[ours], expected[theirs], strict=True)


def check_no_rank_gets_everything():
    """A slab's halo is thin, so a rank sends each of its points about once."""
    points = np.random.default_rng(comm.rank).random((20_000, 3))
    for call in [
        lambda: lw.mpi.neighbor_list(put(points), 0.001, comm, np.eye(3), **on),
        lambda: lw.mpi.knn(put(points), put(points[:9]), 1, comm, **on),
    ]:
        before = lw.mpi.info(comm).bytes_sent
        call()
        assert lw.mpi.info(comm).bytes_sent - before < 2 * points.nbytes


def check_many_pairs_stay_home():
    """With so many pairs, the ranks send each other their positions instead."""
    points = np.random.default_rng(comm.rank).random((300, 3))
    before = lw.mpi.info(comm).bytes_sent
    first = lw.mpi.neighbor_list(put(points), 0.4, comm, np.eye(3), quantities="ijS", **on)[0]
    assert lw.mpi.info(comm).bytes_sent - before < 2 * comm.size * points.nbytes < 8 * len(first)
    if comm.rank == comm.size - 1:
        points[7] = np.nan
    fails(ValueError, "particle 7 ", lambda: lw.mpi.neighbor_list(put(points), 0.4, comm, **on))


def check_minimize():
    stiffness, centre = rng.uniform(1, 9, (2, 200, 3))

    def well(own):
        scale, target = put(stiffness[own]), put(centre[own])
        return lambda x: ((scale * (x - target) ** 2).sum() / 2, scale * (x - target))

    start = np.zeros_like(centre)
    for method in "lbfgs", "fire", "nesterov", "gradient_descent":
        own = any_share(len(start))
        alone = lw.minimize(well(slice(None)), put(start), method, max_steps=6, **on)
        early = lw.mpi.minimize(well(own), put(start[own]), comm, method, max_steps=6, **on)
        assert_allclose(get(early.x), get(alone.x)[own], atol=1e-8)
        assert_allclose(early.energy, alone.energy, rtol=1e-8)
    found = lw.mpi.minimize(well(own), put(start[own]), comm, **on)
    assert found.converged
    assert_allclose(get(found.x), centre[own], atol=1e-6)
    stopped = lw.mpi.minimize(well(own), put(start[own]), comm, progress=lambda _: comm.rank > 0)
    assert (stopped.outcome, stopped.steps) == ("stopped", 1)


def fails(kind, text, call):
    try:
        call()
    except kind as error:
        message = str(error)
    else:
        raise AssertionError(f"no {kind.__name__} about {text}")
    assert text in message, message
    same_everywhere(message)
    assert lw.mpi.reduce(put([1]), comm, **on) == comm.size


def check_errors():
    last = comm.rank == comm.size - 1
    x = put(np.arange(9.0))
    points = rng.random((50, 3))
    spoiled = put(np.where((np.arange(50) == 7)[:, None] & last, np.nan, points))

    def energy(x):
        value = 1 // (not last)
        return value * lw.mpi.dot(x, x, comm), 2 * x

    fails(TypeError, "keys:", lambda: lw.mpi.sort(np.array(["a"]) if last else x, comm))
    fails(ValueError, "op:", lambda: lw.mpi.scan(x, comm, "mean" if last else "sum"))
    fails(ValueError, "empty on every rank", lambda: lw.mpi.argmin(x[:0], comm))
    fails(ValueError, "particle 7", lambda: lw.mpi.neighbor_list(spoiled, 0.1, comm, **on))
    fails(ZeroDivisionError, "zero", lambda: lw.mpi.minimize(energy, x, comm))
    fails(lw.NotFiniteError, "NaN", lambda: lw.mpi.minimize(lambda x: (0, spoiled), spoiled, comm))
    fails(TypeError, "comm:", lambda: lw.mpi.sort(x, None))
    if comm.size > 1:
        fails(ValueError, "type: differs", lambda: lw.mpi.sort(x.astype("df"[last]), comm))
        fails(ValueError, "k: differs", lambda: lw.mpi.knn(points, points, 1 + last, comm))
        fails(ValueError, "cell", lambda: lw.mpi.neighbor_list(points, 0.1, comm, [1, 1, 1 + last]))
        fails(ValueError, "ranks", lambda: (lw.mpi.scan if last else lw.mpi.reduce)(x, comm))
        fails(ValueError, "differ", lambda: lw.mpi.minimize(energy, x, comm, history=2 + last))


def check_communicators():
    machine = comm.Split_type(MPI.COMM_TYPE_SHARED)
    cpus = len(set().union(*machine.allgather(os.sched_getaffinity(0))))
    assert machine.allreduce(lw.get_threads()) <= max(cpus, machine.size)
    part = comm.Split(comm.rank % 2)
    assert lw.mpi.reduce([comm.rank], part) == sum(range(comm.rank % 2, comm.size, 2))
    part.Free()


def check_huge():
    """The first rank's keys all belong on the second, and the second's on the first."""
    count = 2**31 // 8 + 2**24
    first = count * (1 - comm.rank)
    found = lw.mpi.sort(np.arange(first, first + count), comm)
    assert lw.mpi.info(comm).bytes_sent > 2**31
    for begin in range(0, count, 2**24):
        same_bits(found[begin : begin + 2**24], np.arange(2**24) + begin + count * comm.rank)


for name, check in list(globals().items()):
    if name.startswith("check_") and (name == "check_huge") == (mode == "huge"):
        check()
        if comm.rank == 0:
            print(f"{name} passed on {comm.size} ranks ({mode})", flush=True)
