/* The 64-bit keys by which a group is ordered, of three kinds:
 * - the eight bytes from the group's depth on;
 * - where a rotation parts from the group's pivot, to which side, and its next few bytes, as in
 *   offset-value coding (Conner, 1977), so that one round passes over a long repeat;
 * - the ranks of the strings that start one, two and three steps later (Manber and Myers, 1993). */
#ifndef LWI_TEXT_KEYS_CUH
#define LWI_TEXT_KEYS_CUH

#include "text/groups.cuh"

/* A string to be given a key. */
struct key_source {
    int64_t position;
    uint32_t depth;
    int64_t pivot_slot;
};

struct key_shared {
    uint64_t keys[suffix_tuning::tile];
    uint16_t
        items[suffix_tuning::tile]; /* those that a thread left to a warp, until keys are set */
    uint32_t far_count;
};

/* `distance` is at most the block's length. A suffix may go past the end. */
LWI_DEVICE int64_t advance(const suffix_sort &sort, const text_block &block, int64_t position,
                           int64_t distance) {
    position += distance;
    return sort.rotates && position >= block.length ? position - block.length : position;
}

/* A word holds eight bytes of a string with the first at the top. */

LWI_DEVICE bool is_inner(const text_block &block, int64_t position) {
    return position >= KEY_BYTES && position + 2 * KEY_BYTES <= block.length;
}

LWI_DEVICE uint64_t inner_word(const uint8_t *bytes) {
    const auto skew = unsigned(reinterpret_cast<uintptr_t>(bytes) % KEY_BYTES);
    const auto *aligned = reinterpret_cast<const uint2 *>(bytes - skew);
    const uint2 first = __ldg(aligned);
    const uint2 second = __ldg(aligned + 1);
    const bool late = skew >= 4;
    const uint32_t middle = late ? second.x : first.y;
    const unsigned reversed = 0x0123 + 0x1111 * (skew % 4);
    return uint64_t(__byte_perm(late ? first.y : first.x, middle, reversed)) << 32 |
           __byte_perm(middle, late ? second.y : second.x, reversed);
}

/* A suffix is followed by zeros. */
LWI_DEVICE uint64_t word_at(const suffix_sort &sort, const text_block &block, int64_t position) {
    const uint8_t *text = sort.text + block.offset;
    if (is_inner(block, position)) {
        return inner_word(text + position);
    }
    uint64_t word = 0;
#pragma unroll 1
    for (int i = 0; i < KEY_BYTES; i++) {
        word = word << 8 | (position < block.length ? text[position] : 0);
        position = advance(sort, block, position, 1);
    }
    return word;
}

LWI_DEVICE uint32_t common_bytes(uint64_t word, uint64_t other) {
    return uint32_t(__clzll(int64_t(word ^ other))) / 8;
}

/* How far from its depth a group is compared with its pivot. */
LWI_DEVICE uint32_t reach_of(const text_block &block, uint32_t depth) {
    return uint32_t(
        lwi_min(block.length - depth,
                lwi_max(suffix_tuning::least_reach, int64_t(depth) * suffix_tuning::reach_factor)));
}

/* The most bytes that a group's next round may compare. */
LWI_DEVICE uint64_t cost_of(const text_block &block, int64_t length, uint32_t depth) {
    return depth > suffix_tuning::most_depth ? budget_of(block) + 1
                                             : uint64_t(length) * reach_of(block, depth);
}

/* A pivot key starts with the bytes shared, inverted above the pivot: in one byte, or in the four
 * after FAR_PARTING. A rotation that is equal as far as the reach lies between the two sides. */
enum : uint32_t { FAR_PARTING = 127, NEAR_TAIL_BYTES = 7, FAR_TAIL_BYTES = 3 };
constexpr uint64_t LIKE_PIVOT = uint64_t(1) << 63;

