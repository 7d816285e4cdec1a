/* The tree as a method: its memory, and the order in which it takes queries. */
#include "core/portable.h"
#include "knn/index.h"
#include "lanewise/sort.h"

/* Queries that come in the order of their leaves find the tree in the cache. */
typedef struct ordering {
    int64_t least_queries;
    int64_t least_bytes;  /* of the leaves */
    int least_dimensions; /* in fewer, a GPU's search is bound by arithmetic even without */
} ordering;

static const ordering on_cpu = {1 << 10, 1 << 20, 1};
static const ordering on_gpu = {1 << 17, 64 << 20, 5};

void lwi_shape_tree(lwi_tree *tree, int64_t count, int fan_bits) {
    tree->leaf_count = lwi_divide_up(count, LWI_LEAF);
    tree->splits = 0;
    while ((int64_t)1 << tree->splits < tree->leaf_count) {
        tree->splits++;
    }
    tree->levels = 0;
    int64_t nodes = tree->leaf_count;
    do {
        nodes = lwi_divide_up(nodes, 1 << fan_bits);
        tree->level_starts[tree->levels + 1] = tree->level_starts[tree->levels] + (uint32_t)nodes;
        tree->levels++;
    } while (nodes > 1);
}

static size_t leaf_bytes(const lwi_tree *tree) {
    return lw_type_size(tree->metric.type) * LWI_LEAF * (size_t)(tree->metric.dimensions + 1);
}

static lw_status build(lw_context *context, lw_knn_index *index, const lw_knn_options *options) {
    (void)options;
    lwi_tree *tree = &index->tree;
    const int fan_bits = context->gpu != NULL ? LWI_GPU_FAN_BITS : LWI_CPU_FAN_BITS;
    tree->metric = index->metric;
    lwi_shape_tree(tree, index->count, fan_bits);
    const size_t node_bytes =
        (lw_type_size(index->metric.type) << fan_bits) * (size_t)(2 * index->metric.dimensions + 1);
    const size_t leaves = tree->level_starts[1] * leaf_bytes(tree) << fan_bits;
    const size_t nodes = tree->level_starts[tree->levels] * node_bytes;
    LWI_TRY(lwi_knn_keep(context, index, leaves + nodes + (sizeof(lwi_plane) << tree->splits),
                         &tree->leaves));
    tree->nodes = (char *)tree->leaves + leaves;
    tree->planes = (lwi_plane *)((char *)tree->nodes + nodes);
    const lwi_tree_build_job job = {tree, index->points, index->count};
    return lwi_run(context, LWI_BACKENDS(lwi_tree_build), &job, NULL, 0);
}

static lw_status order_and_search(lw_context *context, const void *untyped) {
    lwi_tree_search_job job = *(const lwi_tree_search_job *)untyped;
    const int64_t queries = job.search.query_count;
    const ordering *when = context->gpu != NULL ? &on_gpu : &on_cpu;
    const bool ordered = queries >= when->least_queries &&
                         job.tree.metric.dimensions >= when->least_dimensions &&
                         (int64_t)leaf_bytes(&job.tree) * job.tree.leaf_count >= when->least_bytes;
    if (ordered || context->gpu == NULL) {
        void *memory = NULL;
        LWI_TRY(
            lwi_device_scratch(context, (size_t)(queries << ordered) * sizeof(int32_t), &memory));
        job.homes = memory;
    }
    if (ordered) {
        LWI_TRY(lwi_run(context, LWI_BACKENDS(lwi_tree_locate), &job, NULL, 0));
        job.order = job.homes + queries;
        LWI_TRY(lw_argsort(context, LW_I32, job.homes, queries, LW_I32, job.order, NULL));
    }
    return lwi_run(context, LWI_BACKENDS(lwi_tree_search), &job, NULL, 0);
}

lw_status lwi_search_tree(lw_context *context, const lwi_tree_search_job *job) {
    return lwi_run(context, LWI_PORTABLE(order_and_search), job, NULL, 0);
}

static lw_status search(lw_context *context, const lw_knn_index *index,
                        const lwi_knn_search *wanted) {
    const lwi_tree_search_job job = {index->tree, *wanted, .most_visits = INT32_MAX};
    return lwi_search_tree(context, &job);
}

const lwi_knn_method lwi_tree_method = {build, search, true};
