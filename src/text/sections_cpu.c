/* Finding the buckets' sections, by counting the text's pairs of bytes. */
#include "text/host_slopes.h"

enum { LISTED_PAIRS = 2048, SUMMED_BUCKETS = 16 /* by one task */ };

/* By second byte and then by first. Of the suffixes that start with a byte twice, only those that
 * fall are counted, which spares most runs. */
typedef uint32_t pair_counts[LWI_BYTE_VALUES][LWI_BYTE_VALUES];

typedef struct pair_survey {
    survey survey;
    int64_t tasks;
    pair_counts *counts; /* for each task */
    lwi_sections *sections;
} pair_survey;

static void count_pairs_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const pair_survey *all = shared;
    const survey *work = &all->survey;
    uint32_t(*counts)[LWI_BYTE_VALUES] = memset(all->counts[task], 0, sizeof(pair_counts));
    const int64_t begin = task * work->stretch;
    const int64_t last = work->sort->count - 1;
    uint64_t rises = rises_at(work, stretch_end(work, task));
    for (int64_t first = stretch_end(work, task) - BLOCK; first >= begin;) {
        uint8_t firsts[LISTED_PAIRS + BLOCK];
        uint8_t seconds[LISTED_PAIRS + BLOCK];
        int64_t listed = 0;
        for (; first >= begin && listed < LISTED_PAIRS; first -= BLOCK) {
            const uint8_t *bytes = lwi_text_at(&work->text, first);
            const slopes block = block_slopes(bytes, rises);
            rises = block.rises;
            const uint64_t counted = ~(block.level & rises) & lwi_low_bits(last - first);
            if ((counted & block.level) == UINT64_MAX) {
                counts[bytes[0]][bytes[0]] += BLOCK;
                continue;
            }
            for (int i = 0; i < BLOCK; i += LWI_VECTOR_BYTES) {
                const uint64_t kept = counted >> i & lwi_low_bits(LWI_VECTOR_BYTES);
                lwi_store_kept(firsts + listed, lwi_load(bytes + i), kept, 1);
                lwi_store_kept(seconds + listed, lwi_load(bytes + i + 1), kept, 1);
                listed += __builtin_popcountll(kept);
            }
        }
#pragma GCC unroll 4
        for (int64_t i = 0; i < listed; i++) {
            counts[seconds[i]][firsts[i]]++;
        }
    }
}

/* Sections of falling suffixes are laid from a bucket's start, and the others from its end. */
static void sum_pairs_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const pair_survey *all = shared;
    const lwi_suffix_sort *sort = all->survey.sort;
    const int64_t first = task * SUMMED_BUCKETS;
    int64_t sums[LWI_BYTE_VALUES][SUMMED_BUCKETS] = {0};
    for (int64_t stretch = 0; stretch < all->tasks; stretch++) {
        for (int second = 0; second < LWI_BYTE_VALUES; second++) {
            for (int i = 0; i < SUMMED_BUCKETS; i++) {
                sums[second][i] += all->counts[stretch][second][first + i];
            }
        }
    }
    for (int64_t byte = first; byte < first + SUMMED_BUCKETS; byte++) {
        int64_t(*starts)[LWI_BYTE_VALUES] = all->sections->starts;
        starts[0][byte] = sort->starts[byte] + (sort->text[sort->count - 1] == byte);
        for (int64_t second = 0; second <= byte; second++) {
            starts[second + 1][byte] = starts[second][byte] + sums[second][byte - first];
        }
        starts[LWI_SECTIONS][byte] = sort->starts[byte + 1];
        for (int64_t second = LWI_BYTE_VALUES - 1; second > byte; second--) {
            starts[second + 1][byte] = starts[second + 2][byte] - sums[second][byte - first];
        }
    }
}

_Static_assert(sizeof(pair_counts) <= 2L * LWI_SUFFIX_WORKER_BYTES, "two workers can count");

lw_status LWI_CPU(lwi_find_sections)(const lwi_suffix_sort *sort, lwi_sections *sections) {
    const int64_t wanted = lwi_max(sort->workers, lwi_divide_up(sort->count, TALLIED_BYTES));
    pair_survey all = {.tasks = lwi_min(wanted, (int64_t)(sort->spare_bytes / sizeof(pair_counts))),
                       .counts = (pair_counts *)sort->spare,
                       .sections = sections};
    start_survey(&all.survey, sort, all.tasks);
    LWI_TRY(lwi_suffix_tasks(sort, all.tasks, count_pairs_task, &all));
    return lwi_suffix_tasks(sort, LWI_BYTE_VALUES / SUMMED_BUCKETS, sum_pairs_task, &all);
}
