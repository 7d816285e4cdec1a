/* Carries a running value from tile to tile within one launch: decoupled look-back (Merrill and
 * Garland, 2016), changed in two ways.
 *
 * A tile folds forwards from the nearest finished prefix, one aggregate at a time. So its prefix is
 * the same left fold whichever one it finds, and float results repeat from run to run.
 *
 * Nothing is cleared between launches. Each word is tagged with the launch's epoch, which lives on
 * the device beside the ticket counter, so that a replayed graph advances it too. */
#ifndef LWI_LOOK_BACK_CUH
#define LWI_LOOK_BACK_CUH

#include "cuda/operators.cuh"

/* A window must span the tiles that finish during one round trip to memory, or it caps the rate. */
enum { LWI_LOOKS_PER_LANE = 2, LWI_LOOK_WINDOW = LWI_LOOKS_PER_LANE * LWI_WARP };

enum lwi_tile_state : uint32_t { LWI_TILE_AGGREGATE = 1, LWI_TILE_PREFIX = 2, LWI_TILE_STATES = 4 };

struct lwi_chain {
    unsigned long long *tickets; /* the epoch above the next tile's number */
    uint64_t *words;             /* for each tile, a tag above each 32 bits of its value */
    uint32_t word_count;
};

struct lwi_ticket {
    uint32_t tile;
    uint32_t tag; /* the state is added to it */
};

template <typename T>
struct lwi_look_back_shared {
    alignas(LWI_PACKET_BYTES) T window[LWI_LOOK_WINDOW];
};

static inline lw_status lwi_open_chain(lw_context *context, int64_t tiles, lwi_chain *chain) {
    constexpr size_t ticket_bytes = 128; /* a cache line of its own */
    constexpr size_t most_words = 4;     /* for a value of 16 bytes */
    void *memory = nullptr;
    LWI_TRY(lwi_gpu_persistent(context, LWI_LOOK_BACK,
                               ticket_bytes + size_t(tiles) * most_words * sizeof(uint64_t),
                               &memory));
    const size_t bytes = context->gpu->persistent[LWI_LOOK_BACK].bytes;
    chain->tickets = static_cast<unsigned long long *>(memory);
    chain->words = static_cast<uint64_t *>(memory) + ticket_bytes / sizeof(uint64_t);
    chain->word_count = uint32_t((bytes - ticket_bytes) / sizeof(uint64_t));
    return LW_OK;
}

/* One thread of each block calls this once; the grid has a block for each tile. Tiles are handed
 * out in the order that blocks start, so a block waits only for blocks that are running. */
template <typename T>
LWI_DEVICE lwi_ticket lwi_take_ticket(const lwi_chain &chain) {
    if (gridDim.x == 1) {
        return {0, 0};
    }
    const uint64_t taken = atomicAdd(chain.tickets, 1ULL);
    const auto tile = uint32_t(taken);
    const auto epoch = uint32_t(taken >> 32);
    if (tile == gridDim.x - 1) {
        atomicExch(chain.tickets, (unsigned long long)(epoch + 1) << 32);
        /* Tags repeat after 2^30 launches. By then this has wiped every word not written since. */
        const uint32_t wiped = epoch % chain.word_count;
        if (wiped >= gridDim.x * (sizeof(T) / sizeof(uint32_t))) {
            chain.words[wiped] = 0;
        }
    }
    return {tile, epoch * LWI_TILE_STATES};
}

template <typename T>
LWI_DEVICE void lwi_publish(const lwi_chain &chain, lwi_ticket ticket, lwi_tile_state state,
                            T value) {
    constexpr int halves = sizeof(T) / sizeof(uint32_t);
    if (gridDim.x == 1) {
        return;
    }
    const auto bits = lwi_bit_cast<lwi_packet<uint32_t, halves>>(value);
    for (int half = 0; half < halves; half++) {
        lwi_store_relaxed(&chain.words[size_t(ticket.tile) * halves + half],
                          uint64_t(ticket.tag + state) << 32 | bits.items[half]);
    }
}

