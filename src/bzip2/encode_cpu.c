/* The encoder on the CPU. Workers take turns to read a block, and code it into a ring of slots.
 * Whoever finishes the oldest block writes out all that are ready. So nobody waits for a batch, and
 * reading and writing overlap with coding. */
#include "bzip2/crc.h"
#include "bzip2/encode_block.h"
#include "cpu/pool.h"
#include "cpu/simd.h"

#include <pthread.h>

enum {
    READ_BYTES = 128 << 10,
    INPUT_A_BLOCK_BYTE = 4, /* that a worker can hold; the transform touches as much anyway */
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
    uint8_t *workspaces; /* each worker's scratch, which first holds its input, and its block */
    size_t workspace_bytes;
    size_t scratch_bytes;
    int64_t input_room; /* of the scratch; input beyond it is coded before the next is read */

    pthread_mutex_t reading; /* guards these four, and the job's input */
    uint8_t *ahead;          /* input that has been read and is in no block yet */
    int64_t ahead_count;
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

/* A block on its way in: what is coded, and whole tokens that follow. */
typedef struct intake {
    lwi_bzip2_block block;
    uint8_t *input;
    int64_t input_count;
} intake;

static void code_input(const pipeline *line, intake *own) {
    lwi_bzip2_block *block = &own->block;
    block->crc = lwi_bzip2_crc(line->context->isa, block->crc, own->input, own->input_count);
    block->length +=
        LWI_CPU(lwi_bzip2_code_runs)(own->input, own->input_count, block->bytes + block->length);
    own->input_count = 0;
}

/* Tops up what is ahead, which is at `bytes`. */
static lw_status read_ahead(pipeline *line, uint8_t *bytes) {
    int64_t stored = 0;
    LWI_TRY(lwi_check_cancelled(line->context));
    LWI_TRY(lwi_bzip2_take(line->job->flow, bytes + line->ahead_count,
                           READ_BYTES - line->ahead_count, &stored));
    line->ahead_count += stored;
    line->input_ended = line->ahead_count < READ_BYTES;
    return LW_OK;
}

/* Leaves the intake empty if there is no other block to code. */
static lw_status read_block(pipeline *line, intake *own) {
    const lwi_bzip2_encode_job *job = line->job;
    const int64_t limit = lwi_bzip2_block_limit(job->level);
    int64_t length = 0;
    int64_t consumed = 0;
    LWI_TRY(lwi_check_cancelled(line->context));
    memcpy(own->input, line->ahead, (size_t)line->ahead_count);
    for (;;) {
        const int64_t taken =
            LWI_CPU(lwi_bzip2_measure_runs)(own->input + own->input_count, line->ahead_count,
                                            line->input_ended && job->last, limit, &length);
        own->input_count += taken;
        line->ahead_count -= taken;
        consumed += taken;
        if (length >= limit || line->input_ended) {
            break;
        }
        /* Long runs will outgrow the room, so they are coded while they are in the cache. */
        if (consumed > INPUT_A_BLOCK_BYTE * length ||
            own->input_count + READ_BYTES > line->input_room) {
            const uint8_t *ahead = own->input + own->input_count;
            code_input(line, own);
            memmove(own->input, ahead, (size_t)line->ahead_count);
        }
        LWI_TRY(read_ahead(line, own->input + own->input_count));
    }
    memcpy(line->ahead, own->input + own->input_count, (size_t)line->ahead_count);
    if (length >= limit || job->last) {
        job->flow->consumed += consumed;
    } else {
        own->block.length = 0;
        own->input_count = 0;
    }
    return LW_OK;
}

/* Reads the next block and returns its slot, or NULL when the work is over. */
static slot *claim_block(pipeline *line, intake *own) {
    pthread_mutex_lock(&line->reading);
    pthread_mutex_lock(&line->lock);
    while (line->failure.status == LW_OK &&
           line->blocks_read - line->blocks_written == line->slot_count) {
        pthread_cond_wait(&line->slot_freed, &line->lock);
    }
    const bool failed = line->failure.status != LW_OK;
    pthread_mutex_unlock(&line->lock);

    slot *claimed = NULL;
    const lw_status status = failed ? LW_OK : read_block(line, own);
    if (status != LW_OK) {
        pthread_mutex_lock(&line->lock);
        note_status(line, status);
        pthread_mutex_unlock(&line->lock);
    } else if (own->block.length + own->input_count > 0) {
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
        intake own = {.block = {.bytes = scratch + line->scratch_bytes}, .input = scratch};
        slot *claimed = claim_block(line, &own);
        if (claimed == NULL) {
            return;
        }
        code_input(line, &own);
        claimed->crc = own.block.crc;
        hand_in(line, claimed,
                LWI_CPU(lwi_bzip2_code_block)(line->context, &own.block, scratch, claimed->bytes));
    }
}

static size_t padded(int64_t bytes) {
    return (size_t)lwi_round_up(bytes + LWI_BZIP2_PADDING, LWI_ALIGNMENT);
}

static lw_status take_memory(pipeline *line, int workers, int64_t longest) {
    line->input_room = lwi_max(READ_BYTES, INPUT_A_BLOCK_BYTE * longest);
    line->scratch_bytes =
        padded(lwi_max(line->input_room, (int64_t)LWI_CPU(lwi_bzip2_block_scratch)(longest)));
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
    LWI_TRY(lwi_host_scratch(context, READ_BYTES, &buffer));
    line.ahead = buffer;

    /* The first read shows a small input to be one, which needs no threads and little memory. */
    LWI_TRY(read_ahead(&line, line.ahead));
    const int64_t left = lwi_bzip2_input_left(job->flow);
    const int64_t most = lwi_bzip2_runs_bound(left < 0 ? LW_MAX_COUNT : line.ahead_count + left);
    const int64_t limit = lwi_bzip2_block_limit(job->level);
    const int workers = (int)lwi_min(lwi_workers(context, most + limit, limit), MOST_WORKERS);
    LWI_TRY(take_memory(&line, workers, lwi_min(most, lwi_bzip2_longest_block(job->level))));
    const lw_status status = lwi_parallel(context, workers, workers, work, &line);
    return status != LW_OK ? status : lwi_raise_failure(&line.failure);
}
