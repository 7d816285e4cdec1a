/* Finding bad data on several threads, and reporting the same position as one thread would. */
#ifndef LWI_CPU_FIRST_BAD_H
#define LWI_CPU_FIRST_BAD_H

#include "core/base.h"

#include <stdatomic.h>

#define LWI_NONE_BAD INT64_MAX

/* The lowest bad position so far. It starts as LWI_NONE_BAD. */
typedef _Atomic int64_t lwi_first_bad;

static inline void lwi_note_bad(lwi_first_bad *first, int64_t position) {
    int64_t known = atomic_load(first);
    while (position < known && !atomic_compare_exchange_weak(first, &known, position)) {
    }
}

static inline lw_status lwi_report_bad(lwi_first_bad *first, lwi_problem problem) {
    const int64_t position = atomic_load(first);
    return position == LWI_NONE_BAD ? LW_OK : lwi_bad_data(problem, position);
}

#endif
