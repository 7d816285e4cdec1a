/* Several arrays in one block of memory. */
#ifndef LWI_LAYOUT_H
#define LWI_LAYOUT_H

#include "core/context.h"

LWI_BEGIN_C

typedef struct lwi_array_part {
    void *field; /* the pointer to set */
    int64_t bytes;
} lwi_array_part;

/* Room for `count` of what `pointer` points to. */
#define LWI_PART(pointer, count)                                                                   \
    { (void *)&(pointer), (count) * (int64_t)sizeof *(pointer) }

/* Points the parts into `memory`, which may be NULL, and returns the bytes that they take. Each
 * starts a multiple of 256 bytes from the first. */
int64_t lwi_place_parts(void *memory, const lwi_array_part *parts, int count);

/* Points the parts into one block of scratch memory, where the context works. */
lw_status lwi_scratch_parts(lw_context *context, const lwi_array_part *parts, int count);

LWI_END_C
#endif
