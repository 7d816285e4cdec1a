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

/* Sets this thread's keys in a batch of rows. start_of(item) is its position plus its depth. */
template <typename Position, typename Start>
LWI_DEVICE void find_plain_batch(const block_text<Position> &text, int first_row, int count,
                                 const Start &start_of, key_shared &shared) {
    /* Words near the block's ends come last, so that no branch lies between the others' loads. */
    Position starts[suffix_tuning::batch];
    unsigned outer_rows = 0;
#pragma unroll
    for (int i = 0; i < suffix_tuning::batch; i++) {
        starts[i] = start_of(min(row_item(first_row + i), count - 1));
        if (!is_inner(text, starts[i])) {
            outer_rows |= 1U << i;
            starts[i] = KEY_BYTES;
        }
    }
    if (is_inner(text, Position(KEY_BYTES))) {
#pragma unroll
        for (int i = 0; i < suffix_tuning::batch; i++) {
            shared.keys[row_item(first_row + i)] = inner_word(text.bytes + starts[i]);
        }
    }
#pragma unroll 1
    for (; outer_rows != 0; outer_rows &= outer_rows - 1) {
        const int item = row_item(first_row + __ffs(int(outer_rows)) - 1);
        shared.keys[item] = word_at(text, start_of(min(item, count - 1)));
    }
}

template <typename Start>
LWI_DEVICE void find_plain_keys(const any_text &text, int count, const Start &start_of,
                                key_shared &shared) {
#pragma unroll 1
    for (int row = 0; row_item(row) < count; row += suffix_tuning::batch) {
        find_plain_batch(text, row, count, start_of, shared);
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
#pragma unroll 1
    for (int first = 0; row_item(first) < count; first += suffix_tuning::batch) {
#pragma unroll
        for (int i = 0; i < suffix_tuning::batch; i++) {
            const int item = row_item(first + i);
            shared.keys[item] = rank_key(sort, block, position_of(min(item, count - 1)));
        }
    }
}

#endif
