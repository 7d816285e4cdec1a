"""Time whole commands beside GNU sort, datamash and short Python programs.

Each reads cached files and writes its result to a pipe or a new file, so starting, parsing and
formatting all count. A Python peer's time includes its imports. Results are compared as bytes, or
as numbers where the two sides print them differently.
"""

import argparse
import functools
import io
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from bzip2_bench import INPUTS, PROGRAM, median_seconds, save_rows
from python_bench import parse_sizes, read_options, select
from races import NumPy
from tables import COMMAND

import lanewise as lw


@functools.cache
def words() -> list[bytes]:
    return sorted(set(INPUTS["source"](20_000_000).split()))


def some_words(count: int) -> list[bytes]:
    return [words()[i] for i in np.random.default_rng(1).integers(0, len(words()), count)]


def paths(count: int) -> list[bytes]:
    folders = [os.fsencode(folder) for folder, _, _ in os.walk("/usr/include")]
    chosen = np.random.default_rng(2).integers(0, len(folders), count)
    return [folders[i] + b"/" + word for i, word in zip(chosen, some_words(count), strict=True)]


def integers(count: int) -> list[bytes]:
    return [b"%d" % i for i in np.random.default_rng(3).integers(0, 10**9, count).tolist()]


def table(count: int) -> list[bytes]:
    draws = enumerate(np.random.default_rng(4).random((count, 2)).tolist())
    return [b"%d,item%d,%.2f,%r" % (i, i % 977, 1000 * a, b) for i, (a, b) in draws]


def atoms(count: int) -> list[bytes]:
    side = (count / 0.1) ** (1 / 3)
    header = b'Lattice="%g 0 0 0 %g 0 0 0 %g" pbc="T T T"' % (side, side, side)
    places = (np.random.default_rng(5).random((count, 3)) * side).tolist()
    return [b"%d" % count, header, *(b"O %.6f %.6f %.6f" % tuple(place) for place in places)]


TEXTS: dict[str, Callable[[int], list[bytes]]] = {
    "words.txt": some_words,
    "paths.txt": paths,
    "integers.txt": integers,
    "table.csv": table,
    "atoms.xyz": atoms,
}
ARRAYS: dict[str, Callable[[int], Any]] = {
    "floats.npy": lambda count: np.random.default_rng(6).random(count, np.float32),
    "points.npy": lambda count: np.random.default_rng(7).random((count, 3), np.float32),
}


def python(program: str) -> str:
    return f"{sys.executable} -c " + shlex.quote(f"import numpy as np; {program}")


@dataclass
class Case:
    file: str
    ours: str  # {} stands for the file
    peer: str
    theirs: str
    scale: float = 1  # of the size that is asked for
    numbers: Callable[[bytes], Any] | None = None  # of an output, if the bytes may differ


def last_column(output: bytes) -> Any:
    return [float(line.split()[-1]) for line in output.splitlines() if line[:1].isdigit()]


def array(output: bytes) -> Any:
    return np.load(io.BytesIO(output))


