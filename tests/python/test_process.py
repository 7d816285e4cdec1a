"""Threads, fork, signals and memory."""

import contextlib
import gc
import os
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracles import same, sample

import lanewise as lw

RESIDENT = """
        import os, time
        def resident():
            with open("/proc/self/statm") as statm:
                return int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
"""


@pytest.fixture(autouse=True)
def default_threads():
    yield
    lw.set_threads()


def test_thread_count(rng):
    default = lw.get_threads()
    x = rng.random(3_000_000, np.float32)
    sums = set()
    for threads in (1, 3, 8):
        lw.set_threads(threads)
        assert lw.get_threads() == threads
        with ThreadPoolExecutor(1) as other:
            assert other.submit(lw.get_threads).result() == threads
        sums.add(lw.reduce(x))
    assert len(sums) == 1
    lw.set_threads(None)
    assert lw.get_threads() == default


def test_environment(run_script):
    source = "print(lw.get_threads(), lw.info()['isa'], lw.info()['version'] == lw.__version__)"
    assert run_script(source, LANEWISE_THREADS="5", LANEWISE_ISA="baseline") == "5 baseline True"


def test_callers_at_once(rng):
    inputs = [sample(rng, "uint32", size) for size in [100, 50_000, 400_000] * 8]
    with ThreadPoolExecutor(4) as pool:
        for x, found in zip(inputs, pool.map(lw.sort, inputs), strict=True):
            same(found, np.sort(x))


