/* Each lane keeps to a column. Rows that share a vector are first scanned by doubling. */
#include "scan/descent.h"

LWI_INLINE lwi_vector earlier_rows(lw_op op, lw_type type, const lwi_joining *joining, int level,
                                   lwi_vector rows) {
    return lwi_select(joining->present[level], lwi_permute(rows, joining->earlier[level]),
                      lwi_neutral(op, type));
}

/* Returns a step's results as operands, and moves `running` past it. */
LWI_INLINE lwi_vector take_step(lw_op op, lw_type type, const lwi_joining *joining, bool exclusive,
                                lwi_vector rows, lwi_vector *running) {
    const lwi_vector before = *running;
    if (joining == NULL) {
        *running = lwi_combine(op, type, before, rows);
        return exclusive ? before : *running;
    }
#pragma GCC unroll 3
    for (int level = 0; level < LWI_JOINING_LEVELS; level++) {
        if (level == 0 || level < joining->levels) {
            rows = lwi_combine(op, type, earlier_rows(op, type, joining, level, rows), rows);
        }
    }
    *running = lwi_combine(op, type, before, lwi_permute(rows, joining->final));
    return lwi_combine(op, type, before,
                       exclusive ? earlier_rows(op, type, joining, 0, rows) : rows);
}

LWI_INLINE void descend(lw_op op, lw_type type, const lwi_descent *descent,
                        const lwi_joining *joining, lwi_steps input, lwi_steps output,
                        int64_t count) {
    const uint64_t flip = descent->flip;
    const bool exclusive = descent->exclusive;
    const int64_t vectors = descent->vectors;
    const int64_t last = descent->last;
    const lwi_vector *befores = descent->before;
    lwi_vector *runnings = descent->running;
    for (int64_t vector = 0; vector < vectors; vector++) {
        const int64_t at = lwi_min(vector * LWI_VECTOR_BYTES, last);
        const char *source = input.first + at;
        char *target = output.first + at;
        const lwi_vector before = befores[vector];
        lwi_vector running = runnings[vector];
#pragma GCC unroll 1
        for (int64_t step = 0; step < count; step++) {
            lwi_prefetch(source, input.ahead);
            lwi_prefetch(target, output.ahead);
            const lwi_vector rows = lwi_to_operands(op, type, flip, lwi_load(source));
            const lwi_vector own = take_step(op, type, joining, exclusive, rows, &running);
            lwi_store(target, lwi_to_results(op, type, flip, lwi_combine(op, type, before, own)));
            source += input.pitch;
            target += output.pitch;
        }
        runnings[vector] = running;
    }
}

#define DEFINE_KERNELS(name, op, type)                                                             \
    static void name##_descend(const lwi_descent *descent, const lwi_steps *input,                 \
                               const lwi_steps *output, int64_t count) {                           \
        if (descent->joining.levels == 0) {                                                        \
            descend(op, type, descent, NULL, *input, *output, count);                              \
        } else {                                                                                   \
            const lwi_joining joining = descent->joining;                                          \
            descend(op, type, descent, &joining, *input, *output, count);                          \
        }                                                                                          \
    }                                                                                              \
    static void name##_join(lwi_vector *totals, const lwi_vector *more, int64_t vectors) {         \
        for (int64_t i = 0; i < vectors; i++) {                                                    \
            totals[i] = lwi_combine(op, type, totals[i], more[i]);                                 \
        }                                                                                          \
    }
#define ENTRY(name, op, type) [op][type] = {name##_descend, name##_join},

LWI_FOR_KERNELS(DEFINE_KERNELS)

const lwi_descent_kernels *LWI_CPU(lwi_choose_descent)(lw_op op, lw_type type) {
    static const lwi_descent_kernels kernels[][LWI_TYPE_COUNT] = {LWI_FOR_KERNELS(ENTRY)};
    return &kernels[lwi_kernel_op(op)][lwi_kernel_type(type)];
}

void LWI_CPU(lwi_plan_joining)(lwi_joining *joining, int rows, int words, bool reverse) {
    enum { TOP = LWI_VECTOR_BYTES / 4 - 1 };
    const int32_t mirror = reverse ? TOP : 0;
    const lwi_i32s places = (lwi_i32s)lwi_lane_numbers(4) ^ mirror; /* in the scan's order */
    lwi_i32s columns = places;
    joining->levels = 0;
    for (int level = 0; 1 << level < rows; level++) {
        const lwi_i32s earlier = places - (words << level);
        joining->earlier[level] = (lwi_u32s)((earlier & TOP) ^ mirror);
        joining->present[level] = (lwi_vector)(earlier >= 0);
        joining->levels++;
    }
    for (int row = 1; row < rows; row++) {
        columns -= (columns >= words) & words;
    }
    joining->final = (lwi_u32s)(((columns + (rows - 1) * words) & TOP) ^ mirror);
}
