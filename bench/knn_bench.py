"""Time nearest-neighbour searches from Python beside the fastest peers, on the CPU and on a GPU.

Times include building the index, except in the cases named one-query. "once" is lanewise.knn, and
"index" is KnnIndex(points).query(queries). The peers are not given holes, which they cannot skip.
Some rows of each result are checked against distances in double precision.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from point_files import read_points
from python_bench import find_peers, median_seconds, read_options, select
from races import Call, NumPy
from tables import NEAREST, write_rows

import lanewise as lw

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
CHECKED_QUERIES = 8

Search = Callable[[Any, int], Any]


def pykdtree(points: Any) -> Search:
    from pykdtree.kdtree import KDTree

    tree = KDTree(points)
    return lambda queries, k: tree.query(queries, k)


def faiss_flat(points: Any) -> Search:
    import faiss

    return lambda queries, k: faiss.knn(queries, points, k)


def cupy_tree(points: Any) -> Search:
    import cupy
    from cupyx.scipy.spatial import KDTree

    tree = KDTree(cupy.asarray(points))
    return lambda queries, k: tree.query(cupy.asarray(queries), k)


def least_in_rows(matrix: Any, k: int) -> Any:
    return matrix.min(1) if k == 1 else matrix.topk(k, largest=False)


def torch_cdist(points: Any) -> Search:
    import torch

    return lambda queries, k: least_in_rows(torch.cdist(queries, points), k)


def torch_addmm(points: Any) -> Search:
    import torch

    norms = (points * points).sum(1)
    rows = max(1, (1 << 30) // len(points))
    return lambda queries, k: [
        least_in_rows(torch.addmm(norms, part, points.T, alpha=-2), k)
        for part in queries.split(rows)
    ]


PEERS: dict[str, Callable[[Any], Search]] = {
    "pykdtree": pykdtree,
    "FAISS flat": faiss_flat,
    "CuPy KDTree": cupy_tree,
    "PyTorch cdist": torch_cdist,
    "PyTorch addmm + topk": torch_addmm,
}


def uniform(count: int, queries: int, dimensions: int) -> Callable[[Path], Any]:
    def make(_: Path) -> Any:
        random = np.random.default_rng(1)
        return [random.random((rows, dimensions), np.float32) for rows in (count, queries)]

    return make


def duplicates(_: Path) -> Any:
    """300,000 points and as many queries, all copies of 1,000."""
    random = np.random.default_rng(2)
    sites = random.random((1000, 3), np.float32)
    return [sites[random.integers(0, len(sites), 300_000)] for _ in range(2)]


def clusters(count: int, dimensions: int, width: float) -> Callable[[Path], Any]:
    """10,000 points and 1,000 queries in clusters, that much as wide as they are far apart."""

    def make(data: Path) -> Any:
        random = np.random.default_rng(3)
        centres = random.random((count, dimensions), np.float32)
        offsets = uniform(10**4, 1000, dimensions)(data)
        return [centres[random.integers(0, count, len(rows))] + rows * width for rows in offsets]

    return make


def files(points: str, queries: str, color: bool = False) -> Callable[[Path], Any]:
    return lambda data: [
        read_points(data / name, color).astype(np.float32) for name in (points, queries)
    ]


@dataclass
class Case:
    make: Callable[[Path], Any]
    k: int
    cpu: str | None = "pykdtree"  # the peer, or None to leave the device out
    cuda: str | None = "CuPy KDTree"
    built: bool = False  # the index is built beforehand


SAMPLES = "clouds/kinect_frame0_16384x8.fvecs", "clouds/kinect_frame1_16384x8.fvecs"
FRAMES = "clouds/kinect_frame0.pcd", "clouds/kinect_frame1.pcd"
LIDAR = "clouds/lidar_target.ply", "clouds/lidar_source.ply"
SIFT = "vectors/sift9k_base.bvecs", "vectors/sift9k_query.bvecs"
FLAT = "FAISS flat", "PyTorch addmm + topk"

CASES = {
    "rgbd-8d-k1": Case(files(*SAMPLES), 1, cuda="PyTorch cdist"),
    "uniform-8d-k1": Case(uniform(307_200, 307_200, 8), 1),
    "uniform-3d-k8": Case(uniform(10**6, 10**6, 3), 8),
    "uniform-3d-k30": Case(uniform(10**6, 10**6, 3), 30),
    "uniform-128d-k10": Case(uniform(10**6, 10**4, 128), 10, None, "PyTorch addmm + topk"),
    "sift-128d-k10": Case(files(*SIFT), 10, *FLAT),
    "uniform-16d-k500": Case(uniform(10**4, 1000, 16), 500, *FLAT),
    "uniform-1000d-k10": Case(uniform(10**4, 1000, 1000), 10, *FLAT),
    "uniform-1000d-k1000": Case(uniform(10**4, 1000, 1000), 1000, *FLAT),
    "clusters-128d-k10": Case(clusters(20, 128, 0.01), 10, *FLAT),
    "3-clusters-768d-k1": Case(clusters(3, 768, 0.001), 1, *FLAT),
    "centres-128d-k1": Case(uniform(100, 10**5, 128), 1, *FLAT),
    "10-queries-64d-k100": Case(uniform(10**5, 10, 64), 100, *FLAT),
    "lidar-3d-k1": Case(files(*LIDAR), 1),
    "lidar-3d-k20": Case(files(*LIDAR), 20),
    "frames-3d-k1": Case(files(*FRAMES), 1),
    "frames-6d-k1": Case(files(*FRAMES, color=True), 1),
    "duplicates-3d-k8": Case(duplicates, 8),
    "small-3d-k8": Case(uniform(2000, 2000, 3), 8, cuda="PyTorch cdist"),
    "one-query-3d-k8": Case(uniform(10**6, 1, 3), 8, built=True),
    "one-query-128d-k10": Case(uniform(10**5, 1, 128), 10, "FAISS flat", "PyTorch cdist", True),
}
COMMAND = "command-3d-k8"


def solid(points: Any) -> Any:
    """The rows that are not holes."""
    return (points == points).all(1)


def is_right(peer: NumPy, points: Any, queries: Any, found: Any) -> bool:
    """Say whether some rows have the least distances, and indices that lie at them."""
    wide = peer.convert(points, "float64")
    asked = peer.positions(len(queries))[solid(queries)]
    for row in asked[:: -(-len(asked) // CHECKED_QUERIES)].tolist():
        lengths = ((wide - queries[row]) ** 2).sum(1) ** 0.5
        distances, indices = (part[row] for part in found)
        nearer = (lengths < distances[-1] * (1 - 1e-5)).sum()
        if nearer >= len(indices) or len(set(indices.tolist())) < len(indices):
            return False
        if not (abs(lengths[indices] - distances) <= 1e-5 * distances).all():
            return False
    return True


def time_case(peer: NumPy, case: Case, arrays: Any, options: argparse.Namespace) -> list[float]:
    """Return the seconds of once, index, a copy and the peer, or nothing if a result is wrong."""
    points, queries = (peer.xp.asarray(array, device=peer.device) for array in arrays)

    def build() -> Any:
        return lw.KnnIndex(points, method=options.method)

    index = build() if case.built else None
    target = peer.xp.empty_like(points)
    calls: list[Call] = [
        lambda: lw.knn(points, queries, case.k, method=options.method),
        lambda: (index or build()).query(queries, case.k),
        lambda: lw.copy(points, target),
    ]
    if not all(is_right(peer, points, queries, call()) for call in calls[:2]):
        return []
    if not options.alone:
        rival = PEERS[getattr(case, peer.device)]
        their_points, their_queries = points[solid(points)], queries[solid(queries)]
        search = rival(their_points) if case.built else None
        calls.append(lambda: (search or rival(their_points))(their_queries, case.k))
        if peer.device == "cuda":
            calls[-1]()  # CuPy compiles its kernels at first
    # On the CPU a peer's threads spin after its calls, so it cannot take turns with us.
    return median_seconds(calls[:3], peer.wait) + (
        median_seconds(calls[3:], peer.wait) if calls[3:] else []
    )


def time_command(program: str, count: int) -> list[float]:
    """Time the graph of a .npy file, written as .npy, beside a script that calls pykdtree."""
    script = (
        "import numpy as np, pykdtree.kdtree as kd; points = np.load('points.npy');"
        "d, i = kd.KDTree(points).query(points, 9); np.savez('theirs', d[:, 1:], i[:, 1:])"
    )
    ours = [program, "knn", "points.npy", "-k8", "-o", "ours.npy", f"--threads={lw.get_threads()}"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "points.npy", uniform(count, 0, 3)(folder)[0])

        def run(command: list[str], output: str) -> Call:
            def call() -> None:
                (folder / output).unlink(missing_ok=True)
                subprocess.run(command, cwd=folder, check=True)

            return call

        copy = run(["cp", "points.npy", "copy.npy"], "copy.npy")
        theirs = run([sys.executable, "-c", script], "theirs.npz")
        times = median_seconds([run(ours, "ours.npy"), copy, theirs], None)
        found, expected = np.load(folder / "ours.npy"), np.load(folder / "theirs.npz")["arr_0"]
        return [times[0], *times] if np.allclose(found["distance"], expected, 1e-5) else []


def race(
    peer: NumPy, name: str, options: argparse.Namespace
) -> tuple[int, str, list[float]] | None:
    """Return the number of points, the peer's name and the times, or None if it is skipped."""
    if name == COMMAND:
        program = shutil.which(os.environ.get("LANEWISE_PROGRAM", "lanewise"))
        if peer.device != "cpu" or program is None:
            return None
        return 10**6, "pykdtree script", time_command(os.path.abspath(program), 10**6)
    case = CASES[name]
    if getattr(case, peer.device) is None:
        return None
    try:
        arrays = case.make(options.data)
        return len(arrays[0]), getattr(case, peer.device), time_case(peer, case, arrays, options)
    except (FileNotFoundError, ImportError) as error:
        print(f"{name} is skipped: {error}", file=sys.stderr)
        return None


