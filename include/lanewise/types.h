/* Statuses, element types, operators and shapes. */
#ifndef LANEWISE_TYPES_H
#define LANEWISE_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LW_VERSION "0.1.0"

#if defined(__GNUC__)
#define LW_API __attribute__((visibility("default")))
#else
#define LW_API
#endif

/* No array may hold more elements than this. */
#define LW_MAX_COUNT ((int64_t)1 << 40)

#ifdef __cplusplus
extern "C" {
#endif

typedef enum lw_status {
    LW_OK = 0,
    LW_ERROR_ARGUMENT,  /* refused before anything was written */
    LW_ERROR_DATA,      /* an array held a bad value, such as an index out of range */
    LW_ERROR_MEMORY,    /* an allocation failed; the context is still usable */
    LW_ERROR_NO_DEVICE, /* no GPU, no driver, or a build without CUDA */
    LW_ERROR_DEVICE,    /* the CUDA runtime reported a failure */
    LW_ERROR_CANCELLED  /* see lw_cancel */
} lw_status;

typedef enum lw_type {
    LW_I8,
    LW_U8,
    LW_I16,
    LW_U16,
    LW_I32,
    LW_U32,
    LW_I64,
    LW_U64,
    LW_F32,
    LW_F64
} lw_type;

/* Integer sums and products wrap around. The minimum or maximum of floats is NaN if any of them
 * is, and counts -0.0 as below +0.0. Identities: 0, 1, and the type's highest and lowest values,
 * which for floats are the infinities. */
typedef enum lw_op { LW_SUM, LW_PRODUCT, LW_MIN, LW_MAX } lw_op;

typedef enum lw_shape_kind { LW_ROWS, LW_SEGMENTS, LW_COLUMNS } lw_shape_kind;

/* How an array divides into groups that are processed independently. Make one with lw_whole,
 * lw_rows, lw_segments or lw_columns. */
typedef struct lw_shape {
    lw_shape_kind kind;
    int64_t groups;
    int64_t length; /* of one row or column, or of the whole array that holds the segments */
    int64_t pitch;
    const int64_t *offsets;
} lw_shape;

/* One group of `count` elements. */
LW_API lw_shape lw_whole(int64_t count);

/* Row r is the `length` elements from r * pitch. The pitch counts elements and is at least
 * `length`. The array may end with the last row's last element. */
LW_API lw_shape lw_rows(int64_t rows, int64_t length, int64_t pitch);

/* Segment s is the elements from offsets[s] up to offsets[s + 1] of an array of `count`. The
 * segments + 1 offsets lie in 0..count and never decrease; otherwise LW_ERROR_DATA. */
LW_API lw_shape lw_segments(int64_t count, const int64_t *offsets, int64_t segments);

/* The columns of some dense row-major matrices that lie one after another: NumPy's axis 1 of an
 * array of this shape. Only lw_reduce, lw_minmax, lw_argmin, lw_argmax and lw_scan take it. */
LW_API lw_shape lw_columns(int64_t matrices, int64_t rows, int64_t columns);

/* Bytes in one element, or 0 if `type` is not a type. */
LW_API size_t lw_type_size(lw_type type);

/* NumPy's name for the type ("int8" ... "float64"), or NULL if it is not one. */
LW_API const char *lw_type_name(lw_type type);

/* What the `widen` option of reduce and scan writes: LW_I64 or LW_U64 for a sum or product of
 * integers, and otherwise the type itself. */
LW_API lw_type lw_widened(lw_op op, lw_type type);

/* Why this thread's latest failed call failed. Valid until its next failure. */
LW_API const char *lw_last_error(void);

/* LW_VERSION of the library that is running. */
LW_API const char *lw_version(void);

#ifdef __cplusplus
}
#endif
#endif
