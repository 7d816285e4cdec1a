import copy
import functools
import threading

import numpy as np
import pytest
from point_files import read_points

import lanewise as lw

EXACT = ["auto", "brute", "tree", "ball_cover"]
METRICS = ["euclidean", "sqeuclidean", "manhattan"]


def sums(queries, points, metric="euclidean", weights=None):
    """Every pair's terms, added in order of dimension in the points' type."""
    total = np.zeros((len(queries), len(points)), points.dtype)
    for axis, column in enumerate(np.ascontiguousarray(points.T)):
        gaps = abs(queries[:, axis, None] - column)
        weighed = gaps if weights is None else points.dtype.type(weights[axis]) * gaps
        total += weighed if metric == "manhattan" else weighed * gaps
    return total


def lengths(total, metric="euclidean"):
    return np.sqrt(total) if metric == "euclidean" else total


def least(total, k, metric="euclidean"):
    distances = np.full((len(total), k), np.inf, total.dtype)
    indices = np.full((len(total), k), -1)
    for row, found, numbers in zip(total, distances, indices, strict=True):
        bound = np.partition(row, k - 1)[k - 1] if k < len(row) else np.inf
        [near] = np.nonzero(np.isfinite(row) & ~(row > bound))
        near = near[np.argsort(row[near], kind="stable")[:k]]
        found[: len(near)], numbers[: len(near)] = row[near], near
    return lengths(distances, metric), indices


def assert_same(actual, expected):
    for part, wanted in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(part, wanted, strict=True)


def query(points, queries, k, **options):
    return lw.KnnIndex(points, **options).query(queries, k)


@pytest.fixture
def scene(rng):
    """Points and queries with ties and holes."""
    both = rng.integers(0, 9, (460, 3)).astype(np.float32) / 4
    both[::17, 1] = np.nan
    return both[:400], both[400:]


@pytest.mark.parametrize("method", EXACT)
@pytest.mark.parametrize(("metric", "dtype"), [*zip(METRICS, ["f4", "f8", "f4"], strict=True)])
def test_query(kind, scene, method, metric, dtype):
    points, queries = (part.astype(dtype) for part in scene)
    weights = np.array([1, 0.3, 2])
    expected = least(sums(queries, points, metric, weights), 5, metric)
    for search in query, lw.knn:
        options = {"metric": metric, "weights": weights, "method": method}
        assert_same(kind.run(search, points, queries, 5, **options), expected)


@pytest.mark.parametrize("metric", METRICS)
def test_distances_and_nearest(kind, scene, metric):
    points, queries = scene
    total = sums(queries, points, metric, [1, 0.3, 2])
    matrix = kind.run(lw.distances, queries, points, metric, [1, 0.3, 2])
    np.testing.assert_array_equal(matrix, lengths(total, metric), strict=True)
    found = kind.run(lw.nearest, queries, points, metric, [1, 0.3, 2])
    assert_same(found, [part[:, 0] for part in least(total, 1, metric)])


def test_graph_radius_and_gather(kind, scene):
    points, queries = scene
    index = lw.KnnIndex(kind.put(points), **kind.options)
    assert (len(index), index.dimensions, index.cover) == (400, 3, None)
    assert index.method in EXACT[1:]
    assert index.nbytes >= points.nbytes
    own = sums(points, points)
    np.fill_diagonal(own, np.inf)
    assert_same(kind.get(index.graph(4)), least(own, 4))
    near = np.where(lengths(own) <= 0.25, own, np.inf)
    assert_same(kind.get(index.graph(9, max_distance=0.25)), least(near, 9))

    searches = [
        (index.query_radius(kind.put(queries), 0.5), sums(queries, points)),
        (index.radius_graph(0.5), own),
    ]
    for found, total in searches:
        distances, indices = least(total, len(points))
        within = distances <= 0.5
        offsets = np.r_[0, within.sum(1).cumsum()]
        assert_same(kind.get(found), (distances[within], indices[within], offsets))

    gathered = kind.get(index.gather(kind.put(np.array([[5, -1], [1, 1]]))))
    np.testing.assert_array_equal(gathered, [[points[5], [np.nan] * 3], [points[1]] * 2])
    with pytest.raises(ValueError, match="indices"):
        index.gather(kind.put(np.array([400])))


def test_cover_and_one_shot(kind):
    points = np.array([0, 4, 5.5, np.nan, 10])
    options = {"representatives": [0, 4], **kind.options}
    index = lw.KnnIndex(kind.put(points), method="one_shot", **options)
    assert [part.tolist() for part in kind.get(index.cover)] == [[0, 4], [0, 2, 4], [0, 1, 2, 4, 3]]
    queries = kind.put(np.array([4.9]))
    assert kind.get(index.query(queries))[1].tolist() == [[1]]
    assert kind.get(index.query(queries, probes=2))[1].tolist() == [[2]]
    with pytest.raises(ValueError, match="representatives"):
        lw.KnnIndex(kind.put(points[:3]), method="ball_cover", **options)


