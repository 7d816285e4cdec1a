"""Scores, the follower and the accompanist, on made-up music."""

import functools
import struct
import sys
from pathlib import Path

import numpy as np
import pytest

from lanewise.follow import Accompanist, Follower, Score, midi_bytes

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
from music import compose, perform

RATE = 44100
NOTES = compose(40)
SCORE = Score(midi_bytes(NOTES))
SOUNDFONT = Path("/usr/share/sounds/sf2/TimGM6mb.sf2")


def until(seconds):
    return NOTES[NOTES["start"] < seconds]


@functools.cache
def recording():
    return perform(NOTES)


def excerpt(begin, end):
    return recording()[int(begin * RATE) : int(end * RATE)]


def share_on_time(positions, onsets, speed=1, delay=0, limit=0.1):
    furthest = np.maximum.accumulate(positions["score_seconds"])
    places = np.searchsorted(furthest, np.maximum(onsets - 0.0065, 1e-6))
    reached = np.append(positions["performance_seconds"], np.inf)[places]
    return np.mean(abs(reached - delay - onsets / speed) <= limit)


def midi_file(*tracks, kind=1, division=100):
    chunks = [bytes.fromhex(track) for track in tracks]
    header = b"MThd" + struct.pack(">IHHH", 6, kind, len(tracks), division)
    return header + b"".join(b"MTrk" + struct.pack(">I", len(chunk)) + chunk for chunk in chunks)


# 3/4 at 120, then at 60 from bar 2, and 6/8 from bar 3.
CONDUCTOR = "00ff5804 03021808  822c ff5103 0f4240  822c ff5804 06031808  00ff2f00"
# Named; a system message; running status; a note-on of no velocity; a note held by the pedal.
PIANO = (
    "00ff0305 5069616e6f  00f003 0102f7  00c005  00903c40  643c00  00b0407f  00903e50  64803e00"
    "8148 b04000  00ff2f00"
)
DRUM = "00992440  64892400  00ff2f00"
SMALL = midi_file(CONDUCTOR, PIANO, DRUM)


def test_midi_is_read():
    score = Score(SMALL)
    assert score.notes.tolist() == [
        (0, 0.5, 2, 0, 5, 60, 64),
        (0, 0.5, 3, 9, 0, 36, 64),
        (0.5, 2.5, 2, 0, 5, 62, 80),
    ]
    places = [score.locate(seconds) for seconds in (0, 1.25, 1.5, 3.5, 4.5, 7, 7.5)]
    expected = [(1, 1), (1, 3.5), (2, 1), (2, 3), (3, 1), (3, 6), (4, 1)]
    np.testing.assert_allclose(places, expected)


def test_each_port_has_its_own_channels_and_keeps_them_when_written():
    flute = "00c049  00b0407f  00903c40  8148 803c00  00b04000"
    horn = "00ff2101 01  00c03c  32903c40  32803c00"
    notes = Score(midi_file(flute, horn, "64903e40  64803e00")).notes
    assert notes.tolist() == [
        (0, 1, 1, 0, 73, 60, 64),
        (0.25, 0.5, 2, 0, 60, 60, 64),
        (0.5, 1, 3, 0, 73, 62, 64),
    ]
    assert Score(midi_bytes(notes)).notes.tolist() == notes.tolist()


def test_type_0_has_a_track_for_each_channel_and_smpte_time_no_tempo():
    track = "00ff5103 0f4240  00933c40  8374 3c00"  # and no end
    notes = Score(midi_file(track, kind=0, division=0xE728)).notes
    assert notes.tolist() == [(0, 0.5, 4, 3, 0, 60, 64)]


@pytest.mark.parametrize(
    ("controls", "end"),
    [
        ("00b07c00 64b00100", 0.5),  # a change of mode ends the notes
        ("00b0407f 00b07b00 64b04000", 1),  # the pedal outlasts "all notes off"
        ("00b0407f 00b07800 64b04000", 0.5),  # but not "all sound off"
        ("00b0407f 00803c00 64b07900", 1),  # resetting the controllers lifts it
    ],
)
def test_channel_modes(controls, end):
    track = f"00903c40 64b00100 {controls} 64ff2f00"
    assert Score(midi_file(track)).notes.tolist() == [(0, end, 1, 0, 0, 60, 64)]


def test_midi_is_written():
    notes = NOTES.copy()
    notes["program"] = notes["pitch"] // 12
    order = ["start", "track", "pitch"]
    found = Score(midi_bytes(notes[::-1])).notes
    assert np.sort(found, order=order).tolist() == np.sort(notes, order=order).tolist()
    with pytest.raises(ValueError, match="note 0"):
        midi_bytes([(1, 0, 1, 0, 0, 60, 64)])


def test_every_cut_of_a_midi_file_is_an_error():
    for size in range(len(SMALL)):
        with pytest.raises(ValueError, match="MIDI file"):
            Score(SMALL[:size])


