/* Building and searching a tree on the CPU. */
#include "knn/entries.h"
#include "knn/shares.h"
#include "knn/tree.h"
#include "lanewise/knn.h"
#include "lanewise/sort.h"

enum {
    FAN = 1 << LWI_CPU_FAN_BITS,
    LOCATED_TOGETHER = 8,
    HELD_VECTORS = 4,                     /* of a list, in registers */
    LISTS_APART = 4096 / LWI_VECTOR_BYTES /* so that no core prefetches another's list */
};

static const struct {
    int64_t points_per_chunk;
    int64_t points_per_thread;
    int64_t subtrees_per_thread;
    int64_t sampled_vectors; /* that choose a split's dimension */
    uint32_t sampled_points; /* that do, before there are columns */
    int64_t least_aimed_values;
    int64_t many_points;
    int least_sorting_threads;
    int64_t queries_per_thread;
    int64_t tasks_per_thread;
    int64_t most_queries_per_task;
    int64_t prefetched_queries;
    int64_t prefetched_bytes; /* of a row */
} tuning = {1 << 13, 1 << 10, 4, 8, 128, 1 << 11, 1 << 17, 4, 64, 16, 512, 4, 512};

typedef struct builder {
    lwi_tree *tree;
    const void *points;
    int64_t given;
    int64_t chunk;         /* of them */
    int64_t *chunk_starts; /* among the points that are not holes */
    int64_t count;         /* of those */
    /* A column for each dimension, one for the points' numbers, and two spare. */
    void *columns;
    int64_t pitch;
    int64_t first_slot;                        /* that they hold */
    double scales[LW_KNN_MAX_TREE_DIMENSIONS]; /* what a length along each counts for */
    int sorted_dimension;
    void *keys;           /* in a spare column, as is `order` */
    int32_t *order;       /* NULL unless the points are sorted */
    int64_t worker_pitch; /* when building parts, `columns` has that much for each worker */
    int64_t task_size;    /* in points, a power of two */
    bool to_leaves;       /* a task splits all the way, not just once */
} builder;

typedef struct searcher {
    const lw_context *context;
    const lwi_tree_search_job *job;
    int64_t queries_per_task;
    int64_t k;   /* no more than the tree has slots */
    void *lists; /* each worker's neighbours so far */
    int64_t list_pitch;
} searcher;

/* An odd number of leaves keeps columns out of each other's sets in the cache. */
static int64_t pitch_for(int64_t slots) {
    return ((lwi_divide_up(slots, LWI_LEAF) + 1) | 1) * LWI_LEAF;
}

static int64_t list_vectors(int64_t k) {
    return lwi_max(HELD_VECTORS, lwi_divide_up(k, LWI_ENTRY_LANES));
}

LWI_INLINE void prefetch_row(const void *rows, int64_t row, int64_t bytes) {
    const int64_t wanted = lwi_min(bytes, tuning.prefetched_bytes);
    for (int64_t byte = 0; byte < wanted; byte += LWI_CACHE_LINE) {
        lwi_prefetch(rows, (uint64_t)(row * bytes + byte));
    }
    lwi_prefetch(rows, (uint64_t)(row * bytes + wanted - 1));
}

LWI_INLINE void prefetch_query(const lwi_tree_search_job *job, int64_t size, int64_t query) {
    lwi_prefetch(job->homes + query, 0);
    prefetch_row(job->search.queries, query, job->tree.metric.dimensions * size);
    prefetch_row(job->search.distances, query, job->search.k * size);
    prefetch_row(job->search.indices, query, job->search.k * (int64_t)sizeof(int64_t));
}

typedef struct typed_tasks {
    lwi_task *count_chunk;
    int (*widest_in_sample)(const builder *build, const void *numbers, int64_t count);
    lwi_task *key_chunk;
    lwi_task *load_chunk;
    void (*pad_columns)(const builder *build);
    lwi_task *split;
    lwi_task *build_part;
    void (*box_nodes)(const lwi_tree *tree);
    lwi_task *locate;
    lwi_task *search_plain;
    lwi_task *search_any;
} typed_tasks;

