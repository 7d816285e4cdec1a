#include "split/split.h"

#include "core/check.h"
#include "histogram/histogram.h"
#include "lanewise/move.h"
#include "lanewise/scan.h"
#include "sort/sort.h"

lw_mapper lw_by_ids(lw_type id_type, const void *ids) {
    return (lw_mapper){.kind = LW_BY_IDS, .id_type = id_type, .array = ids};
}

lw_mapper lw_by_bits(int begin_bit) {
    return (lw_mapper){.kind = LW_BY_BITS, .begin_bit = begin_bit};
}

lw_mapper lw_by_modulo(void) {
    return (lw_mapper){.kind = LW_BY_MODULO};
}

lw_mapper lw_by_ranges(double lower, double upper) {
    return (lw_mapper){.kind = LW_BY_RANGES, .lower = lower, .upper = upper};
}

lw_mapper lw_by_splitters(const void *splitters) {
    return (lw_mapper){.kind = LW_BY_SPLITTERS, .array = splitters};
}

static int bucket_bits(uint32_t buckets) {
    return buckets == 1 ? 0 : 32 - __builtin_clz(buckets - 1);
}

static lw_status prepare_bits(int begin_bit, lwi_mapper *mapper) {
    const int width = 8 * (int)lw_type_size(mapper->type);
    const int bits = bucket_bits(mapper->buckets);
    if (mapper->buckets != (uint32_t)1 << bits || bits > width) {
        return LWI_FAIL(LW_ERROR_ARGUMENT,
                        "buckets: their number must be a power of two, up to 2^%d", width);
    }
    mapper->shift = bits == 0 ? 0 : begin_bit;
    return lwi_check_range("begin_bit", begin_bit, 0, width - bits);
}

static lw_status prepare_mapper(lw_mapper given, int64_t buckets, lwi_split_job *job) {
    if ((unsigned)given.kind > LW_BY_SPLITTERS) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "mapper: make it with one of the lw_by_ calls");
    }
    LWI_TRY(lwi_check_range("buckets", buckets, 1, LW_MAX_BINS));
    lwi_mapper *mapper = &job->mapper;
    *mapper = (lwi_mapper){.kind = given.kind,
                           .type = given.kind == LW_BY_IDS ? given.id_type : job->type,
                           .buckets = (uint32_t)buckets};
    if (given.kind <= LW_BY_MODULO &&
        (lwi_is_float(mapper->type) || lw_type_size(mapper->type) == 0)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "%s: this mapper takes integers",
                        given.kind == LW_BY_IDS ? "id_type" : "type");
    }
    LWI_TRY(lwi_choose_order(mapper->type, NULL, &mapper->order));
    const uint64_t sign = mapper->order.flip;
    switch (given.kind) {
    case LW_BY_IDS:
        mapper->source = given.array;
        mapper->id_limit = sign != 0 && sign < mapper->buckets ? (uint32_t)sign : mapper->buckets;
        return LW_OK;
    case LW_BY_BITS:
        return prepare_bits(given.begin_bit, mapper);
    case LW_BY_MODULO:
        mapper->reciprocal = UINT64_MAX / mapper->buckets;
        mapper->bias = (mapper->buckets - (uint32_t)(sign % mapper->buckets)) % mapper->buckets;
        return LW_OK;
    case LW_BY_RANGES:
        mapper->bins = lwi_equal_bins(given.lower, given.upper, buckets);
        return lwi_check_bins("buckets", given.lower, given.upper, buckets);
    default:
        mapper->splitters = given.array;
        return LW_OK;
    }
}