def test_the_seed_chooses_the_representatives(scene):
    def draw(seed):
        index = lw.KnnIndex(scene[0], method="ball_cover", representatives=20, seed=seed)
        return index.cover.representatives.tolist()

    assert draw(1) == draw(1) != draw(2)
    assert len(set(draw(1))) == 20


def test_lists_integers_and_shapes(rng):
    distances, indices = lw.KnnIndex([0, 3]).query([1], 4)
    assert (distances.tolist(), indices.tolist()) == ([[1, 2, np.inf, np.inf]], [[0, 1, -1, -1]])
    plane = lw.KnnIndex([[0, 0], [3, 4]])
    assert [part.tolist() for part in plane.query([3, 0], 2)] == [[3, 4], [0, 1]]
    assert plane.query([], 2)[1].shape == (0, 2)
    assert plane.query([[1, 1]], 0)[1].shape == (1, 0)
    empty = lw.KnnIndex(np.empty((0, 2)), method="ball_cover")
    assert empty.query([[1, 1]])[1].tolist() == [[-1]]
    assert empty.cover.offsets.tolist() == [0]

    image = rng.integers(0, 256, (6, 5, 3), np.uint8)
    distances, indices = lw.KnnIndex(image).query(image[:, ::-1], 1)
    assert distances.dtype == np.float32
    assert indices.tolist() == np.arange(30).reshape(6, 5, 1)[:, ::-1].tolist()
    large = np.array([2**40, 2**40 + 3])
    assert lw.knn(large, large[:1] + 2)[0].tolist() == [[1]]


def test_one_call_takes_the_wider_type():
    points = np.array([1e6, 2e6], np.float32)
    assert lw.knn(points, np.array([1e6 + 0.01]))[0].item() == pytest.approx(0.01)
    assert lw.knn(points, [1e6])[0].dtype == np.float32


def test_rgbd_weights():
    a, b = [[0, 0, 0, 1, 0, 0, 0, 1]], [[3, 4, 0, 1, 0.5, 0, 0, 1]]
    weights = lw.rgbd_weights(4, 8)
    assert lw.knn(a, b, 1, "sqeuclidean", weights)[0].item() == pytest.approx(6)
    assert lw.knn(a, b, 1, "manhattan", weights)[0].item() == pytest.approx(3.4)
    assert lw.rgbd_weights(0).tolist() == [1, 1, 1, 0, 0, 0]


