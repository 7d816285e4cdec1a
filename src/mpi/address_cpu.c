/* The rank that each key goes to. Over a stretch of keys in which ties fall the same way, splitters
 * are plain thresholds. Vectors then bisect among them, looking each level up by a permutation. */
#include "cpu/pool.h"
#include "mpi/steps.h"
#include "sort/host_numbers.h"

enum {
    BATCH = LWI_TIE_STRIDE,
    MOST_RANKS = 4 * LWI_VECTOR_BYTES, /* beyond this, scalar bisection wins */
    KEYS_PER_TASK = 128 * BATCH
};

typedef union numbers {
    uint32_t narrow[BATCH];
    uint64_t wide[BATCH];
} numbers;

_Static_assert((int)MOST_RANKS <= BATCH, "a tree's thresholds must fit");

/* The least number that passes each splitter, as a heap: level n starts at place 2^n. */
typedef struct threshold_tree {
    numbers heap;
    int leaves;
    int last_rank;       /* that any key can reach */
    int64_t valid_until; /* an index of the keys */
} threshold_tree;

static void plant(const lwi_address_job *job, int64_t index, threshold_tree *tree) {
    const uint64_t highest = lwi_all_bits(job->kind.size);
    *tree = (threshold_tree){.leaves = 1, .valid_until = INT64_MAX};
    while (tree->leaves < job->ranks) {
        tree->leaves *= 2;
    }
    for (int rank = 1; rank < tree->leaves; rank++) {
        const lwi_splitter splitter =
            rank < job->ranks ? job->splitters[rank - 1] : (lwi_splitter){highest, INT64_MAX};
        const bool ties_pass = index >= splitter.ties_from;
        const bool passable = ties_pass || splitter.number < highest;
        tree->last_rank += passable;
        tree->valid_until = lwi_min(tree->valid_until, ties_pass ? INT64_MAX : splitter.ties_from);
        lwi_set_bits(&tree->heap, job->kind.size == 8 ? 8 : 4,
                     (tree->leaves + rank) >> (__builtin_ctz((unsigned)rank) + 1),
                     passable ? splitter.number + !ties_pass : highest);
    }
}

/* Each lane's threshold on a level. Every 32-bit word of `nodes` has its lane's place there. */
LWI_INLINE lwi_vector look_up(const char *level, int bytes, lwi_u32s nodes, int size) {
    enum { WORDS = LWI_VECTOR_BYTES / 4 };
    const lwi_u32s words =
        size == 8 ? 2 * nodes + (lwi_u32s)lwi_splat((uint64_t)1 << 32, 8) : nodes;
    lwi_vector found = lwi_permute(lwi_load(level), words % WORDS);
    for (int done = LWI_VECTOR_BYTES; done < bytes; done += LWI_VECTOR_BYTES) {
        found = lwi_select((lwi_vector)(words >= (uint32_t)done / 4),
                           lwi_permute(lwi_load(level + done), words % WORDS), found);
    }
    return found;
}

/* Replaces each 32-bit word of a batch of numbers with the leaf that its number reaches. */
LWI_INLINE void descend(const threshold_tree *tree, numbers *batch, int size) {
    for (int done = 0; done < BATCH * size; done += LWI_VECTOR_BYTES) {
        const lwi_vector own = lwi_load((char *)batch + done);
        lwi_u32s nodes = {0};
        for (int bytes = size; bytes < tree->leaves * size; bytes *= 2) {
            const lwi_vector least = look_up((const char *)&tree->heap + bytes, bytes, nodes, size);
            nodes += nodes - (size == 8 ? (lwi_u32s)((lwi_u64s)own >= (lwi_u64s)least)
                                        : (lwi_u32s)((lwi_u32s)own >= (lwi_u32s)least));
        }
        lwi_store((char *)batch + done, (lwi_vector)nodes);
    }
}

LWI_INLINE void address_by_tree(const lwi_address_job *job, const threshold_tree *tree,
                                int64_t begin, int size, bool floats) {
    _Alignas(LWI_ALIGNMENT) numbers batch;
    const char *keys = (const char *)job->keys + begin * size;
    const lwi_key_order order = job->order;
    for (int ahead = 0; ahead < BATCH * size; ahead += LWI_CACHE_LINE) {
        lwi_prefetch(keys + ahead, 2 * BATCH * (uint64_t)size);
    }
    for (int i = 0; i < BATCH; i++) {
        const uint64_t number = lwi_masked_number_at(keys, i, order, size, floats);
        if (size == 8) {
            batch.wide[i] = number;
        } else {
            batch.narrow[i] = (uint32_t)number;
        }
    }
    descend(tree, &batch, size == 8 ? 8 : 4);
    lwi_address *addresses = job->addresses + begin;
    const lwi_address last = (lwi_address)tree->last_rank;
    for (int i = 0; i < BATCH; i++) {
        const lwi_address leaf = (lwi_address)(size == 8 ? batch.wide[i] : batch.narrow[i]);
        addresses[i] = leaf < last ? leaf : last;
    }
}

static void address_batch(const lwi_address_job *job, threshold_tree *tree, int64_t begin,
                          int count) {
    const int size = job->kind.size;
    if (count < BATCH || job->ranks > MOST_RANKS) {
        uint64_t wide[BATCH];
        lwi_find_wide_numbers(job->type, job->order, (const char *)job->keys + begin * size, count,
                              wide);
        for (int i = 0; i < count; i++) {
            job->addresses[begin + i] = lwi_address_of(job, wide[i], begin);
        }
        return;
    }
    if (begin >= tree->valid_until) {
        plant(job, begin, tree);
    }
    if (job->type == LW_F64) {
        address_by_tree(job, tree, begin, 8, true);
    } else if (job->type == LW_F32) {
        address_by_tree(job, tree, begin, 4, true);
    } else if (size == 8) {
        address_by_tree(job, tree, begin, 8, false);
    } else if (size == 4) {
        address_by_tree(job, tree, begin, 4, false);
    } else {
        address_by_tree(job, tree, begin, size == 2 ? 2 : 1, false);
    }
}

static void address_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const lwi_address_job *job = shared;
    const int64_t end = lwi_min(job->count, (task + 1) * KEYS_PER_TASK);
    threshold_tree tree = {.valid_until = 0};
    for (int64_t begin = task * KEYS_PER_TASK; begin < end; begin += BATCH) {
        address_batch(job, &tree, begin, (int)lwi_min(BATCH, end - begin));
    }
}

lw_status LWI_CPU(lwi_address_keys)(lw_context *context, const void *untyped) {
    lwi_address_job job = *(const lwi_address_job *)untyped;
    return lwi_parallel(context, lwi_workers(context, job.count, KEYS_PER_TASK),
                        lwi_divide_up(job.count, KEYS_PER_TASK), address_task, &job);
}
