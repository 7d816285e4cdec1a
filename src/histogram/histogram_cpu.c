/* Vectors turn a chunk of elements into a list of bins, and a scalar loop counts the list into the
 * thread's own table. The tables are added up at the end.
 *
 * An increment waits for the previous one of the same counter. So a small table has several copies
 * of each counter, which neighbouring elements take in turn, and a large one adds a vector of equal
 * bins at once. */
#include "cpu/convert.h"
#include "cpu/first_bad.h"
#include "cpu/pool.h"
#include "cpu/simd.h"
#include "histogram/bins.h"
#include "histogram/histogram.h"

#include <math.h>

enum {
    CHUNK = 256,
    ELEMENTS_PER_TASK = 16 << 10,
    ELEMENTS_PER_THREAD = 32 << 10,
    BINS_PER_TASK = 16 << 10,
    COPIES = 4,
    MOST_COPIED_BINS = 2048,
    CACHED_BINS = 64 << 10, /* a larger table is prefetched */
    PREFETCH_BYTES = 2 << 10,
    LANES = LWI_VECTOR_BYTES / 8,
};

typedef struct histogram_work {
    const lwi_histogram_job *job;
    lwi_bins bins;
    bool wide_bins; /* far wider than the rounding errors of their edges */
    int64_t copies;
    int64_t tables;     /* in scratch; a further worker counts straight into the output */
    int64_t table_size; /* in counters */
    int64_t *scratch;
    lwi_first_bad first_bad;
} histogram_work;

/* With wide bins, the edge nearest to an estimate is one of the element's own two, and comparing
 * with it decides as lwi_find_bin would. Adding 2^52 rounds to an integer in the low bits. */
LWI_INLINE lwi_vector find_wide_bins(lwi_bins bins, lwi_f64s values) {
    const lwi_f64s rounder = (lwi_f64s){0} + 0x1p52;
    const lwi_f64s last = (lwi_f64s){0} + (double)bins.last;
    const lwi_f64s estimate = (values - bins.lower) * bins.per_unit;
    const lwi_f64s nearest =
        (lwi_f64s)lwi_lesser((lwi_vector)estimate, (lwi_vector)last, LW_F64) + rounder;
    const lwi_f64s edge = bins.lower + (nearest - rounder) * bins.width;
    return (lwi_vector)((lwi_u64s)nearest - (lwi_u64s)rounder + (lwi_u64s)(values < edge));
}

/* Lists the bins of the values that have one, and returns their number. */
static int64_t list_bins(const histogram_work *work, const double *values, int64_t count,
                         int64_t *list) {
    const lwi_bins bins = work->bins;
    const int64_t vectorised = work->wide_bins ? count - count % LANES : 0;
    uint64_t all_inside = lwi_low_bits(LANES);
    uint8_t inside[CHUNK / LANES];
    for (int64_t at = 0; at < vectorised; at += LANES) {
        const lwi_f64s vector = (lwi_f64s)lwi_load(values + at);
        const lwi_vector mask =
            (lwi_vector)(vector >= bins.lower) & (lwi_vector)(vector <= bins.upper);
        inside[at / LANES] = (uint8_t)lwi_mask_bits(mask, 8);
        all_inside &= inside[at / LANES];
        lwi_store(list + at, find_wide_bins(bins, vector));
    }
    int64_t listed = vectorised;
    if (all_inside != lwi_low_bits(LANES)) {
        listed = 0;
        for (int64_t at = 0; at < vectorised; at += LANES) {
            lwi_store_kept(list + listed, lwi_load(list + at), inside[at / LANES], 8);
            listed += __builtin_popcount(inside[at / LANES]);
        }
    }
    for (int64_t at = vectorised; at < count; at++) {
        list[listed] = lwi_find_bin(bins, values[at]);
        listed += list[listed] >= 0;
    }
    return listed;
}

/* How many of the list's first entries are bins. */
static int64_t leading_bins(const int64_t *list, int64_t count, int64_t bins) {
    uint64_t signs = 0;
    for (int64_t i = 0; i < count; i++) {
        signs |= (uint64_t)list[i] | ((uint64_t)(bins - 1) - (uint64_t)list[i]);
    }
    if (signs >> 63 == 0) {
        return count;
    }
    int64_t good = 0;
    while (list[good] >= 0 && list[good] < bins) {
        good++;
    }
    return good;
}

static void count_list(const histogram_work *work, const int64_t *list, int64_t count,
                       int64_t *restrict table) {
    enum { RUN = 8 };
    const int64_t copies = work->copies;
    if (work->job->bins > CACHED_BINS) {
        for (int64_t i = 0; i < count; i++) {
            __builtin_prefetch(&table[list[i]], 1, 2);
        }
    }
    int64_t at = 0;
    for (; copies == COPIES && at + RUN <= count; at += RUN) {
#pragma GCC unroll 8
        for (int i = 0; i < RUN; i++) {
            table[list[at + i] * COPIES + i % COPIES]++;
        }
    }
    for (; at + RUN <= count; at += RUN) {
        lwi_vector differences = {0};
        for (int i = 0; i < RUN; i += LANES) {
            differences |= lwi_load(list + at + i) ^ list[at];
        }
        if (lwi_equal_bits(differences, (lwi_vector){0}, LW_I32) == lwi_low_bits(2L * LANES)) {
            table[list[at]] += RUN;
            continue;
        }
#pragma GCC unroll 8
        for (int i = 0; i < RUN; i++) {
            table[list[at + i]]++;
        }
    }
    for (; at < count; at++) {
        table[list[at] * copies]++;
    }
}

