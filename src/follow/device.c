#include "follow/device.h"
#include "lanewise/move.h"
#include "lanewise/reduce.h"

#include <string.h>

lw_status lwi_upload(lw_context *context, const void *host, size_t bytes, void *memory) {
    void *block = NULL;
    LWI_TRY(lw_allocate(context, bytes, &block));
    memcpy(memory, (void *)&block, sizeof block);
    return host != NULL ? lw_copy(context, host, bytes, block) : LW_OK;
}

lw_status lwi_find_least(lw_context *context, lw_type type, void *row, int64_t length,
                         int64_t *position) {
    const size_t size = lw_type_size(type);
    LWI_TRY(lw_argmin(context, type, row, lw_whole(length), LW_TIES_FIRST, position));
    return lw_gather(context, size, row, length, LW_I64, position, 1,
                     (char *)row + (size_t)length * size);
}
