/* A list on the GPU: the original one, or a list of the pieces of a longer one. */
#ifndef LWI_LISTRANK_LEVEL_CUH
#define LWI_LISTRANK_LEVEL_CUH

#include "cuda/launch.cuh"
#include "listrank/listrank.h"

namespace {

/* Before a walk passes, a node has its link and the number of original nodes that it stands for.
 * Afterwards it has WALKED with its piece, and the number before it in that piece. Once it is
 * ranked, the number is its rank. */
template <typename Word>
struct alignas(2 * sizeof(Word)) node {
    Word link;
    Word number;
};

template <typename Word>
constexpr Word WALKED = Word(1) << (8 * sizeof(Word) - 1);
template <typename Word>
constexpr Word TAIL = WALKED<Word> - 1;
template <typename Word>
constexpr Word BROKEN = WALKED<Word> - 2;

template <typename Word>
struct list_level {
    node<Word> *nodes;
    int64_t count;
    int64_t head;
    int shift;
    node<Word> *pieces;
    lwi_list_job job;
    bool wide_indices;
    void *ranks; /* NULL unless these are the original nodes */
    uint64_t *problem;
    unsigned long long *unsound; /* if not NULL, cleared if the list is sound */
};

template <typename Word>
LWI_DEVICE Word splitter_of(const list_level<Word> &level, int64_t run) {
    return Word(lwi_splitter(run, level.shift, level.count, level.head));
}

template <typename Word>
LWI_DEVICE uint64_t read_link(const list_level<Word> &level, int64_t at) {
    return level.wide_indices ? static_cast<const uint64_t *>(level.job.next)[at]
                              : static_cast<const uint32_t *>(level.job.next)[at];
}

/* Reports the link of an original node if it is out of range. */
template <typename Word>
LWI_DEVICE Word check_link(const list_level<Word> &level, int64_t at, uint64_t link) {
    if (link < uint64_t(level.count)) {
        return Word(link);
    }
    if (link == (level.wide_indices ? UINT64_MAX : UINT32_MAX)) {
        return TAIL<Word>;
    }
    lwi_report(level.problem, LWI_BAD_LINK, at);
    return BROKEN<Word>;
}

template <typename Word>
LWI_DEVICE void store_rank(const list_level<Word> &level, int64_t at, Word rank) {
    const Word in_range = rank < uint64_t(level.job.count) ? rank : 0;
    if (level.ranks == nullptr) {
        level.nodes[at].number = rank;
    } else if (level.wide_indices) {
        static_cast<uint64_t *>(level.ranks)[at] = in_range;
    } else {
        static_cast<uint32_t *>(level.ranks)[at] = uint32_t(in_range);
    }
}

} // namespace

#endif
