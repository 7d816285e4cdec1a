"""What is particular to PyTorch, CuPy and JAX: their own oddities, streams, graphs and memory."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracles import same

import lanewise as lw

X = np.array([3, 1, 2], np.float32)
SLEEP_CYCLES = 50_000_000  # long enough that work on the wrong stream would overtake it


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cuda_torch(kind_named):
    kind_named("torch-cuda")
    return pytest.importorskip("torch")


@pytest.fixture
def cupy(kind_named):
    kind_named("cupy-cuda")
    return pytest.importorskip("cupy")


def test_tensors_that_would_be_misread(torch):
    x = torch.tensor(X)
    with pytest.raises(ValueError, match=r"^x: requires a gradient"):
        lw.reduce(x.clone().requires_grad_())
    with pytest.raises(TypeError, match=r"^x: "):
        lw.reduce(x.to_sparse())
    with pytest.raises((TypeError, ValueError), match=r"^x: "):
        lw.reduce(x.to("meta"))
    with pytest.raises(TypeError, match=r"^x: .*bfloat16"):
        lw.reduce(x.bfloat16())
    conjugated = torch.complex(x, x).conj()
    assert lw.reduce(conjugated.imag) == -6
    assert lw.copy(conjugated)[0] == 3 - 3j
    with pytest.raises(ValueError, match=r"^out: "):
        lw.copy(torch.complex(x, x), conjugated)
    assert lw.reduce(torch.nn.Parameter(x, requires_grad=False)) == 6


def test_bfloat16_values(torch):
    for count in (3, 1 << 20):
        values = torch.rand(count).bfloat16()
        assert torch.equal(lw.sort(-torch.arange(count), values)[1], values.flip(0))


def test_autograd_sees_a_write(torch):
    x = torch.tensor(X)
    loss = (torch.ones(3, requires_grad=True) * x).sum()
    lw.sort(x, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_torch_without_the_exchange_interface(kind_named, torch, monkeypatch):
    monkeypatch.setattr(lw._kinds.BY_TYPE[torch.Tensor], "exchange", None)
    same(kind_named("torch-cpu").run(lw.sort, X), np.sort(X))


def test_jax_refusals():
    jax = pytest.importorskip("jax")
    x = jax.numpy.asarray(X)
    with pytest.raises(TypeError, match=r"^out: .*cannot be written"):
        lw.sort(x, out=x)
    with pytest.raises(TypeError, match=r"^x: is being traced"):
        jax.jit(lambda x: lw.reduce(x))(x)


def test_jax_results_are_usable_in_32_bit_mode():
    jax = pytest.importorskip("jax")
    x = jax.numpy.asarray(X)
    same(x[lw.argsort(x)], np.sort(X))
    assert int(lw.reduce(jax.numpy.full(4, 1 << 30, "int32"))) == 1 << 32


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("numpy-cpu", "torch-cpu"),
        ("torch-cpu", "jax-cpu"),
        ("torch-cpu", "torch-cuda"),
        *itertools.permutations(["numpy-cpu", "torch-cuda", "cupy-cuda", "jax-cuda"], 2),
    ],
)
def test_mixed_kinds(kind_named, first, second):
    first, second = kind_named(first), kind_named(second)
    keys, values = lw.sort(first.put(X), second.put(-X))
    same((first.get(keys), second.get(values)), (np.sort(X), -np.sort(X)))
    if not first.name.startswith("jax"):
        same(first.get(lw.copy(second.put(X), first.put(0 * X))), X)


def test_gpu_data_stays_on_the_gpu(cuda_torch):
    x = cuda_torch.tensor(X, device="cuda")
    assert lw.reduce(x, device=x.device).is_cuda
    with pytest.raises(ValueError, match=r"^device: "):
        lw.reduce(x, device="cpu")
    assert lw.reduce(x.cpu().pin_memory(), device="cuda") == 6


def test_unknown_gpu_library(cupy):
    class Exporter:
        def __init__(self, x):
            self.__dlpack__ = x.__dlpack__
            self.__dlpack_device__ = x.__dlpack_device__
            self.dtype = x.dtype

    same(lw.sort(Exporter(cupy.array(X))), np.sort(X))


def test_cupy_reversed_and_managed(cupy):
    x = np.arange(12).reshape(3, 4)
    same(lw.scan(cupy.array(x)[::-1]).get(), x[::-1].cumsum(1))
    same(lw.reduce(cupy.array(x)[::-1, ::-1], axis=1).get(), x[::-1].sum(1))
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        same(lw.scan(cupy.array(x)).get(), x.cumsum(1))


def test_torch_streams(cuda_torch):
    torch = cuda_torch
    for value, stream in enumerate([torch.cuda.Stream(), torch.cuda.Stream(), None] * 2):
        with torch.cuda.stream(stream):
            x = torch.zeros(1 << 20, dtype=torch.int32, device="cuda")
            torch.cuda._sleep(SLEEP_CYCLES)
            x += value
            assert lw.scan(x)[-1].item() == value << 20


def test_cupy_streams_that_come_and_go(cupy):
    for value in range(4):
        with cupy.cuda.Stream(non_blocking=True):
            x = cupy.zeros(1 << 24, cupy.int32)
            for _ in range(50):
                x += value
            assert int(lw.reduce(x)) == 50 * value << 24


def test_each_library_on_its_own_stream(cuda_torch, cupy):
    torch = cuda_torch
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        for _ in range(2):
            mask = torch.zeros(1000, dtype=torch.bool, device="cuda")
            torch.cuda._sleep(SLEEP_CYCLES)
            mask[::2].fill_(True)
            same(lw.compact(cupy.arange(1000), mask).get(), np.arange(0, 1000, 2))


def test_threads_on_their_own_streams(cuda_torch):
    torch = cuda_torch
    right = []

    def work():
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(10):
                x = torch.rand(300_000, device="cuda")
                right.append(torch.equal(lw.sort(x), x.sort().values))

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert right == [True] * 30


def test_graph_capture(cuda_torch):
    torch = cuda_torch
    x = torch.zeros(100_000, dtype=torch.int32, device="cuda")
    lw.release_memory()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        sums = lw.scan(lw.sort(x))
        total = lw.reduce(x)
    for _ in range(3):
        x.random_(1000)
        graph.replay()
        assert torch.equal(sums, x.sort().values.cumsum(0))
        assert total == x.sum()


def searches_and_coders(points, text):
    """Each waits for its stream at least once."""
    index = lw.KnnIndex(points)
    table = lw.IdTable(index.graph(1)[1].reshape(-1))
    return (
        *index.query(points, 3),
        *index.radius_graph(0.02),
        *lw.knn(points, points, 2, method="one_shot"),
        *lw.neighbor_list(points, 0.02),
        table.keys(),
        lw.suffix_array(text),
        lw.unbwt(*lw.bwt(text)),
    )


@pytest.mark.filterwarnings("ignore:ExternalStream is deprecated")
@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_calls_that_wait_use_the_current_stream(kind_named, cuda_torch, cupy, rng, library):
    kind = kind_named(f"{library}-cuda")
    arrays = rng.random((20_000, 3), np.float32), rng.integers(0, 4, 100_000, np.uint8)
    ready = [kind.put(array) for array in arrays]
    late = [kind.put(0 * array) for array in arrays]
    expected = searches_and_coders(*arrays)
    stream = cuda_torch.cuda.Stream()
    with cuda_torch.cuda.stream(stream), cupy.cuda.ExternalStream(stream.cuda_stream):
        cuda_torch.cuda.synchronize()
        cuda_torch.cuda._sleep(SLEEP_CYCLES)
        for target, source in zip(late, ready, strict=True):
            target += source
        same(kind.get(searches_and_coders(*late)), expected)


def test_calls_that_wait_leave_a_capture_intact(cuda_torch):
    torch = cuda_torch
    points = torch.rand(1000, 3, device="cuda")
    text = torch.zeros(1000, dtype=torch.uint8, device="cuda")
    numbers = torch.zeros(10, dtype=torch.int64, device="cuda")
    index, cover = lw.KnnIndex(points), lw.KnnIndex(points, method="ball_cover")
    tables = [lw.HashMap(numbers, numbers)]
    waiting = [
        lambda: lw.KnnIndex(points),
        lambda: index.radius_graph(0.1),
        lambda: cover.query(points),
        lambda: lw.neighbor_list(points, 0.1),
        lambda: lw.suffix_array(text),
        lambda: lw.bwt(text),
        lambda: lw.unbwt(text, 0),
        lambda: lw.gather(points, numbers),
        lambda: lw.bincount(numbers, 4),
        lambda: lw.compact(numbers, numbers),
        lambda: tables[0].erase(numbers),
        lambda: lw.minimize(lambda x: (0.0, x), points),
    ]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for call in waiting:
            with pytest.raises(ValueError, match="a graph cannot capture"):
                call()
        tables.clear()
        nearest = index.query(points)[1]
    graph.replay()
    assert nearest.reshape(-1).tolist() == list(range(1000))


def test_two_processes_on_one_gpu(kind_named, run_script):
    kind_named("numpy-cuda")
    source = """
        x = np.random.default_rng(1).integers(0, 1000, 1 << 21)
        sums = np.sort(x).cumsum()
        found = (lw.scan(lw.sort(x, device="cuda"), device="cuda") for _ in range(50))
        print(all((each == sums).all() for each in found))
    """
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run_script, [source] * 2)) == ["True"] * 2


def test_large_scratch_goes_back_to_torch(cuda_torch):
    torch = cuda_torch
    if torch.cuda.mem_get_info()[0] < 6 << 30:
        pytest.skip("needs 6 GiB on the GPU")
    x = torch.rand(1 << 28, device="cuda")
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    lw.sort(x, out=x)
    assert torch.cuda.max_memory_allocated() > before + (512 << 20)
    assert torch.cuda.memory_allocated() <= before
    assert (x[1:] >= x[:-1]).all()


def test_gpu_out_of_memory(cuda_torch):
    torch = cuda_torch
    rows = torch.zeros(1, 1 << 20, device="cuda")
    with pytest.raises(MemoryError):
        lw.gather(rows, torch.zeros(1 << 19, dtype=torch.int64, device="cuda"))
    assert lw.reduce(rows) == 0


def test_fork_after_cuda(kind_named, run_script):
    kind_named("numpy-cuda")
    printed = run_script("""
        import os
        assert lw.reduce([1, 2], device="cuda") == 3
        if os.fork() == 0:
            try:
                lw.reduce([1, 2], device="cuda")
            except RuntimeError as error:
                print(lw.reduce([1, 2]), error, flush=True)
            os._exit(0)
        os.wait()
    """)
    assert printed.startswith("3 device: CUDA was started before")