/* `word` is the rotation's, from where it parts. */
LWI_DEVICE uint64_t pivot_key(uint32_t parting, bool above, uint64_t word) {
    const uint64_t flip = above ? UINT64_MAX : 0;
    const bool near = parting < FAR_PARTING;
    const uint64_t code = near ? parting : uint64_t(FAR_PARTING) << 32 | parting;
    const int tail_bits = 8 * int(near ? NEAR_TAIL_BYTES : FAR_TAIL_BYTES);
    return (code ^ flip) << tail_bits | word >> (64 - tail_bits);
}

LWI_DEVICE uint32_t parting_of(uint64_t key, uint32_t reach) {
    const uint64_t below = key >= LIKE_PIVOT ? ~key : key;
    const auto near = uint32_t(below >> 8 * NEAR_TAIL_BYTES);
    return min(reach, near < FAR_PARTING ? near : uint32_t(below >> 8 * FAR_TAIL_BYTES));
}

/* The depth of the strings whose text keys lie from `low` to `high`. */
LWI_DEVICE uint32_t depth_between(const text_block &block, uint32_t depth, bool may_pivot,
                                  uint64_t low, uint64_t high) {
    uint32_t gain = common_bytes(low, high);
    if (may_pivot && depth >= KEY_BYTES) {
        const uint32_t reach = reach_of(block, depth);
        gain = min(parting_of(low, reach), parting_of(high, reach));
        if (low == high && gain < reach) {
            gain += gain < FAR_PARTING ? NEAR_TAIL_BYTES : FAR_TAIL_BYTES;
        }
    }
    return uint32_t(lwi_min(block.length, int64_t(depth) + gain));
}

/* A rotation and its pivot, from their group's depth on. */
struct comparison {
    int64_t own;
    int64_t pivot;
    uint32_t reach;
};

LWI_DEVICE comparison comparison_of(const suffix_sort &sort, const text_block &block,
                                    const key_source &source) {
    const int64_t pivot = load_index(sort, sort.order, source.pivot_slot);
    return {advance(sort, block, source.position, source.depth),
            advance(sort, block, pivot, source.depth),
            source.position == pivot ? 0 : reach_of(block, source.depth)};
}

/* Where the two part in the word at `offset`, or UINT32_MAX, and to which side. */
struct word_parting {
    uint32_t offset;
    bool above;
};

LWI_DEVICE word_parting compare_words(const suffix_sort &sort, const text_block &block,
                                      const comparison &pair, uint32_t offset) {
    const uint64_t own = word_at(sort, block, advance(sort, block, pair.own, offset));
    const uint64_t pivot = word_at(sort, block, advance(sort, block, pair.pivot, offset));
    return {own == pivot ? UINT32_MAX : offset + common_bytes(own, pivot), own > pivot};
}

LWI_DEVICE uint64_t key_of_parting(const suffix_sort &sort, const text_block &block,
                                   const comparison &pair, word_parting parting) {
    if (parting.offset >= pair.reach) {
        return LIKE_PIVOT;
    }
    return pivot_key(parting.offset, parting.above,
                     word_at(sort, block, advance(sort, block, pair.own, parting.offset)));
}

LWI_DEVICE void compare_near(const suffix_sort &sort, const text_block &block,
                             const comparison &pair, int item, key_shared &shared) {
    const uint32_t end = min(pair.reach, uint32_t(suffix_tuning::thread_reach));
    word_parting parting = {UINT32_MAX, false};
#pragma unroll 1
    for (uint32_t offset = 0; offset < end && parting.offset == UINT32_MAX; offset += KEY_BYTES) {
        parting = compare_words(sort, block, pair, offset);
    }
    if (parting.offset == UINT32_MAX && end < pair.reach) {
        shared.items[atomicAdd(&shared.far_count, 1U)] = uint16_t(item);
    } else {
        shared.keys[item] = key_of_parting(sort, block, pair, parting);
    }
}

