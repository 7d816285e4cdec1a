"""Time lanewise from Python beside NumPy on the CPU, PyTorch on the GPU, and a plain copy.

Both sides allocate their results, as a caller's code would. A GPU time includes the wait for the
stream after each call. Every result is checked, and one that differs gives exit status 1.
"""

import argparse
import contextlib
import csv
import fnmatch
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import grouping_races
import hash_races
import linear_races
import numpy as np
import ordering_races
import primitive_races
from races import Call, Input, NumPy, PyTorch, Race, draw
from tables import COLUMNS, TYPES, count_label

import lanewise as lw

DISTRIBUTIONS = ["uniform", "normal", "sorted", "reversed", "skewed", "few-valued"]
DEFAULT_SIZES = {"cpu": "2^10,2^12,2^16,2^20,2^24", "cuda": "2^10,2^12,2^16,2^20,2^24,2^28"}
EVERY_KIND_OF_DATA_AT = {"cpu": 1 << 20, "cuda": 1 << 24}
VARIED_CASES = "sort,sort-?64,sort-?32,argsort,sort-rows-1024,top-10-*,histogram,compact,argmin"
TYPED_CASES = "sum,max,argmin,*-rows-64,*-columns-1000,scan,compact,gather,sort,argsort,top-10-*"


def cases_for(peer: NumPy) -> dict[str, Callable[[Input], Race | None]]:
    return {
        **primitive_races.cases_for(peer),
        **ordering_races.CASES,
        **hash_races.CASES,
        **linear_races.CASES,
        **grouping_races.CASES,
    }


def agree(found: Any, expected: Any, tolerance: float) -> bool:
    if isinstance(found, tuple):
        return all(agree(*pair, tolerance) for pair in zip(found, expected, strict=True))
    close = abs(found - expected) <= tolerance * abs(expected) if tolerance else found == expected
    return found.shape == np.shape(expected) and bool(close.all())


def run_batch(call: Call, wait: Call | None, calls: int) -> float:
    start = time.perf_counter()
    if wait is None:
        for _ in range(calls):
            call()
    else:
        for _ in range(calls):
            call()
            wait()
    return (time.perf_counter() - start) / calls


def median_seconds(calls: list[Call], wait: Call | None) -> list[float]:
    """Time warm calls in turns, so that a change in the machine's speed affects them alike."""
    batch_seconds, budget_seconds = 0.0005, 0.05
    if wait is not None:
        wait()
    estimates = [run_batch(call, wait, 1) for call in calls]
    times: list[list[float]] = [[] for _ in calls]
    deadline = time.perf_counter() + budget_seconds
    for turn in range(31):
        if turn >= 3 and time.perf_counter() > deadline:
            break
        for call, estimate, measured in zip(calls, estimates, times, strict=True):
            if estimate < 1 or not measured:
                warm = run_batch(call, wait, 1) if estimate < 0.1 else estimate
                measured.append(run_batch(call, wait, 1 + int(batch_seconds / warm)))
    return [statistics.median(measured) for measured in times]


def time_race(peer: NumPy, race: Race) -> list[float] | None:
    """Return our seconds, the peer's and a copy's, or None if our result is wrong."""
    if not agree(race.ours(), (race.expected or race.theirs)(), race.tolerance):
        return None
    target = peer.xp.empty_like(race.x)
    return median_seconds([race.ours, race.theirs, lambda: lw.copy(race.x, target)], peer.wait)


def parse_sizes(text: str) -> list[int]:
    sizes = [
        1 << int(size[2:]) if size[:2] == "2^" else int(float(size)) for size in text.split(",")
    ]
    if min(sizes) < 1:
        raise ValueError(text)
    return sizes


def select(names: list[str], patterns: str) -> list[str]:
    wanted = ["*" if pattern == "all" else pattern for pattern in patterns.split(",")]
    return [name for name in names if any(fnmatch.fnmatch(name, pattern) for pattern in wanted)]


