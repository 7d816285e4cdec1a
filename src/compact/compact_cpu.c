/* A task marks which elements of its block are kept, a bit each, receives the place where its
 * output starts, passes the next one on at once and only then moves the elements. So memory is read
 * once and threads wait only for counts. */
#include "compact/compact.h"
#include "cpu/chain.h"
#include "cpu/simd.h"

#include <stdatomic.h>

enum {
    BLOCK_BYTES = 128 << 10,
    BYTES_PER_THREAD = 256 << 10,
    COUNTED_BYTES_PER_THREAD = 512 << 10,
    WORD = 64,
    STREAMS = 4,
    PREFETCH_BYTES = 2 << 10,
    /* With fewer kept elements than one in this many vectors, moving them singly is faster. */
    SPARSE_VECTORS = 4,
};

/* A bit for each of WORD elements that is not zero. */
LWI_INLINE uint64_t nonzero_word(lw_type type, const char *input) {
    const int size = lwi_lane_size(type);
    uint64_t zeros = 0;
#pragma GCC unroll 16
    for (int64_t at = 0; at < WORD; at += LWI_VECTOR_BYTES / size) {
        zeros |= lwi_equal_bits(lwi_load(input + at * size), (lwi_vector){0}, type) << at;
    }
    return ~zeros;
}

LWI_INLINE int64_t mark_typed(lw_type type, const char *input, int64_t count, uint64_t *marks) {
    const int size = lwi_lane_size(type);
    int64_t marked = 0;
    /* A core fetches several streams from memory faster than one. */
    const int64_t words = count / WORD;
    const int64_t apart = lwi_divide_up(words, STREAMS);
    for (int64_t first = 0; first < apart; first++) {
#pragma GCC unroll 1
        for (int64_t word = first; word < words; word += apart) {
            const uint64_t bits = nonzero_word(type, input + word * WORD * size);
            marks[word] = bits;
            marked += __builtin_popcountll(bits);
        }
    }
    if (count % WORD != 0) {
        char padded[WORD * sizeof(lwi_value)];
        memset(padded, 0, (size_t)WORD * size);
        memcpy(padded, input + count / WORD * WORD * size, (size_t)(count % WORD * size));
        marks[count / WORD] = nonzero_word(type, padded);
        marked += __builtin_popcountll(marks[count / WORD]);
    }
    return marked;
}

/* Marks the elements that are not zero, and counts them. */
static int64_t mark(lw_type type, const char *input, int64_t count, uint64_t *marks) {
    if (lwi_is_float(type)) {
        return type == LW_F32 ? mark_typed(LW_F32, input, count, marks)
                              : mark_typed(LW_F64, input, count, marks);
    }
    switch (lwi_lane_size(type)) {
    case 1:
        return mark_typed(LW_I8, input, count, marks);
    case 2:
        return mark_typed(LW_I16, input, count, marks);
    case 4:
        return mark_typed(LW_I32, input, count, marks);
    default:
        return mark_typed(LW_I64, input, count, marks);
    }
}

/* The first `wanted` marked elements of a block, and where they go. */
typedef struct block_move {
    const char *input;
    const uint64_t *marks;
    char *output;
    int64_t wanted;
    bool sparse;
} block_move;

/* Vectors spill past what they keep, so they are used only while a whole word of output remains to
 * cover it. That also keeps them from reading the input's last, partial word. */
LWI_INLINE void move_sized(int size, block_move move) {
    const int64_t lanes = LWI_VECTOR_BYTES / size;
    const char *input = move.input;
    const uint64_t *marks = move.marks;
    int64_t moved = 0;
    for (; !move.sparse && move.wanted - moved >= WORD; marks++, input += (int64_t)WORD * size) {
        const uint64_t bits = *marks;
        if (bits == 0) {
            continue;
        }
#pragma GCC unroll 8
        for (int64_t at = 0; at < WORD; at += lanes) {
            const uint64_t kept = bits >> at & lwi_low_bits(lanes);
            if (at * size % LWI_CACHE_LINE == 0) {
                lwi_prefetch(input + at * size, PREFETCH_BYTES);
            }
            lwi_store_kept(move.output + moved * size, lwi_load(input + at * size), kept, size);
            moved += __builtin_popcountll(kept);
        }
    }
    for (int64_t word = 0; moved < move.wanted; word++) {
        for (uint64_t bits = marks[word]; bits != 0 && moved < move.wanted; bits &= bits - 1) {
            const int64_t at = word * WORD + __builtin_ctzll(bits);
            memcpy(move.output + moved++ * size, input + at * size, (size_t)size);
        }
    }
}

