"""Every command meets a full disk, a closed pipe, an interrupt and a result that cannot fit."""

import bz2
import os
import re
import resource
import signal
import time

import numpy as np
import pytest

from lanewise.follow import midi_bytes

NUMBERS = "".join(f"{n * n % 9973}\n" for n in range(40_000)).encode()
ATOMS = b"200\n\n" + b"".join(b"H %d 0 0\n" % n for n in range(200))
# A command line that reads standard input, and what it is given.
COMMANDS = {
    "reduce -": NUMBERS,
    "scan -": NUMBERS,
    "sort": NUMBERS,
    "sort -c1 --rows": NUMBERS,
    "knn -": NUMBERS,
    "neighbors - -r500": ATOMS,
    "follow score.mid -": bytes(20_000),
    "bench --cases sum --sizes 10": b"",
    "bzip2": NUMBERS,
    "bzip2 -d": bz2.compress(NUMBERS),
    "info": b"",
    "--help": b"",
}
WITH_FILES = [line for line in COMMANDS if not line.startswith(("bzip2", "info", "--help"))]


@pytest.fixture(autouse=True)
def _files(program):
    (program.folder / "score.mid").write_bytes(midi_bytes([(0, 1, 1, 0, 0, 60, 64)]))
    (program.folder / "out").write_text("old")
    yield
    assert (program.folder / "out").read_text() == "old"
    assert not list(program.folder.glob(".lanewise-*"))


def capped(which, most):
    return lambda: resource.setrlimit(which, (most, most))


@pytest.mark.parametrize("line", COMMANDS)
def test_a_full_disk(program, line):
    with open("/dev/full", "w") as full:
        assert "No space left" in program.error(*line.split(), text=COMMANDS[line], stdout=full)


@pytest.mark.parametrize("line", WITH_FILES)
def test_a_file_that_cannot_grow(program, line):
    options = {"text": COMMANDS[line], "preexec_fn": capped(resource.RLIMIT_FSIZE, 4)}
    assert "out: File too large" in program.error(*line.split(), "-o", "out", **options)


@pytest.mark.parametrize("line", COMMANDS)
def test_a_closed_pipe(program, line):
    reader, writer = os.pipe()
    os.close(reader)
    ended = program.run(*line.split(), text=COMMANDS[line], stdout=writer)
    os.close(writer)
    assert ended == (-signal.SIGPIPE, "", "")


def test_closed_standard_streams(program):
    assert "standard input" in program.error("sort", "-o", "out", preexec_fn=lambda: os.close(0))
    warns = {"text": f"{2**63 - 1}\n1\n", "preexec_fn": lambda: os.close(2)}
    program.output("reduce", "-", "-o", "sum", **warns)
    assert (program.folder / "sum").read_text() == f"{-(2**63)}\n"


def test_a_pipe_that_closes_while_other_threads_write(program):
    np.save(program.folder / "in.npy", np.arange(1_000_000))
    for size in range(100_000, 900_000, 100_000):
        with program.start("scan", "in.npy", "--threads=4") as process:
            process.stdout.read(size)
            process.stdout.close()
            assert (process.wait(), process.stderr.read()) == (-signal.SIGPIPE, b"")


@pytest.mark.parametrize(
    ("line", "number"),
    [
        *((line, signal.SIGINT) for line in ("reduce -", "sort", "knn -", "neighbors - -r1")),
        *(("scan -", number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)),
        ("bench", signal.SIGINT),
        ("follow score.mid - --plot path.svg", signal.SIGUSR1),
    ],
)
def test_a_signal(program, line, number):
    def restore_default():
        signal.signal(number, signal.SIG_DFL)

    def opened():
        return len(list(program.folder.glob(".lanewise-*"))) == 1 + line.count("--plot")

    with program.start(*line.split(), "-o", "out", preexec_fn=restore_default) as process:
        while not opened() and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(number)
        assert process.wait() == -number


@pytest.fixture
def crowd(program):
    """Runs on 300,000 points, all of whose pairs would take minutes to count, within caps."""

    def cap():
        capped(resource.RLIMIT_AS, 300 << 20)()
        capped(resource.RLIMIT_CPU, 20)()

    if program.run("--version", preexec_fn=cap)[0] != 0:
        pytest.skip("a sanitizer needs more address space")
    points = np.random.default_rng(0).integers(0, 1000, (300_000, 3))
    np.save(program.folder / "in.npy", points)
    atoms = "".join(f"H {x} {y} {z}\n" for x, y, z in points.tolist())
    (program.folder / "in.xyz").write_text(f"{len(points)}\n\n{atoms}")
    return lambda line: program.run(*line.split(), "--threads=1", "--device=cpu", preexec_fn=cap)


def test_results_that_cannot_fit_in_memory(program, crowd):
    (program.folder / "heap.xyz").write_text("7000\n\n" + "H 0 0 0\n" * 7000)
    for line, option in [
        ("knn in.npy -k 9999", "-k"),
        ("knn in.npy -r inf", "radius"),
        ("knn in.npy in.npy -r 900 --method=brute", "radius"),
        ("neighbors in.xyz -r 2000", "cutoff"),
        ("neighbors heap.xyz -r 1", "cutoff"),
    ]:
        status, output, errors = crowd(line)
        assert (status, output) == (1, "")
        assert re.match(f"lanewise: {option}: .* pairs, which do not fit in memory", errors)
    pairs = int(crowd("neighbors in.xyz -r 4.1 --count")[1])
    assert crowd("knn in.npy -r 4")[1].count("\n") == 1 + pairs
    assert crowd("neighbors in.xyz -r 4.1")[1].count("\n") == 1 + pairs


def test_pairs_that_are_only_counted_need_not_fit(program, crowd):
    (program.folder / "in.xyz").write_text(("20000\n\n" + "H 0 0 0\n" * 20_000) * 2)
    assert crowd("neighbors in.xyz -r 1 --count") == (0, "399980000\n" * 2, "")


def test_frames_that_fit_only_a_few_at_a_time(program, crowd):
    (program.folder / "in.xyz").write_bytes(ATOMS * 320)
    assert crowd("neighbors in.xyz -r 500 -o /dev/null") == (0, "", "")


def test_padding_that_cannot_fit_on_the_disk(program):
    options = {"text": NUMBERS, "preexec_fn": capped(resource.RLIMIT_FSIZE, 1000)}
    (program.folder / "one").write_text("1")
    message = program.error("knn", "one", "-", "-k", 2 * 10**9, "-o", "out.npy", **options)
    assert "out.npy: needs 1.92e+06 GB, but the disk has" in message
