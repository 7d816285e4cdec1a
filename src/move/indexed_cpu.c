/* Gather and scatter.
 *
 * Threads share out the positions, unless a scatter's indices may repeat or its output fits in
 * their caches. Then they share out the output: each reads all the indices in order and moves the
 * items that land in its own stripes, so the highest position wins without any locking. */
#include "cpu/first_bad.h"
#include "cpu/items.h"
#include "cpu/pool.h"
#include "cpu/simd_shuffle.h"
#include "move/move.h"

enum {
    TASK_BYTES = 64 << 10,
    BYTES_PER_THREAD = 128 << 10,
    CACHED_BYTES = 512 << 10, /* an indexed array up to this size needs no prefetching */
    STRIPED_BYTES = 2 << 20,  /* up to this, threads would fight over the lines that they write */
    PREFETCH_ITEMS = 32,
    STRIPE_BYTES = 4 << 10,
    STRIPE_CLASSES = 256,   /* stripes this many apart have the same owner */
    ROUND_BYTES = 16 << 20, /* of input, between chances to cancel */
    SELECTION_POSITIONS = 4096,
};

typedef struct move_work {
    const lwi_indexed_job *job;
    bool scatter;
    bool prefetch;
    int64_t per_task;
    lwi_first_bad first_bad;
    /* For a scatter by stripes. */
    int64_t round_begin;
    int64_t round_end;
    int owners;
    int stripe_shift;
} move_work;

/* Constants of a loop. */
typedef struct kernel {
    bool scatter;
    bool selected;
    size_t index_size;
    size_t item_size; /* 0 for the job's */
} kernel;

/* The positions begin + i, or begin + selection[i], for i below `count`. */
typedef struct positions {
    int64_t begin;
    int64_t count;
    const uint32_t *selection;
} positions;

LWI_INLINE uint64_t index_at(kernel k, const void *indices, int64_t position) {
    return k.index_size == 4 ? ((const uint32_t *)indices)[position]
                             : ((const uint64_t *)indices)[position];
}

LWI_INLINE int64_t position_at(kernel k, positions span, int64_t i) {
    return span.begin + (k.selected ? span.selection[i] : i);
}

/* Says whether the index was in range. */
LWI_INLINE bool move_item(kernel k, const lwi_indexed_job *job, int64_t position) {
    const size_t size = k.item_size != 0 ? k.item_size : job->item_size;
    const uint64_t index = index_at(k, job->indices, position);
    if (__builtin_expect(index >= job->index_limit, 0)) {
        return false;
    }
    char *target = (char *)job->output + (k.scatter ? index : (uint64_t)position) * size;
    const char *source = (const char *)job->input + (k.scatter ? (uint64_t)position : index) * size;
    if (k.item_size != 0) {
        memcpy(target, source, size);
    } else {
        lwi_copy_item(target, source, size);
    }
    return true;
}

/* Stops at a bad index. */
LWI_INLINE void move_items(kernel k, move_work *work, positions span) {
    const lwi_indexed_job job = *work->job;
    const size_t size = k.item_size != 0 ? k.item_size : job.item_size;
    const void *indexed = k.scatter ? job.output : job.input;
    const int64_t prefetched = work->prefetch ? span.count - PREFETCH_ITEMS : 0;
    int64_t i = 0;
    for (; i < prefetched && move_item(k, &job, position_at(k, span, i)); i++) {
        const int64_t later = position_at(k, span, i + PREFETCH_ITEMS);
        lwi_prefetch(indexed, index_at(k, job.indices, later) * size);
    }
#pragma GCC unroll 4
    for (; i < span.count; i++) {
        if (!move_item(k, &job, position_at(k, span, i))) {
            lwi_note_bad(&work->first_bad, position_at(k, span, i));
            return;
        }
    }
}

LWI_INLINE void move_by_item_size(bool scatter, bool selected, size_t index_size, move_work *work,
                                  positions span) {
    switch (work->job->item_size) {
    case 1:
        move_items((kernel){scatter, selected, index_size, 1}, work, span);
        break;
    case 2:
        move_items((kernel){scatter, selected, index_size, 2}, work, span);
        break;
    case 4:
        move_items((kernel){scatter, selected, index_size, 4}, work, span);
        break;
    case 8:
        move_items((kernel){scatter, selected, index_size, 8}, work, span);
        break;
    default:
        move_items((kernel){scatter, selected, index_size, 0}, work, span);
    }
}

LWI_INLINE void move_span(bool scatter, bool selected, move_work *work, positions span) {
    if (work->job->index_size == 4) {
        move_by_item_size(scatter, selected, 4, work, span);
    } else {
        move_by_item_size(scatter, selected, 8, work, span);
    }
}

static void move_task(void *shared, int64_t task, int worker) {
    (void)worker;
    move_work *work = shared;
    const int64_t begin = task * work->per_task;
    const positions span = {begin, lwi_min(work->per_task, work->job->count - begin), NULL};
    if (work->scatter) {
        move_span(true, false, work, span);
    } else {
        move_span(false, false, work, span);
    }
}

