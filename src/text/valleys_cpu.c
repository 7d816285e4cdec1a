/* Step 1 of host_suffixes.h: finding the valleys, 64 bytes at a time, and listing them. */
#include "text/host_slopes.h"

/* Tallies take turns, so that a run of one byte does not wait for one counter. */
enum { TALLIES = 4 };

/* What a worker's stretch of the text holds. */
typedef struct census {
    int64_t bytes[LWI_BYTE_VALUES];
    int64_t valleys[LWI_BYTE_VALUES]; /* later, where its next word goes */
} census;

static void count_blocks(const survey *work, int64_t begin, int64_t end, census *found) {
    const lwi_suffix_sort *sort = work->sort;
    uint32_t tallies[TALLIES][2][LWI_BYTE_VALUES] = {0};
    uint64_t rises = rises_at(work, end);
    for (int64_t first = end - BLOCK; first >= begin; first -= BLOCK) {
        const uint8_t *bytes = lwi_text_at(&work->text, first);
        rises = block_slopes(bytes, rises).rises;
        const bool after_fall = first > 0 && sort->text[first - 1] > bytes[0];
        const uint64_t valleys = rises & ~(rises << 1 | !after_fall);
        sort->valley_bits[first / BLOCK] = valleys;
#pragma GCC unroll 64
        for (int i = 0; i < BLOCK; i++) {
            tallies[i % TALLIES][valleys >> i & 1][bytes[i]]++;
        }
    }
    for (int tally = 0; tally < TALLIES; tally++) {
        for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
            found->bytes[byte] += tallies[tally][0][byte] + tallies[tally][1][byte];
            found->valleys[byte] += tallies[tally][1][byte];
        }
    }
    found->bytes[0] -= lwi_max(0, end - sort->count);
}

static void count_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const survey *work = shared;
    census *found = memset(lwi_worker_spare(work->sort, (int)task), 0, sizeof *found);
    const int64_t end = stretch_end(work, task);
    for (int64_t begin = task * work->stretch; begin < end; begin += TALLIED_BYTES) {
        count_blocks(work, begin, lwi_min(end, begin + TALLIED_BYTES), found);
    }
}

static void recount_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const survey *work = shared;
    const lwi_suffix_sort *sort = work->sort;
    census *found = lwi_worker_spare(sort, (int)task);
    memset(found->valleys, 0, sizeof found->valleys);
    const int64_t end = stretch_end(work, task);
    for (int64_t first = task * work->stretch; first < end; first += BLOCK) {
        for (uint64_t bits = sort->valley_bits[first / BLOCK]; bits != 0; bits &= bits - 1) {
            found->valleys[sort->text[first + __builtin_ctzll(bits)]]++;
        }
    }
}

static void list_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const survey *work = shared;
    const lwi_suffix_sort *sort = work->sort;
    const census *found = lwi_worker_spare(sort, (int)task);
    lwi_valley_word *next[LWI_BYTE_VALUES];
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        next[byte] = sort->words + found->valleys[byte];
    }
    const uint64_t key_mask = ~lwi_low_bits(sort->position_bits);
    const int64_t end = stretch_end(work, task);
    for (int64_t first = task * work->stretch; first < end; first += BLOCK) {
        const uint8_t *bytes = lwi_text_at(&work->text, first);
        const uint64_t base = LWI_LOWEST_WIDE_WORD + (uint64_t)first;
        for (uint64_t bits = sort->valley_bits[first / BLOCK]; bits != 0; bits &= bits - 1) {
            const uint64_t i = (uint64_t)__builtin_ctzll(bits);
            const uint64_t key = lwi_leading_bits(bytes + i + 1, LWI_WIDE_WORD_BITS) & key_mask;
            *next[bytes[i]]++ = key + base + i;
        }
    }
}

static void find_starts(lwi_suffix_sort *sort) {
    int64_t suffixes = 0;
    int64_t valleys = 0;
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        sort->starts[byte] = suffixes;
        sort->valley_starts[byte] = valleys;
        for (int task = 0; task < sort->workers; task++) {
            census *found = lwi_worker_spare(sort, task);
            const int64_t own = found->valleys[byte];
            found->valleys[byte] = valleys;
            valleys += own;
            suffixes += found->bytes[byte];
        }
    }
    sort->starts[LWI_BYTE_VALUES] = suffixes;
    sort->valley_starts[LWI_BYTE_VALUES] = valleys;
}

static lw_status run_survey(const lwi_suffix_sort *sort, lwi_task *task) {
    survey work;
    start_survey(&work, sort, sort->workers);
    return lwi_suffix_tasks(sort, sort->workers, task, &work);
}

lw_status LWI_CPU(lwi_find_valleys)(lwi_suffix_sort *sort) {
    sort->position_bits = 64 - __builtin_clzll((uint64_t)(sort->count - 1) | 1);
    sort->valley_bits = (uint64_t *)sort->spare;
    LWI_TRY(run_survey(sort, count_task));
    find_starts(sort);
    return LW_OK;
}

lw_status LWI_CPU(lwi_list_valleys)(lwi_suffix_sort *sort) {
    /* Under half of the suffixes are valleys, which leaves an index to spare for alignment. */
    char *end = (char *)sort->suffixes + sort->count * sort->index_size;
    sort->words = (lwi_valley_word *)(end - (uintptr_t)end % 8) - lwi_valley_count(sort);
    return run_survey(sort, list_task);
}

lw_status LWI_CPU(lwi_list_some_valleys)(lwi_suffix_sort *sort) {
    LWI_TRY(run_survey(sort, recount_task));
    find_starts(sort);
    sort->words = (lwi_valley_word *)((char *)sort->suffixes + (uintptr_t)sort->suffixes % 8);
    return run_survey(sort, list_task);
}
