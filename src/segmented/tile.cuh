/* A tile of slots in shared memory. Threads move every NETWORK_THREADS-th slot to and from global
 * memory ("rows"), and work on NETWORK_HELD consecutive ones. */
#ifndef LWI_SEGMENTED_TILE_CUH
#define LWI_SEGMENTED_TILE_CUH

#include "segmented/lists.cuh"

/* With a gap after each span of all the banks, so that neither pattern has conflicts. */
template <typename Number>
struct tile_keys {
    static constexpr unsigned span = LWI_WARP * sizeof(uint32_t) / sizeof(Number);
    static constexpr int row_pitch = NETWORK_THREADS + NETWORK_THREADS / span;
    Number spaced[NETWORK_HELD * row_pitch + NETWORK_HELD + 1]; /* a merge reads past the end */
};

template <typename Number>
LWI_DEVICE Number &key_at(tile_keys<Number> &keys, unsigned slot) {
    return keys.spaced[slot + slot / keys.span];
}

template <typename Number>
LWI_DEVICE Number &row_key(tile_keys<Number> &keys, int row) {
    return (&key_at(keys, threadIdx.x))[row * keys.row_pitch];
}

template <typename Number>
LWI_DEVICE Number *held_keys(tile_keys<Number> &keys) {
    return &key_at(keys, threadIdx.x * NETWORK_HELD);
}

LWI_DEVICE unsigned row_slot(int row) {
    return row * NETWORK_THREADS + threadIdx.x;
}

LWI_DEVICE unsigned held_slot(int i) {
    return threadIdx.x * NETWORK_HELD + i;
}

/* For each slot, the slot whose item goes there. */
struct tile_origins {
    alignas(LWI_PACKET_BYTES) uint16_t slots[NETWORK_SLOTS];
};

LWI_DEVICE void store_origins(const uint32_t (&origins)[NETWORK_HELD], tile_origins &shared) {
#pragma unroll
    for (int first = 0; first < NETWORK_HELD; first += 8) {
        lwi_packet<uint32_t> pairs;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            pairs.items[i] = origins[first + 2 * i] | origins[first + 2 * i + 1] << 16;
        }
        lwi_store_packet(reinterpret_cast<uint32_t *>(shared.slots + held_slot(first)), pairs);
    }
}

#endif
