/* Kernels that convert between CUDPP's layouts and lanewise's. They take device memory, and are
 * called from a back end. */
#ifndef LWI_CUDPP_ADAPT_H
#define LWI_CUDPP_ADAPT_H

#include "cuda/gpu.h"
#include "cudpp.h"

LWI_BEGIN_C

lw_status lwi_narrow_numbers(lw_context *context, const int64_t *numbers, int64_t count,
                             uint32_t *narrow);

/* Writes each start and then its length. */
lw_status lwi_pair_extents(lw_context *context, const int64_t *starts, const int64_t *lengths,
                           int64_t count, uint32_t *pairs);

/* Reverses `count` elements in place, or only the first *used of them if that is given. */
lw_status lwi_reverse(lw_context *context, lw_type type, void *elements, int64_t count,
                      const int64_t *used);

/* output[i] is the byte before suffixes[i], wrapping around, and *index the place of suffix 0. */
lw_status lwi_bytes_before(lw_context *context, const uint8_t *text, const uint32_t *suffixes,
                           int64_t count, uint8_t *output, int32_t *index);

/* These two rewrite strings so that a zero byte ends them and their order is kept. */
enum { LWI_SPELLED_BYTE = 2, LWI_SPELLED_WORD = 5 };
lw_status lwi_spell_bytes(lw_context *context, const uint8_t *bytes, int64_t count,
                          uint8_t terminator, uint8_t *spelled);
lw_status lwi_spell_words(lw_context *context, const uint32_t *words, int64_t count,
                          uint8_t *spelled);

lw_status lwi_scale_offsets(lw_context *context, const uint32_t *offsets, int64_t count, int scale,
                            int64_t *scaled);

/* A custom multisplit's first pass, which copies the keys and finds their buckets. */
typedef struct lwi_bucket_job {
    const uint32_t *keys;
    int64_t count;
    uint32_t buckets;
    BucketMappingFunc function;
    uint32_t *copies;
    lw_type id_type; /* LW_U8 or LW_U32 */
    void *ids;
} lwi_bucket_job;

typedef lw_status lwi_bucket_finder(lw_context *context, const lwi_bucket_job *job);

/* Both multisplit calls. A custom plan needs a finder for its function, and others ignore both. */
CUDPPResult lwi_cudpp_split(CUDPPHandle handle, unsigned *keys, unsigned *values, size_t count,
                            size_t buckets, BucketMappingFunc function, lwi_bucket_finder *finder);

/* CUDPP's random numbers. */
lw_status lwi_cudpp_random(lw_context *context, uint32_t seed, int64_t count, uint32_t *output);

LWI_END_C
#endif
