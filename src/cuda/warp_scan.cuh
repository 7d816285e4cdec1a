/* Scans across the lanes of a whole warp. */
#ifndef LWI_WARP_SCAN_CUH
#define LWI_WARP_SCAN_CUH

#include "cuda/operators.cuh"

LWI_DEVICE unsigned lwi_lanes_below() {
    return (1U << lwi_lane()) - 1;
}

template <typename T>
LWI_DEVICE T lwi_shuffle_up(T value, int distance) {
    return lwi_by_words(
        value, [=](uint32_t word) { return __shfl_up_sync(LWI_ALL_LANES, word, distance); });
}

template <typename T>
LWI_DEVICE T lwi_shuffle(T value, int lane) {
    return lwi_by_words(value,
                        [=](uint32_t word) { return __shfl_sync(LWI_ALL_LANES, word, lane); });
}

/* Combines the values of this lane and of up to `reach` lanes before it. */
template <lw_op Op, typename T>
LWI_DEVICE T lwi_warp_scan(T value, int reach = lwi_lane()) {
#pragma unroll
    for (int distance = 1; distance < LWI_WARP; distance *= 2) {
        const T earlier = lwi_shuffle_up(value, distance);
        if (distance <= reach) {
            value = lwi_combine<Op>(earlier, value);
        }
    }
    return value;
}

/* The sum of totals[0..warp), for a block of at most 32 warps. */
LWI_DEVICE uint32_t lwi_sum_before(const uint32_t *totals, int warp) {
    return __reduce_add_sync(LWI_ALL_LANES, lwi_lane() < warp ? totals[lwi_lane()] : 0U);
}

#endif
