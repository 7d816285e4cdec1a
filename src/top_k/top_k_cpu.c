/* The steps of top_k.c. Each one's work is a matrix with a row for each row of keys. */
#include "top_k/host_top_k.h"

#include "cpu/items.h"
#include "cpu/pool.h"
#include "sort/host_numbers.h"

/* Tuning. */
enum { BATCH = 1 << LWI_MOST_GROUP_BITS, KEYS_PER_TASK = 1 << 15, KEYS_PER_THREAD = 1 << 16 };
enum { SHORT_ROW = 128, FEW_KEYS = 4096, KEYS_PER_SHARE = 1 << 16 /* for each thread */ };

/* A threshold serves rows of these lengths, if they have this many keys for each that is picked. */
enum { LEAST_LISTED = 512, MOST_LISTED = 1 << 22 };
enum { LEAST_KEYS_PER_PICK = 3, MOST_KEYS_PER_PICK = LWI_VECTOR_BYTES > 16 ? 64 : 16 };
enum { THREADS_PER_LISTED_ROW = 4 };

/* Does the cells of one row from `begin` to `end`. */
typedef void row_step(const lwi_top_k_step *step, int64_t row, int64_t begin, int64_t end);

typedef struct matrix {
    const lwi_top_k_step *step;
    row_step *run;
    int64_t columns;
    int64_t cells_per_task;
} matrix;

static void run_cells(void *shared, int64_t task, int worker) {
    (void)worker;
    const matrix *work = shared;
    const int64_t first = task * work->cells_per_task;
    int64_t left =
        lwi_min(work->cells_per_task, work->step->job.rows.shape.groups * work->columns - first);
    for (int64_t row = first / work->columns, begin = first % work->columns; left > 0; row++) {
        const int64_t end = lwi_min(work->columns, begin + left);
        work->run(work->step, row, begin, end);
        left -= end - begin;
        begin = 0;
    }
}

/* A cell costs about 2^cost_bits keys. */
static lw_status run_matrix(lw_context *context, const lwi_top_k_step *step, row_step *run,
                            int64_t columns, int cost_bits) {
    matrix work = {step, run, columns, KEYS_PER_TASK >> cost_bits};
    const int64_t cells = step->job.rows.shape.groups * columns;
    return lwi_parallel(context, lwi_workers(context, cells << cost_bits, KEYS_PER_THREAD),
                        lwi_divide_up(cells, work.cells_per_task), run_cells, &work);
}

LWI_INLINE void number_keys_as(const lwi_key_rows *rows, int64_t first, int count,
                               void *restrict numbers, size_t size, bool floats) {
    const lwi_key_order order = rows->order;
    const char *keys = (const char *)rows->keys + (size_t)first * size;
    for (int i = 0; i < count; i++) {
        const uint64_t number = lwi_masked_number_at(keys, i, order, size, floats);
        if (size == 8) {
            ((uint64_t *)numbers)[i] = number;
        } else {
            ((uint32_t *)numbers)[i] = (uint32_t)number;
        }
    }
}

void LWI_CPU(lwi_number_keys)(const lwi_key_rows *rows, int64_t row, int64_t begin, int count,
                              char *numbers) {
    const int present = (int)lwi_min(count, rows->shape.length - begin);
    const int64_t first = row * rows->shape.pitch + begin;
    switch (lwi_is_float(rows->type) ? -lwi_lane_size(rows->type) : lwi_lane_size(rows->type)) {
    case 1:
        number_keys_as(rows, first, present, numbers, 1, false);
        break;
    case 2:
        number_keys_as(rows, first, present, numbers, 2, false);
        break;
    case 4:
        number_keys_as(rows, first, present, numbers, 4, false);
        break;
    case 8:
        number_keys_as(rows, first, present, numbers, 8, false);
        break;
    case -4:
        number_keys_as(rows, first, present, numbers, 4, true);
        break;
    default:
        number_keys_as(rows, first, present, numbers, 8, true);
    }
    if (present < count) {
        const size_t size = lwi_number_size(rows);
        memset(numbers + (size_t)present * size, 0xff, (size_t)(count - present) * size);
    }
}

/* Keeps the lesser of each two neighbours. */
static void halve(const void *restrict numbers, ptrdiff_t pairs, size_t size,
                  void *restrict lesser) {
    if (size == 8) {
        const uint64_t *wide = numbers;
        for (ptrdiff_t i = 0; i < pairs; i++) {
            ((uint64_t *)lesser)[i] = wide[2 * i] < wide[2 * i + 1] ? wide[2 * i] : wide[2 * i + 1];
        }
        return;
    }
    const uint32_t *words = numbers;
    for (ptrdiff_t i = 0; i < pairs; i++) {
        ((uint32_t *)lesser)[i] = words[2 * i] < words[2 * i + 1] ? words[2 * i] : words[2 * i + 1];
    }
}

