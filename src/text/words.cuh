/* Reading a block's strings by words, which hold eight bytes with the first at the top. */
#ifndef LWI_TEXT_WORDS_CUH
#define LWI_TEXT_WORDS_CUH

#include "text/groups.cuh"

/* Position holds twice the length. */
template <typename Position>
struct block_text {
    const uint8_t *bytes;
    Position length;
    bool rotates;
};

using short_text = block_text<uint32_t>;
using any_text = block_text<int64_t>;

LWI_DEVICE any_text text_of(const suffix_sort &sort, const text_block &block) {
    return {sort.text + block.offset, block.length, sort.rotates};
}

/* For a sort that compares, or a tiny block. */
LWI_DEVICE short_text short_text_of(const suffix_sort &sort, const text_block &block) {
    return {sort.text + block.offset, uint32_t(block.length), true};
}

/* `position` is below twice the length. A suffix's stays past the end. */
template <typename Position>
LWI_DEVICE Position wrap(const block_text<Position> &text, Position position) {
    return text.rotates && position >= text.length ? position - text.length : position;
}

template <typename Position>
LWI_DEVICE uint8_t last_byte(const block_text<Position> &text, Position position) {
    return __ldg(text.bytes + ((position == 0 ? text.length : position) - 1));
}

/* Whether the aligned loads of `bytes` bytes from `position` stay inside the block. */
template <typename Position>
LWI_DEVICE bool is_inner(const block_text<Position> &text, Position position,
                         uint32_t bytes = KEY_BYTES) {
    return position >= KEY_BYTES && position < text.length &&
           text.length - position >= bytes + KEY_BYTES;
}

/* Reads consecutive words, with one aligned load for each after the first. */
struct word_reader {
    const uint2 *next;
    uint2 held;
    unsigned skew;
};

LWI_DEVICE word_reader open_words(const uint8_t *bytes) {
    const auto skew = unsigned(reinterpret_cast<uintptr_t>(bytes) % KEY_BYTES);
    const auto *aligned = reinterpret_cast<const uint2 *>(bytes - skew);
    return {aligned + 1, __ldg(aligned), skew};
}

LWI_DEVICE uint64_t read_word(word_reader &reader) {
    const uint2 first = reader.held;
    const uint2 second = __ldg(reader.next++);
    reader.held = second;
    const bool late = reader.skew >= 4;
    const uint32_t middle = late ? second.x : first.y;
    const unsigned reversed = 0x0123 + 0x1111 * (reader.skew % 4);
    return uint64_t(__byte_perm(late ? first.y : first.x, middle, reversed)) << 32 |
           __byte_perm(middle, late ? second.y : second.x, reversed);
}

LWI_DEVICE uint64_t inner_word(const uint8_t *bytes) {
    word_reader reader = open_words(bytes);
    return read_word(reader);
}

/* Wraps `position` first. A suffix is followed by zeros. */
template <typename Position>
LWI_DEVICE uint64_t word_at(const block_text<Position> &text, Position position) {
    position = wrap(text, position);
    if (is_inner(text, position)) {
        return inner_word(text.bytes + position);
    }
    uint64_t word = 0;
#pragma unroll 1
    for (int i = 0; i < KEY_BYTES; i++) {
        word = word << 8 | (position < text.length ? text.bytes[position] : 0);
        position = wrap(text, Position(position + 1));
    }
    return word;
}

LWI_DEVICE uint32_t common_bytes(uint64_t word, uint64_t other) {
    return uint32_t(__clzll(int64_t(word ^ other))) / 8;
}

#endif
