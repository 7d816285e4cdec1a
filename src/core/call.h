/* The one path from a public entry point to a back end.
 *
 * An entry point checks its scalars, fills a job, lists the job's arrays and calls lwi_run. That
 * checks the arrays, picks the back end for the device and instruction set, stages host arrays for
 * a GPU and takes the scratch memory back. A back end sees only valid jobs, in its own memory. */
#ifndef LWI_CALL_H
#define LWI_CALL_H

#include "core/context.h"
#include "core/types.h"

LWI_BEGIN_C

enum { LWI_MAX_ARRAYS = 64 };

typedef lw_status lwi_backend(lw_context *context, const void *job);

typedef struct lwi_backends {
    lwi_backend *cpu[LW_ISA_AVX512 + 1];
    lwi_backend *cuda;
} lwi_backends;

/* A file named *_cpu.c is compiled for each instruction set and defines LWI_CPU(name). One named
 * *_cuda.cu defines name##_cuda. */
#define LWI_DECLARE_BACKENDS(name)                                                                 \
    lwi_backend name##_baseline, name##_avx2, name##_avx512, name##_cuda
#define LWI_JOIN_NOW(a, b) a##_##b
#define LWI_JOIN(a, b) LWI_JOIN_NOW(a, b)
#define LWI_CPU(name) LWI_JOIN(name, LWI_ISA)

#if defined(__x86_64__)
#define LWI_CPU_BACKENDS(name) name##_baseline, name##_avx2, name##_avx512
#else
#define LWI_CPU_BACKENDS(name) name##_baseline
#endif
#ifdef LWI_WITH_CUDA
#define LWI_BACKENDS(name) (&(const lwi_backends){{LWI_CPU_BACKENDS(name)}, name##_cuda})
#else
#define LWI_BACKENDS(name) (&(const lwi_backends){{LWI_CPU_BACKENDS(name)}, NULL})
#endif

typedef enum lwi_access {
    LWI_READ,
    LWI_WRITE,  /* all of it is written */
    LWI_UPDATE, /* some of it is written, and the rest must survive */
} lwi_access;

typedef struct lwi_array {
    const char *name;
    void *field; /* the job's pointer to it, which staging replaces */
    lwi_access access;
    int64_t count; /* 0 for an optional array that was not given */
    size_t item_size;
    size_t alignment;
    bool unstaged;                  /* the CUDA back end takes host memory too */
    const void *may_be;             /* NULL, or the field of the input that this output may equal */
    const int64_t *const *returned; /* NULL, or the job's field that counts the items written */
} lwi_array;

static inline void *lwi_array_memory(const lwi_array *array) {
    void *memory = NULL;
    __builtin_memcpy(&memory, array->field, sizeof memory);
    return memory;
}

static inline size_t lwi_array_bytes(const lwi_array *array) {
    return (size_t)array->count * array->item_size;
}

/* An array of items, which need no alignment. */
static inline lwi_array lwi_items(const char *name, void *field, lwi_access access, int64_t count,
                                  size_t item_size) {
    const lwi_array array = {name, field, access, count, item_size, 1, false, NULL, NULL};
    return array;
}

static inline lwi_array lwi_elements(const char *name, void *field, lwi_access access,
                                     int64_t count, lw_type type) {
    lwi_array array = lwi_items(name, field, access, count, lw_type_size(type));
    array.alignment = array.item_size;
    return array;
}

/* Lets an output be exactly the input that `input_field` points to. */
static inline lwi_array lwi_in_place(lwi_array output, const void *input_field) {
    output.may_be = input_field;
    return output;
}

/* The offsets of a job's shape, as one of its arrays. */
lwi_array lwi_offsets_array(lw_shape *shape);

lw_status lwi_run(lw_context *context, const lwi_backends *backends, const void *job,
                  const lwi_array *arrays, int array_count);

LWI_END_C
#endif
