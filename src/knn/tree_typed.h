/* The tree for one type of coordinate. The including file defines REAL, its vector REALS and its
 * TYPE; WORD, WORDS and WORD_TYPE for the signed integers of that size; and TYPED(name). */

#define SIZE ((int)sizeof(REAL))
#define LANES (LWI_VECTOR_BYTES / SIZE)

LWI_INLINE lwi_vector TYPED(splat)(REAL value) {
    return (lwi_vector)(value - (REALS){0});
}

LWI_INLINE REAL *TYPED(leaf_at)(const lwi_tree *tree, int dimensions, int64_t leaf) {
    return (REAL *)tree->leaves + leaf * (dimensions + 1) * LWI_LEAF;
}

LWI_INLINE REAL *TYPED(node_at)(const lwi_tree *tree, int dimensions, int level, int64_t node) {
    return (REAL *)tree->nodes + (tree->level_starts[level] + node) * (2 * dimensions + 1) * FAN;
}

LWI_INLINE WORD TYPED(word_at)(const REAL *place) {
    WORD word = 0;
    memcpy(&word, place, sizeof word);
    return word;
}

LWI_INLINE void TYPED(set_word)(REAL *place, WORD word) {
    memcpy(place, &word, sizeof word);
}

#include "knn/tree_build_typed.h"
#include "knn/tree_results_typed.h"
#include "knn/tree_search_typed.h"

static const typed_tasks TYPED(tasks) = {
    TYPED(count_chunk), TYPED(widest_in_sample), TYPED(key_chunk),  TYPED(load_chunk),
    TYPED(pad_columns), TYPED(split_task),       TYPED(build_part), TYPED(box_nodes),
    TYPED(locate),      TYPED(search_plain),     TYPED(search_any)};

#undef SIZE
#undef LANES
#undef REAL
#undef REALS
#undef TYPE
#undef WORD
#undef WORDS
#undef WORD_TYPE
#undef TYPED
