/* Optimal prefix codes of limited length, in integers, so that every device builds the same. */
#ifndef LWI_HUFFMAN_LENGTHS_H
#define LWI_HUFFMAN_LENGTHS_H

#include "core/base.h"

enum {
    LWI_HUFFMAN_MAX_SYMBOLS = 258,
    LWI_HUFFMAN_MAX_LENGTH = 32,
    LWI_HUFFMAN_SYMBOL_BITS = 9,
    LWI_HUFFMAN_MAX_NODES = 2 * LWI_HUFFMAN_MAX_SYMBOLS
};

typedef struct lwi_huffman_work {
    uint64_t keys[LWI_HUFFMAN_MAX_SYMBOLS];
    uint64_t weights[2][LWI_HUFFMAN_MAX_SYMBOLS];
    uint32_t is_leaf[LWI_HUFFMAN_MAX_LENGTH][LWI_HUFFMAN_MAX_NODES / 32 + 1];
} lwi_huffman_work;

/* Keys sort by count, which is below 2^50, and then by symbol. */
LWI_SCALAR uint64_t lwi_huffman_key(uint64_t count, int symbol) {
    return count << LWI_HUFFMAN_SYMBOL_BITS | (uint64_t)symbol;
}

LWI_SCALAR uint64_t lwi_huffman_count_of(uint64_t key) {
    return key >> LWI_HUFFMAN_SYMBOL_BITS;
}

LWI_SCALAR int lwi_huffman_symbol_of(uint64_t key) {
    return (int)(key % (1U << LWI_HUFFMAN_SYMBOL_BITS));
}

/* Huffman's code by two queues (van Leeuwen, 1976). False if it is longer than the limit. */
LWI_SCALAR bool lwi_huffman_unlimited(lwi_huffman_work *work, int count, int limit,
                                      uint8_t *lengths) {
    /* Each inner node holds its weight, then its parent, then its depth. */
    uint64_t *nodes = work->weights[0];
    int leaf = 0;
    int oldest = 0;
    for (int made = 0; made < count - 1; made++) {
        uint64_t weight = 0;
        for (int child = 0; child < 2; child++) {
            if (leaf < count &&
                (oldest == made || lwi_huffman_count_of(work->keys[leaf]) <= nodes[oldest])) {
                weight += lwi_huffman_count_of(work->keys[leaf++]);
            } else {
                weight += nodes[oldest];
                nodes[oldest++] = (uint64_t)made;
            }
        }
        nodes[made] = weight;
    }
    nodes[count - 2] = 0;
    for (int node = count - 3; node >= 0; node--) {
        nodes[node] = nodes[nodes[node]] + 1;
    }
    if (nodes[0] >= (uint64_t)limit) {
        return false;
    }
    int node = count - 2;
    for (int depth = 0, places = 1; places > 0; depth++) {
        int inner = 0;
        for (; node >= 0 && nodes[node] == (uint64_t)depth; node--) {
            inner++;
        }
        for (; places > inner; places--) {
            lengths[lwi_huffman_symbol_of(work->keys[--leaf])] = (uint8_t)depth;
        }
        places = 2 * inner;
    }
    return true;
}

/* Merges the leaves with one level's packages, and pairs the result into the next level's. */
LWI_SCALAR int lwi_huffman_package(lwi_huffman_work *work, int count, int level, int packages) {
    const uint64_t *old = work->weights[level % 2];
    uint64_t *made = work->weights[(level + 1) % 2];
    uint64_t pair = 0;
    uint32_t flags = 0;
    int leaf = 0;
    for (int item = 0; item < count + packages; item++) {
        const uint64_t leaf_weight =
            leaf < count ? lwi_huffman_count_of(work->keys[leaf]) : UINT64_MAX;
        const uint64_t package_weight = item - leaf < packages ? old[item - leaf] : UINT64_MAX;
        const bool is_leaf = leaf_weight <= package_weight;
        leaf += is_leaf;
        pair = (item % 2 == 0 ? 0 : pair) + (is_leaf ? leaf_weight : package_weight);
        made[item / 2] = pair;
        flags = (item % 32 == 0 ? 0 : flags) | (uint32_t)is_leaf << item % 32;
        work->is_leaf[level][item / 32] = flags;
    }
    return (count + packages) / 2;
}

/* Package-merge (Larmore and Hirschberg, 1990). */
LWI_SCALAR void lwi_huffman_limited(lwi_huffman_work *work, int count, int limit,
                                    uint8_t *lengths) {
    int packages = 0;
    for (int level = 0; level < limit; level++) {
        packages = lwi_huffman_package(work, count, level, packages);
    }
    /* Each level takes the lightest leaves, fewer than the last. The rest have their lengths. */
    int taken = 2 * count - 2;
    int open = count;
    for (int depth = 0; depth <= limit; depth++) {
        int leaves = 0;
        for (int item = 0; item < taken; item += 32) {
            uint32_t flags = work->is_leaf[limit - 1 - depth][item / 32];
            flags &= taken - item < 32 ? (1U << (taken - item)) - 1 : UINT32_MAX;
#ifdef __CUDA_ARCH__
            leaves += __popc(flags);
#else
            leaves += __builtin_popcount(flags);
#endif
        }
        for (; open > leaves; open--) {
            lengths[lwi_huffman_symbol_of(work->keys[open - 1])] = (uint8_t)depth;
        }
        taken = 2 * (taken - leaves);
    }
}

/* Sets lengths[symbol] for the symbols of work->keys[0..count), which ascend. 2^limit is at least
 * `count`. The code is complete, except that a lone symbol gets one bit. */
LWI_SCALAR void lwi_huffman_sorted_lengths(lwi_huffman_work *work, int count, int limit,
                                           uint8_t *lengths) {
    if (count == 1) {
        lengths[lwi_huffman_symbol_of(work->keys[0])] = 1;
    } else if (count > 1 && !lwi_huffman_unlimited(work, count, limit, lengths)) {
        lwi_huffman_limited(work, count, limit, lengths);
    }
}

/* The same for keys in any order. A kernel does better to sort them with all its threads. */
LWI_SCALAR void lwi_huffman_lengths(lwi_huffman_work *work, int count, int limit,
                                    uint8_t *lengths) {
    uint64_t *keys = work->keys;
    for (int gap = 40; gap > 0; gap /= 3) {
        for (int next = gap; next < count; next++) {
            const uint64_t key = keys[next];
            int place = next;
            for (; place >= gap && keys[place - gap] > key; place -= gap) {
                keys[place] = keys[place - gap];
            }
            keys[place] = key;
        }
    }
    lwi_huffman_sorted_lengths(work, count, limit, lengths);
}

/* Codes that ascend with length and then with symbol, as bzip2's and Deflate's do. A code is in the
 * low bits of its word, first bit highest. Length 0 gives 0. */
LWI_SCALAR void lwi_huffman_canonical(const uint8_t *lengths, int symbols, uint32_t *codes) {
    uint32_t next[LWI_HUFFMAN_MAX_LENGTH + 1] = {0};
    for (int symbol = 0; symbol < symbols; symbol++) {
        next[lengths[symbol]]++;
    }
    uint32_t code = 0;
    for (int length = 1; length <= LWI_HUFFMAN_MAX_LENGTH; length++) {
        const uint32_t of_this_length = next[length];
        next[length] = code;
        code = (code + of_this_length) * 2;
    }
    for (int symbol = 0; symbol < symbols; symbol++) {
        codes[symbol] = lengths[symbol] > 0 ? next[lengths[symbol]]++ : 0;
    }
}

#endif