static void count_task(void *shared, int64_t task, int worker) {
    histogram_work *work = shared;
    const lwi_histogram_job *job = work->job;
    const int64_t size = lwi_lane_size(job->type);
    int64_t *table =
        worker < work->tables ? work->scratch + worker * work->table_size : job->counts;
    const int64_t end = lwi_min(job->count, (task + 1) * ELEMENTS_PER_TASK);
    _Alignas(LWI_ALIGNMENT) double doubles[CHUNK];
    _Alignas(LWI_ALIGNMENT) int64_t buffer[CHUNK];
    for (int64_t begin = task * ELEMENTS_PER_TASK; begin < end; begin += CHUNK) {
        const char *input = (const char *)job->input + begin * size;
        const int64_t count = lwi_min(CHUNK, end - begin);
        for (int64_t line = 0; line < count * size; line += LWI_CACHE_LINE) {
            lwi_prefetch(input + line, PREFETCH_BYTES);
        }
        if (!job->by_value) {
            const double *values = LWI_CPU(lwi_to_double)(job->type, input, count, doubles);
            count_list(work, buffer, list_bins(work, values, count, buffer), table);
            continue;
        }
        const int64_t *list = LWI_CPU(lwi_to_int64)(job->type, input, count, buffer);
        const int64_t good = leading_bins(list, count, job->bins);
        if (good < count) {
            lwi_note_bad(&work->first_bad, begin + good);
            return;
        }
        count_list(work, list, count, table);
    }
}

static void clear_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const histogram_work *work = shared;
    const int64_t first = task * BINS_PER_TASK;
    const size_t bytes = (size_t)lwi_min(BINS_PER_TASK, work->job->bins - first) * sizeof(int64_t);
    memset(work->job->counts + first, 0, bytes);
    for (int64_t table = 0; table < work->tables; table++) {
        memset(work->scratch + table * work->table_size + first * work->copies, 0,
               bytes * (size_t)work->copies);
    }
}

static void add_tables_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const histogram_work *work = shared;
    const int64_t end = lwi_min(work->job->bins, (task + 1) * BINS_PER_TASK);
    int64_t *restrict counts = work->job->counts;
    for (int64_t table = 0; table < work->tables; table++) {
        const int64_t *counters = work->scratch + table * work->table_size;
        for (int64_t bin = task * BINS_PER_TASK; bin < end; bin++) {
            const int64_t *first = counters + bin * work->copies;
            counts[bin] += work->copies == 1 ? first[0] : first[0] + first[1] + first[2] + first[3];
        }
    }
}

static lw_status count_elements(lw_context *context, const lwi_histogram_job *job) {
    histogram_work work = {.job = job, .first_bad = LWI_NONE_BAD};
    if (!job->by_value) {
        work.bins = lwi_equal_bins(job->lower, job->upper, job->bins);
        work.wide_bins = work.bins.width > 0x1p-48 * fabs(job->lower) &&
                         work.bins.width > 0x1p-48 * fabs(job->upper);
    }
    /* A table must count more elements than it has counters to be worth clearing and adding. */
    const int workers = lwi_workers(context, job->count, lwi_max(ELEMENTS_PER_THREAD, job->bins));
    const bool copied = job->bins <= MOST_COPIED_BINS && job->count >= 8L * COPIES * job->bins;
    work.copies = copied ? COPIES : 1;
    work.tables = copied ? workers : workers - 1;
    work.table_size = lwi_round_up(job->bins * work.copies, 2L * LWI_CACHE_LINE / sizeof(int64_t));
    void *scratch = NULL;
    LWI_TRY(lwi_host_scratch(context, (size_t)(work.tables * work.table_size) * sizeof(int64_t),
                             &scratch));
    work.scratch = scratch;
    const int64_t bin_tasks = lwi_divide_up(job->bins, BINS_PER_TASK);
    const int bin_workers = lwi_workers(context, job->bins * workers, 4L * BINS_PER_TASK);
    LWI_TRY(lwi_parallel(context, bin_workers, bin_tasks, clear_task, &work));
    LWI_TRY(lwi_parallel(context, workers, lwi_divide_up(job->count, ELEMENTS_PER_TASK), count_task,
                         &work));
    if (work.tables > 0) {
        LWI_TRY(lwi_parallel(context, bin_workers, bin_tasks, add_tables_task, &work));
    }
    return lwi_report_bad(&work.first_bad, LWI_BAD_BIN);
}

/* Bytes are counted by value, so that each of the 256 values needs its bin found only once. */
static lw_status count_bytes(lw_context *context, const lwi_histogram_job *job) {
    int64_t tallies[UINT8_MAX + 1];
    const lwi_histogram_job by_value = {LW_U8,   job->input, job->count, UINT8_MAX + 1,
                                        tallies, true,       0,          0};
    LWI_TRY(count_elements(context, &by_value));
    const lwi_bins bins = lwi_equal_bins(job->lower, job->upper, job->bins);
    memset(job->counts, 0, (size_t)job->bins * sizeof(int64_t));
    for (int byte = 0; byte <= UINT8_MAX; byte++) {
        const int32_t bin = lwi_find_bin(bins, job->type == LW_I8 ? (int8_t)byte : byte);
        if (bin >= 0) {
            job->counts[bin] += tallies[byte];
        }
    }
    return LW_OK;
}

lw_status LWI_CPU(lwi_histogram)(lw_context *context, const void *untyped) {
    const lwi_histogram_job *job = untyped;
    const bool many_bytes = lwi_lane_size(job->type) == 1 && job->count >= ELEMENTS_PER_TASK;
    return many_bytes && !job->by_value && job->bins <= CACHED_BINS ? count_bytes(context, job)
                                                                    : count_elements(context, job);
}
