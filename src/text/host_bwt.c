/* The CPU's suffix array and forward transform.
 *
 * The least rotation of a block's root is a Lyndon word, whose rotations sort as its suffixes do.
 * So the transform is the byte before each of those suffixes, once for each copy of the root. */
#include "text/text.h"

#include "cpu/copy.h"
#include "cpu/groups.h"
#include "reduce/segments.h"
#include "text/host_suffixes.h"

#include <string.h>

enum {
    BYTES_PER_THREAD = 160 << 10,      /* of one text */
    BATCH_BYTES_PER_THREAD = 16 << 10, /* of many blocks */
    TASKS_PER_THREAD = 32,
    TINY_BLOCK = 32,
    SEARCHED_PLACES = 1 << 14 /* by one task */
};

static lwi_suffix_sorter *const suffix_sorters[] = {LWI_CPU_BACKENDS(lwi_sort_suffixes)};
static lwi_root_finder *const root_finders[] = {LWI_CPU_BACKENDS(lwi_find_root)};

lw_status lwi_suffix_array_host(lw_context *context, const void *untyped) {
    const lwi_suffix_job *job = untyped;
    if (job->count == 0) {
        return LW_OK;
    }
    const int workers = lwi_workers(context, job->count, BYTES_PER_THREAD);
    const size_t bytes =
        (size_t)lwi_max(job->count, (int64_t)lwi_suffix_spare(job->count, workers));
    void *scratch = NULL;
    LWI_TRY(lwi_host_scratch(context, bytes, &scratch));
    lwi_suffix_sort sort = {.context = context,
                            .workers = workers,
                            .text = job->text,
                            .count = job->count,
                            .index_size = (int)lw_type_size(job->index_type),
                            .suffixes = job->suffixes,
                            .before = scratch,
                            .spare = scratch,
                            .spare_bytes = bytes};
    return suffix_sorters[context->isa](&sort);
}

/* Who transforms a block. Without a context it is the calling thread alone. */
typedef struct crew {
    lw_isa isa;
    lw_context *context;
    int workers;
    char *scratch;
} crew;

static int index_size_for(int64_t length) {
    return length <= lwi_index_reach(LW_U32) ? 4 : 8;
}

static size_t scratch_for(int64_t longest, int workers) {
    const int size = index_size_for(longest);
    return (size_t)(lwi_round_up(longest, LWI_ALIGNMENT) * (size + 1)) +
           lwi_suffix_ample(longest, size, workers);
}

/* An insertion sort, which keeps the block itself first among equal rotations. */
static int64_t transform_tiny(const uint8_t *input, int64_t length, uint8_t *output) {
    uint8_t twice[2 * TINY_BLOCK];
    uint8_t order[TINY_BLOCK];
    for (int64_t i = 0; i < length; i++) {
        twice[i] = twice[length + i] = input[i];
    }
    int64_t index = 0;
    for (int64_t start = 0; start < length; start++) {
        int64_t place = start;
        for (; place > 0 && memcmp(twice + order[place - 1], twice + start, (size_t)length) > 0;
             place--) {
            order[place] = order[place - 1];
        }
        order[place] = (uint8_t)start;
        index += start > 0 && place <= index;
    }
    for (int64_t i = 0; i < length; i++) {
        output[i] = twice[order[i] + length - 1];
    }
    return index;
}

typedef struct search {
    const lwi_suffix_sort *sort;
    int64_t suffix;
    int64_t begin;
    int64_t end;
    int64_t place;
} search;

static void search_task(void *shared, int64_t task, int worker) {
    (void)worker;
    search *work = shared;
    const int64_t begin = work->begin + task * SEARCHED_PLACES;
    const int64_t end = lwi_min(work->end, begin + SEARCHED_PLACES);
    const uint32_t *narrow = work->sort->suffixes;
    const int64_t *wide = work->sort->suffixes;
    for (int64_t i = begin; i < end; i++) {
        if ((work->sort->index_size == 4 ? narrow[i] : wide[i]) == work->suffix) {
            work->place = i;
            return;
        }
    }
}

static lw_status find_suffix(const lwi_suffix_sort *sort, int64_t suffix, int64_t *place) {
    const int64_t *bucket = &sort->starts[sort->text[suffix]];
    search work = {sort, suffix, bucket[0], bucket[1], 0};
    LWI_TRY(lwi_suffix_tasks(sort, lwi_divide_up(work.end - work.begin, SEARCHED_PLACES),
                             search_task, &work));
    *place = work.place;
    return LW_OK;
}

static lw_status copy_bytes(crew by, uint8_t *target, const uint8_t *source, int64_t count) {
    if (by.context != NULL) {
        return lwi_copy_host(by.context, target, source, (size_t)count);
    }
    memcpy(target, source, (size_t)count);
    return LW_OK;
}

