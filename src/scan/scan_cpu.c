/* Sharing a scan out among threads.
 *
 * A long row is cut into blocks that fit the cache. A task totals its block, receives the carry,
 * passes the next one on at once and only then scans, so memory is read once and threads wait only
 * for totals. Shorter rows go several to a task, and the shortest are scanned as the segments of
 * one run. None of this depends on the number of threads. */
#include "cpu/chain.h"
#include "cpu/in_order.h"
#include "cpu/items.h"
#include "reduce/fold.h"
#include "scan/scan.h"
#include "scan/sweep.h"

enum {
    BLOCK_BYTES = 128 << 10,
    BYTES_PER_THREAD = 256 << 10,
    BUFFER_BYTES = 8 << 10,
    SHORT_ROW_BYTES = 16 * LWI_VECTOR_BYTES,
    PREFETCH_BYTES = 2 << 10,
    STREAMED_RUN_BYTES = 4 << 10, /* a shorter run would stream too many partial lines */
};

typedef struct scan_work {
    const lwi_scan_job *job;
    int64_t size;
    int64_t result_size;
    lwi_sweep *sweep;
    lwi_sweep_options options;
    lwi_value start; /* the initial value as a carry */

    /* For rows of one block or less. */
    int64_t rows_per_task;
    int64_t rows_per_run;     /* more than 1 if they are scanned as segments */
    const uint8_t *row_heads; /* then the heads of such a run */

    /* For longer rows. */
    int64_t block; /* in elements */
    int64_t blocks_per_row;
    bool totals_first;
    lwi_fold fold;
    lwi_chain *chain;
} scan_work;

static lwi_run_to_scan part_of(const scan_work *work, lwi_run_to_scan run, int64_t begin,
                               int64_t count) {
    return (lwi_run_to_scan){run.input + begin * work->size,
                             run.heads != NULL ? run.heads + begin : NULL,
                             run.output + begin * work->result_size, count};
}

static lwi_run_to_scan row_of(const scan_work *work, int64_t row) {
    const lwi_scan_job *job = work->job;
    return (lwi_run_to_scan){(const char *)job->input + row * job->pitch * work->size,
                             job->heads != NULL ? job->heads + row * job->pitch : NULL,
                             (char *)job->output + row * job->output_pitch * work->result_size,
                             job->length};
}

static double multiply_in_order(const lwi_scan_job *job, lwi_run_to_scan run, double product) {
    const double initial = lwi_float_at(job->type, &job->initial, 0);
    for (int64_t step = 0; step < run.count; step++) {
        const int64_t i = job->reverse ? run.count - 1 - step : step;
        const bool head = run.heads != NULL && run.heads[i] != 0;
        const double before = head && !job->reverse ? initial : product;
        product = before * lwi_float_at(job->type, run.input, i);
        lwi_set_float(job->type, run.output, i, job->exclusive ? before : product);
        product = head && job->reverse ? initial : product;
    }
    return product;
}

/* Results pass through a buffer, so that the input is still there if they must be redone. */
static lwi_value scan_float_products(const scan_work *work, lwi_run_to_scan run, lwi_value carry) {
    const lwi_scan_job *job = work->job;
    const lw_type carry_type = lwi_total_type(job->op, job->type);
    const int64_t length = BUFFER_BYTES / work->size;
    const int64_t parts = lwi_divide_up(run.count, length);
    _Alignas(LWI_ALIGNMENT) char buffer[BUFFER_BYTES];
    for (int64_t step = 0; step < parts; step++) {
        const int64_t begin = (job->reverse ? parts - 1 - step : step) * length;
        const lwi_run_to_scan part = part_of(work, run, begin, lwi_min(length, run.count - begin));
        const lwi_run_to_scan buffered = {part.input, part.heads, buffer, part.count};
        const double before = lwi_float_at(carry_type, &carry, 0);
        carry = work->sweep(&work->options, &buffered, carry);
        if (lwi_any_nan(job->type, buffer, part.count) || lwi_any_nan(carry_type, &carry, 1)) {
            lwi_set_float(carry_type, &carry, 0, multiply_in_order(job, part, before));
        } else {
            memcpy(part.output, buffer, (size_t)(part.count * work->size));
        }
    }
    return carry;
}

