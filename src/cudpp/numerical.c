/* List ranking, tridiagonal systems, sparse matrices and random numbers. */
#include "core/check.h"
#include "cudpp/adapt.h"
#include "cudpp/plan.h"
#include "lanewise/listrank.h"
#include "lanewise/move.h"
#include "lanewise/reduce.h"
#include "lanewise/sparse.h"
#include "lanewise/tridiagonal.h"

CUDPPResult cudppListRank(CUDPPHandle plan, void *output, void *values, void *next, size_t head,
                          size_t count) {
    lwi_plan *found = NULL;
    LWI_TRY_CUDPP(lwi_plan_open(plan, CUDPP_LISTRANK, count, &found));
    return lwi_cudpp_result(lw_list_order(found->context, lw_type_size(found->type), values, LW_I32,
                                          next, (int64_t)count, (int64_t)head, output));
}

CUDPPResult cudppTridiagonal(CUDPPHandle plan, void *a, void *b, void *c, void *d, void *x,
                             int length, int systems) {
    lwi_plan *found = NULL;
    LWI_TRY_CUDPP(lwi_plan_find(plan, CUDPP_TRIDIAGONAL, &found));
    return lwi_cudpp_result(
        lw_solve_tridiagonal(found->context, found->type, a, b, c, d, length, systems, x, NULL));
}

typedef struct sparse_matrix {
    lwi_plan plan;
    lw_csr csr;
} sparse_matrix;

static void release_matrix(lwi_plan *plan) {
    const lw_csr *csr = &((sparse_matrix *)plan)->csr;
    lw_free(plan->context, (void *)csr->values);
    lw_free(plan->context, (void *)csr->indices);
    lw_free(plan->context, (void *)csr->offsets);
}

/* A product does not wait, so it could not report bad rows. */
static lw_status check_rows(const lw_csr *host) {
    LWI_TRY(lwi_check_range("entries", host->entries, 0, host->rows != 0 ? UINT32_MAX : 0));
    LWI_TRY(lwi_check_count("rows", host->rows));
    LWI_TRY(host->rows != 0 ? lwi_check_pointer("row_starts", host->offsets) : LW_OK);
    const uint32_t *starts = host->offsets;
    for (int64_t row = 0; row < host->rows; row++) {
        const int64_t end = row + 1 < host->rows ? starts[row + 1] : host->entries;
        if (starts[0] != 0 || starts[row] > end) {
            return LWI_FAIL(LW_ERROR_DATA, "row_starts: must rise from 0 to at most %lld entries",
                            (long long)host->entries);
        }
    }
    return LW_OK;
}

/* Sets *copy to `room` bytes on the device that start with the host's. */
static lw_status upload(lw_context *context, const void *host, size_t bytes, size_t room,
                        const void **copy) {
    void *memory = NULL;
    LWI_TRY(lw_allocate(context, room, &memory));
    *copy = memory;
    return lw_copy(context, host, bytes, memory);
}

static lw_status fill_matrix(lw_context *context, const lw_csr *host, lw_csr *csr) {
    *csr = (lw_csr){host->rows,           0, host->entries, host->type, .index_type = LW_U32,
                    .offset_type = LW_U32};
    const size_t value_bytes = (size_t)host->entries * lw_type_size(host->type);
    const size_t index_bytes = (size_t)host->entries * sizeof(uint32_t);
    const size_t start_bytes = (size_t)host->rows * sizeof(uint32_t);
    const uint32_t end = (uint32_t)host->entries;
    LWI_TRY(upload(context, host->values, value_bytes, value_bytes, &csr->values));
    LWI_TRY(upload(context, host->indices, index_bytes, index_bytes, &csr->indices));
    LWI_TRY(upload(context, host->offsets, start_bytes, start_bytes + sizeof end, &csr->offsets));
    LWI_TRY(lw_fill(context, LW_U32, &end, 1, (uint32_t *)csr->offsets + csr->rows));
    if (host->entries == 0) {
        return LW_OK;
    }
    uint32_t last = 0;
    LWI_TRY(lw_reduce(context, LW_MAX, LW_U32, csr->indices, lw_whole(csr->entries), &last, NULL));
    csr->columns = (int64_t)last + 1;
    return LW_OK;
}

