/* As in compaction, a task marks the heads of runs in its block, receives the number of earlier
 * runs and passes it on before it writes. The last head's position travels the same way, so a run's
 * length is written by the task that finds the next head. */
#include "compact/compact.h"
#include "cpu/chain.h"
#include "cpu/simd_list.h"
#include "lanewise/reduce.h"
#include "runs/runs.h"

enum { BLOCK = 16 << 10, BYTES_PER_THREAD = 256 << 10, WORD = 64, PREFETCH_BYTES = 2 << 10 };

/* A bit for each of WORD keys that differs from the one before it. */
LWI_INLINE uint64_t head_word(lw_type type, const char *keys) {
    const int size = lwi_lane_size(type);
    uint64_t same = 0;
#pragma GCC unroll 8
    for (int64_t at = 0; at < WORD; at += LWI_VECTOR_BYTES / size) {
        const lwi_vector own = lwi_load(keys + at * size);
        const lwi_vector before = lwi_load(keys + (at - 1) * size);
        if (at * size % LWI_CACHE_LINE == 0) {
            lwi_prefetch(keys + at * size, PREFETCH_BYTES);
        }
        if (lwi_is_float(type)) {
            const lwi_vector numbers = lwi_equal(own, own, type) | lwi_equal(before, before, type);
            same |= lwi_mask_bits(lwi_equal(own, before, type) | ~numbers, size) << at;
        } else {
            same |= lwi_equal_bits(own, before, type) << at;
        }
    }
    return ~same;
}

/* The words at the array's two ends are read from a padded copy. */
LWI_INLINE int64_t mark_typed(lw_type type, const lwi_runs_job *job, int64_t begin, int64_t end,
                              uint64_t *marks) {
    const int size = lwi_lane_size(type);
    char padded[(WORD + 1) * sizeof(lwi_value)];
    int64_t heads = 0;
    for (int64_t at = begin; at < end; at += WORD) {
        const char *keys = (const char *)job->keys + at * size;
        const int64_t present = lwi_min(WORD, end - at);
        if (at == 0 || present < WORD) {
            memset(padded, 0, sizeof padded);
            memcpy(padded, at == 0 ? keys : keys - size, (size_t)size);
            keys = memcpy(padded + size, keys, (size_t)(present * size));
        }
        const uint64_t bits = (head_word(type, keys) & lwi_low_bits(present)) | (at == 0);
        *marks++ = bits;
        heads += __builtin_popcountll(bits);
    }
    return heads;
}

static int64_t mark_heads(const lwi_runs_job *job, int64_t begin, int64_t end, uint64_t *marks) {
    switch (job->type) {
    case LW_I8:
    case LW_U8:
        return mark_typed(LW_I8, job, begin, end, marks);
    case LW_I16:
    case LW_U16:
        return mark_typed(LW_I16, job, begin, end, marks);
    case LW_I32:
    case LW_U32:
        return mark_typed(LW_I32, job, begin, end, marks);
    case LW_F32:
        return mark_typed(LW_F32, job, begin, end, marks);
    case LW_F64:
        return mark_typed(LW_F64, job, begin, end, marks);
    default:
        return mark_typed(LW_I64, job, begin, end, marks);
    }
}

/* Lists the heads' places in the block, with up to a vector of junk after them. */
static void list_heads(const uint64_t *marks, int64_t words, uint16_t *places) {
    enum { FEW = 4 };
    for (int64_t word = 0; word < words; word++) {
        uint64_t bits = marks[word];
        const int heads = __builtin_popcountll(bits);
        if (heads <= FEW) {
            for (int i = 0; i < FEW; i++, bits &= bits - 1) {
                places[i] = (uint16_t)(word * WORD + __builtin_ctzll(bits | (uint64_t)1 << 63));
            }
            places += heads;
        } else {
            places = lwi_list_bits(bits, (int)word * WORD, places);
        }
    }
}

typedef struct runs_work {
    lwi_chain runs;      /* before the task's block */
    lwi_chain last_head; /* likewise */
    const lwi_runs_job *job;
} runs_work;

/* The heads of a block that the outputs have room for. */
typedef struct head_list {
    const uint16_t *places;
    int64_t count;
    int64_t begin;
    int64_t first_run;
    int64_t head_before;
} head_list;

