#include "sort/host_network.h"
#include "sort/host_partition.h"
#include "sort/host_sort.h"

#define KIND u8
#define KEY uint8_t
#define NUMBER uint32_t
#define RANK int32_t
#define FLOAT false
#include "sort/host_keys_typed.h"

#define KIND u16
#define KEY uint16_t
#define NUMBER uint32_t
#define RANK int32_t
#define FLOAT false
#include "sort/host_keys_typed.h"

#define KIND u32
#define KEY uint32_t
#define NUMBER uint32_t
#define RANK int32_t
#define FLOAT false
#include "sort/host_keys_typed.h"

#define KIND u64
#define KEY uint64_t
#define NUMBER uint64_t
#define RANK int64_t
#define FLOAT false
#include "sort/host_keys_typed.h"

#define KIND f32
#define KEY uint32_t
#define NUMBER uint32_t
#define RANK int32_t
#define FLOAT true
#define REAL float
#include "sort/host_keys_typed.h"

#define KIND f64
#define KEY uint64_t
#define NUMBER uint64_t
#define RANK int64_t
#define FLOAT true
#define REAL double
#include "sort/host_keys_typed.h"

/* A vector of ranks meets every rank, and earlier ones that are equal count as lesser. */
static void find_places(const int64_t *ranks, int count, int64_t *places) {
    enum { LANES = LWI_VECTOR_BYTES / sizeof *ranks };
    for (int first = 0; first < count; first += LANES) {
        const int end = (int)lwi_min(first + LANES, count);
        const lwi_i64s own = (lwi_i64s)lwi_load_lanes(ranks + first, 8L * (end - first), 8);
        lwi_i64s place = (lwi_i64s){0} + first;
        for (int other = 0; other < first; other++) {
            place += ranks[other] > own;
        }
        for (int other = first; other < end; other++) {
            place -= (ranks[other] < own) |
                     ((ranks[other] == own) & (other - first < (lwi_i64s)lwi_lane_numbers(8)));
        }
        for (int other = end; other < count; other++) {
            place -= ranks[other] < own;
        }
        lwi_store(places + first, (lwi_vector)place);
    }
}

const lwi_sort_kernels LWI_CPU(lwi_sort_kernels) = {
    .integers = {[1] = &kernels_u8, [2] = &kernels_u16, [4] = &kernels_u32, [8] = &kernels_u64},
    .floats = {[4] = &kernels_f32, [8] = &kernels_f64},
    .vector_bytes = LWI_VECTOR_BYTES,
    .find_places = find_places,
    .sort_words = LWI_CPU(lwi_sort_words),
    .sort_narrow_words = LWI_CPU(lwi_sort_narrow_words),
    .sort_wide_words = LWI_CPU(lwi_sort_wide_words),
    .sort_nearby = LWI_CPU(lwi_sort_nearby),
    .place_cells = LWI_CPU(lwi_place_cells),
};

lw_status LWI_CPU(lwi_sort)(lw_context *context, const void *job) {
    return lwi_sort_on_host(context, job, &LWI_CPU(lwi_sort_kernels));
}
