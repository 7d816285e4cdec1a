"""Score `lanewise follow`, and pymatchmaker's methods, on annotated performances.

A piece is a folder with score.mid, performance.* and truth.tsv, whose columns are performance and
score seconds under a header. A performance in MIDI is rendered by fluidsynth. A point's error is
when the follower first reaches its score time, less when it was played.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

TOLERANCES = (0.1, 0.3, 1.0)
HALF_HOP, REACH = 0.0065, 2


def shares(truth: Any, path: Any) -> list[float]:
    errors = []
    for played, position in truth:
        near = path[abs(path[:, 0] - played) < REACH]
        reached = near[near[:, 1] >= max(position - HALF_HOP, 1e-6), 0]
        errors.append(abs(reached[0] - played) if len(reached) else np.inf)
    return [100 * float(np.mean(np.array(errors) <= limit)) for limit in TOLERANCES]


def run_ours(program: str, method: str, score: Path, audio: Path) -> tuple[Any, float]:
    """Return the path, and the CPU seconds of the whole command."""
    command = [program, "follow", "--threads", "1", "--method", method, str(score), str(audio)]
    start = children_seconds()
    rows = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    seconds = children_seconds() - start
    return np.loadtxt(rows.splitlines()[1:], usecols=(0, 1)), seconds


def children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def run_matchmaker(method: str, score: Path, audio: Path) -> tuple[Any, float]:
    """Return the path, and the CPU seconds after the score was prepared."""
    import mido
    from matchmaker import Matchmaker

    peer = Matchmaker(score, audio, method=method, unfold_score=False)
    start = time.process_time()
    beats = list(peer.run(verbose=False))
    seconds = time.process_time() - start
    heard = peer.score_follower.alignment_path[1][: len(beats)]
    midi = mido.MidiFile(score)
    ticks = np.cumsum([message.time for message in midi.merged_track])
    times = np.cumsum([message.time for message in midi])
    reached = np.interp(peer.score_part.inv_beat_map(beats), ticks, times)
    return np.column_stack([heard, reached]), seconds


def audio_of(piece: Path, soundfont: str, folder: str) -> Path:
    [performance] = piece.glob("performance.*")
    if performance.suffix != ".mid":
        return performance
    rendered = Path(folder) / f"{piece.name}.wav"
    if not rendered.exists():
        flags = ["-niq", "-r44100", "-g0.5", "-C0", f"-F{rendered}"]
        subprocess.run(["fluidsynth", *flags, soundfont, performance], check=True)
    return rendered


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pieces", type=Path, nargs="+")
    parser.add_argument("--program", default="build/bin/lanewise")
    parser.add_argument("--soundfont", default="/usr/share/sounds/sf2/FluidR3_GM.sf2")
    parser.add_argument("--renderings", help="a folder that keeps them between runs")
    parser.add_argument(
        "--methods", nargs="+", default=["default", "remas"], help="also pymatchmaker's: arzt ..."
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for method in options.methods:
            results = []
            for piece in options.pieces:
                files = (
                    piece / "score.mid",
                    audio_of(piece, options.soundfont, options.renderings or folder),
                )
                ours = method in ("default", "remas")
                path, seconds = (
                    run_ours(options.program, method, *files)
                    if ours
                    else run_matchmaker(method, *files)
                )
                truth = np.loadtxt(piece / "truth.tsv", skiprows=1, usecols=(0, 1))
                results.append([*shares(truth, path), path[-1, 0] / seconds])
                print(f"{method:9}{piece.name:40}", *(f"{x:6.1f}" for x in results[-1]), flush=True)
            label = "mean % within 0.1, 0.3, 1 s; x real time"
            print(f"{method:9}{label:40}", *(f"{x:6.1f}" for x in np.mean(results, axis=0)))


if __name__ == "__main__":
    main()
