"""lanewise bzip2 and lwbzip2, beside the real bzip2 and lbzip2."""

import bz2
import contextlib
import csv
import fcntl
import hashlib
import os
import random
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

TEXT = b"".join(b"line %d, whose square is %d\n" % (n, n * n) for n in range(9000))
SHORT = bz2.compress(b"short")
STREAM = bz2.compress(TEXT, 1)  # three blocks
WRONG_CRC = STREAM[:10] + bytes([STREAM[10] ^ 1]) + STREAM[11:]


@pytest.fixture
def lwbzip2(program):
    program.path = program.path.with_name("lwbzip2")
    program.environment.pop("BZIP2", None)
    program.environment.pop("BZIP", None)
    return program


def peer(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def through(program, data, *arguments):
    with program.start(*arguments) as process:
        output, errors = process.communicate(data)
    assert (process.returncode, errors) == (0, b"")
    return output


def through_peer(name, data, *arguments):
    command = [peer(name), *arguments]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def check_beside_peers(program, data, level):
    ours, theirs = through(program, data, level), through_peer("bzip2", data, level)
    assert ours == through(program, data, level, "--threads", 1)
    assert ours[:4] == theirs[:4]
    assert len(ours) <= 1.01 * len(theirs) + 8
    assert through_peer("bzip2", ours, "-d") == through_peer("lbzip2", ours, "-d") == data
    assert through(program, theirs + through_peer("lbzip2", data, level), "-d") == data + data


@pytest.mark.parametrize("seed", range(6))
def test_seeded_inputs(lwbzip2, seed):
    draw = random.Random(seed)
    words = [draw.randbytes(draw.randint(1, 4)) * draw.choice([1, 1, 5]) for _ in range(4**seed)]
    check_beside_peers(lwbzip2, b"".join(draw.choices(words, k=9**seed - 1)), f"-{6 - seed}")


def test_real_text(lwbzip2, real_data):
    files = sorted((real_data / "text").iterdir())
    assert files
    check_beside_peers(lwbzip2, b"".join(path.read_bytes()[:200_000] for path in files), "-9")


def test_files_from_other_programs(lwbzip2, real_data):
    with (real_data / "bz2/expected.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert rows
    for row in rows:
        output = through(lwbzip2, b"", "-dcq", real_data / "bz2" / row["file"])
        assert hashlib.sha256(output).hexdigest() == row["decoded_sha256"], row["file"]


def fill(folder):
    folder.mkdir()
    files = {"a": TEXT[:999], "b": b"", "old": b"new", "old.bz2": SHORT, "plain.bz2": b"plain"}
    files |= dict.fromkeys(["s.bz2", "t.bz", "u.tbz2", "v.tbz", "w.zip", "-k.bz2"], SHORT)
    files |= {"joined.bz2": SHORT + bz2.compress(b"") + SHORT, "padded.bz2": SHORT + bytes(9)}
    files |= {"cut.bz2": SHORT[:-1], "empty.bz2": b"", "crc.bz2": WRONG_CRC, "twin": b"twin"}
    for name, data in files.items():
        (folder / name).write_bytes(data)
        (folder / name).chmod(0o600 if name == "padded.bz2" else 0o640)  # bzip2 forgets its mode
    (folder / "link").symlink_to("a")
    (folder / "b.bz2").symlink_to("old")
    (folder / "hard").hardlink_to(folder / "twin")
    (folder / "folder").mkdir()


def meaning(data):
    """The level and the contents of a stream, whose bytes differ between programs."""
    try:
        return data[:4], bz2.decompress(data)
    except (OSError, ValueError):
        return data


@pytest.mark.parametrize(
    "arguments",
    [
        *("", "-3", "--fast", "-2 --best", "-9s", "-d", "-t", "-dz", "-zd s.bz2", "-tc s.bz2"),
        *("a", "-k a", "--keep --compress a old", "-c a b", "--stdout a", "-kv1 a", "a -k"),
        *("absent a", "folder a", "-c folder", "-f folder", "s.bz2 u.tbz2 a", "-q s.bz2"),
        *("old", "-f old", "b", "-f b", "link", "-c link", "--force link", "hard", "-f hard"),
        *("-d s.bz2 t.bz u.tbz2 v.tbz", "--decompress w.zip", "-dq w.zip", "-dk s.bz2"),
        *("-d -- -k.bz2", "-d old.bz2", "-df old.bz2", "-dc s.bz2 joined.bz2", "-d joined.bz2"),
        *("-d padded.bz2", "-d --quiet padded.bz2", "-d plain.bz2 s.bz2", "-df plain.bz2"),
        *("-dcf a s.bz2", "-d cut.bz2 s.bz2", "-d empty.bz2", "-df empty.bz2", "-d crc.bz2"),
        *("-t s.bz2 padded.bz2", "--test --verbose s.bz2", "-t cut.bz2 absent", "-t a"),
        *("-x a", "--unknown a", "-0 a"),
    ],
)
def test_same_effects_as_bzip2(lwbzip2, arguments):
    def effects(path, folder):
        fill(folder)
        done = subprocess.run(
            [path, *arguments.split()],
            cwd=folder,
            env=lwbzip2.environment,
            input=SHORT,
            capture_output=True,
        )
        files = {
            path.name: (path.lstat().st_mode, path.is_file() and meaning(path.read_bytes()))
            for path in folder.iterdir()
        }
        return done.returncode, meaning(done.stdout), bool(done.stderr), files

    expected = effects(peer("bzip2"), lwbzip2.folder / "theirs")
    assert effects(lwbzip2.path, lwbzip2.folder / "ours") == expected


def test_a_file_is_kept_if_some_of_it_was_ignored(lwbzip2):
    data = SHORT + bytes(5000) + b"C" + SHORT[1:]
    (lwbzip2.folder / "a.bz2").write_bytes(data)
    status, _, errors = lwbzip2.run("-d", "a.bz2")
    assert (status, contents(lwbzip2.folder)) == (0, {"a": b"short", "a.bz2": data})
    assert "so the file is kept" in errors


def test_flags_in_the_environment(lwbzip2):
    lwbzip2.environment |= {"BZIP2": "/usr/bin/bzip2 -3", "BZIP": "--threads=1"}
    assert through(lwbzip2, b"")[:4] == b"BZh3"
    assert through(lwbzip2, b"", "-5", "-")[:4] == b"BZh5"


def test_help_and_version(program):
    assert "bzip2" in program.output("--help")
    assert "--decompress" in program.output("bzip2", "--help")
    assert program.output("bzip2", "-V") == program.output("--version")


def test_devices(lwbzip2):
    (lwbzip2.folder / "a").write_bytes(TEXT)
    status, _, errors = lwbzip2.run("--device", "cuda", "-1", "a")
    if "no CUDA device" in errors:
        assert (status, contents(lwbzip2.folder)) == (1, {"a": TEXT})
        pytest.skip("there is no GPU")
    stream = (lwbzip2.folder / "a.bz2").read_bytes()
    assert stream == through(lwbzip2, TEXT, "--device", "cpu", "-1")
    assert through(lwbzip2, stream, "--device", "cuda", "-d") == TEXT


def test_permissions_owner_and_times_are_kept(lwbzip2):
    def attributes(name):
        found = (lwbzip2.folder / name).stat()
        return found.st_mode, found.st_uid, found.st_gid, found.st_mtime_ns

    (lwbzip2.folder / "a").write_bytes(TEXT)
    if os.geteuid() == 0:
        os.chown(lwbzip2.folder / "a", 12, 34)
    os.chmod(lwbzip2.folder / "a", 0o2554)
    os.utime(lwbzip2.folder / "a", ns=(10**18, 10**18 + 123))
    before = attributes("a")
    lwbzip2.output("a", umask=0o077)
    assert attributes("a.bz2") == before
    lwbzip2.output("-d", "a.bz2")
    assert attributes("a") == before


def test_terminals_are_refused(lwbzip2):
    screen, terminal = os.openpty()
    assert "to a terminal" in lwbzip2.error("-f", stdout=terminal)
    assert "from a terminal" in lwbzip2.error("-d", stdin=terminal, text=None)
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize(
    ("flag", "name", "data"), [("-z", "a", TEXT), ("-d", "a.bz2", STREAM)], ids=["z", "d"]
)
def test_a_failed_write_leaves_the_files_as_they_were(lwbzip2, flag, name, data):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    before = {"a": b"old", "a.bz2": b"old"} | {name: data}
    for each, old in before.items():
        (lwbzip2.folder / each).write_bytes(old)
    assert "File too large" in lwbzip2.error(flag, "-f", name, preexec_fn=limit_file_size)
    assert contents(lwbzip2.folder) == before
    with open("/dev/full", "w") as full:
        assert "No space left" in lwbzip2.error(flag, "-c", name, stdout=full)
    reader, writer = os.pipe()
    os.close(reader)
    assert lwbzip2.run(flag, "-c", name, stdout=writer) == (-signal.SIGPIPE, "", "")
    os.close(writer)


def wait_for_temporary(program, process):
    while not any(program.folder.glob(".*")):
        assert process.poll() is None
        time.sleep(0.002)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_the_input_alone(lwbzip2, number):
    def restore_default():
        signal.signal(number, signal.SIG_DFL)

    os.mkfifo(lwbzip2.folder / "a")
    with (
        lwbzip2.start("-f1", "a", preexec_fn=restore_default) as process,
        open(lwbzip2.folder / "a", "wb", buffering=0) as feed,
    ):
        feed.write(TEXT)
        wait_for_temporary(lwbzip2, process)
        process.send_signal(number)
        assert process.wait() == -number
    assert os.listdir(lwbzip2.folder) == ["a"]


def test_an_input_that_changes_meanwhile_is_kept(lwbzip2):
    """A full pipe for messages holds the program at its warning, once it has opened the input."""

    def is_held(folder):
        with contextlib.suppress(FileNotFoundError):
            opened = any(link.samefile(path) for link in (folder / "fd").iterdir())
            return opened and "(sleeping)" in (folder / "status").read_text()

    path = lwbzip2.folder / "a"
    path.write_bytes(SHORT)
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    with lwbzip2.start("-d", "a", stderr=writer) as process, open(reader, "rb") as messages:
        os.close(writer)
        while not is_held(Path(f"/proc/{process.pid}")):
            assert process.poll() is None
        path.write_bytes(SHORT + SHORT)
        assert b"changed while it was read" in messages.read()
    assert (process.returncode, path.read_bytes()) == (1, SHORT + SHORT)


def test_progress_shows_on_a_terminal_and_is_erased(lwbzip2):
    screen, terminal = os.openpty()
    os.mkfifo(lwbzip2.folder / "slow")
    with lwbzip2.start("-c", "slow", stderr=terminal) as process:
        with open(lwbzip2.folder / "slow", "wb") as feed:
            assert os.read(screen, 100).startswith(b"\rcompressing")
            feed.write(b"late")
        assert bz2.decompress(process.communicate()[0]) == b"late"
    assert os.read(screen, 1000).endswith(b"\r\x1b[K")
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize("name", ["lwbzip2", "lwbzip2_launcher"])
def test_tar(lwbzip2, name):
    (lwbzip2.folder / "a").write_bytes(TEXT)
    tar = [peer("tar"), "-I", lwbzip2.path.with_name(name), "-f", "a.tar.bz2"]
    options = {"cwd": lwbzip2.folder, "env": lwbzip2.environment, "check": True}
    subprocess.run([*tar, "-c", "--remove-files", "a"], **options)
    subprocess.run([*tar, "-x"], **options)
    found = contents(lwbzip2.folder)
    assert found["a"] == TEXT
    assert TEXT in bz2.decompress(found["a.tar.bz2"])
