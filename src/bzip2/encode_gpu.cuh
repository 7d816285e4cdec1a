/* The GPU's two steps on a window of input. Both take scratch memory, and wait for the stream. */
#ifndef LWI_BZIP2_ENCODE_GPU_CUH
#define LWI_BZIP2_ENCODE_GPU_CUH

#include "bzip2/encode.h"
#include "core/layout.h"

/* The memory this far around a window is read, and ignored. */
enum { LWI_BZIP2_WINDOW_MARGIN = 16 << 10 };

/* Input on the device, from a block's start. */
struct lwi_bzip2_window {
    const uint8_t *bytes; /* aligned as device memory is */
    int32_t begin;
    int32_t end;
    bool last; /* otherwise what follows the last whole block is left out */
};

/* Run-length coded blocks on the device, one after another. */
struct lwi_bzip2_blocks {
    int count;
    uint8_t *bytes;
    int64_t length;
    int64_t *offsets;
    uint32_t *crcs;
    int32_t input_end; /* in the window */
};

/* The most that the blocks of a window take, where `fresh` bytes follow `kept` that filled none. */
static inline int64_t lwi_bzip2_window_bound(int level, int64_t kept, int64_t fresh) {
    const int64_t block = lwi_bzip2_longest_block(level);
    return lwi_min(lwi_bzip2_runs_bound(kept + fresh),
                   block + lwi_bzip2_runs_bound(fresh) + LWI_BZIP2_LONGEST_TOKEN_CODE);
}

static inline int lwi_bzip2_most_blocks(int level, int64_t length) {
    return int(length / lwi_bzip2_block_limit(level) + 1);
}

static inline int64_t lwi_bzip2_packed_bound(int level, int64_t length) {
    return lwi_bzip2_block_bound(length) +
           lwi_bzip2_most_blocks(level, length) * lwi_bzip2_block_bound(0);
}

/* `bound` is the window's lwi_bzip2_window_bound. */
lw_status lwi_bzip2_cut_cuda(lw_context *context, int level, const lwi_bzip2_window &window,
                             int64_t bound, lwi_bzip2_blocks *blocks);

/* Writes the blocks to `output` from bit *end, which is below 8, and moves that to their end. The
 * other bits of those bytes are zeros. Takes the blocks' CRCs into the stream's. */
lw_status lwi_bzip2_code_cuda(lw_context *context, int level, const lwi_bzip2_blocks &blocks,
                              uint8_t *output, int64_t *end, uint32_t *stream_crc);

#endif
