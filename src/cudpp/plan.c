#include "cudpp/plan.h"

#include "core/check.h"
#include "lanewise/move.h"

#include <limits.h>

/* The library holds nothing, so every cudppCreate gives this one. */
static const lwi_plan the_library = {.kind = LWI_CUDPP_LIBRARY};

const char *cudppLastError(void) {
    return lw_last_error();
}

CUDPPResult lwi_cudpp_result(lw_status status) {
    switch (status) {
    case LW_OK:
        return CUDPP_SUCCESS;
    case LW_ERROR_ARGUMENT:
    case LW_ERROR_DATA:
        return CUDPP_ERROR_ILLEGAL_CONFIGURATION;
    case LW_ERROR_MEMORY:
        return CUDPP_ERROR_INSUFFICIENT_RESOURCES;
    default:
        return CUDPP_ERROR_UNKNOWN;
    }
}

CUDPPResult lwi_cudpp_type(CUDPPDatatype datatype, lw_type *type) {
    static const lw_type types[CUDPP_DATATYPE_INVALID] = {
        [CUDPP_CHAR] = CHAR_MIN < 0 ? LW_I8 : LW_U8,
        [CUDPP_UCHAR] = LW_U8,
        [CUDPP_SHORT] = LW_I16,
        [CUDPP_USHORT] = LW_U16,
        [CUDPP_INT] = LW_I32,
        [CUDPP_UINT] = LW_U32,
        [CUDPP_FLOAT] = LW_F32,
        [CUDPP_DOUBLE] = LW_F64,
        [CUDPP_LONGLONG] = LW_I64,
        [CUDPP_ULONGLONG] = LW_U64,
    };
    if ((unsigned)datatype >= CUDPP_DATATYPE_INVALID) {
        return LWI_FAIL(CUDPP_ERROR_ILLEGAL_CONFIGURATION, "datatype: %u is not one", datatype);
    }
    *type = types[datatype];
    return CUDPP_SUCCESS;
}

static CUDPPResult follow_handle(CUDPPHandle handle, lwi_plan **plan) {
    if (handle == 0 || handle == CUDPP_INVALID_HANDLE) {
        return LWI_FAIL(CUDPP_ERROR_INVALID_HANDLE, "handle: was never made, or making it failed");
    }
    *plan = (lwi_plan *)handle; // NOLINT(performance-no-int-to-ptr): CUDPP's handles are integers
    return CUDPP_SUCCESS;
}

CUDPPResult lwi_plan_find(CUDPPHandle handle, int kind, lwi_plan **plan) {
    LWI_TRY_CUDPP(follow_handle(handle, plan));
    if ((*plan)->kind != kind) {
        return LWI_FAIL(CUDPP_ERROR_INVALID_PLAN, "handle: was made for other calls");
    }
    return CUDPP_SUCCESS;
}

CUDPPResult lwi_plan_open(CUDPPHandle handle, int kind, size_t count, lwi_plan **plan) {
    LWI_TRY_CUDPP(lwi_plan_find(handle, kind, plan));
    return lwi_cudpp_result(lwi_check_count("count", (int64_t)count));
}

CUDPPResult lwi_plan_begin(CUDPPHandle library, CUDPPHandle *handle) {
    LWI_TRY_CUDPP(lwi_cudpp_result(lwi_check_pointer("handle", handle)));
    *handle = CUDPP_INVALID_HANDLE;
    if (library != (CUDPPHandle)&the_library) {
        return LWI_FAIL(CUDPP_ERROR_INVALID_HANDLE, "library: did not come from cudppCreate");
    }
    return CUDPP_SUCCESS;
}

CUDPPResult lwi_plan_create(lwi_plan settings, size_t bytes, lwi_plan **plan) {
    lw_context_options options;
    lw_context_options_init(&options);
    options.device = LW_DEVICE_CUDA;
    LWI_TRY_CUDPP(lwi_cudpp_result(lwi_cuda_status(cudaGetDevice(&options.gpu))));
    LWI_TRY_CUDPP(lwi_cudpp_result(lw_context_create(&options, &settings.context)));
    *plan = calloc(1, bytes);
    if (*plan == NULL) {
        lw_context_destroy(settings.context);
        return LWI_FAIL(CUDPP_ERROR_INSUFFICIENT_RESOURCES, "cannot allocate a plan");
    }
    **plan = settings;
    return CUDPP_SUCCESS;
}

static void destroy(lwi_plan *plan) {
    if (plan->release != NULL) {
        plan->release(plan);
    }
    lw_free(plan->context, plan->spare);
    lw_context_destroy(plan->context);
    free(plan);
}

CUDPPResult lwi_plan_finish(lwi_plan *plan, lw_status status, CUDPPHandle *handle) {
    if (status == LW_OK) {
        *handle = (CUDPPHandle)plan;
    } else {
        destroy(plan);
    }
    return lwi_cudpp_result(status);
}

CUDPPResult lwi_plan_destroy(CUDPPHandle handle, int kind) {
    lwi_plan *plan = NULL;
    LWI_TRY_CUDPP(lwi_plan_find(handle, kind, &plan));
    destroy(plan);
    return CUDPP_SUCCESS;
}

static lw_status copy_to_spare(lwi_plan *plan, const void **input, size_t bytes) {
    if (plan->spare_bytes < bytes) {
        lw_free(plan->context, plan->spare);
        plan->spare = NULL;
        plan->spare_bytes = 0;
        LWI_TRY(lw_allocate(plan->context, bytes, &plan->spare));
        plan->spare_bytes = bytes;
    }
    LWI_TRY(lw_copy(plan->context, *input, bytes, plan->spare));
    *input = plan->spare;
    return LW_OK;
}

