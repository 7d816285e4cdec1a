#include "move/move.h"

#include "core/check.h"
#include "lanewise/move.h"

lw_status lw_fill(lw_context *context, lw_type type, const void *value, int64_t count,
                  void *output) {
    LWI_TRY(lwi_check_type(type));
    LWI_TRY(lwi_check_pointer("value", value));
    LWI_TRY(lwi_check_count("count", count));
    lwi_fill_job job = {lw_type_size(type), lwi_read_value(type, value), count, output};
    const lwi_array array = lwi_elements("output", &job.output, LWI_WRITE, count, type);
    return lwi_run(context, LWI_BACKENDS(lwi_fill), &job, &array, 1);
}

/* Checks a job's scalars and sets its fields about indices into an array of `indexed_count`. */
static lw_status prepare_indexed(lwi_indexed_job *job, lw_type index_type, const char *count_name,
                                 int64_t indexed_count) {
    LWI_TRY(lwi_check_item_size("item_size", job->item_size));
    LWI_TRY(lwi_check_index_type(index_type));
    LWI_TRY(lwi_check_count("count", job->count));
    LWI_TRY(lwi_check_count(count_name, indexed_count));
    job->index_size = lw_type_size(index_type);
    job->index_limit = (uint64_t)lwi_min(indexed_count, lwi_index_reach(index_type));
    return LW_OK;
}

lw_status lw_gather(lw_context *context, size_t item_size, const void *input, int64_t input_count,
                    lw_type index_type, const void *indices, int64_t count, void *output) {
    lwi_indexed_job job = {.item_size = item_size,
                           .input = input,
                           .indices = indices,
                           .count = count,
                           .output = output};
    LWI_TRY(prepare_indexed(&job, index_type, "input_count", input_count));
    const lwi_array arrays[] = {
        lwi_items("input", &job.input, LWI_READ, input_count, item_size),
        lwi_elements("indices", &job.indices, LWI_READ, count, index_type),
        lwi_items("output", &job.output, LWI_WRITE, count, item_size),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_gather), &job, arrays, LWI_COUNT_OF(arrays));
}

void lw_scatter_options_init(lw_scatter_options *options) {
    if (options != NULL) {
        *options = (lw_scatter_options){.size = sizeof *options};
    }
}

lw_status lw_scatter(lw_context *context, size_t item_size, const void *input, lw_type index_type,
                     const void *indices, int64_t count, void *output, int64_t output_count,
                     const lw_scatter_options *options) {
    lw_scatter_options chosen;
    lw_scatter_options_init(&chosen);
    LWI_TRY(lwi_take_options(&chosen, options));
    lwi_indexed_job job = {.item_size = item_size,
                           .input = input,
                           .indices = indices,
                           .count = count,
                           .output = output,
                           .unique = chosen.unique};
    LWI_TRY(prepare_indexed(&job, index_type, "output_count", output_count));
    const lwi_array arrays[] = {
        lwi_items("input", &job.input, LWI_READ, count, item_size),
        lwi_elements("indices", &job.indices, LWI_READ, count, index_type),
        lwi_items("output", &job.output, LWI_UPDATE, output_count, item_size),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_scatter), &job, arrays, LWI_COUNT_OF(arrays));
}
