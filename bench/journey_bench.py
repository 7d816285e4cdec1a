"""Time what the warm benchmarks leave out: first calls, and host arrays that go to a GPU and back.

A first call is timed once, in this new process, after the imports and after the peer has started
CUDA and made the input. The peer of a host array is PyTorch's upload, call and download.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from python_bench import (
    agree,
    cases_for,
    find_peers,
    median_seconds,
    parse_sizes,
    read_options,
    run_batch,
)
from races import Input, NumPy, draw
from tables import FIRST_CALLS, HOST_ARRAYS, write_rows

import lanewise as lw

FIRST_CASES = ["sum", "argmin", "scan", "compact", "histogram", "sort", "argsort"]
FIRST_COUNT = 1 << 20

# Our function, and the peer's on a tensor.
HOST_CASES: dict[str, tuple[Callable[..., Any], Callable[[Any], Any]]] = {
    "argmin": (lw.argmin, lambda x: x.argmin()),
    "scan": (lw.scan, lambda x: x.cumsum(0)),
    "sort": (lw.sort, lambda x: x.sort().values),
    "argsort": (lw.argsort, lambda x: x.argsort(stable=True)),
}

Result = tuple[str, str, int, list[float]]


def first_calls(peer: NumPy) -> Iterator[Result]:
    data = Input(peer, draw(peer, "uniform", FIRST_COUNT))
    for name in FIRST_CASES:
        race = cases_for(peer)[name](data)
        assert race is not None
        if peer.wait is not None:
            peer.wait()
        seconds = [run_batch(call, peer.wait, 1) for call in (race.ours, race.theirs)]
        if not agree(race.ours(), (race.expected or race.theirs)(), race.tolerance):
            sys.exit(f"{name} is wrong")
        yield FIRST_CALLS, name, FIRST_COUNT, seconds


def host_array(peer: NumPy, name: str, x: Any) -> Result:
    ours, theirs = HOST_CASES[name]
    target = np.empty_like(x)
    calls = [
        lambda: ours(x, device="cuda"),
        lambda: theirs(peer.xp.from_numpy(x).cuda()).cpu().numpy(),
        lambda: lw.copy(x, target),
    ]
    if not np.array_equal(calls[0](), calls[1]()):
        sys.exit(f"{name} is wrong")
    return HOST_ARRAYS, name, len(x), median_seconds(calls, None)


def measure(peer: NumPy, sizes: list[int]) -> Iterator[Result]:
    yield from first_calls(peer)
    for count in sizes if peer.device == "cuda" else []:
        x = np.random.default_rng(1).integers(0, 1 << 32, count)
        yield from (host_array(peer, name, x) for name in HOST_CASES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "-n", "--sizes", type=parse_sizes, default="2^12,2^16,2^20,2^24", help="of int64 arrays"
    )
    options = read_options(parser)
    rows = []
    for peer in find_peers(options.device):
        for interface, name, count, (ours, theirs, *copy) in measure(peer, options.sizes):
            times = f"{ours * 1e6:10.1f} us, {peer.name} {theirs * 1e6:10.1f} {theirs / ours:6.2f}x"
            print(f"{interface:12} {peer.device:4} {name:9} {count:9} {times}", flush=True)
            place = [interface, peer.device, peer.hardware(), lw.get_threads()]
            figures = [ours, peer.name, theirs, copy[0] if copy else ""]
            rows.append([*place, name, "uniform", count, *figures])
    if options.tsv:
        write_rows(options.tsv, rows)


if __name__ == "__main__":
    main()
