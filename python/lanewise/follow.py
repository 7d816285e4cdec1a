"""Score following: where in a MIDI score a player is, from the audio heard so far."""

import os
import re
import threading
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from lanewise import _native

__all__ = ["CUE", "NOTE", "POSITION", "Accompanist", "Follower", "Score", "midi_bytes"]


def _struct(**fields: str) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


NOTE = _struct(
    start="f8", end="f8", track="i4", channel="u1", program="u1", pitch="u1", velocity="u1"
)
POSITION = _struct(
    performance_seconds="f8",
    score_seconds="f8",
    bar="i8",
    beat="f8",
    tempo="f8",
    confidence="f8",
    tuning="f8",
    playing="?",
)
CUE = _struct(score_seconds="f8", speed="f8", playing="?", jumped="?")


def _choose(name: str, value: str, choices: tuple[str, ...]) -> int:
    if value not in choices:
        raise ValueError(f"{name}: must be one of {choices}, not {value!r}")
    return choices.index(value)


def _records(name: str, values: ArrayLike, dtype: np.dtype[np.void]) -> NDArray[np.void]:
    if isinstance(values, np.ndarray) and values.dtype.names != dtype.names:
        raise TypeError(f"{name}: must have the fields {dtype.names}")
    return np.require(values, dtype, ["C", "A"])


class Score:
    """A MIDI file of type 0 or 1, given by its path or as bytes."""

    def __init__(self, source: str | os.PathLike[str] | bytes) -> None:
        data = source if isinstance(source, bytes) else Path(source).read_bytes()
        self._handle = _native._parse_score(data)

    @property
    def notes(self) -> NDArray[np.void]:
        """A copy of the notes, as NOTE records in order of their starts."""
        return np.frombuffer(_native._score_notes(self._handle), NOTE)

    def locate(self, seconds: float) -> tuple[int, float]:
        """Return the bar and the beat at a time, both from 1."""
        return _native._locate(self._handle, seconds)


def _score(score: Score | str | os.PathLike[str] | bytes) -> object:
    return (score if isinstance(score, Score) else Score(score))._handle


def midi_bytes(notes: ArrayLike) -> bytes:
    """Return a MIDI file of NOTE records, or of a list of tuples of their fields."""
    return _native._write_midi(_records("notes", notes, NOTE))


class Follower:
    """Follows one performance of a score.

    `solo` lists the player's tracks by number or name, with commas. `beta` and `dtype` belong to
    the method 'remas'. `device` is 'cpu', 'cuda' or 'cuda:N'.
    """

    def __init__(
        self,
        score: Score | str | os.PathLike[str] | bytes,
        sample_rate: int = 44100,
        channels: int = 1,
        *,
        method: Literal["default", "remas"] = "default",
        solo: str | None = None,
        soundfont: str | os.PathLike[str] | None = None,
        beta: float = 1.5,
        dtype: DTypeLike = np.float32,
        device: str = "cpu",
    ) -> None:
        named = re.fullmatch(r"cpu|cuda(?::(\d{1,4}))?", str(device))
        if named is None:
            raise ValueError(f"device: must be 'cpu', 'cuda' or 'cuda:N', not {device!r}")
        self._channels = channels
        self._dtype = np.dtype(dtype)
        self._lock = threading.Lock()
        self._handle = _native._create_follower(
            _score(score),
            _choose("method", method, ("default", "remas")),
            sample_rate,
            channels,
            solo,
            None if soundfont is None else os.fspath(soundfont),
            beta,
            _choose("dtype", str(self._dtype), ("float32", "float64")),
            -1 if named[0] == "cpu" else int(named[1] or 0),
            _native.get_threads(),
        )

    def push(self, samples: ArrayLike) -> NDArray[np.void]:
        """Hear any number of frames, and return a POSITION record for each hop that they end.

        The shape is (frames, channels), or (frames,) for one channel. The level does not matter.
        """
        given = np.asarray(samples)
        if given.dtype.kind not in "fi":
            raise TypeError(f"samples: must be floats or signed integers, not {given.dtype}")
        if given.shape[1:] != (self._channels,) and (given.ndim, self._channels) != (1, 1):
            raise ValueError(f"samples: has shape {given.shape}, not (frames, {self._channels})")
        floats = np.require(given, np.float32, ["C", "A"])
        with self._lock:
            return np.frombuffer(_native._push(self._handle, floats), POSITION)

    def inspect(
        self, stage: Literal["bands", "distortions", "costs", "paths"]
    ) -> NDArray[np.floating]:
        """Return what the method 'remas' computed for the latest hop."""
        number = _choose("stage", stage, ("bands", "distortions", "costs", "paths"))
        with self._lock:
            return np.frombuffer(_native._inspect(self._handle, number), self._dtype)


class Accompanist:
    """Plays the tracks that `solo` does not name, in time with a follower's positions."""

    def __init__(
        self, score: Score | str | os.PathLike[str] | bytes, solo: str | None = None
    ) -> None:
        self._handle = _native._create_accompanist(_score(score), solo)

    def step(self, positions: ArrayLike) -> NDArray[np.void]:
        """Play up to the last of some POSITION records, and return a CUE record for each."""
        cues = _native._accompany(self._handle, _records("positions", positions, POSITION))
        return np.frombuffer(cues, CUE)

    @property
    def notes(self) -> NDArray[np.void]:
        """A copy of the notes played so far, in the performance's time."""
        return np.frombuffer(_native._played_notes(self._handle), NOTE)
