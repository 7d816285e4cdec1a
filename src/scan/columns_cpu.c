/* Sharing a scan of columns out among threads.
 *
 * A piece is a strip of one matrix's columns. If pieces are few, each is cut into blocks of rows,
 * which pass on a row of carries as the blocks of a long row pass on one. A block is scanned apart
 * from its carries, so results are the same whether or not it is totalled first. Float products are
 * taken strictly in order. */
#include "cpu/chain.h"
#include "cpu/convert.h"
#include "cpu/in_order.h"
#include "scan/descent.h"
#include "scan/scan.h"

enum {
    STRIP_BYTES = 4 << 10,
    STRIP_VECTORS = STRIP_BYTES / LWI_VECTOR_BYTES,
    CHUNK_BYTES = 2 << 10, /* what the kernel takes at once, unless that is too few rows */
    LEAST_CHUNK_STEPS = 2,
    BUFFER_BYTES = LEAST_CHUNK_STEPS * STRIP_BYTES,
    BLOCK_BYTES = 128 << 10,
    BYTES_PER_THREAD = 256 << 10,
    ENOUGH_PIECES = 64,
};

/* With a margin for the vectors that reach past narrow rows. */
typedef struct buffer {
    lwi_vector margin;
    char bytes[BUFFER_BYTES + LWI_VECTOR_BYTES];
} buffer;

typedef struct room {
    lwi_vector before[STRIP_VECTORS];
    lwi_vector running[STRIP_VECTORS];
    buffer input;
    buffer output;
} room;

typedef struct plan {
    const lwi_scan_job *job;
    const lwi_descent_kernels *kernels;
    lwi_descent descent;
    lwi_vector start; /* these two as operands */
    lwi_vector neutral;
    int64_t size; /* of an element */
    int64_t result_size;
    int64_t strips;
    int64_t strip_columns;
    int64_t step_rows;
    int64_t chunk_rows;
    int64_t block_rows;
    int64_t blocks; /* of a piece */
    int64_t pieces;
    int64_t task_pieces;
    bool totals_first;
    lwi_chain *chain; /* whoever has its turn owns the carries */
    lwi_vector *carries;
    room *rooms;
} plan;

/* Some rows of a strip. */
typedef struct block {
    int64_t first; /* the place of its lowest element */
    int64_t rows;
    int64_t columns;
} block;

/* Up to `most` of the rows that follow those `done`, in the scan's order. */
static block rows_after(const plan *work, block whole, int64_t done, int64_t most) {
    const int64_t rows = lwi_min(most, whole.rows - done);
    const int64_t lowest = work->job->reverse ? whole.rows - done - rows : done;
    return (block){whole.first + lowest * work->job->pitch, rows, whole.columns};
}

/* Strips differ by one column at most, so none is much narrower than the others. */
static block piece_at(const plan *work, int64_t piece) {
    const lwi_scan_job *job = work->job;
    if (work->strips == 1) {
        return (block){piece * job->length * job->pitch, job->length, job->pitch};
    }
    const int64_t strip = piece % work->strips;
    const int64_t wider = job->pitch - work->strips * work->strip_columns;
    return (block){piece / work->strips * job->length * job->pitch + strip * work->strip_columns +
                       lwi_min(strip, wider),
                   job->length, work->strip_columns + (strip < wider)};
}

static void take_in(const plan *work, block chunk, char *target) {
    const lwi_scan_job *job = work->job;
    const int64_t runs = work->strips == 1 ? 1 : chunk.rows;
    const int64_t length = work->strips == 1 ? chunk.rows * chunk.columns : chunk.columns;
    for (int64_t run = 0; run < runs; run++, target += length * work->result_size) {
        const char *source =
            (const char *)job->input + (chunk.first + run * job->pitch) * work->size;
        if (work->size == work->result_size) {
            memcpy(target, source, (size_t)(length * work->size));
        } else {
            (void)LWI_CPU(lwi_to_int64)(job->type, source, length, (int64_t *)target);
        }
    }
}