/* The low 32 bits of a vector's worth of indices, of which `count` exist. */
LWI_INLINE lwi_u32s load_indices(const char *indices, size_t index_size, int64_t count) {
    const int64_t bytes = count * (int64_t)index_size;
    lwi_vector loaded[2];
    if (count < LWI_VECTOR_BYTES / 4) {
        memset(loaded, 0, sizeof loaded);
        memcpy(loaded, indices, (size_t)bytes);
        indices = (const char *)loaded;
    }
    if (index_size == 4) {
        return (lwi_u32s)lwi_load(indices);
    }
    return (lwi_u32s)lwi_unzipped(
        lwi_unzip(lwi_load(indices), lwi_load(indices + LWI_VECTOR_BYTES), false, 4));
}

/* Lists the span's positions that belong to an owner. Bad indices have owners like any other. */
static int64_t select_owned(const move_work *work, int64_t owner, positions span,
                            uint32_t *selection) {
    enum { LANES = LWI_VECTOR_BYTES / 4 };
    const size_t index_size = work->job->index_size;
    const char *indices = (const char *)work->job->indices + (size_t)span.begin * index_size;
    const int shift = work->stripe_shift;
    const uint32_t first = (uint32_t)(owner * STRIPE_CLASSES / work->owners);
    const int32_t owned = (int32_t)((owner + 1) * STRIPE_CLASSES / work->owners - first);
    lwi_u32s numbers = (lwi_u32s)lwi_lane_numbers(4);
    int64_t selected = 0;
    for (int64_t at = 0; at < span.count; at += LANES, numbers += LANES) {
        const int64_t count = lwi_min(LANES, span.count - at);
        const lwi_u32s stripes =
            load_indices(indices + (size_t)at * index_size, index_size, count) >> shift;
        const lwi_i32s classes = (lwi_i32s)((stripes - first) % STRIPE_CLASSES);
        const uint64_t bits = lwi_mask_bits((lwi_vector)(classes < owned), 4) & lwi_low_bits(count);
        lwi_store_kept(selection + selected, (lwi_vector)numbers, bits, 4);
        selected += __builtin_popcountll(bits);
    }
    return selected;
}

static void scatter_owned_task(void *shared, int64_t owner, int worker) {
    (void)worker;
    move_work *work = shared;
    uint32_t selection[SELECTION_POSITIONS];
    for (int64_t begin = work->round_begin; begin < work->round_end; begin += SELECTION_POSITIONS) {
        positions span = {begin, lwi_min(SELECTION_POSITIONS, work->round_end - begin), selection};
        span.count = select_owned(work, owner, span, selection);
        move_span(true, true, work, span);
    }
}

static lw_status scatter_by_stripes(lw_context *context, int workers, move_work *work) {
    const lwi_indexed_job *job = work->job;
    const int64_t per_round = lwi_divide_up(ROUND_BYTES, (int64_t)job->item_size);
    work->owners = (int)lwi_min(workers, STRIPE_CLASSES);
    while (job->item_size << work->stripe_shift < STRIPE_BYTES) {
        work->stripe_shift++;
    }
    for (; work->round_begin < job->count; work->round_begin = work->round_end) {
        work->round_end = lwi_min(job->count, work->round_begin + per_round);
        LWI_TRY(lwi_parallel(context, work->owners, work->owners, scatter_owned_task, work));
    }
    return LW_OK;
}

static lw_status move_all(lw_context *context, const lwi_indexed_job *job, bool scatter) {
    const int64_t cost = (int64_t)(job->item_size + job->index_size);
    const uint64_t indexed_bytes = job->index_limit * job->item_size;
    move_work work = {.job = job,
                      .scatter = scatter,
                      .prefetch = indexed_bytes > CACHED_BYTES,
                      .per_task = lwi_divide_up(TASK_BYTES, cost),
                      .first_bad = LWI_NONE_BAD};
    const int64_t tasks = lwi_divide_up(job->count, work.per_task);
    int workers = lwi_workers(context, tasks, BYTES_PER_THREAD / TASK_BYTES);
    const bool striped = scatter && (!job->unique || indexed_bytes <= STRIPED_BYTES);
    if (striped && !work.prefetch) {
        workers = 1; /* selecting would cost as much as writing to the cache */
    }
    LWI_TRY(striped && workers > 1 ? scatter_by_stripes(context, workers, &work)
                                   : lwi_parallel(context, workers, tasks, move_task, &work));
    return lwi_report_bad(&work.first_bad, LWI_BAD_INDEX);
}

lw_status LWI_CPU(lwi_gather)(lw_context *context, const void *untyped) {
    return move_all(context, untyped, false);
}

lw_status LWI_CPU(lwi_scatter)(lw_context *context, const void *untyped) {
    return move_all(context, untyped, true);
}
