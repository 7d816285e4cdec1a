/* cuSPARSE's default product, with its descriptors and scratch made beforehand. The library is
 * large and may be absent, so it is loaded when a case first needs it. */
#include "harness/sparse.h"

#ifdef BENCH_WITH_CUSPARSE
#include "lanewise/move.h"

#include <cusparse.h>
#include <dlfcn.h>

#define CALL(name, ...) checked(((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__))

static void *library;
static __typeof__(cusparseSpMV) *multiply;
static cusparseHandle_t handle;
static cusparseSpMatDescr_t matrix;
static cusparseDnVecDescr_t x, y;
static cudaDataType type;
static lwi_value one, zero;
static void *scratch;

static lw_status checked(cusparseStatus_t status) {
    return status == CUSPARSE_STATUS_SUCCESS
               ? LW_OK
               : LWI_FAIL(LW_ERROR_DEVICE, "peer: cuSPARSE gave status %d", (int)status);
}

static lw_status prepare(const bench_work *work) {
    const bench_product product = bench_product_of(work);
    const lw_csr *csr = &product.matrix;
    type = csr->type == LW_F32 ? CUDA_R_32F : CUDA_R_64F;
    one = csr->type == LW_F32 ? (lwi_value){.f32 = 1} : (lwi_value){.f64 = 1};
    LWI_TRY(handle == NULL ? CALL(cusparseCreate, &handle) : LW_OK);
    LWI_TRY(CALL(cusparseCreateCsr, &matrix, csr->rows, csr->columns, csr->entries,
                 (void *)csr->offsets, (void *)csr->indices, (void *)csr->values,
                 CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, type));
    LWI_TRY(CALL(cusparseCreateDnVec, &x, csr->columns, (void *)product.x, type));
    LWI_TRY(CALL(cusparseCreateDnVec, &y, csr->rows, work->output, type));
    size_t bytes = 0;
    LWI_TRY(CALL(cusparseSpMV_bufferSize, handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, x,
                 &zero, y, type, CUSPARSE_SPMV_ALG_DEFAULT, &bytes));
    return lw_allocate(work->context, bytes + 1, &scratch);
}

static lw_status run(const bench_work *work) {
    (void)work;
    return checked(multiply(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, x, &zero, y,
                            type, CUSPARSE_SPMV_ALG_DEFAULT, scratch));
}

static lw_status finish(const bench_work *work) {
    lw_free(work->context, scratch);
    LWI_TRY(CALL(cusparseDestroyDnVec, x));
    LWI_TRY(CALL(cusparseDestroyDnVec, y));
    return CALL(cusparseDestroySpMat, matrix);
}

const bench_peer *bench_cusparse_peer(void) {
    static const bench_peer peer = {"cuSPARSE", prepare, NULL, run, finish};
    char name[32];
    (void)snprintf(name, sizeof name, "libcusparse.so.%d", CUSPARSE_VER_MAJOR);
    library = library != NULL ? library : dlopen(name, RTLD_LAZY);
    multiply = library != NULL ? dlsym(library, "cusparseSpMV") : NULL;
    return multiply != NULL ? &peer : NULL;
}
#else
const bench_peer *bench_cusparse_peer(void) {
    return NULL;
}
#endif
