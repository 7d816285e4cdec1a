/* The rule for segments' offsets, on every device. */
#ifndef LWI_SEGMENTS_H
#define LWI_SEGMENTS_H

#include "core/base.h"

/* Whether two neighbouring offsets delimit a segment of an array of `count` elements. */
LWI_SCALAR bool lwi_is_segment(int64_t begin, int64_t end, int64_t count) {
    return 0 <= begin && begin <= end && end <= count;
}

#endif
