#ifndef LWI_MERGE_H
#define LWI_MERGE_H

#include "core/call.h"
#include "merge/keys.h"

LWI_BEGIN_C

typedef struct lwi_merge_job {
    lwi_key_kind kind;
    lwi_key_order order;
    size_t value_size; /* 0 for keys alone */
    const void *a;
    const void *a_values;
    int64_t a_count;
    const void *b;
    const void *b_values;
    int64_t b_count;
    void *merged;
    void *merged_values;
} lwi_merge_job;

typedef struct lwi_search_sorted_job {
    lwi_key_kind kind;
    lwi_key_order order;
    bool right;
    const void *sorted;
    int64_t sorted_count;
    const void *queries;
    int64_t count;
    int index_size;
    void *indices;
} lwi_search_sorted_job;

LWI_DECLARE_BACKENDS(lwi_merge);
LWI_DECLARE_BACKENDS(lwi_search_sorted);

/* Whether a's key at `place` is among the first `outputs` of the merge, given that it could be. */
LWI_SCALAR bool lwi_merges_within(const lwi_merge_job *job, lwi_key_kind kind, int64_t place,
                                  int64_t outputs) {
    return lwi_number_at(job->a, place, kind, job->order) <=
           lwi_number_at(job->b, outputs - 1 - place, kind, job->order);
}

LWI_END_C
#endif
