"""lanewise.bz2 behaves as Python's own module, which is the oracle."""

import array
import bz2
import concurrent.futures
import csv
import hashlib
import io
import pickle
import tarfile

import numpy as np
import pytest

import lanewise as lw

TEXT = b"".join(b"line %d, whose square is %d\n" % (n, n * n) for n in range(9000))
STREAM = bz2.compress(TEXT, 1)  # three blocks
SHORT = bz2.compress(b"short")
DAMAGED = STREAM[:-200] + bytes([STREAM[-200] ^ 1]) + STREAM[-199:]


@pytest.fixture(params=["cpu", "cuda"])
def device(request, kind_named):
    kind_named(f"numpy-{request.param}")
    return request.param


def outcome(function, *arguments, **options):
    """The result, or the class of the exception."""
    try:
        return function(*arguments, **options)
    except Exception as error:
        return type(error)


def pieces(data, rng, longest):
    cuts = np.cumsum(rng.integers(0, longest, 2 * len(data) // longest + 9)).tolist()
    return [data[begin:end] for begin, end in zip([0, *cuts], [*cuts, None], strict=True)]


@pytest.mark.parametrize("seed", range(8))
def test_each_reads_what_the_other_writes(device, seed):
    rng = np.random.default_rng(seed)
    symbols = rng.integers(0, 2 ** (seed + 1), rng.integers(1, 30_000), np.uint8)
    data = np.repeat(symbols, rng.geometric(rng.uniform(0.1, 1), len(symbols))).tobytes()
    level = 1 + seed % 3 * 4
    ours, theirs = lw.bz2.compress(data, level, device=device), bz2.compress(data, level)
    assert ours[:4] == theirs[:4]
    assert ours == lw.bz2.compress(data, level)
    assert len(ours) <= 1.01 * len(theirs) + 8
    assert bz2.decompress(ours) == lw.bz2.decompress(theirs, device=device) == data


def test_files_from_other_programs(device, real_data):
    with (real_data / "bz2/expected.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert rows
    for row in rows:
        with lw.bz2.open(real_data / "bz2" / row["file"], device=device) as file:
            assert hashlib.sha256(file.read()).hexdigest() == row["decoded_sha256"], row["file"]


INPUTS = {
    "empty": b"",
    "joined": SHORT + bz2.compress(b"") + STREAM,
    "padded": SHORT + bytes(100),
    "garbage": SHORT + b"anything else",
    "cut": STREAM[:-1],
    "second cut": SHORT + STREAM[:1000],
    "header": b"BZh9",
    "other": b"this is not a stream",
    "damaged": DAMAGED,
}


@pytest.mark.parametrize("name", INPUTS)
def test_odd_streams(device, name):
    data = INPUTS[name]
    assert outcome(lw.bz2.decompress, data, device=device) == outcome(bz2.decompress, data)
    ours, theirs = lw.bz2.open(io.BytesIO(data), device=device), bz2.BZ2File(io.BytesIO(data))
    assert outcome(ours.read) == outcome(theirs.read)


def test_a_damaged_later_stream_is_not_taken_for_garbage():
    with pytest.raises(OSError, match="Invalid data stream"):
        lw.bz2.decompress(SHORT + DAMAGED)


@pytest.mark.parametrize(("data", "error"), [(DAMAGED, OSError), (STREAM[:-200], EOFError)])
def test_a_file_gives_its_sound_blocks_and_then_keeps_failing(data, error):
    file = lw.bz2.open(io.BytesIO(data))
    assert file.read(150_000) == TEXT[:150_000]
    assert [outcome(file.read), outcome(file.read)] == [error, error]


@pytest.mark.parametrize(
    "use",
    [
        lambda m: m.compress("text"),
        lambda m: m.compress(None),
        lambda m: m.compress(b"", 0),
        lambda m: m.compress(b"", 10),
        lambda m: m.compress(b"", 1.0),
        lambda m: m.compress(b"", None),
        lambda m: m.decompress("text"),
        lambda m: m.decompress(m.compress(data=array.array("i", [1, 2]), compresslevel=3)),
        lambda m: m.decompress(memoryview(SHORT)),
        lambda m: m.decompress(m.compress(b"")),
        lambda m: m.BZ2Compressor(0),
        lambda m: m.BZ2Compressor().flush(),
        lambda m: m.BZ2Compressor().compress("text"),
        lambda m: m.BZ2Decompressor(42),
        lambda m: m.BZ2Decompressor().decompress(b"not a stream"),
        lambda m: m.BZ2Decompressor().decompress(b""),
        lambda m: pickle.dumps(m.BZ2Compressor()),
        lambda m: pickle.dumps(m.BZ2Decompressor()),
        lambda m: m.BZ2File(1.5),
        lambda m: m.BZ2File("absent"),
        lambda m: m.BZ2File(io.BytesIO(), "rw"),
        lambda m: m.BZ2File(io.BytesIO(), compresslevel=0),
        lambda m: m.BZ2File(io.BytesIO()).write(b""),
        lambda m: m.BZ2File(io.BytesIO()).fileno(),
        lambda m: m.BZ2File(io.BytesIO(), "w").read(),
        lambda m: m.BZ2File(io.BytesIO(), "w").seek(0),
        lambda m: m.BZ2File(io.BytesIO(), "w").write("text"),
        lambda m: m.BZ2File(io.BytesIO(), "w").write(array.array("i", [1, 2])),
        lambda m: m.open(io.BytesIO(), "rbt"),
        lambda m: m.open(io.BytesIO(), "rb", encoding="utf-8"),
    ],
)
def test_arguments(use):
    assert outcome(use, lw.bz2) == outcome(use, bz2)


def test_a_compressor_writes_the_same_however_it_is_fed(device, rng):
    compressor = lw.bz2.BZ2Compressor(1, device=device)
    parts = [*map(compressor.compress, pieces(TEXT * 4, rng, 100_000)), compressor.flush()]
    assert b"".join(parts) == lw.bz2.compress(TEXT * 4, 1)
    assert outcome(compressor.flush) is outcome(compressor.compress, b"") is ValueError


@pytest.mark.parametrize("max_length", [-1, 7001])
@pytest.mark.parametrize("longest", [50, 200_000])
def test_a_decompressor_stops_after_one_stream(device, rng, max_length, longest):
    decompressor = lw.bz2.BZ2Decompressor(device=device)
    waiting, parts = pieces(STREAM + SHORT, rng, longest), []
    while not decompressor.eof:
        piece = waiting.pop(0) if decompressor.needs_input else b""
        parts.append(decompressor.decompress(piece, max_length=max_length))
    assert b"".join(parts) == TEXT
    assert max_length < 0 or max(map(len, parts)) == max_length
    assert decompressor.unused_data + b"".join(waiting) == SHORT
    assert not decompressor.needs_input
    assert outcome(decompressor.decompress, b"") is EOFError


def test_the_size_can_be_capped(device):
    options = {"max_size": len(TEXT), "device": device}
    assert lw.bz2.decompress(STREAM, **options) == TEXT
    options["max_size"] -= 1
    for use in [
        lambda: lw.bz2.decompress(STREAM, **options),
        lambda: lw.bz2.BZ2Decompressor(**options).decompress(STREAM),
        lambda: lw.bz2.open(io.BytesIO(STREAM), **options).read(),
    ]:
        with pytest.raises(ValueError, match="max_size"):
            use()


def test_reading_and_seeking(device, rng):
    data = STREAM + SHORT + bz2.compress(rng.bytes(300_000), 1)
    ours, theirs = lw.bz2.BZ2File(io.BytesIO(data), device=device), io.BytesIO(bz2.decompress(data))
    for _ in range(40):
        size = int(10 ** rng.uniform(0, 5.5))
        name, *arguments = [
            ("read", size),
            ("readline",),
            ("readline", size % 20),
            ("readinto", bytearray(size)),
            ("seek", size),
            ("seek", -size, io.SEEK_END),
            ("seek", -min(size, theirs.tell()), io.SEEK_CUR),
        ][rng.integers(7)]
        assert getattr(ours, name)(*arguments) == getattr(theirs, name)(*arguments)
        assert ours.tell() == theirs.tell()
    assert ours.seek(10**9) == len(theirs.getvalue())
    assert (ours.read1(), ours.seek(0), ours.peek()[:4]) == (b"", 0, b"line")
    assert list(ours) == io.BytesIO(theirs.getvalue()).readlines()
    ours.close()
    for name in ["read", "tell", "seekable", "readable", "writable", "fileno", "__enter__"]:
        assert outcome(getattr(ours, name)) is ValueError


def test_reading_a_long_file(device):
    data = TEXT * 16
    with lw.bz2.open(io.BytesIO(STREAM * 16), device=device) as file:
        assert file.read(3_000_001) + file.read() == data
    assert lw.bz2.decompress(STREAM * 16, device=device) == data


def test_writing_appending_and_text(device, tmp_path):
    path = tmp_path / "file.bz2"
    with lw.bz2.open(path, "x", 1, device=device) as file:
        file.writelines(TEXT.splitlines(True))
        assert (file.tell(), file.name, file.seekable()) == (len(TEXT), str(path), False)
    with lw.bz2.open(bytes(path), "at", encoding="utf-8", newline="\r\n") as file:
        file.write("café\n")
    assert outcome(lw.bz2.open, path, "x") is FileExistsError
    assert outcome(lw.bz2.open, path, "w", device="tpu") is ValueError
    assert bz2.decompress(path.read_bytes()) == TEXT + "café\r\n".encode()
    with lw.bz2.open(str(path), "rt", encoding="utf-8") as file:
        assert file.readlines()[-1] == "café\n"


def test_a_forgotten_file_is_finished_and_a_borrowed_one_stays_open():
    class Reluctant(io.RawIOBase):
        taken = b""

        def write(self, data):
            self.taken += data[:1000]
            return len(data[:1000])

    target = Reluctant()
    lw.bz2.BZ2File(target, "w").write(TEXT)
    assert not target.closed
    assert bz2.decompress(target.taken) == TEXT


def test_tar(tmp_path):
    (tmp_path / "text").write_bytes(TEXT)
    with (
        lw.bz2.open(tmp_path / "a.tar.bz2", "w") as file,
        tarfile.open(fileobj=file, mode="w") as tar,
    ):
        tar.add(tmp_path / "text", "text")
    with lw.bz2.open(tmp_path / "a.tar.bz2") as file, tarfile.open(fileobj=file, mode="r:") as tar:
        assert tar.extractfile("text").read() == TEXT


def test_threads_share_a_file_that_an_ended_thread_opened():
    target = io.BytesIO()
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        file = pool.submit(lw.bz2.BZ2File, target, "w", compresslevel=1).result()
    with file, concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(file.write, [TEXT] * 8)) == 8 * len(TEXT)
    assert lw.bz2.decompress(target.getvalue()) == 8 * TEXT


def test_a_member_of_a_streamed_archive():
    """Such a file has a seekable method that fails."""
    packed, stored = bz2.compress(b"member"), io.BytesIO()
    with tarfile.open(fileobj=stored, mode="w") as archive:
        entry = tarfile.TarInfo("a.bz2")
        entry.size = len(packed)
        archive.addfile(entry, io.BytesIO(packed))
    with tarfile.open(fileobj=io.BytesIO(stored.getvalue()), mode="r|") as archive:
        assert lw.bz2.open(archive.extractfile(archive.next())).read() == b"member"


@pytest.mark.parametrize("dtype", ["u1", ">i4", "c8", "i2,f8"])
def test_a_long_array_is_compressed_in_pieces(dtype):
    data = np.frombuffer(bytes(range(240)) * 100, dtype).reshape(4, -1)
    compressor = lw.bz2.BZ2Compressor()
    compressor._piece = 1001
    assert compressor.compress(data) + compressor.flush() == lw.bz2.compress(data)
