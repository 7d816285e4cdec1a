"""ReMAS and its stages against the method's definition, written out plainly."""

import sys
from pathlib import Path

import numpy as np
import pytest

import lanewise as lw
from lanewise.follow import Follower, midi_bytes

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
from music import compose, perform

HOP, FRAME, FFT, RATE = 570, 5700, 16384, 44100


def divergences(x, bases, beta):
    x, s = np.maximum(x.astype(float), 1e-12)[..., None, :], bases.astype(float)
    y = s * ((x * s ** (beta - 1)).sum(-1) / (s**beta).sum(-1))[..., None]
    if beta == 0:
        return (x / y - np.log(x / y) - 1).sum(-1)
    if beta == 1:
        return (x * np.log(x / y) - x + y).sum(-1)
    return (x**beta + (beta - 1) * y**beta - beta * x * y ** (beta - 1)).sum(-1) / (beta**2 - beta)


def next_row(rows, costs):
    def moved(row, by):
        return np.concatenate([np.full(by, np.inf), row])[: len(row)]

    if not rows:
        return np.where(np.arange(len(costs)) == 0, 0, np.inf)
    ways = [moved(rows[-1], k) + costs for k in (1, 2, 3, 4)]
    ways += [moved(rows[-k], 1) + k * costs for k in (2, 3, 4) if k <= len(rows)]
    return np.min(ways, axis=0)


def unit_length(x):
    return x / (np.linalg.norm(x) or 1)


def bands_of(frame):
    window = np.hanning(FRAME + 1)[:-1]
    power = abs(np.fft.rfft(frame * window, FFT)) ** 2
    edges = 440 * 2 ** ((np.arange(24, 139) - 69.5) / 12) * FFT / RATE
    lows = np.ceil(edges[:-1]).astype(int)
    highs = np.minimum(FFT // 2, np.maximum(lows, edges[1:].astype(int)))
    sums = [power[low : high + 1].sum() for low, high in zip(lows, highs, strict=True)]
    return unit_length(np.maximum(np.sqrt(sums), 1e-12))


def units_of(notes):
    starts, ends = (np.floor(notes[key] * RATE / HOP + 0.5) for key in ("start", "end"))
    chords = [
        frozenset(notes["pitch"][(starts <= j) & (j < ends)]) for j in range(int(ends.max()) + 1)
    ]
    distinct = list(dict.fromkeys([frozenset(), *chords]))
    bases = np.zeros((len(distinct), 114))
    for basis, chord in zip(bases, distinct, strict=True):
        for pitch in chord:
            for partial in range(1, 13):
                basis[round(int(pitch) + 12 * np.log2(partial)) - 24] += 1 / partial
        basis[:] = unit_length(unit_length(basis) + 0.005)
    return np.array([distinct.index(chord) for chord in chords]), bases


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize(
    ("dtype", "beta"),
    [("float32", 1.5), ("float64", 1.5), ("float64", 0), ("float32", 1), ("float64", 0.4)],
)
def test_every_stage_of_the_chain(kind_named, rng, device, dtype, beta):
    kind_named(f"numpy-{device}")
    notes = compose(2.5)
    units, bases = units_of(notes)
    played = perform(notes, 1.2)
    played += rng.normal(0, 1e-4, len(played))
    gap = np.zeros(16 * HOP)
    audio = np.concatenate([gap[:2000], played[:30000], gap, played[30000:55000]]).astype("f4")
    padded = np.concatenate([np.zeros(FRAME - HOP), audio])
    follower = Follower(midi_bytes(notes), method="remas", beta=beta, dtype=dtype, device=device)
    error = 2e-4 if dtype == "float32" else 1e-9
    rows, silence, skipped = [], 0.75, 0
    for first in range(0, len(audio) - HOP, HOP):
        [position] = follower.push(audio[first : first + HOP])
        x = bands_of(padded[first : first + FRAME])
        np.testing.assert_allclose(follower.inspect("bands"), x, atol=error / 100)
        d = divergences(x, bases, beta)
        np.testing.assert_allclose(follower.inspect("distortions"), d, error, error)
        costs = 1 - np.exp(-11.5129 * d / np.linalg.norm(d[units]))
        np.testing.assert_allclose(follower.inspect("costs"), costs, atol=error)
        quiet = 1 / (1 + np.exp((1 if rows else 0.9) * d[0] - d[1:].min()))
        sound = (1 - quiet) * max(0.2 * silence, 0.8 * (1 - silence))
        silence = quiet * max(0.8 * silence, 0.2 * (1 - silence))
        silence /= silence + sound
        assert position["confidence"] == pytest.approx(1 - silence, abs=error)
        if silence > 0.5:
            skipped += 1
        else:
            rows.append(next_row(rows, costs[units]))
        if rows:
            paths = follower.inspect("paths")
            np.testing.assert_allclose(paths - paths.min(), rows[-1] - rows[-1].min(), error, error)
            assert round(position["score_seconds"] * RATE / HOP) == paths.argmin()
    assert skipped > 3
    assert len(rows) > 50


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("beta", [0, 1, 1.5, 2, 0.5, -1])
def test_beta_divergence(kind, rng, dtype, beta):
    error = 1e-4 if dtype == "float32" else 1e-11
    for frames, units, bands in [((), 1, 1), ((3,), 700, 114), ((2, 2), 33, 300), ((0,), 4, 5)]:
        spectra = rng.uniform(0.1, 1, (*frames, bands)).astype(dtype)
        bases = rng.uniform(0.1, 1, (units, bands)).astype(dtype)
        found = kind.run(lw.beta_divergence, spectra, bases, beta)
        assert found.dtype == dtype
        np.testing.assert_allclose(found, divergences(spectra, bases, beta), error, error)
    assert np.isfinite(kind.run(lw.beta_divergence, 0 * bases, bases, beta)).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("length", [1, 3, 6, 9000])
def test_dtw_step(writable_kind, rng, dtype, length):
    kind = writable_kind
    state = kind.put(np.full((5, length + 1), np.nan, dtype))
    rows = []
    for step in range(30):
        costs = rng.integers(0, 4, length).astype(dtype)  # exact, and with ties
        position = kind.get(lw.dtw_step(kind.put(costs), state, step, **kind.options))
        origin = rows[-1].min() if rows else 0
        rows.append(next_row(rows, costs))
        assert position == rows[-1].argmin()
        if origin < np.inf:
            expected = np.append(rows[-1], rows[-1].min()) - origin
            np.testing.assert_array_equal(kind.get(state)[step % 5], expected)


ONES = np.ones((2, 3))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: lw.beta_divergence(ONES, ONES, float("nan")), ValueError, "beta"),
        (lambda: lw.beta_divergence(ONES, ONES.T), ValueError, "bases"),
        (lambda: lw.beta_divergence(ONES, ONES[0]), ValueError, "bases"),
        (lambda: lw.beta_divergence(ONES, ONES.astype("f4")), TypeError, "bases"),
        (lambda: lw.beta_divergence(ONES.astype(int), ONES), TypeError, "spectra"),
        (lambda: lw.dtw_step(ONES[0], np.ones((5, 3)), 0), ValueError, "state"),
        (lambda: lw.dtw_step(ONES[0], np.ones((5, 4)), -1), ValueError, "step"),
        (lambda: lw.dtw_step(ONES[0, :0], np.ones((5, 1)), 0), ValueError, "length"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