static lwi_value scan_run(const scan_work *work, lwi_run_to_scan run, lwi_value carry) {
    if (lwi_is_float_product(work->job->op, work->job->type)) {
        return scan_float_products(work, run, carry);
    }
    return work->sweep(&work->options, &run, carry);
}

static void copy_rows(void *target, int64_t target_pitch, const void *source, int64_t source_pitch,
                      int64_t rows, int64_t bytes) {
    for (int64_t row = 0; row < rows; row++) {
        lwi_copy_item((char *)target + row * target_pitch,
                      (const char *)source + row * source_pitch, (size_t)bytes);
    }
}

/* Rows with gaps between them pass through buffers that have none. */
static void scan_rows_as_segments(const scan_work *work, int64_t first, int64_t rows) {
    const lwi_scan_job *job = work->job;
    const lwi_run_to_scan row = row_of(work, first);
    lwi_run_to_scan run = {row.input, work->row_heads, row.output, rows * job->length};
    _Alignas(LWI_ALIGNMENT) char input[BUFFER_BYTES];
    _Alignas(LWI_ALIGNMENT) char output[BUFFER_BYTES];
    _Alignas(LWI_ALIGNMENT) uint8_t heads[BUFFER_BYTES];
    if (row.heads != NULL) {
        copy_rows(heads, job->length, row.heads, job->pitch, rows, job->length);
        for (int64_t i = 0; i < rows; i++) {
            heads[i * job->length] = 1;
        }
        run.heads = heads;
    }
    if (job->pitch != job->length) {
        const int64_t bytes = job->length * work->size;
        copy_rows(input, bytes, row.input, job->pitch * work->size, rows, bytes);
        run.input = input;
    }
    if (job->output_pitch != job->length) {
        run.output = output;
    }
    (void)scan_run(work, run, work->start);
    if (job->output_pitch != job->length) {
        const int64_t bytes = job->length * work->result_size;
        copy_rows(row.output, job->output_pitch * work->result_size, output, bytes, rows, bytes);
    }
}

static void finish_task(const scan_work *work) {
    if (work->options.stream) {
        lwi_stream_fence();
    }
}

static void scan_rows_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const scan_work *work = shared;
    const int64_t end = lwi_min(work->job->rows, (task + 1) * work->rows_per_task);
    for (int64_t row = task * work->rows_per_task; row < end; row += work->rows_per_run) {
        if (work->rows_per_run > 1) {
            scan_rows_as_segments(work, row, lwi_min(work->rows_per_run, end - row));
        } else {
            (void)scan_run(work, row_of(work, row), work->start);
        }
    }
    finish_task(work);
}

/* The place of the lowest or the highest head, or -1. */
static int64_t outermost_head(const uint8_t *heads, int64_t count, bool lowest) {
    const int64_t vectors = lwi_divide_up(count, LWI_VECTOR_BYTES);
    for (int64_t step = 0; step < vectors; step++) {
        const int64_t at = (lowest ? step : vectors - 1 - step) * LWI_VECTOR_BYTES;
        const lwi_vector flags =
            lwi_load_before((const char *)heads + at, (const char *)heads + count);
        const uint64_t set =
            lwi_equal_bits(flags, (lwi_vector){0}, LW_I8) ^ lwi_low_bits(LWI_VECTOR_BYTES);
        if (set != 0) {
            return at + (lowest ? __builtin_ctzll(set) : 63 - __builtin_clzll(set));
        }
    }
    return -1;
}

static lwi_value total_of(const scan_work *work, lwi_run_to_scan run) {
    return work->fold.kernels->total(work->fold.flip, run.input, run.count,
                                     run.input + run.count * work->size);
}

