/* How a tile of a split learns how many keys of each bin come before it. A thread follows one bin.
 *
 * Plain look-back is slow here: tiles start faster than a load returns, so each would walk back
 * through dozens. Instead tiles form groups, and each adds its counts to its group's word. A tile
 * reads the earlier tiles of its own group, and looks back over whole groups. That is nearly always
 * one round trip, which it starts while it still has other work. */
#ifndef LWI_SORT_BIN_CHAIN_CUH
#define LWI_SORT_BIN_CHAIN_CUH

#include "sort/radix.cuh"

enum { GROUP_TILES = 16, GROUPS_READ = 4 };

/* A tile's word is its count below a bit that alternates from split to split. */
enum : uint32_t { TILE_COUNT_BITS = 15 };

/* A group's word is a sum below the number of tiles that have added to it. Its last tile later adds
 * all earlier groups too, and says so in the top bit. */
constexpr int GROUP_SUM_BITS = 48;
constexpr uint64_t GROUP_ARRIVAL = uint64_t(1) << GROUP_SUM_BITS;
constexpr uint64_t GROUP_HAS_PREFIX = uint64_t(1) << 63;

/* Splits take turns with two sets of group words, each clearing the next one's. */
static inline size_t chain_bytes(int64_t tiles) {
    return size_t(tiles * sizeof(uint16_t) +
                  2 * lwi_divide_up(tiles, GROUP_TILES) * sizeof(uint64_t)) *
           BINS;
}

struct bin_chain {
    uint16_t *tile_word;
    uint64_t *group_word;
    uint64_t *next_group_word; /* the same word of the next split */
    int tiles_before;          /* in the group */
    int groups_before;
    uint32_t ready; /* a tile's word at count 0 */
};

LWI_DEVICE bin_chain open_bin_chain(const sort_arguments &sort, uint32_t tile,
                                    uint32_t splits_before) {
    const uint32_t groups = (sort.tiles + GROUP_TILES - 1) / GROUP_TILES;
    const uint32_t group = tile / GROUP_TILES;
    const uint32_t turn = splits_before % 2;
    auto *group_words = static_cast<uint64_t *>(sort.chain);
    auto *tile_words = reinterpret_cast<uint16_t *>(group_words + size_t(2 * groups) * BINS);
    return {tile_words + size_t(tile) * BINS + threadIdx.x,
            group_words + size_t(turn * groups + group) * BINS + threadIdx.x,
            group_words + size_t((1 - turn) * groups + group) * BINS + threadIdx.x,
            int(tile % GROUP_TILES),
            int(group),
            (1 - turn) << TILE_COUNT_BITS};
}

LWI_DEVICE void add_to_group(const bin_chain &chain, uint64_t amount) {
    atomicAdd(reinterpret_cast<unsigned long long *>(chain.group_word), amount);
}

LWI_DEVICE void publish_count(const bin_chain &chain, uint32_t count) {
    lwi_store_relaxed(chain.tile_word, uint16_t(chain.ready | count));
    add_to_group(chain, GROUP_ARRIVAL + count);
    if (chain.tiles_before == 0) {
        *chain.next_group_word = 0;
    }
}

struct chain_view {
    uint32_t tiles[GROUP_TILES - 1];
    uint64_t groups[GROUPS_READ];
};

LWI_DEVICE void read_tiles(const bin_chain &chain, chain_view &view) {
#pragma unroll
    for (int i = 0; i < GROUP_TILES - 1; i++) {
        view.tiles[i] = i < chain.tiles_before ? lwi_load_relaxed(chain.tile_word - (i + 1) * BINS)
                                               : chain.ready;
    }
}

LWI_DEVICE void read_groups(const bin_chain &chain, int passed, chain_view &view) {
    const uint64_t *nearest = chain.group_word - int64_t(passed + 1) * BINS;
#pragma unroll
    for (int i = 0; i < GROUPS_READ; i++) {
        view.groups[i] = i < chain.groups_before - passed
                             ? lwi_load_relaxed(nearest - i * BINS)
                             : GROUP_HAS_PREFIX + GROUP_TILES * GROUP_ARRIVAL;
    }
}

LWI_DEVICE uint32_t sum_tiles(const bin_chain &chain, chain_view &view) {
    for (;;) {
        uint32_t sum = 0;
        uint32_t missing = 0;
#pragma unroll
        for (int i = 0; i < GROUP_TILES - 1; i++) {
            sum += view.tiles[i];
            missing |= view.tiles[i] ^ chain.ready;
        }
        if (missing >> TILE_COUNT_BITS == 0) {
            return sum - (GROUP_TILES - 1) * chain.ready;
        }
        lwi_spin();
        read_tiles(chain, view);
    }
}

LWI_DEVICE uint64_t sum_groups(const bin_chain &chain, chain_view &view) {
    uint64_t sum = 0;
    for (int passed = 0;;) {
        bool going = true;
        bool found = false;
#pragma unroll
        for (int i = 0; i < GROUPS_READ; i++) {
            const uint64_t word = view.groups[i];
            going &= (word & GROUP_TILES * GROUP_ARRIVAL) != 0;
            sum += going ? word : 0;
            passed += going ? 1 : 0;
            found |= going & (word >= GROUP_HAS_PREFIX);
            going &= !found;
        }
        if (found) {
            return sum % GROUP_ARRIVAL;
        }
        lwi_spin();
        read_groups(chain, passed, view);
    }
}

/* `view` holds a first reading, however early it was taken. */
LWI_DEVICE uint64_t count_earlier(const bin_chain &chain, chain_view &view) {
    const uint64_t in_groups = sum_groups(chain, view);
    if (chain.tiles_before == GROUP_TILES - 1) {
        add_to_group(chain, GROUP_HAS_PREFIX + in_groups);
    }
    return in_groups + sum_tiles(chain, view);
}

#endif
