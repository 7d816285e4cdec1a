/* Calls that must be refused before their work starts. */
#ifndef LWI_REFUSALS_H
#define LWI_REFUSALS_H

#include "core/context.h"

LWI_BEGIN_C

/* Refuses a call that waits for its stream, if a graph is being captured. */
lw_status lwi_check_may_wait(const lw_context *context);

/* Refuses pairs that need more memory than the device has, in the name of the parameter that
 * admitted them. The host would grant it piece by piece, and then kill the process. */
lw_status lwi_check_pairs_fit(const lw_context *context, const char *name, int64_t pairs,
                              int64_t pair_bytes);

/* A search that counts the pairs of each of its queries before it lists them. */
typedef struct lwi_pair_search {
    const char *name;
    int64_t queries;
    int64_t candidates; /* for each query */
    int64_t pair_bytes;
    /* Sets *pairs to those of the first `queries`. */
    lw_status (*count_first)(lw_context *context, const void *job, int64_t queries, int64_t *pairs);
    const void *job;
} lwi_pair_search;

/* Counting all of far too many pairs could take hours. So this counts more and more of the first
 * queries, for as long as their rate is too high, and refuses once those alone do not fit. */
lw_status lwi_refuse_pairs_early(lw_context *context, const lwi_pair_search *search);

LWI_END_C
#endif
