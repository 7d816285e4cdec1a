/* The encoder on the CPU. Workers take turns to read a block, and code it into a ring of slots.
 * Whoever finishes the oldest block writes out all that are ready. So nobody waits for a batch, and
 * reading and writing overlap with coding. */
#include "bzip2/encode_block.h"
#include "cpu/pool.h"
#include "cpu/simd.h"

#include <pthread.h>

enum {
    READ_BYTES = 128 << 10,
    SLOTS_A_WORKER = 3,
    MOST_WORKERS = 64 /* bounds the memory; one reader could hardly feed more */
};

typedef struct slot {
    uint8_t *bytes;
    int64_t bits; /* 0 until the block is coded */
    uint32_t crc;
} slot;

typedef struct pipeline {
    lw_context *context;
    const lwi_bzip2_encode_job *job;
    int64_t slot_count;
    uint8_t *workspaces; /* each worker's scratch and then its block */
    size_t workspace_bytes;
    size_t scratch_bytes;

    pthread_mutex_t reading; /* guards the next group, and the job's input */
    uint8_t *buffer;
    int64_t buffer_begin;
    int64_t buffer_end;
    bool input_ended;
    int64_t blocks_read;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t slot_freed;
    slot slots[MOST_WORKERS * SLOTS_A_WORKER];
    int64_t blocks_written;
    bool writing; /* someone has the job's output */
    lwi_failure failure;
} pipeline;

/* Call with the lock held. */
static void note_status(pipeline *line, lw_status status) {
    lwi_keep_failure(&line->failure, status);
    pthread_cond_broadcast(&line->slot_freed);
}

static lw_status refill_buffer(pipeline *line) {
    const int64_t kept = line->buffer_end - line->buffer_begin;
    memmove(line->buffer, line->buffer + line->buffer_begin, (size_t)kept);
    int64_t stored = 0;
    LWI_TRY(lwi_check_cancelled(line->context));
    LWI_TRY(lwi_bzip2_take(line->job->flow, line->buffer + kept, READ_BYTES - kept, &stored));
    line->buffer_begin = 0;
    line->buffer_end = kept + stored;
    line->input_ended = line->buffer_end < READ_BYTES;
    return LW_OK;
}

/* Leaves the block empty if there is no other to code. */
static lw_status read_block(pipeline *line, lwi_bzip2_block *block) {
    const lwi_bzip2_encode_job *job = line->job;
    const int64_t limit = lwi_bzip2_block_limit(job->level);
    int64_t consumed = 0;
    LWI_TRY(lwi_check_cancelled(line->context));
    for (;;) {
        const int64_t taken = LWI_CPU(lwi_bzip2_fill_block)(
            line->context, block, limit, line->buffer + line->buffer_begin,
            line->buffer_end - line->buffer_begin, line->input_ended && job->last);
        line->buffer_begin += taken;
        consumed += taken;
        if (block->length >= limit || line->input_ended) {
            break;
        }
        LWI_TRY(refill_buffer(line));
    }
    if (block->length >= limit || job->last) {
        job->flow->consumed += consumed;
    } else {
        block->length = 0;
    }
    return LW_OK;
}

/* Reads the next block and returns its slot, or NULL when the work is over. */
static slot *claim_block(pipeline *line, lwi_bzip2_block *block) {
    pthread_mutex_lock(&line->reading);
    pthread_mutex_lock(&line->lock);
    while (line->failure.status == LW_OK &&
           line->blocks_read - line->blocks_written == line->slot_count) {
        pthread_cond_wait(&line->slot_freed, &line->lock);
    }
    const bool failed = line->failure.status != LW_OK;
    pthread_mutex_unlock(&line->lock);

    slot *claimed = NULL;
    const lw_status status = failed ? LW_OK : read_block(line, block);
    if (status != LW_OK) {
        pthread_mutex_lock(&line->lock);
        note_status(line, status);
        pthread_mutex_unlock(&line->lock);
    } else if (block->length > 0) {
        claimed = &line->slots[line->blocks_read++ % line->slot_count];
    }
    pthread_mutex_unlock(&line->reading);
    return claimed;
}

/* Moves bits, in place, `shift` further on. The byte before them is zero. */
static void shift_bits(uint8_t *bytes, int64_t bits, int shift) {
    const int64_t count = lwi_divide_up(bits, 8);
    bytes[count] = 0;
    for (int64_t at = count / LWI_VECTOR_BYTES * LWI_VECTOR_BYTES; at >= 0;
         at -= LWI_VECTOR_BYTES) {
        const lwi_u16s own = (lwi_u16s)lwi_load(bytes + at) >> shift;
        const lwi_u16s carried = (lwi_u16s)lwi_load(bytes + at - 1) << (8 - shift);
        lwi_store(bytes + at, lwi_select(lwi_splat(UINT8_MAX >> shift, 1), (lwi_vector)own,
                                         (lwi_vector)carried));
    }
}