void LWI_CPU(lwi_move_marked)(int size, const void *input, int64_t count, const uint64_t *marks,
                              void *output, int64_t wanted) {
    const bool sparse = wanted * SPARSE_VECTORS * LWI_VECTOR_BYTES < count * size;
    const block_move move = {input, marks, output, wanted, sparse};
    switch (size) {
    case 1:
        move_sized(1, move);
        break;
    case 2:
        move_sized(2, move);
        break;
    case 4:
        move_sized(4, move);
        break;
    default:
        move_sized(8, move);
    }
}

typedef struct compact_work {
    lwi_chain chain;
    const lwi_compact_job *job;
} compact_work;

static void compact_task(void *shared, int64_t task, int worker) {
    (void)worker;
    compact_work *work = shared;
    const lwi_compact_job *job = work->job;
    const int size = lwi_lane_size(job->type);
    const int64_t begin = task * (BLOCK_BYTES / size);
    const int64_t count = lwi_min(BLOCK_BYTES / size, job->count - begin);
    const char *input = (const char *)job->input + begin * size;
    uint64_t marks[BLOCK_BYTES / WORD];
    const int64_t kept = job->flags != NULL
                             ? mark(LW_U8, (const char *)job->flags + begin, count, marks)
                             : mark(job->type, input, count, marks);
    const int64_t start = lwi_chain_receive(&work->chain, task).i64;
    lwi_chain_pass(&work->chain, task, (lwi_value){.i64 = start + kept});
    const int64_t wanted = lwi_min(kept, job->capacity - start);
    if (wanted > 0) {
        LWI_CPU(lwi_move_marked)
        (size, input, count, marks, (char *)job->output + start * size, wanted);
    }
}

lw_status LWI_CPU(lwi_compact)(lw_context *context, const void *untyped) {
    const lwi_compact_job *job = untyped;
    const int64_t bytes = job->count * lwi_lane_size(job->type);
    const int64_t tasks = lwi_divide_up(bytes, BLOCK_BYTES);
    compact_work work;
    work.job = job;
    lwi_chain_start(&work.chain, (lwi_value){.i64 = 0});
    LWI_TRY(lwi_parallel(context, lwi_workers(context, bytes, BYTES_PER_THREAD), tasks,
                         compact_task, &work));
    const int64_t kept = lwi_chain_receive(&work.chain, tasks).i64;
    *job->kept = kept;
    return kept <= job->capacity ? LW_OK : lwi_bad_data(LWI_OUTPUT_FULL, kept);
}

typedef struct count_work {
    const lwi_count_nonzero_job *job;
    _Atomic int64_t nonzero;
} count_work;

static void count_task(void *shared, int64_t task, int worker) {
    (void)worker;
    count_work *work = shared;
    const lwi_count_nonzero_job *job = work->job;
    const int64_t block = BLOCK_BYTES / lwi_lane_size(job->type);
    uint64_t marks[BLOCK_BYTES / WORD];
    work->nonzero += mark(job->type, (const char *)job->input + task * BLOCK_BYTES,
                          lwi_min(block, job->count - task * block), marks);
}

lw_status LWI_CPU(lwi_count_nonzero)(lw_context *context, const void *untyped) {
    const lwi_count_nonzero_job *job = untyped;
    const int64_t bytes = job->count * lwi_lane_size(job->type);
    count_work work = {job, 0};
    LWI_TRY(lwi_parallel(context, lwi_workers(context, bytes, COUNTED_BYTES_PER_THREAD),
                         lwi_divide_up(bytes, BLOCK_BYTES), count_task, &work));
    *job->kept = work.nonzero;
    return LW_OK;
}
