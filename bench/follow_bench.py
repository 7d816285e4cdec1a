"""Time the score follower a hop at a time, against made-up scores of several lengths.

A time is that of one Python call that pushes one hop. The follower must end where the player does.
"""

import argparse
import csv
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from music import compose, perform
from python_bench import median_seconds
from races import NumPy
from tables import COLUMNS

import lanewise as lw
from lanewise.follow import Follower, Score, midi_bytes

HOP, RATE = 570, 44100
SPEED = 1.1


def time_hops(follower: Follower, samples: Any, played: float) -> Any:
    seconds, positions = [], []
    for hop in samples[: len(samples) // HOP * HOP].reshape(-1, HOP):
        start = time.perf_counter()
        position = follower.push(hop)
        seconds.append(time.perf_counter() - start)
        positions.append(position["score_seconds"][0])
    if abs(positions[int(played / SPEED * RATE / HOP)] - played) > 0.5:
        sys.exit("the follower lost the player")
    return np.array(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, nargs="+", default=[10, 180], help="of score")
    parser.add_argument("--seconds", type=int, default=10, help="of performance")
    parser.add_argument("--methods", nargs="+", default=["default", "remas"])
    parser.add_argument("--device", choices=["cpu", "cuda", "all"], default="all")
    parser.add_argument("-t", "--threads", type=int, default=1)
    parser.add_argument("--tsv", type=Path, help="also write the results there")
    options = parser.parse_args()
    lw.set_threads(options.threads)
    hardware = {"cpu": NumPy().hardware()}
    if gpus := lw.info()["gpus"]:
        hardware["cuda"] = gpus[0]["name"]
    devices = list(hardware) if options.device == "all" else [options.device]
    rows: list[list[Any]] = [COLUMNS]
    hop = np.zeros(HOP, np.float32)
    [copy] = median_seconds([lambda: lw.copy(hop)], None)
    print("method  device minutes   notes  ready ms   mean us    99% us  x real time")
    for minutes in options.minutes:
        notes = compose(60 * minutes, beat=0.125)
        score = Score(midi_bytes(notes))
        samples = perform(notes[notes["start"] < options.seconds], SPEED)
        for method, device in [(m, d) for m in options.methods for d in devices]:
            start = time.perf_counter()
            follower = Follower(score, method=method, device=device)
            ready = time.perf_counter() - start
            seconds = time_hops(follower, samples, options.seconds - 1)
            mean, worst = seconds.mean(), np.percentile(seconds, 99)
            print(f"{method:8}{device:6}{minutes:8}{len(notes):8}{ready * 1e3:10.1f}", end="")
            print(f"{mean * 1e6:10.1f}{worst * 1e6:10.1f}{HOP / RATE / mean:13.1f}")
            place = ["python", device, hardware[device], options.threads]
            for name, figure in [("mean", mean), ("99%", worst)]:
                case = f"follow-{method}-hop-{name}"
                rows.append([*place, case, "uniform", len(notes), f"{figure:.4e}", "", "", copy])
    if options.tsv:
        with options.tsv.open("w") as file:
            csv.writer(file, delimiter="\t", lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main()
