/* The encoder's entry points: a stream's two ends, and input that waits for more. */
#include "bzip2/encode.h"

#include "core/check.h"
#include "core/refusals.h"

#include <string.h>

/* How much input is worth starting a device for, when it comes in pieces. */
enum { BLOCKS_A_THREAD = 4, MOST_BATCH_BYTES = 128 << 20, LEAST_PIECE = 64 << 10 };

/* Growing a large array is slow, and pages that are never touched cost nothing. So beyond the first
 * size, memory is taken ahead of need, but no more than the second for output. */
enum { GROWN_BYTES = 1 << 20, MOST_OUTPUT_AHEAD = 256 << 20 };

typedef enum stage { NEW, OPEN, ENDED, FAILED } stage;

struct lw_bzip2_encoder {
    lw_context *context;
    int level;
    stage stage;
    lwi_bzip2_tail tail;
    lw_bzip2_output waiting; /* input that no block has taken yet */
    int64_t batch_bytes;     /* how much may wait */
};

lw_status lwi_bzip2_take(lwi_bzip2_flow *flow, uint8_t *bytes, int64_t room, int64_t *stored) {
    int64_t first = 0;
    LWI_TRY(lwi_bzip2_read(&flow->inputs[0], bytes, room, &first));
    LWI_TRY(lwi_bzip2_read(&flow->inputs[1], bytes + first, room - first, stored));
    *stored += first;
    return LW_OK;
}

int64_t lwi_bzip2_input_left(const lwi_bzip2_flow *flow) {
    return flow->inputs[1].read != NULL ? -1 : flow->inputs[0].count + flow->inputs[1].count;
}

int64_t lwi_bzip2_join(lwi_bzip2_tail *tail, uint8_t *bytes, int64_t end) {
    bytes[0] |= tail->byte;
    tail->bits = (int)(end % 8);
    tail->byte = tail->bits != 0 ? bytes[end / 8] : 0;
    return end / 8;
}

static lw_status begin_stream(lw_bzip2_encoder *encoder, lw_bzip2_output *output) {
    const uint8_t header[LWI_BZIP2_HEADER_BYTES] = {'B', 'Z', 'h', (uint8_t)('0' + encoder->level)};
    encoder->stage = OPEN;
    return lwi_bzip2_write(encoder->context, output, header, sizeof header);
}

static lw_status end_stream(lw_bzip2_encoder *encoder, lw_bzip2_output *output) {
    enum { BITS = LWI_BZIP2_MARK_BITS + LWI_BZIP2_CRC_BITS };
    const lwi_bzip2_tail *tail = &encoder->tail;
    uint8_t bytes[BITS / 8 + 1] = {tail->byte};
    for (int bit = 0; bit < BITS; bit++) {
        const uint64_t value = bit < LWI_BZIP2_MARK_BITS
                                   ? LWI_BZIP2_END_MARK >> (LWI_BZIP2_MARK_BITS - 1 - bit)
                                   : tail->crc >> (BITS - 1 - bit);
        const int place = tail->bits + bit;
        bytes[place / 8] |= (uint8_t)((value & 1) << (7 - place % 8));
    }
    encoder->stage = ENDED;
    return lwi_bzip2_write(encoder->context, output, bytes, lwi_divide_up(tail->bits + BITS, 8));
}

/* Codes what waits and then `input`, and says how many bytes of the two went into blocks. */
static lw_status write_blocks(lw_bzip2_encoder *encoder, lw_bzip2_input input, bool last,
                              lw_bzip2_output *output, int64_t *consumed) {
    if (encoder->stage == NEW) {
        LWI_TRY(begin_stream(encoder, output));
    }
    const lw_bzip2_input waiting = {.bytes = encoder->waiting.bytes,
                                    .count = encoder->waiting.count};
    lwi_bzip2_flow flow = {{waiting, input}, output, &encoder->tail, 0};
    const lwi_bzip2_encode_job job = {encoder->level, last, &flow};
    LWI_TRY(lwi_run(encoder->context, LWI_BACKENDS(lwi_bzip2_encode), &job, NULL, 0));
    *consumed = flow.consumed;
    return LW_OK;
}

/* Writes the whole blocks of what waits and of the input's memory, and drops their bytes. */
static lw_status write_batch(lw_bzip2_encoder *encoder, lw_bzip2_input *input,
                             lw_bzip2_output *output) {
    lw_bzip2_output *waiting = &encoder->waiting;
    const lw_bzip2_input memory = {.bytes = input->bytes, .count = input->count};
    int64_t consumed = 0;
    LWI_TRY(write_blocks(encoder, memory, false, output, &consumed));
    if (consumed > waiting->count) {
        input->bytes = (const uint8_t *)input->bytes + (consumed - waiting->count);
        input->count -= consumed - waiting->count;
        waiting->count = 0;
    } else if (consumed > 0) {
        waiting->count -= consumed;
        memmove(waiting->bytes, waiting->bytes + consumed, (size_t)waiting->count);
    }
    /* Long runs can make one block of more than a batch. */
    encoder->batch_bytes = lwi_max(encoder->batch_bytes, 2 * (waiting->count + input->count));
    return LW_OK;
}