static void write_extents(const lwi_runs_job *job, head_list heads) {
    if (job->starts != NULL) {
        int64_t *starts = job->starts + heads.first_run;
        for (int64_t i = 0; i < heads.count; i++) {
            starts[i] = heads.begin + heads.places[i];
        }
    }
    if (job->lengths != NULL) {
        int64_t *lengths = job->lengths + heads.first_run;
        if (heads.first_run != 0) {
            lengths[-1] = heads.begin + heads.places[0] - heads.head_before;
        }
        for (int64_t i = 0; i < heads.count - 1; i++) {
            lengths[i] = (uint16_t)(heads.places[i + 1] - heads.places[i]);
        }
    }
}

static void runs_task(void *shared, int64_t task, int worker) {
    (void)worker;
    runs_work *work = shared;
    const lwi_runs_job *job = work->job;
    const int size = lwi_lane_size(job->type);
    const int64_t begin = task * BLOCK;
    const int64_t count = lwi_min(BLOCK, job->count - begin);
    uint64_t marks[BLOCK / WORD];
    const int64_t heads = mark_heads(job, begin, begin + count, marks);
    int64_t words = heads != 0 ? lwi_divide_up(count, WORD) : 0;
    while (words > 0 && marks[words - 1] == 0) {
        words--;
    }

    const int64_t first_run = lwi_chain_receive(&work->runs, task).i64;
    const int64_t head_before = lwi_chain_receive(&work->last_head, task).i64;
    const int64_t last_head =
        words != 0 ? begin + words * WORD - 1 - __builtin_clzll(marks[words - 1]) : head_before;
    lwi_chain_pass(&work->runs, task, (lwi_value){.i64 = first_run + heads});
    lwi_chain_pass(&work->last_head, task, (lwi_value){.i64 = last_head});

    const int64_t wanted = lwi_min(heads, job->capacity - first_run);
    if (wanted > 0 && job->unique != NULL) {
        const char *keys = (const char *)job->keys + begin * size;
        char *unique = (char *)job->unique + first_run * size;
        LWI_CPU(lwi_move_marked)(size, keys, count, marks, unique, wanted);
    }
    if (wanted > 0 && (job->starts != NULL || job->lengths != NULL)) {
        uint16_t places[BLOCK + LWI_VECTOR_BYTES];
        list_heads(marks, words, places);
        write_extents(job, (head_list){places, wanted, begin, first_run, head_before});
    }
}

lw_status LWI_CPU(lwi_runs)(lw_context *context, const void *untyped) {
    const lwi_runs_job *job = untyped;
    const int64_t tasks = lwi_divide_up(job->count, BLOCK);
    const int workers =
        lwi_workers(context, job->count * lwi_lane_size(job->type), BYTES_PER_THREAD);
    runs_work work;
    work.job = job;
    lwi_chain_start(&work.runs, (lwi_value){.i64 = 0});
    lwi_chain_start(&work.last_head, (lwi_value){.i64 = 0});
    LWI_TRY(lwi_parallel(context, workers, tasks, runs_task, &work));
    const int64_t runs = lwi_chain_receive(&work.runs, tasks).i64;
    *job->runs = runs;
    if (runs > job->capacity) {
        return lwi_bad_data(LWI_OUTPUT_FULL, runs);
    }
    if (job->lengths != NULL && runs != 0) {
        job->lengths[runs - 1] = job->count - lwi_chain_receive(&work.last_head, tasks).i64;
    }
    return LW_OK;
}

/* The runs become the segments of a reduction. */
lw_status LWI_CPU(lwi_by_key)(lw_context *context, const void *untyped) {
    const lwi_by_key_job *job = untyped;
    lwi_runs_job runs = job->runs;
    void *offsets = NULL;
    LWI_TRY(lwi_host_scratch(context, (size_t)(runs.capacity + 1) * sizeof(int64_t), &offsets));
    runs.starts = offsets;
    LWI_TRY(LWI_CPU(lwi_runs)(context, &runs));
    runs.starts[*runs.runs] = runs.count;
    lw_reduce_options options;
    lw_reduce_options_init(&options);
    options.widen = job->result_type != job->type;
    return lw_reduce(context, job->op, job->type, job->values,
                     lw_segments(runs.count, offsets, *runs.runs), job->results, &options);
}