CUDPPResult lwi_plan_spare_input(lwi_plan *plan, const void **input, size_t bytes,
                                 const void *output) {
    return *input == output ? lwi_cudpp_result(copy_to_spare(plan, input, bytes)) : CUDPP_SUCCESS;
}

CUDPPResult cudppCreate(CUDPPHandle *library) {
    LWI_TRY_CUDPP(lwi_plan_begin((CUDPPHandle)&the_library, library));
    int gpus = 0;
    LWI_TRY_CUDPP(lwi_cudpp_result(lw_gpu_count(&gpus)));
    *library = (CUDPPHandle)&the_library;
    return CUDPP_SUCCESS;
}

CUDPPResult cudppDestroy(CUDPPHandle library) {
    CUDPPHandle unused = 0;
    return lwi_plan_begin(library, &unused);
}

static CUDPPResult refuse(const char *cause) {
    return LWI_FAIL(CUDPP_ERROR_ILLEGAL_CONFIGURATION, "%s", cause);
}

static CUDPPResult take_operator(CUDPPOperator op, lwi_plan *settings) {
    static const lw_op ops[CUDPP_OPERATOR_INVALID] = {[CUDPP_ADD] = LW_SUM,
                                                      [CUDPP_MULTIPLY] = LW_PRODUCT,
                                                      [CUDPP_MIN] = LW_MIN,
                                                      [CUDPP_MAX] = LW_MAX};
    if ((unsigned)op >= CUDPP_OPERATOR_INVALID) {
        return refuse("op: is not an operator");
    }
    settings->op = ops[op];
    return CUDPP_SUCCESS;
}

static CUDPPResult take_options(unsigned options, lwi_plan *settings) {
    settings->options = options;
    if (lwi_plan_has(settings, CUDPP_OPTION_FORWARD | CUDPP_OPTION_BACKWARD)) {
        return refuse("options: cannot be both forward and backward");
    }
    if (lwi_plan_has(settings, CUDPP_OPTION_EXCLUSIVE | CUDPP_OPTION_INCLUSIVE)) {
        return refuse("options: cannot be both exclusive and inclusive");
    }
    return CUDPP_SUCCESS;
}

/* Callers leave the fields that an algorithm does not use uninitialised, so those are not read. */
static CUDPPResult configure(const CUDPPConfiguration *config, size_t rows, lwi_plan *settings) {
    switch (config->algorithm) {
    case CUDPP_SCAN:
    case CUDPP_SEGMENTED_SCAN:
        LWI_TRY_CUDPP(take_options(config->options, settings));
        __attribute__((fallthrough));
    case CUDPP_REDUCE:
        LWI_TRY_CUDPP(take_operator(config->op, settings));
        return lwi_cudpp_type(config->datatype, &settings->type);
    case CUDPP_COMPACT:
        if (rows > 1) {
            return refuse("rows: compaction takes one");
        }
        __attribute__((fallthrough));
    case CUDPP_SORT_RADIX:
        LWI_TRY_CUDPP(take_options(config->options, settings));
        __attribute__((fallthrough));
    case CUDPP_SORT_MERGE:
    case CUDPP_LISTRANK:
        return lwi_cudpp_type(config->datatype, &settings->type);
    case CUDPP_MULTISPLIT:
        settings->mapper = (unsigned)config->bucket_mapper <= CUDPP_CUSTOM_BUCKET_MAPPER
                               ? config->bucket_mapper
                               : CUDPP_DEFAULT_BUCKET_MAPPER;
        return take_options(config->options, settings);
    case CUDPP_TRIDIAGONAL:
        LWI_TRY_CUDPP(lwi_cudpp_type(config->datatype, &settings->type));
        return lwi_is_float(settings->type) ? CUDPP_SUCCESS
                                            : refuse("datatype: must be float or double");
    case CUDPP_SA:
    case CUDPP_BWT:
    case CUDPP_MTF:
    case CUDPP_COMPRESS:
        return config->datatype == CUDPP_UCHAR ? CUDPP_SUCCESS
                                               : refuse("datatype: must be CUDPP_UCHAR");
    case CUDPP_SORT_STRING:
    case CUDPP_RAND_MD5:
        return CUDPP_SUCCESS;
    case CUDPP_SPMVMULT:
        return refuse("algorithm: cudppSparseMatrix makes this one's handle");
    default:
        return refuse("algorithm: is not one");
    }
}

/* Scratch memory follows the sizes of the calls, so the planned count does not matter. */
CUDPPResult cudppPlan(CUDPPHandle library, CUDPPHandle *plan, CUDPPConfiguration config,
                      size_t count, size_t rows, size_t pitch) {
    (void)count;
    LWI_TRY_CUDPP(lwi_plan_begin(library, plan));
    lwi_plan settings = {.kind = (int)config.algorithm, .pitch = pitch};
    LWI_TRY_CUDPP(configure(&config, rows, &settings));
    lwi_plan *made = NULL;
    LWI_TRY_CUDPP(lwi_plan_create(settings, sizeof settings, &made));
    return lwi_plan_finish(made, LW_OK, plan);
}

CUDPPResult cudppDestroyPlan(CUDPPHandle plan) {
    lwi_plan *found = NULL;
    LWI_TRY_CUDPP(follow_handle(plan, &found));
    if (found->kind == LWI_CUDPP_LIBRARY) {
        return LWI_FAIL(CUDPP_ERROR_INVALID_PLAN, "plan: is the library, which cudppDestroy takes");
    }
    destroy(found);
    return CUDPP_SUCCESS;
}
