"""Suffix arrays and the Burrows-Wheeler transform, against Python's own sorting."""

from itertools import pairwise

import numpy as np
import pytest

import lanewise as lw


def sorted_suffixes(data):
    return sorted(range(len(data)), key=lambda start: data[start:])


def transformed(data):
    rotations = sorted(data[start:] + data[:start] for start in range(len(data)))
    return bytes(rotation[-1] for rotation in rotations), rotations.index(data) if data else 0


@pytest.fixture
def text(rng):
    return rng.choice(np.array([0, 97, 128, 255], np.uint8), 1500)


@pytest.mark.parametrize(("bits", "dtype"), [(None, np.int32), (32, np.int32), (64, np.int64)])
def test_suffix_array(kind, text, bits, dtype):
    suffixes = kind.run(lw.suffix_array, text, index_bits=bits)
    assert suffixes.dtype == dtype
    assert suffixes.tolist() == sorted_suffixes(text.tobytes())


def test_one_block(kind, text):
    last, index = lw.bwt(kind.put(text), **kind.options)
    assert type(index) is int
    assert (kind.get(last).tobytes(), index) == transformed(text.tobytes())
    assert (kind.get(lw.unbwt(last, index, **kind.options)) == text).all()


def test_rows(kind, text):
    rows = text.reshape(3, 2, 250)
    last, indices = kind.run(lw.bwt, rows)
    for place in np.ndindex(3, 2):
        assert (last[place].tobytes(), indices[place]) == transformed(rows[place].tobytes())
    assert (kind.run(lw.unbwt, last, indices) == rows).all()


def test_segments_keep_the_bytes_outside_them(kind, text):
    offsets = np.array([7, 8, 8, 900, 1400])
    last, indices = kind.run(lw.bwt, text, offsets)
    expected = text.copy()
    for block, (begin, end) in enumerate(pairwise(offsets)):
        part, index = transformed(text[begin:end].tobytes())
        expected[begin:end] = list(part)
        assert indices[block] == index
    assert (last == expected).all()
    assert (kind.run(lw.unbwt, last, indices, offsets) == text).all()


@pytest.mark.parametrize("wrap", [bytes, bytearray, memoryview])
@pytest.mark.parametrize("data", [b"", b"a", b"bab", b"abab", b"ba" * 40, b"mississippi"])
def test_bytes_give_bytes(wrap, data):
    last, index = lw.bwt(wrap(data))
    assert type(last) is bytes
    assert (last, index) == transformed(data)
    restored = lw.unbwt(wrap(last), index)
    assert type(restored) is bytes
    assert restored == data
    assert lw.suffix_array(wrap(data)).tolist() == sorted_suffixes(data)


def test_strides_and_outputs(text):
    data = text[::-3]
    out, suffixes = np.empty(len(data), np.uint8), np.empty(len(data), np.int32)
    assert lw.bwt(data, out=out)[0] is out
    assert out.tobytes() == transformed(data.tobytes())[0]
    assert lw.suffix_array(data, out=suffixes) is suffixes
    assert suffixes.tolist() == sorted_suffixes(data.tobytes())
    columns = text.reshape(300, 5).T
    assert (lw.unbwt(*lw.bwt(columns)) == columns).all()


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (TypeError, "data", lambda: lw.suffix_array("text")),
        (TypeError, "data", lambda: lw.bwt("text")),
        (TypeError, "data", lambda: lw.bwt(np.arange(3))),
        (TypeError, "data", lambda: lw.bwt(None)),
        (TypeError, "index", lambda: lw.unbwt(b"bba", None)),
        (ValueError, "index_bits", lambda: lw.suffix_array(b"a", index_bits=16)),
        (ValueError, "index", lambda: lw.unbwt(b"bba", 3)),
        (ValueError, "index", lambda: lw.unbwt(b"bba", -1)),
        (ValueError, "index", lambda: lw.unbwt(b"bba", [0], [0, 1, 3])),
        (ValueError, "index of block 1", lambda: lw.unbwt(b"bba", [0, 2], [0, 1, 3])),
        (ValueError, "offsets", lambda: lw.bwt(b"bab", [0, 4])),
    ],
)
def test_bad_arguments(error, words, call):
    with pytest.raises(error, match=words):
        call()


def test_real_files(real_data):
    for path in sorted((real_data / "text").iterdir()):
        data = path.read_bytes()
        suffixes = lw.suffix_array(data)
        ranks = np.full(len(data) + 1, -1)
        ranks[suffixes] = np.arange(len(data))
        keys = (np.frombuffer(data, np.uint8)[suffixes].astype(np.int64) << 32) + ranks[
            suffixes + 1
        ]
        assert (np.diff(keys) > 0).all(), path.name
        assert lw.unbwt(*lw.bwt(data)) == data, path.name
