/* Sharing a shape's groups out among threads.
 *
 * Groups lie along a line, on which each takes its length plus a `cost` of its own. A task is a
 * stretch of that line, and takes the groups that start in it. */
#ifndef LWI_CPU_SHARING_H
#define LWI_CPU_SHARING_H

#include "core/call.h"
#include "cpu/groups.h"

/* Where a group starts on the line. For shape->groups, that is the line's length. */
static inline int64_t lwi_line_position(const lw_shape *shape, int64_t cost, int64_t group) {
    const int64_t elements =
        shape->kind == LW_ROWS ? group * shape->length : shape->offsets[group] - shape->offsets[0];
    return elements + group * cost;
}

/* The first group that starts at `position` or later, or else shape->groups. */
static inline int64_t lwi_first_group_from(const lw_shape *shape, int64_t cost, int64_t position) {
    if (shape->kind == LW_ROWS) {
        return lwi_min(shape->groups, lwi_divide_up(position, shape->length + cost));
    }
    int64_t low = 0;
    for (int64_t high = shape->groups; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        if (lwi_line_position(shape, cost, middle) < position) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Checks the offsets of segments, which the functions above trust, and finds the longest group. */
lw_status LWI_CPU(lwi_measure_groups)(lw_context *context, const lw_shape *shape, int64_t *longest);

#endif