def test_the_gil_is_released(rng):
    """With no forced switches, another thread runs only if the call lets it."""
    x = rng.random(1 << 20)
    ran = []
    gate = threading.Lock()
    gate.acquire()
    other = threading.Thread(target=lambda: ran.append(gate.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        gate.release()
        for _ in range(1000):
            if not ran:
                lw.sort(x)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_fork_while_another_thread_works(run_script):
    printed = run_script("""
        import os, threading
        lw.set_threads(4)
        x = np.arange(1 << 21)[::-1].copy()
        expected = lw.reduce(x)
        stop = threading.Event()
        def work():
            while not stop.is_set():
                lw.sort(x)
        worker = threading.Thread(target=work)
        worker.start()
        for _ in range(5):
            if os.fork() == 0:
                os._exit(0 if lw.reduce(lw.sort(x)) == expected else 1)
            print(os.wait()[1], end="", flush=True)
        stop.set()
        worker.join()
    """)
    assert printed == "00000"


def test_an_index_and_a_table_serve_forked_workers(run_script):
    printed = run_script("""
        import multiprocessing
        lw.set_threads(4)
        keys = np.arange(100_000)
        index, table = lw.KnnIndex(keys), lw.HashMap(keys, -keys)
        def look(shift):
            same = lw.bz2.decompress(lw.bz2.compress(keys, 1)) == keys.tobytes()
            found = table.find(index.query(keys + shift)[1][:, 0])[0]
            return same and (found == -keys).all()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(look(0) and all(pool.map(look, [0.1, 0.2, -0.3])))
    """)
    assert printed == "True"


def test_exit_while_a_daemon_works(run_script):
    printed = run_script("""
        import threading
        x = np.random.default_rng(1).random(1 << 20)
        started = threading.Event()
        def work():
            while True:
                lw.sort(x)
                started.set()
        threading.Thread(target=work, daemon=True).start()
        print(started.wait())
    """)
    assert printed == "True"


INTERRUPTING = """
        import functools, os, signal, sys, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x = np.random.default_rng(1).random(1 << 24)
        def interrupt(function, *arguments, **options):
            '''The other thread cannot run before the call lets go of the GIL.'''
            sys.setswitchinterval(1000)
            gate = threading.Lock()
            gate.acquire()
            threading.Thread(target=lambda: (gate.acquire(), os.kill(os.getpid(), 2))).start()
            results = []  # filled from C, where no KeyboardInterrupt can come between
            try:
                gate.release()
                results.extend(map(functools.partial(function, **options), *zip(arguments)))
                time.sleep(60)
            except KeyboardInterrupt:
                return results
"""


def test_ctrl_c_stops_a_long_call(run_script):
    printed = run_script(
        INTERRUPTING
        + """
        lw.sort(x)
        print(len(interrupt(lw.argsort, x)), lw.reduce([1, 2]))
        """
    )
    assert printed == "0 3"


def test_ctrl_c_stops_long_calls_on_small_arrays(run_script):
    """A wrapper in Python would raise even after a call that finished, so none is used."""
    printed = run_script(
        INTERRUPTING
        + """
        from lanewise import _native as native
        lw.set_threads(1)
        text = x[: 1 << 19].tobytes()
        packed = lw.bz2.compress(text)
        def check(function, *arguments, **options):
            # A busy machine may send the signal too late, but hardly every time.
            if all(interrupt(function, *arguments, **options) for _ in range(5)):
                print(function)
        check(native._bzip2_compress, text, 9)
        check(native._bzip2_decompress, lw.bz2.compress(bytes(1 << 22)) * 50)
        if all(interrupt(native._bzip2_decode, native._bzip2_coder(), packed, False, -1, False)
               for _ in range(5)):
            print("a decoder")
        check(lw.suffix_array, text)
        check(lw.suffix_array, text, out=np.empty(len(text), np.int32))
        check(lw.bwt, text)
        check(lw.unbwt, text, 0)
        check(native._knn_create, x[: 3 << 19].reshape(-1, 3), "euclidean")
        check(lw.knn, x[:9000], x[:9000], 100, method="ball_cover")
        check(native._knn_within, lw.KnnIndex(x[: 1 << 17])._index, 2, x[:50])
        check(lw.count_neighbors, x[:60_000].reshape(-1, 3), 2)
        check(lw.count_neighbors, x[:30].reshape(-1, 3), 30, [1.0, 1.0, 1.0])
        print(lw.reduce([1, 2]))
        """
    )
    assert printed == "3"


def test_ctrl_c_stops_a_gpu_between_steps(kind_named, run_script):
    kind_named("numpy-cuda")
    printed = run_script(
        INTERRUPTING
        + """
        text = x.view(np.uint8)
        lw.suffix_array(text[:9], device="cuda")
        for call in (lw.suffix_array, text), (lw._native._bzip2_compress, text, 9):
            print(all(interrupt(*call, device="cuda") for _ in range(5)))
        print(lw.bz2.decompress(lw.bz2.compress(b"after", device="cuda")))
        """
    )
    assert printed.split() == ["False", "False", "b'after'"]


def test_ctrl_c_leaves_a_sound_bzip2_file_and_skips_nothing(run_script):
    printed = run_script(
        INTERRUPTING
        + """
        import bz2, io
        lw.set_threads(1)
        data = x[: 1 << 17].tobytes() + bytes(64 << 20)
        for _ in range(5):  # a busy machine may send the signal too late
            stored = io.BytesIO()
            with lw.bz2.open(stored, "wb", 1) as file:
                interrupt(file.write, data)
            kept = bz2.decompress(stored.getvalue())
            if len(kept) < len(data):
                break
        print(0 < len(kept) < len(data) and data.startswith(kept))
        with lw.bz2.open(io.BytesIO(stored.getvalue())) as file:
            interrupt(file.read, -1)
            try:
                print(kept[file.tell() :] == file.read())
            except OSError as error:
                print("interrupted" in str(error))
            file.seek(0)
            print(file.read() == kept)
        """
    )
    assert printed.split() == ["True"] * 3


def test_ctrl_c_in_a_child_forked_during_a_call(run_script):
    printed = run_script(
        INTERRUPTING
        + """
        def fork():
            gate.acquire()
            if os.fork() == 0:
                os._exit(len(interrupt(lw.argsort, x)))
            print(os.wait()[1])
        sys.setswitchinterval(1000)
        gate = threading.Lock()
        gate.acquire()
        threading.Thread(target=fork).start()
        gate.release()
        lw.argsort(x)
        """
    )
    assert printed == "0"


def test_ctrl_c_lets_an_in_place_call_finish(run_script):
    printed = run_script(
        INTERRUPTING
        + """
        expected = np.sort(x)
        print(len(interrupt(lw.sort, x, out=x)), (x == expected).all())
        """
    )
    assert printed == "1 True"


def test_out_of_memory(run_script):
    printed = run_script("""
        import resource
        lw.set_threads(1)
        x = np.random.default_rng(1).random(1 << 23)
        values = np.arange(x.size)
        before = x.copy()
        with open("/proc/self/statm") as statm:
            mapped = int(statm.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + (16 << 20), resource.RLIM_INFINITY))
        for call in (lambda: lw.scan(x), lambda: lw.sort(x, values, out=(x, values))):
            try:
                call()
            except MemoryError:
                print("refused", end=" ")
        print(lw.reduce(x) == lw.reduce(before))
    """)
    assert printed == "refused refused True"


def test_results_that_fit_only_one_by_one_are_refused():
    totals = "MemTotal:", "SwapTotal:"
    with open("/proc/meminfo") as lines:
        memory = sum(int(line.split()[1]) << 10 for line in lines if line.startswith(totals))
    with pytest.raises(MemoryError):
        lw.knn([0.0], np.zeros(1000), k=memory // 12_000)


@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="memory cannot be capped")
def test_far_too_many_pairs_are_not_all_counted(run_script):
    printed = run_script(
        """
        import resource
        points = np.random.default_rng(1).random((1 << 20, 1), np.float32)
        index = lw.KnnIndex(points)
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, resource.RLIM_INFINITY))
        for call in (lambda: index.radius_graph(2), lambda: lw.neighbor_list(points, 2)):
            try:
                call()
            except MemoryError as error:
                name, _, _, _, pairs, *_ = str(error).split()
                print(name, int(pairs) < 1 << 31)
        """,
        LANEWISE_THREADS="2",
        OPENBLAS_NUM_THREADS="1",
    )
    assert printed.split() == ["radius:", "True", "cutoff:", "True"]


def test_memory_goes_back_to_the_system(run_script):
    printed = run_script(
        RESIDENT
        + """
        x = np.random.default_rng(1).random(1 << 23)
        limit = resident() + x.nbytes // 4
        lw.argsort(x)
        print(resident() > limit)
        lw.release_memory()
        print(resident() < limit)
        lw.argsort(x)
        deadline = time.monotonic() + 60
        while resident() > limit and time.monotonic() < deadline:
            time.sleep(0.1)
        print(resident() < limit)
        """
    )
    assert printed.split() == ["True"] * 3


def test_contexts_end_with_their_threads(run_script):
    printed = run_script(
        RESIDENT
        + """
        import threading
        x = np.random.default_rng(1).random(20_000)
        def churn(count):
            for _ in range(count):
                thread = threading.Thread(target=lw.argsort, args=(x,))
                thread.start()
                thread.join()
        churn(20)
        before = resident()
        churn(500)
        print(resident() - before)
        """
    )
    assert int(printed) < 16 << 20


def test_large_results_are_ordinary_arrays():
    x = np.arange(1 << 19)
    first, second = lw.copy(x), lw.copy(x)
    assert first.flags.owndata
    assert not np.shares_memory(first, second)
    first.resize(1 << 20, refcheck=False)
    same(first, np.concatenate([x, np.zeros_like(x)]))
    second.resize(5, refcheck=False)
    same(second, x[:5])


def test_nothing_leaks(kind, rng):
    x = kind.put(sample(rng, "int32", (3, 300)))
    indices = kind.put(np.array([2, 0], np.int16))
    out = np.zeros((300, 3), np.int64).T
    watched = [x, indices, out, out.dtype, lw._kinds.BY_TYPE[type(x)]]

    def work():
        lw.reduce(x, axis=0, initial=1000, **kind.options)
        lw.reduce_key_value((x, x), x)
        lw.scan(x, out=out)
        lw.sort(x, x, axis=0)
        lw.compact(x, x)
        lw.histogram(x, range=[0, 1])
        lw.gather(x, indices)
        for failing in (
            lambda: lw.gather(x, [9]),
            lambda: lw.sort(x, indices),
            lambda: lw.scan(x, initial="1"),
            lambda: lw.copy(x, out),
        ):
            with contextlib.suppress(ValueError, TypeError):
                failing()

    def measure(rounds):
        for _ in range(rounds):
            work()
        gc.collect()
        # The attribute cache keeps the names that C code looks up, up to a limit.
        getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
        return [sys.getrefcount(value) for value in watched], tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        references, memory = measure(20)
        later_references, later_memory = measure(300)
    finally:
        tracemalloc.stop()
    assert max(np.subtract(later_references, references)) < 20
    # One small object a round would show, except among JAX's own caches.
    assert later_memory - memory < 300 * (200 if kind.name.startswith("jax") else 30)
