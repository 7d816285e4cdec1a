"""Score the default method on degraded and on spliced performances.

Pieces are as for follow_accuracy.py. After a splice, a point from 3 to 9 s later is in position if,
0.1 s after it is played, the follower is within 0.3 s of its score time.
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from follow_accuracy import audio_of, shares

from lanewise.follow import Follower, Score

generator = np.random.default_rng(5)


def filtered(samples: Any, response: Any) -> Any:
    length = 1 << (len(samples) + len(response)).bit_length()
    product = np.fft.rfft(samples, length) * np.fft.rfft(response.astype("f4"), length)
    return np.fft.irfft(product)[: len(samples)]


def degraded(samples: Any, rate: int) -> Iterator[tuple[str, Any, int]]:
    """Each condition's name, its samples, and the rate at which to play them."""
    yield "unchanged", samples, rate
    yield "60 dB quieter", samples / 1000, rate
    for tuning in (415, 446):
        yield f"A = {tuning} Hz", samples, round(rate * tuning / 440)
    noise = filtered(generator.standard_normal(len(samples), "f4"), np.arange(1, 2000) ** -0.5)
    yield "pink noise at -10 dB", samples + noise * (samples.std() / noise.std() / 10**0.5), rate
    room = generator.normal(size=2 * rate) * np.logspace(0, -3, 2 * rate)
    room /= np.linalg.norm(room)
    room[0] = 1
    yield "2 s of reverberation", filtered(samples, room), rate


def splices(duration: float) -> Iterator[tuple[str, float, float, float]]:
    """Each splice's name, when the player stops, for how long, and where the player resumes."""
    for _ in range(3):
        span = generator.uniform(5, min(10, duration / 2.5))
        early = generator.uniform(1, min(duration - span - 6, 20))
        yield "pause", early, span, early
        yield "step back", early + span, 0, early
        yield "skip", early, 0, early + span
        yield "start in the middle", 0, 0, generator.uniform(5, duration - 6)


def measure(piece: Path, audio: Path) -> Iterator[tuple[str, list[float]]]:
    score = Score(piece / "score.mid")
    truth = np.loadtxt(piece / "truth.tsv", skiprows=1, usecols=(0, 1))
    channels, rate = soundfile.read(audio, dtype="float32", always_2d=True)
    samples = channels.mean(axis=1)
    for name, changed, new_rate in degraded(samples, rate):
        rows = Follower(score, new_rate).push(changed)
        path = np.column_stack([rows["performance_seconds"], rows["score_seconds"]])
        yield name, shares(truth * [rate / new_rate, 1], path)
    for name, stop, gap, resume in splices(truth[-1, 0]):
        resumed = samples[int(resume * rate) : int((resume + 9.2) * rate)]
        spliced = np.concatenate([samples[: int(stop * rate)], np.zeros(int(gap * rate)), resumed])
        rows = Follower(score, rate).push(spliced)
        played, written = truth[abs(truth[:, 0] - resume - 6) <= 3].T
        latest = np.searchsorted(rows["performance_seconds"], played - resume + stop + gap + 0.1)
        if len(played) > 0:
            yield name, [100 * np.mean(abs(rows["score_seconds"][latest - 1] - written) <= 0.3)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pieces", type=Path, nargs="+")
    parser.add_argument("--soundfont", default="/usr/share/sounds/sf2/FluidR3_GM.sf2")
    parser.add_argument("--renderings", help="a folder that keeps them between runs")
    options = parser.parse_args()
    results = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for piece in options.pieces:
            audio = audio_of(piece, options.soundfont, options.renderings or folder)
            for name, figures in measure(piece, audio):
                results[name].append(figures)
    for name, found in results.items():
        print(f"{name:24}", " / ".join(f"{share:.1f}" for share in np.mean(found, axis=0)))


if __name__ == "__main__":
    main()
