"""Time neighbour lists from Python beside vesin, on the CPU and on a GPU.

vesin keeps its calculator between calls and returns views of its own memory, which is its fastest
use; lanewise allocates its results. Each pair set is checked against vesin's.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import vesin
from python_bench import find_peers, median_seconds, read_options, select
from races import NumPy
from tables import NEIGHBORS, write_rows

import lanewise as lw

WATER_SPACING = 3.1  # between molecules, in angstroms


@dataclass
class Workload:
    positions: Any
    cell: Any
    cutoff: float
    quantities: str = "ijS"
    options: dict[str, Any] = field(default_factory=dict)
    offsets: Any = None


def grid(side: int) -> Any:
    return np.indices((side,) * 3).reshape(3, -1).T


def water(atoms: int, cutoff: float = 5.0, quantities: str = "ijS", **options: Any) -> Workload:
    """Randomly turned molecules near the sites of a grid, at the density of water."""
    random = np.random.default_rng(1)
    molecules = -(-atoms // 3)
    side = int(np.ceil(molecules ** (1 / 3)))
    length = WATER_SPACING * molecules ** (1 / 3)
    sites = grid(side)[np.sort(random.permutation(side**3)[:molecules])] * (length / side)
    bonds = random.normal(size=(molecules, 3, 3))
    bonds *= np.array([0, 0.96, 0.96])[:, None] / np.linalg.norm(bonds, axis=2, keepdims=True)
    positions = (sites + random.normal(0, 0.5, sites.shape))[:, None] + bonds
    return Workload(
        positions.reshape(-1, 3)[:atoms], np.eye(3) * length, cutoff, quantities, options
    )


def shuffled(work: Workload) -> Workload:
    work.positions = np.random.default_rng(2).permutation(work.positions)
    return work


def droplet() -> Workload:
    work = water(30_000)
    work.cell = np.eye(3) * 10_000
    return work


def caesium_chloride(**options: Any) -> Workload:
    side, constant = 41, 4.119
    positions = (grid(side)[:, None] + np.array([0, 0.5])[:, None]).reshape(-1, 3) * constant
    return Workload(positions, np.eye(3) * side * constant, 6.0, options=options)


def crystals(count: int = 1000) -> Workload:
    random = np.random.default_rng(3)
    sizes = random.integers(4, 33, count)
    cells = (np.eye(3) + random.normal(0, 0.1, (count, 3, 3))) * np.cbrt(15 * sizes)[:, None, None]
    positions = [random.random((size, 3)) @ cell for size, cell in zip(sizes, cells, strict=True)]
    return Workload(np.concatenate(positions), cells, 5.0, offsets=np.r_[0, sizes.cumsum()])


CASES: dict[str, Callable[[], Workload]] = {
    "water-100": lambda: water(100),
    "water-3000": lambda: water(3000),
    "water": lambda: water(101_871),
    "water-shuffled": lambda: shuffled(water(101_871)),
    "water-half": lambda: water(101_871, half=True),
    "water-ijSdD": lambda: water(101_871, quantities="ijSdD"),
    "water-12A": lambda: water(10_000, 12.0),
    "droplet": droplet,
    "crystals-1000": crystals,
    "cscl": caesium_chloride,
    "cscl-padded": lambda: caesium_chloride(padded=True),
}


def fingerprint(i: Any, j: Any, shifts: Any, half: bool) -> int:
    """A sum that depends on the set of pairs alone. Half lists may differ in direction."""
    code = (i * 1_000_003 + shifts[:, 0] * 7919) - (j * 1_000_003 - shifts[:, 1] * 104_729)
    code = code + shifts[:, 2] * 611_953
    code = (abs(code) if half else code) * 31 + (i + j) * 15_485_863
    return int(((code % 65_521) * (code % 32_749) * (j >= 0)).sum())


def time_case(peer: NumPy, work: Workload) -> list[float] | None:
    """Return our seconds, vesin's and a copy's, or None if the pairs differ."""

    def put(array: Any) -> Any:
        return peer.xp.asarray(array, device=peer.device)

    positions, cell = put(work.positions), put(work.cell)
    offsets = None if work.offsets is None else put(work.offsets)
    half = work.options.get("half", False)

    def ours() -> Any:
        return lw.neighbor_list(
            positions,
            work.cutoff,
            cell,
            quantities=work.quantities,
            offsets=offsets,
            **work.options,
        )

    i, j, shifts = ours()[:3]
    calculator = vesin.NeighborList(
        cutoff=work.cutoff,
        full_list=not half,
        padded_to=j.shape[1] if j.ndim == 2 else None,
        n_threads=lw.get_threads(),
    )
    periodic = put(np.ones(3, bool))
    bounds = [0, len(positions)] if work.offsets is None else work.offsets.tolist()
    systems = [
        (positions[begin:end], box)
        for (begin, end), box in zip(pairwise(bounds), cell.reshape(-1, 3, 3), strict=True)
    ]

    def search(system: tuple[Any, Any]) -> Any:
        return calculator.compute(*system, periodic, work.quantities, copy=False)

    expected = 0
    for begin, system in zip(bounds, systems, strict=False):
        first, second, turns = search(system)[:3]
        expected += fingerprint(first + begin, second + begin * (second >= 0), turns, half)
    if fingerprint(i.reshape(-1), j.reshape(-1), shifts.reshape(-1, 3), half) != expected:
        return None
    del i, j, shifts
    target = peer.xp.empty_like(positions)
    calls = [ours, lambda: list(map(search, systems)), lambda: lw.copy(positions, target)]
    return median_seconds(calls, peer.wait)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-c", "--cases", default="all", help=f"patterns among {', '.join(CASES)}")
    options = read_options(parser)
    rows: list[list[Any]] = []
    wrong = []
    for peer in find_peers(options.device):
        print(f"{peer.hardware()}, {lw.get_threads()} threads, beside vesin {vesin.__version__}")
        for name in select(list(CASES), options.cases):
            work = CASES[name]()
            times = time_case(peer, work)
            if times is None:
                wrong.append(name)
                continue
            ours, theirs, copy = times
            figures = f"{ours * 1e6:10.1f} us {theirs * 1e6:10.1f} us {theirs / ours:6.2f}x"
            print(f"{name:16} {len(work.positions):7} {figures}", flush=True)
            place = [NEIGHBORS, peer.device, peer.hardware(), lw.get_threads()]
            case = [name, "uniform", len(work.positions)]
            rows.append([*place, *case, f"{ours:.4e}", "vesin", f"{theirs:.4e}", f"{copy:.4e}"])
    if options.tsv:
        write_rows(options.tsv, rows)
    if wrong or not rows:
        sys.exit(f"the pairs differ from vesin's in {wrong}" if wrong else "no case matches")


if __name__ == "__main__":
    main()
