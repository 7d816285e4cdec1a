/* Vectors of the instruction set's native width, for files named *_cpu.c. Other files get the
 * baseline's.
 *
 * A lwi_vector is untyped bits. Cast it to a typed vector to use the compiler's operators, or pass
 * it to a function here with the lanes' `size` in bytes or their `type`, which must be a constant
 * after inlining. A mask is a vector whose lanes are all ones or all zeros, as comparisons give.
 * Memory needs no alignment unless a function says so. */
#ifndef LWI_SIMD_H
#define LWI_SIMD_H

#include "core/types.h"

#include <string.h>

#if defined(__AVX512F__)
#define LWI_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define LWI_VECTOR_BYTES 32
#elif !defined(LWI_VECTOR_BYTES)
#define LWI_VECTOR_BYTES 16
#endif

/* A function that is specialised for the constant arguments of each call. */
#define LWI_INLINE static inline __attribute__((always_inline))

#define LWI_VECTOR_OF(element) element __attribute__((vector_size(LWI_VECTOR_BYTES)))

typedef LWI_VECTOR_OF(long long) lwi_vector;
typedef LWI_VECTOR_OF(int8_t) lwi_i8s;
typedef LWI_VECTOR_OF(uint8_t) lwi_u8s;
typedef LWI_VECTOR_OF(int16_t) lwi_i16s;
typedef LWI_VECTOR_OF(uint16_t) lwi_u16s;
typedef LWI_VECTOR_OF(int32_t) lwi_i32s;
typedef LWI_VECTOR_OF(uint32_t) lwi_u32s;
typedef LWI_VECTOR_OF(int64_t) lwi_i64s;
typedef LWI_VECTOR_OF(uint64_t) lwi_u64s;
typedef LWI_VECTOR_OF(float) lwi_f32s;
typedef LWI_VECTOR_OF(double) lwi_f64s;

/* Output of LWI_STREAMING_BYTES or more would leave the cache before anyone could read it. */
enum { LWI_CACHE_LINE = 64, LWI_CELL_BYTES = 16, LWI_STREAMING_BYTES = 24 << 20 };

/* lw_type_size for the compiler to fold. */
LWI_INLINE int lwi_lane_size(lw_type type) {
    return type == LW_F32 ? 4 : type == LW_F64 ? 8 : 1 << (type / 2);
}

LWI_INLINE lwi_vector lwi_load(const void *source) {
    lwi_vector vector;
    memcpy(&vector, source, sizeof vector);
    return vector;
}

LWI_INLINE void lwi_store(void *target, lwi_vector vector) {
    memcpy(target, &vector, sizeof vector);
}

/* The low `size` bytes of `bits` in every lane. */
LWI_INLINE lwi_vector lwi_splat(uint64_t bits, int size) {
    switch (size) {
    case 1:
        return (lwi_vector)((lwi_u8s){0} + (uint8_t)bits);
    case 2:
        return (lwi_vector)((lwi_u16s){0} + (uint16_t)bits);
    case 4:
        return (lwi_vector)((lwi_u32s){0} + (uint32_t)bits);
    default:
        return (lwi_vector)((lwi_u64s){0} + bits);
    }
}

/* A word whose lowest `count` bits, 0 to 64, are set. */
LWI_INLINE uint64_t lwi_low_bits(int64_t count) {
    return count < 64 ? ((uint64_t)1 << count) - 1 : UINT64_MAX;
}

/* The lanes of `chosen` where the mask is set, and elsewhere those of `other`. */
LWI_INLINE lwi_vector lwi_select(lwi_vector mask, lwi_vector chosen, lwi_vector other) {
    return (mask & chosen) | (~mask & other);
}

LWI_INLINE lwi_vector lwi_equal(lwi_vector a, lwi_vector b, lw_type type) {
    switch (lwi_is_float(type) ? -lwi_lane_size(type) : lwi_lane_size(type)) {
    case 1:
        return (lwi_vector)((lwi_u8s)a == (lwi_u8s)b);
    case 2:
        return (lwi_vector)((lwi_u16s)a == (lwi_u16s)b);
    case 4:
        return (lwi_vector)((lwi_u32s)a == (lwi_u32s)b);
    case 8:
        return (lwi_vector)((lwi_u64s)a == (lwi_u64s)b);
    case -4:
        return (lwi_vector)((lwi_f32s)a == (lwi_f32s)b);
    default:
        return (lwi_vector)((lwi_f64s)a == (lwi_f64s)b);
    }
}

/* Asks for the line `ahead` bytes from `base`, which need not exist. */
LWI_INLINE void lwi_prefetch(const void *base, uint64_t ahead) {
    __builtin_prefetch((const void *)((uintptr_t)base + ahead)); // NOLINT(*-no-int-to-ptr)
}

/* Each instruction set's header defines the following. */

/* The first `bytes`, 0 to LWI_VECTOR_BYTES, then zeros. No other memory is touched. */
LWI_INLINE lwi_vector lwi_load_part(const void *source, int64_t bytes);
LWI_INLINE void lwi_store_part(void *target, lwi_vector vector, int64_t bytes);

/* Stores past the cache, to a target aligned to LWI_VECTOR_BYTES. A task that has streamed calls
 * lwi_stream_fence before it ends. */
LWI_INLINE void lwi_stream(void *target, lwi_vector vector);
LWI_INLINE void lwi_stream_fence(void);

/* lwi_stream for a target that is aligned only to LWI_CELL_BYTES, as malloc's are. */
LWI_INLINE void lwi_stream_cells(void *target, lwi_vector vector);

/* a < b ? a : b in each lane, for floats and signed integers. */
LWI_INLINE lwi_vector lwi_lesser(lwi_vector a, lwi_vector b, lw_type type);

/* Bit i says whether the lanes i are equal. */
LWI_INLINE uint64_t lwi_equal_bits(lwi_vector a, lwi_vector b, lw_type type);

/* Unsigned numbers of `from` bytes, one for each lane. Either `from` is 1 or `size` is 8. */
LWI_INLINE lwi_vector lwi_load_extended(const void *source, int from, int size);

/* Bit i says whether lane i of the mask is set. */
LWI_INLINE uint64_t lwi_mask_bits(lwi_vector mask, int size);

/* Lane i is lane indices[i] of `vector`, for lanes of 4 bytes. */
LWI_INLINE lwi_vector lwi_permute(lwi_vector vector, lwi_u32s indices);

/* Writes the lanes whose bits are set to `target`, in order. What follows them there, up to
 * LWI_VECTOR_BYTES in all, is overwritten with anything. */
LWI_INLINE void lwi_store_kept(void *target, lwi_vector vector, uint64_t bits, int size);

#if defined(__AVX512F__)
#include "cpu/simd_avx512.h"
#elif defined(__AVX2__)
#include "cpu/simd_avx2.h"
#else
#include "cpu/simd_baseline.h"
#endif

#endif
