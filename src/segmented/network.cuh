/* A block sorts groups of 32-bit words in registers, by Batcher's networks ("Sorting networks and
 * their applications", 1968). Thread t holds the NETWORK_HELD slots from t * NETWORK_HELD on, and a
 * group is an aligned range of 2^level slots. */
#ifndef LWI_SEGMENTED_NETWORK_CUH
#define LWI_SEGMENTED_NETWORK_CUH

#include "cuda/launch.cuh"

enum {
    NETWORK_HELD_LEVEL = 4,
    NETWORK_LEVEL = 12,
    NETWORK_HELD = 1 << NETWORK_HELD_LEVEL,
    NETWORK_SLOTS = 1 << NETWORK_LEVEL,
    NETWORK_THREADS = NETWORK_SLOTS / NETWORK_HELD
};

struct network_shared {
    uint4 packets[NETWORK_HELD / 4][NETWORK_THREADS];
};

LWI_DEVICE void order_words(uint32_t &low, uint32_t &high) {
    const uint32_t lesser = min(low, high);
    high = max(low, high);
    low = lesser;
}

/* The odd-even merge of a thread's sorted runs of `Run` words. */
template <int Run>
LWI_DEVICE void merge_held(uint32_t (&words)[NETWORK_HELD]) {
#pragma unroll
    for (int stage = 0; stage < NETWORK_HELD_LEVEL; stage++) {
        const int distance = Run >> stage;
#pragma unroll
        for (int i = 0; i < NETWORK_HELD; i++) {
            const bool leads = distance != 0 && ((i & distance) == 0) == (stage == 0);
            if (leads && i % (2 * Run) + distance < 2 * Run) {
                order_words(words[i], words[i + distance]);
            }
        }
    }
}

/* Sorts a thread's bitonic words. */
LWI_DEVICE void finish_held(uint32_t (&words)[NETWORK_HELD]) {
#pragma unroll
    for (int stage = 1; stage <= NETWORK_HELD_LEVEL; stage++) {
        const int distance = NETWORK_HELD >> stage;
#pragma unroll
        for (int i = 0; i < NETWORK_HELD; i++) {
            if ((i & distance) == 0) {
                order_words(words[i], words[i + distance]);
            }
        }
    }
}

/* Compares with the words of thread ^ `partner`. The lower thread of the two keeps the lesser. */
template <bool Mirrored>
LWI_DEVICE void trade_words(uint32_t (&words)[NETWORK_HELD], unsigned partner,
                            network_shared &shared) {
    uint32_t others[NETWORK_HELD];
    if (partner < LWI_WARP) {
#pragma unroll
        for (int i = 0; i < NETWORK_HELD; i++) {
            others[i] = __shfl_xor_sync(LWI_ALL_LANES, words[i], partner);
        }
    } else {
        __syncthreads();
#pragma unroll
        for (int i = 0; i < NETWORK_HELD; i += 4) {
            shared.packets[i / 4][threadIdx.x] =
                make_uint4(words[i], words[i + 1], words[i + 2], words[i + 3]);
        }
        __syncthreads();
#pragma unroll
        for (int i = 0; i < NETWORK_HELD; i += 4) {
            const uint4 packet = shared.packets[i / 4][threadIdx.x ^ partner];
            others[i] = packet.x;
            others[i + 1] = packet.y;
            others[i + 2] = packet.z;
            others[i + 3] = packet.w;
        }
    }
    const bool lower = threadIdx.x < (threadIdx.x ^ partner);
#pragma unroll
    for (int i = 0; i < NETWORK_HELD; i++) {
        const uint32_t other = others[Mirrored ? NETWORK_HELD - 1 - i : i];
        words[i] = lower ? min(words[i], other) : max(words[i], other);
    }
}

/* The whole block calls this with one level, from 2 to NETWORK_LEVEL. Synchronise before using
 * `shared` for anything else. */
LWI_DEVICE void sort_words(uint32_t (&words)[NETWORK_HELD], int level, network_shared &shared) {
    merge_held<1>(words);
    merge_held<2>(words);
    if (level > 2) {
        merge_held<4>(words);
    }
    if (level > 3) {
        merge_held<8>(words);
    }
#pragma unroll 1
    for (unsigned threads = 2; threads * NETWORK_HELD <= 1U << level; threads *= 2) {
        trade_words<true>(words, threads - 1, shared);
#pragma unroll 1
        for (unsigned distance = threads / 4; distance > 0; distance /= 2) {
            trade_words<false>(words, distance, shared);
        }
        finish_held(words);
    }
}

#endif
