/* The Huffman code that a reader of cudppCompress's output rebuilds from the histogram. It is not
 * lw_huffman_table's: it has a leaf for an end marker, and its codes are paths in the tree. */
#ifndef LWI_CUDPP_CODE_TREE_H
#define LWI_CUDPP_CODE_TREE_H

#include "core/base.h"

/* The bytes, and then the end marker, which counts once and is never written. */
enum { LWI_TREE_BYTES = 256, LWI_TREE_LEAVES };

typedef struct lwi_code_tree {
    uint8_t lengths[LWI_TREE_LEAVES];
    uint32_t codes[LWI_TREE_LEAVES];
    int64_t bits; /* that the counted bytes take */
} lwi_code_tree;

/* Counts are below 2^32. Fails if a code would have more than 32 bits. */
lw_status lwi_build_code_tree(const int64_t counts[LWI_TREE_BYTES], lwi_code_tree *tree);

#endif
