#include "cpu/sharing.h"

#include "cpu/first_bad.h"
#include "cpu/pool.h"
#include "reduce/segments.h"

enum { OFFSETS_PER_TASK = 1 << 14, OFFSETS_PER_THREAD = 1 << 16 };

typedef struct offsets_check {
    const lw_shape *shape;
    lwi_first_bad first_bad;
    _Atomic int64_t longest;
} offsets_check;

static void check_offsets(void *shared, int64_t task, int worker) {
    (void)worker;
    offsets_check *check = shared;
    const lw_shape shape = *check->shape;
    const int64_t first = task * OFFSETS_PER_TASK;
    const int64_t end = lwi_min(shape.groups, first + OFFSETS_PER_TASK);
    /* Offsets that never fall are all in range if the outer two are, and this loop vectorises. */
    int64_t falls = 0;
    int64_t longest = 0;
    for (int64_t segment = first; segment < end; segment++) {
        const int64_t begin = shape.offsets[segment];
        const int64_t next = shape.offsets[segment + 1];
        falls += begin > next;
        longest = lwi_max(longest, (int64_t)((uint64_t)next - (uint64_t)begin));
    }
    if (falls != 0 || !lwi_is_segment(shape.offsets[first], shape.offsets[end], shape.length)) {
        int64_t segment = first;
        while (lwi_is_segment(shape.offsets[segment], shape.offsets[segment + 1], shape.length)) {
            segment++;
        }
        lwi_note_bad(&check->first_bad, segment);
    }
    int64_t known = check->longest;
    while (known < longest && !atomic_compare_exchange_weak(&check->longest, &known, longest)) {
    }
}

lw_status LWI_CPU(lwi_measure_groups)(lw_context *context, const lw_shape *shape,
                                      int64_t *longest) {
    if (shape->kind == LW_ROWS) {
        *longest = shape->groups == 0 ? 0 : shape->length;
        return LW_OK;
    }
    offsets_check check = {shape, LWI_NONE_BAD, 0};
    LWI_TRY(lwi_parallel(context, lwi_workers(context, shape->groups, OFFSETS_PER_THREAD),
                         lwi_divide_up(shape->groups, OFFSETS_PER_TASK), check_offsets, &check));
    *longest = check.longest;
    return lwi_report_bad(&check.first_bad, LWI_BAD_OFFSET);
}
