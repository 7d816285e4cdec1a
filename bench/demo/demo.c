/* lanewise_demo FILE [COLUMN]: reduces, scans and sorts a file's numbers, checks each result with a
 * plain loop, and prints the rates. It takes a GPU if there is one. */
#include "harness/measure.h"
#include "io/table.h"
#include "lanewise/move.h"
#include "lanewise/reduce.h"
#include "lanewise/scan.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct demo_state {
    lw_context *host;
    lw_context *device;
    lwi_input file;
    lwi_column column;
    void *input;  /* on the device */
    void *output; /* on the device */
    void *result; /* its copy on the host */
} demo_state;

/* A long double holds every value of every element type. */
static long double element(lw_type type, const void *array, int64_t index) {
    const size_t size = lw_type_size(type);
    const lwi_value value = lwi_read_value(type, (const char *)array + (size_t)index * size);
    if (lwi_is_float(type)) {
        return type == LW_F32 ? value.f32 : value.f64;
    }
    const int unused_bits = 64 - 8 * (int)size;
    const uint64_t raised = value.u64 << unused_bits;
    return lwi_is_signed_integer(type) ? (long double)((int64_t)raised >> unused_bits)
                                       : (long double)(raised >> unused_bits);
}

static uint64_t wrapped(long double integer) {
    return integer < 0 ? (uint64_t)(int64_t)integer : (uint64_t)integer;
}

/* Whether `sums` holds the running sums from index `first` on. Integers must be exact. A float sum
 * is not checked once its terms could overflow, since that depends on their order. */
static bool sums_are_right(const lwi_ndarray *input, const void *sums, int64_t first) {
    const lw_type type = input->type;
    const long double tolerance = type == LW_F32 ? 1e-4L : 1e-12L;
    const long double largest = type == LW_F32 ? __FLT_MAX__ : __DBL_MAX__;
    uint64_t exact = 0;
    long double total = 0;
    long double magnitude = 0;
    for (int64_t i = 0; i < input->extents[0]; i++) {
        const long double value = element(type, input->data, i);
        exact += lwi_is_float(type) ? 0 : wrapped(value);
        total += value;
        magnitude += fabsl(value);
        if (i < first) {
            continue;
        }
        const long double sum = element(lw_widened(LW_SUM, type), sums, i - first);
        const bool close = isnan(total)
                               ? isnan(sum)
                               : magnitude > largest || fabsl(sum - total) <= tolerance * magnitude;
        if (lwi_is_float(type) ? !close : wrapped(sum) != exact) {
            return false;
        }
    }
    return true;
}

static bool check_reduce(const lwi_ndarray *input, const void *result) {
    return sums_are_right(input, result, input->extents[0] - 1);
}

static bool check_scan(const lwi_ndarray *input, const void *result) {
    return sums_are_right(input, result, 0);
}

/* The result must be in order, and its elements' hashes must add up to the input's. */
static bool check_sort(const lwi_ndarray *input, const void *result) {
    const size_t size = lw_type_size(input->type);
    uint64_t difference = 0;
    long double previous = -INFINITY;
    for (int64_t i = 0; i < input->extents[0]; i++) {
        const long double value = element(input->type, result, i);
        if (!(previous <= value) && !isnan(value)) {
            return false;
        }
        previous = value;
        uint64_t before = 0;
        uint64_t after = 0;
        memcpy(&before, (const char *)input->data + (size_t)i * size, size);
        memcpy(&after, (const char *)result + (size_t)i * size, size);
        difference += bench_hash(before) - bench_hash(after);
    }
    return difference == 0;
}

static lw_status run_reduce(const bench_work *work) {
    lw_reduce_options options;
    lw_reduce_options_init(&options);
    options.widen = true;
    return lw_reduce(work->context, LW_SUM, work->what->type, work->input, work->shape,
                     work->output, &options);
}

static lw_status run_scan(const bench_work *work) {
    lw_scan_options options;
    lw_scan_options_init(&options);
    options.widen = true;
    return lw_scan(work->context, LW_SUM, work->what->type, work->input, work->shape, work->output,
                   &options);
}

static const struct {
    bench_peer runner;
    bool (*check)(const lwi_ndarray *input, const void *result);
} steps[] = {
    {{"reduce", .run = run_reduce}, check_reduce},
    {{"scan", .run = run_scan}, check_scan},
    {{"sort", .run = bench_run_ours}, check_sort},
};