def main() -> None:
    names = [*CASES, COMMAND]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-c", "--cases", default="all", help=f"patterns among {', '.join(names)}")
    parser.add_argument("--method", choices=["auto", "brute", "tree", "ball_cover"], default="auto")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    parser.add_argument("--data", type=Path, default=DATA, help="holds clouds/ and vectors/")
    options = read_options(parser)
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(lw.get_threads())
    rows: list[list[Any]] = []
    wrong = []
    for peer in find_peers(options.device):
        print(f"{peer.hardware()}, {lw.get_threads()} threads")
        print(f"{'case':19} {'points':>7} {'once ms':>9} {'index ms':>9} {'peer ms':>9}   ratio")
        for name in select(names, options.cases):
            if (result := race(peer, name, options)) is None:
                continue
            count, rival, times = result
            if not times:
                print(f"{name:19} WRONG", flush=True)
                wrong.append(name)
                continue
            once, indexed, copy, *theirs = times
            ours = indexed if name in CASES and CASES[name].built else once
            versus = f"{theirs[0] * 1e3:9.3f} {theirs[0] / ours:6.2f}x {rival}" if theirs else ""
            print(f"{name:19} {count:7} {once * 1e3:9.3f} {indexed * 1e3:9.3f}", versus, flush=True)
            place = [NEAREST, peer.device, peer.hardware(), lw.get_threads(), name, "uniform"]
            beside = [rival, f"{theirs[0]:.4e}"] if theirs else ["", ""]
            rows.append([*place, count, f"{ours:.4e}", *beside, f"{copy:.4e}"])
    if options.tsv:
        write_rows(options.tsv, rows)
    if wrong or not rows:
        sys.exit(f"the neighbours are wrong in {wrong}" if wrong else "no case ran")


if __name__ == "__main__":
    main()
