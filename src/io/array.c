#include "io/array.h"

#include "cpu/pool.h"
#include "io/number.h"

#include <string.h>

/* Packing goes by tiles of rows and columns, so that a transposition reads whole cache lines. */
enum { TILE_ROWS = 64, TILE_COLUMNS = 64, TASK_COLUMNS = 1 << 14, ELEMENTS_PER_THREAD = 1 << 17 };

int64_t lwi_array_count(const lwi_ndarray *array) {
    int64_t count = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        count *= array->extents[axis];
    }
    return count;
}

void lwi_array_set_strides(lwi_ndarray *array) {
    int64_t stride = 1;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        array->strides[axis] = stride;
        stride *= array->extents[axis];
    }
}

lw_status lwi_array_allocate(lw_context *context, lwi_ndarray *array) {
    lwi_array_set_strides(array);
    array->swapped = false;
    array->owned = NULL;
    const size_t bytes = (size_t)lwi_array_count(array) * lw_type_size(array->type);
    LWI_TRY(lw_allocate(context, bytes, &array->owned));
    array->data = array->owned;
    return LW_OK;
}

static void move_entry(int64_t *entries, int from, int to) {
    const int64_t moved = entries[from];
    const int step = to > from ? 1 : -1;
    for (int place = from; place != to; place += step) {
        entries[place] = entries[place + step];
    }
    entries[to] = moved;
}

void lwi_array_move_axis(lwi_ndarray *array, int from, int to) {
    move_entry(array->extents, from, to);
    move_entry(array->strides, from, to);
}

static bool is_packed(const lwi_ndarray *array) {
    lwi_ndarray packed = *array;
    lwi_array_set_strides(&packed);
    for (int axis = 0; axis < array->rank; axis++) {
        if (array->extents[axis] > 1 && array->strides[axis] != packed.strides[axis]) {
            return false;
        }
    }
    return !array->swapped && (uintptr_t)array->data % lw_type_size(array->type) == 0;
}

/* A row runs along the last axis. */
typedef struct packing {
    const lwi_ndarray *source;
    char *target;
    int64_t rows;
    int64_t columns;
    int64_t column_stride;
} packing;

static int64_t row_start(const lwi_ndarray *array, int64_t row) {
    int64_t start = 0;
    for (int axis = array->rank - 2; axis > 0; axis--) {
        start += row % array->extents[axis] * array->strides[axis];
        row /= array->extents[axis];
    }
    return start + row * array->strides[0];
}

static inline __attribute__((always_inline)) void
copy_run(const packing *job, size_t size, int64_t from, int64_t to, int64_t count) {
    const char *source = job->source->data;
    const bool swapped = job->source->swapped;
    const int64_t stride = job->column_stride;
    char *target = job->target;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, source + (size_t)(from + i * stride) * size, size);
        bits = swapped ? __builtin_bswap64(bits) >> (64 - 8 * size) : bits;
        memcpy(target + (size_t)(to + i) * size, &bits, size);
    }
}

static void pack_block(void *shared, int64_t task, int worker) {
    (void)worker;
    const packing *job = shared;
    const int64_t tasks_across = lwi_divide_up(job->columns, TASK_COLUMNS);
    const int64_t first_row = task / tasks_across * TILE_ROWS;
    const int64_t first_column = task % tasks_across * TASK_COLUMNS;
    const int64_t rows = lwi_min(TILE_ROWS, job->rows - first_row);
    const int64_t end = lwi_min(job->columns, first_column + TASK_COLUMNS);
    const size_t size = lw_type_size(job->source->type);
    int64_t starts[TILE_ROWS];
    for (int64_t row = 0; row < rows; row++) {
        starts[row] = row_start(job->source, first_row + row);
    }
    for (int64_t column = first_column; column < end; column += TILE_COLUMNS) {
        const int64_t count = lwi_min(TILE_COLUMNS, end - column);
        for (int64_t row = 0; row < rows; row++) {
            const int64_t from = starts[row] + column * job->column_stride;
            const int64_t to = (first_row + row) * job->columns + column;
            if (size == 8) {
                copy_run(job, 8, from, to, count);
            } else if (size == 4) {
                copy_run(job, 4, from, to, count);
            } else if (size == 2) {
                copy_run(job, 2, from, to, count);
            } else {
                copy_run(job, 1, from, to, count);
            }
        }
    }
}

lw_status lwi_array_pack(lw_context *context, lwi_ndarray *array) {
    const int64_t count = lwi_array_count(array);
    if (count == 0 || is_packed(array)) {
        array->data = count == 0 ? NULL : array->data;
        return LW_OK;
    }
    lwi_ndarray packed = *array;
    LWI_TRY(lwi_array_allocate(context, &packed));
    const int last = array->rank - 1;
    const int64_t columns = last < 0 ? 1 : array->extents[last];
    packing job = {array, packed.owned, count / columns, columns,
                   last < 0 ? 0 : array->strides[last]};
    const int64_t tasks = lwi_divide_up(job.rows, TILE_ROWS) * lwi_divide_up(columns, TASK_COLUMNS);
    const lw_status status = lwi_parallel(context, lwi_workers(context, count, ELEMENTS_PER_THREAD),
                                          tasks, pack_block, &job);
    lw_free(context, array->owned);
    *array = packed;
    return status;
}

lw_status lwi_array_flatten(lw_context *context, lwi_ndarray *array) {
    LWI_TRY(lwi_array_pack(context, array));
    array->extents[0] = lwi_array_count(array);
    array->strides[0] = 1;
    array->rank = 1;
    return LW_OK;
}

static size_t room_for_values(const void *items, int64_t begin, int64_t end) {
    (void)items;
    return (size_t)(end - begin) * LWI_NUMBER_ROOM;
}

static char *format_values(const void *items, int64_t begin, int64_t end, char *text) {
    const lwi_ndarray *array = items;
    for (int64_t index = begin; index < end; index++) {
        text = lwi_format_element(array->type, array->data, index, text);
        *text++ = '\n';
    }
    return text;
}

lw_status lwi_write_values(lw_context *context, lwi_output *output, const lwi_ndarray *array) {
    const lwi_text_source source = {array, lwi_array_count(array), room_for_values, format_values};
    return lwi_write_text(context, output, &source);
}
