"""Draw every ratio in docs/performance.md as a dot, and list those under 1x, worst first."""

import argparse
import math
import re
import statistics
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tables import PAGE, group

# A cell belongs to the first family that matches its section's title and its case.
FAMILIES = {
    "bzip2": "bzip2",
    "suffix arrays, BWT": "suffix array|BWT|inverse",
    "nearest neighbours": "nearest",
    "neighbour lists": "neighbour lists",
    "commands": "the shell",
    "host arrays, first calls": "host arrays|first calls",
    "CUDPP's interface": "CUDPP",
    "hash tables": "hash|inserting|finding",
    "tridiagonal": "gtsv|tridiagonal",
    "sparse product, lists": "spmv|list-rank",
    "row sorts, top-k, split": "segsort|sort-rows|top-|split",
    "merge, search, strings": r"merge|search|strings|\| columns-",
    "sort": "sort",
    "runs": "unique|run-lengths|by-key",
    "reduce": "sum|max|min|count-nonzero",
    "scan, compact": "scan|compact",
    "move, histogram": "fill|copy|gather|scatter|histogram|bincount",
    "vectors, random numbers": "",
}
TICKS = [0.25, 0.5, 1, 2, 4, 8, 16, 32]
LABEL_WIDTH, PANEL_WIDTH, PANEL_GAP, TOP, LINE_HEIGHT = 180, 320, 50, 30, 24


@dataclass
class Cell:
    section: str
    case: str
    column: str
    ratio: float

    @property
    def family(self) -> str:
        text = f"{self.section} | {self.case}"
        return next(name for name, pattern in FAMILIES.items() if re.search(pattern, text))


def read_cells(page: str) -> Iterator[Cell]:
    """Those of the sections that tables.py writes."""
    for section, body in re.findall(r"^## ([CG]PU: .*)\n((?:(?!## ).*\n)*)", page, re.MULTILINE):
        for table in re.findall(r"(?:^\|.*\n)+", body, re.MULTILINE):
            header, _, *lines = (line[2:-2].split(" | ") for line in table.splitlines())
            for line in lines:
                for column, text in zip(header, line, strict=True):
                    if ratio := re.search(r", ([\d.]+)x$", text):
                        label = line[header.index("count")] if column == "time" else column
                        yield Cell(section, line[0], label, float(ratio[1]))


def across(ratio: float) -> float:
    """Ratios beyond the axis lie at its ends."""
    share = math.log(max(ratio, TICKS[0]) / TICKS[0], TICKS[-1] / TICKS[0])
    return round(PANEL_WIDTH * min(share, 1), 1)


def panel(device: str, cells: list[Cell], families: list[str]) -> Iterator[str]:
    bottom = TOP + LINE_HEIGHT * len(families)
    yield f'<text x="{PANEL_WIDTH / 2}" y="18" font-weight="bold">{device}</text>'
    for tick in TICKS:
        shade = "#333" if tick == 1 else "#ddd"
        yield f'<path d="M{across(tick)} {TOP}V{bottom}" stroke="{shade}"/>'
        more = "+" if tick == TICKS[-1] else ""
        yield f'<text x="{across(tick)}" y="{bottom + 15}">{tick}x{more}</text>'
    for family, own in group(cells, lambda cell: cell.family).items():
        middle = TOP + LINE_HEIGHT * (families.index(family) + 0.5)
        for loses, some in group(own, lambda cell: cell.ratio < 1).items():
            dots = "".join(
                f"M{across(cell.ratio)} {middle + zlib.crc32(repr(cell).encode()) % 13 - 6:g}h0"
                for cell in some
            )
            colour = "#c32" if loses else "#27b"
            yield f'<path d="{dots}" stroke="{colour}" stroke-width="4" stroke-opacity="0.7"/>'
        median = across(statistics.median(cell.ratio for cell in own))
        yield f'<path d="M{median} {middle - 9:g}v18" stroke="#000" stroke-width="2"/>'


def draw(cells: list[Cell]) -> str:
    families = [name for name in FAMILIES if any(cell.family == name for cell in cells)]
    devices = group(cells, lambda cell: cell.section[:3])
    width = LABEL_WIDTH + len(devices) * (PANEL_WIDTH + PANEL_GAP)
    height = TOP + LINE_HEIGHT * (len(families) + 1)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="12" text-anchor="middle" stroke-linecap="round">',
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
    ]
    for line, name in enumerate(families):
        y = TOP + LINE_HEIGHT * line + 16
        parts.append(f'<text x="{LABEL_WIDTH - 12}" y="{y}" text-anchor="end">{name}</text>')
    for place, (device, own) in enumerate(devices.items()):
        parts.append(
            f'<g transform="translate({LABEL_WIDTH + place * (PANEL_WIDTH + PANEL_GAP)})">'
        )
        parts += [*panel(device, own, families), "</g>"]
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path, nargs="?", default=PAGE, help="the chart goes beside it")
    page = parser.parse_args().page
    try:
        cells = list(read_cells(page.read_text("utf-8")))
        page.with_suffix(".svg").write_text(draw(cells), "utf-8")
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    losses = sorted((cell for cell in cells if cell.ratio < 1), key=lambda cell: cell.ratio)
    for cell in losses:
        print(f"{cell.ratio:.2f}x {cell.case}, {cell.column} ({cell.section})")
    print(f"{len(losses)} of {len(cells)} cells are under 1x")


if __name__ == "__main__":
    main()
