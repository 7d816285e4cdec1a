/* Times CUDPP's calls beside the lanewise calls that give the same output, to show what the layer
 * and CUDPP's layouts cost. usage: cudpp_bench RESULTS.tsv */
#include "harness/measure.h"
#include "lanewise.h"

#include <cudpp_hash.h>
#include <stdlib.h>
#include <string.h>

enum { ODD_BUCKETS = 13, EVEN_BUCKETS = 32, FLAG_SPACING = 3, SMALL_BYTES = 4096 };
static const size_t counts[] = {1 << 10, 1 << 20, 1 << 26};

/* Before each run, `output` and `values` are copies of the input, for calls that work in place. */
static struct {
    lw_context *context;
    CUDPPHandle library;
    CUDPPHandle plan;
    CUDPPHandle table;
    lw_map *map;
    size_t count;
    void *input; /* words below `count` */
    void *flags; /* words */
    void *flag_bytes;
    void *output; /* with room before it, for the first word of a suffix array */
    void *values;
    void *small; /* for counts and offsets */
} on;

static lw_status checked(CUDPPResult result) {
    return result == CUDPP_SUCCESS ? LW_OK : LWI_FAIL(LW_ERROR_DEVICE, "%s", cudppLastError());
}

static size_t word_bytes(void) {
    return on.count * sizeof(uint32_t);
}

static lw_status copy(const bench_work *work) {
    return lw_copy(work->context, on.input, word_bytes(), on.output);
}

static lw_status reset(const bench_work *work) {
    LWI_TRY(lw_copy(work->context, on.input, word_bytes(), on.values));
    return copy(work);
}

static lw_status segmented_scan(void) {
    lw_scan_options options;
    lw_scan_options_init(&options);
    options.heads = on.flag_bytes;
    return lw_scan(on.context, LW_SUM, LW_U32, on.input, lw_whole((int64_t)on.count), on.output,
                   &options);
}

typedef enum race {
    SCAN,
    SEGMENTED_SCAN,
    REDUCE,
    COMPACT,
    SORT,
    SORT_PAIRS,
    SPLIT_BY_BITS,
    SPLIT_BY_DEFAULT,
    SUFFIX_ARRAY,
    MTF,
    HASH_INSERT,
    HASH_RETRIEVE,
    RACES
} race;

static const struct {
    const char *name;
    CUDPPAlgorithm algorithm;
    CUDPPDatatype datatype;
    unsigned options;
    CUDPPBucketMapper mapper;
} races[RACES] = {
    [SCAN] = {"scan", CUDPP_SCAN, .datatype = CUDPP_UINT},
    [SEGMENTED_SCAN] = {"segmented-scan", CUDPP_SEGMENTED_SCAN, .datatype = CUDPP_UINT},
    [REDUCE] = {"reduce", CUDPP_REDUCE, .datatype = CUDPP_UINT},
    [COMPACT] = {"compact", CUDPP_COMPACT, .datatype = CUDPP_UINT},
    [SORT] = {"sort", CUDPP_SORT_RADIX, CUDPP_UINT, .options = CUDPP_OPTION_KEYS_ONLY},
    [SORT_PAIRS] = {"sort-pairs", CUDPP_SORT_RADIX, .datatype = CUDPP_UINT},
    [SPLIT_BY_BITS] = {"split-lsb-32", CUDPP_MULTISPLIT, .mapper = CUDPP_LSB_BUCKET_MAPPER},
    [SPLIT_BY_DEFAULT] = {"split-default-13", CUDPP_MULTISPLIT,
                          .mapper = CUDPP_DEFAULT_BUCKET_MAPPER},
    [SUFFIX_ARRAY] = {"suffix-array", CUDPP_SA, .datatype = CUDPP_UCHAR},
    [MTF] = {"mtf", CUDPP_MTF, .datatype = CUDPP_UCHAR},
    [HASH_INSERT] = {.name = "hash-insert"},
    [HASH_RETRIEVE] = {.name = "hash-retrieve"},
};

static race running;

