"""Cell lists and Verlet lists: the objects around the extension's arrays."""

from typing import Any, NamedTuple

from lanewise import _native


class CellList(NamedTuple):
    """The occupied cells of a grid, in lexicographic order of their coordinates."""

    particles: Any
    """Indices in cell order, increasing within a cell."""
    positions: Any
    """In that order, and not wrapped."""
    offsets: Any
    """Where each cell's particles start, and then the end."""
    counts: Any
    coordinates: Any
    slices: tuple[int, ...]
    """How many each periodic axis has; 0 for an open one."""


def cell_list(
    positions: Any, width: float, cell: Any = None, pbc: Any = None, *, device: object = None
) -> CellList:
    """Sort particles into cells that are at least `width` thick.

    Particles closer than `width` have coordinates that differ by at most 1, modulo the slices.
    """
    arrays, cells, slices = _native._sort_into_cells(positions, width, cell, pbc, device=device)
    particles, ordered, offsets, counts, coordinates = arrays
    occupied = offsets[: cells + 1], counts[:cells], coordinates[:cells]
    return CellList(particles, ordered, *occupied, slices[: ordered.shape[1]])


class VerletList:
    """A neighbour list that is searched again only when it has to be.

    It lists the pairs within cutoff + skin, until a particle has moved over skin / 2 or the cell
    has changed. So it holds every pair within the cutoff, and some beyond it. The other arguments
    are those of neighbor_list.
    """

    def __init__(
        self,
        cutoff: float,
        skin: float,
        half: bool = False,
        quantities: str = "ijS",
        *,
        padded: bool = False,
        width: int = 0,
        index_bits: int = 64,
        device: object = None,
    ) -> None:
        if not cutoff > 0:
            raise ValueError(f"cutoff: must be positive, not {cutoff}")
        if not skin >= 0:
            raise ValueError(f"skin: must not be negative, and is {skin}")
        self.builds = 0
        """How many updates have searched."""
        self._reach = float(cutoff) + float(skin)
        self._leeway = float(skin) / 2
        self._quantities = quantities
        self._measured = "".join(letter for letter in quantities if letter in "dD")
        needed = "ijS" if self._measured else ""
        self._searched = quantities + "".join(each for each in needed if each not in quantities)
        self._options: dict[str, Any] = {
            "half": half,
            "padded": padded,
            "width": width,
            "index_bits": index_bits,
        }
        self._device = device
        self._snapshot: Any = None
        self._arrays: dict[str, Any] = {}

    def update(
        self, positions: Any, cell: Any = None, pbc: Any = None, *, offsets: Any = None
    ) -> Any:
        """Return the quantities, as neighbor_list does.

        d and D are new every time. The others are the same arrays until the next search, so do
        not change them.
        """
        system = {"cell": cell, "pbc": pbc, "offsets": offsets, "device": self._device}
        if self._snapshot is None or _native._particles_moved(
            self._snapshot, self._leeway, positions, **system
        ):
            self._snapshot = None
            self._arrays = {}
            found = _native.neighbor_list(
                positions, self._reach, quantities=self._searched, **system, **self._options
            )
            self._keep(self._searched, found)
            self._snapshot = _native._take_snapshot(positions, **system)
            self.builds += 1
        elif self._measured:
            i, j, shifts = (self._arrays[letter] for letter in "ijS")
            found = _native.measure_pairs(
                positions, i, j, shifts, quantities=self._measured, **system
            )
            self._keep(self._measured, found)
        results = tuple(self._arrays[letter] for letter in self._quantities)
        return results if len(results) > 1 else results[0]

    def _keep(self, letters: str, found: Any) -> None:
        self._arrays.update(zip(letters, found if len(letters) > 1 else [found], strict=True))
