"""Time lanewise.mpi on this machine, beside one process with a thread for each rank.

It starts mpirun itself, and prints the tables of docs/mpi.md.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import lanewise as lw
import lanewise.mpi

# The elements of each case for strong scaling. Weak scaling gives each rank a sixteenth of that.
COUNTS = {
    "sort-u32": 2**24,
    "sort-pairs-u32": 2**24,
    "reduce-f32": 2**26,
    "scan-f32": 2**26,
    "knn": 2**19,
    "neighbors": 2**18,
}
WEAK_DIVISOR = 16
LEAST_REPEATS = 3
NEAREST = 10
PAIRS_PER_PARTICLE = 50
Timings = dict[str, tuple[float, float]]


def make_call(case: str, count: int, total: int, seed: int, comm: Any) -> Callable[[], object]:
    """Return a call on `count` random elements: of lanewise.mpi, or with no `comm` of lanewise."""
    rng = np.random.default_rng(seed)
    module: Any = lw if comm is None else lw.mpi
    ranks = () if comm is None else (comm,)
    if case == "knn":
        points, queries = rng.random((2, count, 3), np.float32)
        return lambda: module.knn(points, queries, NEAREST, *ranks)
    if case == "neighbors":
        side = (total / PAIRS_PER_PARTICLE * 4 / 3 * np.pi) ** (1 / 3)
        cell = side * np.array([[1, 0, 0], [0.2, 1, 0], [0.1, 0.3, 1]])
        positions = rng.random((count, 3)) @ cell
        return lambda: module.neighbor_list(positions, 1.0, *ranks, cell)
    x: Any = (
        rng.integers(0, 2**32, count, np.uint32) if "u32" in case else rng.random(count, np.float32)
    )
    values = (x[::-1].copy(),) if "pairs" in case else ()
    function = getattr(module, case.split("-")[0])
    return lambda: function(x, *ranks, *values)


def measure(jobs: list[tuple[str, int]], seconds: float, comm: Any) -> Timings:
    """Return each job's median seconds on the slowest rank, and the bytes sent for each element."""
    ranks, rank = (1, 0) if comm is None else (comm.size, comm.rank)
    timings = {}
    for case, total in jobs:
        call = make_call(case, total // ranks, total, rank, comm)
        call()  # the first two calls take their memory from the system
        before = 0 if comm is None else lw.mpi.info(comm).bytes_sent
        call()
        sent = 0 if comm is None else comm.allreduce(lw.mpi.info(comm).bytes_sent - before)
        times: list[float] = []
        while len(times) < LEAST_REPEATS or sum(times) < seconds:
            if comm is not None:
                comm.Barrier()
            start = time.perf_counter()
            call()
            taken = time.perf_counter() - start
            times.append(taken if comm is None else max(comm.allgather(taken)))
        timings[f"{case} {total}"] = statistics.median(times), sent / total
    return timings


def launch(ranks: int, jobs: list[tuple[str, int]], seconds: float) -> Timings:
    """Run `measure` on that many ranks."""
    command = ["mpirun", "--allow-run-as-root", "--use-hwthread-cpus", "-n", str(ranks)]
    command += [sys.executable, "-m", "mpi4py", __file__, "--seconds", str(seconds)]
    output = subprocess.check_output([*command, "--jobs", json.dumps(jobs)], text=True)
    timings: Timings = json.loads(output.splitlines()[-1])
    return timings


def print_table(title: str, header: list[str], rows: dict[str, list[str]]) -> None:
    """Print a table in Markdown."""
    print(f"\n{title}\n\n| case | {' | '.join(header)} |\n{'|---' * (len(header) + 1)}|")
    for case, cells in rows.items():
        print(f"| {case} | {' | '.join(cells)} |", flush=True)


def report(counts: dict[str, int], sizes: list[int], seconds: float) -> None:
    """Measure on each number of ranks, and print the tables."""

    def weak(count: int, ranks: int) -> int:
        return count // WEAK_DIVISOR * ranks

    most = sizes[-1]
    lw.set_threads(most)
    threaded = measure(list(counts.items()), seconds, None)
    lw.release_memory()
    spread = {}
    for ranks in sizes:
        jobs = {(case, n) for case, count in counts.items() for n in (count, weak(count, ranks))}
        spread[ranks] = launch(ranks, sorted(jobs), seconds)
    header = [f"{ranks} rank{'s' * (ranks > 1)}" for ranks in sizes]
    strong, weakly, traffic = {}, {}, {}
    for case, count in counts.items():
        times, sent = zip(*(spread[ranks][f"{case} {count}"] for ranks in sizes), strict=True)
        alone = threaded[f"{case} {count}"][0]
        milliseconds = [f"{1e3 * each:.3g}" for each in (*times, alone)]
        strong[case] = [f"{count:,}", *milliseconds, f"{times[-1] / alone:.2f}"]
        growing = (spread[ranks][f"{case} {weak(count, ranks)}"][0] for ranks in sizes)
        weakly[case] = [f"{weak(count, 1):,}", *(f"{1e3 * each:.3g}" for each in growing)]
        traffic[case] = [f"{each:.1f}" for each in sent]
    print_table("Strong scaling, ms", ["elements", *header, f"{most} threads", "ratio"], strong)
    print_table("Weak scaling, ms", ["elements a rank", *header], weakly)
    print_table("Bytes sent for each element", header, traffic)


def main() -> None:
    """Run the benchmark, or one rank of it."""
    cpus = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    powers = [2**bit for bit in range(cpus.bit_length())]
    parser.add_argument("--ranks", type=int, nargs="+", default=powers)
    parser.add_argument("--cases", nargs="+", choices=COUNTS, default=list(COUNTS))
    parser.add_argument("--shift", type=int, default=0, help="multiply the sizes by 2^SHIFT")
    parser.add_argument("--seconds", type=float, default=0.5, help="to spend on each timing")
    parser.add_argument("--jobs", type=json.loads, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.jobs is None:
        counts = {case: int(COUNTS[case] * 2**given.shift) for case in given.cases}
        report(counts, sorted(given.ranks), given.seconds)
        return
    from mpi4py import MPI

    lw.set_threads(1)
    timings = measure(given.jobs, given.seconds, MPI.COMM_WORLD)
    if MPI.COMM_WORLD.rank == 0:
        print(json.dumps(timings))


if __name__ == "__main__":
    main()