/* Returns the tile's state in this launch. Any other number means that it is not ready. */
template <typename T>
LWI_DEVICE uint32_t lwi_read_tile(const lwi_chain &chain, uint32_t tile, uint32_t tag, T &value) {
    constexpr int halves = sizeof(T) / sizeof(uint32_t);
    uint64_t words[halves];
    lwi_packet<uint32_t, halves> bits;
    for (int half = 0; half < halves; half++) {
        words[half] = lwi_load_relaxed(&chain.words[size_t(tile) * halves + half]);
    }
    const auto found = uint32_t(words[0] >> 32);
    bool whole = true;
    for (int half = 0; half < halves; half++) {
        bits.items[half] = uint32_t(words[half]);
        whole &= uint32_t(words[half] >> 32) == found;
    }
    value = lwi_bit_cast<T>(bits);
    return whole ? found - tag : 0;
}

/* Waits until a prefix and every aggregate after it are in the window. Returns how far back the
 * prefix is. */
template <typename T>
LWI_DEVICE int lwi_await_window(const lwi_chain &chain, lwi_ticket ticket,
                                T (&values)[LWI_LOOKS_PER_LANE]) {
    for (;;) {
        /* Twice the distance of the first tile that is no aggregate, plus 1 unless it is a prefix.
         */
        unsigned stop = 2 * LWI_LOOK_WINDOW + 1;
#pragma unroll
        for (int look = LWI_LOOKS_PER_LANE - 1; look >= 0; look--) {
            const unsigned distance = look * LWI_WARP + lwi_lane();
            const uint32_t tile = distance < ticket.tile ? ticket.tile - 1 - distance : 0;
            const uint32_t state = lwi_read_tile(chain, tile, ticket.tag, values[look]);
            if (state != LWI_TILE_AGGREGATE) {
                stop = 2 * distance + (state == LWI_TILE_PREFIX ? 0 : 1);
            }
        }
        stop = __reduce_min_sync(LWI_ALL_LANES, stop);
        if (stop % 2 == 0) {
            return int(stop / 2);
        }
        lwi_spin();
    }
}

/* One whole warp of each block calls this, and gets `initial` combined with every earlier tile. If
 * the tile `restarts`, its aggregate is already the value that later tiles continue from. */
template <lw_op Op, typename T>
LWI_DEVICE T lwi_look_back(const lwi_chain &chain, lwi_ticket ticket, T initial, T aggregate,
                           bool restarts, lwi_look_back_shared<T> &shared) {
    const bool writer = lwi_lane() == 0;
    T prefix = initial;
    if (ticket.tile != 0) {
        if (writer) {
            lwi_publish(chain, ticket, restarts ? LWI_TILE_PREFIX : LWI_TILE_AGGREGATE, aggregate);
        }
        T values[LWI_LOOKS_PER_LANE];
        const int depth = lwi_await_window(chain, ticket, values);
#pragma unroll
        for (int look = 0; look < LWI_LOOKS_PER_LANE; look++) {
            const int distance = look * LWI_WARP + lwi_lane();
            shared.window[distance] = distance <= depth ? values[look] : lwi_neutral<Op, T>();
        }
        __syncwarp();
        constexpr int batch = 16;
        prefix = lwi_neutral<Op, T>();
        for (int first = depth / batch * batch; first >= 0; first -= batch) {
#pragma unroll
            for (int i = batch - 1; i >= 0; i--) {
                prefix = lwi_combine<Op>(prefix, shared.window[first + i]);
            }
        }
    }
    if (writer) {
        lwi_publish(chain, ticket, LWI_TILE_PREFIX,
                    restarts ? aggregate : lwi_combine<Op>(prefix, aggregate));
    }
    return prefix;
}

#endif
