"""Move-to-front and Huffman coding."""

import heapq

import numpy as np
import pytest

import lanewise as lw

BLOCK = 4096


def skewed(rng, count):
    return (rng.geometric(0.1, count) % 256).astype(np.uint8)


def test_move_to_front(kind, rng):
    data = skewed(rng, 5000)
    order, expected = list(range(256)), []
    for byte in data.tolist():
        expected.append(order.index(byte))
        order.insert(0, order.pop(expected[-1]))
    places = kind.run(lw.mtf, data)
    assert (places.dtype, places.tolist()) == (np.uint8, expected)
    assert kind.run(lw.unmtf, places).tolist() == data.tolist()


def test_move_to_front_takes_bytes_and_works_in_place():
    places = lw.mtf(bytes(range(255, -1, -1)))
    assert places.tolist() == [255] * 256
    assert lw.unmtf(places, out=places) is places
    assert places.tolist() == list(range(255, -1, -1))
    assert lw.mtf(b"").size == 0
    with pytest.raises(TypeError, match="data: must be bytes"):
        lw.mtf(np.arange(3))


def test_a_table_is_as_good_as_huffmans(kind, rng):
    counts = np.bincount(skewed(rng, 50_000), minlength=256)
    heap, best = sorted(counts[counts > 0].tolist()), 0
    while len(heap) > 1:
        merged = heapq.heappop(heap) + heapq.heappop(heap)
        best += merged
        heapq.heappush(heap, merged)
    lengths, _ = kind.run(lw.huffman_table, counts, 32)
    assert lengths @ counts == best
    assert kind.run(lw.huffman_table, counts, max_length=9)[0].max() == 9 < lengths.max()


@pytest.mark.parametrize("count", [0, 1, BLOCK, 3 * BLOCK + 5])
def test_blocks_decode_together_and_alone(kind, rng, count):
    data = skewed(rng, count)
    lengths, codes = lw.huffman_table(lw.bincount(data, 256))
    words, offsets = kind.run(lw.huffman_encode, data, lengths, codes)
    assert (words.dtype, offsets[-1]) == (np.uint32, len(words))
    assert kind.run(lw.huffman_decode, words, offsets, count, lengths).tolist() == data.tolist()
    for block in range(len(offsets) - 1):
        part = data[block * BLOCK :][:BLOCK]
        found = kind.run(lw.huffman_decode, words, offsets[block : block + 2], len(part), lengths)
        assert found.tolist() == part.tolist()


def test_a_table_of_the_callers_own():
    lengths, codes = [0] * 256, [0] * 256
    lengths[97:100], codes[97:100] = [1, 2, 3], [0b1, 0b01, 0b000]
    words, offsets = lw.huffman_encode(b"abca", lengths, codes)
    assert (words.tolist(), offsets.tolist()) == ([1, 0b1010001 << 25], [0, 2])
    assert lw.huffman_decode(words.tolist(), [0, 2], 4, lengths, codes).tobytes() == b"abca"
    with pytest.raises(ValueError, match="position 1 has no code"):
        lw.huffman_encode(b"ad", lengths, codes)
    with pytest.raises(ValueError, match="block 0 is damaged"):
        lw.huffman_decode([1, 0b001 << 29], offsets, 1, lengths, codes)
    with pytest.raises(ValueError, match="offsets"):
        lw.huffman_decode(words, offsets, BLOCK + 1, lengths, codes)
    with pytest.raises(ValueError, match="prefix"):
        lw.huffman_encode(b"a", lengths, [0] * 256)
    with pytest.raises(ValueError, match=r"lengths: .* outside uint8"):
        lw.huffman_encode(b"a", [264] * 256)
    with pytest.raises(ValueError, match="lengths"):
        lw.huffman_encode(b"a", [8] * 255)
