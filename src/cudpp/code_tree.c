#include "cudpp/code_tree.h"

/* A node is its count, its height and its slot in one number, which orders nodes as CUDPP does. A
 * leaf's slot is its symbol, and a parent takes the slot of its lesser child. */
enum { FIELD_BITS = 10, FIELD_MASK = (1 << FIELD_BITS) - 1, LONGEST_CODE = 32 };

static int64_t make_node(int64_t count, int64_t height, int slot) {
    return (count << FIELD_BITS | height) << FIELD_BITS | slot;
}

static int64_t count_of(int64_t node) {
    return node >> 2 * FIELD_BITS;
}

static int64_t height_of(int64_t node) {
    return node >> FIELD_BITS & FIELD_MASK;
}

static int slot_of(int64_t node) {
    return (int)(node & FIELD_MASK);
}

/* The live nodes, with the least at the end. */
typedef struct forest {
    int64_t nodes[LWI_TREE_LEAVES];
    int count;
} forest;

static void plant(forest *live, int64_t node) {
    int place = live->count++;
    for (; place > 0 && live->nodes[place - 1] < node; place--) {
        live->nodes[place] = live->nodes[place - 1];
    }
    live->nodes[place] = node;
}

lw_status lwi_build_code_tree(const int64_t counts[LWI_TREE_BYTES], lwi_code_tree *tree) {
    forest live = {.count = 0};
    for (int byte = 0; byte < LWI_TREE_BYTES; byte++) {
        if (counts[byte] > 0) {
            plant(&live, make_node(counts[byte], 0, byte));
        }
    }
    plant(&live, make_node(1, 0, LWI_TREE_BYTES));

    int children[LWI_TREE_BYTES][2];
    int parents = 0;
    for (; live.count > 1; parents++) {
        const int64_t zero = live.nodes[--live.count];
        const int64_t one = live.nodes[--live.count];
        children[parents][0] = slot_of(zero);
        children[parents][1] = slot_of(one);
        plant(&live, make_node(count_of(zero) + count_of(one),
                               lwi_max(height_of(zero), height_of(one)) + 1, slot_of(zero)));
    }
    if (height_of(live.nodes[0]) > LONGEST_CODE) {
        return LWI_FAIL(LW_ERROR_DATA, "input: needs codes of over %d bits; compress it in parts",
                        LONGEST_CODE);
    }

    /* From the root down, each parent's path passes to its children. */
    *tree = (lwi_code_tree){.bits = 0};
    while (parents-- > 0) {
        const int zero = children[parents][0];
        const int one = children[parents][1];
        tree->codes[zero] <<= 1;
        tree->codes[one] = tree->codes[zero] | 1;
        tree->lengths[one] = ++tree->lengths[zero];
    }
    for (int byte = 0; byte < LWI_TREE_BYTES; byte++) {
        tree->bits += counts[byte] * tree->lengths[byte];
    }
    return LW_OK;
}
