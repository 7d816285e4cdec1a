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

const lwi_sort_kernels LWI_CPU(lwi_sort_kernels) = {
    .integers = {[1] = &kernels_u8, [2] = &kernels_u16, [4] = &kernels_u32, [8] = &kernels_u64},
    .floats = {[4] = &kernels_f32, [8] = &kernels_f64},
    .vector_bytes = LWI_VECTOR_BYTES,
    .sort_words = LWI_CPU(lwi_sort_words),
    .sort_narrow_words = LWI_CPU(lwi_sort_narrow_words),
    .sort_wide_words = LWI_CPU(lwi_sort_wide_words),
    .sort_nearby = LWI_CPU(lwi_sort_nearby),
    .place_cells = LWI_CPU(lwi_place_cells),
};

lw_status LWI_CPU(lwi_sort)(lw_context *context, const void *job) {
    return lwi_sort_on_host(context, job, &LWI_CPU(lwi_sort_kernels));
}
