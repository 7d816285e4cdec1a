/* Element types, single values and shapes, as the library uses them inside. */
#ifndef LWI_TYPES_H
#define LWI_TYPES_H

#include "core/base.h"

LWI_BEGIN_C

enum { LWI_TYPE_COUNT = LW_F64 + 1 };

/* One element of any type, in the first bytes. */
typedef union lwi_value {
    int8_t i8;
    uint8_t u8;
    int16_t i16;
    uint16_t u16;
    int32_t i32;
    uint32_t u32;
    int64_t i64;
    uint64_t u64;
    float f32;
    double f64;
} lwi_value;

LWI_SCALAR bool lwi_is_float(lw_type type) {
    return type == LW_F32 || type == LW_F64;
}

LWI_SCALAR bool lwi_is_signed_integer(lw_type type) {
    return type == LW_I8 || type == LW_I16 || type == LW_I32 || type == LW_I64;
}

/* The longest array that indices of an integer type can address. */
LWI_SCALAR int64_t lwi_index_reach(lw_type type) {
    return type == LW_I32 ? (int64_t)1 << 31 : type == LW_U32 ? (int64_t)1 << 32 : LW_MAX_COUNT;
}

/* Reads one element at any alignment. */
lwi_value lwi_read_value(lw_type type, const void *element);

lwi_value lwi_identity(lw_op op, lw_type type);

/* The caller's initial value, or the identity if that is NULL. */
lwi_value lwi_initial(lw_op op, lw_type type, const void *given);

/* Elements from the start of the array to the end of the last group that a shape may have. */
LWI_SCALAR int64_t lwi_extent(lw_shape shape) {
    if (shape.kind == LW_SEGMENTS) {
        return shape.length;
    }
    if (shape.kind == LW_COLUMNS || shape.groups == 0 || shape.length == 0) {
        return shape.groups * shape.length;
    }
    return (shape.groups - 1) * shape.pitch + shape.length;
}

LWI_END_C
#endif