static void scan_block_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const scan_work *work = shared;
    const bool reverse = work->job->reverse;
    const int64_t step = task % work->blocks_per_row;
    const int64_t begin = (reverse ? work->blocks_per_row - 1 - step : step) * work->block;
    lwi_run_to_scan block = part_of(work, row_of(work, task / work->blocks_per_row), begin,
                                    lwi_min(work->block, work->job->length - begin));
    /* The part that the next block's carry takes in: all, or the segment that is still open. */
    lwi_run_to_scan open = block;
    const int64_t head =
        block.heads != NULL ? outermost_head(block.heads, block.count, reverse) : -1;
    if (head < 0) {
        block.heads = NULL;
    } else {
        open = reverse ? part_of(work, block, 0, head)
                       : part_of(work, block, head, block.count - head);
    }
    const bool ends_row = step == work->blocks_per_row - 1;
    const lwi_value total = work->totals_first && !ends_row ? total_of(work, open) : work->start;
    const lwi_value carry = lwi_chain_receive(work->chain, task);
    lwi_value next =
        work->fold.kernels->join(work->fold.flip, head < 0 ? carry : work->start, total);
    const bool in_doubt = lwi_is_float_product(work->job->op, work->job->type) &&
                          lwi_any_nan(lwi_total_type(LW_PRODUCT, work->job->type), &next, 1);
    if (work->totals_first && !in_doubt) {
        lwi_chain_pass(work->chain, task, ends_row ? work->start : next);
        (void)scan_run(work, block, carry);
    } else {
        next = scan_run(work, block, carry);
        lwi_chain_pass(work->chain, task, ends_row ? work->start : next);
    }
    finish_task(work);
}

static lw_status scan_long_rows(lw_context *context, int workers, scan_work *work) {
    const lwi_scan_job *job = work->job;
    lwi_chain chain;
    lwi_chain_start(&chain, work->start);
    work->chain = &chain;
    work->fold = LWI_CPU(lwi_choose_fold)(job->op, job->type, job->result_type);
    work->blocks_per_row = lwi_divide_up(job->length, work->block);
    /* One thread can take its carries from the scan itself, unless they would round differently. */
    const bool rounds = lwi_rounds(job->op, job->type);
    work->totals_first = workers > 1 || rounds;
    if (workers == 1 && rounds) {
        work->options.prefetch = BLOCK_BYTES;
    }
    return lwi_parallel(context, workers, job->rows * work->blocks_per_row, scan_block_task, work);
}

static lw_status scan_short_rows(lw_context *context, int workers, scan_work *work) {
    const lwi_scan_job *job = work->job;
    const int64_t row_bytes = job->length * work->result_size;
    uint8_t row_heads[BUFFER_BYTES];
    work->rows_per_run = 1;
    if (job->rows > 1 && row_bytes <= SHORT_ROW_BYTES) {
        /* A multiple of LWI_CELL_BYTES keeps every run as aligned as the first. */
        const int64_t fitting = BUFFER_BYTES / row_bytes;
        work->rows_per_run =
            lwi_min(job->rows, fitting < LWI_CELL_BYTES ? fitting : fitting & -LWI_CELL_BYTES);
        memset(row_heads, 0, (size_t)(work->rows_per_run * job->length));
        for (int64_t row = 0; row < work->rows_per_run; row++) {
            row_heads[row * job->length] = 1;
        }
        work->row_heads = row_heads;
        work->options.stream &= job->output_pitch == job->length;
    } else {
        work->options.stream &= row_bytes >= STREAMED_RUN_BYTES;
    }
    work->rows_per_task = work->block / (work->rows_per_run * job->length) * work->rows_per_run;
    return lwi_parallel(context, workers, lwi_divide_up(job->rows, work->rows_per_task),
                        scan_rows_task, work);
}

lw_status LWI_CPU(lwi_scan)(lw_context *context, const void *untyped) {
    const lwi_scan_job *job = untyped;
    if (job->rows == 0) {
        return LW_OK;
    }
    const int64_t result_size = lwi_lane_size(job->result_type);
    const int64_t bytes = job->rows * job->length * result_size;
    scan_work work = {
        .job = job,
        .size = lwi_lane_size(job->type),
        .result_size = result_size,
        .sweep = LWI_CPU(lwi_choose_sweep)(job->op, job->result_type),
        .options = {.flip = lwi_order_flip(job->op, job->type),
                    .input_size = lwi_lane_size(job->type),
                    .input_sign = lwi_is_signed_integer(job->type) ? lwi_sign_bit(job->type) : 0,
                    .initial = job->initial,
                    .exclusive = job->exclusive,
                    .reverse = job->reverse,
                    .stream = bytes >= LWI_STREAMING_BYTES && job->output != job->input &&
                              !lwi_is_float_product(job->op, job->type),
                    .prefetch = PREFETCH_BYTES},
        .start = lwi_as_total(job->op, job->result_type, job->initial),
        .block = BLOCK_BYTES / result_size,
    };
    const int workers = lwi_workers(context, bytes, BYTES_PER_THREAD);
    return job->length > work.block ? scan_long_rows(context, workers, &work)
                                    : scan_short_rows(context, workers, &work);
}
