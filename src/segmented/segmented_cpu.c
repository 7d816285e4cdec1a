/* A task takes consecutive groups with about equal numbers of keys. It sorts the short ones in
 * batches and the others one by one. Then all the threads together sort each very long one. */
#include "cpu/sharing.h"
#include "segmented/host_short.h"
#include "sort/host_sort.h"

/* Tuning. */
enum { KEYS_PER_TASK = 1 << 14, GROUP_COST = 1, LONG_GROUPS_PER_THREAD = 4 };

typedef struct segmented_sort {
    const lwi_segmented_job *job;
    size_t key_size;
    int64_t longest;
    int64_t longest_alone;
    lwi_sort_plan plan; /* for one thread */
    char *memory;
} segmented_sort;

/* `context` is NULL inside a task. */
static lw_status sort_group(const segmented_sort *work, lw_context *context,
                            const lwi_sort_plan *plan, char *memory, int64_t begin,
                            int64_t length) {
    const lwi_sort_job part = lwi_part_of(work->job->sort, work->key_size, begin, length);
    LWI_TRY(lwi_sort_as_planned(context, &part, plan, memory));
    if (part.sorted_keys != NULL || part.sorted_values == NULL ||
        work->job->shape.kind == LW_ROWS) {
        return LW_OK;
    }
    if (part.value_size == sizeof(int64_t)) {
        for (int64_t i = 0; i < length; i++) {
            ((int64_t *)part.sorted_values)[i] += begin;
        }
    } else {
        for (int64_t i = 0; i < length; i++) {
            ((uint32_t *)part.sorted_values)[i] += (uint32_t)begin;
        }
    }
    return LW_OK;
}

static void sort_batch(const segmented_sort *work, char *memory, lwi_short_batch *batch, int rows) {
    /* A nearly empty batch would cost as much as a full one. */
    unsigned left = batch->count <= LWI_WORD_LANES / 4
                        ? (1U << batch->count) - 1
                        : LWI_CPU(lwi_sort_short)(work->job, batch, rows);
    for (; left != 0; left &= left - 1) {
        const int lane = __builtin_ctz(left);
        (void)sort_group(work, NULL, &work->plan, memory, batch->begins[lane],
                         batch->lengths[lane]);
    }
    batch->count = 0;
}

static void sort_groups(void *shared, int64_t task, int worker) {
    const segmented_sort *work = shared;
    const lw_shape shape = work->job->shape;
    char *memory = work->memory + (size_t)worker * work->plan.bytes;
    lwi_short_batch batches[LWI_SHORT_CLASSES] = {0};
    const int64_t end = lwi_first_group_from(&shape, GROUP_COST, (task + 1) * KEYS_PER_TASK);
    const int64_t first = lwi_first_group_from(&shape, GROUP_COST, task * KEYS_PER_TASK);
    for (int64_t group = first; group < end; group++) {
        const int64_t begin = lwi_group_begin(&shape, group);
        const int64_t length = lwi_group_length(&shape, group);
        if (length == 0 || length > work->longest_alone) {
            continue;
        }
        if (length > LWI_LONGEST_SHORT) {
            (void)sort_group(work, NULL, &work->plan, memory, begin, length);
            continue;
        }
        const int doublings = lwi_bit_length((uint64_t)(length - 1) / LWI_SHORTEST_CLASS);
        lwi_short_batch *batch = &batches[doublings];
        batch->begins[batch->count] = begin;
        batch->lengths[batch->count++] = (int)length;
        if (batch->count == LWI_WORD_LANES) {
            sort_batch(work, memory, batch, LWI_SHORTEST_CLASS << doublings);
        }
    }
    for (int doublings = 0; doublings < LWI_SHORT_CLASSES; doublings++) {
        sort_batch(work, memory, &batches[doublings], LWI_SHORTEST_CLASS << doublings);
    }
}

static void keep_places(const segmented_sort *work, int64_t begin, int64_t end) {
    if (begin == end) {
        return;
    }
    const lwi_sort_job part = lwi_part_of(work->job->sort, work->key_size, begin, end - begin);
    if (part.sorted_keys == NULL) {
        lwi_write_positions(part.sorted_values, part.value_size, begin, part.count);
    } else if (part.sorted_keys != part.keys) {
        memcpy(part.sorted_keys, part.keys, (size_t)part.count * work->key_size);
    }
    if (part.value_size != 0 && part.values != NULL && part.sorted_values != part.values) {
        memcpy(part.sorted_values, part.values, (size_t)part.count * part.value_size);
    }
}

static lwi_sort_plan plan_for(const lwi_segmented_job *job, int64_t length, int workers) {
    lwi_sort_job longest = job->sort;
    longest.count = lwi_max(1, length);
    return lwi_plan_sort(&longest, &LWI_CPU(lwi_sort_kernels), workers);
}

static lw_status sort_all(lw_context *context, segmented_sort *work) {
    const lw_shape *shape = &work->job->shape;
    const int64_t total = lwi_line_position(shape, GROUP_COST, shape->groups);
    const int64_t longest = work->longest;
    const int workers = lwi_workers(context, total, KEYS_PER_TASK);
    const int64_t fair = lwi_max(total / LONG_GROUPS_PER_THREAD / workers, LWI_SORT_SHARED_FROM);
    work->longest_alone = lwi_min(LWI_SORT_LONGEST_TASK, workers == 1 ? longest : fair);
    work->plan = plan_for(work->job, lwi_min(longest, work->longest_alone), 1);
    const bool any_long = longest > work->longest_alone;
    const lwi_sort_plan together =
        plan_for(work->job, any_long ? longest : 0, lwi_sort_workers(context->threads, longest));
    const size_t apart_bytes = (size_t)workers * work->plan.bytes;
    void *memory = NULL;
    LWI_TRY(lwi_host_scratch(context, apart_bytes > together.bytes ? apart_bytes : together.bytes,
                             &memory));
    work->memory = memory;
    LWI_TRY(lwi_parallel(context, workers, lwi_divide_up(total, KEYS_PER_TASK), sort_groups, work));
    for (int64_t group = 0; any_long && group < shape->groups; group++) {
        const int64_t length = lwi_group_length(shape, group);
        if (length > work->longest_alone) {
            LWI_TRY(sort_group(work, context, &together, memory, lwi_group_begin(shape, group),
                               length));
        }
    }
    return LW_OK;
}

lw_status LWI_CPU(lwi_segmented_sort)(lw_context *context, const void *job) {
    segmented_sort work = {.job = job};
    const lw_shape *shape = &work.job->shape;
    const int scratch_used = context->host_scratch.used;
    work.key_size = lw_type_size(work.job->sort.type);
    if (shape->kind == LW_ROWS && shape->groups == 1) {
        LWI_TRY(LWI_CPU(lwi_sort)(context, &work.job->sort));
    } else {
        LWI_TRY(LWI_CPU(lwi_measure_groups)(context, shape, &work.longest));
    }
    if (work.longest != 0) {
        LWI_TRY(sort_all(context, &work));
    }
    context->host_scratch.used = scratch_used;
    if (shape->kind == LW_SEGMENTS) {
        keep_places(&work, 0, shape->groups == 0 ? 0 : shape->offsets[0]);
        keep_places(&work, shape->groups == 0 ? 0 : shape->offsets[shape->groups], shape->length);
    }
    return LW_OK;
}
