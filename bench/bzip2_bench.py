"""Time bzip2 at level 9, as a whole command and from Python, beside lbzip2 on the same threads.

Commands read a cached file and write to /dev/null; lbzip2's command is also the peer of the calls
from Python, which go from host memory to host memory. All decompress what lbzip2 wrote. Python's
own bz2, which has one thread, gets only an input's first blocks, and gives bzip2's size for them.
"""

import argparse
import bz2
import io
import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from python_bench import read_options, select
from races import Call, NumPy
from tables import BZIP2, write_rows

import lanewise as lw

PROGRAM = os.environ.get("LANEWISE_PROGRAM", "lanewise")
LIBRARY = sysconfig.get_path("stdlib")
SAMPLE_BYTES = 3_600_000
PIECE_BYTES = 1 << 20


def gathered(size: int, folders: list[str], *suffixes: str) -> bytes:
    """Join the system's files. Too few are repeated, which blocks of 900 kB cannot exploit."""
    paths = (
        Path(parent, name)
        for folder in folders
        for parent, _, names in os.walk(folder)
        for name in sorted(names)
        if name.endswith(suffixes)
    )
    data = bytearray()
    for path in paths:
        if len(data) >= size:
            break
        if not path.is_symlink() and os.access(path, os.R_OK):
            data += path.read_bytes()[: size // 8]
    if len(data) < min(size, 2_000_000):
        sys.exit(f"too few {' or '.join(suffixes)} files are in {folders}; give your own files")
    return repeated(bytes(data), size)


def repeated(data: bytes, size: int) -> bytes:
    return (data * (size // len(data) + 1))[:size]


def text(size: int) -> bytes:
    return gathered(size, ["/usr/share"], ".txt", ".rst", ".md", ".pod", "copyright")


def genome(size: int) -> bytes:
    """Random bases in lines of 80, a tenth of them copies of earlier stretches."""
    random = np.random.default_rng(1)
    bases = np.frombuffer(b"ACGT", np.uint8)[random.integers(0, 4, size, np.uint8)]
    for end in range(3000, size, 3000):
        source = random.integers(max(300, end - 500_000), end - 300)
        bases[end - 300 : end] = bases[source - 300 : source]
    bases[80::81] = ord("\n")
    return bytes(bases)


Inputs = dict[str, Callable[[int], bytes]]
INPUTS: Inputs = {
    "text": text,
    "source": lambda size: gathered(size, ["/usr/include", LIBRARY], ".h", ".py"),
    "genome": genome,
    "binary": lambda size: gathered(size, ["/usr/lib", LIBRARY], ".so", ".so.1", ".so.6"),
    "random": lambda size: np.random.default_rng(2).bytes(size),
    "repetitive": lambda size: repeated(text(8000)[:1000], size),
    "small": lambda size: text(80_000)[:10_000],
}


def median_seconds(call: Call, budget: float) -> float:
    """The first run warms up, and counts only if it has used the budget."""
    times: list[float] = []
    while len(times) < 100 and sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:] or times)


def command(arguments: list[Any], check: bool = False) -> bytes:
    output = subprocess.PIPE if check else subprocess.DEVNULL
    return subprocess.run(list(map(str, arguments)), stdout=output, check=True).stdout


def write_file(data: bytes, device: str) -> bytes:
    target = io.BytesIO()
    with lw.bz2.open(target, "w", device=device) as file:
        for begin in range(0, len(data), PIECE_BYTES):
            file.write(memoryview(data)[begin : begin + PIECE_BYTES])
    return target.getvalue()


def read_file(packed: bytes, device: str) -> Iterator[bytes]:
    with lw.bz2.open(io.BytesIO(packed), device=device) as file:
        yield from iter(lambda: file.read(PIECE_BYTES), b"")


class Input:
    """Some data, its files, and the peers' times."""

    def __init__(self, data: bytes, folder: Path, budget: float) -> None:
        self.data, self.sample = data, data[:SAMPLE_BYTES]
        self.plain, self.packed_path = folder / "plain", folder / "packed.bz2"
        lbzip2 = ["lbzip2", "-c", "-n", lw.get_threads()]
        self.plain.write_bytes(data)
        self.ours = lw.bz2.compress(data)
        self.packed_path.write_bytes(self.ours)
        if command([*lbzip2, "-d", self.packed_path], check=True) != data:
            sys.exit("lbzip2 does not read back what was compressed")
        self.packed = command([*lbzip2, self.plain], check=True)
        self.packed_path.write_bytes(self.packed)
        start = time.perf_counter()
        self.packed_sample = bz2.compress(self.sample)
        self.python_seconds = [
            time.perf_counter() - start,
            median_seconds(lambda: bz2.decompress(self.packed_sample), budget),
        ]
        if self.python_seconds[0] < budget:
            self.python_seconds[0] = median_seconds(lambda: bz2.compress(self.sample), budget)
        self.lbzip2_seconds = [
            median_seconds(lambda: command([*lbzip2, self.plain]), budget),
            median_seconds(lambda: command([*lbzip2, "-d", self.packed_path]), budget),
        ]
        self.growth = len(lw.bz2.compress(self.sample)) / len(self.packed_sample) - 1


def races(given: Input, device: str) -> dict[str, tuple[Call, Call]]:
    """For each case, the call to time and one that checks its result."""
    program = [PROGRAM, "bzip2", "-c", "--device", device, "--threads", lw.get_threads()]
    data, ours, sample = given.data, given.ours, given.sample

    def checked(call: Call, expected: bytes) -> tuple[Call, Call]:
        return call, lambda: call() == expected

    return {
        "command -z": (
            lambda: command([*program, given.plain]),
            lambda: command([*program, given.plain], check=True) == ours,
        ),
        "command -d": (
            lambda: command([*program, "-d", given.packed_path]),
            lambda: command([*program, "-d", given.packed_path], check=True) == data,
        ),
        "compress": checked(lambda: lw.bz2.compress(data, device=device), ours),
        "decompress": checked(lambda: lw.bz2.decompress(given.packed, device=device), data),
        "file write": checked(lambda: write_file(data, device), ours),
        "file read": (
            lambda: sum(map(len, read_file(given.packed, device))),
            lambda: b"".join(read_file(given.packed, device)) == data,
        ),
        "sample compress": (
            lambda: lw.bz2.compress(sample, device=device),
            lambda: bz2.decompress(lw.bz2.compress(sample, device=device)) == sample,
        ),
        "sample decompress": checked(
            lambda: lw.bz2.decompress(given.packed_sample, device=device), sample
        ),
    }


def measure(name: str, given: Input, device: str, options: argparse.Namespace) -> Iterator[Any]:
    """Print each result, and yield it as a row of the TSV."""
    hardware = lw.info()["gpus"][0]["name"] if device == "cuda" else NumPy().hardware()
    label = f"{name}, size {given.growth:+.1%}"
    cases = races(given, device)
    for case in select(list(cases), options.cases):
        call, check = cases[case]
        if not check():
            sys.exit(f"{case} is wrong on {name}")
        seconds = median_seconds(call, options.budget)
        decompresses = case.endswith(("-d", "decompress", "read"))
        count, peer, theirs = (
            (len(given.sample), "bz2", given.python_seconds[decompresses])
            if case.startswith("sample")
            else (len(given.data), "lbzip2", given.lbzip2_seconds[decompresses])
        )
        rates = f"{count / seconds / 1e6:8.1f} MB/s, {peer:>6} {count / theirs / 1e6:7.1f}"
        print(f"{label:24} {device:4} {case:17} {rates} {theirs / seconds:6.2f}x", flush=True)
        place = [BZIP2, device, hardware, lw.get_threads()]
        yield [*place, case, label, count, f"{seconds:.4e}", peer, f"{theirs:.4e}", ""]


def parse_options(
    parser: argparse.ArgumentParser, inputs: Inputs, size: float, budget: float
) -> tuple[argparse.Namespace, list[str]]:
    """Return the options of a benchmark on bytes, and the devices that it is to time."""
    parser.add_argument("files", type=Path, nargs="*", help="time these instead of --inputs")
    parser.add_argument("-i", "--inputs", default="all", help=f"patterns among {', '.join(inputs)}")
    parser.add_argument("-n", "--size", type=float, default=size, help=f"bytes; default {size:g}")
    parser.add_argument(
        "--budget", type=float, default=budget, help=f"seconds for a figure; default {budget}"
    )
    options = read_options(parser)
    devices = ["cpu", "cuda"] if options.device == "all" else [options.device]
    if "cuda" in devices and (reason := lw.info()["no_gpu_reason"]):
        print(f"The GPU is skipped: {reason}", file=sys.stderr)
        devices.remove("cuda")
    if not devices:
        sys.exit("nothing matches")
    return options, devices


def read_inputs(options: argparse.Namespace, inputs: Inputs) -> Iterator[tuple[str, bytes]]:
    for path in options.files:
        yield path.name, path.read_bytes()
    for name in [] if options.files else select(list(inputs), options.inputs):
        yield name, inputs[name](int(options.size))


def save_rows(options: argparse.Namespace, rows: list[Any]) -> None:
    if not rows:
        sys.exit("nothing matches")
    if options.tsv:
        write_rows(options.tsv, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-c", "--cases", default="all", help="patterns, such as 'command*'")
    options, devices = parse_options(parser, INPUTS, size=1e8, budget=2)
    if not shutil.which("lbzip2") or not shutil.which(PROGRAM):
        sys.exit("lbzip2 must be on the PATH, and lanewise there or in LANEWISE_PROGRAM")
    rows: list[Any] = []
    with tempfile.TemporaryDirectory() as folder:
        for name, data in read_inputs(options, INPUTS):
            given = Input(data, Path(folder), options.budget)
            for device in devices:
                rows += measure(name, given, device, options)
    save_rows(options, rows)


if __name__ == "__main__":
    main()