def test_damaged_midi_is_refused_or_sane(rng):
    refused = 0
    for _ in range(2000):
        damaged = np.frombuffer(SMALL, np.uint8).copy()
        damaged[rng.integers(0, len(SMALL), 2)] = rng.integers(0, 256, 2)
        try:
            notes = Score(damaged.tobytes()).notes
        except ValueError:
            refused += 1
        else:
            assert (notes["start"] <= notes["end"]).all()
            assert notes["pitch"].max() < 128
    assert 0 < refused < 2000


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Score(midi_file(CONDUCTOR, DRUM)), "no notes"),
        (lambda: Score(midi_file(PIANO, kind=2)), "type 2"),
        (lambda: Score(midi_file(PIANO, division=0x9028)), "header is damaged"),
        (lambda: Score(midi_file(PIANO) + midi_file(DRUM)[14:]), "more than the 1 tracks"),
        (lambda: Score(midi_file("00903c40 ffffff7f 3c00")), "more than a day"),
        (lambda: Follower(SMALL, solo="piano,oboe"), "no track 'oboe'.*2 is 'Piano'"),
        (lambda: Follower(SMALL, solo="3"), "no pitched notes"),
        (lambda: Follower(SMALL, 0), "sample_rate"),
        (lambda: Follower(SMALL, method="best"), "method"),
        (lambda: Follower(SMALL, device="tpu"), "device"),
        (lambda: Follower(SMALL, soundfont=__file__), "not a SoundFont"),
        (lambda: Follower(SMALL).push([0.0, np.nan]), "NaN"),
        (lambda: Follower(SMALL, channels=2).push(np.zeros(8)), "shape"),
        (lambda: Follower(SMALL).inspect("bands"), "remas"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("speed", "tuning", "rate", "level"),
    [(1, 440, RATE, 1), (0.4, 446, 48000, 1e-3), (2.5, 440, 16000, 30), (1.3, 415, RATE, 1)],
)
def test_the_default_method_follows_in_noise(rng, speed, tuning, rate, level):
    notes = until(8 * speed)
    audio = np.concatenate([np.zeros(rate), perform(notes, speed, rate, tuning)])
    audio += rng.normal(0, audio.std() / 10, len(audio))
    positions = Follower(SCORE, rate).push(level * audio)
    assert share_on_time(positions, np.unique(notes["start"]), speed, delay=1) >= 0.9
    assert not positions["score_seconds"][:70].any()
    late = positions[-120]
    assert late["tempo"] == pytest.approx(speed, rel=0.1)
    assert late["tuning"] == pytest.approx(tuning, abs=3.5)
    assert late["confidence"] > 0.7
    assert (late["bar"], late["beat"]) == SCORE.locate(late["score_seconds"])


def test_confidence_is_low_for_noise_and_for_other_music(rng):
    right, wrong, noise = (
        Follower(SCORE).push(audio)["confidence"][150:].mean()
        for audio in (excerpt(0, 5), perform(compose(5, seed=2)), rng.normal(size=5 * RATE))
    )
    assert right > max(wrong, 0.9)
    assert noise < 0.5


@pytest.mark.parametrize(
    ("stop", "gap", "resume"), [(4, 6, 4), (12, 0, 4.1), (4, 0, 13.3), (0, 1, 27), (9, 3, 0)]
)
def test_the_player_is_found_after_a_pause_or_a_jump(stop, gap, resume):
    follower = Follower(SCORE)
    before = follower.push(np.concatenate([excerpt(0, stop), np.zeros(gap * RATE)]))
    assert before["playing"][-1] == (gap == 0)
    follower.push(excerpt(resume, resume + 2))
    after = follower.push(excerpt(resume + 2, resume + 5))
    truth = after["performance_seconds"] - stop - gap + resume
    assert np.mean(abs(after["score_seconds"] - truth) < 0.15) > 0.95


def test_long_notes_that_cannot_be_told_apart_fill_the_beam_harmlessly():
    score = midi_bytes([(8 * i, 8 * i + 8, 1, 0, 0, 69, 64) for i in range(20)])
    tone = np.sin(2 * np.pi * 440 / RATE * np.arange(40 * RATE))
    positions = Follower(score).push(tone)
    assert np.isfinite(positions.tolist()).all()
    assert positions["score_seconds"][385] == pytest.approx(5, abs=0.3)


def test_a_long_pause_in_a_humming_room_moves_nothing(rng):
    time = np.arange(30 * RATE) / RATE
    hum = sum(np.sin(2 * np.pi * 50 * partial * time) / partial for partial in (1, 2, 3, 5))
    room = 0.002 * (hum + rng.normal(0, 0.3, len(time)))
    paused = Follower(SCORE).push(np.concatenate([excerpt(0, 4), room]))[600:]
    assert (abs(paused["score_seconds"] - 4) < 0.7).all()
    assert not paused["playing"].any()


