"""Data-parallel primitives with the same answers on the CPU and on NVIDIA GPUs.

Every function takes NumPy, PyTorch, CuPy and JAX arrays, runs where the data is, and returns the
caller's kind of array. `device="cuda"` sends host arrays to the GPU and brings the results back.
`out=` names an array to write instead of a new one.
"""

from lanewise._native import (
    __version__,
    argmax,
    argmin,
    argsort,
    bincount,
    compact,
    copy,
    count_neighbors,
    count_nonzero,
    fill,
    gather,
    get_threads,
    histogram,
    info,
    measure_pairs,
    minmax,
    neighbor_list,
    reduce,
    reduce_key_value,
    release_memory,
    scan,
    scatter,
    set_threads,
    sort,
)
from lanewise._neighbors import CellList, VerletList, cell_list

__all__ = [
    "CellList",
    "VerletList",
    "__version__",
    "argmax",
    "argmin",
    "argsort",
    "bincount",
    "cell_list",
    "compact",
    "copy",
    "count_neighbors",
    "count_nonzero",
    "fill",
    "gather",
    "get_threads",
    "histogram",
    "info",
    "measure_pairs",
    "minmax",
    "neighbor_list",
    "reduce",
    "reduce_key_value",
    "release_memory",
    "scan",
    "scatter",
    "set_threads",
    "sort",
]
