from collections.abc import Sequence
from typing import Any, Literal, SupportsFloat, SupportsIndex, TypeAlias, TypedDict

# An array of any supported library, or what NumPy can make one from. A result's kind, type and
# number of dimensions depend on values, which annotations cannot follow.
_Array: TypeAlias = Any
_Op: TypeAlias = Literal["sum", "product", "min", "max"]
_Comparison: TypeAlias = Literal["min", "max"]
_Ties: TypeAlias = Literal["first", "last", "any"]
_Number: TypeAlias = SupportsIndex | SupportsFloat
_Device: TypeAlias = object  # "cpu", "cuda", "cuda:N", or a torch.device

class _Gpu(TypedDict):
    name: str
    memory: int

class _Info(TypedDict):
    version: str
    isa: Literal["baseline", "avx2", "avx512"]
    threads: int
    gpus: list[_Gpu]
    no_gpu_reason: str | None

__version__: str

def reduce(
    x: _Array,
    op: _Op = "sum",
    axis: SupportsIndex | None = None,
    offsets: _Array | None = None,
    *,
    initial: _Number | None = None,
    out: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def knn(
    points: _Array,
    queries: _Array,
    k: SupportsIndex = 1,
    metric: str = "euclidean",
    weights: _Array | None = None,
    method: str = "auto",
    *,
    max_distance: _Number | None = None,
    probes: SupportsIndex = 1,
    representatives: SupportsIndex | _Array | None = None,
    seed: SupportsIndex = 0,
    device: _Device = None,
) -> tuple[_Array, _Array]: ...
def distances(
    queries: _Array,
    points: _Array,
    metric: str = "euclidean",
    weights: _Array | None = None,
    *,
    out: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def nearest(
    queries: _Array,
    points: _Array,
    metric: str = "euclidean",
    weights: _Array | None = None,
    *,
    device: _Device = None,
) -> tuple[_Array, _Array]: ...
def rgbd_weights(color_weight: _Number, dimensions: SupportsIndex = 6) -> _Array: ...
def _knn_create(
    points: _Array,
    metric: str,
    weights: _Array | None = None,
    method: str = "auto",
    representatives: SupportsIndex | _Array | None = None,
    seed: SupportsIndex = 0,
    device: _Device = None,
) -> tuple[object, _Array]: ...
def _knn_nearest(
    index: object,
    k: SupportsIndex,
    queries: _Array | None = None,
    max_distance: _Number | None = None,
    probes: SupportsIndex = 1,
    x: _Array | None = None,
) -> tuple[_Array, _Array]: ...
def _knn_within(
    index: object,
    radius: _Number,
    queries: _Array | None = None,
    probes: SupportsIndex = 1,
    x: _Array | None = None,
) -> tuple[_Array, _Array, _Array]: ...
def _knn_gather(index: object, indices: _Array) -> _Array: ...
def _knn_describe(index: object) -> tuple[int, int, str, int]: ...
def _knn_cover(index: object, x: _Array) -> tuple[_Array, _Array, _Array]: ...
def neighbor_list(
    positions: _Array,
    cutoff: _Number,
    cell: _Array | None = None,
    pbc: _Array | None = None,
    half: bool = False,
    quantities: str = "ijS",
    *,
    offsets: _Array | None = None,
    padded: bool = False,
    width: SupportsIndex = 0,
    index_bits: SupportsIndex = 64,
    device: _Device = None,
) -> _Array: ...
def count_neighbors(
    positions: _Array,
    cutoff: _Number,
    cell: _Array | None = None,
    pbc: _Array | None = None,
    half: bool = False,
    *,
    offsets: _Array | None = None,
    device: _Device = None,
) -> int: ...
def measure_pairs(
    positions: _Array,
    i: _Array,
    j: _Array,
    shifts: _Array,
    cell: _Array | None = None,
    pbc: _Array | None = None,
    quantities: str = "d",
    *,
    offsets: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def _take_snapshot(
    positions: _Array,
    cell: _Array | None = None,
    pbc: _Array | None = None,
    *,
    offsets: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def _particles_moved(
    snapshot: _Array,
    distance: _Number,
    positions: _Array,
    cell: _Array | None = None,
    pbc: _Array | None = None,
    *,
    offsets: _Array | None = None,
    device: _Device = None,
) -> bool: ...
def _sort_into_cells(
    positions: _Array,
    width: _Number,
    cell: _Array | None = None,
    pbc: _Array | None = None,
    *,
    device: _Device = None,
) -> tuple[tuple[_Array, ...], int, tuple[int, ...]]: ...
def minmax(
    x: _Array,
    axis: SupportsIndex | None = None,
    offsets: _Array | None = None,
    *,
    device: _Device = None,
) -> tuple[_Array, _Array]: ...
def argmin(
    x: _Array,
    axis: SupportsIndex | None = None,
    offsets: _Array | None = None,
    ties: _Ties = "first",
    *,
    out: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def argmax(
    x: _Array,
    axis: SupportsIndex | None = None,
    offsets: _Array | None = None,
    ties: _Ties = "first",
    *,
    out: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def reduce_key_value(
    keys: _Array,
    values: _Array | None = None,
    op: _Comparison | tuple[_Comparison, ...] = "min",
    axis: SupportsIndex | None = None,
    offsets: _Array | None = None,
    ties: _Ties | tuple[_Ties, ...] = "first",
    *,
    device: _Device = None,
) -> tuple[Any, ...]: ...
def scan(
    x: _Array,
    op: _Op = "sum",
    exclusive: bool = False,
    reverse: bool = False,
    heads: _Array | None = None,
    *,
    axis: SupportsIndex = -1,
    initial: _Number | None = None,
    out: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def beta_divergence(
    spectra: _Array,
    bases: _Array,
    beta: _Number = 1.5,
    *,
    out: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def dtw_step(
    costs: _Array, state: _Array, step: SupportsIndex, *, device: _Device = None
) -> _Array: ...
def _parse_score(data: bytes, /) -> object: ...
def _score_notes(score: object, /) -> bytearray: ...
def _locate(score: object, seconds: float, /) -> tuple[int, float]: ...
def _write_midi(notes: _Array, /) -> bytes: ...
def _create_follower(*score_and_options: object) -> object: ...
def _push(follower: object, samples: _Array, /) -> bytearray: ...
def _inspect(follower: object, stage: int, /) -> bytearray: ...
def _create_accompanist(score: object, solo: str | None, /) -> object: ...
def _accompany(accompanist: object, positions: _Array, /) -> bytearray: ...
def _played_notes(accompanist: object, /) -> bytearray: ...
def compact(x: _Array, mask: _Array | None = None, *, device: _Device = None) -> _Array: ...
def count_nonzero(x: _Array, *, device: _Device = None) -> _Array: ...
def fill(x: _Array, value: _Number, *, device: _Device = None) -> _Array: ...
def copy(x: _Array, out: _Array | None = None, *, device: _Device = None) -> _Array: ...
def sort_columns(
    keys: Sequence[_Array],
    values: _Array | None = None,
    descending: bool | Sequence[bool] = False,
    *,
    device: _Device = None,
) -> tuple[_Array, ...]: ...
def argsort_columns(
    keys: Sequence[_Array],
    descending: bool | Sequence[bool] = False,
    *,
    out: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def merge(
    a: _Array,
    b: _Array,
    values: tuple[_Array, _Array] | None = None,
    descending: bool = False,
    *,
    device: _Device = None,
) -> Any: ...
def search_sorted(
    keys: _Array,
    queries: _Array,
    right: bool = False,
    descending: bool = False,
    *,
    out: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def argsort_strings(
    data: _Array,
    offsets: _Array | None = None,
    descending: bool = False,
    *,
    terminator: SupportsIndex | None = None,
    out: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def gather(
    x: _Array, indices: _Array, *, out: _Array | None = None, device: _Device = None
) -> _Array: ...
def scatter(
    x: _Array, indices: _Array, out: _Array, *, unique: bool = False, device: _Device = None
) -> _Array: ...
def suffix_array(
    data: _Array,
    *,
    index_bits: Literal[32, 64] | None = None,
    out: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def bwt(
    data: _Array,
    offsets: _Array | None = None,
    *,
    out: _Array | None = None,
    device: _Device = None,
) -> tuple[_Array, _Array]: ...
def unbwt(
    data: _Array,
    index: _Array,
    offsets: _Array | None = None,
    *,
    out: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def mtf(data: _Array, *, out: _Array | None = None, device: _Device = None) -> _Array: ...
def unmtf(data: _Array, *, out: _Array | None = None, device: _Device = None) -> _Array: ...
def huffman_table(
    counts: _Array, max_length: SupportsIndex = 15, *, device: _Device = None
) -> tuple[_Array, _Array]: ...
def huffman_encode(
    data: _Array, lengths: _Array, codes: _Array | None = None, *, device: _Device = None
) -> tuple[_Array, _Array]: ...
def huffman_decode(
    words: _Array,
    offsets: _Array,
    count: SupportsIndex,
    lengths: _Array,
    codes: _Array | None = None,
    *,
    out: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def _bzip2_compress(data: object, compresslevel: int, device: _Device) -> bytes: ...
def _bzip2_decompress(data: object, max_size: SupportsIndex | None, device: _Device) -> bytes: ...
def _bzip2_coder(
    device: _Device,
    compresslevel: int | None = None,
    max_size: SupportsIndex | None = None,
    one_stream: bool = False,
) -> object: ...
def _bzip2_encode(coder: object, data: object, last: bool, out: list[bytes]) -> None: ...
def _bzip2_decode(
    coder: object, data: object, last: bool, max_length: int, as_array: bool
) -> tuple[Any, bool, bytes | None, Exception | None]: ...
def list_rank(
    next: _Array, head: SupportsIndex, *, out: _Array | None = None, device: _Device = None
) -> _Array: ...
def list_order(
    next: _Array,
    head: SupportsIndex,
    values: _Array,
    *,
    out: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def solve_tridiagonal(
    a: _Array,
    b: _Array,
    c: _Array,
    d: _Array,
    *,
    axis: SupportsIndex = -1,
    return_singular: bool = False,
    out: _Array | None = None,
    device: _Device = None,
) -> Any: ...
def spmv(
    values: _Array,
    indices: _Array,
    offsets: _Array,
    x: _Array,
    *,
    out: _Array | None = None,
    accumulate: bool = False,
    device: _Device = None,
) -> _Array: ...
def random_bits(
    out: _Array,
    seed: SupportsIndex,
    step: SupportsIndex = 0,
    *,
    first: SupportsIndex = 0,
    ids: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def random_uniform(
    out: _Array,
    seed: SupportsIndex,
    step: SupportsIndex = 0,
    *,
    first: SupportsIndex = 0,
    ids: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def random_normal(
    out: _Array,
    seed: SupportsIndex,
    step: SupportsIndex = 0,
    *,
    first: SupportsIndex = 0,
    ids: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def scale(
    x: _Array, factor: _Number, *, out: _Array | None = None, device: _Device = None
) -> _Array: ...
def axpy(
    factor: _Number, x: _Array, y: _Array, *, out: _Array | None = None, device: _Device = None
) -> _Array: ...
def combine(
    terms: Sequence[tuple[_Number, _Array]], *, out: _Array | None = None, device: _Device = None
) -> _Array: ...
def dots(x: _Array, y: _Array, *, out: _Array | None = None, device: _Device = None) -> _Array: ...
def norms(x: _Array, *, out: _Array | None = None, device: _Device = None) -> _Array: ...
def weighted_squares(
    x: _Array,
    weights: _Array,
    factor: _Number = 1.0,
    *,
    out: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def dot(
    x: _Array,
    y: _Array,
    *,
    offsets: _Array | None = None,
    batched: bool = False,
    out: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def norm(
    x: _Array,
    *,
    offsets: _Array | None = None,
    batched: bool = False,
    out: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def largest_norm(
    x: _Array,
    *,
    offsets: _Array | None = None,
    batched: bool = False,
    out: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def measure(
    pairs: Sequence[tuple[_Array, _Array]],
    *,
    offsets: _Array | None = None,
    batched: bool = False,
    out: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def _mpi_open(link: object) -> object: ...
def _mpi_describe(group: object) -> tuple[int, bool, int]: ...
def _mpi_enter(group: object) -> None: ...
def _mpi_leave(group: object, failed: bool) -> tuple[int, bool, str] | None: ...
def _mpi_reduce(group: object, *arguments: object) -> _Array: ...
def _mpi_argbest(group: object, *arguments: object) -> _Array: ...
def _mpi_dot(group: object, *arguments: object) -> _Array: ...
def _mpi_scan(group: object, *arguments: object) -> _Array: ...
def _mpi_sort(group: object, *arguments: object) -> _Array: ...
def _mpi_knn(group: object, *arguments: object) -> tuple[_Array, _Array]: ...
def _mpi_neighbor_list(group: object, *arguments: object) -> _Array: ...
def _minimizer_open(
    x0: _Array,
    settings: tuple[float, ...],
    offsets: _Array | None = None,
    batched: bool = False,
    device: _Device = None,
    group: object = None,
) -> tuple[object, int]: ...
def _minimizer_step(
    minimizer: object,
    x0: _Array,
    energy: _Array | None = None,
    gradient: _Array | None = None,
    stop: bool = False,
) -> tuple[_Array, int, bytes]: ...
def _minimizer_close(minimizer: object) -> None: ...
def histogram(
    x: _Array,
    bins: SupportsIndex = 10,
    range: Sequence[SupportsFloat] | None = None,
    *,
    out: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def bincount(
    x: _Array,
    bins: SupportsIndex | None = None,
    *,
    out: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def sort(
    keys: _Array,
    values: _Array | None = None,
    descending: bool = False,
    offsets: _Array | None = None,
    *,
    axis: SupportsIndex = -1,
    begin_bit: SupportsIndex = 0,
    end_bit: SupportsIndex | None = None,
    out: _Array | None = None,
    device: _Device = None,
) -> Any: ...
def multisplit(
    keys: _Array,
    buckets: _Array | Literal["bits", "modulo", "ranges", "splitters"],
    count: SupportsIndex,
    values: _Array | None = None,
    *,
    begin_bit: SupportsIndex | None = None,
    range: tuple[float, float] | None = None,
    splitters: _Array | None = None,
    device: _Device = None,
) -> tuple[_Array, ...]: ...
def top_k(
    x: _Array,
    k: SupportsIndex,
    largest: bool = True,
    *,
    axis: SupportsIndex = -1,
    device: _Device = None,
) -> tuple[_Array, _Array]: ...
def argsort(
    keys: _Array,
    descending: bool = False,
    offsets: _Array | None = None,
    *,
    axis: SupportsIndex = -1,
    begin_bit: SupportsIndex = 0,
    end_bit: SupportsIndex | None = None,
    out: _Array | None = None,
    device: _Device = None,
) -> _Array: ...
def info() -> _Info: ...
def get_threads() -> int: ...
def set_threads(threads: SupportsIndex | None = None) -> None: ...
def release_memory() -> None: ...
def unique(
    x: _Array, *, return_counts: bool = False, consecutive: bool = False, device: _Device = None
) -> _Array: ...
def run_lengths(x: _Array, *, device: _Device = None) -> tuple[_Array, _Array]: ...
def reduce_by_key(
    keys: _Array, values: _Array, op: _Op = "sum", *, device: _Device = None
) -> tuple[_Array, _Array]: ...
def _table_create(
    keys: _Array,
    load: float,
    seed: int,
    values: _Array | None = None,
    repeats: bool = False,
    device: _Device = None,
) -> tuple[object, _Array]: ...
def _table_insert(table: object, keys: _Array, values: _Array | None = None) -> _Array: ...
def _table_find(table: object, queries: _Array, missing: _Number | None = None) -> _Array: ...
def _table_erase(table: object, keys: _Array) -> None: ...
def _table_reserve(table: object, count: SupportsIndex) -> None: ...
def _table_describe(table: object) -> tuple[int, int]: ...
def _table_contents(table: object, x: _Array) -> _Array: ...