static CUDPPResult call_cudpp(void) {
    switch (running) {
    case SCAN:
        return cudppScan(on.plan, on.output, on.input, on.count);
    case SEGMENTED_SCAN:
        return cudppSegmentedScan(on.plan, on.output, on.input, on.flags, on.count);
    case REDUCE:
        return cudppReduce(on.plan, on.output, on.input, on.count);
    case COMPACT:
        return cudppCompact(on.plan, on.output, on.small, on.input, on.flags, on.count);
    case SORT:
    case SORT_PAIRS:
        return cudppRadixSort(on.plan, on.output, on.values, on.count);
    case SPLIT_BY_BITS:
        return cudppMultiSplit(on.plan, on.output, NULL, on.count, EVEN_BUCKETS);
    case SPLIT_BY_DEFAULT:
        return cudppMultiSplit(on.plan, on.output, NULL, on.count, ODD_BUCKETS);
    case SUFFIX_ARRAY:
        return cudppSuffixArray(on.plan, on.input, (unsigned *)on.output - 1, on.count);
    case MTF:
        return cudppMoveToFrontTransform(on.plan, on.input, on.output, on.count);
    case HASH_INSERT:
        return cudppHashInsert(on.table, on.input, on.flags, on.count);
    default:
        return cudppHashRetrieve(on.table, on.input, on.output, on.count);
    }
}

static lw_status run_cudpp(const bench_work *work) {
    (void)work;
    return checked(call_cudpp());
}

static lw_status run_lanewise(const bench_work *work) {
    lw_context *context = work->context;
    const int64_t count = work->count;
    const int64_t range = lwi_round_up(count, ODD_BUCKETS);
    switch (running) {
    case SCAN:
        return lw_scan(context, LW_SUM, LW_U32, on.input, lw_whole(count), on.output, NULL);
    case SEGMENTED_SCAN:
        return segmented_scan();
    case REDUCE:
        return lw_reduce(context, LW_SUM, LW_U32, on.input, lw_whole(count), on.output, NULL);
    case COMPACT:
        return lw_compact(context, LW_U32, on.input, on.flag_bytes, count, on.output, on.small,
                          NULL);
    case SORT:
        return lw_sort(context, LW_U32, on.output, count, on.output, NULL);
    case SORT_PAIRS:
        return lw_sort_pairs(context, LW_U32, on.output, sizeof(uint32_t), on.values, count,
                             on.output, on.values, NULL);
    case SPLIT_BY_BITS:
        return lw_multisplit(context, LW_U32, on.input, count, lw_by_bits(0), EVEN_BUCKETS,
                             on.output, on.small);
    case SPLIT_BY_DEFAULT:
        return lw_multisplit(context, LW_U32, on.input, count, lw_by_ranges(0, (double)range),
                             ODD_BUCKETS, on.output, on.small);
    case SUFFIX_ARRAY:
        return lw_suffix_array(context, on.input, count, LW_U32, on.output);
    case MTF:
        return lw_mtf(context, on.input, count, on.output);
    case HASH_INSERT:
        LWI_TRY(lw_map_clear(context, on.map));
        return lw_map_insert(context, on.map, on.input, on.flags, count);
    default:
        return lw_map_find(context, on.map, on.input, count, on.output, NULL, NULL);
    }
}

/* Times a step, and copies its output to the host. */
static lw_status time_step(bench_step *step, double *seconds, void *output) {
    const bench_work work = {.context = on.context, .count = (int64_t)on.count};
    LWI_TRY(bench_time(&(bench_peer){.reset = reset, .run = step}, &work, seconds));
    return lw_copy(on.context, on.output, word_bytes(), output);
}

static lw_status run_race(const char *hardware, uint32_t *ours, uint32_t *theirs, FILE *tsv) {
    const char *name = races[running].name;
    const CUDPPConfiguration config = {races[running].algorithm, CUDPP_ADD, races[running].datatype,
                                       races[running].options, races[running].mapper};
    double seconds = 0;
    double peer_seconds = 0;
    double copy_seconds = 0;
    LWI_TRY(checked(cudppPlan(on.library, &on.plan, config, on.count, 1, 0)));
    LWI_TRY(time_step(copy, &copy_seconds, ours));
    LWI_TRY(time_step(run_cudpp, &seconds, ours));
    LWI_TRY(time_step(run_lanewise, &peer_seconds, theirs));
    if (memcmp(ours, theirs, word_bytes()) != 0) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: the results differ", name);
    }
    (void)printf("%-18s %9zu %10.1f us, directly %10.1f us, %.2fx\n", name, on.count, seconds * 1e6,
                 peer_seconds * 1e6, peer_seconds / seconds);
    (void)fprintf(tsv, "cudpp\tcuda\t%s\t1\t%s\tuniform\t%zu\t%.4e\tlanewise\t%.4e\t%.4e\n",
                  hardware, name, on.count, seconds, peer_seconds, copy_seconds);
    return checked(cudppDestroyPlan(on.plan));
}

