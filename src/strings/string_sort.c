#include "strings/string_sort.h"

#include "core/check.h"
#include "lanewise/string_sort.h"

void lw_string_sort_options_init(lw_string_sort_options *options) {
    if (options != NULL) {
        *options = (lw_string_sort_options){.size = sizeof *options, .terminator = -1};
    }
}

lw_status lw_argsort_strings(lw_context *context, const void *data, int64_t bytes,
                             lw_type offset_type, const void *offsets, int64_t count,
                             lw_type index_type, void *indices,
                             const lw_string_sort_options *options) {
    lw_string_sort_options chosen;
    lw_string_sort_options_init(&chosen);
    LWI_TRY(lwi_take_options(&chosen, options));
    LWI_TRY(lwi_check_range("terminator", chosen.terminator, -1, UINT8_MAX));
    LWI_TRY(lwi_check_count("bytes", bytes));
    LWI_TRY(lwi_check_count("count", count));
    LWI_TRY(lwi_check_indices(index_type, count));
    if (lwi_check_index_type(offset_type) != LW_OK) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "offset_type: must be a 32 or 64-bit integer type");
    }
    lwi_string_job job = {.data = data,
                          .bytes = bytes,
                          .offset_type = offset_type,
                          .offsets = offsets,
                          .terminator = chosen.terminator,
                          .descending = chosen.descending,
                          .count = count,
                          .index_size = (int)lw_type_size(index_type),
                          .indices = indices};
    const int64_t offset_count = count + (count > 0 && job.terminator < 0);
    const lwi_array arrays[] = {
        lwi_items("data", &job.data, LWI_READ, bytes, 1),
        lwi_elements("offsets", &job.offsets, LWI_READ, offset_count, offset_type),
        lwi_elements("indices", &job.indices, LWI_WRITE, count, index_type),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_sort_strings), &job, arrays, LWI_COUNT_OF(arrays));
}
