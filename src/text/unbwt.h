/* The inverse Burrows-Wheeler transform, as both devices do it.
 *
 * The row of the rotation that starts one byte earlier is the number of lower bytes in the block,
 * plus the number of equal bytes before this row. Those links make a cycle through the block's own
 * row, which spells the block backwards. The cycle is cut at splitters, so that many pieces can be
 * walked at once. If it is shorter than the block, the block repeats it.
 *
 * A link holds a row's byte and, above it, the number of equal bytes before it in its region. Each
 * region has a table of the rows that those numbers count from, so 32 bits serve any length. */
#ifndef LWI_UNBWT_H
#define LWI_UNBWT_H

#include "text/text.h"

LWI_BEGIN_C

enum {
    LWI_LINK_STEP = LWI_BYTE_VALUES, /* from a link to that of the next equal byte */
    LWI_REGION_SHIFT = 21,           /* at most */
    LWI_REGION_ROWS = 1 << LWI_REGION_SHIFT
};

/* The links of one region, for a caller that makes them as it makes the bytes. */
typedef struct lwi_region {
    uint32_t *links;
    uint32_t next[LWI_BYTE_VALUES]; /* the link that each byte's next row gets */
} lwi_region;

static inline void lwi_region_start(lwi_region *region, uint32_t *links) {
    region->links = links;
    for (uint32_t byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        region->next[byte] = byte;
    }
}

/* The scratch bytes that serve lwi_unbwt_region for any length up to `longest`. */
size_t lwi_unbwt_region_scratch(int64_t longest);

/* Inverts a block of 1 to LWI_REGION_ROWS bytes on the calling thread, and spoils its links.
 * `index` is in range, and `scratch` is aligned to LWI_ALIGNMENT. */
void lwi_unbwt_region(const lwi_region *region, int64_t length, int64_t index, uint8_t *output,
                      void *scratch);

/* Queues a job whose arrays are all on the GPU, and gives back the scratch that it takes. Block b
 * is the first lengths[b] bytes of its group, or all of it if `lengths` is NULL. */
lw_status lwi_unbwt_batch_cuda(lw_context *context, const lwi_unbwt_job *job,
                               const int32_t *lengths);

LWI_END_C
#endif
