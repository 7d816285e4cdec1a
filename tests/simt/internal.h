/* What the stand-in's files share. */
#ifndef SIMT_INTERNAL_H
#define SIMT_INTERNAL_H

#include "cuda_runtime_api.h"

#include <stdbool.h>

enum { SIMT_MULTIPROCESSORS = 3, SIMT_SHARED_BYTES = 227 << 10 };

/* Records why the running launch failed, as printf would, and returns cudaErrorLaunchFailure. */
cudaError_t simt_fault(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Memory full of garbage, between guard bands that show writes just outside it. Under
 * AddressSanitizer any access to the bands stops the program at once. */
void *simt_guarded_allocate(size_t bytes);
bool simt_guards_intact(const void *memory, size_t bytes);
void simt_guarded_free(void *memory, size_t bytes);

/* Checks the guard bands of all device and pinned memory. */
cudaError_t simt_check_allocations(void);

static inline uint64_t simt_next_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state ^ (*state >> 32);
}

#endif
