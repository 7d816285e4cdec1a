#include "merge/merge.h"

#include "core/check.h"
#include "lanewise/merge.h"

void lw_merge_options_init(lw_merge_options *options) {
    if (options != NULL) {
        *options = (lw_merge_options){.size = sizeof *options};
    }
}

static lw_status run_merge(lw_context *context, lw_type type, lwi_merge_job job,
                           const lw_merge_options *options) {
    lw_merge_options chosen;
    lw_merge_options_init(&chosen);
    LWI_TRY(lwi_take_options(&chosen, options));
    LWI_TRY(lwi_check_type(type));
    LWI_TRY(lwi_check_count("a_count", job.a_count));
    LWI_TRY(lwi_check_range("b_count", job.b_count, 0, LW_MAX_COUNT - job.a_count));
    job.kind = lwi_kind_of(type);
    job.order = lwi_order_of(type, chosen.descending);
    const int64_t count = job.a_count + job.b_count;
    enum { KEY_ARRAYS = 3 };
    const lwi_array arrays[] = {
        lwi_elements("a", &job.a, LWI_READ, job.a_count, type),
        lwi_elements("b", &job.b, LWI_READ, job.b_count, type),
        lwi_elements("merged", &job.merged, LWI_WRITE, count, type),
        lwi_items("a_values", &job.a_values, LWI_READ, job.a_count, job.value_size),
        lwi_items("b_values", &job.b_values, LWI_READ, job.b_count, job.value_size),
        lwi_items("merged_values", &job.merged_values, LWI_WRITE, count, job.value_size),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_merge), &job, arrays,
                   job.value_size == 0 ? KEY_ARRAYS : LWI_COUNT_OF(arrays));
}

lw_status lw_merge(lw_context *context, lw_type type, const void *a, int64_t a_count, const void *b,
                   int64_t b_count, void *merged, const lw_merge_options *options) {
    const lwi_merge_job job = {
        .a = a, .a_count = a_count, .b = b, .b_count = b_count, .merged = merged};
    return run_merge(context, type, job, options);
}

lw_status lw_merge_pairs(lw_context *context, lw_type type, size_t value_size, const void *a,
                         const void *a_values, int64_t a_count, const void *b, const void *b_values,
                         int64_t b_count, void *merged, void *merged_values,
                         const lw_merge_options *options) {
    LWI_TRY(lwi_check_range("value_size", (int64_t)value_size, 1, LW_MAX_VALUE_SIZE));
    const lwi_merge_job job = {.value_size = value_size,
                               .a = a,
                               .a_values = a_values,
                               .a_count = a_count,
                               .b = b,
                               .b_values = b_values,
                               .b_count = b_count,
                               .merged = merged,
                               .merged_values = merged_values};
    return run_merge(context, type, job, options);
}

void lw_search_options_init(lw_search_options *options) {
    if (options != NULL) {
        *options = (lw_search_options){.size = sizeof *options};
    }
}

lw_status lw_search_sorted(lw_context *context, lw_type type, const void *sorted,
                           int64_t sorted_count, const void *queries, int64_t count,
                           lw_type index_type, void *indices, const lw_search_options *options) {
    lw_search_options chosen;
    lw_search_options_init(&chosen);
    LWI_TRY(lwi_take_options(&chosen, options));
    LWI_TRY(lwi_check_type(type));
    LWI_TRY(lwi_check_count("sorted_count", sorted_count));
    LWI_TRY(lwi_check_count("count", count));
    LWI_TRY(lwi_check_indices(index_type, lwi_min(sorted_count + 1, LW_MAX_COUNT)));
    lwi_search_sorted_job job = {.kind = lwi_kind_of(type),
                                 .order = lwi_order_of(type, chosen.descending),
                                 .right = chosen.right,
                                 .sorted = sorted,
                                 .sorted_count = sorted_count,
                                 .queries = queries,
                                 .count = count,
                                 .index_size = (int)lw_type_size(index_type),
                                 .indices = indices};
    const lwi_array arrays[] = {
        lwi_elements("sorted", &job.sorted, LWI_READ, sorted_count, type),
        lwi_elements("queries", &job.queries, LWI_READ, count, type),
        lwi_elements("indices", &job.indices, LWI_WRITE, count, index_type),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_search_sorted), &job, arrays, LWI_COUNT_OF(arrays));
}
