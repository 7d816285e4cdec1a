#include "knn/host_collector.h"

#include "cpu/simd_fused.h"
#include "knn/entries.h"
#include "knn/tree.h"

enum { TILE_VECTORS = 2, MOST_GROUPS = 512, ROWS_AHEAD_BYTES = 4096 };

/* Lane j of vector i and lane i of vector j change places, for `lanes` vectors. Where vectors have
 * two cells, that is within each. */
LWI_INLINE void transpose_cells(lwi_vector *vectors, int lanes, int size) {
#pragma GCC unroll 4
    for (int done = 1; done < lanes; done *= 2) {
        lwi_vector unzipped[LWI_VECTOR_BYTES / 4];
#pragma GCC unroll 8
        for (int i = 0; i < lanes / 2; i++) {
            unzipped[i] = lwi_unzip(vectors[2 * i], vectors[2 * i + 1], false, size);
            unzipped[i + lanes / 2] = lwi_unzip(vectors[2 * i], vectors[2 * i + 1], true, size);
        }
#pragma GCC unroll 16
        for (int i = 0; i < lanes; i++) {
            vectors[i] = unzipped[i];
        }
    }
}

LWI_INLINE void transpose(lwi_vector *vectors, int size) {
    const int lanes = LWI_VECTOR_BYTES / size >> LWI_TWO_CELLS;
    transpose_cells(vectors, lanes, size);
#if LWI_TWO_CELLS
    transpose_cells(vectors + lanes, lanes, size);
#pragma GCC unroll 4
    for (int i = 0; i < lanes; i++) {
        const lwi_vector low = vectors[i];
        const lwi_vector high = vectors[i + lanes];
        vectors[i] = lwi_shuffle(low, high, (lwi_vector){0, 1, 4, 5}, 8);
        vectors[i + lanes] = lwi_shuffle(low, high, (lwi_vector){2, 3, 6, 7}, 8);
    }
#endif
}

LWI_INLINE lwi_f32s add_products_f32(lwi_f32s sums, lwi_f32s a, lwi_f32s b) {
    return lwi_add_f32_products(sums, a, b);
}

LWI_INLINE lwi_f64s add_products_f64(lwi_f64s sums, lwi_f64s a, lwi_f64s b) {
    return sums + a * b;
}

#define REAL float
#define REALS lwi_f32s
#define WHOLE int32_t
#define WHOLES lwi_i32s
#define TYPE LW_F32
#define TYPED(name) name##_f32
#include "knn/tiles_typed.h"

#define REAL double
#define REALS lwi_f64s
#define WHOLE int64_t
#define WHOLES lwi_i64s
#define TYPE LW_F64
#define TYPED(name) name##_f64
#include "knn/tiles_typed.h"

const lwi_tile_kernels LWI_CPU(lwi_tile_kernels)[2] = {
    {pack_f32, measure_f32, measure_pairs_f32, estimate_f32, find_distances_f32, list_hits_f32,
     find_cut_f32, start_f32, collect_f32, merge_f32, finish_f32},
    {pack_f64, measure_f64, measure_pairs_f64, estimate_f64, find_distances_f64, list_hits_f64,
     find_cut_f64, start_f64, collect_f64, merge_f64, finish_f64}};