static lw_status take_piece(lw_bzip2_encoder *encoder, lw_bzip2_input input,
                            lw_bzip2_output *output) {
    lw_bzip2_output *waiting = &encoder->waiting;
    while (input.count > 0 || input.read != NULL) {
        LWI_TRY(lwi_check_cancelled(encoder->context));
        if (waiting->count + input.count >= encoder->batch_bytes) {
            LWI_TRY(write_batch(encoder, &input, output));
        }
        const int64_t room =
            lwi_min(lwi_max(input.count, LEAST_PIECE), encoder->batch_bytes - waiting->count);
        int64_t stored = 0;
        const int64_t ahead =
            waiting->count + room > GROWN_BYTES ? encoder->batch_bytes - waiting->count : room;
        LWI_TRY(lwi_bzip2_reserve(encoder->context, waiting, ahead));
        LWI_TRY(lwi_bzip2_read(&input, waiting->bytes + waiting->count, room, &stored));
        waiting->count += stored;
    }
    return LW_OK;
}

static lw_status take_last_piece(lw_bzip2_encoder *encoder, lw_bzip2_input input,
                                 lw_bzip2_output *output) {
    const int64_t known = encoder->waiting.count + input.count;
    if (output->write == NULL && output->capacity == 0 && known > GROWN_BYTES) {
        const int64_t ahead = lwi_min(lwi_bzip2_block_bound(known), MOST_OUTPUT_AHEAD);
        LWI_TRY(lwi_bzip2_reserve(encoder->context, output, ahead));
    }
    int64_t consumed = 0;
    LWI_TRY(write_blocks(encoder, input, true, output, &consumed));
    lw_bzip2_output_free(encoder->context, &encoder->waiting);
    return end_stream(encoder, output);
}

lw_status lw_bzip2_encode(lw_bzip2_encoder *encoder, const lw_bzip2_input *input, bool last,
                          lw_bzip2_output *output) {
    LWI_TRY(lwi_check_pointer("encoder", encoder));
    LWI_TRY(lwi_bzip2_check_ends(input, output));
    if (encoder->stage == ENDED || encoder->stage == FAILED) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "encoder: %s",
                        encoder->stage == ENDED ? "its stream has ended"
                                                : "an earlier call failed");
    }
    LWI_TRY(lwi_check_may_wait(encoder->context));
    const lw_status status =
        last ? take_last_piece(encoder, *input, output) : take_piece(encoder, *input, output);
    if (status != LW_OK) {
        encoder->stage = FAILED;
    }
    return status;
}

static lw_status start_encoder(lw_context *context, const lw_bzip2_options *given,
                               lw_bzip2_encoder *encoder) {
    lw_bzip2_options options;
    LWI_TRY(lwi_check_pointer("context", context));
    LWI_TRY(lwi_bzip2_take_options(&options, given));
    const int64_t for_threads =
        (int64_t)context->threads * BLOCKS_A_THREAD * options.level * LWI_BZIP2_LEVEL_BYTES;
    *encoder = (lw_bzip2_encoder){.context = context,
                                  .level = options.level,
                                  .batch_bytes = context->gpu != NULL
                                                     ? MOST_BATCH_BYTES
                                                     : lwi_min(for_threads, MOST_BATCH_BYTES)};
    return LW_OK;
}

lw_status lw_bzip2_encoder_create(lw_context *context, const lw_bzip2_options *options,
                                  lw_bzip2_encoder **encoder) {
    LWI_TRY(lwi_check_pointer("encoder", encoder));
    *encoder = NULL;
    lw_bzip2_encoder started;
    LWI_TRY(start_encoder(context, options, &started));
    void *memory = NULL;
    LWI_TRY(lwi_host_allocate(context, sizeof started, &memory));
    *encoder = memory;
    **encoder = started;
    return LW_OK;
}

void lw_bzip2_encoder_destroy(lw_bzip2_encoder *encoder) {
    if (encoder != NULL) {
        lw_bzip2_output_free(encoder->context, &encoder->waiting);
        lwi_host_free(encoder->context, encoder);
    }
}

lw_status lw_bzip2_compress(lw_context *context, const lw_bzip2_input *input,
                            lw_bzip2_output *output, const lw_bzip2_options *options) {
    lw_bzip2_encoder encoder;
    LWI_TRY(start_encoder(context, options, &encoder));
    return lw_bzip2_encode(&encoder, input, true, output);
}
