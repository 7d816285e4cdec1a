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
    count_nonzero,
    fill,
    gather,
    get_threads,
    histogram,
    info,
    minmax,
    reduce,
    reduce_key_value,
    release_memory,
    scan,
    scatter,
    set_threads,
    sort,
)

__all__ = [
    "__version__",
    "argmax",
    "argmin",
    "argsort",
    "bincount",
    "compact",
    "copy",
    "count_nonzero",
    "fill",
    "gather",
    "get_threads",
    "histogram",
    "info",
    "minmax",
    "reduce",
    "reduce_key_value",
    "release_memory",
    "scan",
    "scatter",
    "set_threads",
    "sort",
]
