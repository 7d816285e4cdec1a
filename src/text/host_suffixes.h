/* Suffix sorting on the CPU.
 *
 * A suffix rises if it is below the one that starts a byte later, and otherwise falls. A valley is
 * a rising suffix that starts just after a falling one. At most half of all suffixes are valleys,
 * and their order gives that of the others in two scans (Nong, Zhang and Chan, "Linear suffix array
 * construction by almost pure induced-sorting", 2009). The steps:
 *
 * 1. Find the valleys, and list them by their first byte as words: a key, then a position.
 * 2. Sort them by their bytes, within a budget that is linear in the text.
 * 3. If repeats have left some tied, sort those as the suffixes of a shorter text.
 * 4. Induce the rest.
 *
 * A text that is mostly repeats is first cut into phrases, so that steps 2 and 3 have less to do.
 *
 * Valleys compare as if the text went on with zeros for ever. Each holds a rise, and so a byte that
 * is not zero, which makes them all differ, in their true order. */
#ifndef LWI_HOST_SUFFIXES_H
#define LWI_HOST_SUFFIXES_H

#include "cpu/pool.h"
#include "sort/host_network.h"
#include "text/text.h"

/* Words share memory with indices. */
typedef uint64_t lwi_valley_word __attribute__((may_alias));

/* Marks a sorted word that is still tied with the one before. */
#define LWI_TIED ((uint64_t)1 << 63)

typedef struct lwi_suffix_sort {
    lw_context *context; /* NULL for one worker that cannot be cancelled and never allocates */
    int workers;
    const uint8_t *text;
    int64_t count; /* at least 1 */
    int index_size;
    void *suffixes;
    uint8_t *before; /* gets the byte before each suffix, cyclically; may overlap `spare` */
    char *spare;     /* lwi_suffix_spare bytes, or lwi_suffix_ample without a context */
    size_t spare_bytes;

    /* Step 1 sets the rest. */
    int position_bits;
    lwi_valley_word *words;                     /* at the end of `suffixes` */
    uint64_t *valley_bits;                      /* at the start of `spare` */
    int64_t starts[LWI_BYTE_VALUES + 1];        /* of each first byte's suffixes */
    int64_t valley_starts[LWI_BYTE_VALUES + 1]; /* of its words */
} lwi_suffix_sort;

enum { LWI_SUFFIX_WORKER_BYTES = 128 << 10 };

/* The room for a bit a byte, and one more word. */
static inline size_t lwi_bitmap_bytes(int64_t count) {
    return (size_t)lwi_round_up(count / 64 * 8 + 8, LWI_ALIGNMENT);
}

/* With this much, step 3 asks the context for more if the shorter text's alphabet is huge. */
static inline size_t lwi_suffix_spare(int64_t count, int workers) {
    return 3 * lwi_bitmap_bytes(count) + (size_t)workers * LWI_SUFFIX_WORKER_BYTES;
}

/* With this much, it never does. */
static inline size_t lwi_suffix_ample(int64_t count, int index_size, int workers) {
    return lwi_suffix_spare(count, workers) +
           (size_t)lwi_round_up(count / 2 * index_size, LWI_ALIGNMENT);
}

static inline void *lwi_worker_spare(const lwi_suffix_sort *sort, int worker) {
    return sort->spare + lwi_bitmap_bytes(sort->count) + (size_t)worker * LWI_SUFFIX_WORKER_BYTES;
}

static inline int64_t lwi_valley_count(const lwi_suffix_sort *sort) {
    return sort->valley_starts[LWI_BYTE_VALUES];
}

static inline int64_t lwi_word_position(uint64_t word, int position_bits) {
    return (int64_t)(word & (((uint64_t)1 << position_bits) - 1));
}

static inline int64_t lwi_index_at(const void *indices, int size, int64_t place) {
    return size == 4 ? ((const uint32_t *)indices)[place] : ((const int64_t *)indices)[place];
}