/* A chunk of an array whose elements have `size`, where it is or else in a buffer. Either way, the
 * array's next chunk is prefetched. */
static lwi_steps steps_of(const plan *work, block chunk, const void *array, int64_t size,
                          buffer *spare, bool buffered) {
    const lwi_scan_job *job = work->job;
    char *lowest = (char *)array + chunk.first * size;
    const int64_t sign = job->reverse ? -1 : 1;
    const uintptr_t next = (uintptr_t)lowest + (uintptr_t)(sign * chunk.rows * job->pitch * size);
    const int64_t pitch = (buffered ? chunk.columns : job->pitch) * work->result_size;
    lowest = buffered ? spare->bytes : lowest;
    return (lwi_steps){lowest + (job->reverse ? (chunk.rows - work->step_rows) * pitch : 0),
                       sign * work->step_rows * pitch, next - (uintptr_t)lowest};
}

/* A vector reaches past narrow rows into later ones. Where those are not the block's, or are yet to
 * be read, the rows pass through buffers. Without `writes` it only updates the running values. */
static void scan_block(const plan *work, room *own, const lwi_descent *descent, block whole,
                       bool writes) {
    const lwi_scan_job *job = work->job;
    const int64_t row_bytes = whole.columns * work->result_size;
    const bool in_place = writes && job->input == job->output;
    for (int64_t done = 0; done < whole.rows; done += work->chunk_rows) {
        const block chunk = rows_after(work, whole, done, work->chunk_rows);
        const bool near_end = (whole.rows - done - chunk.rows) * row_bytes < LWI_VECTOR_BYTES;
        const bool confined = row_bytes < LWI_VECTOR_BYTES && (near_end || in_place);
        const bool copies = confined || in_place || work->size != work->result_size;
        if (copies) {
            take_in(work, chunk, own->input.bytes);
        }
        const lwi_steps input = steps_of(work, chunk, job->input, work->size, &own->input, copies);
        const lwi_steps output = steps_of(work, chunk, job->output, work->result_size, &own->output,
                                          confined || !writes);
        work->kernels->descend(descent, &input, &output,
                               lwi_divide_up(chunk.rows, work->step_rows));
        if (confined && writes) {
            memcpy((char *)job->output + chunk.first * work->result_size, own->output.bytes,
                   (size_t)(chunk.rows * row_bytes));
        }
    }
}

static void set_all(lwi_vector *vectors, int64_t count, lwi_vector value) {
    for (int64_t i = 0; i < count; i++) {
        vectors[i] = value;
    }
}

/* Fits the descent to a piece's width, and starts it afresh. */
static void start_descent(const plan *work, room *own, lwi_descent *descent, block piece,
                          lwi_vector running) {
    const int64_t bytes = piece.columns * work->result_size * work->step_rows;
    descent->vectors = lwi_divide_up(bytes, LWI_VECTOR_BYTES);
    descent->last = bytes > LWI_VECTOR_BYTES || work->job->reverse ? bytes - LWI_VECTOR_BYTES : 0;
    descent->before = own->before;
    descent->running = own->running;
    set_all(own->before, descent->vectors, work->neutral);
    set_all(own->running, descent->vectors, running);
}

static void pieces_task(void *shared, int64_t task, int worker) {
    const plan *work = shared;
    lwi_descent descent = work->descent;
    const int64_t end = lwi_min(work->pieces, (task + 1) * work->task_pieces);
    for (int64_t number = task * work->task_pieces; number < end; number++) {
        const block piece = piece_at(work, number);
        start_descent(work, &work->rooms[worker], &descent, piece, work->start);
        scan_block(work, &work->rooms[worker], &descent, piece, true);
    }
}

