/* Two of the three kinds of 64-bit key by which the items of a tile are ordered: the eight bytes
 * from their group's depth on, and the ranks of the strings that start some steps later. */
#ifndef LWI_TEXT_KEYS_CUH
#define LWI_TEXT_KEYS_CUH

#include "text/words.cuh"

struct key_shared {
    uint64_t keys[suffix_tuning::tile];
    alignas(LWI_PACKET_BYTES) uint32_t counters[suffix_tuning::tile + 2];
    uint16_t items[suffix_tuning::tile];
    uint32_t listed; /* of `items` */
};

/* start_of(item) is its position plus its depth. Each thread sets its own rows' keys. */
template <typename Position, typename Start>
LWI_DEVICE void find_plain_keys(const block_text<Position> &text, int count, const Start &start_of,
                                key_shared &shared) {
    /* Words near the block's ends come last, so that no branch lies between the others' loads. */
    Position starts[suffix_tuning::rows];
    unsigned outer_rows = 0;
#pragma unroll
    for (int row = 0; row < suffix_tuning::rows; row++) {
        starts[row] = start_of(min(row_item(row), count - 1));
        if (!is_inner(text, starts[row])) {
            outer_rows |= 1U << row;
            starts[row] = KEY_BYTES;
        }
    }
    if (is_inner(text, Position(KEY_BYTES))) {
#pragma unroll
        for (int row = 0; row < suffix_tuning::rows; row++) {
            shared.keys[row_item(row)] = inner_word(text.bytes + starts[row]);
        }
    }
#pragma unroll 1
    for (; outer_rows != 0; outer_rows &= outer_rows - 1) {
        const int item = row_item(__ffs(int(outer_rows)) - 1);
        shared.keys[item] = word_at(text, start_of(min(item, count - 1)));
    }
}

/* Suffixes that end within the key come below all ranks, the shortest first. */
LWI_DEVICE uint64_t rank_key(const suffix_sort &sort, const text_block &block, int64_t position) {
    const int64_t step = lwi_min(sort.step, block.length);
    const int64_t lowest_rank = sort.rotates ? 0 : block.length;
    uint64_t key = 0;
    int64_t later = position;
#pragma unroll
    for (int i = 0; i < suffix_tuning::most_ranks_per_key; i++) {
        later = wrap(text_of(sort, block), later + step);
        const bool used = i < sort.ranks_per_key;
        const int64_t rank = used && later < block.length
                                 ? lowest_rank + load_index(sort, sort.ranks, block.start + later)
                                 : block.length - 1 - position;
        key = used ? key << sort.rank_bits | uint64_t(rank) : key;
    }
    return key;
}

/* Each thread sets its own rows' keys. */
template <typename Position>
LWI_DEVICE void find_rank_keys(const suffix_sort &sort, const text_block &block, int count,
                               const Position &position_of, key_shared &shared) {
#pragma unroll 4
    for (int row = 0; row < suffix_tuning::rows; row++) {
        shared.keys[row_item(row)] =
            rank_key(sort, block, position_of(min(row_item(row), count - 1)));
    }
}

#endif