static inline void lwi_set_index(void *indices, int size, int64_t place, int64_t index) {
    if (size == 4) {
        ((uint32_t *)indices)[place] = (uint32_t)index;
    } else {
        ((int64_t *)indices)[place] = index;
    }
}

static inline bool lwi_suffix_cancel_pending(const lwi_suffix_sort *sort) {
    return sort->context != NULL && lwi_cancel_pending(sort->context);
}

static inline lw_status lwi_suffix_cancelled(const lwi_suffix_sort *sort) {
    return sort->context != NULL ? lwi_check_cancelled(sort->context) : LW_OK;
}

static inline lw_status lwi_suffix_tasks(const lwi_suffix_sort *sort, int64_t task_count,
                                         lwi_task *task, void *shared) {
    if (sort->context != NULL) {
        return lwi_parallel(sort->context, sort->workers, task_count, task, shared);
    }
    for (int64_t index = 0; index < task_count; index++) {
        task(shared, index, 0);
    }
    return LW_OK;
}

/* Moves the sorted valleys from the start of `suffixes` to the end of each byte's suffixes. */
void lwi_plant_positions(const lwi_suffix_sort *sort);

/* Step 3, which plants the valleys. */
lw_status lwi_break_ties(const lwi_suffix_sort *sort);

/* The suffix array of a text of numbers below `symbols`, which are all in use. There are no more
 * than valleys, for each of which it spoils an index at the start of `suffixes`. */
lw_status lwi_sort_names(const lwi_suffix_sort *sort, const uint32_t *names, int64_t count,
                         int64_t symbols, uint32_t *order);

/* A suffix's section in its bucket is its second byte, plus one if it rises. The text's last suffix
 * is in none, and comes before them. */
enum { LWI_SECTIONS = LWI_BYTE_VALUES + 1 };

typedef struct lwi_sections {
    int64_t starts[LWI_SECTIONS + 1][LWI_BYTE_VALUES]; /* by section, and then by bucket */
} lwi_sections;

#ifdef LWI_ISA
/* Step 1. The first leaves counts for the second in the workers' spare memory. */
lw_status LWI_CPU(lwi_find_valleys)(lwi_suffix_sort *sort);
lw_status LWI_CPU(lwi_list_valleys)(lwi_suffix_sort *sort);

/* Counts and lists whichever valleys `valley_bits` holds, at the start of `suffixes`. */
lw_status LWI_CPU(lwi_list_some_valleys)(lwi_suffix_sort *sort);

/* Step 2. A tie is as dear as step 3 is for `all_valleys`. */
lw_status LWI_CPU(lwi_sort_valleys)(const lwi_suffix_sort *sort, int64_t all_valleys,
                                    bool *any_tied);

/* Follows lwi_find_valleys. Either plants the valleys, or leaves things as they were. */
lw_status LWI_CPU(lwi_sort_by_phrases)(lwi_suffix_sort *sort, bool *planted);

/* For more than one worker. Spoils the spare memory. */
lw_status LWI_CPU(lwi_find_sections)(const lwi_suffix_sort *sort, lwi_sections *sections);

/* Step 4 for more than one worker. */
lw_status LWI_CPU(lwi_induce_together)(const lwi_suffix_sort *sort);
#endif

/* All four steps. */
typedef lw_status lwi_suffix_sorter(lwi_suffix_sort *sort);
lwi_suffix_sorter lwi_sort_suffixes_baseline, lwi_sort_suffixes_avx2, lwi_sort_suffixes_avx512;

/* A block is some copies of a root that is no power itself. */
typedef struct lwi_root {
    int64_t length;
    int64_t least; /* where its least rotation starts */
} lwi_root;

typedef lwi_root lwi_root_finder(const uint8_t *block, int64_t length);
lwi_root_finder lwi_find_root_baseline, lwi_find_root_avx2, lwi_find_root_avx512;

#endif
