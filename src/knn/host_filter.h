/* The CPU's codes for filter.h. A code is a step times integers whose norm is LWI_CODE_NORM, so
 * that no dot product overflows 32 bits. Queries and points are coded alike. */
#ifndef LWI_KNN_HOST_FILTER_H
#define LWI_KNN_HOST_FILTER_H

#include "knn/filter.h"
#include "knn/host_tiles.h"

enum { LWI_CODE_LANES = 32, LWI_CODE_NORM = 32000, LWI_CODE_EXPONENTS = 30 };

typedef struct lwi_code_panel {
    float half_squares[LWI_CODE_LANES];
    float steps[LWI_CODE_LANES];
    int32_t pairs[][LWI_CODE_LANES]; /* the integers of two dimensions */
} lwi_code_panel;

/* Of the panels that hold `count` codes. */
static inline size_t lwi_code_panel_bytes(int64_t count, int dimensions) {
    return (size_t)lwi_divide_up(count, LWI_CODE_LANES) *
           (sizeof(lwi_code_panel) + sizeof(int32_t[LWI_CODE_LANES]) * ((dimensions + 1) / 2));
}

/* Each integer is off by a half, and by three roundings of floats, which the further hundredth
 * covers. A norm below 2^-LWI_CODE_EXPONENTS is coded as zero. The dot product is exact, and five
 * roundings of floats follow. */
static inline lwi_precision lwi_host_precision(int dimensions) {
    return (lwi_precision){0.51 * sqrt(dimensions) / LWI_CODE_NORM, 2.0 / (1 << LWI_CODE_EXPONENTS),
                           8 * FLT_EPSILON};
}

typedef struct lwi_filter_kernels {
    void (*find_frame)(const lwi_metric *metric, const void *points, int64_t count,
                       lwi_frame frame);
    /* Fills a panel from up to LWI_CODE_LANES rows, and with holes after them. It overwrites their
     * `packed` copy. */
    void (*encode)(const lwi_metric *metric, lwi_frame frame, const void *rows, void *packed,
                   int64_t count, lwi_code_panel *panel);
    /* Writes LWI_CODE_LANES rows of scores, LWI_TILE_PITCH apart, or at least those wanted. */
    void (*score)(int dimensions, const lwi_code_panel *queries, int query_count,
                  const void *panels, int64_t count, float *scores);
} lwi_filter_kernels;

extern const lwi_filter_kernels lwi_filter_kernels_baseline, lwi_filter_kernels_avx2,
    lwi_filter_kernels_avx512;

static inline lwi_filter_kernels lwi_filter_kernels_for(const lw_context *context) {
    const lwi_filter_kernels tables[] = {LWI_CPU_BACKENDS(lwi_filter_kernels)};
    return tables[context->isa];
}

#endif