PLANE = [[0, 0], [1, 1]]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: lw.KnnIndex(3), ValueError, "points: must have a row"),
        (lambda: lw.KnnIndex(np.empty((3, 0))), ValueError, "points: must have a row"),
        (lambda: lw.KnnIndex([["a"]]), TypeError, "points: must hold"),
        (lambda: lw.KnnIndex(PLANE, "cosine"), ValueError, "metric: must be"),
        (lambda: lw.KnnIndex(PLANE, method="kd"), ValueError, "method: must be"),
        (lambda: lw.KnnIndex(PLANE, weights=[1]), ValueError, "weights: has shape"),
        (lambda: lw.KnnIndex(PLANE, weights=[1, -1]), ValueError, "weights"),
        (lambda: lw.KnnIndex(PLANE, representatives=1), ValueError, "needs the method"),
        (lambda: lw.KnnIndex(PLANE).query([[1, 2, 3]]), ValueError, "queries: has shape"),
        (lambda: lw.KnnIndex(PLANE).query(1), ValueError, "queries: has shape"),
        (lambda: lw.KnnIndex(PLANE).query(None), TypeError, "queries"),
        (lambda: lw.KnnIndex(PLANE).query(PLANE, -1), ValueError, "k: "),
        (lambda: lw.KnnIndex(PLANE).query(PLANE, 1.5), TypeError, "k: "),
        (lambda: lw.KnnIndex(PLANE).query_radius(PLANE, -1), ValueError, "radius"),
        (lambda: lw.KnnIndex(PLANE).graph(max_distance=np.nan), ValueError, "max_distance"),
        (lambda: lw.rgbd_weights(1, 7), ValueError, "dimensions"),
        (lambda: lw.rgbd_weights(-1), ValueError, "color_weight"),
        (lambda: copy.copy(lw.KnnIndex(PLANE)), TypeError, "cannot be copied"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_an_index_outlives_its_thread_and_serves_several(kind, scene):
    def in_threads(count, work):
        results = []
        threads = [threading.Thread(target=lambda: results.append(work())) for _ in range(count)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert len(results) == count
        return results

    points, queries = scene
    [index] = in_threads(1, lambda: lw.KnnIndex(kind.put(points), **kind.options))
    for found in in_threads(3, lambda: kind.get(index.query(kind.put(queries), 3))):
        assert_same(found, least(sums(queries, points), 3))


@pytest.mark.parametrize("side_stream", [False, True])
def test_a_deleted_index_finishes_its_search(kind_named, rng, side_stream):
    """The next index may be given its memory."""
    kind = kind_named("torch-cuda")
    cuda = pytest.importorskip("torch").cuda
    points = rng.random((30_000, 12), np.float32)
    first, second = kind.put(points), kind.put(points[::-1])
    for _ in range(3):
        index = lw.KnnIndex(first)
        with cuda.stream(cuda.Stream() if side_stream else None):
            indices = index.query(first, 8)[1]
        del index
        lw.KnnIndex(second)
        cuda.synchronize()
        np.testing.assert_array_equal(kind.get(indices)[:, 0], np.arange(len(points)))
    lw.release_memory()


def test_ctrl_c_stops_a_long_search_of_small_arrays(run_script):
    stopped = run_script(
        """
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
        points = np.random.default_rng(1).random((1_000_000, 2), np.float32)
        try:
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
            lw.knn(points, points, method="brute", metric="manhattan")
        except KeyboardInterrupt:
            print(lw.knn([1, 5], [4])[1].item())
        """
    )
    assert stopped == "1"


REAL_PAIRS = [
    ("clouds/isprs_samp11_utm.pcd", None, False),
    ("clouds/pcl_lamppost.pcd", None, False),
    ("clouds/pcl_colored_cloud.pcd", None, True),
    ("clouds/kinect_frame0_16384_rgb.ply", None, True),
    ("clouds/kinect_frame0.pcd", "clouds/kinect_frame1.pcd", True),
    ("clouds/kinect_frame0_16384x8.fvecs", "clouds/kinect_frame1_16384x8.fvecs", False),
    ("clouds/lidar_target.ply", "clouds/lidar_source.ply", False),
    ("vectors/digits.csv", None, False),
    ("vectors/sift9k_base.bvecs", "vectors/sift9k_query.bvecs", False),
]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize(("name", "other", "color"), REAL_PAIRS)
def test_real_data(real_data, kind_named, rng, device, name, other, color):
    """A sample of queries against NumPy and, with a GPU, all of them against the CPU."""
    kind_named(f"numpy-{device}")
    points = read_points(real_data / name, color).astype(np.float32)
    queries = points if other is None else read_points(real_data / other, color).astype(np.float32)
    weights = lw.rgbd_weights(0.1) if color else None
    search = functools.partial(lw.knn, points, k=10, weights=weights)
    sample = rng.choice(queries, 10 + 10**7 // points.size)
    expected = least(sums(sample, points, weights=weights), 10)
    everything = search(queries) if device == "cuda" else None
    for method in EXACT:
        if method != "tree" or points.shape[1] <= 32:
            assert_same(search(sample, method=method, device=device), expected)
            if everything is not None:
                assert_same(search(queries, method=method, device=device), everything)


def test_sift_ground_truth(real_data, kind):
    points, queries, truth = (
        read_points(real_data / f"vectors/sift9k_{part}")
        for part in ("base.bvecs", "query.bvecs", "groundtruth.ivecs")
    )
    np.testing.assert_array_equal(kind.run(query, points, queries[::4], 100)[1], truth[::4])


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_one_shot_is_nearly_exact_on_real_frames(real_data, kind_named, device):
    kind_named(f"numpy-{device}")
    frames = [read_points(real_data / f"clouds/kinect_frame{n}_16384x8.fvecs") for n in (0, 1)]
    exact = lw.knn(*frames, device=device)[0]
    found = lw.knn(*frames, method="one_shot", representatives=256, device=device)[0]
    assert (found >= exact).all()
    assert 1 < found.mean() / exact.mean() <= 1.08


def test_booleans_are_points_too():
    bits = np.array([[0, 0, 1], [1, 1, 1], [1, 0, 0]], bool)
    assert lw.distances(bits[:1], bits, "manhattan").tolist() == [[0, 2, 2]]
    assert lw.KnnIndex(bits).query(bits[::-1])[1].tolist() == [[2], [1], [0]]


def test_one_shot_with_long_rows(kind, rng):
    """Every list is probed, so the answer is exact."""
    points = rng.integers(0, 30, (3000, 2)).astype(np.float32)
    options = {"k": 2000, "max_distance": 15}
    expected = lw.knn(points, points[:9], method="brute", **options)
    found = kind.run(lw.knn, points, points[:9], method="one_shot", probes=100, **options)
    assert (expected[1] == -1).any()
    assert all((one == other).all() for one, other in zip(found, expected, strict=True))