CUDPPResult cudppSparseMatrix(CUDPPHandle library, CUDPPHandle *matrix, CUDPPConfiguration config,
                              size_t entries, size_t rows, const void *values,
                              const unsigned int *row_starts, const unsigned int *columns) {
    LWI_TRY_CUDPP(lwi_plan_begin(library, matrix));
    if (config.algorithm != CUDPP_SPMVMULT) {
        return LWI_FAIL(CUDPP_ERROR_ILLEGAL_CONFIGURATION, "algorithm: must be CUDPP_SPMVMULT");
    }
    lw_csr host = {.rows = (int64_t)rows,
                   .entries = (int64_t)entries,
                   .values = values,
                   .indices = columns,
                   .offsets = row_starts};
    LWI_TRY_CUDPP(lwi_cudpp_type(config.datatype, &host.type));
    if (host.type != LW_I32 && host.type != LW_U32 && !lwi_is_float(host.type)) {
        return LWI_FAIL(CUDPP_ERROR_ILLEGAL_CONFIGURATION,
                        "datatype: must be int, unsigned int, float or double");
    }
    LWI_TRY_CUDPP(lwi_cudpp_result(check_rows(&host)));
    lwi_plan *plan = NULL;
    const lwi_plan settings = {.kind = CUDPP_SPMVMULT, .release = release_matrix};
    LWI_TRY_CUDPP(lwi_plan_create(settings, sizeof(sparse_matrix), &plan));
    const lw_status status = fill_matrix(plan->context, &host, &((sparse_matrix *)plan)->csr);
    return lwi_plan_finish(plan, status, matrix);
}

CUDPPResult cudppDestroySparseMatrix(CUDPPHandle matrix) {
    return lwi_plan_destroy(matrix, CUDPP_SPMVMULT);
}

CUDPPResult cudppSparseMatrixVectorMultiply(CUDPPHandle matrix, void *y, const void *x) {
    lwi_plan *plan = NULL;
    LWI_TRY_CUDPP(lwi_plan_find(matrix, CUDPP_SPMVMULT, &plan));
    const lw_csr *csr = &((sparse_matrix *)plan)->csr;
    const size_t x_bytes = (size_t)csr->columns * lw_type_size(csr->type);
    LWI_TRY_CUDPP(lwi_plan_spare_input(plan, &x, x_bytes, y));
    lw_spmv_options options;
    lw_spmv_options_init(&options);
    options.accumulate = true;
    return lwi_cudpp_result(lw_spmv(plan->context, csr, x, y, &options));
}

typedef struct random_job {
    lwi_plan *plan;
    int64_t count;
    void *output;
} random_job;

static lw_status generate(lw_context *context, const void *untyped) {
    const random_job *job = untyped;
    return lwi_cudpp_random(context, job->plan->seed, job->count, job->output);
}

CUDPPResult cudppRand(CUDPPHandle plan, void *output, size_t count) {
    random_job job = {NULL, (int64_t)count, output};
    LWI_TRY_CUDPP(lwi_plan_open(plan, CUDPP_RAND_MD5, count, &job.plan));
    const lwi_array arrays[] = {lwi_elements("output", &job.output, LWI_WRITE, job.count, LW_U32)};
    return LWI_RUN_PLAN(job.plan, generate, &job, arrays);
}

CUDPPResult cudppRandSeed(CUDPPHandle plan, unsigned int seed) {
    lwi_plan *found = NULL;
    LWI_TRY_CUDPP(lwi_plan_find(plan, CUDPP_RAND_MD5, &found));
    found->seed = seed;
    return CUDPP_SUCCESS;
}
