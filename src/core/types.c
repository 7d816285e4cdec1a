#include "core/types.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    size_t size;
    lwi_value one, lowest, highest;
} types[LWI_TYPE_COUNT] = {
    [LW_I8] = {"int8", 1, {.i8 = 1}, {.i8 = INT8_MIN}, {.i8 = INT8_MAX}},
    [LW_U8] = {"uint8", 1, {.u8 = 1}, {.u8 = 0}, {.u8 = UINT8_MAX}},
    [LW_I16] = {"int16", 2, {.i16 = 1}, {.i16 = INT16_MIN}, {.i16 = INT16_MAX}},
    [LW_U16] = {"uint16", 2, {.u16 = 1}, {.u16 = 0}, {.u16 = UINT16_MAX}},
    [LW_I32] = {"int32", 4, {.i32 = 1}, {.i32 = INT32_MIN}, {.i32 = INT32_MAX}},
    [LW_U32] = {"uint32", 4, {.u32 = 1}, {.u32 = 0}, {.u32 = UINT32_MAX}},
    [LW_I64] = {"int64", 8, {.i64 = 1}, {.i64 = INT64_MIN}, {.i64 = INT64_MAX}},
    [LW_U64] = {"uint64", 8, {.u64 = 1}, {.u64 = 0}, {.u64 = UINT64_MAX}},
    [LW_F32] = {"float32", 4, {.f32 = 1}, {.f32 = -INFINITY}, {.f32 = INFINITY}},
    [LW_F64] = {"float64", 8, {.f64 = 1}, {.f64 = -INFINITY}, {.f64 = INFINITY}},
};

size_t lw_type_size(lw_type type) {
    return (unsigned)type < LWI_TYPE_COUNT ? types[type].size : 0;
}

const char *lw_type_name(lw_type type) {
    return (unsigned)type < LWI_TYPE_COUNT ? types[type].name : NULL;
}

lw_type lw_widened(lw_op op, lw_type type) {
    if (op == LW_MIN || op == LW_MAX || lwi_is_float(type) || lw_type_size(type) == 0) {
        return type;
    }
    return lwi_is_signed_integer(type) ? LW_I64 : LW_U64;
}

lwi_value lwi_read_value(lw_type type, const void *element) {
    lwi_value value = {.u64 = 0};
    memcpy(&value, element, types[type].size);
    return value;
}

lwi_value lwi_identity(lw_op op, lw_type type) {
    switch (op) {
    case LW_PRODUCT:
        return types[type].one;
    case LW_MIN:
        return types[type].highest;
    case LW_MAX:
        return types[type].lowest;
    default:
        return (lwi_value){.u64 = 0};
    }
}

lwi_value lwi_initial(lw_op op, lw_type type, const void *given) {
    return given != NULL ? lwi_read_value(type, given) : lwi_identity(op, type);
}

lw_shape lw_whole(int64_t count) {
    return lw_rows(1, count, count);
}

lw_shape lw_rows(int64_t rows, int64_t length, int64_t pitch) {
    return (lw_shape){.kind = LW_ROWS, .groups = rows, .length = length, .pitch = pitch};
}

lw_shape lw_columns(int64_t matrices, int64_t rows, int64_t columns) {
    lw_shape shape = {.kind = LW_COLUMNS, .length = rows, .pitch = columns};
    if (matrices < 0 || __builtin_mul_overflow(matrices, columns, &shape.groups)) {
        shape.groups = -1;
    }
    return shape;
}

lw_shape lw_segments(int64_t count, const int64_t *offsets, int64_t segments) {
    return (lw_shape){.kind = LW_SEGMENTS, .groups = segments, .length = count, .offsets = offsets};
}
