import ctypes
import os
import pty
import signal
import socket
import struct
import subprocess
import sys
import time
import wave
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from lanewise.follow import Follower, Score, midi_bytes

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
from follow_accuracy import shares
from music import compose, perform

NOTES = compose(4)
COLUMNS = ["performance_seconds", "score_seconds", "bar", "beat", "tempo", "confidence"]
AUDIO = (perform(NOTES) * 32767).astype(np.int16)
FORMATS = {"wav": 0x010002, "flac": 0x170002, "ogg": 0x200060, "mp3": 0x230082}


def table(text):
    assert text.splitlines()[0].split("\t") == COLUMNS
    return np.loadtxt(text.splitlines()[1:])


def encode(path, samples, rate):
    library = ctypes.CDLL("libsndfile.so.1")
    library.sf_open.restype = ctypes.c_void_p
    info = struct.pack("q6i", 0, rate, samples.shape[1], FORMATS[path.suffix[1:]], 0, 0, 0)
    file = ctypes.c_void_p(library.sf_open(bytes(path), 0x20, ctypes.create_string_buffer(info)))
    library.sf_writef_float(file, samples.astype("f4").tobytes(), ctypes.c_int64(len(samples)))
    assert library.sf_close(file) == 0


@pytest.fixture(autouse=True)
def _files(tmp_path, program):
    (tmp_path / "score.mid").write_bytes(midi_bytes(NOTES))
    with wave.open(str(tmp_path / "played.wav"), "wb") as file:
        file.setparams((1, 2, 44100, 0, "NONE", ""))
        file.writeframes(AUDIO.tobytes())
    _, _, errors = program.run("follow", "score.mid", "score.mid")
    if "install the package" in errors:
        pytest.skip(errors)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--solo 1", {"solo": "1"}),
        (
            "--method remas --beta 1 --precision double",
            {"method": "remas", "beta": 1, "dtype": "f8"},
        ),
    ],
)
def test_rows_are_the_followers(program, flags, options):
    rows = table(program.output("follow", "score.mid", "played.wav", *flags.split()))
    expected = Follower(midi_bytes(NOTES), **options).push(AUDIO / 32768)[COLUMNS]
    np.testing.assert_allclose(rows, expected.tolist(), atol=6e-4)


def test_raw_samples(program):
    whole = program.output("follow", "score.mid", "played.wav")
    stereo = np.column_stack([AUDIO, AUDIO])
    for encoding, samples in [
        ("s16", stereo),
        ("s32", stereo.astype("i4") << 16),
        ("f32", (stereo / 32768).astype("f4")),
    ]:
        flags = ["--channels", 2, "--encoding", encoding]
        part = program.output("follow", "score.mid", "-", *flags, text=samples[:57000].tobytes())
        assert part.splitlines() == whole.splitlines()[:101]
    assert program.values("follow", "score.mid", "-") == ["\t".join(COLUMNS)]
    assert "cut short" in program.error("follow", "score.mid", "-", text=b"abc")


@pytest.mark.parametrize(
    ("name", "rate"), [("wav", 96000), ("flac", 22050), ("ogg", 32000), ("mp3", 48000)]
)
def test_formats_whole_and_cut_short(program, tmp_path, name, rate):
    path = tmp_path / f"other.{name}"
    samples = perform(NOTES, rate=rate)
    encode(path, np.column_stack([0 * samples, samples]), rate)
    rows = table(program.output("follow", "score.mid", path))
    onsets = np.unique(NOTES["start"])
    assert shares(np.column_stack([onsets, onsets]), rows)[0] > 90
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    status, _, errors = program.run("follow", "score.mid", path, "-o", "rows.tsv")
    assert status == 1
    assert "cut short" in errors
    assert not list(tmp_path.glob("*rows.tsv*"))


def test_plot_and_accompaniment(program, tmp_path):
    flags = ["--solo", 1, "--plot", "path.svg", "--accompaniment", "band.mid", "-o", "rows.tsv"]
    assert program.output("follow", "score.mid", "played.wav", *flags) == ""
    rows = table((tmp_path / "rows.tsv").read_text())
    curves = ElementTree.parse(tmp_path / "path.svg").findall("{*}polyline")
    for curve, column in zip(curves, (1, 4), strict=True):
        heights = [float(point.split(",")[1]) for point in curve.get("points").split()]
        assert np.corrcoef(heights, rows[:, column])[0, 1] < -0.99
    played = Score(tmp_path / "band.mid").notes
    np.testing.assert_allclose(played["start"], NOTES["start"][NOTES["track"] == 2], atol=0.15)


def test_osc_on_loopback(program):
    messages = []
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(20)
        address = f"127.0.0.1:{receiver.getsockname()[1]}"
        # Few enough messages for the socket's buffer.
        output = program.output(
            "follow", "score.mid", "-", "--osc", address, text=AUDIO[:40000].tobytes()
        )
        while [name for name, _ in messages].count("/actions/stop") < 2:
            packet = receiver.recv(1024)
            name, types = (part.split(b"\0")[0].decode() for part in packet.split(b",", 1))
            size = 4 * len(types)
            messages.append((name, struct.unpack(f">{types}", packet[len(packet) - size :])))
    others = [name for name, _ in messages if name != "/position"]
    assert others[:4] == ["/actions/stop", "/locate", "/tempo", "/actions/play"]
    positions = [values for name, values in messages if name == "/position"]
    np.testing.assert_allclose(positions, table(output)[:, 1:], atol=6e-4)
    assert 80 < np.median([values for name, values in messages if name == "/tempo"]) < 120


