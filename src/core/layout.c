#include "core/layout.h"

#include "core/portable.h"

#include <string.h>

int64_t lwi_place_parts(void *memory, const lwi_array_part *parts, int count) {
    enum { ALIGNMENT = 256 };
    int64_t bytes = 0;
    for (int i = 0; i < count; i++) {
        const char *start = memory != NULL ? (char *)memory + bytes : NULL;
        memcpy(parts[i].field, (const void *)&start, sizeof start);
        bytes += lwi_round_up(lwi_max(1, parts[i].bytes), ALIGNMENT);
    }
    return bytes;
}

lw_status lwi_scratch_parts(lw_context *context, const lwi_array_part *parts, int count) {
    void *memory = NULL;
    LWI_TRY(lwi_device_scratch(context, (size_t)lwi_place_parts(NULL, parts, count), &memory));
    (void)lwi_place_parts(memory, parts, count);
    return LW_OK;
}
