"""Tridiagonal systems, sparse products and list ranking."""

import numpy as np
import pytest

import lanewise as lw


def dense_solution(a, b, c, d):
    matrix = np.diag(a[1:], -1) + np.diag(b) + np.diag(c[:-1], 1)
    return np.linalg.solve(matrix.astype(float), d)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_systems_along_any_axis(kind, rng, dtype, axis):
    a, b, c, d = rng.uniform(-1, 1, (4, 5, 6, 7)).astype(dtype)
    b += 3
    x = kind.run(lw.solve_tridiagonal, a, b, c, d, axis=axis)
    assert (x.dtype, x.shape) == (dtype, d.shape)
    rows = [np.moveaxis(array, axis, -1).reshape(-1, d.shape[axis]) for array in (a, b, c, d, x)]
    for *system, found in zip(*rows, strict=True):
        np.testing.assert_allclose(found, dense_solution(*system), atol=8 * np.finfo(dtype).eps)


def test_whole_numbers_that_need_pivoting(kind):
    x = kind.run(lw.solve_tridiagonal, *np.array([[0, 1, 1], [0, 1, 2], [1, 1, 0], [2, 6, 8]]))
    assert x.dtype == np.float64
    assert x.tolist() == [1, 2, 3]


def test_singular_systems_are_reported_one_by_one(kind):
    ones, b = np.ones((3, 2)), np.array([[3.0, 3], [1, 1], [0, 0]])
    with pytest.raises(ValueError, match="system 1 is singular"):
        kind.run(lw.solve_tridiagonal, ones, b, ones, ones)
    x, singular = kind.run(lw.solve_tridiagonal, ones, b, ones, ones, return_singular=True)
    assert singular.tolist() == [False, True, False]
    np.testing.assert_allclose(x, [[0.25, 0.25], [np.nan, np.nan], [1, 1]])


def test_flagged_results_are_complete_when_the_caller_reads_them(kind):
    """One GPU thread takes milliseconds over the singular system, and JAX would not wait for it."""
    for length in (90_001, 90_002):
        x, singular = kind.run(lw.solve_tridiagonal, *np.ones((4, length)), return_singular=True)
        assert singular == (length % 3 == 2)
        assert (np.isnan(x) == singular).all()


def test_solving_in_place_with_broadcast_diagonals():
    d = np.ones((4, 3))
    side, middle = np.broadcast_to(-1.0, d.shape), np.broadcast_to(2.0, d.shape)
    assert lw.solve_tridiagonal(side, middle, side, d, out=d) is d
    np.testing.assert_allclose(d, [[1.5, 2, 1.5]] * 4)


def test_empty_and_mismatched_systems():
    for shape in [(0,), (0, 3), (3, 0)]:
        x, singular = lw.solve_tridiagonal(*np.ones((4, *shape)), return_singular=True)
        assert (x.shape, singular.shape, singular.any()) == (shape, shape[:-1], False)
    with pytest.raises(ValueError, match="c: has shape"):
        lw.solve_tridiagonal([0, 1], [2, 3], [1], [4, 7])
    with pytest.raises(ValueError, match="scalar"):
        lw.solve_tridiagonal(0, 1, 0, 1)
    with pytest.raises(TypeError, match="d: must hold"):
        lw.solve_tridiagonal([0], [1], [0], [1j])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_sparse_product(kind, rng, dtype):
    matrix = (rng.integers(-5, 6, (90, 70)) * (rng.random((90, 70)) < 0.4)).astype(dtype)
    matrix[[0, 40, 41, 89]] = 0
    rows, columns = matrix.nonzero()
    offsets, x = rows.searchsorted(np.arange(91)), rng.integers(-5, 6, 70).astype(dtype)
    y = kind.run(lw.spmv, matrix[rows, columns], columns.astype(np.int32), offsets, x)
    np.testing.assert_array_equal(y, matrix @ x, strict=True)


def test_sparse_product_accumulates(writable_kind):
    csr = np.array([2.0, 3]), np.array([1, 0]), np.array([0, 0, 2])
    y = writable_kind.run(lw.spmv, *csr, np.array([10.0, 1]), out=np.ones(2), accumulate=True)
    assert y.tolist() == [1, 33]


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (([1.0], [1], [0, 1], [1.0]), ValueError, "indices: the index at position 0"),
        (([1.0], [0], [0, 2], [1.0]), ValueError, "offsets: must run from 0 to 1"),
        (([1.0], [0], [], [1.0]), ValueError, "offsets"),
        (([1.0], [0, 0], [0, 1], [1.0]), ValueError, "indices: has shape"),
        (([1.0], [0], [0, 1], [[1.0]]), ValueError, "x: has shape"),
        (([1.0], [0], [0, 1], [1]), TypeError, "x: must hold the same type"),
        (([1], [0], [0, 1], [1]), TypeError, "values: must hold"),
    ],
)
def test_bad_sparse_products(arguments, error, words):
    with pytest.raises(error, match=words):
        lw.spmv(*arguments)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_list_ranks_and_values(kind, rng, dtype):
    order = rng.permutation(50_000)
    links = np.full(len(order), -1, dtype)
    links[order[:-1]] = order[1:]
    ranks = kind.run(lw.list_rank, links, order[0])
    np.testing.assert_array_equal(ranks, order.argsort().astype(dtype), strict=True)
    values = rng.random((len(order), 3))
    np.testing.assert_array_equal(kind.run(lw.list_order, links, order[0], values), values[order])


@pytest.mark.parametrize(
    ("links", "head", "words"),
    [([1, 0], 0, "cycle"), ([-1, 0], 0, "misses"), ([1, 2], 0, "node 1"), ([-1], 1, "head")],
)
def test_broken_lists(kind, links, head, words):
    with pytest.raises(ValueError, match=words):
        kind.run(lw.list_rank, np.array(links), head)


def test_empty_list():
    assert lw.list_rank([], -1).shape == (0,)


def test_a_lone_dominant_system_keeps_its_accuracy_whatever_the_rows_scales():
    scale = (10 ** np.random.default_rng(0).uniform(-6, 6, 100)).astype(np.float32)
    d = 5 * scale
    d[[0, -1]] = 4 * scale[[0, -1]]
    np.testing.assert_allclose(lw.solve_tridiagonal(scale, 3 * scale, scale, d), 1, atol=1e-5)