def test_a_live_pipe_gets_each_row_at_once_and_ctrl_c_keeps_the_files(program, tmp_path):
    screen, terminal = pty.openpty()
    with program.start(
        "follow", "score.mid", "-", "--plot", "path.svg", stderr=terminal
    ) as process:
        start = time.monotonic()
        for hop in range(1, 61):
            time.sleep(max(0, start + hop * 570 / 44100 - time.monotonic()))
            process.stdin.write(AUDIO[570 * (hop - 1) : 570 * hop].tobytes())
            process.stdin.flush()
            if hop == 1:
                assert process.stdout.readline().startswith(b"performance_seconds")
            row = process.stdout.readline().split()
            assert float(row[0]) == pytest.approx(hop * 570 / 44100, abs=1e-6)
        process.send_signal(signal.SIGINT)
        process.stdin.close()
        assert process.wait() == 0
    assert float(row[1]) == pytest.approx(float(row[0]), abs=0.1)
    assert b"\rbar 1  beat 2" in os.read(screen, 4096)
    assert (tmp_path / "path.svg").read_text().endswith("</svg>\n")
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize("reads", [0, 400])
def test_a_microphone_that_is_missing_or_lost(program, tmp_path, reads):
    source = Path(__file__).with_name("mock_portaudio.c")
    library = tmp_path / "libportaudio.so.2"
    subprocess.run(
        ["cc", "-shared", "-fPIC", f"-DREADS={reads}", source, "-o", library],
        check=True,
        env=program.environment,
    )
    program.environment["LD_LIBRARY_PATH"] = str(tmp_path)
    status, _, errors = program.run("follow", "score.mid", "-o", "rows.tsv")
    assert status == 1
    if reads == 0:
        assert "cannot open a microphone" in errors
    else:
        assert "microphone was lost" in errors
        assert table((tmp_path / "rows.tsv").read_text())[-1, 0] > 1


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "give a MIDI file"),
        ("score.mid played.wav played.wav", 2, "at most one"),
        ("played.wav played.wav", 1, "played.wav: this is not a MIDI file"),
        ("score.mid score.mid", 1, "is not audio"),
        ("score.mid absent.wav", 1, "No such file"),
        ("score.mid played.wav --solo 7", 2, "no track '7'"),
        ("score.mid played.wav --accompaniment a.mid", 2, "needs --solo"),
        ("score.mid played.wav --beta 1", 2, "need --method remas"),
        ("score.mid played.wav --method remas --beta 9", 2, "from -2 to 4"),
        ("score.mid played.wav --rate 8000", 2, "states its own"),
        ("score.mid played.wav --osc 9000", 2, "HOST:PORT"),
        ("score.mid played.wav --plot absent/path.svg", 1, "No such file"),
    ],
)
def test_errors(program, arguments, status, message):
    assert message in program.error("follow", *arguments.split(), status=status)


@pytest.mark.parametrize("group", ["real_bach10_*", "real_mozart_*"])
def test_recordings(program, real_data, group):
    found = []
    for piece in (real_data / "music").glob(group):
        rows = table(program.output("follow", piece / "score.mid", *piece.glob("performance.*")))
        found.append(shares(np.loadtxt(piece / "truth.tsv", skiprows=1), rows))
    assert (np.mean(found, axis=0) >= [88, 96, 98]).all()


def test_an_output_cannot_replace_an_input(program, tmp_path):
    flags = ["--solo", "1", "--accompaniment", "./score.mid"]
    status, _, errors = program.run("follow", "score.mid", "played.wav", *flags)
    assert status != 0
    assert "would be overwritten" in errors
    assert (tmp_path / "score.mid").read_bytes() == midi_bytes(NOTES)


def test_wav_files_that_would_be_misread(program, tmp_path):
    whole = (tmp_path / "played.wav").read_bytes()
    comment = b"ICMT" + struct.pack("<I", 900) + b"x" * 899 + b"\0"
    comments = b"LIST" + struct.pack("<I", 4 + 4 * len(comment)) + b"INFO" + 4 * comment
    body = whole[8:36] + comments + whole[36:]
    for content, cause in [
        ((b"RIFF" + struct.pack("<I", len(body)) + body)[: len(body) // 2], "cut short"),
        (whole[:40] + bytes(4) + whole[44:], "not finished"),
    ]:
        (tmp_path / "bad.wav").write_bytes(content)
        status, _, errors = program.run("follow", "score.mid", "bad.wav")
        assert status != 0
        assert cause in errors
    with (tmp_path / "played.wav").open("rb") as file:
        status, _, errors = program.run("follow", "score.mid", "-", stdin=file)
    assert status != 0
    assert "not raw samples" in errors


def test_a_pipe_that_ends_inside_a_sample_keeps_the_rows(program, tmp_path):
    (tmp_path / "cut.raw").write_bytes(AUDIO.tobytes()[:-1])
    with (tmp_path / "cut.raw").open("rb") as file:
        status, _, errors = program.run("follow", "score.mid", "-", "-o", "rows.tsv", stdin=file)
    assert status != 0
    assert "inside a sample" in errors
    assert table((tmp_path / "rows.tsv").read_text())[-1, 0] > len(AUDIO) / 44100 - 0.1
