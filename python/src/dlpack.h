/* The parts of DLPack 1.x that the extension uses, declared from its specification. */
#ifndef LWI_PY_DLPACK_H
#define LWI_PY_DLPACK_H

#include <stdint.h>

enum { DL_MAJOR_VERSION = 1, DL_READ_ONLY = 1, DL_IS_COPIED = 2 };
enum { DL_CPU = 1, DL_CUDA = 2, DL_CUDA_HOST = 3, DL_CUDA_MANAGED = 13 };
enum { DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_OPAQUE = 3, DL_COMPLEX = 5, DL_BOOL = 6 };

typedef struct dl_version {
    uint32_t major;
    uint32_t minor;
} dl_version;

typedef struct dl_device {
    int32_t type;
    int32_t number;
} dl_device;

typedef struct dl_type {
    uint8_t code;
    uint8_t bits;
    uint16_t lanes;
} dl_type;

typedef struct dl_tensor {
    void *data;
    dl_device device;
    int32_t ndim;
    dl_type type;
    int64_t *lengths;
    int64_t *strides; /* in elements; NULL means row-major */
    uint64_t byte_offset;
} dl_tensor;

/* What a capsule named "dltensor" holds. */
typedef struct dl_managed {
    dl_tensor tensor;
    void *manager;
    void (*deleter)(struct dl_managed *self);
} dl_managed;

/* What a capsule named "dltensor_versioned" holds. */
typedef struct dl_versioned {
    dl_version version;
    void *manager;
    void (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

/* What a capsule named "dlpack_exchange_api" holds. Its calls return 0, or else set an exception.
 */
typedef struct dl_exchange {
    dl_version version;
    const struct dl_exchange *previous;
    void (*unused[3])(void);
    int (*view)(void *object, dl_tensor *tensor); /* may be NULL */
    int (*current_stream)(int32_t device_type, int32_t device_number, void **stream);
} dl_exchange;

#endif