CASES = {
    "sort-words": Case("words.txt", "sort {}", "GNU sort", "sort {}"),
    "sort-words-unique": Case("words.txt", "sort -u {}", "GNU sort", "sort -u {}"),
    "sort-paths": Case("paths.txt", "sort {}", "GNU sort", "sort {}"),
    "sort-numbers": Case("integers.txt", "sort -n {}", "GNU sort", "sort -n {}"),
    "sort-table": Case("table.csv", "sort {} -c 3 --rows", "GNU sort", "sort -s -t, -k3,3n {}"),
    "sum-table": Case(
        "table.csv", "reduce {} -c 4", "datamash", "datamash -t, sum 4 < {}", 1, last_column
    ),
    "scan-integers": Case(
        "integers.txt", "scan {}", "awk", """awk '{{printf "%.0f\\n", sum += $1}}' {}"""
    ),
    "sum-array": Case(
        "floats.npy",
        "reduce {}",
        "NumPy",
        python("print(np.load('floats.npy', 'r').sum())"),
        16,
        last_column,
    ),
    "sort-array": Case(
        "floats.npy",
        "sort {} -o out.npy",
        "NumPy",
        python("x = np.load('floats.npy'); x.sort(); np.save('out.npy', x)"),
        16,
        array,
    ),
    "knn-text": Case(
        "points.npy",
        "knn {0} {0} -k 4",
        "pykdtree",
        python(
            "from pykdtree.kdtree import KDTree; x = np.load('points.npy'); "
            "d, i = KDTree(x).query(x, 4); "
            "print(*map('{{}} {{}}'.format, i.ravel().tolist(), d.ravel().tolist()), sep=chr(10))"
        ),
        0.1,
        last_column,
    ),
    "neighbors-count": Case(
        "atoms.xyz",
        "neighbors {} -r 5 --count",
        "vesin",
        python(
            "import vesin; side = float(open('atoms.xyz').readlines(99)[1].split()[4]); "
            "x = np.loadtxt('atoms.xyz', skiprows=2, usecols=(1, 2, 3)); "
            "lists = vesin.NeighborList(cutoff=5, full_list=True); "
            "print(len(lists.compute(x, side * np.eye(3), True, 'i')[0]))"
        ),
        0.1,
        last_column,
    ),
}


def run(line: str, folder: Path) -> bytes:
    saved = folder / "out.npy"
    saved.unlink(missing_ok=True)
    words, _, piped = line.partition(" < ")
    with (folder / piped if piped else Path(os.devnull)).open("rb") as given:
        return subprocess.run(
            shlex.split(words), stdin=given, stdout=subprocess.PIPE, cwd=folder, check=True
        ).stdout


def result_of(line: str, folder: Path) -> bytes:
    return run(line, folder) or (folder / "out.npy").read_bytes()


def measure(name: str, size: int, folder: Path, budget: float) -> list[Any]:
    """Print a result, and return it as a row of the TSV."""
    case = CASES[name]
    count = max(1, int(size * case.scale))
    path = folder / case.file
    if case.file in ARRAYS:
        np.save(path, ARRAYS[case.file](count))
    elif not path.exists():
        path.write_bytes(b"\n".join([*TEXTS[case.file](count), b""]))
    program = shlex.quote(os.path.abspath(PROGRAM) if os.sep in PROGRAM else PROGRAM)
    lines = [f"{program} {case.ours.format(case.file)}", case.theirs.format(case.file)]
    found, expected = (result_of(line, folder) for line in lines)
    if case.numbers is not None:
        np.testing.assert_allclose(case.numbers(found), case.numbers(expected), 1e-5, err_msg=name)
    elif found != expected:
        sys.exit(f"{name} is wrong")
    ours, theirs = (median_seconds(functools.partial(run, line, folder), budget) for line in lines)
    times = f"{ours * 1e3:9.2f} ms, {case.peer:>8} {theirs * 1e3:9.2f} {theirs / ours:6.2f}x"
    print(f"{name:18} {count:9} {times}", flush=True)
    place = [COMMAND, "cpu", NumPy().hardware(), lw.get_threads()]
    return [*place, name, "uniform", count, ours, case.peer, theirs, ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-c", "--cases", default="all", help=f"patterns among {', '.join(CASES)}")
    parser.add_argument("-n", "--sizes", type=parse_sizes, default="1000,1e6", help="in lines")
    parser.add_argument("--budget", type=float, default=0.3, help="seconds for a figure")
    options = read_options(parser)
    os.environ.update(LC_ALL="C", LANEWISE_THREADS=str(lw.get_threads()))
    rows = []
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            for name in select(list(CASES), options.cases):
                rows.append(measure(name, size, Path(folder), options.budget))
    save_rows(options, rows)


if __name__ == "__main__":
    main()
