"""Time the suffix array and the Burrows-Wheeler transforms beside libdivsufsort.

Calls go from host memory to host memory on both devices, into arrays that exist. libdivsufsort has
one thread, and its transform is of suffixes, not rotations, so ours are checked by inverting them.
"""

import argparse
import ctypes
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from bzip2_bench import INPUTS as BZIP2_INPUTS
from bzip2_bench import median_seconds, parse_options, read_inputs, repeated, save_rows, text
from races import Call, NumPy
from tables import TEXT

import lanewise as lw

BLOCK_BYTES = 900_000


def fibonacci(size: int) -> bytes:
    shorter, longer = b"a", b"ab"
    while len(longer) < size:
        shorter, longer = longer, longer + shorter
    return longer[:size]


def versions(size: int) -> bytes:
    """Thirty versions of a text, each with one byte in a thousand changed from the last."""
    random = np.random.default_rng(3)
    version = np.frombuffer(text(size // 30 + 1), np.uint8).copy()
    data = bytearray()
    while len(data) < size:
        data += version.tobytes()
        version[random.integers(0, len(version), len(version) // 1000)] ^= 1
    return bytes(data[:size])


INPUTS = BZIP2_INPUTS | {
    # The period is prime, because whole copies of a root are transformed as fast as one.
    "repetitive": lambda size: repeated(text(8000)[:997], size),
    "fibonacci": fibonacci,
    "versions": versions,
}


class Peer:
    """libdivsufsort on each row of some bytes."""

    def __init__(self, rows: Any) -> None:
        try:
            self.library = ctypes.CDLL("libdivsufsort.so.3")
        except OSError as error:
            sys.exit(f"{error}; install the package libdivsufsort3")
        self.rows, self.last, self.restored = rows, np.empty_like(rows), np.empty_like(rows)
        self.length = rows.shape[1]
        self.work = np.empty(self.length, np.int32)
        self.indices: list[int] = []

    def suffix_array(self) -> None:
        self.library.divsufsort(self.rows.ctypes, self.work.ctypes, self.length)

    def bwt(self) -> None:
        self.indices = [
            self.library.divbwt(row.ctypes, last.ctypes, self.work.ctypes, self.length)
            for row, last in zip(self.rows, self.last, strict=True)
        ]

    def unbwt(self) -> None:
        for last, row, index in zip(self.last, self.restored, self.indices, strict=True):
            self.library.inverse_bw_transform(
                last.ctypes, row.ctypes, self.work.ctypes, self.length, index
            )


def transforms(rows: Any, device: str) -> tuple[Call, Call]:
    """Return the calls that transform the rows and restore them, after checking both."""
    last, indices = lw.bwt(rows, device=device)
    restored = lw.unbwt(last, indices, device=device)
    if not np.array_equal(restored, rows):
        sys.exit(f"the transform does not invert on {device}")
    return (
        lambda: lw.bwt(rows, out=last, device=device),
        lambda: lw.unbwt(last, indices, out=restored, device=device),
    )


def suffixes(data: Any, expected: Any, device: str) -> Call:
    result = lw.suffix_array(data, device=device)
    if not np.array_equal(result, expected):
        sys.exit(f"the suffix array is wrong on {device}")
    return lambda: lw.suffix_array(data, out=result, device=device)


def races(data: Any, devices: list[str], budget: float) -> Iterator[tuple[str, str, Call, float]]:
    """Yield a device, a case, our call, and the peer's seconds for all of the data."""
    peer = Peer(data[None])
    theirs = median_seconds(peer.suffix_array, budget)
    for device in devices:
        yield device, "suffix array", suffixes(data, peer.work, device), theirs
    length = min(BLOCK_BYTES, len(data))
    for label, rows in [("", data[None]), (", blocks", data.reshape(-1, length))]:
        peer = Peer(rows)
        forward, inverse = median_seconds(peer.bwt, budget), median_seconds(peer.unbwt, budget)
        for device in devices:
            transform, restore = transforms(rows, device)
            yield device, f"bwt{label}", transform, forward
            yield device, f"unbwt{label}", restore, inverse


def measure(name: str, given: bytes, devices: list[str], budget: float) -> Iterator[list[Any]]:
    """Print each result, and yield it as a row of the TSV."""
    if not 0 < len(given) < 2**31:
        sys.exit(f"{name}: must have from 1 to 2^31 - 1 bytes")
    data = np.frombuffer(given, np.uint8, len(given) - len(given) % min(BLOCK_BYTES, len(given)))
    for device, case, call, theirs in races(data, devices, budget):
        seconds = median_seconds(call, budget)
        rates = f"{len(data) / seconds / 1e6:8.1f} MB/s, peer {len(data) / theirs / 1e6:7.1f}"
        print(f"{name:14} {device:4} {case:14} {rates} {theirs / seconds:7.2f}x", flush=True)
        hardware = lw.info()["gpus"][0]["name"] if device == "cuda" else NumPy().hardware()
        times = [f"{seconds:.4e}", "libdivsufsort", f"{theirs:.4e}", ""]
        yield [TEXT, device, hardware, lw.get_threads(), case, name, len(data), *times]


def main() -> None:
    options, devices = parse_options(
        argparse.ArgumentParser(description=__doc__), INPUTS, size=1.08e7, budget=0.3
    )
    rows = [
        row
        for name, data in read_inputs(options, INPUTS)
        for row in measure(name, data, devices, options.budget)
    ]
    save_rows(options, rows)


if __name__ == "__main__":
    main()
