#include "core/check.h"

#include <inttypes.h>
#include <string.h>

lw_status lwi_check_pointer(const char *name, const void *pointer) {
    return pointer != NULL ? LW_OK : LWI_FAIL(LW_ERROR_ARGUMENT, "%s: is NULL", name);
}

lw_status lwi_check_range(const char *name, int64_t value, int64_t lowest, int64_t highest) {
    if (value < lowest || value > highest) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "%s: %" PRId64 " is outside %" PRId64 "..%" PRId64, name,
                        value, lowest, highest);
    }
    return LW_OK;
}

lw_status lwi_check_count(const char *name, int64_t count) {
    return lwi_check_range(name, count, 0, LW_MAX_COUNT);
}

lw_status lwi_check_item_size(const char *name, size_t size) {
    return lwi_check_range(name, (int64_t)size, 1, INT32_MAX);
}

lw_status lwi_check_type(lw_type type) {
    if (lw_type_size(type) == 0) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "type: %d is not an element type", (int)type);
    }
    return LW_OK;
}

lw_status lwi_check_index_type(lw_type type) {
    if (lw_type_size(type) < 4 || lwi_is_float(type)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "index_type: must be a 32 or 64-bit integer type");
    }
    return LW_OK;
}

lw_status lwi_check_indices(lw_type type, int64_t count) {
    LWI_TRY(lwi_check_index_type(type));
    if (count > lwi_index_reach(type)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "index_type: %s cannot number this many keys",
                        lw_type_name(type));
    }
    return LW_OK;
}

lw_status lwi_check_op(lw_op op) {
    if ((unsigned)op > LW_MAX) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "op: %d is not an operator", (int)op);
    }
    return LW_OK;
}

lw_status lwi_check_shape(lw_shape shape) {
    if (shape.kind == LW_SEGMENTS) {
        LWI_TRY(lwi_check_count("shape: count", shape.length));
        return lwi_check_count("shape: segments", shape.groups);
    }
    if (shape.kind == LW_COLUMNS) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "shape: this call does not take lw_columns");
    }
    if (shape.kind != LW_ROWS) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "shape: make it with lw_whole, lw_rows or lw_segments");
    }
    LWI_TRY(lwi_check_count("shape: rows", shape.groups));
    LWI_TRY(lwi_check_count("shape: length", shape.length));
    LWI_TRY(lwi_check_range("shape: pitch", shape.pitch, shape.length, LW_MAX_COUNT));
    int64_t elements = 0;
    if (__builtin_mul_overflow(shape.groups, shape.pitch, &elements) || elements > LW_MAX_COUNT) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "shape: rows times pitch is above %" PRId64,
                        LW_MAX_COUNT);
    }
    return LW_OK;
}

lw_status lwi_check_shape_or_columns(const lw_shape *shape) {
    if (shape->kind != LW_COLUMNS) {
        return lwi_check_shape(*shape);
    }
    LWI_TRY(lwi_check_count("shape: columns", shape->pitch));
    LWI_TRY(lwi_check_count("shape: matrices times columns", shape->groups));
    if (shape->groups % lwi_max(1, shape->pitch) != 0 ||
        (shape->pitch == 0 && shape->groups != 0)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "shape: make it with lw_columns");
    }
    return lwi_check_range("shape: rows", shape->length, 0,
                           LW_MAX_COUNT / lwi_max(1, shape->groups));
}

lw_status lwi_take_options(void *options, const void *given) {
    if (given == NULL) {
        return LW_OK;
    }
    const size_t size = *(const size_t *)options;
    if (*(const size_t *)given != size) {
        return LWI_FAIL(LW_ERROR_ARGUMENT,
                        "options: its size field is wrong; fill it with its init call first");
    }
    memcpy(options, given, size);
    return LW_OK;
}