@pytest.mark.parametrize("method", ["default", "remas"])
@pytest.mark.parametrize("rate", [RATE, 48000, 8000])
def test_rows_depend_on_neither_blocks_nor_later_audio(rng, method, rate):
    audio = perform(until(1.5), rate=rate)
    whole = Follower(SCORE, rate, method=method).push(audio)
    follower = Follower(SCORE, rate, 2, method=method)
    blocks = np.split(np.column_stack([audio, audio])[:rate], np.sort(rng.integers(0, rate, 200)))
    rows = [row for block in blocks for row in follower.push(block).tolist()]
    assert len(rows) == RATE // 570
    assert rows == whole[: len(rows)].tolist()
    np.testing.assert_allclose(np.diff(whole["performance_seconds"]), 570 / RATE, atol=1 / rate)


@pytest.mark.parametrize("method", ["default", "remas"])
def test_silence_and_playing_past_the_end(method):
    follower = Follower(midi_bytes([(0, 0.1, 1, 0, 0, 60, 64)]), method=method)
    silent = follower.push(np.zeros(RATE // 2))
    assert not silent["score_seconds"].any()
    assert not silent["playing"].any()
    later = follower.push(np.concatenate([excerpt(0, 2), np.zeros(RATE)]))
    assert np.isfinite([*silent.tolist(), *later.tolist()]).all()
    assert later["score_seconds"].max() < 0.11


@pytest.mark.parametrize("method", ["default", "remas"])
@pytest.mark.parametrize("soundfont", [None, SOUNDFONT])
def test_bases(method, soundfont):
    if soundfont and not soundfont.exists():
        pytest.skip("needs the package timgm6mb-soundfont")
    positions = Follower(SCORE, method=method, soundfont=soundfont).push(excerpt(0, 5))
    assert share_on_time(positions, np.unique(until(4.5)["start"]), limit=0.15) >= 0.8
    assert positions["tempo"][-1] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("method", ["default", "remas"])
def test_a_gpu_agrees_with_the_cpu(kind_named, method):
    kind_named("numpy-cuda")
    audio = np.concatenate([excerpt(0, 12), excerpt(5, 15)])
    cpu, gpu = (Follower(SCORE, method=method, device=d).push(audio) for d in ("cpu", "cuda"))
    assert np.mean(abs(cpu["score_seconds"] - gpu["score_seconds"]) < 0.013) >= 0.99
    assert method == "remas" or cpu.tolist() == gpu.tolist()


def accompany(score, audio):
    accompanist = Accompanist(score, "1")
    cues = accompanist.step(Follower(score, solo="1").push(audio))
    return cues, accompanist.notes


@pytest.mark.parametrize("speed", [0.4, 1, 2.5])
def test_the_accompaniment_keeps_time(speed):
    notes = until(10 * speed)
    _, played = accompany(SCORE, perform(notes[notes["track"] == 1], speed))
    written = SCORE.notes[SCORE.notes["track"] == 2][: np.sum(notes["track"] == 2)]
    played = played[: len(written)]
    assert played["pitch"].tolist() == written["pitch"].tolist()
    assert np.mean(abs(played["start"] - written["start"] / speed) < 0.1) >= 0.85
    assert np.median(abs(played["end"] - written["end"] / speed)) < 0.1


def test_the_accompaniment_introduces_waits_and_goes_back():
    notes = NOTES[(NOTES["track"] == 2) | (NOTES["start"] >= 2)]
    solo = perform(notes[notes["track"] == 1])
    audio = np.concatenate([solo[: 9 * RATE], np.zeros(4 * RATE), solo[3 * RATE : 8 * RATE]])
    cues, played = accompany(Score(midi_bytes(notes)), audio)
    introduction = notes["start"][notes["start"] < 1.9]
    np.testing.assert_allclose(played["start"][: len(introduction)], introduction, atol=0.02)
    assert not ((played["end"] > 11) & (played["start"] < 13)).any()
    assert cues["jumped"].any()
    assert cues["score_seconds"][-1] == pytest.approx(8, abs=0.15)


@pytest.mark.parametrize("rest", [4, 16])
def test_the_accompanist_plays_through_a_written_rest(rest):
    pitches = np.random.default_rng(1).integers(60, 84, 20)
    starts = np.arange(20) / 2 + rest * (np.arange(20) >= 12)
    solo = [(t, t + 0.5, 1, 0, 0, int(p), 80) for t, p in zip(starts, pitches, strict=True)]
    others = [(i / 2, i / 2 + 0.4, 2, 1, 0, 36 + i % 12, 80) for i in range(20 + 2 * rest)]
    audio = np.random.default_rng(2).normal(0, 1e-4, (rest + 11) * RATE)
    time = np.arange(RATE // 2) / RATE
    envelope = 0.1 * np.minimum(1, 100 * time) * np.exp(-time) * np.minimum(1, 50 * time[::-1])
    for start, pitch in zip(starts, pitches, strict=True):
        phase = 2 * np.pi * 440 * 2 ** ((pitch - 69) / 12) * time
        tone = sum(np.sin(harmonic * phase) / harmonic for harmonic in (1, 2, 3))
        audio[int(start * RATE) :][: len(time)] += envelope * tone
    score = Score(midi_bytes(solo + others))
    accompanist = Accompanist(score, solo="1")
    accompanist.step(Follower(score, RATE, solo="1").push(audio))
    np.testing.assert_allclose(accompanist.notes["start"], [n[0] for n in others], atol=0.4)
