/* Turning the values that a batch's keys were admitted with into dense ids. A new key's value is
 * `first` plus where it first appears, and its id is `first` plus how many new keys appear before.
 */
#ifndef LWI_HASH_RENUMBER_H
#define LWI_HASH_RENUMBER_H

#include "hash/table.h"

LWI_BEGIN_C

enum { LWI_MARKS_PER_WORD = 32, LWI_MARKS_PER_STRETCH = 1 << 10 };

/* A bit for each place where a new key first appears, and how many its stretch has before them. */
typedef struct __attribute__((aligned(8))) lwi_marks {
    uint32_t bits;
    uint32_t before;
} lwi_marks;

typedef enum lwi_renumbering {
    LWI_MARK,         /* fills in the marks, and each stretch's count of them */
    LWI_NUMBER_BATCH, /* replaces the batch's values, and lists the new keys */
    LWI_NUMBER_TABLE
} lwi_renumbering;

typedef struct lwi_renumber_job {
    lwi_renumbering step;
    lwi_table table;
    const void *keys;
    void *values;
    int64_t count;
    uint64_t first;
    lwi_marks *marks;   /* whole stretches of them */
    int64_t *stretches; /* their counts, which the caller turns into the sums of those before */
    void *new_keys;
} lwi_renumber_job;

LWI_DECLARE_BACKENDS(lwi_renumber);

/* How many new keys appear before a place of the batch. */
LWI_SCALAR uint64_t lwi_new_before(const lwi_renumber_job *job, uint64_t place) {
    const lwi_marks marks = job->marks[place / LWI_MARKS_PER_WORD];
    const uint32_t earlier = marks.bits & ((1U << place % LWI_MARKS_PER_WORD) - 1);
#ifdef __CUDA_ARCH__
    const uint32_t in_stretch = marks.before + __popc(earlier);
#else
    const uint32_t in_stretch = marks.before + (uint32_t)__builtin_popcount(earlier);
#endif
    return (uint64_t)job->stretches[place / LWI_MARKS_PER_STRETCH] + in_stretch;
}

/* Old keys' ids stay, and so do free slots' values. */
LWI_SCALAR uint64_t lwi_dense_id(const lwi_renumber_job *job, uint64_t value) {
    const uint64_t place = value - job->first;
    const uint64_t fresh = 0 - (uint64_t)(place < (uint64_t)job->count);
    return value - (place & fresh) + lwi_new_before(job, place & fresh);
}

LWI_END_C
#endif
