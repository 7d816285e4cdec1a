/* Moving one item of a size that is known only at run time. */
#ifndef LWI_CPU_ITEMS_H
#define LWI_CPU_ITEMS_H

#include "cpu/simd.h"

LWI_INLINE void lwi_copy_both_ends(char *target, const char *source, size_t bytes, size_t end) {
    memcpy(target, source, end);
    if (bytes != end) {
        memcpy(target + bytes - end, source + bytes - end, end);
    }
}

/* memcpy of 1 or more bytes, with no call for a short item. In a loop its branches repeat. */
LWI_INLINE void lwi_copy_item(void *target, const void *source, size_t bytes) {
    if (bytes > 32) {
        memcpy(target, source, bytes);
    } else if (bytes > 16) {
        lwi_copy_both_ends(target, source, bytes, 16);
    } else if (bytes >= 8) {
        lwi_copy_both_ends(target, source, bytes, 8);
    } else if (bytes >= 4) {
        lwi_copy_both_ends(target, source, bytes, 4);
    } else if (bytes >= 2) {
        lwi_copy_both_ends(target, source, bytes, 2);
    } else {
        memcpy(target, source, 1);
    }
}

#endif