def inputs(
    peer: NumPy, count: int, options: argparse.Namespace
) -> Iterator[tuple[str, Input, str]]:
    """Yield a label, some data, and the cases that it is for."""
    every = count == EVERY_KIND_OF_DATA_AT[peer.device] and not options.distributions
    wanted = options.distributions or ("all" if every else "uniform")
    for distribution in select(DISTRIBUTIONS, wanted):
        for_all = distribution == "uniform" or options.distributions
        data = Input(peer, draw(peer, distribution, count))
        yield distribution, data, "all" if for_all else VARIED_CASES
    for dtype in select(TYPES, wanted):
        if dtype not in peer.lacks:
            data = Input(peer, draw(peer, "uniform", count), dtype)
            yield dtype, data, TYPED_CASES if options.cases == "all" else "all"


def races(peer: NumPy, options: argparse.Namespace) -> Iterator[tuple[str, str, int, Race]]:
    cases = cases_for(peer)
    for count in options.sizes or parse_sizes(DEFAULT_SIZES[peer.device]):
        for label, data, patterns in inputs(peer, count, options):
            for name in select(select(list(cases), options.cases), patterns):
                if race := cases[name](data):
                    yield name, label, count, race


def run(peer: NumPy, options: argparse.Namespace, rows: Any) -> list[bool]:
    """Print and record each result, and return whether each was right."""
    place = ["python", peer.device, peer.hardware(), lw.get_threads()]
    print(f"{place[2]}, {place[3]} threads, beside {peer.name} {peer.xp.__version__}")
    print(f"{'case':19} {'data':10} {'count':>9} {'us':>10} {'peer us':>10} {'ratio':>7} copy us")
    verdicts = []
    for name, distribution, count, race in races(peer, options):
        times = time_race(peer, race)
        verdicts.append(times is not None)
        print(f"{name:19} {distribution:10} {count_label(count):>9}", end=" ")
        if times is None:
            print("WRONG")
            continue
        ours, theirs, copy = times
        print(f"{ours * 1e6:10.2f} {theirs * 1e6:10.2f} {theirs / ours:6.2f}x {copy * 1e6:.2f}")
        sys.stdout.flush()
        if rows is not None:
            figures = [f"{ours:.4e}", race.peer or peer.name, f"{theirs:.4e}", f"{copy:.4e}"]
            rows.writerow([*place, name, distribution, count, *figures])
    return verdicts


def find_peers(device: str) -> Iterator[NumPy]:
    if device != "cuda":
        yield NumPy()
    if device == "cpu":
        return
    reason = lw.info()["no_gpu_reason"]
    try:
        if reason is None:
            yield PyTorch()
    except ImportError as error:
        reason = str(error)
    if reason is not None and device == "cuda":
        sys.exit(f"cannot time the GPU: {reason}")
    if reason is not None:
        print(f"The GPU is skipped: {reason}", file=sys.stderr)


def read_options(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Add the options that the benchmarks share, parse them all, and set the threads."""
    parser.add_argument("--device", choices=["cpu", "cuda", "all"], default="all")
    parser.add_argument("-t", "--threads", type=int, help="default every CPU")
    parser.add_argument("--tsv", type=Path, help="also write the results there")
    options = parser.parse_args()
    lw.set_threads(options.threads or None)
    return options


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-c", "--cases", default="all", help="names or patterns: 'scan,sort-*'")
    parser.add_argument(
        "-n", "--sizes", type=parse_sizes, help=f"such as 2^28,3e6; default {DEFAULT_SIZES}"
    )
    parser.add_argument(
        "-d",
        "--distributions",
        help=f"all, or some of {','.join(DISTRIBUTIONS)}, or types such as int8; "
        "default uniform, and all at one size",
    )
    options = read_options(parser)
    with contextlib.ExitStack() as stack:
        rows = None
        if options.tsv:
            file = stack.enter_context(options.tsv.open("w"))
            rows = csv.writer(file, delimiter="\t", lineterminator="\n")
            rows.writerow(COLUMNS)
        verdicts = [
            right for peer in find_peers(options.device) for right in run(peer, options, rows)
        ]
    if not verdicts:
        sys.exit(f"nothing matches; the cases are {', '.join(cases_for(NumPy()))}")
    if not all(verdicts):
        sys.exit(f"{verdicts.count(False)} results differ from the peer's")


if __name__ == "__main__":
    main()