static lw_status write_block(const pipeline *line, const slot *block) {
    const lwi_bzip2_flow *flow = line->job->flow;
    lwi_bzip2_tail *tail = flow->tail;
    block->bytes[-1] = 0;
    shift_bits(block->bytes, block->bits, tail->bits);
    tail->crc = lwi_bzip2_combine_crc(tail->crc, block->crc);
    const int64_t count = lwi_bzip2_join(tail, block->bytes, tail->bits + block->bits);
    return lwi_bzip2_write(line->context, flow->output, block->bytes, count);
}

static void hand_in(pipeline *line, slot *coded, int64_t bits) {
    pthread_mutex_lock(&line->lock);
    coded->bits = bits;
    while (!line->writing && line->failure.status == LW_OK) {
        slot *oldest = &line->slots[line->blocks_written % line->slot_count];
        if (oldest->bits == 0) {
            break;
        }
        line->writing = true;
        pthread_mutex_unlock(&line->lock);
        const lw_status status = write_block(line, oldest);
        pthread_mutex_lock(&line->lock);
        line->writing = false;
        oldest->bits = 0;
        line->blocks_written++;
        note_status(line, status);
    }
    pthread_mutex_unlock(&line->lock);
}

static void work(void *shared, int64_t task, int worker) {
    (void)task;
    pipeline *line = shared;
    uint8_t *scratch = line->workspaces + (size_t)worker * line->workspace_bytes;
    for (;;) {
        lwi_bzip2_block block = {.bytes = scratch + line->scratch_bytes};
        slot *claimed = claim_block(line, &block);
        if (claimed == NULL) {
            return;
        }
        claimed->crc = block.crc;
        hand_in(line, claimed,
                LWI_CPU(lwi_bzip2_code_block)(line->context, &block, scratch, claimed->bytes));
    }
}

static size_t padded(int64_t bytes) {
    return (size_t)lwi_round_up(bytes + LWI_BZIP2_PADDING, LWI_ALIGNMENT);
}

static lw_status take_memory(pipeline *line, int workers, int64_t longest) {
    line->scratch_bytes = padded((int64_t)LWI_CPU(lwi_bzip2_block_scratch)(longest));
    line->workspace_bytes = line->scratch_bytes + padded(longest);
    line->slot_count = workers > 1 ? workers * SLOTS_A_WORKER : 1;
    const size_t slot_bytes = LWI_ALIGNMENT + padded(lwi_bzip2_block_bound(longest));
    const size_t all_workspaces = (size_t)workers * line->workspace_bytes;
    void *memory = NULL;
    LWI_TRY(lwi_host_scratch(line->context, all_workspaces + (size_t)line->slot_count * slot_bytes,
                             &memory));
    line->workspaces = memory;
    for (int64_t i = 0; i < line->slot_count; i++) {
        line->slots[i].bytes =
            line->workspaces + all_workspaces + (size_t)i * slot_bytes + LWI_ALIGNMENT;
    }
    return LW_OK;
}

lw_status LWI_CPU(lwi_bzip2_encode)(lw_context *context, const void *untyped) {
    const lwi_bzip2_encode_job *job = untyped;
    pipeline line = {.context = context,
                     .job = job,
                     .reading = PTHREAD_MUTEX_INITIALIZER,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .slot_freed = PTHREAD_COND_INITIALIZER};
    void *buffer = NULL;
    LWI_TRY(lwi_host_scratch(context, padded(READ_BYTES), &buffer));
    line.buffer = buffer;

    /* The first read shows a small input to be one, which needs no threads and little memory. */
    LWI_TRY(refill_buffer(&line));
    const int64_t left = lwi_bzip2_input_left(job->flow);
    const int64_t most = lwi_bzip2_runs_bound(left < 0 ? LW_MAX_COUNT : line.buffer_end + left);
    const int64_t limit = lwi_bzip2_block_limit(job->level);
    const int workers = (int)lwi_min(lwi_workers(context, most + limit, limit), MOST_WORKERS);
    LWI_TRY(take_memory(&line, workers, lwi_min(most, lwi_bzip2_longest_block(job->level))));
    const lw_status status = lwi_parallel(context, workers, workers, work, &line);
    return status != LW_OK ? status : lwi_raise_failure(&line.failure);
}
