/* Keys that say where a rotation parts from its group's pivot, to which side, and what its next few
 * bytes are, as in offset-value coding (Conner, 1977). One round then passes over a long repeat. */
#ifndef LWI_TEXT_PIVOT_KEYS_CUH
#define LWI_TEXT_PIVOT_KEYS_CUH

#include "text/keys.cuh"
#include "text/periods.cuh"

/* A rotation and its group. */
struct group_member {
    uint32_t position;
    uint32_t pivot;
    uint32_t depth;
    uint32_t length;
};

/* A comparison's outcome is the bytes shared beyond the depth, above one of these. Until a rotation
 * is seen to part from the pivot, it is alike as far as the reach. */
constexpr uint32_t BELOW = 0;
constexpr uint32_t ABOVE = 1;
constexpr uint32_t ALIKE = 2;
constexpr uint32_t OVERLAPPING = 3; /* so that being alike shows a period that is worth a vote */
enum { SIDE_BITS = 2, SIDE_MASK = (1 << SIDE_BITS) - 1 };
constexpr uint32_t MOST_REACH = 1 << 29;

/* A key starts with the bytes shared, inverted above the pivot: in one byte, or in the four after
 * FAR_PARTING. Rotations that are alike count as parting below at the reach. */
enum : uint32_t { FAR_PARTING = 127, NEAR_TAIL_BYTES = 7, FAR_TAIL_BYTES = 3 };

LWI_DEVICE uint32_t tail_bytes(uint32_t parting) {
    return parting < FAR_PARTING ? NEAR_TAIL_BYTES : FAR_TAIL_BYTES;
}

LWI_DEVICE uint64_t pivot_key(uint32_t parting, bool above, uint64_t tail) {
    const uint64_t code = parting < FAR_PARTING ? parting : uint64_t(FAR_PARTING) << 32 | parting;
    const uint32_t tail_bits = 8 * tail_bytes(parting);
    return (above ? ~code : code) << tail_bits | tail >> (64 - tail_bits);
}

LWI_DEVICE uint32_t parting_of(uint64_t key) {
    const uint64_t below = key >> 63 != 0 ? ~key : key;
    const auto near = uint32_t(below >> 8 * NEAR_TAIL_BYTES);
    return near < FAR_PARTING ? near : uint32_t(below >> 8 * FAR_TAIL_BYTES);
}

/* The bytes beyond their group's depth that rotations with keys from `low` to `high` share. */
LWI_DEVICE uint32_t pivot_gain(uint64_t low, uint64_t high) {
    const uint32_t parting = min(parting_of(low), parting_of(high));
    return parting + (low == high ? tail_bytes(parting) : 0);
}

/* Far enough to need few rounds, but with the whole group comparing about its block's length, so
 * that a period shows before it has cost much. A large group's pivot is too ordinary to go far. */
LWI_DEVICE uint32_t reach_of(const short_text &text, const group_member &member) {
    const uint32_t depth = min(member.depth, MOST_REACH / suffix_tuning::most_reach_factor);
    const uint32_t share =
        member.length <= suffix_tuning::tile ? text.length >> (31 - __clz(int(member.length))) : 0;
    const uint32_t reach = max(min(share, depth * suffix_tuning::most_reach_factor),
                               depth * suffix_tuning::least_reach_factor);
    /* A few more bytes are not worth a warp. */
    const uint32_t worthwhile = reach <= 2 * suffix_tuning::thread_reach
                                    ? min(reach, uint32_t(suffix_tuning::thread_reach))
                                    : reach;
    return min(max(worthwhile, uint32_t(suffix_tuning::least_reach)), text.length - member.depth);
}

/* Where a rotation and its pivot are at their group's depth. Until its key is known, an item keeps
 * this in the key's place, and its outcome in its counter. */
struct alignas(uint64_t) rotation_pair {
    uint32_t own;
    uint32_t pivot;
};

LWI_DEVICE uint32_t distance_of(rotation_pair pair) {
    return max(pair.own, pair.pivot) - min(pair.own, pair.pivot);
}

LWI_DEVICE void start_comparison(const short_text &text, const group_member &member, int item,
                                 key_shared &shared) {
    const rotation_pair pair = {wrap(text, member.position + member.depth),
                                wrap(text, member.pivot + member.depth)};
    lwi_prefetch(text.bytes + pair.own);
    const uint32_t reach = reach_of(text, member);
    const uint32_t extent = member.depth + reach;
    const bool overlaps = distance_of(pair) - 1 < extent &&
                          uint64_t(extent) * member.length >=
                              min(text.length / 2, uint32_t(suffix_tuning::vote_cost));
    shared.keys[item] = lwi_bit_cast<uint64_t>(pair);
    shared.counters[item] = reach << SIDE_BITS | (overlaps ? OVERLAPPING : ALIKE);
}