static void find_row_minima(const lwi_top_k_step *step, int64_t row, int64_t begin, int64_t end) {
    const lwi_key_rows *rows = &step->job.rows;
    const int bits = step->group_bits;
    const size_t size = lwi_number_size(rows);
    char *minima =
        (char *)step->numbers + (size_t)(row * lwi_group_count(rows->shape.length, bits)) * size;
    _Alignas(LWI_ALIGNMENT) char halves[2][BATCH * sizeof(uint64_t)];
    for (int64_t group = begin; group < end; group += BATCH >> bits) {
        const int count = (int)lwi_min(BATCH >> bits, end - group) << bits;
        LWI_CPU(lwi_number_keys)(rows, row, group << bits, count, halves[0]);
        for (int turn = 1; turn <= bits; turn++) {
            halve(halves[1 - turn % 2], count >> turn, size,
                  turn < bits ? halves[turn % 2] : minima + (size_t)group * size);
        }
    }
}

static void gather_row(const lwi_top_k_step *step, int64_t row, int64_t begin, int64_t end) {
    const int bits = step->group_bits;
    const size_t group_bytes = lwi_number_size(&step->job.rows) << bits;
    const int64_t *groups = step->groups.positions + row * step->groups.pitch;
    for (int64_t pick = begin; pick < end; pick++) {
        LWI_CPU(lwi_number_keys)
        (&step->job.rows, row, groups[pick] << bits, 1 << bits,
         (char *)step->numbers + (size_t)(row * step->job.k + pick) * group_bytes);
    }
}

static void write_row(const lwi_top_k_step *given, int64_t row, int64_t begin, int64_t end) {
    const lwi_top_k_step step = *given;
    const lwi_top_k_job *job = &step.job;
    const size_t size = (size_t)lwi_lane_size(job->rows.type);
    const char *keys = (const char *)job->rows.keys + (size_t)(row * job->rows.shape.pitch) * size;
    for (int64_t pick = begin; pick < end; pick++) {
        const int64_t position =
            lwi_position_of(&step, row, step.picks.positions[row * step.picks.pitch + pick]);
        if (job->indices != NULL) {
            job->indices[row * step.index_pitch + pick] = position;
        }
        if (job->top_keys != NULL) {
            lwi_copy_item((char *)job->top_keys + (size_t)(row * job->k + pick) * size,
                          keys + (size_t)position * size, size);
        }
    }
}

static lw_status find_minima(lw_context *context, const lwi_top_k_step *step) {
    const int64_t groups = lwi_group_count(step->job.rows.shape.length, step->group_bits);
    return run_matrix(context, step, find_row_minima, groups, step->group_bits);
}

static lw_status gather_groups(lw_context *context, const lwi_top_k_step *step) {
    return run_matrix(context, step, gather_row, step->job.k, step->group_bits);
}

static lw_status write_picks(lw_context *context, const lwi_top_k_step *step) {
    return run_matrix(context, step, write_row, step->job.k, LWI_LEAST_GROUP_BITS);
}

static bool suits_threshold(const lw_context *context, lw_shape shape, int64_t k) {
    return shape.length >= LEAST_LISTED && shape.length <= MOST_LISTED &&
           shape.length >= k * LEAST_KEYS_PER_PICK && shape.length <= k * MOST_KEYS_PER_PICK &&
           shape.groups * THREADS_PER_LISTED_ROW >= context->threads;
}

/* Short rows go a share at a time, so that what one step writes is in the cache for the next. */
lw_status LWI_CPU(lwi_top_k)(lw_context *context, const void *untyped) {
    const lwi_top_k_job *job = untyped;
    const lw_shape shape = job->rows.shape;
    if (suits_threshold(context, shape, job->k)) {
        return LWI_CPU(lwi_top_k_by_threshold)(context, job);
    }
    const lwi_top_k_device device = {.sort = LWI_CPU(lwi_segmented_sort),
                                     .find_minima = find_minima,
                                     .gather_groups = gather_groups,
                                     .write_picks = write_picks,
                                     .few_keys = shape.length <= SHORT_ROW ? FEW_KEYS : 0};
    if (shape.length > SHORT_ROW || shape.groups == 0 || job->k == 0) {
        return lwi_select_top_k(context, job, &device);
    }
    const int64_t size = lwi_lane_size(job->rows.type);
    const int64_t share = (int64_t)context->threads * KEYS_PER_SHARE / shape.length;
    const int scratch_used = context->host_scratch.used;
    for (int64_t first = 0; first < shape.groups; first += share) {
        lwi_top_k_job part = *job;
        part.rows.keys = (const char *)job->rows.keys + first * shape.pitch * size;
        part.rows.shape.groups = lwi_min(share, shape.groups - first);
        part.top_keys =
            job->top_keys != NULL ? (char *)job->top_keys + first * job->k * size : NULL;
        part.indices = job->indices != NULL ? job->indices + first * job->k : NULL;
        LWI_TRY(lwi_select_top_k(context, &part, &device));
        context->host_scratch.used = scratch_used;
    }
    return LW_OK;
}