/* A whole warp calls this. */
LWI_DEVICE uint64_t compare_far(const suffix_sort &sort, const text_block &block,
                                const comparison &pair) {
    constexpr uint32_t row_bytes = LWI_WARP * KEY_BYTES;
#pragma unroll 1
    for (uint32_t first = suffix_tuning::thread_reach; first < pair.reach;
         first += suffix_tuning::warp_words * row_bytes) {
        uint32_t found = UINT32_MAX; /* twice the offset, plus the side */
#pragma unroll
        for (int row = 0; row < suffix_tuning::warp_words; row++) {
            const uint32_t offset =
                min(first + row * row_bytes + lwi_lane() * KEY_BYTES, pair.reach);
            const word_parting parting = compare_words(sort, block, pair, offset);
            if (parting.offset != UINT32_MAX) {
                found = min(found, 2 * parting.offset + (parting.above ? 1 : 0));
            }
        }
        found = __reduce_min_sync(LWI_ALL_LANES, found);
        if (found != UINT32_MAX) {
            return key_of_parting(sort, block, pair, {found / 2, found % 2 != 0});
        }
    }
    return LIKE_PIVOT;
}

template <typename Source>
LWI_DEVICE void find_text_keys(const suffix_sort &sort, const text_block &block, bool may_pivot,
                               int count, const Source &source_of, key_shared &shared) {
    if (threadIdx.x == 0) {
        shared.far_count = 0;
    }
    /* The plain keys come first, with no branch between their loads. */
    int64_t starts[suffix_tuning::rows];
    unsigned slow_rows = 0;
#pragma unroll
    for (int row = 0; row < suffix_tuning::rows; row++) {
        const key_source source = source_of(min(row_item(row), count - 1));
        starts[row] = source.position + source.depth;
        const bool plain =
            is_inner(block, starts[row]) && !(may_pivot && source.depth >= KEY_BYTES);
        slow_rows |= (row_item(row) < count && !plain ? 1U : 0U) << row;
        starts[row] = plain ? starts[row] : KEY_BYTES;
    }
    if (is_inner(block, KEY_BYTES)) {
#pragma unroll
        for (int row = 0; row < suffix_tuning::rows; row++) {
            shared.keys[row_item(row)] = inner_word(sort.text + block.offset + starts[row]);
        }
    }
    __syncthreads();
#pragma unroll 1
    for (; slow_rows != 0; slow_rows &= slow_rows - 1) {
        const int item = row_item(__ffs(int(slow_rows)) - 1);
        const key_source source = source_of(item);
        if (may_pivot && source.depth >= KEY_BYTES) {
            compare_near(sort, block, comparison_of(sort, block, source), item, shared);
        } else {
            shared.keys[item] =
                word_at(sort, block, advance(sort, block, source.position, source.depth));
        }
    }
    __syncthreads();
#pragma unroll 1
    for (uint32_t i = lwi_warp(); i < shared.far_count; i += suffix_tuning::threads / LWI_WARP) {
        const int item = shared.items[i];
        const uint64_t key = compare_far(sort, block, comparison_of(sort, block, source_of(item)));
        if (lwi_lane() == 0) {
            shared.keys[item] = key;
        }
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
        later = advance(sort, block, later, step);
        const bool used = i < sort.ranks_per_key;
        const int64_t rank = used && later < block.length
                                 ? lowest_rank + load_index(sort, sort.ranks, block.start + later)
                                 : block.length - 1 - position;
        key = used ? key << sort.rank_bits | uint64_t(rank) : key;
    }
    return key;
}

/* Sets the keys of items 0..count of a tile, which source_of(item) describes. Synchronises last. */
template <typename Source>
LWI_DEVICE void find_keys(const suffix_sort &sort, const text_block &block, bool may_pivot,
                          int count, const Source &source_of, key_shared &shared) {
    if (sort.step == 0) {
        find_text_keys(sort, block, may_pivot, count, source_of, shared);
    } else {
#pragma unroll 4
        for (int row = 0; row < suffix_tuning::rows; row++) {
            const int64_t position = source_of(min(row_item(row), count - 1)).position;
            shared.keys[row_item(row)] = rank_key(sort, block, position);
        }
    }
    __syncthreads();
}

#endif
