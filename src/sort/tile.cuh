/* What the sample sort's blocks have in common: their shape, scans, and linear scales. */
#ifndef LWI_SORT_TILE_CUH
#define LWI_SORT_TILE_CUH

#include "cuda/ptx.cuh"
#include "sort/any_key.cuh"

enum { TILE_THREADS = 512, TILE_WARPS = TILE_THREADS / LWI_WARP, TILE_RESIDENT = 2 };
enum { LINE_BYTES = 128 };

template <typename Number>
constexpr int NUMBER_BITS = 8 * sizeof(Number);

/* These kernels loop over tiles at the limit of their registers. If the compiler could see that
 * these do not change, it would work out all that depends on them before the loop, and spill it. */
LWI_DEVICE uint32_t own_thread() {
    const uint32_t thread = lwi_opaque(threadIdx.x);
    __builtin_assume(thread < TILE_THREADS);
    return thread;
}

LWI_DEVICE int own_lane() {
    return int(own_thread() % LWI_WARP);
}

LWI_DEVICE int own_warp() {
    return int(own_thread() / LWI_WARP);
}

using warp_words = uint32_t[TILE_WARPS];

/* Combines what each warp has left in `words`. */
LWI_DEVICE uint32_t sum_of_warps(const warp_words &words) {
    return lwi_sum_before(words, TILE_WARPS);
}

LWI_DEVICE void leave_most(uint32_t own, warp_words &words) {
    const uint32_t most = __reduce_max_sync(LWI_ALL_LANES, own);
    if (own_lane() == 0) {
        words[own_warp()] = most;
    }
}

LWI_DEVICE uint32_t most_of_warps(const warp_words &words) {
    return __reduce_max_sync(LWI_ALL_LANES, words[own_thread() % TILE_WARPS]);
}

/* The sum over earlier lanes. Leaves the warp's sum in `totals`. */
LWI_DEVICE uint32_t sum_earlier_lanes(uint32_t own, warp_words &totals) {
    const uint32_t end = lwi_warp_scan<LW_SUM>(own, own_lane());
    if (own_lane() == LWI_WARP - 1) {
        totals[own_warp()] = end;
    }
    return end - own;
}

/* Synchronise before writing `totals` again. */
LWI_DEVICE uint32_t sum_earlier_threads(uint32_t own, warp_words &totals) {
    const uint32_t in_warp = sum_earlier_lanes(own, totals);
    __syncthreads();
    return in_warp + lwi_sum_before(totals, own_warp());
}

template <int Bytes>
LWI_DEVICE void clear_shared(void *memory) {
    constexpr int packets = Bytes / LWI_PACKET_BYTES;
    const int thread = int(own_thread());
#pragma unroll
    for (int first = 0; first < packets; first += TILE_THREADS) {
        if (first + TILE_THREADS <= packets || first + thread < packets) {
            static_cast<uint4 *>(memory)[first + thread] = uint4{};
        }
    }
}

template <typename Number>
LWI_DEVICE int leading_zeros(Number number) {
    return sizeof(Number) == 4 ? __clz(int(number)) : __clzll(int64_t(number));
}

/* Cuts the numbers from `low` to `high` into cells of one width. */
template <typename Number>
struct ruler {
    Number low;
    Number high;
    uint32_t spare_bits; /* the leading zeros of high - low */
    uint32_t scale;
};

template <typename Number>
LWI_DEVICE int bits_of(const ruler<Number> &rule) {
    return NUMBER_BITS<Number> - int(rule.spare_bits);
}

/* How far along the ruler a number within it is, with `high` between 2^31 and 2^32. */
template <typename Number>
LWI_DEVICE uint32_t fraction_of(const ruler<Number> &rule, Number number) {
    return uint32_t((number - rule.low) << rule.spare_bits >> (NUMBER_BITS<Number> - 32));
}

/* Numbers beyond the ruler are in its end cells. */
template <typename Number>
LWI_DEVICE uint32_t cell_of(const ruler<Number> &rule, Number number) {
    return __umulhi(fraction_of(rule, min(max(number, rule.low), rule.high)), rule.scale);
}

template <typename Number>
LWI_DEVICE ruler<Number> make_ruler(Number low, Number high, uint32_t cells) {
    constexpr float almost_two_to_32 = 0x1.ffffp31F; /* so that no rounding adds a cell */
    const Number span = (high - low) | 1;
    const auto spare_bits = uint32_t(leading_zeros(span));
    const auto top = uint32_t(span << spare_bits >> (NUMBER_BITS<Number> - 32));
    return {low, high, spare_bits, uint32_t(float(cells) * (almost_two_to_32 / float(top)))};
}

template <typename Number>
struct range_of_warps {
    Number lows[TILE_WARPS];
    Number highs[TILE_WARPS];
};

/* A ruler from the lowest of the threads' lows to the highest of their highs. Synchronises once. */
template <typename Number>
LWI_DEVICE ruler<Number> ruler_of_block(Number low, Number high, uint32_t cells,
                                        range_of_warps<Number> &warps) {
    low = warp_lowest(low);
    high = warp_highest(high);
    if (own_lane() == 0) {
        warps.lows[own_warp()] = low;
        warps.highs[own_warp()] = high;
    }
    __syncthreads();
    return make_ruler(warp_lowest(warps.lows[own_thread() % TILE_WARPS]),
                      warp_highest(warps.highs[own_thread() % TILE_WARPS]), cells);
}

/* Writes item(0) to item(count - 1), with each warp on whole lines: memory takes a write to part of
 * a sector far more slowly. `item` must be safe to call up to Rows * TILE_THREADS. */
template <int Rows, typename Item, typename Make>
LWI_DEVICE void store_items(Item *target, int count, Make item) {
    const int head = int((0 - uintptr_t(target)) % LINE_BYTES / sizeof(Item));
    const int first = head + int(own_thread());
    if (int(own_thread()) < min(head, count)) {
        target[own_thread()] = item(int(own_thread()));
    }
    Item *own = target + first;
#pragma unroll
    for (int row = 0; row < Rows; row++) {
        const int place = first + row * TILE_THREADS;
        const Item made = item(row < Rows - 1 ? place : min(place, Rows * TILE_THREADS - 1));
        if (row * TILE_THREADS < count - first) {
            own[row * TILE_THREADS] = made;
        }
    }
}

#endif
