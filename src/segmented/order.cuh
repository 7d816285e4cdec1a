/* The stable order of each group in a tile, for any keys, from a network of 32-bit words.
 *
 * A round sorts words made of a digit of the key and then its slot, so it is stable. One round by
 * the leading digit of the tile's range usually leaves only a few neighbours to swap. If it leaves
 * more, rounds follow for every digit from the lowest up. */
#ifndef LWI_SEGMENTED_ORDER_CUH
#define LWI_SEGMENTED_ORDER_CUH

#include "segmented/tile.cuh"

enum { MOST_SWAPPING_TURNS = 8 };

template <typename Number>
struct order_shared {
    tile_keys<Number> keys; /* their bits, in input order */
    union {
        network_shared network;
        struct {
            Number numbers[2][NETWORK_THREADS];
            uint32_t origins[2][NETWORK_THREADS];
        } ends; /* each thread's first and last */
    };
    Number bounds[2][NETWORK_THREADS / LWI_WARP];
};

template <typename Number>
struct number_range {
    Number low;
    Number high;
};

/* Padding and NaN have the last number. It counts as one step above the others, so that it does not
 * stretch the range. */
template <typename Number>
LWI_DEVICE number_range<Number> find_range(const Number (&numbers)[NETWORK_HELD], Number last,
                                           order_shared<Number> &shared) {
    const Number step = last & (0 - last);
    number_range<Number> range = {last, 0};
#pragma unroll
    for (int i = 0; i < NETWORK_HELD; i++) {
        range.low = min(range.low, numbers[i]);
        range.high = max(range.high, (numbers[i] + step) & last);
    }
    shared.bounds[0][lwi_warp()] = warp_lowest(range.low);
    shared.bounds[1][lwi_warp()] = warp_highest(range.high);
    __syncthreads();
    const int warp = lwi_lane() % (NETWORK_THREADS / LWI_WARP);
    const Number low = warp_lowest(shared.bounds[0][warp]);
    return {low, max(low, warp_highest(shared.bounds[1][warp]))};
}

template <typename Number>
LWI_DEVICE bool swap_if_falling(Number &number, uint32_t &origin, Number &next,
                                uint32_t &next_origin, bool same_group) {
    const bool falls = same_group && next < number;
    const Number earlier = number;
    const uint32_t earlier_origin = origin;
    number = falls ? next : earlier;
    origin = falls ? next_origin : earlier_origin;
    next = falls ? earlier : next;
    next_origin = falls ? earlier_origin : next_origin;
    return falls;
}

/* One turn of odd-even transposition. Returns whether any thread swapped. */
template <typename Number>
LWI_DEVICE bool swap_neighbours(Number (&numbers)[NETWORK_HELD], uint32_t (&origins)[NETWORK_HELD],
                                unsigned group_mask, order_shared<Number> &shared) {
    constexpr int last = NETWORK_HELD - 1;
    auto &ends = shared.ends;
    const unsigned thread = threadIdx.x;
    bool swapped = false;
#pragma unroll
    for (int i = 0; i < last; i += 2) {
        swapped |= swap_if_falling(numbers[i], origins[i], numbers[i + 1], origins[i + 1], true);
    }
    ends.numbers[0][thread] = numbers[0];
    ends.origins[0][thread] = origins[0];
    ends.numbers[1][thread] = numbers[last];
    ends.origins[1][thread] = origins[last];
    __syncthreads();
#pragma unroll
    for (int i = 1; i < last; i += 2) {
        swapped |= swap_if_falling(numbers[i], origins[i], numbers[i + 1], origins[i + 1],
                                   ((i + 1) & group_mask) != 0);
    }
    if ((held_slot(0) & group_mask) != 0 && numbers[0] < ends.numbers[1][thread - 1]) {
        numbers[0] = ends.numbers[1][thread - 1];
        origins[0] = ends.origins[1][thread - 1];
        swapped = true;
    }
    if ((held_slot(last + 1) & group_mask) != 0 && ends.numbers[0][thread + 1] < numbers[last]) {
        numbers[last] = ends.numbers[0][thread + 1];
        origins[last] = ends.origins[0][thread + 1];
    }
    return __syncthreads_or(swapped) != 0;
}

/* Returns whether that was enough. */
template <typename Number>
LWI_DEVICE bool mend_order(Number (&numbers)[NETWORK_HELD], uint32_t (&origins)[NETWORK_HELD],
                           unsigned group_mask, order_shared<Number> &shared) {
    __syncthreads();
#pragma unroll 1
    for (int turn = 0; turn < MOST_SWAPPING_TURNS; turn++) {
        if (!swap_neighbours(numbers, origins, group_mask, shared)) {
            return true;
        }
    }
    return false;
}

/* Sets `origins` to the slots that this thread's come from in one round. */
template <typename Number>
LWI_DEVICE void sort_by_digit(const Number (&numbers)[NETWORK_HELD], number_range<Number> range,
                              int shift, int level, uint32_t (&origins)[NETWORK_HELD],
                              network_shared &shared) {
    const unsigned group_mask = (1U << level) - 1;
    const unsigned first = lwi_opaque(held_slot(0));
#pragma unroll
    for (int i = 0; i < NETWORK_HELD; i++) {
        const auto digit = uint32_t((min(numbers[i], range.high) - range.low) >> shift);
        origins[i] = digit << level | ((first | i) & group_mask);
    }
    sort_words(origins, level, shared);
    const unsigned again = lwi_opaque(first);
#pragma unroll
    for (int i = 0; i < NETWORK_HELD; i++) {
        origins[i] = (origins[i] & group_mask) | ((again | i) & ~group_mask);
    }
}

/* `numbers` are those of this thread's slots, and are destroyed. Synchronises last. */
template <typename Number>
LWI_DEVICE void find_order(const key_format &format, Number (&numbers)[NETWORK_HELD], int level,
                           tile_origins &order, order_shared<Number> &shared) {
    const number_range<Number> range = find_range(numbers, Number(format.order.mask), shared);
    const int digit_bits = 32 - level;
    const int idle_bits = max(__ffsll(int64_t(format.order.mask)) - 1, 0);
    const int range_bits = 64 - __clzll(int64_t(range.high - range.low));
    int shift = max(range_bits - digit_bits, idle_bits);
#pragma unroll 1
    for (bool first = true;; first = false) {
        uint32_t origins[NETWORK_HELD];
        sort_by_digit(numbers, range, shift, level, origins, shared.network);
        if (!first) {
#pragma unroll
            for (int i = 0; i < NETWORK_HELD; i++) {
                origins[i] = order.slots[origins[i]];
            }
            __syncthreads();
        }
        bool done = first ? shift == idle_bits : shift + digit_bits >= range_bits;
        if (!done) {
#pragma unroll
            for (int i = 0; i < NETWORK_HELD; i++) {
                numbers[i] = key_at(shared.keys, origins[i]);
            }
            to_numbers(format, numbers);
            done = first && mend_order(numbers, origins, (1U << level) - 1, shared);
        }
        store_origins(origins, order);
        __syncthreads();
        if (done) {
            return;
        }
        shift = first ? idle_bits : shift + digit_bits;
    }
}

#endif
