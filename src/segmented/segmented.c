#include "segmented/segmented.h"

#include "core/check.h"
#include "lanewise/segmented_sort.h"

static lw_status describe(lw_type type, const void *keys, lw_shape shape,
                          const lw_sort_options *options, lwi_segmented_job *job) {
    *job = (lwi_segmented_job){.sort = {.type = type, .keys = keys}, .shape = shape};
    LWI_TRY(lwi_choose_order(type, options, &job->sort.order));
    LWI_TRY(lwi_check_shape(shape));
    job->sort.count = lwi_extent(shape);
    return LW_OK;
}

static lwi_access output_access(lw_shape shape) {
    return shape.kind == LW_ROWS && shape.pitch != shape.length ? LWI_UPDATE : LWI_WRITE;
}

lw_status lw_segmented_sort(lw_context *context, lw_type type, const void *keys, lw_shape shape,
                            void *sorted, const lw_sort_options *options) {
    lwi_segmented_job job;
    LWI_TRY(describe(type, keys, shape, options, &job));
    lwi_sort_job *sort = &job.sort;
    sort->sorted_keys = sorted;
    const lwi_array arrays[] = {
        lwi_elements("keys", &sort->keys, LWI_READ, sort->count, type),
        lwi_offsets_array(&job.shape),
        lwi_in_place(
            lwi_elements("sorted", &sort->sorted_keys, output_access(shape), sort->count, type),
            &sort->keys),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_segmented_sort), &job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_segmented_sort_pairs(lw_context *context, lw_type type, const void *keys,
                                  size_t value_size, const void *values, lw_shape shape,
                                  void *sorted_keys, void *sorted_values,
                                  const lw_sort_options *options) {
    lwi_segmented_job job;
    LWI_TRY(describe(type, keys, shape, options, &job));
    LWI_TRY(lwi_check_range("value_size", (int64_t)value_size, 1, LW_MAX_VALUE_SIZE));
    lwi_sort_job *sort = &job.sort;
    sort->sorted_keys = sorted_keys;
    sort->value_size = value_size;
    sort->values = values;
    sort->sorted_values = sorted_values;
    const lwi_access access = output_access(shape);
    const lwi_array arrays[] = {
        lwi_elements("keys", &sort->keys, LWI_READ, sort->count, type),
        lwi_items("values", &sort->values, LWI_READ, sort->count, value_size),
        lwi_offsets_array(&job.shape),
        lwi_in_place(lwi_elements("sorted_keys", &sort->sorted_keys, access, sort->count, type),
                     &sort->keys),
        lwi_in_place(
            lwi_items("sorted_values", &sort->sorted_values, access, sort->count, value_size),
            &sort->values),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_segmented_sort), &job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_segmented_argsort(lw_context *context, lw_type type, const void *keys, lw_shape shape,
                               lw_type index_type, void *indices, const lw_sort_options *options) {
    lwi_segmented_job job;
    LWI_TRY(describe(type, keys, shape, options, &job));
    LWI_TRY(lwi_check_indices(index_type, shape.length));
    lwi_sort_job *sort = &job.sort;
    sort->value_size = lw_type_size(index_type);
    sort->sorted_values = indices;
    const lwi_array arrays[] = {
        lwi_elements("keys", &sort->keys, LWI_READ, sort->count, type),
        lwi_offsets_array(&job.shape),
        lwi_elements("indices", &sort->sorted_values, output_access(shape), sort->count,
                     index_type),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_segmented_sort), &job, arrays, LWI_COUNT_OF(arrays));
}
