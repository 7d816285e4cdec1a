/* Huffman's code from a binary heap, for the order in which it breaks ties.
 *
 * Among equal weights any order is optimal. But with a small alphabet, which of the rare symbols
 * get the shorter codes decides where Lloyd's iteration ends, give or take a few percent. The bzip2
 * program takes the shallower tree first and otherwise as its heap falls, so this does too. */
#ifndef LWI_BZIP2_ENCODE_TIES_H
#define LWI_BZIP2_ENCODE_TIES_H

#include "bzip2/format.h"
#include "huffman/lengths.h"

enum { HEAP_ALPHABET = 64, NODE_BITS = 8, DEPTH_BITS = 8 };

/* An item is a tree's weight, above its depth, above its root's number. The top is at 1. */
typedef struct tree_heap {
    uint64_t *items;
    int count;
} tree_heap;

LWI_SCALAR bool is_lighter(uint64_t a, uint64_t b) {
    return a >> NODE_BITS < b >> NODE_BITS;
}

LWI_SCALAR void push_tree(tree_heap *heap, uint64_t weight, int64_t depth, int node) {
    const uint64_t item = (weight << DEPTH_BITS | (uint64_t)depth) << NODE_BITS | (uint64_t)node;
    int hole = ++heap->count;
    for (; hole > 1 && is_lighter(item, heap->items[hole / 2]); hole /= 2) {
        heap->items[hole] = heap->items[hole / 2];
    }
    heap->items[hole] = item;
}

LWI_SCALAR uint64_t pop_tree(tree_heap *heap) {
    uint64_t *items = heap->items;
    const uint64_t top = items[1];
    const uint64_t last = items[heap->count--];
    int hole = 1;
    for (int child = 2; child <= heap->count; child = 2 * hole) {
        child += child < heap->count && is_lighter(items[child + 1], items[child]);
        if (is_lighter(last, items[child])) {
            break;
        }
        items[hole] = items[child];
        hole = child;
    }
    items[hole] = last;
    return top;
}

/* The keys are in order of symbol, 2 to HEAP_ALPHABET of them. False if the code is too long. */
LWI_SCALAR bool lengths_by_heap(lwi_huffman_work *work, const uint32_t *keys, int alphabet,
                                uint8_t *lengths) {
    tree_heap heap = {work->weights[0], 0};
    uint64_t *above = work->weights[1]; /* each node's parent, and then its depth */
    for (int symbol = 0; symbol < alphabet; symbol++) {
        push_tree(&heap, lwi_huffman_count_of(keys[symbol]), 0, symbol);
    }
    const int root = 2 * alphabet - 2;
    int64_t depth = 0;
    for (int node = alphabet; node <= root; node++) {
        uint64_t weight = 0;
        depth = 0;
        for (int child = 0; child < 2; child++) {
            const uint64_t tree = pop_tree(&heap);
            weight += tree >> NODE_BITS >> DEPTH_BITS;
            depth = lwi_max(depth, (uint8_t)(tree >> NODE_BITS) + 1);
            above[(uint8_t)tree] = (uint64_t)node;
        }
        push_tree(&heap, weight, depth, node);
    }
    above[root] = 0;
    for (int node = root - 1; node >= 0; node--) {
        above[node] = above[above[node]] + 1;
    }
    for (int symbol = 0; symbol < alphabet; symbol++) {
        lengths[symbol] = (uint8_t)above[symbol];
    }
    return depth <= LWI_BZIP2_MAX_CODE_LENGTH;
}

#endif
