/* Sorting by several columns, on either device.
 *
 * Neighbouring columns are packed into words of up to 64 bits, and the rows are sorted stably by
 * each word, from the last to the first. That gives a merge sort's result in a few radix sorts. The
 * first word's columns are then unpacked from it, and the others are gathered. */
#include "merge/columns.h"

#include "core/check.h"
#include "core/portable.h"
#include "lanewise/move.h"

/* A GPU sorts this many keys in one launch, but in place only after it has copied them. */
enum { FEW_ROWS = 1 << 17 };

/* Word w holds columns starts[w] up to starts[w + 1]. Returns the number of words. */
static int divide_columns(const lwi_columns_job *job, int *starts) {
    int words = 0;
    size_t room = 0;
    for (int column = 0; column < job->column_count; column++) {
        const size_t size = lw_type_size(job->columns[column].type);
        if (size > room) {
            starts[words++] = column;
            room = sizeof(uint64_t);
        }
        room -= size;
    }
    starts[words] = job->column_count;
    return words;
}

static void choose_fields(const lwi_columns_job *job, int begin, int end,
                          lwi_word_columns *packed) {
    int bits = 0;
    packed->field_count = 0;
    for (const lw_sort_column *column = job->columns + end; column-- > job->columns + begin;) {
        const lwi_key_kind kind = lwi_kind_of(column->type);
        packed->fields[packed->field_count++] =
            (lwi_word_field){kind, lwi_order_of(column->type, column->descending), bits,
                             column->keys, column->sorted};
        bits += 8 * kind.size;
    }
    packed->word_size = bits <= 32 ? 4 : 8;
}

static lw_type unsigned_type(int size) {
    return size == 4 ? LW_U32 : LW_U64;
}

/* Sorts keys that need no positions: the values travel with them. */
static lw_status sort_with_values(lw_context *context, const lwi_columns_job *job,
                                  lw_sort_column column) {
    lw_sort_options options;
    lw_sort_options_init(&options);
    options.descending = column.descending;
    if (job->value_size == 0) {
        return lw_sort(context, column.type, column.keys, job->count, column.sorted, &options);
    }
    return lw_sort_pairs(context, column.type, column.keys, job->value_size, job->values,
                         job->count, column.sorted, job->sorted_values, &options);
}

/* The arrays into which the next sort goes. */
typedef struct sort_target {
    void *words;
    void *rows;
} sort_target;

/* The target and the packed arrays then change places. */
static lw_status sort_by_word(lw_context *context, const lwi_columns_job *job,
                              lwi_word_columns *packed, sort_target *target) {
    const lw_type type = unsigned_type(packed->word_size);
    const sort_target source = {packed->words, packed->rows};
    packed->words = target->words;
    packed->rows = target->rows;
    *target = source;
    if (packed->rows == NULL) {
        return sort_with_values(context, job,
                                (lw_sort_column){type, false, source.words, packed->words});
    }
    return lw_sort_pairs(context, type, source.words, (size_t)packed->row_size, source.rows,
                         job->count, packed->words, packed->rows, NULL);
}

/* After so many sorts, the rows are in the job's indices if it has any. */
static lw_status allocate_words(lw_context *context, const lwi_columns_job *job, int sorts,
                                bool needs_rows, lwi_word_columns *packed, sort_target *target) {
    const size_t word_bytes = (size_t)job->count * sizeof(uint64_t);
    const size_t row_bytes = (size_t)job->count * (size_t)packed->row_size;
    sort_target last = {NULL, job->indices};
    LWI_TRY(lwi_device_scratch(context, word_bytes, &last.words));
    if (needs_rows && last.rows == NULL) {
        LWI_TRY(lwi_device_scratch(context, row_bytes, &last.rows));
    }
    sort_target other = last;
    if (context->gpu != NULL && job->count <= FEW_ROWS) {
        LWI_TRY(lwi_device_scratch(context, word_bytes, &other.words));
        if (last.rows != NULL) {
            LWI_TRY(lwi_device_scratch(context, row_bytes, &other.rows));
        }
    }
    const sort_target first = sorts % 2 == 0 ? last : other;
    packed->words = first.words;
    packed->rows = first.rows;
    *target = sorts % 2 == 0 ? other : last;
    return LW_OK;
}

