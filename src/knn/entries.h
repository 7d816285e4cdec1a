/* Vectors of (sum, point) entries, in the order of results, for files named *_cpu.c. */
#ifndef LWI_KNN_ENTRIES_H
#define LWI_KNN_ENTRIES_H

#include "cpu/simd_order.h"

enum { LWI_ENTRY_LANES = LWI_VECTOR_BYTES / 8 };

/* A float's entry is the bits of its sum and then of its point. With an offset that keeps them
 * normal, they compare as doubles, whose minimum every instruction set has. */
enum { LWI_ENTRY_OFFSET = 1 << 20 };

typedef struct lwi_entries_f32 {
    lwi_u64s words;
} lwi_entries_f32;

typedef struct lwi_entries_f64 {
    lwi_f64s sums;
    lwi_i64s points;
} lwi_entries_f64;

/* The same entry in every lane. */
LWI_INLINE lwi_entries_f32 lwi_entries_of_f32(float sum, int32_t point) {
    uint32_t bits = 0;
    memcpy(&bits, &sum, sizeof bits);
    return (lwi_entries_f32){
        (lwi_u64s)lwi_splat((uint64_t)(bits + LWI_ENTRY_OFFSET) << 32 | (uint32_t)point, 8)};
}

LWI_INLINE lwi_entries_f64 lwi_entries_of_f64(double sum, int64_t point) {
    return (lwi_entries_f64){sum - (lwi_f64s){0}, point + (lwi_i64s){0}};
}

/* One entry of a list of vectors. */
LWI_INLINE void lwi_read_entry_f32(const lwi_entries_f32 *list, uint64_t rank, float *sum,
                                   int32_t *point) {
    uint64_t word = 0;
    memcpy(&word, (const char *)list + rank * sizeof word, sizeof word);
    const uint32_t bits = (uint32_t)(word >> 32) - LWI_ENTRY_OFFSET;
    memcpy(sum, &bits, sizeof bits);
    *point = (int32_t)(word & INT32_MAX);
}

LWI_INLINE void lwi_read_entry_f64(const lwi_entries_f64 *list, uint64_t rank, double *sum,
                                   int64_t *point) {
    *sum = list[rank / LWI_ENTRY_LANES].sums[rank % LWI_ENTRY_LANES];
    *point = list[rank / LWI_ENTRY_LANES].points[rank % LWI_ENTRY_LANES];
}

/* Puts `added` in its place in one vector of a sorted list. `below` is the vector before, as it
 * was, or `added` for the first. */
LWI_INLINE lwi_entries_f32 lwi_insert_entry_f32(lwi_entries_f32 own, lwi_entries_f32 below,
                                                lwi_entries_f32 added) {
    const lwi_vector shifted = lwi_shift_up((lwi_vector)own.words, (lwi_vector)below.words, 8);
    const lwi_vector later = lwi_greater(shifted, (lwi_vector)added.words, LW_F64);
    return (lwi_entries_f32){(lwi_u64s)lwi_lesser((lwi_vector)own.words, later, LW_F64)};
}

/* In each lane, `chosen` if a comes before b, and otherwise `other`. */
LWI_INLINE lwi_entries_f64 lwi_choose_entries(lwi_entries_f64 a, lwi_entries_f64 b,
                                              lwi_entries_f64 chosen, lwi_entries_f64 other) {
    const lwi_i64s lead = (lwi_i64s)a.sums - (lwi_i64s)b.sums + ((a.points - b.points) >> 63);
    const lwi_vector mask = (lwi_vector)(lead >> 63);
    return (lwi_entries_f64){
        (lwi_f64s)lwi_select(mask, (lwi_vector)chosen.sums, (lwi_vector)other.sums),
        (lwi_i64s)lwi_select(mask, (lwi_vector)chosen.points, (lwi_vector)other.points)};
}

LWI_INLINE lwi_entries_f64 lwi_insert_entry_f64(lwi_entries_f64 own, lwi_entries_f64 below,
                                                lwi_entries_f64 added) {
    const lwi_entries_f64 shifted = {
        (lwi_f64s)lwi_shift_up((lwi_vector)own.sums, (lwi_vector)below.sums, 8),
        (lwi_i64s)lwi_shift_up((lwi_vector)own.points, (lwi_vector)below.points, 8)};
    return lwi_choose_entries(added, own, lwi_choose_entries(added, shifted, shifted, added), own);
}

#endif