/* Lowers an outcome by two words that start `offset` bytes in. */
LWI_DEVICE uint32_t compare_words(uint32_t outcome, uint32_t offset, uint64_t own, uint64_t pivot) {
    const uint32_t parting = offset + common_bytes(own, pivot);
    return own != pivot && parting < outcome >> SIDE_BITS
               ? parting << SIDE_BITS | (own > pivot ? ABOVE : BELOW)
               : outcome;
}

/* One thread compares up to thread_reach bytes. */
LWI_DEVICE uint32_t compare_near(const short_text &text, rotation_pair pair, uint32_t outcome) {
    const uint32_t end = min(outcome >> SIDE_BITS, uint32_t(suffix_tuning::thread_reach));
    uint64_t own = 0;
    uint64_t pivot = 0;
    uint32_t offset = 0;
    if (is_inner(text, pair.own, end + KEY_BYTES) && is_inner(text, pair.pivot, end + KEY_BYTES)) {
        word_reader own_words = open_words(text.bytes + pair.own);
        word_reader pivot_words = open_words(text.bytes + pair.pivot);
#pragma unroll 1
        for (; offset < end && own == pivot; offset += KEY_BYTES) {
            own = read_word(own_words);
            pivot = read_word(pivot_words);
        }
    }
#pragma unroll 1
    for (; offset < end && own == pivot; offset += KEY_BYTES) {
        own = word_at(text, pair.own + offset);
        pivot = word_at(text, pair.pivot + offset);
    }
    return compare_words(outcome, offset - KEY_BYTES, own, pivot);
}

enum { FAR_STEP = suffix_tuning::warp_words * LWI_WARP * KEY_BYTES };

/* A lane's part in comparing FAR_STEP bytes from `first`, which is within the outcome's reach. */
LWI_DEVICE uint32_t compare_step(const short_text &text, rotation_pair pair, uint32_t first,
                                 uint32_t outcome) {
    const uint32_t own = wrap(text, pair.own + first);
    const uint32_t pivot = wrap(text, pair.pivot + first);
    const uint32_t skipped = lwi_lane() * suffix_tuning::warp_words * KEY_BYTES;
    if (is_inner(text, own, FAR_STEP) && is_inner(text, pivot, FAR_STEP)) {
        word_reader own_words = open_words(text.bytes + own + skipped);
        word_reader pivot_words = open_words(text.bytes + pivot + skipped);
#pragma unroll
        for (int i = 0; i < suffix_tuning::warp_words; i++) {
            outcome = compare_words(outcome, first + skipped + i * KEY_BYTES, read_word(own_words),
                                    read_word(pivot_words));
        }
        return outcome;
    }
#pragma unroll 1
    for (int i = 0; i < suffix_tuning::warp_words; i++) {
        const uint32_t offset = min(first + skipped + i * KEY_BYTES, outcome >> SIDE_BITS);
        outcome = compare_words(outcome, offset, word_at(text, pair.own + offset),
                                word_at(text, pair.pivot + offset));
    }
    return outcome;
}

/* Warps finish the comparisons of the listed items, in teams if there are few. Returns whether this
 * warp gave up, because the block is hard. */
LWI_DEVICE bool compare_far(const suffix_sort &sort, const text_block &block, key_shared &shared) {
    const short_text text = short_text_of(sort, block);
    const uint32_t count = shared.listed;
    const uint32_t team = max(suffix_tuning::warps / count, 1U);
    const uint32_t allowance =
        max(uint32_t(suffix_tuning::warp_allowance), text.length / suffix_tuning::warp_share);
    uint32_t cost = 0;
#pragma unroll 1
    for (uint32_t task = lwi_warp(); task < count * team; task += suffix_tuning::warps) {
        const int item = shared.items[task / team];
        const auto pair = lwi_bit_cast<rotation_pair>(shared.keys[item]);
        uint32_t outcome = UINT32_MAX;
#pragma unroll 1
        for (uint32_t first = suffix_tuning::thread_reach + task % team * FAR_STEP;;
             first += team * FAR_STEP) {
            if (lwi_lane() == 0) {
                outcome = min(outcome, atomicMin(&shared.counters[item], outcome));
            }
            outcome = __shfl_sync(LWI_ALL_LANES, outcome, 0);
            if (first >= outcome >> SIDE_BITS) {
                break;
            }
            outcome = __reduce_min_sync(LWI_ALL_LANES, compare_step(text, pair, first, outcome));
            cost += FAR_STEP;
            if (cost % suffix_tuning::warp_credit == 0) {
                const uint64_t due = suffix_tuning::warp_credit *
                                     (cost > allowance ? suffix_tuning::straggler_factor : 1);
                if (__any_sync(LWI_ALL_LANES, lwi_lane() == 0 && charge(sort, block, due)) != 0) {
                    return true;
                }
            }
        }
    }
    return false;
}

