#include "listrank/listrank.h"

#include "core/check.h"
#include "core/portable.h"
#include "lanewise/listrank.h"
#include "lanewise/move.h"

static lw_status check_list(lw_type index_type, int64_t count, int64_t head) {
    LWI_TRY(lwi_check_index_type(index_type));
    const int64_t most = lwi_index_reach(index_type) - (index_type == LW_U32);
    LWI_TRY(lwi_check_range("count", count, 0, most));
    return count > 0 ? lwi_check_range("head", head, 0, count - 1) : LW_OK;
}

lw_status lw_list_rank(lw_context *context, lw_type index_type, const void *next, int64_t count,
                       int64_t head, void *ranks) {
    LWI_TRY(check_list(index_type, count, head));
    lwi_list_job job = {index_type, next, count, head, ranks, 0, NULL};
    const lwi_array arrays[] = {
        lwi_elements("next", &job.next, LWI_READ, count, index_type),
        lwi_elements("ranks", &job.output, LWI_WRITE, count, index_type),
    };
    return lwi_run(context, LWI_SCALAR_BACKENDS(lwi_list_rank), &job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_list_order(lw_context *context, size_t item_size, const void *values,
                        lw_type index_type, const void *next, int64_t count, int64_t head,
                        void *output) {
    LWI_TRY(lwi_check_item_size("item_size", item_size));
    LWI_TRY(check_list(index_type, count, head));
    lwi_list_job job = {index_type, next, count, head, output, item_size, values};
    const lwi_array arrays[] = {
        lwi_items("values", &job.values, LWI_READ, count, item_size),
        lwi_elements("next", &job.next, LWI_READ, count, index_type),
        lwi_items("output", &job.output, LWI_WRITE, count, item_size),
    };
    return lwi_run(context, LWI_SCALAR_BACKENDS(lwi_list_rank), &job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lwi_place_by_rank(lw_context *context, const lwi_list_job *job, const void *ranks) {
    lw_scatter_options options;
    lw_scatter_options_init(&options);
    options.unique = true;
    return lw_scatter(context, job->item_size, job->values, job->index_type, ranks, job->count,
                      job->output, job->count, &options);
}