/* A file that is neither an array nor a table is taken as bytes. */
static lw_status read_numbers(demo_state *demo, const char *path, const char *column) {
    lwi_ndarray *values = &demo->column.values;
    LWI_TRY(lwi_open_input(path, &demo->file));
    (void)printf("file    %s\n", path);
    if (lwi_is_npy(&demo->file)) {
        LWI_TRY(lwi_read_npy(&demo->file, values));
        (void)printf("read as an array");
        return lwi_array_flatten(demo->host, values);
    }
    const lwi_table_options options = {column, .any_column = true, .skip_missing = true};
    const lw_status status = lwi_read_column(demo->host, &demo->file, &options, &demo->column);
    if (status == LW_OK && values->extents[0] > 0) {
        (void)printf("read as column %" PRId64 " of a table", demo->column.number);
        return LW_OK;
    }
    if (status != LW_OK && column != NULL) {
        return status;
    }
    if (status != LW_OK && memchr(demo->file.bytes, 0, demo->file.size) == NULL) {
        (void)printf("note    not a table of numbers: %s\n", lw_last_error());
    }
    *values = (lwi_ndarray){LW_U8, .rank = 1, .extents = {(int64_t)demo->file.size},
                            .data = demo->file.bytes, .owned = values->owned};
    (void)printf("read as bytes");
    return LW_OK;
}

static lw_status open_device(demo_state *demo) {
    lw_context_options options;
    lw_context_options_init(&options);
    int gpus = 0;
    options.device = lw_gpu_count(&gpus) == LW_OK ? LW_DEVICE_CUDA : LW_DEVICE_CPU;
    LWI_TRY(lw_context_create(&options, &demo->device));
    bench_session session = {0};
    LWI_TRY(lw_context_describe(demo->device, &session.info));
    bench_name_hardware(&session);
    (void)printf("device  %s: ", gpus > 0 ? "cuda" : "cpu");
    bench_write_device(&session, stdout);
    return LW_OK;
}

static lw_status run(demo_state *demo, const char *path, const char *column) {
    LWI_TRY(lw_context_create(NULL, &demo->host));
    LWI_TRY(read_numbers(demo, path, column));
    const lwi_ndarray *values = &demo->column.values;
    const int64_t count = values->extents[0];
    (void)printf(": %" PRId64 " values of %s\n", count, lw_type_name(values->type));
    if (count == 0) {
        return LWI_FAIL(LW_ERROR_DATA, "%s is empty", path);
    }
    LWI_TRY(open_device(demo));
    const size_t bytes = (size_t)count * lw_type_size(values->type);
    const size_t room = (size_t)count * lw_type_size(lw_widened(LW_SUM, values->type));
    LWI_TRY(lw_allocate(demo->device, bytes, &demo->input));
    LWI_TRY(lw_allocate(demo->device, room, &demo->output));
    LWI_TRY(lw_allocate(demo->host, room, &demo->result));
    LWI_TRY(lw_copy(demo->device, values->data, bytes, demo->input));
    const bench_case sort = {.operation = BENCH_SORT, .type = values->type};
    const bench_work work = {&sort,           demo->device, count,
                             lw_whole(count), demo->input,  .output = demo->output};
    for (int step = 0; step < LWI_COUNT_OF(steps); step++) {
        const char *name = steps[step].runner.name;
        double seconds = 0;
        LWI_TRY(bench_time(&steps[step].runner, &work, &seconds));
        LWI_TRY(lw_copy(demo->device, demo->output, room, demo->result));
        if (!steps[step].check(values, demo->result)) {
            return LWI_FAIL(LW_ERROR_DATA, "the result of %s is wrong", name);
        }
        (void)printf("%-7s %10.1f us %10.1f million values/s %8.2f GB/s  checked\n", name,
                     seconds * 1e6, (double)count / seconds * 1e-6, (double)bytes / seconds * 1e-9);
    }
    return LW_OK;
}

int main(int argc, char **argv) {
    if (argc != 2 && argc != 3) {
        (void)fputs("Usage: lanewise_demo FILE [COLUMN]\n", stderr);
        return 2;
    }
    demo_state demo = {0};
    const lw_status status = run(&demo, argv[1], argv[2]);
    if (status != LW_OK) {
        (void)fprintf(stderr, "lanewise_demo: %s\n", lw_last_error());
    }
    lw_free(demo.device, demo.input);
    lw_free(demo.device, demo.output);
    lw_free(demo.host, demo.result);
    lw_free(demo.host, demo.column.values.owned);
    lw_context_destroy(demo.device);
    lw_context_destroy(demo.host);
    lwi_close_input(&demo.file);
    return status == LW_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