#define REAL float
#define REALS lwi_f32s
#define TYPE LW_F32
#define WORD int32_t
#define WORDS lwi_i32s
#define WORD_TYPE LW_I32
#define TYPED(name) name##_f32
#include "knn/tree_typed.h"

#define REAL double
#define REALS lwi_f64s
#define TYPE LW_F64
#define WORD int64_t
#define WORDS lwi_i64s
#define WORD_TYPE LW_I64
#define TYPED(name) name##_f64
#include "knn/tree_typed.h"

static const typed_tasks *tasks_for(const lwi_tree *tree) {
    return tree->metric.type == LW_F32 ? &tasks_f32 : &tasks_f64;
}

static int64_t chunks_of(const builder *build) {
    return lwi_divide_up(build->given, build->chunk);
}

static void *column_of(const builder *build, int column) {
    return (char *)build->columns +
           (size_t)(column * build->pitch) * lw_type_size(build->tree->metric.type);
}

/* Counts the points that are not holes. */
static lw_status count_points(lw_context *context, int workers, builder *build) {
    const int64_t chunks = chunks_of(build);
    void *memory = NULL;
    LWI_TRY(lwi_host_scratch(context, (size_t)chunks * sizeof(int64_t), &memory));
    build->chunk_starts = memory;
    LWI_TRY(lwi_parallel(context, workers, chunks, tasks_for(build->tree)->count_chunk, build));
    for (int64_t chunk = 0; chunk < chunks; chunk++) {
        const int64_t count = build->chunk_starts[chunk];
        build->chunk_starts[chunk] = build->count;
        build->count += count;
    }
    return LW_OK;
}

/* A split takes one thread, so the first few would leave the others idle. One sort on all threads
 * makes those together, and leaves parts of `task_size`. */
static lw_status load_sorted(lw_context *context, int workers, builder *build) {
    const lwi_tree *tree = build->tree;
    const lwi_metric *metric = &tree->metric;
    build->sorted_dimension = tasks_for(tree)->widest_in_sample(build, NULL, build->given);
    build->keys = column_of(build, metric->dimensions + 1);
    build->order = column_of(build, metric->dimensions + 2);
    LWI_TRY(lwi_parallel(context, workers, chunks_of(build), tasks_for(tree)->key_chunk, build));
    LWI_TRY(
        lw_argsort(context, metric->type, build->keys, build->given, LW_I32, build->order, NULL));
    LWI_TRY(lwi_parallel(context, workers, chunks_of(build), tasks_for(tree)->load_chunk, build));
    build->task_size >>= lwi_splits_per_sort(metric->dimensions);
    const void *sorted = column_of(build, build->sorted_dimension);
    for (int64_t cut = build->task_size; cut < build->count; cut += build->task_size) {
        *lwi_plane_before(tree, cut / LWI_LEAF) =
            (lwi_plane){lwi_read_real(metric->type, sorted, cut), build->sorted_dimension};
    }
    return LW_OK;
}

/* For a few points and several threads: one part each, in one parallel step. */
static lw_status build_parts(lw_context *context, int workers, builder *build) {
    const int64_t slots = build->tree->leaf_count * LWI_LEAF;
    while (build->task_size > LWI_LEAF && lwi_divide_up(slots, build->task_size / 2) <= workers) {
        build->task_size /= 2;
    }
    const int64_t parts = lwi_divide_up(slots, build->task_size);
    const lwi_metric *metric = &build->tree->metric;
    const int64_t columns = (metric->dimensions + 3) * pitch_for(build->task_size);
    build->worker_pitch = build->pitch + lwi_max(3 * build->pitch, columns);
    LWI_TRY(lwi_host_scratch(context,
                             (size_t)(parts * build->worker_pitch) * lw_type_size(metric->type),
                             &build->columns));
    build->to_leaves = true;
    return lwi_parallel_in_shares(context, workers, parts, tasks_for(build->tree)->build_part,
                                  build);
}

