/* Putting (sum, point) entries in the order of results, across the lanes of a warp. */
#ifndef LWI_KNN_WARP_ORDER_CUH
#define LWI_KNN_WARP_ORDER_CUH

#include "cuda/launch.cuh"

enum { LANE_BITS = 5 };

LWI_DEVICE uint32_t bits_of(float value) {
    return __float_as_uint(value);
}

LWI_DEVICE uint64_t bits_of(double value) {
    return uint64_t(__double_as_longlong(value));
}

LWI_DEVICE float real_of(uint32_t bits) {
    return __uint_as_float(bits);
}

LWI_DEVICE double real_of(uint64_t bits) {
    return __longlong_as_double(int64_t(bits));
}

template <typename Real>
using word_of = decltype(bits_of(Real()));

/* Words that compare as the numbers do. */
template <typename Word>
LWI_DEVICE Word ordered(Word bits) {
    const Word sign = Word(1) << (8 * sizeof bits - 1);
    return bits & sign ? ~bits : bits | sign;
}

template <typename Word>
LWI_DEVICE auto unordered(Word word) {
    const Word sign = Word(1) << (8 * sizeof word - 1);
    return real_of(Word(word & sign ? word ^ sign : ~word));
}

/* The least of a warp's words. */
LWI_DEVICE uint32_t least_word(uint32_t word) {
    return __reduce_min_sync(LWI_ALL_LANES, word);
}

LWI_DEVICE uint64_t least_word(uint64_t word) {
    const uint32_t high = least_word(uint32_t(word >> 32));
    return uint64_t(high) << 32 | least_word(word >> 32 == high ? uint32_t(word) : UINT32_MAX);
}

/* Sums are not negative, so their bits compare as they do, with NaN last. */
template <typename Real>
struct alignas(2 * sizeof(Real)) entry {
    word_of<Real> point;
    word_of<Real> sum;
};

LWI_DEVICE bool before(entry<float> a, entry<float> b) {
    return (uint64_t(a.sum) << 32 | a.point) < (uint64_t(b.sum) << 32 | b.point);
}

LWI_DEVICE bool before(entry<double> a, entry<double> b) {
    return a.sum < b.sum || (a.sum == b.sum && uint32_t(a.point) < uint32_t(b.point));
}

template <typename Real>
LWI_DEVICE entry<Real> lane_entry(entry<Real> own, int lane) {
    return {__shfl_sync(LWI_ALL_LANES, uint32_t(own.point), lane),
            __shfl_sync(LWI_ALL_LANES, own.sum, lane)};
}

/* Of two lanes that differ by `partner`, the one without `bit` keeps the earlier entry. */
template <typename Real>
LWI_DEVICE void trade(entry<Real> &own, int partner, int bit) {
    const entry<Real> other = {__shfl_xor_sync(LWI_ALL_LANES, uint32_t(own.point), partner),
                               __shfl_xor_sync(LWI_ALL_LANES, own.sum, partner)};
    own = before(other, own) != ((lwi_lane() & bit) != 0) ? other : own;
}

/* Sorts each bitonic run of 2^stages lanes. */
template <typename Real>
LWI_DEVICE void sort_bitonic(entry<Real> &own, int stages = LANE_BITS) {
#pragma unroll
    for (int stage = stages - 1; stage >= 0; stage--) {
        trade(own, 1 << stage, 1 << stage);
    }
}

template <typename Real>
LWI_DEVICE void sort_lanes(entry<Real> &own) {
#pragma unroll
    for (int stages = 0; stages < LANE_BITS; stages++) {
        trade(own, (2 << stages) - 1, 1 << stages);
        sort_bitonic(own, stages);
    }
}

/* Merges two sorted lists, and leaves the earlier half in `low`. */
template <bool KeepHigh, typename Real>
LWI_DEVICE void merge_lanes(entry<Real> &low, entry<Real> &high) {
    const entry<Real> mirrored = lane_entry(high, LWI_WARP - 1 - lwi_lane());
    const bool swaps = before(mirrored, low);
    high = swaps ? low : mirrored;
    low = swaps ? mirrored : low;
    sort_bitonic(low);
    if constexpr (KeepHigh) {
        sort_bitonic(high);
    }
}

/* Puts an entry that all lanes hold into a sorted list. */
template <typename Real>
LWI_DEVICE void insert_lane(entry<Real> &list, entry<Real> added) {
    const entry<Real> below = lane_entry(list, lwi_lane() - 1);
    const bool shifts = lwi_lane() > 0 && before(added, below);
    list = shifts ? below : before(added, list) ? added : list;
}

LWI_DEVICE int lanes_below(unsigned lanes) {
    return __popc(lanes & ((1U << lwi_lane()) - 1));
}

#endif
