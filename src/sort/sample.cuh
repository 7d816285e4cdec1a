/* A block's sample of a segment, as numbers in shared memory. Samples are often far from even, so
 * they are sorted by Batcher's bitonic network, whose time does not depend on them. */
#ifndef LWI_SORT_SAMPLE_CUH
#define LWI_SORT_SAMPLE_CUH

#include "sort/tile.cuh"

enum { MOST_SAMPLES = 8192, LEAST_SAMPLES = 256 };

template <typename Number>
struct key_sample {
    Number swizzled[MOST_SAMPLES];
    range_of_warps<Number> ranges;
};

/* Spreads the indices that a warp holds in any round of the network over all banks. */
LWI_DEVICE uint32_t swizzle(uint32_t index) {
    return index ^ (index >> 3) % LWI_WARP;
}

template <typename Number>
LWI_DEVICE Number &sampled(key_sample<Number> &sample, uint32_t index) {
    return sample.swizzled[swizzle(index)];
}

/* Replaces the first `count` entries, which are places in `keys`, with the numbers there. Returns a
 * ruler of `cells` over them. */
template <typename Number>
LWI_DEVICE ruler<Number> load_sample(const key_format &format, const void *keys, uint32_t count,
                                     uint32_t cells, key_sample<Number> &sample) {
    constexpr int in_flight = 8;
    Number low = ~Number(0);
    Number high = 0;
    for (uint32_t first = threadIdx.x; first < count; first += in_flight * TILE_THREADS) {
        Number numbers[in_flight];
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            const uint32_t index = first + i * TILE_THREADS;
            numbers[i] =
                static_cast<const Number *>(keys)[sampled(sample, index < count ? index : first)];
        }
        to_numbers(format, numbers);
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            sampled(sample, first + i * TILE_THREADS) = numbers[i];
            low = min(low, numbers[i]);
            high = max(high, numbers[i]);
        }
    }
    return ruler_of_block(low, high, cells, sample.ranges);
}

/* Compares the eight numbers whose indices differ in `Bit`, and sorts runs of 2^Level in alternate
 * directions. */
template <int Bit, int Level = 3, typename Number>
LWI_DEVICE void compare_eight(Number (&own)[8]) {
#pragma unroll
    for (int i = 0; i < 8; i++) {
        if ((i >> Bit & 1) == 0) {
            const Number lesser = min(own[i], own[i + (1 << Bit)]);
            const Number greater = max(own[i], own[i + (1 << Bit)]);
            own[i] = (i >> Level & 1) == 0 ? lesser : greater;
            own[i + (1 << Bit)] = (i >> Level & 1) == 0 ? greater : lesser;
        }
    }
}

/* One round of a merge into runs of 2^level: the stages for up to three index bits before `end`.
 * The round of level 3 does the levels below it too. */
template <typename Number>
LWI_DEVICE void merge_eight(uint32_t group, int level, int end, key_sample<Number> &sample) {
    const int lowest = max(end - 3, 0);
    const uint32_t first = group % (1U << lowest) + (group >> lowest << (lowest + 3));
    const Number inverted = Number(0) - (first >> level & 1); /* where the run falls */
    uint32_t places[8] = {swizzle(first)};
#pragma unroll
    for (int bit = 0; bit < 3; bit++) {
#pragma unroll
        for (int i = 0; i < 1 << bit; i++) {
            places[i + (1 << bit)] = places[i] ^ swizzle(1U << (lowest + bit));
        }
    }
    Number own[8];
#pragma unroll
    for (int i = 0; i < 8; i++) {
        own[i] = sample.swizzled[places[i]] ^ inverted;
    }
    if (level == 3) {
        compare_eight<0, 1>(own);
        compare_eight<1, 2>(own);
        compare_eight<0, 2>(own);
    }
    if (end > 2) {
        compare_eight<2>(own);
    }
    if (end > 1) {
        compare_eight<1>(own);
    }
    compare_eight<0>(own);
#pragma unroll
    for (int i = 0; i < 8; i++) {
        sample.swizzled[places[i]] = own[i] ^ inverted;
    }
}

template <typename Number>
LWI_DEVICE void sort_sample(uint32_t count, key_sample<Number> &sample) {
    const int levels = 32 - __clz(int(max(count, 8U) - 1));
    for (uint32_t i = count + threadIdx.x; i < 1U << levels; i += TILE_THREADS) {
        sampled(sample, i) = ~Number(0);
    }
    __syncthreads();
    for (int level = 3; level <= levels; level++) {
        for (int end = level; end > 0; end -= 3) {
#pragma unroll 1
            for (uint32_t group = threadIdx.x; group < 1U << (levels - 3); group += TILE_THREADS) {
                merge_eight(group, level, end, sample);
            }
            __syncthreads();
        }
    }
}

#endif
