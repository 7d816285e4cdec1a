"""Random numbers, vector operations and minimisers."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lanewise as lw

METHODS = ["lbfgs", "fire", "nesterov", "gradient_descent"]


def test_bits_start_with_the_published_block(writable_kind):
    bits = writable_kind.run(lw.random_bits, np.zeros(4, np.int32), 0).view(np.uint32)
    assert bits.tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_numbers_follow_their_particles(writable_kind, rng, dtype):
    empty = np.zeros((500, 3), dtype)
    ids = rng.permutation(500)
    for draw, slack in (lw.random_uniform, 0), (lw.random_normal, 1e-5):
        every = draw(empty.copy(), 2**64 - 1, 9)
        later = writable_kind.run(draw, empty[7:], 2**64 - 1, 9, first=7)
        assert_allclose(later, every[7:], 0, slack)
        assert_allclose(writable_kind.run(draw, empty, 2**64 - 1, 9, ids=ids), every[ids], 0, slack)
        assert not np.any(draw(empty.copy(), 2**64 - 1, 10) == every)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_distributions(dtype):
    count = 1 << 20
    uniform = lw.random_uniform(np.empty(count, dtype), 3)
    assert uniform.min() >= 0
    assert uniform.max() < 1
    assert abs(np.histogram(uniform, 16, (0, 1))[0] - count / 16).max() < 5 * (count / 16) ** 0.5
    normal = lw.random_normal(np.empty(count, dtype), 3).astype(float)
    moments = [np.mean(normal**power) for power in (1, 2, 3, 4)]
    assert_allclose([*moments, np.mean(normal[1:] * normal[:-1])], [0, 1, 0, 3, 0], atol=0.04)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_vector_operations(kind, rng, dtype):
    x, y = rng.random((2, 4, 300, 3)).astype(dtype)
    masses = rng.random((4, 300)).astype(dtype)
    dots, squares = (x * y).sum(-1), (x * x).sum(-1)

    def close(found, expected):
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        assert_allclose(found, expected, 8 * np.finfo(dtype).eps)

    assert_array_equal(kind.run(lw.scale, x, 0.3), 0.3 * x)
    assert_array_equal(kind.run(lw.axpy, 0.3, x, y), 0.3 * x + y)
    assert_array_equal(kind.run(lw.combine, ((2, x), (-0.5, y), (0.1, x))), 2 * x - y / 2 + 0.1 * x)
    close(kind.run(lw.dots, x, y), dots)
    close(kind.run(lw.norms, x), np.sqrt(squares))
    close(kind.run(lw.weighted_squares, x, masses, 0.5), 0.5 * masses * squares)
    close(kind.run(lw.dot, x, y), dots.sum())
    close(kind.run(lw.norm, x, batched=True), np.sqrt(squares.sum(1)))
    close(kind.run(lw.largest_norm, x), np.sqrt(squares.max()))
    close(kind.run(lw.largest_norm, -x[0, 0]), x[0, 0].max())
    parts = np.array([dots[0, :10].sum(), 0, dots[0, 10:].sum()], dtype)
    close(kind.run(lw.dot, x[0], y[0], offsets=np.array([0, 10, 10, 300])), parts)
    table = [[each.sum(1), each.max(1)] for each in (dots, squares)]
    measured = kind.run(lw.measure, ((x, y), (x, x)), batched=True)
    assert_allclose(measured, np.moveaxis(table, -1, 0), 1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_dot_takes_only_its_own_vector(writable_kind, rng, dtype):
    for dimension in [*range(1, 19), 97, 193, 417]:
        x, y = rng.integers(-9, 10, (2, 75, dimension)).astype(dtype)
        x[::7], x[1], y[1] = np.nan, -0.0, 1
        dots = writable_kind.run(lw.dots, x, y)
        assert_array_equal(dots, (x * y).sum(1))
        assert not np.signbit(dots[1])
        assert_array_equal(writable_kind.run(lw.norms, x), np.sqrt((x * x).sum(1)))


def test_in_place_on_a_strided_array():
    x, y = np.arange(6.0), np.ones(12)
    lw.axpy(2, x, y[::2], out=y[::2])
    assert y.tolist() == [1, 1, 3, 1, 5, 1, 7, 1, 9, 1, 11, 1]


def well(x):
    return (x * x).sum() / 2, x


X = np.ones((4, 3))


@pytest.mark.parametrize(
    ("error", "name", "call"),
    [
        (TypeError, "out", lambda: lw.random_bits(X.copy(), 1)),
        (TypeError, "out", lambda: lw.random_normal(np.zeros(3, int), 1)),
        (ValueError, "seed", lambda: lw.random_uniform(X.copy(), -1)),
        (ValueError, "ids", lambda: lw.random_uniform(X.copy(), 1, ids=[1, 2])),
        (ValueError, "y", lambda: lw.axpy(1, X, X.T)),
        (TypeError, "y", lambda: lw.dot(X, X.astype("float32"))),
        (ValueError, "weights", lambda: lw.weighted_squares(X, X)),
        (ValueError, "x", lambda: lw.norms(X[:, :0])),
        (ValueError, "offsets", lambda: lw.norm(X, offsets=[0, 5])),
        (ValueError, "offsets", lambda: lw.norm(X, offsets=[0, 4], batched=True)),
        (ValueError, "terms", lambda: lw.combine([])),
        (ValueError, "terms", lambda: lw.combine([(1, X), (1, X.T)])),
        (TypeError, "terms", lambda: lw.combine([(None, X)])),
        (ValueError, "pairs", lambda: lw.measure([(X, X)] * 25)),
        (ValueError, "method", lambda: lw.minimize(well, X, "newton")),
        (ValueError, "tolerance", lambda: lw.minimize(well, X, tolerance=-1)),
        (ValueError, "history", lambda: lw.minimize(well, X, history=0)),
        (ValueError, "offsets", lambda: lw.minimize(well, X, offsets=[3, 1])),
        (TypeError, "x0", lambda: lw.minimize(well, X * 1j)),
        (TypeError, "fun", lambda: lw.minimize(lambda x: 1.0, X)),
        (TypeError, "fun", lambda: lw.minimize(lambda x: (None, x), X)),
        (ValueError, "fun", lambda: lw.minimize(well, X, batched=True)),
        (ValueError, "gradient", lambda: lw.minimize(lambda x: (1, x.T), X)),
        (TypeError, "gradient", lambda: lw.minimize(lambda x: (1, None), X)),
    ],
)
def test_bad_input_is_named(error, name, call):
    with pytest.raises(error, match=f"^{name}:"):
        call()


def lennard_jones(x):
    apart = x[:, None] - x
    squares = (apart * apart).sum(-1)
    sixths = (squares > 0) / (squares + (squares == 0)) ** 3
    pulls = 24 * sixths * (1 - 2 * sixths) / (squares + (squares == 0))
    return 2 * (sixths * (sixths - 1)).sum(), (pulls[..., None] * apart).sum(1)


@pytest.mark.parametrize(
    ("method", "dtype"), [*zip(METHODS, ["float32", "float64"] * 2, strict=True)]
)
def test_thirteen_atoms_reach_the_icosahedron(writable_kind, rng, method, dtype):
    corners = [
        np.roll([0, a, b], i) for a in (-0.58, 0.58) for b in (-0.94, 0.94) for i in range(3)
    ]
    start = (np.array([[0, 0, 0], *corners]) + rng.normal(0, 0.05, (13, 3))).astype(dtype)
    x0 = writable_kind.put(start)
    result = lw.minimize(lennard_jones, x0, method, **writable_kind.options)
    x = writable_kind.get(result.x)
    assert result.converged is True
    assert x.dtype == dtype
    assert result.energy == pytest.approx(-44.326801, abs=1e-6 if dtype == "float64" else 1e-4)
    forces = writable_kind.get(lennard_jones(result.x)[1])
    assert result.largest_force == pytest.approx(np.linalg.norm(forces, axis=1).max(), rel=1e-5)
    assert_array_equal(writable_kind.get(x0), start)


def test_every_kind_of_array(kind):
    result = lw.minimize(well, kind.put(X.astype("float32")), **kind.options)
    assert_allclose(kind.get(result.x), 0, atol=1e-3)


def rosenbrock(x):
    valley = x[1:] - x[:-1] ** 2
    gradient = np.append(-400 * x[:-1] * valley - 2 * (1 - x[:-1]), 0)
    gradient[1:] += 200 * valley
    return (100 * valley**2 + (1 - x[:-1]) ** 2).sum(), gradient


@pytest.mark.parametrize(("history", "most_steps"), [(3, 160), (20, 110)])
def test_lbfgs_uses_its_history(history, most_steps):
    result = lw.minimize(rosenbrock, [-1] * 10, history=history, max_steps=most_steps)
    assert_allclose(result.x, 1, atol=1e-5)


@pytest.mark.parametrize("method", ["nesterov", "gradient_descent"])
def test_a_curved_valley_is_followed(method):
    assert lw.minimize(rosenbrock, [-1] * 10, method, max_steps=6000).converged


@pytest.mark.parametrize("method", METHODS)
def test_batches_match_their_systems_alone(rng, method):
    def quartic(x):
        return (x**4 / 4 + x * x / 2).sum(), x**3 + x

    def together(x):
        return [quartic(part)[0] for part in np.split(x, offsets[1:-1])], quartic(x)[1]

    offsets = [0, 5, 5, 1300]
    x0 = rng.normal(size=(1300, 3))
    batch = lw.minimize(together, x0, method, offsets=offsets)
    alone = [lw.minimize(quartic, part, method) for part in np.split(x0, offsets[1:-1])]
    assert batch.converged.tolist() == [True] * 3
    assert batch.steps.tolist() == [each.steps for each in alone]
    assert_array_equal(batch.x, np.concatenate([each.x for each in alone]))


@pytest.mark.parametrize("method", METHODS)
def test_nan_is_reported_and_the_rest_finish(method):
    def second_breaks(x):
        return [x[0] ** 2, x[1] ** 2 if x[1] > 0.5 else np.nan], 2 * x

    with pytest.raises(lw.NotFiniteError, match="system 1") as caught:
        lw.minimize(second_breaks, np.ones(2), method, batched=True)
    assert caught.value.result.outcome.tolist() == ["converged", "not_finite"]
    with pytest.raises(lw.NotFiniteError):
        lw.minimize(lambda x: (0, x * np.nan), 1.0, method)


def test_callbacks_may_call_lanewise_stop_and_raise():
    seen = []

    def watch(state):
        seen.append(state)
        return state.steps < 2

    result = lw.minimize(lambda x: (lw.dot(x, x) / 2, x), X, "fire", progress=watch)
    assert (result.outcome, result.converged, result.steps) == ("stopped", False, 3)
    assert len({state.energy for state in seen}) == 4
    for state in [*seen, result]:
        assert state.energy == pytest.approx(well(state.x)[0])
    with pytest.raises(ZeroDivisionError):
        lw.minimize(lambda x: 1 / 0, X)


def test_benchmark_agrees_with_numpy():
    script = Path(__file__).resolve().parents[2] / "bench" / "vector_bench.py"
    subprocess.run([sys.executable, script, "--device=cpu", "-n1500"], check=True)