/* If a group's pivot goes on with the block's period, the pivot's place is taken by the string that
 * does so for ever. Returns the outcome, or UINT32_MAX if plain comparing is likely to get further.
 */
LWI_DEVICE uint32_t compare_with_period(const suffix_sort &sort, const text_block &block,
                                        uint32_t period, const group_member &member,
                                        rotation_pair pair) {
    if (member.depth < period) {
        return UINT32_MAX;
    }
    const uint32_t stretch = bytes_to_break(sort, block, pair.pivot);
    const bool repeats = member.length >= suffix_tuning::least_periodic_group &&
                         stretch / suffix_tuning::least_periods >= period;
    if (stretch < suffix_tuning::least_reach || (stretch < member.depth && !repeats)) {
        return UINT32_MAX;
    }
    const short_text text = short_text_of(sort, block);
    const uint32_t reach = min(text.length - member.depth, MOST_REACH);
    const uint32_t parting = bytes_to_break(sort, block, pair.own);
    if (parting >= reach) {
        return reach << SIDE_BITS | BELOW;
    }
    const uint32_t position = wrap(text, pair.own + parting);
    const bool above =
        text.bytes[position] > text.bytes[wrap(text, position + text.length - period)];
    return parting << SIDE_BITS | (above ? ABOVE : BELOW);
}

LWI_DEVICE void finish_key(const suffix_sort &sort, const text_block &block, int item,
                           uint32_t outcome, key_shared &shared) {
    const auto pair = lwi_bit_cast<rotation_pair>(shared.keys[item]);
    const uint32_t parting = outcome >> SIDE_BITS;
    if ((outcome & SIDE_MASK) == OVERLAPPING) {
        vote_for_period(sort, block, distance_of(pair));
    }
    shared.keys[item] = pivot_key(parting, (outcome & SIDE_MASK) == ABOVE,
                                  word_at(short_text_of(sort, block), pair.own + parting));
}

/* Sets the keys of the items that member_of(item) describes, or returns false if the block is hard.
 * Synchronises last. */
template <typename Member>
LWI_DEVICE bool find_pivot_keys(const suffix_sort &sort, const text_block &block, int count,
                                const Member &member_of, key_shared &shared) {
    const short_text text = short_text_of(sort, block);
    const uint32_t period = sort.states[block.index].period;
    bool hard = false;
    if (threadIdx.x == 0) {
        shared.listed = 0;
        hard = charge(sort, block,
                      sort.pass > suffix_tuning::most_passes ? budget_of(block) + 1
                                                             : count * suffix_tuning::key_cost);
    }
#pragma unroll 4
    for (int item = int(threadIdx.x); item < count; item += suffix_tuning::threads) {
        start_comparison(text, member_of(item), item, shared);
    }
    __syncthreads();
#pragma unroll 1
    for (int item = int(threadIdx.x); item < count; item += suffix_tuning::threads) {
        const auto pair = lwi_bit_cast<rotation_pair>(shared.keys[item]);
        uint32_t outcome = period != 0
                               ? compare_with_period(sort, block, period, member_of(item), pair)
                               : UINT32_MAX;
        if (outcome == UINT32_MAX) {
            outcome = shared.counters[item];
            if (pair.own != pair.pivot) {
                outcome = compare_near(text, pair, outcome);
                if (outcome >> SIDE_BITS > suffix_tuning::thread_reach) {
                    shared.items[atomicAdd(&shared.listed, 1U)] = uint16_t(item);
                    continue;
                }
            }
        }
        finish_key(sort, block, item, outcome, shared);
    }
    __syncthreads();
    const uint32_t listed = shared.listed;
    if (__syncthreads_or((listed != 0 && compare_far(sort, block, shared)) || hard) != 0) {
        return false;
    }
    for (uint32_t i = threadIdx.x; i < listed; i += suffix_tuning::threads) {
        finish_key(sort, block, shared.items[i], shared.counters[shared.items[i]], shared);
    }
    __syncthreads();
    return true;
}

#endif
