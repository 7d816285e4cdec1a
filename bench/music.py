"""Made-up scores and performances, for the score follower's benchmark and tests."""

import numpy as np
from numpy.typing import NDArray

from lanewise.follow import NOTE

Notes = NDArray[np.void]
SCALE = np.array([pitch for pitch in range(128) if pitch % 12 in (0, 2, 4, 5, 7, 9, 11)])


def compose(seconds: float, seed: int = 1, beat: float = 0.25) -> Notes:
    """A melody on track 1, over chords on track 2 that come with every second note."""
    generator = np.random.default_rng(seed)
    lengths = generator.choice([0.5, 1, 1, 2], int(2 * seconds / beat)) * beat
    times = np.concatenate([[0], np.cumsum(lengths)])
    times = times[times <= seconds]
    voices = []
    for track, every, lowest, highest in [(1, 1, 37, 50), (2, 2, 31, 37), (2, 2, 24, 31)]:
        changes = times[::every]
        voice = np.zeros(len(changes) - 1, NOTE)
        voice["start"], voice["end"] = changes[:-1], changes[1:]
        voice["track"], voice["channel"], voice["velocity"] = track, track - 1, 80
        voice["pitch"] = SCALE[generator.integers(lowest, highest, len(voice))]
        voices.append(voice)
    notes = np.concatenate(voices, dtype=NOTE)
    return notes[np.argsort(notes["start"], kind="stable")]


def perform(
    notes: Notes, speed: float = 1, rate: int = 44100, tuning: float = 440
) -> NDArray[np.float32]:
    """Struck notes with uneven partials, which are not the ones that the follower assumes."""
    samples = np.zeros(int((notes["end"].max() / speed + 0.5) * rate), np.float32)
    tones: dict[tuple[int, int], NDArray[np.float32]] = {}
    for start, end, pitch in notes[["start", "end", "pitch"]].tolist():
        length = int((end - start) / speed * rate)
        if (pitch, length) not in tones:
            time = np.arange(length, dtype=np.float32) / rate
            frequency = tuning * 2 ** ((pitch - 69) / 12)
            partials = [(1, 1), (2, 0.3), (3, 0.5), (5, 0.15)]
            wave = sum(level * np.sin(2 * np.pi * frequency * n * time) for n, level in partials)
            edges = np.minimum(1, 200 * np.minimum(time, time[::-1]))
            tones[pitch, length] = 0.1 * wave * edges * np.exp(-2 * time)
        first = int(start / speed * rate)
        samples[first : first + length] += tones[pitch, length]
    return samples