/* Splits a level at a time, until there are enough subtrees to share out. */
static lw_status build_levels(lw_context *context, int workers, builder *build) {
    const typed_tasks *typed = tasks_for(build->tree);
    const lwi_metric *metric = &build->tree->metric;
    LWI_TRY(lwi_host_scratch(
        context, (size_t)(build->pitch * (metric->dimensions + 3)) * lw_type_size(metric->type),
        &build->columns));
    typed->pad_columns(build);
    const bool sorts =
        build->count >= tuning.many_points && workers >= tuning.least_sorting_threads;
    LWI_TRY(sorts ? load_sorted(context, workers, build)
                  : lwi_parallel(context, workers, chunks_of(build), typed->load_chunk, build));
    for (; !build->to_leaves; build->task_size /= 2) {
        const int64_t tasks = lwi_divide_up(build->tree->leaf_count * LWI_LEAF, build->task_size);
        build->to_leaves = workers == 1 || build->task_size <= tuning.points_per_thread ||
                           tasks >= workers * tuning.subtrees_per_thread;
        LWI_TRY(lwi_parallel(context, workers, tasks, typed->split, build));
    }
    return LW_OK;
}

lw_status LWI_CPU(lwi_tree_build)(lw_context *context, const void *untyped) {
    const lwi_tree_build_job *job = untyped;
    lwi_tree *tree = job->tree;
    const lwi_metric *metric = &tree->metric;
    builder build = {tree, job->points, .given = job->count, .pitch = pitch_for(job->count)};
    for (int i = 0; i < metric->dimensions; i++) {
        const double weight =
            metric->weights != NULL ? lwi_read_real(metric->type, metric->weights, i) : 1;
        build.scales[i] = metric->kind == LW_MANHATTAN ? weight : sqrt(weight);
    }
    const int workers = lwi_workers(context, job->count, tuning.points_per_thread);
    build.chunk = lwi_min(tuning.points_per_chunk, lwi_divide_up(job->count, workers));
    LWI_TRY(count_points(context, workers, &build));
    lwi_shape_tree(tree, lwi_max(1, build.count), LWI_CPU_FAN_BITS);
    build.task_size = (int64_t)LWI_LEAF << tree->splits;
    LWI_TRY(workers > 1 && build.given < tuning.many_points
                ? build_parts(context, workers, &build)
                : build_levels(context, workers, &build));
    tasks_for(tree)->box_nodes(tree);
    lwi_close_planes(tree);
    return LW_OK;
}

static lw_status run_queries(lw_context *context, const lwi_tree_search_job *job, lwi_task *task) {
    const int64_t queries = job->search.query_count;
    const int workers = lwi_workers(context, queries, tuning.queries_per_thread);
    const int64_t share = lwi_divide_up(queries, workers * tuning.tasks_per_thread);
    searcher search = {context, job, lwi_min(share, tuning.most_queries_per_task),
                       .k = lwi_min(job->search.k, job->tree.leaf_count * LWI_LEAF)};
    search.list_pitch = list_vectors(search.k) + LISTS_APART;
    LWI_TRY(lwi_host_scratch(
        context, (size_t)(workers * search.list_pitch) * sizeof(lwi_entries_f64), &search.lists));
    return lwi_parallel_in_shares(context, workers, lwi_divide_up(queries, search.queries_per_task),
                                  task, &search);
}

lw_status LWI_CPU(lwi_tree_locate)(lw_context *context, const void *untyped) {
    const lwi_tree_search_job *job = untyped;
    return run_queries(context, job, tasks_for(&job->tree)->locate);
}

lw_status LWI_CPU(lwi_tree_search)(lw_context *context, const void *untyped) {
    const lwi_tree_search_job *job = untyped;
    const typed_tasks *tasks = tasks_for(&job->tree);
    return run_queries(context, job,
                       lwi_is_plain(&job->tree.metric) ? tasks->search_plain : tasks->search_any);
}
