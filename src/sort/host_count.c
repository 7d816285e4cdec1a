/* Sorting integer keys with a narrow range: count each number, then write that many copies. */
#include "sort/host_sort.h"
#include "sort/host_split.h"

enum { KEYS_PER_BIN = 2 }; /* fewer are not worth counting */

/* Each worker counts in its own room. The first room then holds where each number's run ends. */
typedef struct counting {
    const lwi_sort_crew *crew;
    const lwi_sort_range *range;
    lwi_key_scale scale;
    size_t bins;
    int tallies;
} counting;

bool lwi_worth_counting(const lwi_sorter *sorter, const lwi_sort_range *range,
                        const lwi_key_survey *survey) {
    const int64_t most_bins = lwi_min(lwi_min(LWI_SORT_MOST_BINS, range->count / KEYS_PER_BIN),
                                      (int64_t)(sorter->room_bytes / sizeof(uint32_t)));
    return !range->floats && lwi_numbers_suffice(sorter, range, survey) &&
           range->count <= UINT32_MAX && survey->high - survey->low < (uint64_t)most_bins;
}

static uint32_t *tallies_of(const counting *work, int worker) {
    return (uint32_t *)lwi_crew_room(work->crew, worker);
}

static void count_piece(void *shared, int64_t task, int worker) {
    const counting *work = shared;
    const lwi_sorter *sorter = work->crew->sorter;
    const lwi_sort_range piece = lwi_crew_piece(work->crew, *work->range, task);
    _Alignas(LWI_ALIGNMENT) uint32_t bins[LWI_SORT_BATCH];
    for (int64_t done = 0; done < piece.count; done += LWI_SORT_BATCH) {
        const int count = (int)lwi_min(LWI_SORT_BATCH, piece.count - done);
        const char *keys = lwi_keys_at(sorter, piece.side, piece.begin + done);
        lwi_kernels_for(sorter, &piece)->find_cells(keys, count, &work->scale, bins);
        lwi_tally(bins, count, tallies_of(work, worker), work->tallies == 1 ? 0 : work->bins, keys,
                  sorter->key_size);
    }
}

static void find_run_ends(const counting *work) {
    uint32_t *ends = tallies_of(work, 0);
    for (int tally = 1; tally < work->crew->workers * work->tallies; tally++) {
        const uint32_t *counts =
            tallies_of(work, tally / work->tallies) + (size_t)(tally % work->tallies) * work->bins;
        for (size_t bin = 0; bin < work->bins; bin++) {
            ends[bin] += counts[bin];
        }
    }
    uint32_t total = 0;
    for (size_t bin = 0; bin < work->bins; bin++) {
        total += ends[bin];
        ends[bin] = total;
    }
}

/* A run's last store spills into the runs after it, which then overwrite that, but never past
 * `end`. */
static void write_piece(void *shared, int64_t task, int worker) {
    (void)worker;
    const counting *work = shared;
    const size_t size = work->crew->sorter->key_size;
    const lwi_sort_range piece = lwi_crew_piece(work->crew, *work->range, task);
    const uint32_t *run_ends = tallies_of(work, 0);
    const uint64_t low = work->scale.low;
    const uint64_t repeat = UINT64_MAX / piece.order.mask;
    char *keys = lwi_keys_at(work->crew->sorter, LWI_IN_OUTPUT, work->range->begin);
    size_t next = (size_t)(piece.begin - work->range->begin) * size;
    const size_t end = next + (size_t)piece.count * size;
    size_t bin = 0;
    for (size_t stride = LWI_SORT_MOST_BINS; stride != 0; stride /= 2) {
        bin += bin + stride < work->bins && run_ends[bin + stride - 1] * size <= next ? stride : 0;
    }
    const size_t pair = 2 * sizeof(lwi_vector);
    for (; next < end; bin++) {
        const lwi_vector copies =
            lwi_splat(((low + bin) ^ piece.order.flip) * repeat, sizeof(uint64_t));
        const size_t run_end = (size_t)lwi_min((int64_t)(run_ends[bin] * size), (int64_t)end);
        if (run_end + pair <= end) {
            do {
                lwi_store(keys + next, copies);
                lwi_store(keys + next + sizeof copies, copies);
                next += pair;
            } while (next < run_end);
        } else {
            lwi_write_copies(keys + next, run_end - next, copies);
        }
        next = run_end;
    }
}

lw_status lwi_sort_by_counting(const lwi_sort_crew *crew, const lwi_sort_range *range,
                               const lwi_key_survey *survey) {
    counting work = {.crew = crew,
                     .range = range,
                     .scale = {.order = range->order, .low = survey->low},
                     .bins = (size_t)(survey->high - survey->low) + 1};
    const size_t bytes = work.bins * sizeof(uint32_t);
    work.tallies =
        work.bins <= LWI_SORT_MOST_BUCKETS && LWI_TALLIES * bytes <= crew->sorter->room_bytes
            ? LWI_TALLIES
            : 1;
    for (int worker = 0; worker < crew->workers; worker++) {
        memset(tallies_of(&work, worker), 0, (size_t)work.tallies * bytes);
    }
    LWI_TRY(lwi_crew_pass(crew, range, count_piece, &work));
    find_run_ends(&work);
    return lwi_crew_pass(crew, range, write_piece, &work);
}