static lw_status gather_rest(lw_context *context, const lwi_columns_job *job, int first_column,
                             const lwi_word_columns *packed) {
    const lw_type row_type = unsigned_type(packed->row_size);
    for (int i = first_column; i < job->column_count; i++) {
        const lw_sort_column *column = &job->columns[i];
        if (column->sorted != NULL) {
            LWI_TRY(lw_gather(context, lw_type_size(column->type), column->keys, job->count,
                              row_type, packed->rows, job->count, column->sorted));
        }
    }
    if (job->value_size == 0 || packed->rows == NULL) {
        return LW_OK;
    }
    return lw_gather(context, job->value_size, job->values, job->count, row_type, packed->rows,
                     job->count, job->sorted_values);
}

static lw_status convert(lw_context *context, const lwi_word_columns *packed) {
    return lwi_run(context, LWI_BACKENDS(lwi_convert_words), packed, NULL, 0);
}

lw_status lwi_sort_columns_host(lw_context *context, const void *untyped) {
    const lwi_columns_job *job = untyped;
    if (job->count == 0) {
        return LW_OK;
    }
    if (job->column_count == 1 && job->indices == NULL && job->columns[0].sorted != NULL) {
        return sort_with_values(context, job, job->columns[0]);
    }
    int starts[LW_MAX_SORT_COLUMNS + 1] = {0};
    const int words = divide_columns(job, starts);
    bool needs_rows = words > 1;
    bool unpacks = false;
    for (int i = 0; i < starts[1]; i++) {
        needs_rows |= lwi_is_float(job->columns[i].type);
        unpacks |= job->columns[i].sorted != NULL;
    }
    lwi_word_columns packed = {
        .count = job->count, .row_size = (int)lw_type_size(job->index_type), .rows_rise = true};
    sort_target target;
    LWI_TRY(allocate_words(context, job, words, needs_rows, &packed, &target));
    for (int word = words - 1; word >= 0; word--) {
        choose_fields(job, starts[word], starts[word + 1], &packed);
        LWI_TRY(convert(context, &packed));
        LWI_TRY(sort_by_word(context, job, &packed, &target));
        packed.rows_rise = false;
    }
    if (unpacks) {
        packed.unpacks = true;
        LWI_TRY(convert(context, &packed));
    }
    return gather_rest(context, job, starts[1], &packed);
}

static lw_status run_columns(lw_context *context, const lw_sort_column *columns,
                             lwi_columns_job *job, bool wants_indices) {
    LWI_TRY(lwi_check_range("column_count", job->column_count, 1, LW_MAX_SORT_COLUMNS));
    LWI_TRY(lwi_check_pointer("columns", columns));
    const int64_t count = job->count;
    LWI_TRY(lwi_check_count("count", count));
    LWI_TRY(lwi_check_indices(job->index_type, count));
    const int64_t values = job->value_size != 0 ? count : 0;
    enum { OTHER_ARRAYS = 3 };
    lwi_array arrays[OTHER_ARRAYS + 2 * LW_MAX_SORT_COLUMNS] = {
        lwi_items("values", &job->values, LWI_READ, values, job->value_size),
        lwi_items("sorted_values", &job->sorted_values, LWI_WRITE, values, job->value_size),
        lwi_elements("indices", &job->indices, LWI_WRITE, wants_indices ? count : 0,
                     job->index_type),
    };
    int array_count = OTHER_ARRAYS;
    for (int i = 0; i < job->column_count; i++) {
        lw_sort_column *column = &job->columns[i];
        *column = columns[i];
        LWI_TRY(lwi_check_type(column->type));
        arrays[array_count++] = lwi_elements("keys", &column->keys, LWI_READ, count, column->type);
        arrays[array_count++] = lwi_elements("sorted", &column->sorted, LWI_WRITE,
                                             column->sorted != NULL ? count : 0, column->type);
    }
    return lwi_run(context, LWI_SCALAR_BACKENDS(lwi_sort_columns), job, arrays, array_count);
}

lw_status lw_sort_columns(lw_context *context, const lw_sort_column *columns, int column_count,
                          size_t value_size, const void *values, int64_t count,
                          void *sorted_values) {
    LWI_TRY(lwi_check_range("value_size", (int64_t)value_size, 0, LW_MAX_VALUE_SIZE));
    lwi_columns_job job = {.column_count = column_count,
                           .count = count,
                           .value_size = value_size,
                           .values = values,
                           .sorted_values = sorted_values,
                           .index_type = count <= lwi_index_reach(LW_U32) ? LW_U32 : LW_U64};
    return run_columns(context, columns, &job, false);
}

lw_status lw_argsort_columns(lw_context *context, const lw_sort_column *columns, int column_count,
                             int64_t count, lw_type index_type, void *indices) {
    lwi_columns_job job = {
        .column_count = column_count, .count = count, .index_type = index_type, .indices = indices};
    return run_columns(context, columns, &job, true);
}
