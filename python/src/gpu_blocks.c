/* GPU memory from the driver. That takes longer to allocate and free an index than the GPU takes to
 * build and search it, so the blocks of a deleted table or index are kept for the next. */
#include "memory.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    MOST_SPARE_BYTES = 256 << 20,
    MOST_SPARE_BLOCKS = 16,
    HEADROOM_DIVISOR = 16,
    SLACK_DIVISOR = 2 /* a spare block may be this part larger than the request */
};

typedef struct gpu_block {
    void *memory;
    size_t bytes;
    int gpu;
    struct gpu_block *next;
} gpu_block;

static struct {
    pthread_mutex_t lock;
    lw_context *contexts[MAX_GPUS];
    bool used;
    bool lost;
} cuda = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Both lists start with the newest. */
static struct {
    pthread_mutex_t lock;
    gpu_block *in_use;
    gpu_block *spare;
} blocks = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local bool keeping;

lw_status lwi_py_gpu_allocate(int gpu, size_t bytes, void **memory) {
    lw_context_options options;
    lw_context_options_init(&options);
    options.device = LW_DEVICE_CUDA;
    options.gpu = gpu;
    pthread_mutex_lock(&cuda.lock);
    lw_context **context = &cuda.contexts[gpu];
    lw_status status = *context != NULL ? LW_OK : lw_context_create(&options, context);
    if (status == LW_OK) {
        status = lw_allocate(*context, bytes, memory);
    }
    pthread_mutex_unlock(&cuda.lock);
    return status;
}

void lwi_py_gpu_free(int gpu, void *memory) {
    if (!cuda.lost) {
        pthread_mutex_lock(&cuda.lock);
        lw_free(cuda.contexts[gpu], memory);
        pthread_mutex_unlock(&cuda.lock);
    }
}

void lwi_py_note_cuda(void) {
    cuda.used = true;
}

void lwi_py_note_fork(void) {
    cuda.lost = cuda.used;
}

bool lwi_py_cuda_is_lost(void) {
    return cuda.lost;
}

static gpu_block *unlink_block(gpu_block **link) {
    gpu_block *found = *link;
    if (found != NULL) {
        *link = found->next;
    }
    return found;
}

static void push(gpu_block **list, gpu_block *block) {
    pthread_mutex_lock(&blocks.lock);
    block->next = *list;
    *list = block;
    pthread_mutex_unlock(&blocks.lock);
}

static void free_block(gpu_block *block) {
    lwi_py_gpu_free(block->gpu, block->memory);
    free(block);
}

static void trim_spare(size_t bytes) {
    pthread_mutex_lock(&blocks.lock);
    gpu_block **link = &blocks.spare;
    for (int kept = 0; *link != NULL && kept < MOST_SPARE_BLOCKS && (*link)->bytes <= bytes;
         kept++) {
        bytes -= (*link)->bytes;
        link = &(*link)->next;
    }
    gpu_block *older = *link;
    *link = NULL;
    pthread_mutex_unlock(&blocks.lock);
    while (older != NULL) {
        free_block(unlink_block(&older));
    }
}

void lwi_py_release_spare_gpu_blocks(void) {
    if (!lwi_py_cuda_is_lost()) {
        trim_spare(0);
    }
}

static gpu_block *take_spare(int gpu, size_t bytes) {
    pthread_mutex_lock(&blocks.lock);
    gpu_block **link = &blocks.spare;
    while (*link != NULL && ((*link)->gpu != gpu || (*link)->bytes < bytes ||
                             (*link)->bytes - bytes > bytes / SLACK_DIVISOR)) {
        link = &(*link)->next;
    }
    gpu_block *found = unlink_block(link);
    pthread_mutex_unlock(&blocks.lock);
    return found;
}

static gpu_block *new_block(int gpu, size_t bytes) {
    gpu_block *block = malloc(sizeof *block);
    if (block == NULL || lwi_py_gpu_allocate(gpu, bytes, &block->memory) != LW_OK) {
        free(block);
        return NULL;
    }
    block->bytes = bytes;
    block->gpu = gpu;
    return block;
}

static void *allocate_block(void *user, size_t bytes) {
    const int gpu = (int)(intptr_t)user;
    gpu_block *block = take_spare(gpu, bytes);
    if (block == NULL) {
        block = new_block(gpu, bytes + (bytes < MOST_SPARE_BYTES ? bytes / HEADROOM_DIVISOR : 0));
    }
    if (block == NULL) {
        trim_spare(0);
        block = new_block(gpu, bytes);
    }
    if (block == NULL) {
        return NULL;
    }
    push(&blocks.in_use, block);
    return block->memory;
}

static void release_block(void *user, void *memory) {
    (void)user;
    pthread_mutex_lock(&blocks.lock);
    gpu_block **link = &blocks.in_use;
    while ((*link)->memory != memory) {
        link = &(*link)->next;
    }
    gpu_block *block = unlink_block(link);
    pthread_mutex_unlock(&blocks.lock);
    if (keeping && block->bytes <= MOST_SPARE_BYTES) {
        push(&blocks.spare, block);
        trim_spare(MOST_SPARE_BYTES);
    } else {
        free_block(block);
    }
}

lw_allocator lwi_py_gpu_allocator(int gpu) {
    return (lw_allocator){allocate_block, release_block, (void *)(intptr_t)gpu};
}

void lwi_py_keep_gpu_blocks(bool keep) {
    keeping = keep;
}
