/* Multisplit: grouping keys by bucket. Keys keep their input order within a bucket. */
#ifndef LANEWISE_SPLIT_H
#define LANEWISE_SPLIT_H

#include "histogram.h"
#include "sort.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum lw_mapper_kind {
    LW_BY_IDS,
    LW_BY_BITS,
    LW_BY_MODULO,
    LW_BY_RANGES,
    LW_BY_SPLITTERS
} lw_mapper_kind;

/* How a key's bucket is found. Make one with the calls below. */
typedef struct lw_mapper {
    lw_mapper_kind kind;
    lw_type id_type;
    const void *array; /* the ids or the splitters */
    int begin_bit;
    double lower;
    double upper;
} lw_mapper;

/* Key i goes to bucket ids[i], of any integer type. An id outside 0..buckets - 1 gives
 * LW_ERROR_DATA. */
LW_API lw_mapper lw_by_ids(lw_type id_type, const void *ids);

/* The bucket is an integer key's bits from begin_bit upwards. The number of buckets is a power of
 * two, whose bits fit in the key. */
LW_API lw_mapper lw_by_bits(int begin_bit);

/* The bucket is an integer key's remainder, which is never negative. */
LW_API lw_mapper lw_by_modulo(void);

/* The buckets are lw_histogram's bins. Keys below them go to the first, and keys above them and NaN
 * to the last. */
LW_API lw_mapper lw_by_ranges(double lower, double upper);

/* The bucket is the number of splitters that do not sort after the key. There are buckets - 1 of
 * the keys' type, in lw_sort's order; otherwise LW_ERROR_DATA. */
LW_API lw_mapper lw_by_splitters(const void *splitters);

/* Splits into 1 to LW_MAX_BINS buckets, and writes buckets + 1 offsets: bucket b is the output from
 * offsets[b] up to offsets[b + 1]. Not in place. */
LW_API lw_status lw_multisplit(lw_context *context, lw_type type, const void *keys, int64_t count,
                               lw_mapper mapper, int64_t buckets, void *split_keys,
                               int64_t *offsets);

/* Also moves a value of 1 to LW_MAX_VALUE_SIZE bytes, at any alignment, with each key. */
LW_API lw_status lw_multisplit_pairs(lw_context *context, lw_type type, const void *keys,
                                     size_t value_size, const void *values, int64_t count,
                                     lw_mapper mapper, int64_t buckets, void *split_keys,
                                     void *split_values, int64_t *offsets);

#ifdef __cplusplus
}
#endif
#endif