static lw_status transform(crew by, const uint8_t *input, int64_t length, uint8_t *output,
                           int64_t *index) {
    if (length <= TINY_BLOCK) {
        *index = transform_tiny(input, length, output);
        return LW_OK;
    }
    const lwi_root root = root_finders[by.isa](input, length);
    const int size = index_size_for(root.length);
    const int64_t padded = lwi_round_up(root.length, LWI_ALIGNMENT);
    uint8_t *word = (uint8_t *)by.scratch;
    const int64_t turn = root.least % root.length;
    LWI_TRY(copy_bytes(by, word, input + turn, root.length - turn));
    LWI_TRY(copy_bytes(by, word + root.length - turn, input, turn));
    const int workers = (int)lwi_min(by.workers, lwi_max(1, root.length / BYTES_PER_THREAD));
    lwi_suffix_sort sort = {.context = by.context,
                            .workers = workers,
                            .text = word,
                            .count = root.length,
                            .index_size = size,
                            .suffixes = by.scratch + padded,
                            .before = output,
                            .spare = by.scratch + padded * (size + 1),
                            .spare_bytes = lwi_suffix_ample(root.length, size, workers)};
    LWI_TRY(suffix_sorters[by.isa](&sort));
    LWI_TRY(find_suffix(&sort, (root.length - turn) % root.length, index));
    const int64_t copies = length / root.length;
    *index *= copies;
    for (int64_t i = root.length - 1; i >= 0 && copies > 1; i--) {
        memset(output + i * copies, output[i], (size_t)copies);
    }
    return LW_OK;
}

size_t lwi_bwt_block_scratch(int64_t longest) {
    return scratch_for(longest, 1);
}

int64_t lwi_bwt_block(const lw_context *context, const uint8_t *input, int64_t length,
                      uint8_t *output, void *scratch) {
    int64_t index = 0;
    (void)transform((crew){context->isa, NULL, 1, scratch}, input, length, output, &index);
    return index;
}

/* Each thread takes whole blocks, except that all share a block that would keep one too long. */
typedef struct batch {
    const lwi_bwt_job *job;
    const lw_context *context;
    int64_t longest_alone;
    int64_t blocks_per_task;
    char *scratch;
    size_t worker_bytes;
} batch;

static lw_status transform_block(const lwi_bwt_job *job, int64_t block, crew by) {
    const int64_t length = lwi_group_length(&job->shape, block);
    if (length == 0) {
        job->indices[block] = 0;
        return LW_OK;
    }
    const int64_t begin = lwi_group_begin(&job->shape, block);
    return transform(by, job->input + begin, length, job->output + begin, &job->indices[block]);
}

static void batch_task(void *shared, int64_t task, int worker) {
    const batch *work = shared;
    const crew alone = {work->context->isa, NULL, 1, work->scratch + worker * work->worker_bytes};
    const int64_t end = lwi_min(work->job->shape.groups, (task + 1) * work->blocks_per_task);
    for (int64_t block = task * work->blocks_per_task;
         block < end && !lwi_cancel_pending(work->context); block++) {
        if (lwi_group_length(&work->job->shape, block) <= work->longest_alone) {
            (void)transform_block(work->job, block, alone);
        }
    }
}

/* Whether one thread would take longer over a block than its sharers, who work at about two thirds
 * of their pace, would over the whole batch. */
static bool is_shared(const lw_context *context, int64_t length, int64_t total) {
    return 2 * length * lwi_workers(context, length, BYTES_PER_THREAD) > 3 * total;
}

lw_status lwi_bwt_host(lw_context *context, const void *untyped) {
    const lwi_bwt_job *job = untyped;
    const lw_shape *shape = &job->shape;
    int64_t total = 0;
    for (int64_t block = 0; block < shape->groups; block++) {
        if (shape->kind == LW_SEGMENTS &&
            !lwi_is_segment(shape->offsets[block], shape->offsets[block + 1], shape->length)) {
            return lwi_bad_data(LWI_BAD_OFFSET, block);
        }
        total += lwi_group_length(shape, block);
    }
    batch work = {.job = job, .context = context};
    int64_t longest = 0;
    int64_t blocks_alone = 0;
    for (int64_t block = 0; block < shape->groups; block++) {
        const int64_t length = lwi_group_length(shape, block);
        longest = lwi_max(longest, length);
        if (!is_shared(context, length, total)) {
            work.longest_alone = lwi_max(work.longest_alone, length);
            blocks_alone++;
        }
    }
    const int workers =
        (int)lwi_min(lwi_workers(context, total, BATCH_BYTES_PER_THREAD), lwi_max(1, blocks_alone));
    const int sharers = lwi_workers(context, longest, BYTES_PER_THREAD);
    work.worker_bytes = scratch_for(work.longest_alone, 1);
    void *scratch = NULL;
    LWI_TRY(lwi_host_scratch(context,
                             (size_t)lwi_max((int64_t)(workers * work.worker_bytes),
                                             (int64_t)scratch_for(longest, sharers)),
                             &scratch));
    for (int64_t block = 0; block < shape->groups; block++) {
        if (lwi_group_length(shape, block) > work.longest_alone) {
            LWI_TRY(transform_block(job, block, (crew){context->isa, context, sharers, scratch}));
        }
    }
    work.scratch = scratch;
    work.blocks_per_task = lwi_max(1, shape->groups / (workers * TASKS_PER_THREAD));
    const int64_t tasks = lwi_divide_up(shape->groups, work.blocks_per_task);
    LWI_TRY(lwi_parallel(context, workers, tasks, batch_task, &work));
    return lwi_check_cancelled(context);
}
