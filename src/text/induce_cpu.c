/* Step 4 of host_suffixes.h on one thread, and the sequence of all four.
 *
 * A forward scan meets the suffixes in order and puts each falling one that starts a byte earlier
 * at the front of its byte's bucket. A backward scan does the same for the rising ones, from the
 * buckets' ends. */
#include "cpu/chain.h"
#include "text/host_runs.h"

enum {
    PLANTED_WORDS = 4096,  /* by one task */
    LEAST_SHARED = 3 << 20 /* bytes times helpers, to repay the counting of pairs */
};

typedef struct planting {
    const lwi_suffix_sort *sort;
    lwi_chain read;
} planting;

/* Every valley has a higher suffix just before it, so no word lands on a later one. */
static void plant_task(void *shared, int64_t task, int worker) {
    (void)worker;
    planting *work = shared;
    const lwi_suffix_sort *sort = work->sort;
    const int size = sort->index_size;
    const int64_t first = task * PLANTED_WORDS;
    const int64_t count = lwi_min(PLANTED_WORDS, lwi_valley_count(sort) - first);
    const lwi_valley_word *words = sort->words + first;
    const int position_bits = sort->position_bits;
    union {
        uint32_t narrow[PLANTED_WORDS];
        int64_t wide[PLANTED_WORDS];
    } positions;
    for (int64_t i = 0; i < count; i++) {
        lwi_set_index(&positions, size, i, lwi_word_position(words[i], position_bits));
    }
    lwi_chain_pass(&work->read, task, lwi_chain_receive(&work->read, task));
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        const int64_t begin = lwi_max(first, sort->valley_starts[byte]);
        const int64_t end = lwi_min(first + count, sort->valley_starts[byte + 1]);
        if (begin < end) {
            const int64_t place = begin + sort->starts[byte + 1] - sort->valley_starts[byte + 1];
            memcpy((char *)sort->suffixes + place * size,
                   (char *)&positions + (begin - first) * size, (size_t)((end - begin) * size));
        }
    }
}

/* Moves each byte's sorted valleys to the end of its bucket. */
static lw_status plant_valleys(const lwi_suffix_sort *sort) {
    planting work = {.sort = sort};
    lwi_chain_start(&work.read, (lwi_value){0});
    return lwi_suffix_tasks(sort, lwi_divide_up(lwi_valley_count(sort), PLANTED_WORDS), plant_task,
                            &work);
}

static void scan_forwards(induction *work) {
    const lwi_suffix_sort *sort = work->sort;
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        work->edges[byte] = address_of(sort, sort->starts[byte]);
    }
    put(&work->edges[sort->text[sort->count - 1]], sort->index_size, false, sort->count - 1);
    for (int byte = 0; byte < LWI_BYTE_VALUES && !lwi_suffix_cancel_pending(sort); byte++) {
        const int64_t end = sort->starts[byte + 1];
        const int64_t valleys = sort->valley_starts[byte + 1] - sort->valley_starts[byte];
        scan_growing(work, (span){sort->starts[byte], end, byte, false, false}, byte, 0);
        scan(work, (span){end - valleys, end, byte, false, false});
    }
}

static void scan_backwards(induction *work) {
    const lwi_suffix_sort *sort = work->sort;
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        work->edges[byte] = address_of(sort, sort->starts[byte + 1]);
    }
    for (int byte = LWI_BYTE_VALUES - 1; byte >= 0 && !lwi_suffix_cancel_pending(sort); byte--) {
        const int64_t begin = sort->starts[byte];
        scan_growing(work, (span){begin, sort->starts[byte + 1], byte + 1, true, false}, byte, 0);
        scan(work, (span){begin, edge_place(work, byte), byte, true, true});
    }
}

static lw_status induce_alone(const lwi_suffix_sort *sort) {
    induction work;
    work.sort = sort;
    work.whole_text = -1;
    scan_forwards(&work);
    scan_backwards(&work);
    return lwi_suffix_cancelled(sort);
}

lw_status LWI_CPU(lwi_sort_suffixes)(lwi_suffix_sort *sort) {
    bool planted = false;
    LWI_TRY(LWI_CPU(lwi_find_valleys)(sort));
    LWI_TRY(LWI_CPU(lwi_sort_by_phrases)(sort, &planted));
    if (!planted) {
        bool any_tied = false;
        LWI_TRY(LWI_CPU(lwi_list_valleys)(sort));
        LWI_TRY(LWI_CPU(lwi_sort_valleys)(sort, lwi_valley_count(sort), &any_tied));
        LWI_TRY(any_tied ? lwi_break_ties(sort) : plant_valleys(sort));
    }
    const bool shared = sort->count * (sort->workers - 1) >= LEAST_SHARED;
    return shared ? LWI_CPU(lwi_induce_together)(sort) : induce_alone(sort);
}
