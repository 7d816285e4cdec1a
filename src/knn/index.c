/* Making, describing and freeing an index. */
#include "knn/index.h"

#include "core/check.h"
#include "core/portable.h"
#include "core/refusals.h"
#include "lanewise/move.h"

#include <string.h>

const lwi_knn_method *lwi_knn_method_of(const lw_knn_index *index) {
    static const lwi_knn_method *const methods[LW_KNN_ONE_SHOT + 1] = {
        [LW_KNN_BRUTE] = &lwi_brute_method,
        [LW_KNN_BALL_COVER] = &lwi_cover_method,
        [LW_KNN_ONE_SHOT] = &lwi_cover_method,
        [LW_KNN_TREE] = &lwi_tree_method,
    };
    return methods[index->method];
}

void lw_knn_options_init(lw_knn_options *options) {
    if (options != NULL) {
        *options = (lw_knn_options){.size = sizeof *options};
    }
}

lw_status lwi_knn_start(lw_space space, const void *points, int64_t count,
                        const lw_knn_options *given, lw_knn_options *options, lw_knn_index *index) {
    lw_knn_options_init(options);
    LWI_TRY(lwi_take_options(options, given));
    LWI_TRY(lwi_check_space(space));
    LWI_TRY(lwi_check_range("count", count, 0, LW_KNN_MAX_POINTS));
    LWI_TRY(lwi_check_count("count x dimensions", count * space.dimensions));
    if ((unsigned)options->method > LW_KNN_ONE_SHOT) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "method: %d is not a method", (int)options->method);
    }
    if (options->method == LW_KNN_TREE && space.dimensions > LW_KNN_MAX_TREE_DIMENSIONS) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "method: the tree takes up to %d dimensions, not %d",
                        LW_KNN_MAX_TREE_DIMENSIONS, space.dimensions);
    }
    LWI_TRY(lwi_check_range("representatives", options->representatives, options->chosen != NULL,
                            LW_KNN_MAX_POINTS));
    *index = (lw_knn_index){.method = options->method,
                            .metric = {space.type, space.dimensions, space.metric, NULL},
                            .count = count,
                            .points = points};
    return LW_OK;
}

void lwi_knn_list_inputs(lw_knn_index *index, lw_knn_options *options, lwi_array *arrays) {
    arrays[0] = lwi_elements("points", &index->points, LWI_READ,
                             index->count * index->metric.dimensions, index->metric.type);
    arrays[1] = lwi_elements("chosen", &options->chosen, LWI_READ,
                             options->chosen != NULL ? options->representatives : 0, LW_I64);
}

lw_status lwi_knn_keep(lw_context *context, lw_knn_index *index, size_t bytes, void **memory) {
    if (index->owner == NULL) {
        return lwi_device_scratch(context, bytes, memory);
    }
    if (index->block_count == LWI_KNN_BLOCKS) {
        return LWI_FAIL(LW_ERROR_MEMORY, "an index needs over %d blocks", LWI_KNN_BLOCKS);
    }
    LWI_TRY(lw_allocate(index->owner, bytes, memory));
    index->blocks[index->block_count++] = *memory;
    index->bytes += bytes;
    return LW_OK;
}

void lwi_knn_free_blocks(lw_knn_index *index, int kept) {
    while (index->block_count > kept) {
        lw_free(index->owner, index->blocks[--index->block_count]);
    }
}

lw_status lwi_knn_build_method(lw_context *context, lw_knn_index *index,
                               const lw_knn_options *options) {
    return index->count > 0 ? lwi_knn_method_of(index)->build(context, index, options) : LW_OK;
}

lw_status lwi_knn_build(lw_context *context, lw_space space, const lw_knn_options *options,
                        const lwi_knn_search *only, lw_knn_index *index) {
    const int64_t point_bytes = index->count * space.dimensions * (int64_t)lw_type_size(space.type);
    const size_t copied = index->owner != NULL ? (size_t)point_bytes : 0;
    void *memory = NULL;
    LWI_TRY(lwi_knn_keep(context, index, copied + lwi_weight_bytes(space), &memory));
    if (index->owner != NULL) {
        LWI_TRY(lw_copy(context, index->points, copied, memory));
        index->points = memory;
    }
    void *weights = space.weights != NULL ? (char *)memory + copied : NULL;
    LWI_TRY(lwi_make_metric(context, space, weights, &index->metric));
    return index->method == LW_KNN_AUTO ? lwi_knn_build_fastest(context, index, options, only)
                                        : lwi_knn_build_method(context, index, options);
}

static int gpu_of(const lw_context *context) {
    return context->gpu != NULL ? lwi_gpu.ordinal(context) : -1;
}

typedef struct create_job {
    lw_space space;
    lw_knn_options options;
    lw_knn_index *index;
} create_job;

/* It waits so that other contexts can search at once. */
static lw_status create(lw_context *context, const void *untyped) {
    const create_job *job = untyped;
    LWI_TRY(lwi_knn_build(context, job->space, &job->options, NULL, job->index));
    return lw_synchronize(context);
}

lw_status lw_knn_create(lw_context *context, lw_space space, const void *points, int64_t count,
                        const lw_knn_options *options, lw_knn_index **index) {
    LWI_TRY(lwi_check_pointer("index", index));
    *index = NULL;
    LWI_TRY(lwi_check_pointer("context", context));
    LWI_TRY(lwi_check_may_wait(context));
    create_job job = {.space = space};
    lw_knn_index started;
    LWI_TRY(lwi_knn_start(space, points, count, options, &job.options, &started));
    started.owner = job.options.owner != NULL ? job.options.owner : context;
    if (gpu_of(started.owner) != gpu_of(context)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "owner: works on another device than the context's");
    }
    void *memory = NULL;
    LWI_TRY(lwi_host_allocate(started.owner, sizeof started, &memory));
    job.index = memcpy(memory, &started, sizeof started);
    lwi_array arrays[LWI_KNN_BUILD_ARRAYS];
    lwi_knn_list_inputs(job.index, &job.options, arrays);
    const lw_status status =
        lwi_run(context, LWI_PORTABLE(create), &job, arrays, LWI_COUNT_OF(arrays));
    if (status == LW_OK) {
        *index = job.index;
    } else {
        lw_knn_destroy(job.index);
    }
    return status;
}

void lw_knn_destroy(lw_knn_index *index) {
    if (index != NULL) {
        lwi_knn_free_blocks(index, 0);
        lwi_host_free(index->owner, index);
    }
}

lw_status lw_knn_describe(const lw_knn_index *index, lw_knn_info *info) {
    LWI_TRY(lwi_check_pointer("index", index));
    LWI_TRY(lwi_check_pointer("info", info));
    const lwi_metric *metric = &index->metric;
    *info = (lw_knn_info){metric->type,  metric->dimensions, metric->kind, index->count,
                          index->method, index->bytes,       index->cover};
    return LW_OK;
}

lw_status lwi_knn_check_index(const lw_context *context, const lw_knn_index *index) {
    LWI_TRY(lwi_check_pointer("context", context));
    LWI_TRY(lwi_check_pointer("index", index));
    if (gpu_of(context) != gpu_of(index->owner)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "context: works on another device than the index's");
    }
    return LW_OK;
}
