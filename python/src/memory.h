/* Memory that outlives a call. None of these needs the GIL, and any thread may free a block. */
#ifndef LWI_PY_MEMORY_H
#define LWI_PY_MEMORY_H

#include "lanewise/context.h"

enum { MAX_GPUS = 64, LARGE_BYTES = 1 << 20 };

/* Host blocks. A large one that is freed waits a second or two to be used again, which spares the
 * next call its page faults, and then goes back to the system. */
extern const lw_allocator lwi_py_host_allocator;

size_t lwi_py_block_bytes(const void *memory);
void lwi_py_release_spare_blocks(void);

/* GPU blocks, straight from the driver. */
lw_status lwi_py_gpu_allocate(int gpu, size_t bytes, void **memory);
void lwi_py_gpu_free(int gpu, void *memory);

/* GPU blocks for tables and indexes. Freeing one waits for every stream, and gives it back to the
 * driver. While a thread keeps blocks, those that it frees are used again instead, so no work may
 * be left that uses them. */
lw_allocator lwi_py_gpu_allocator(int gpu);
void lwi_py_keep_gpu_blocks(bool keep);
void lwi_py_release_spare_gpu_blocks(void);

/* Notes that this process uses CUDA, which is then lost to any child that it forks. */
void lwi_py_note_cuda(void);
void lwi_py_note_fork(void);
bool lwi_py_cuda_is_lost(void);

void lwi_py_watch_forks(void);

#endif
