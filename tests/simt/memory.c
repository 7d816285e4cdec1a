/* Device and pinned memory, streams and events: everything that is allocated and can leak. */
#include "internal.h"

#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GUARD_BYTES = 256, GUARD_PATTERN = 0x5b };

typedef struct allocation {
    char *memory;
    size_t bytes;
    enum cudaMemoryType type; /* unregistered for a stream or an event */
    struct allocation *next;
} allocation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static allocation *allocations;
static int64_t made;
static int64_t live;
static int64_t doomed = -1;

__attribute__((no_sanitize("address", "undefined"))) static void fill_with_garbage(uint64_t *words,
                                                                                   size_t count) {
    for (size_t i = 0; i < count; i++) {
        words[i] = (i + count + 1) * 0x9e3779b97f4a7c15U;
    }
}

void *simt_guarded_allocate(size_t bytes) {
    void *outer = NULL;
    if (bytes > PTRDIFF_MAX / 2 ||
        posix_memalign(&outer, GUARD_BYTES, GUARD_BYTES + bytes + GUARD_BYTES) != 0) {
        return NULL;
    }
    char *memory = (char *)outer + GUARD_BYTES;
    fill_with_garbage((uint64_t *)memory, bytes / sizeof(uint64_t) + 1);
    memset(outer, GUARD_PATTERN, GUARD_BYTES);
    memset(memory + bytes, GUARD_PATTERN, GUARD_BYTES);
    ASAN_POISON_MEMORY_REGION(outer, GUARD_BYTES);
    ASAN_POISON_MEMORY_REGION(memory + bytes, GUARD_BYTES);
    return memory;
}

__attribute__((no_sanitize("address", "undefined"))) bool simt_guards_intact(const void *memory,
                                                                             size_t bytes) {
    const unsigned char *before = (const unsigned char *)memory - GUARD_BYTES;
    const unsigned char *after = (const unsigned char *)memory + bytes;
    int changed = 0;
    for (int i = 0; i < GUARD_BYTES; i++) {
        changed |= (before[i] ^ GUARD_PATTERN) | (after[i] ^ GUARD_PATTERN);
    }
    return changed == 0;
}

void simt_guarded_free(void *memory, size_t bytes) {
    char *outer = (char *)memory - GUARD_BYTES;
    ASAN_UNPOISON_MEMORY_REGION(outer, GUARD_BYTES + bytes + GUARD_BYTES);
    free(outer);
}

static cudaError_t allocate(void **memory, size_t bytes, enum cudaMemoryType type) {
    pthread_mutex_lock(&lock);
    allocation *entry = malloc(sizeof *entry);
    char *given = made++ != doomed && entry != NULL ? simt_guarded_allocate(bytes) : NULL;
    if (given != NULL) {
        *entry = (allocation){given, bytes, type, allocations};
        allocations = entry;
        live++;
        *memory = given;
    } else {
        free(entry);
    }
    pthread_mutex_unlock(&lock);
    return given != NULL ? cudaSuccess : cudaErrorMemoryAllocation;
}

/* The library ignores the status of a release, so a bad one stops the test. */
static cudaError_t release(void *memory, enum cudaMemoryType type) {
    pthread_mutex_lock(&lock);
    allocation **link = &allocations;
    while (*link != NULL && (*link)->memory != memory) {
        link = &(*link)->next;
    }
    allocation *entry = *link;
    if (entry == NULL || entry->type != type) {
        (void)fprintf(stderr, "SIMT: %p was freed twice, or by the wrong call\n", memory);
        abort();
    }
    *link = entry->next;
    live--;
    pthread_mutex_unlock(&lock);
    simt_guarded_free(memory, entry->bytes);
    free(entry);
    return cudaSuccess;
}

/* A copy of the entry that holds `memory`, or zeros. */
static allocation find(const void *memory) {
    allocation found = {0};
    pthread_mutex_lock(&lock);
    for (const allocation *entry = allocations; entry != NULL; entry = entry->next) {
        if ((uintptr_t)memory - (uintptr_t)entry->memory < entry->bytes) {
            found = *entry;
        }
    }
    pthread_mutex_unlock(&lock);
    return found;
}

static bool overruns(const void *memory, size_t bytes) {
    const allocation entry = find(memory);
    return entry.memory != NULL &&
           bytes > (size_t)(entry.memory + entry.bytes - (const char *)memory);
}

cudaError_t simt_check_allocations(void) {
    cudaError_t error = cudaSuccess;
    pthread_mutex_lock(&lock);
    for (const allocation *entry = allocations; entry != NULL; entry = entry->next) {
        if (!simt_guards_intact(entry->memory, entry->bytes)) {
            error = simt_fault("a write just outside an allocation of %zu bytes", entry->bytes);
        }
    }
    pthread_mutex_unlock(&lock);
    return error;
}

void simt_fail_allocation(int64_t nth) {
    doomed = nth < 0 ? -1 : made + nth;
}
int64_t simt_allocations_made(void) {
    return made;
}
int64_t simt_allocations_live(void) {
    return live;
}

cudaError_t cudaMalloc(void **memory, size_t bytes) {
    return allocate(memory, bytes, cudaMemoryTypeDevice);
}
cudaError_t cudaFree(void *memory) {
    return memory != NULL ? release(memory, cudaMemoryTypeDevice) : cudaSuccess;
}
cudaError_t cudaHostAlloc(void **memory, size_t bytes, unsigned flags) {
    return allocate(memory, bytes, cudaMemoryTypeHost);
}
cudaError_t cudaFreeHost(void *memory) {
    return release(memory, cudaMemoryTypeHost);
}
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    return allocate((void **)stream, 0, cudaMemoryTypeUnregistered);
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    return release(stream, cudaMemoryTypeUnregistered);
}
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    return allocate((void **)event, 0, cudaMemoryTypeUnregistered);
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return release(event, cudaMemoryTypeUnregistered);
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *memory) {
    *attributes = (struct cudaPointerAttributes){find(memory).type, 0};
    return cudaSuccess;
}

cudaError_t cudaMemcpy(void *target, const void *source, size_t bytes, enum cudaMemcpyKind kind) {
    if (bytes == 0) {
        return cudaSuccess;
    }
    if (overruns(target, bytes) || overruns(source, bytes)) {
        return cudaErrorInvalidValue;
    }
    memcpy(target, source, bytes);
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *target, const void *source, size_t bytes,
                            enum cudaMemcpyKind kind, cudaStream_t stream) {
    return cudaMemcpy(target, source, bytes, kind);
}

cudaError_t cudaMemsetAsync(void *memory, int value, size_t bytes, cudaStream_t stream) {
    if (bytes == 0) {
        return cudaSuccess;
    }
    if (find(memory).memory == NULL || overruns(memory, bytes)) {
        return cudaErrorInvalidValue;
    }
    memset(memory, value, bytes);
    return cudaSuccess;
}