static lw_status split(lw_context *context, lwi_split_job job, lw_mapper given, int64_t buckets) {
    LWI_TRY(lwi_check_type(job.type));
    LWI_TRY(lwi_check_count("count", job.count));
    LWI_TRY(prepare_mapper(given, buckets, &job));
    lwi_mapper *mapper = &job.mapper;
    const int64_t ids = given.kind == LW_BY_IDS ? job.count : 0;
    const int64_t splitters = given.kind == LW_BY_SPLITTERS ? buckets - 1 : 0;
    const int64_t values = job.value_size != 0 ? job.count : 0;
    const lwi_array arrays[] = {
        lwi_elements("keys", &job.keys, LWI_READ, job.count, job.type),
        lwi_items("values", &job.values, LWI_READ, values, job.value_size),
        lwi_elements("ids", &mapper->source, LWI_READ, ids, mapper->type),
        lwi_elements("splitters", &mapper->splitters, LWI_READ, splitters, job.type),
        lwi_elements("split_keys", &job.split_keys, LWI_WRITE, job.count, job.type),
        lwi_items("split_values", &job.split_values, LWI_WRITE, values, job.value_size),
        lwi_elements("offsets", &job.offsets, LWI_WRITE, buckets + 1, LW_I64),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_split), &job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_multisplit(lw_context *context, lw_type type, const void *keys, int64_t count,
                        lw_mapper mapper, int64_t buckets, void *split_keys, int64_t *offsets) {
    const lwi_split_job job = {
        .type = type, .count = count, .keys = keys, .split_keys = split_keys, .offsets = offsets};
    return split(context, job, mapper, buckets);
}

lw_status lw_multisplit_pairs(lw_context *context, lw_type type, const void *keys,
                              size_t value_size, const void *values, int64_t count,
                              lw_mapper mapper, int64_t buckets, void *split_keys,
                              void *split_values, int64_t *offsets) {
    LWI_TRY(lwi_check_range("value_size", (int64_t)value_size, 1, LW_MAX_VALUE_SIZE));
    const lwi_split_job job = {.type = type,
                               .count = count,
                               .keys = keys,
                               .split_keys = split_keys,
                               .value_size = value_size,
                               .values = values,
                               .split_values = split_values,
                               .offsets = offsets};
    return split(context, job, mapper, buckets);
}

/* The keys are their own ids. They sort as unsigned, so that a sign bit is like any other. */
static lw_status sort_by_bits(lw_context *context, const lwi_split_job *job,
                              lw_sort_options *options) {
    const lw_type type = lwi_is_signed_integer(job->type) ? job->type + 1 : job->type;
    options->begin_bit += job->mapper.shift;
    options->end_bit += job->mapper.shift;
    return job->value_size == 0
               ? lw_sort(context, type, job->keys, job->count, job->split_keys, options)
               : lw_sort_pairs(context, type, job->keys, job->value_size, job->values, job->count,
                               job->split_keys, job->split_values, options);
}

lw_status lwi_split_by_sorting(lw_context *context, const lwi_split_job *job, uint32_t *ids) {
    const int64_t buckets = job->mapper.buckets;
    const int64_t zero = 0;
    int64_t *ends = job->offsets + 1;
    LWI_TRY(lw_fill(context, LW_I64, &zero, 1, job->offsets));
    LWI_TRY(lw_bincount(context, LW_U32, ids, job->count, buckets, ends));
    LWI_TRY(lw_scan(context, LW_SUM, LW_I64, ends, lw_whole(buckets), ends, NULL));
    lw_sort_options options;
    lw_sort_options_init(&options);
    options.end_bit = bucket_bits(job->mapper.buckets);
    if (job->mapper.kind == LW_BY_BITS) {
        return sort_by_bits(context, job, &options);
    }
    uint32_t *sorted_ids = ids + job->count;
    LWI_TRY(lw_sort_pairs(context, LW_U32, ids, lw_type_size(job->type), job->keys, job->count,
                          sorted_ids, job->split_keys, &options));
    return job->value_size == 0
               ? LW_OK
               : lw_sort_pairs(context, LW_U32, ids, job->value_size, job->values, job->count,
                               sorted_ids, job->split_values, &options);
}
