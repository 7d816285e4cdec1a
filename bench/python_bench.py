"""Time lanewise from Python beside NumPy on the CPU, PyTorch on the GPU, and a plain copy.

Both sides allocate their results, as a caller's code would. A GPU time includes the wait for the
stream after each call. Every result is checked, and one that differs gives exit status 1.
"""

import argparse
import contextlib
import csv
import fnmatch
import functools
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
from races import TOP, Call, Input, NumPy, PyTorch, Race, draw
from tables import COLUMNS, count_label

import lanewise as lw

DISTRIBUTIONS = ["uniform", "normal", "sorted", "reversed", "skewed", "few-valued"]
DEFAULT_SIZES = {"cpu": "2^10,2^12,2^16,2^20,2^24", "cuda": "2^10,2^12,2^16,2^20,2^24,2^28"}
EVERY_DISTRIBUTION_AT = {"cpu": 1 << 20, "cuda": 1 << 24}
BINS = 256


def race_sum(data: Input) -> Race:
    x = data.floats
    return Race(x, lambda: lw.reduce(x), lambda: x.sum(), lambda: data.doubles().sum(), 1e-5)


def race_minmax(data: Input) -> Race:
    x = data.floats
    theirs = (lambda: x.aminmax()) if data.on_gpu else lambda: (x.min(), x.max())
    return Race(x, lambda: lw.minmax(x), theirs)


def race_argmin(data: Input) -> Race:
    x = data.floats
    return Race(x, lambda: lw.argmin(x), lambda: x.argmin())


def race_row_argmin(length: int, data: Input) -> Race | None:
    x = data.rows(length)
    return Race(x, lambda: lw.argmin(x, 1), lambda: x.argmin(1)) if len(x) else None


def race_scan(data: Input) -> Race:
    x = data.floats
    return Race(x, lambda: lw.scan(x), lambda: x.cumsum(0), lambda: data.doubles().cumsum(0), 1e-3)


def race_compact(data: Input) -> Race:
    x = data.floats
    mask = x >= 0.5
    theirs = (lambda: x.masked_select(mask)) if data.on_gpu else lambda: x.compress(mask)
    return Race(x, lambda: lw.compact(x, mask), theirs)


def race_count_nonzero(data: Input) -> Race:
    mask = data.floats >= 0.5
    count = data.peer.xp.count_nonzero
    return Race(mask, lambda: lw.count_nonzero(mask), lambda: count(mask))


def race_fill(data: Input) -> Race:
    x, y = data.floats * 1, data.floats * 1
    fill = y.fill_ if data.on_gpu else y.fill
    return Race(x, lambda: lw.fill(x, 1.5), lambda: fill(1.5), lambda: x * 0 + 1.5)


def race_copy(data: Input) -> Race:
    x = data.floats
    return Race(x, lambda: lw.copy(x), (lambda: x.clone()) if data.on_gpu else lambda: x.copy())


def race_gather(data: Input) -> Race:
    x = data.floats
    indices = data.draws // (TOP // len(x) + 1)
    return Race(x, lambda: lw.gather(x, indices), lambda: x.take(indices))


def race_scatter(data: Input) -> Race:
    x = data.floats
    indices = lw.argsort(data.draws)
    ours, theirs = x * 0, x * 0

    def assign() -> Any:
        if data.on_gpu:
            return theirs.scatter_(0, indices, x)
        theirs[indices] = x
        return theirs

    return Race(x, lambda: lw.scatter(x, indices, ours, unique=True), assign)


def race_histogram(data: Input) -> Race:
    x = data.floats
    return Race(
        x,
        lambda: lw.histogram(x, BINS, (0, 1)),
        (lambda: x.histc(BINS, 0, 1)) if data.on_gpu else lambda: np.histogram(x, BINS, (0, 1)),
        lambda: data.peer.xp.bincount(data.draws >> 55, minlength=BINS),
    )


def race_bincount(data: Input) -> Race:
    x = data.numbers("uint8")
    bincount = data.peer.xp.bincount
    return Race(x, lambda: lw.bincount(x, BINS), lambda: bincount(x, minlength=BINS))


def race_sort(dtype: str, data: Input) -> Race:
    x = data.numbers(dtype)
    theirs = (lambda: x.sort().values) if data.on_gpu else lambda: np.sort(x)
    return Race(x, lambda: lw.sort(x), theirs)


def race_sort_pairs(data: Input) -> Race:
    x, values = data.numbers(data.peer.key32), data.peer.random(len(data.draws))
    values = data.peer.convert(values, data.peer.key32)

    def theirs(**options: bool) -> Any:
        if data.on_gpu:
            keys, order = x.sort(**options)
            return keys, values.take(order)
        order = x.argsort(**options)
        return x.take(order), values.take(order)

    return Race(x, lambda: lw.sort(x, values), theirs, lambda: theirs(stable=True))


def race_argsort(data: Input) -> Race:
    x = data.numbers(data.peer.key32)
    return Race(x, lambda: lw.argsort(x), lambda: x.argsort(), lambda: x.argsort(stable=True))


def cases_for(peer: NumPy) -> dict[str, Callable[[Input], Race | None]]:
    def short(dtype: str) -> str:
        return f"{dtype[0]}{8 * np.dtype(dtype).itemsize}"

    sorted_types = ["int16", peer.key32, "float32", peer.key64, "float64"]
    return {
        "sum": race_sum,
        "minmax": race_minmax,
        "argmin": race_argmin,
        **{f"argmin-rows-{n}": functools.partial(race_row_argmin, n) for n in (8, 64, 1024)},
        "scan": race_scan,
        "compact": race_compact,
        "count-nonzero": race_count_nonzero,
        "fill": race_fill,
        "copy": race_copy,
        "gather": race_gather,
        "scatter": race_scatter,
        "histogram": race_histogram,
        "bincount-u8": race_bincount,
        **{f"sort-{short(dtype)}": functools.partial(race_sort, dtype) for dtype in sorted_types},
        f"sort-pairs-{short(peer.key32)}": race_sort_pairs,
        f"argsort-{short(peer.key32)}": race_argsort,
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


def races(peer: NumPy, options: argparse.Namespace) -> Iterator[tuple[str, str, int, Race]]:
    cases = cases_for(peer)
    for count in options.sizes or parse_sizes(DEFAULT_SIZES[peer.device]):
        default = "all" if count == EVERY_DISTRIBUTION_AT[peer.device] else "uniform"
        for distribution in select(DISTRIBUTIONS, options.distributions or default):
            data = Input(peer, draw(peer, distribution, count))
            names = select(list(cases), options.cases)
            if distribution != "uniform" and not options.distributions:
                names = select(names, "*sort*,histogram,bincount*,compact,argmin")
            for name in names:
                if race := cases[name](data):
                    yield name, distribution, count, race


def run(peer: NumPy, options: argparse.Namespace, rows: Any) -> list[bool]:
    """Print and record each result, and return whether each was right."""
    place = ["python", peer.device, peer.hardware(), lw.get_threads()]
    print(f"{place[2]}, {place[3]} threads, beside {peer.name} {peer.xp.__version__}")
    print(f"{'case':16} {'data':10} {'count':>9} {'us':>10} {'peer us':>10} {'ratio':>7} copy us")
    verdicts = []
    for name, distribution, count, race in races(peer, options):
        times = time_race(peer, race)
        verdicts.append(times is not None)
        print(f"{name:16} {distribution:10} {count_label(count):>9}", end=" ")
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
        help=f"all, or some of {','.join(DISTRIBUTIONS)}; default uniform, and all at one size",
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