static lw_status make_inputs(uint32_t *words, uint8_t *bytes) {
    LWI_TRY(lw_random(on.context, LW_RANDOM_BITS, LW_U32, 0, 0, (int64_t)on.count, 1, words, NULL));
    for (size_t i = 0; i < on.count; i++) {
        bytes[i] = words[i] % FLAG_SPACING == 0;
        words[i] %= on.count;
    }
    LWI_TRY(lw_copy(on.context, words, word_bytes(), on.input));
    LWI_TRY(lw_copy(on.context, bytes, on.count, on.flag_bytes));
    for (size_t i = 0; i < on.count; i++) {
        words[i] = bytes[i];
    }
    return lw_copy(on.context, words, word_bytes(), on.flags);
}

static lw_status run_races(const char *hardware, void *ours, void *theirs, FILE *tsv) {
    lw_hash_options options;
    lw_hash_options_init(&options);
    const CUDPPHashTableConfig config = {CUDPP_BASIC_HASH_TABLE, (unsigned)on.count,
                                         (float)(1 / options.load)};
    LWI_TRY(make_inputs(ours, theirs));
    LWI_TRY(checked(cudppHashTable(on.library, &on.table, &config)));
    LWI_TRY(lw_map_reserve(on.context, on.map, (int64_t)on.count));
    for (running = 0; running < RACES; running++) {
        LWI_TRY(run_race(hardware, ours, theirs, tsv));
    }
    return checked(cudppDestroyHashTable(on.library, on.table));
}

/* The device's memory lasts until the program ends. */
static lw_status run_sizes(size_t most_bytes, char *host, FILE *tsv) {
    enum { MARGIN = 256 };
    lw_context_options options;
    lw_context_options_init(&options);
    options.device = LW_DEVICE_CUDA;
    lw_context_info info;
    LWI_TRY(lw_context_create(&options, &on.context));
    LWI_TRY(lw_context_describe(on.context, &info));
    LWI_TRY(checked(cudppCreate(&on.library)));
    LWI_TRY(lw_map_create(on.context, LW_U32, sizeof(uint32_t), NULL, &on.map));
    LWI_TRY(lw_allocate(on.context, SMALL_BYTES, &on.small));
    void **arrays[] = {&on.input, &on.flags, &on.flag_bytes, &on.output, &on.values};
    for (int i = 0; i < LWI_COUNT_OF(arrays); i++) {
        LWI_TRY(lw_allocate(on.context, MARGIN + most_bytes, arrays[i]));
    }
    on.output = (char *)on.output + MARGIN;
    for (int i = 0; i < LWI_COUNT_OF(counts); i++) {
        on.count = counts[i];
        LWI_TRY(run_races(info.gpu_name, host, host + most_bytes, tsv));
    }
    return LW_OK;
}

int main(int argc, char **argv) {
    FILE *tsv = argc == 2 ? fopen(argv[1], "w") : NULL;
    if (tsv == NULL) {
        (void)fputs("usage: cudpp_bench RESULTS.tsv, which it must be able to write\n", stderr);
        return EXIT_FAILURE;
    }
    bench_write_tsv_header(tsv);
    const size_t most_bytes = counts[LWI_COUNT_OF(counts) - 1] * sizeof(uint32_t);
    char *host = malloc(2 * most_bytes);
    const lw_status status = host != NULL ? run_sizes(most_bytes, host, tsv)
                                          : LWI_FAIL(LW_ERROR_MEMORY, "out of memory");
    free(host);
    if (status != LW_OK) {
        (void)fprintf(stderr, "%s\n", lw_last_error());
    }
    return fclose(tsv) != 0 || status != LW_OK;
}