static void block_task(void *shared, int64_t task, int worker) {
    const plan *work = shared;
    room *own = &work->rooms[worker];
    const int64_t number = task % work->blocks;
    const block rows = rows_after(work, piece_at(work, task / work->blocks),
                                  number * work->block_rows, work->block_rows);
    lwi_descent descent = work->descent;
    start_descent(work, own, &descent, rows, work->neutral);
    if (work->totals_first && number < work->blocks - 1) {
        scan_block(work, own, &descent, rows, false);
    }
    (void)lwi_chain_receive(work->chain, task);
    if (number == 0) {
        set_all(work->carries, descent.vectors, work->start);
    }
    memcpy(own->before, work->carries, (size_t)descent.vectors * sizeof(lwi_vector));
    if (!work->totals_first) {
        scan_block(work, own, &descent, rows, true);
    }
    work->kernels->join(work->carries, own->running, descent.vectors);
    lwi_chain_pass(work->chain, task, (lwi_value){0});
    if (work->totals_first) {
        set_all(own->running, descent.vectors, work->neutral);
        scan_block(work, own, &descent, rows, true);
    }
}

static void divide_work(plan *work) {
    const lwi_scan_job *job = work->job;
    const bool in_order = lwi_is_float_product(job->op, job->type);
    work->strips = lwi_divide_up(job->pitch * work->result_size, STRIP_BYTES);
    work->strip_columns = job->pitch / work->strips;
    work->pieces = job->rows / job->pitch * work->strips;
    const int64_t row_bytes = lwi_divide_up(job->pitch, work->strips) * work->result_size;
    work->step_rows = 1;
    const bool permutes = LWI_VECTOR_BYTES > LWI_CELL_BYTES; /* the baseline only imitates it */
    if (permutes && 2 * row_bytes <= LWI_VECTOR_BYTES && row_bytes % 4 == 0 && !in_order) {
        work->step_rows = lwi_min(LWI_MOST_JOINED_ROWS, LWI_VECTOR_BYTES / row_bytes);
        LWI_CPU(lwi_plan_joining)
        (&work->descent.joining, (int)work->step_rows, (int)row_bytes / 4, job->reverse);
    }
    const int64_t step_bytes = work->step_rows * row_bytes;
    work->chunk_rows = work->step_rows * lwi_max(LEAST_CHUNK_STEPS, CHUNK_BYTES / step_bytes);
    work->block_rows = work->chunk_rows * (BLOCK_BYTES / (work->chunk_rows * row_bytes));
    const bool cut = work->pieces < ENOUGH_PIECES && !in_order;
    work->blocks = cut ? lwi_divide_up(job->length, work->block_rows) : 1;
    work->task_pieces = lwi_max(1, work->block_rows / job->length);
}

lw_status LWI_CPU(lwi_scan_columns)(lw_context *context, const void *untyped) {
    const lwi_scan_job *job = untyped;
    if (job->rows == 0) {
        return LW_OK;
    }
    const lw_op op = lwi_kernel_op(job->op);
    const lw_type type = lwi_kernel_type(job->result_type);
    const uint64_t flip = lwi_order_flip(job->op, job->type);
    lwi_chain chain;
    plan work = {.job = job,
                 .kernels = LWI_CPU(lwi_choose_descent)(op, type),
                 .descent = {.flip = flip, .exclusive = job->exclusive},
                 .start = lwi_value_to_operands(op, type, flip, job->initial),
                 .neutral = lwi_neutral(op, type),
                 .size = lwi_lane_size(job->type),
                 .result_size = lwi_lane_size(type),
                 .chain = &chain};
    divide_work(&work);
    const int64_t tasks =
        work.blocks > 1 ? work.pieces * work.blocks : lwi_divide_up(work.pieces, work.task_pieces);
    const int workers = (int)lwi_min(
        tasks, lwi_workers(context, job->rows * job->length * work.result_size, BYTES_PER_THREAD));
    LWI_TRY(lwi_host_scratch(context, STRIP_BYTES + (size_t)workers * sizeof(room),
                             (void *)&work.carries));
    work.rooms = (room *)(work.carries + STRIP_VECTORS);
    work.totals_first = workers > 1;
    lwi_chain_start(&chain, (lwi_value){0});
    return lwi_parallel(context, workers, tasks, work.blocks > 1 ? block_task : pieces_task, &work);
}
