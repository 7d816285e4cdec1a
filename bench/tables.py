"""Write the benchmarks' TSV files as tables in docs/performance.md.

The page has a section for each device, hardware, thread count and interface. Those that the files
measured are replaced or added, and the rest of the page is left as it is.
"""

import argparse
import csv
import math
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

COLUMNS = [
    *("interface", "device", "hardware", "threads", "case", "distribution", "count"),
    *("seconds", "peer", "peer_seconds", "copy_seconds"),
]
TYPES = [*(f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u")), "float64"]
NEIGHBORS = "python-neighbors"
NEAREST = "python-nearest"
FIRST_CALLS = "python-first"
HOST_ARRAYS = "python-host"
COMMAND = "command"
BZIP2 = "bzip2"  # its rows are the command's and Python's, and have no copy
TEXT = "python-text"
PAGE = Path(__file__).resolve().parents[1] / "docs" / "performance.md"
INTRODUCTION = """\
# Performance

A cell gives lanewise's median time and how many times faster that is than the peer, which was timed
in the same run on the same input, with the results compared. A cell with no ratio had no peer. GPU
times include the launch and the wait, about 9 µs. NumPy, SciPy, pandas and vqsort use one thread.
Elements are floats unless the case names a type. "Copies" is lanewise's time over that of a plain
copy of the input, at the largest size. Nearest-neighbour times include building the index, except
for one query.

![Every ratio on this page, by kind of work](performance.svg)

Each dot is a cell below, red if lanewise is the slower, and a bar is the median.

`make bench` rewrites the sections for the machine that it runs on, and the chart.
"""

ABOUT_BZIP2 = """\
A cell gives MB/s of plain data at level 9, and the ratio to the lbzip2 command on the same threads.
Commands include starting CUDA. The other cases are `lanewise.bz2`, from host to host. A sample is
the input's first 3.6 MB, beside Python's `bz2` on one thread, and its size is relative to bzip2's.
"""

ABOUT_TEXT = """\
A cell gives MB/s from host to host, and the ratio to libdivsufsort, which has one thread. "Blocks"
are a batch of 900 kB each.
"""

# Interfaces whose rows name an input in the place of a distribution: their titles and prefaces.
BY_INPUT = {
    BZIP2: ("the shell and Python, bzip2", ABOUT_BZIP2),
    TEXT: ("Python, suffix arrays and transforms", ABOUT_TEXT),
}

# What the other interfaces are called in titles.
TITLES = {
    "c": "C",
    "cudpp": "CUDPP's interface",
    "python": "Python",
    HOST_ARRAYS: "Python, host arrays",
    FIRST_CALLS: "Python, first calls",
    NEIGHBORS: "Python, neighbour lists",
    NEAREST: "Python, nearest neighbours",
    COMMAND: "the shell",
}
BY_WORKLOAD = {FIRST_CALLS, NEIGHBORS, NEAREST, COMMAND}

Row = dict[str, str]
Item = TypeVar("Item")
Key = TypeVar("Key")


def count_label(count: int) -> str:
    return f"2^{count.bit_length() - 1}" if is_power_of_two(count) else f"{count:,}"


def three_digits(number: float) -> str:
    return f"{number:.3g}" if number < 999 else f"{number:.0f}"


def cell(row: Row | None) -> str:
    if row is None:
        return ""
    seconds = float(row["seconds"])
    scale, unit = (1e6, "µs") if seconds < 999e-6 else (1e3, "ms") if seconds < 0.999 else (1, "s")
    text = f"{three_digits(seconds * scale)} {unit}"
    if not row["peer"]:
        return text
    ratio = float(row["peer_seconds"]) / seconds
    return f"{text}, {ratio:.{2 if ratio < 2 else 1 if ratio < 20 else 0}f}x"


def group(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def size_of(row: Row) -> int:
    """The count, or the power of two that it was cut from to make whole rows."""
    count = int(row["count"])
    power = 1 << round(math.log2(max(1, count)))
    return power if 0.9 * power < count <= power and row["interface"] == "c" else count


def is_power_of_two(count: int) -> bool:
    return count & (count - 1) == 0


def table(header: list[str], lines: list[list[str]]) -> str:
    rule = ["---", "---"] + ["--:"] * (len(header) - 2)
    return "".join(f"| {' | '.join(line)} |\n" for line in [header, rule, *lines])


def by_size(rows: list[Row]) -> str:
    sizes = sorted(group(rows, size_of))
    lines = []
    for case, results in group(rows, lambda row: row["case"]).items():
        found = {size_of(row): row for row in results}
        largest = found[max(found)]
        copies = float(largest["seconds"]) / float(largest["copy_seconds"])
        cells = [cell(found.get(size)) for size in sizes]
        lines.append([case, largest["peer"], *cells, f"{copies:.1f}"])
    return table(["case", "peer", *map(count_label, sizes), "copies"], lines)


def by_distribution(rows: list[Row]) -> str:
    """Each case that has other data than uniform, at the largest size where it has."""
    varied = [row for row in rows if row["distribution"] != "uniform"]
    distributions = list(group(rows, lambda row: row["distribution"]))
    lines = []
    for case, results in group(varied, lambda row: row["case"]).items():
        size = max(map(size_of, results))
        found = {r["distribution"]: r for r in rows if (r["case"], size_of(r)) == (case, size)}
        lines.append([case, count_label(size), *(cell(found.get(name)) for name in distributions)])
    return table(["case", "count", *distributions], lines) if lines else ""


def by_workload(rows: list[Row]) -> str:
    """For inputs that have sizes of their own."""
    lines = [[row["case"], row["peer"], count_label(size_of(row)), cell(row)] for row in rows]
    return table(["case", "peer", "count", "time"], lines)


def by_input(rows: list[Row]) -> str:
    """A line for each input, and a column for each case."""

    def rate(row: Row) -> str:
        seconds = float(row["seconds"])
        ratio = float(row["peer_seconds"]) / seconds
        return f"{three_digits(int(row['count']) / seconds / 1e6)}, {ratio:.2f}x"

    cases = list(group(rows, lambda row: row["case"]))
    lines = []
    for name, results in group(rows, lambda row: row["distribution"]).items():
        found = {row["case"]: rate(row) for row in results}
        size = count_label(max(map(size_of, results)))
        lines.append([name, size, *(found.get(case, "") for case in cases)])
    _, preface = BY_INPUT[rows[0]["interface"]]
    return f"{preface}\n{table(['input', 'bytes', *cases], lines)}"


def title_of(row: Row) -> str:
    interface = row["interface"]
    language = BY_INPUT[interface][0] if interface in BY_INPUT else TITLES[interface]
    if row["device"] == "cuda":
        return f"GPU: {row['hardware']}, from {language}"
    threads = "1 thread" if row["threads"] == "1" else f"{row['threads']} threads"
    return f"CPU: {row['hardware']}, {threads}, from {language}"


def section(title: str, rows: list[Row], command: str) -> str:
    uniform = [row for row in rows if row["distribution"] == "uniform"]
    parts = [f"## {title}\n", f"Measured by `{command}`.\n"]
    if rows[0]["interface"] in BY_WORKLOAD:
        return "\n".join([*parts, by_workload(rows)])
    if rows[0]["interface"] in BY_INPUT:
        return "\n".join([*parts, by_input(rows)])
    regular = [row for row in uniform if is_power_of_two(size_of(row))]
    others = [row for row in uniform if not is_power_of_two(size_of(row))]
    parts += [by_size(regular) if regular else ""]
    parts += [by_distribution([row for row in rows if row["distribution"] not in TYPES])]
    parts += [by_distribution([row for row in rows if row["distribution"] in TYPES])]
    parts += [by_workload(others) if others else ""]
    return "\n".join(filter(None, parts))


def updated(page: str, rows: list[Row], command: str) -> str:
    parts = re.split(r"^(?=## )", page, flags=re.MULTILINE)
    for title, results in group(rows, title_of).items():
        headings = [part.partition("\n")[0] for part in parts]
        place = headings.index(f"## {title}") if f"## {title}" in headings else len(parts)
        parts[place : place + 1] = [section(title, results, command)]
    return "\n".join(part.rstrip("\n") + "\n" for part in parts)


def write_rows(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with path.open("w") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows([COLUMNS, *rows])


def read_rows(path: Path) -> list[Row]:
    with path.open() as file:
        reader = csv.DictReader(file, delimiter="\t")
        rows = list(reader)
        if reader.fieldnames != COLUMNS or any(None in row.values() for row in rows):
            raise ValueError(f"{path}: is not a whole TSV file from a benchmark")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tsv", type=Path, nargs="+")
    parser.add_argument("--command", default="make bench", help="what made the files")
    parser.add_argument("-o", "--output", type=Path, default=PAGE)
    options = parser.parse_args()
    try:
        rows = [row for path in options.tsv for row in read_rows(path)]
        page = options.output.read_text("utf-8") if options.output.exists() else INTRODUCTION
        options.output.write_text(updated(page, rows, options.command), "utf-8")
    except (OSError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
