"""Time matrices of distances, their rows' least entries and their entries within a radius, beside
SciPy's and PyTorch's cdist.

SciPy works in double precision, so the CPU's points are doubles. A GPU's are floats. PyTorch finds
Euclidean distances from a matrix product, which is faster than differences but loses digits; the
cases named exact tell it not to.
"""

import argparse
import sys
from dataclasses import dataclass
from typing import Any

from python_bench import find_peers, median_seconds, read_options, select
from races import Call, NumPy
from tables import NEAREST, write_rows

import lanewise as lw

COUNTS = {"cpu": 2048, "cuda": 8192}
TOLERANCE = 1e-2  # what the matrix product keeps of a short distance


@dataclass
class Case:
    dimensions: int
    metric: str = "euclidean"
    least: bool = False
    exact: bool = False
    within: int = 0  # about how many points the radius gives each query


CASES = {
    "matrix-3d": Case(3),
    "matrix-16d": Case(16),
    "matrix-128d": Case(128),
    "matrix-128d-exact": Case(128, exact=True),
    "matrix-512d": Case(512),
    "matrix-16d-manhattan": Case(16, "manhattan"),
    "argmin-8d": Case(8, least=True),
    "argmin-128d": Case(128, least=True),
    "radius-128d": Case(128, within=500),
    "radius-768d": Case(768, within=500),
}


def their_matrix(peer: NumPy, case: Case, queries: Any, points: Any) -> Any:
    """Return the peer's distances."""
    manhattan = case.metric == "manhattan"
    if peer.device == "cpu":
        from scipy.spatial.distance import cdist

        return cdist(queries, points, "cityblock" if manhattan else "euclidean")
    mode = "donot_use_mm_for_euclid_dist" if case.exact else "use_mm_for_euclid_dist"
    return peer.xp.cdist(queries, points, 1 if manhattan else 2, mode)


def entries_within(peer: NumPy, matrix: Any, radius: float) -> Any:
    rows, columns = peer.xp.where(matrix <= radius)
    return matrix[rows, columns], rows, columns


def lists_are_right(found: Any, matrix: Any, radius: float) -> bool:
    """Say whether each list has its row's length, and the first the distances of its points."""
    distances, indices, offsets = found
    lengths, end = offsets[1:] - offsets[:-1], int(offsets[1])
    return bool(
        ((matrix <= radius - TOLERANCE).sum(1) <= lengths).all()
        and (lengths <= (matrix <= radius + TOLERANCE).sum(1)).all()
        and (abs(matrix[0][indices[:end]] - distances[:end]) <= TOLERANCE).all()
    )


def time_case(peer: NumPy, case: Case) -> list[float]:
    """Return our seconds, the peer's and a copy's, or nothing if the results differ."""
    count = COUNTS[peer.device]
    reals = "float64" if peer.device == "cpu" else "float32"
    queries, points = (
        peer.convert(peer.random(count * case.dimensions) >> 40, reals).reshape(count, -1) / 2**23
        for _ in range(2)
    )

    def matrix() -> Any:
        return their_matrix(peer, case, queries, points)

    calls: list[Call] = [lambda: lw.distances(queries, points, case.metric), matrix]
    expected = matrix()
    if case.least:
        calls = [lambda: lw.nearest(queries, points, case.metric)[0], lambda: matrix().argmin(1)]
        expected = peer.xp.amin(expected, 1)
    if case.within:
        radius = float(lw.knn(points, queries[:16], case.within)[0][:, -1].mean())
        calls = [
            lambda: lw.KnnIndex(points).query_radius(queries, radius),
            lambda: entries_within(peer, matrix(), radius),
        ]
        if not lists_are_right(calls[0](), expected, radius):
            return []
    elif abs(calls[0]() - expected).max() > TOLERANCE:
        return []
    target = peer.xp.empty_like(points)
    return median_seconds([*calls, lambda: lw.copy(points, target)], peer.wait)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-c", "--cases", default="all", help=f"patterns among {', '.join(CASES)}")
    options = read_options(parser)
    rows: list[list[Any]] = []
    for peer in find_peers(options.device):
        rival = "SciPy cdist" if peer.device == "cpu" else "PyTorch cdist"
        print(f"{peer.hardware()}, {lw.get_threads()} threads, beside {rival}")
        print(f"{'case':22} {'ms':>9} {'peer ms':>9}   ratio")
        for name in select(list(CASES), options.cases):
            if CASES[name].exact and peer.device == "cpu":
                continue
            if not (times := time_case(peer, CASES[name])):
                sys.exit(f"the distances are wrong in {name}")
            ours, theirs, copy = times
            print(f"{name:22} {ours * 1e3:9.3f} {theirs * 1e3:9.3f} {theirs / ours:6.2f}x")
            place = [NEAREST, peer.device, peer.hardware(), lw.get_threads(), name, "uniform"]
            figures = [f"{ours:.4e}", rival, f"{theirs:.4e}", f"{copy:.4e}"]
            rows.append([*place, COUNTS[peer.device], *figures])
    if options.tsv:
        write_rows(options.tsv, rows)


if __name__ == "__main__":
    main()
