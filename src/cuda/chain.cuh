/* The words through which the tiles of one launch pass values to later ones.
 *
 * Tiles are handed out by ticket to blocks that are running, so waiting for an earlier tile needs
 * no promise of which blocks are resident. Nothing is cleared between launches. Each word is tagged
 * with the launch's epoch, which lives on the device beside the ticket counter, so that a replayed
 * graph advances it too. A word holds its own tag, so no fence is needed. */
#ifndef LWI_CHAIN_CUH
#define LWI_CHAIN_CUH

#include "cuda/operators.cuh"

/* A prefix is what later tiles continue from, and an aggregate what they add. */
enum lwi_tile_state : uint32_t { LWI_TILE_AGGREGATE = 1, LWI_TILE_PREFIX = 2, LWI_TILE_STATES = 4 };

struct lwi_chain {
    unsigned long long *counter; /* the epoch above the next ticket; NULL for a single tile */
    uint64_t *words;             /* for each tile, a tag above each 32 bits of its value */
    uint32_t tiles;
    uint32_t tickets; /* that the launch takes; those beyond the tiles are blanks */
    uint32_t words_used;
    uint32_t words_held;
};

struct lwi_ticket {
    uint32_t tile;
    uint32_t tag; /* the state is added to it */
};

template <typename T>
constexpr int lwi_words_of = sizeof(T) / sizeof(uint32_t);

/* The launch must take exactly so many tickets, and write all of so many words. */
static inline lw_status lwi_open_chain(lw_context *context, int64_t tiles, int64_t tickets,
                                       int64_t words, lwi_chain *chain) {
    constexpr size_t counter_bytes = 128; /* a cache line of its own */
    *chain = {nullptr, nullptr, uint32_t(tiles), uint32_t(tickets), uint32_t(words), 0};
    if (tiles <= 1) {
        return LW_OK;
    }
    void *memory = nullptr;
    LWI_TRY(lwi_gpu_persistent(context, LWI_CHAIN, counter_bytes + size_t(words) * sizeof(uint64_t),
                               &memory));
    const size_t bytes = context->gpu->persistent[LWI_CHAIN].bytes;
    chain->counter = static_cast<unsigned long long *>(memory);
    chain->words = static_cast<uint64_t *>(memory) + counter_bytes / sizeof(uint64_t);
    chain->words_held = uint32_t((bytes - counter_bytes) / sizeof(uint64_t));
    return LW_OK;
}

/* A word beside the counter that keeps its value between launches, for a chain of several tiles. */
static inline uint64_t *lwi_spare_word(const lwi_chain &chain) {
    return chain.words - 1;
}

/* The two halves of lwi_take_ticket for several tiles, between which a thread can do other work. */
LWI_DEVICE uint64_t lwi_ask_for_ticket(const lwi_chain &chain) {
    return atomicAdd(chain.counter, 1ULL);
}

LWI_DEVICE lwi_ticket lwi_receive_ticket(const lwi_chain &chain, uint64_t answer) {
    const auto tile = uint32_t(answer);
    const auto epoch = uint32_t(answer >> 32);
    if (tile == chain.tickets - 1) {
        atomicExch(chain.counter, (unsigned long long)(epoch + 1) << 32);
        /* Tags repeat after 2^30 launches. By then this has wiped every word not written since. */
        const uint32_t wiped = epoch % chain.words_held;
        if (wiped >= chain.words_used) {
            chain.words[wiped] = 0;
        }
    }
    return {tile, epoch * LWI_TILE_STATES};
}

LWI_DEVICE lwi_ticket lwi_take_ticket(const lwi_chain &chain) {
    return chain.tiles > 1 ? lwi_receive_ticket(chain, lwi_ask_for_ticket(chain)) : lwi_ticket{};
}

template <typename T>
LWI_DEVICE void lwi_publish(const lwi_chain &chain, lwi_ticket ticket, lwi_tile_state state,
                            T value) {
    constexpr int halves = lwi_words_of<T>;
    if (chain.tiles == 1) {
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
    constexpr int halves = lwi_words_of<T>;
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

#endif
