#include "sort/sort.h"

#include "core/check.h"
#include "merge/keys.h"

void lw_sort_options_init(lw_sort_options *options) {
    if (options != NULL) {
        *options = (lw_sort_options){.size = sizeof *options, .end_bit = -1};
    }
}

static uint64_t bits_below(int bit) {
    return bit == 64 ? UINT64_MAX : ((uint64_t)1 << bit) - 1;
}

lw_status lwi_choose_order(lw_type type, const lw_sort_options *options, lwi_key_order *order) {
    lw_sort_options chosen;
    lw_sort_options_init(&chosen);
    LWI_TRY(lwi_take_options(&chosen, options));
    LWI_TRY(lwi_check_type(type));
    const int width = 8 * (int)lw_type_size(type);
    const int end_bit = chosen.end_bit == -1 ? width : chosen.end_bit;
    LWI_TRY(lwi_check_range("end_bit", end_bit, 0, width));
    LWI_TRY(lwi_check_range("begin_bit", chosen.begin_bit, 0, end_bit));
    const uint64_t mask = bits_below(end_bit) & ~bits_below(chosen.begin_bit);
    *order = lwi_order_of(type, chosen.descending);
    if (lwi_is_float(type) && mask != order->mask) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "begin_bit, end_bit: float keys take no bit range");
    }
    order->mask = mask;
    return LW_OK;
}

lw_status lw_sort(lw_context *context, lw_type type, const void *keys, int64_t count, void *sorted,
                  const lw_sort_options *options) {
    lwi_sort_job job = {.type = type, .count = count, .keys = keys, .sorted_keys = sorted};
    LWI_TRY(lwi_choose_order(type, options, &job.order));
    LWI_TRY(lwi_check_count("count", count));
    const lwi_array arrays[] = {
        lwi_elements("keys", &job.keys, LWI_READ, count, type),
        lwi_in_place(lwi_elements("sorted", &job.sorted_keys, LWI_WRITE, count, type), &job.keys),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_sort), &job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_sort_pairs(lw_context *context, lw_type type, const void *keys, size_t value_size,
                        const void *values, int64_t count, void *sorted_keys, void *sorted_values,
                        const lw_sort_options *options) {
    lwi_sort_job job = {.type = type,
                        .count = count,
                        .keys = keys,
                        .sorted_keys = sorted_keys,
                        .value_size = value_size,
                        .values = values,
                        .sorted_values = sorted_values};
    LWI_TRY(lwi_choose_order(type, options, &job.order));
    LWI_TRY(lwi_check_count("count", count));
    LWI_TRY(lwi_check_range("value_size", (int64_t)value_size, 1, LW_MAX_VALUE_SIZE));
    const lwi_array arrays[] = {
        lwi_elements("keys", &job.keys, LWI_READ, count, type),
        lwi_items("values", &job.values, LWI_READ, count, value_size),
        lwi_in_place(lwi_elements("sorted_keys", &job.sorted_keys, LWI_WRITE, count, type),
                     &job.keys),
        lwi_in_place(lwi_items("sorted_values", &job.sorted_values, LWI_WRITE, count, value_size),
                     &job.values),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_sort), &job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_argsort(lw_context *context, lw_type type, const void *keys, int64_t count,
                     lw_type index_type, void *indices, const lw_sort_options *options) {
    lwi_sort_job job = {.type = type,
                        .count = count,
                        .keys = keys,
                        .value_size = lw_type_size(index_type),
                        .sorted_values = indices};
    LWI_TRY(lwi_choose_order(type, options, &job.order));
    LWI_TRY(lwi_check_count("count", count));
    LWI_TRY(lwi_check_indices(index_type, count));
    const lwi_array arrays[] = {
        lwi_elements("keys", &job.keys, LWI_READ, count, type),
        lwi_elements("indices", &job.sorted_values, LWI_WRITE, count, index_type),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_sort), &job, arrays, LWI_COUNT_OF(arrays));
}
