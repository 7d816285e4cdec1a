/* Where a shape's groups lie, once its offsets have been checked. */
#ifndef LWI_CPU_GROUPS_H
#define LWI_CPU_GROUPS_H

#include "core/base.h"

static inline int64_t lwi_group_begin(const lw_shape *shape, int64_t group) {
    return shape->kind == LW_ROWS ? group * shape->pitch : shape->offsets[group];
}

static inline int64_t lwi_group_length(const lw_shape *shape, int64_t group) {
    return shape->kind == LW_ROWS ? shape->length
                                  : shape->offsets[group + 1] - shape->offsets[group];
}

#endif
