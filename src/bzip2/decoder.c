/* Following streams through the input, a round of candidate blocks at a time (see dec_block.h).
 *
 * Faults are found in the order of the input, and reported once all before them is written, so
 * neither the device nor the size of a round changes the outcome. */
#include "bzip2/dec_window.h"
#include "core/check.h"
#include "core/portable.h"

#include <inttypes.h>

enum {
    CANDIDATES_PER_THREAD = 4,
    /* A larger round gets no more host memory, and serves small blocks. */
    MOST_FULL_CANDIDATES = 128,
    INPUT_PER_CANDIDATE = 1 << 20,
    OUTPUT_PER_CANDIDATE = 2 << 20,
    MOST_EXPECTED_RATIO = 16
};

struct lw_bzip2_decoder {
    lw_context *context;
    lw_bzip2_options options;
    int round_size;
    int64_t most_at_once; /* of output, unless one block alone is more */
    lw_bzip2_report report;
    const char *cause; /* of the fault */
    int64_t fault_position;
    bool finished; /* no stream follows */
    bool failed;
    int level; /* 0 between streams */
    uint32_t stream_crc;
    int64_t expanded;
    /* Output that is checked, and waits to be written. */
    lwi_block *held;
    int64_t held_begin;
    int64_t held_end;
    lwi_block stores[2]; /* unless the context's scratch serves */
    lwi_window window;
};

typedef struct call {
    lw_bzip2_decoder *decoder;
    bool last;
    int64_t allowance; /* of output */
    lw_bzip2_output *output;
    int64_t read_ahead;
    lwi_failure chores[2];
} call;

typedef struct bzip2_round {
    lwi_open_job open;
    int next; /* no earlier candidate can still be met */
    lwi_candidate candidates[LWI_MOST_CANDIDATES];
    lwi_expand_job expand;
    lw_bzip2_report reports[LWI_MOST_CANDIDATES]; /* as things stood at each chosen block */
} bzip2_round;

static void set_fault(lw_bzip2_decoder *decoder, lw_bzip2_fault fault, const char *cause) {
    decoder->report.fault = fault;
    decoder->cause = cause;
    decoder->fault_position = decoder->window.position;
}

static bool is_running(const lw_bzip2_decoder *decoder) {
    return !decoder->finished && decoder->report.fault == LW_BZIP2_NO_FAULT;
}

static int64_t held_bytes(const lw_bzip2_decoder *decoder) {
    return decoder->held_end - decoder->held_begin;
}

static int64_t bits_left(const lwi_window *window) {
    return window->span.end * 8 - window->position;
}

/* Whether the next `count` bits are `wanted`, as far as they have come. */
static bool may_be(const lwi_window *window, uint64_t wanted, int count) {
    const uint64_t bits = lwi_peek_bits(&window->span, window->position) >> (64 - count);
    return (bits ^ wanted) >> (count - lwi_min(count, bits_left(window))) == 0;
}

static bool begin_stream(lw_bzip2_decoder *decoder) {
    enum { HEADER_BITS = LWI_BZIP2_HEADER_BYTES * 8 };
    lwi_window *window = &decoder->window;
    const bool whole = bits_left(window) >= HEADER_BITS;
    const int level = (uint8_t)(lwi_peek_bits(&window->span, window->position) >> 32) - '0';
    if (may_be(window, LWI_BZIP2_SIGNATURE, HEADER_BITS - 8) &&
        (!whole || (level >= 1 && level <= LWI_BZIP2_MAX_LEVEL))) {
        decoder->level = whole ? level : 0;
        decoder->stream_crc = 0;
        window->position += whole ? HEADER_BITS : 0;
        return whole;
    }
    if (decoder->report.streams == 0) {
        set_fault(decoder, LW_BZIP2_NOT_BZIP2, "is not bzip2 data");
    } else {
        decoder->report.trailing_garbage = true;
        decoder->finished = true;
    }
    return false;
}

static bool end_stream(lw_bzip2_decoder *decoder) {
    enum { TRAILER_BITS = LWI_BZIP2_MARK_BITS + LWI_BZIP2_CRC_BITS };
    lwi_window *window = &decoder->window;
    if (bits_left(window) < TRAILER_BITS) {
        return false;
    }
    const uint64_t bits = lwi_peek_bits(&window->span, window->position + LWI_BZIP2_MARK_BITS);
    if (bits >> LWI_BZIP2_CRC_BITS != decoder->stream_crc) {
        set_fault(decoder, LW_BZIP2_DAMAGED, "is damaged: a stream has the wrong CRC");
        return false;
    }
    window->position = lwi_round_up(window->position + TRAILER_BITS, 8);
    decoder->level = 0;
    decoder->report.streams++;
    decoder->report.input_bytes = window->position / 8;
    decoder->finished = decoder->options.one_stream;
    return true;
}

/* Passes the ends and beginnings of streams. Returns true at a block, and false if the decoder has
 * stopped running or the window is too short to tell. */
static bool reach_block(lw_bzip2_decoder *decoder) {
    const lwi_window *window = &decoder->window;
    for (bool moved = true; moved && is_running(decoder);) {
        if (decoder->level == 0) {
            moved = begin_stream(decoder);
        } else if (may_be(window, LWI_BZIP2_BLOCK_MARK, LWI_BZIP2_MARK_BITS)) {
            return bits_left(window) >= LWI_BZIP2_MARK_BITS;
        } else if (may_be(window, LWI_BZIP2_END_MARK, LWI_BZIP2_MARK_BITS)) {
            moved = end_stream(decoder);
        } else {
            set_fault(decoder, LW_BZIP2_DAMAGED, "is damaged: a block is missing");
        }
    }
    return false;
}

static void run_out_of_input(const call *now) {
    lw_bzip2_decoder *decoder = now->decoder;
    if (!now->last) {
        return;
    }
    if (decoder->level == 0 && decoder->report.streams > 0 && bits_left(&decoder->window) == 0) {
        decoder->finished = true;
    } else {
        set_fault(decoder, LW_BZIP2_TRUNCATED, "ends before its stream does");
        decoder->fault_position = decoder->window.span.end * 8;
    }
}

static void count_written(call *now, int64_t count) {
    now->allowance -= count;
    now->decoder->report.output_bytes += count;
}

static lw_status write_held(call *now) {
    lw_bzip2_decoder *decoder = now->decoder;
    const int64_t count = lwi_min(held_bytes(decoder), now->allowance);
    if (count > 0) {
        const uint8_t *bytes = (const uint8_t *)decoder->held->memory + decoder->held_begin;
        LWI_TRY(lwi_bzip2_write(decoder->context, now->output, bytes, count));
        decoder->held_begin += count;
        count_written(now, count);
    }
    return LW_OK;
}

static void do_chore(void *shared, int64_t task, int worker) {
    (void)worker;
    call *now = shared;
    if (task == 0) {
        lwi_keep_failure(&now->chores[task], write_held(now));
    } else if (now->read_ahead > 0) {
        lwi_keep_failure(&now->chores[task],
                         lwi_window_read(&now->decoder->window, now->read_ahead));
    }
}

/* Meanwhile, the last round's output is written and the next one's input read. */
static lw_status open_candidates(call *now, bzip2_round *work) {
    lw_bzip2_decoder *decoder = now->decoder;
    lwi_window *window = &decoder->window;
    const int64_t round_end = work->candidates[work->open.count - 1].limit / 8;
    const int64_t round_bytes = lwi_min(round_end - window->position / 8, window->reach);
    now->read_ahead = window->rest.read != NULL ? round_end + round_bytes - window->span.end : 0;
    if (now->read_ahead > 0) {
        LWI_TRY(lwi_window_make_room(decoder->context, window, now->read_ahead));
    }
    if (now->output->write == NULL) {
        LWI_TRY(write_held(now));
    }
    void *texts = NULL;
    LWI_TRY(
        lwi_device_scratch(decoder->context, (size_t)work->open.count * LWI_TEXT_PITCH, &texts));
    const int chores = now->read_ahead > 0 ? 2 : held_bytes(decoder) > 0;
    work->open = (lwi_open_job){
        window->span, work->candidates, work->open.count, texts, chores, do_chore, now};
    LWI_TRY(lwi_run(decoder->context, LWI_BACKENDS(lwi_bzip2_open), &work->open, NULL, 0));
    LWI_TRY(lwi_raise_failure(&now->chores[0]));
    return lwi_raise_failure(&now->chores[1]);
}

/* Sets *block to the candidate at the position, or to NULL if it is not in this round. A block that
 * holds a false mark is opened again, without that limit. */
static lw_status meet_candidate(lw_bzip2_decoder *decoder, bzip2_round *work,
                                lwi_candidate **block) {
    const lwi_window *window = &decoder->window;
    while (work->next < work->open.count && work->candidates[work->next].start < window->position) {
        work->next++;
    }
    lwi_candidate *met = work->candidates + work->next;
    *block = work->next < work->open.count && met->start == window->position ? met : NULL;
    if (*block == NULL || met->verdict != LWI_OVERRUN || met->limit == lwi_window_limit(window)) {
        return LW_OK;
    }
    met->limit = lwi_window_limit(window);
    const lwi_open_job again = {.input = window->span,
                                .candidates = met,
                                .count = 1,
                                .texts = work->open.texts + (int64_t)work->next * LWI_TEXT_PITCH};
    return lwi_run(decoder->context, LWI_BACKENDS(lwi_bzip2_open), &again, NULL, 0);
}

static bool judge(const call *now, const lwi_candidate *block) {
    lw_bzip2_decoder *decoder = now->decoder;
    lwi_window *window = &decoder->window;
    if (block->verdict == LWI_OVERRUN &&
        block->limit - block->start < (int64_t)LWI_MOST_BLOCK_BYTES * 8) {
        lwi_window_pass_marks(window, block->limit);
        if (!lwi_window_can_grow(window)) {
            run_out_of_input(now);
        }
    } else if (block->verdict != LWI_SOUND ||
               block->length > decoder->level * LWI_BZIP2_LEVEL_BYTES) {
        set_fault(decoder, LW_BZIP2_DAMAGED, "is damaged: a block breaks the format");
    } else if (block->size > decoder->options.max_size - decoder->expanded) {
        set_fault(decoder, LW_BZIP2_TOO_LARGE, "holds more than max_size allows");
    } else {
        return true;
    }
    return false;
}

/* Follows the stream over as many blocks as may be expanded at once. */
static lw_status choose_blocks(const call *now, bzip2_round *work) {
    lw_bzip2_decoder *decoder = now->decoder;
    lwi_expand_job *job = &work->expand;
    job->count = 0;
    job->offsets[0] = 0;
    while (reach_block(decoder)) {
        lwi_candidate *block = NULL;
        LWI_TRY(meet_candidate(decoder, work, &block));
        if (block == NULL || !judge(now, block)) {
            break;
        }
        const int64_t total = job->offsets[job->count] + block->size;
        if (job->count > 0 && total > decoder->most_at_once) {
            break;
        }
        work->reports[job->count] = decoder->report;
        job->chosen[job->count++] = work->next;
        job->offsets[job->count] = total;
        decoder->expanded += block->size;
        decoder->stream_crc = lwi_bzip2_combine_crc(decoder->stream_crc, block->crc);
        decoder->window.position = block->end;
    }
    return LW_OK;
}

/* Growing an output copies it, so it gets room for what the input at hand is likely to hold. */
static lw_status reserve_output(const call *now, int64_t count) {
    const lw_bzip2_decoder *decoder = now->decoder;
    const lwi_window *window = &decoder->window;
    if (count <= now->output->capacity - now->output->count) {
        return LW_OK;
    }
    const int64_t ratio = decoder->expanded / (window->position / 8) + 2;
    const int64_t unread = is_running(decoder) && !decoder->options.one_stream
                               ? bits_left(window) / 8 + window->rest.count
                               : 0;
    const int64_t likely = lwi_min(unread * lwi_min(ratio, MOST_EXPECTED_RATIO),
                                   decoder->options.max_size - decoder->expanded);
    return lwi_bzip2_reserve(decoder->context, now->output,
                             lwi_min(now->allowance, count + likely));
}

static lw_status reserve_held(lw_bzip2_decoder *decoder, int64_t count) {
    lwi_block *held = decoder->held;
    if ((size_t)count > held->bytes) {
        const size_t roomy = (size_t)(count + count / 2);
        lwi_host_free(decoder->context, held->memory);
        *held = (lwi_block){0};
        LWI_TRY(lwi_host_allocate(decoder->context, roomy, &held->memory));
        held->bytes = roomy;
    }
    return LW_OK;
}

/* Returns the bytes before the first block whose CRC is wrong, and goes back to that block. */
static int64_t check_crcs(lw_bzip2_decoder *decoder, const bzip2_round *work) {
    const lwi_expand_job *job = &work->expand;
    for (int i = 0; i < job->count; i++) {
        const lwi_candidate *block = &work->candidates[job->chosen[i]];
        if (job->crcs[i] != block->crc) {
            decoder->report = work->reports[i];
            set_fault(decoder, LW_BZIP2_DAMAGED, "is damaged: a block has the wrong CRC");
            decoder->fault_position = block->start;
            decoder->finished = false;
            return job->offsets[i];
        }
    }
    return job->offsets[job->count];
}

/* Nothing is held. Blocks go straight to an output that collects in memory, if it may have all. */
static lw_status expand_chosen(call *now, bzip2_round *work) {
    lw_bzip2_decoder *decoder = now->decoder;
    lw_bzip2_output *output = now->output;
    lwi_expand_job *job = &work->expand;
    const int64_t total = job->offsets[job->count];
    const bool direct = output->write == NULL && total <= now->allowance;
    LWI_TRY(direct ? reserve_output(now, total) : reserve_held(decoder, total));
    uint32_t crcs[LWI_MOST_CANDIDATES];
    job->candidates = work->candidates;
    job->texts = work->open.texts;
    job->output = direct ? output->bytes + output->count : decoder->held->memory;
    job->crcs = crcs;
    LWI_TRY(lwi_run(decoder->context, LWI_BACKENDS(lwi_bzip2_expand), job, NULL, 0));
    const int64_t sound = check_crcs(decoder, work);
    if (direct) {
        output->count += sound;
        count_written(now, sound);
    } else {
        decoder->held_begin = 0;
        decoder->held_end = sound;
    }
    return LW_OK;
}

static bool goes_on(const call *now) {
    return is_running(now->decoder) && held_bytes(now->decoder) <= now->allowance;
}

typedef struct round_job {
    call *now;
    bzip2_round *work;
} round_job;

/* If the allowance stops a round, the next call opens the rest of it again. */
static lw_status run_round(lw_context *context, const void *untyped) {
    (void)context;
    const round_job *job = untyped;
    call *now = job->now;
    bzip2_round *work = job->work;
    work->next = 0;
    LWI_TRY(open_candidates(now, work));
    do {
        LWI_TRY(write_held(now));
        LWI_TRY(choose_blocks(now, work));
        if (work->expand.count == 0) {
            break;
        }
        LWI_TRY(expand_chosen(now, work));
    } while (goes_on(now) &&
             work->candidates[work->open.count - 1].start >= now->decoder->window.position);
    return LW_OK;
}

static lw_status decode_what_has_come(call *now) {
    lw_bzip2_decoder *decoder = now->decoder;
    lw_context *context = decoder->context;
    lwi_window *window = &decoder->window;
    bzip2_round work;
    while (goes_on(now)) {
        if (reach_block(decoder)) {
            LWI_TRY(lwi_window_candidates(context, window, now->last, decoder->round_size,
                                          work.candidates, &work.open.count));
            if (work.open.count == 0) {
                break;
            }
            const round_job job = {now, &work};
            LWI_TRY(lwi_run(context, LWI_PORTABLE(run_round), &job, NULL, 0));
        } else if (is_running(decoder) && lwi_window_can_grow(window)) {
            LWI_TRY(lwi_check_cancelled(context));
            LWI_TRY(lwi_window_grow(context, window));
        } else if (is_running(decoder)) {
            run_out_of_input(now);
            break;
        }
    }
    return write_held(now);
}

static lw_status decode(call *now, const lw_bzip2_input *input, bool keep,
                        lw_bzip2_report *report) {
    lw_bzip2_decoder *decoder = now->decoder;
    lwi_window_open(&decoder->window, input);
    lw_status status = lwi_check_cancelled(decoder->context);
    status = status == LW_OK ? decode_what_has_come(now) : status;
    status = status == LW_OK && keep ? lwi_window_keep(decoder->context, &decoder->window) : status;
    lw_bzip2_report told = decoder->report;
    if (status != LW_OK || held_bytes(decoder) > 0) {
        told.fault = LW_BZIP2_NO_FAULT;
    } else if (told.fault != LW_BZIP2_NO_FAULT) {
        status = LWI_FAIL(LW_ERROR_DATA, "input: %s (at byte %" PRId64 ")", decoder->cause,
                          decoder->fault_position / 8);
    } else {
        told.ended = decoder->finished;
        told.needs_input = !decoder->finished;
    }
    decoder->failed = status != LW_OK;
    if (report != NULL) {
        *report = told;
    }
    return status;
}

static lw_status start_decoder(lw_context *context, const lw_bzip2_options *options,
                               lw_bzip2_decoder *decoder) {
    const int64_t for_threads = context->threads > 1 ? CANDIDATES_PER_THREAD * context->threads : 1;
    const int64_t round_size =
        context->gpu != NULL ? LWI_MOST_CANDIDATES : lwi_min(for_threads, MOST_FULL_CANDIDATES);
    const int64_t full = lwi_min(round_size, MOST_FULL_CANDIDATES);
    *decoder =
        (lw_bzip2_decoder){.context = context,
                           .round_size = (int)round_size,
                           .most_at_once = full * OUTPUT_PER_CANDIDATE,
                           .held = &decoder->stores[0],
                           .window = {.store = &decoder->stores[1],
                                      .reach = full * INPUT_PER_CANDIDATE + LWI_MOST_BLOCK_BYTES}};
    return lwi_bzip2_take_options(&decoder->options, options);
}

static lw_status check_call(const lw_context *context, const lw_bzip2_input *input,
                            const lw_bzip2_output *output) {
    if (context->gpu != NULL && lwi_gpu.capturing(context)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "context: a graph cannot capture bzip2");
    }
    return lwi_bzip2_check_ends(input, output);
}

lw_status lw_bzip2_decompress(lw_context *context, const lw_bzip2_input *input,
                              lw_bzip2_output *output, const lw_bzip2_options *options,
                              lw_bzip2_report *report) {
    if (report != NULL) {
        *report = (lw_bzip2_report){0};
    }
    LWI_TRY(lwi_check_pointer("context", context));
    LWI_TRY(check_call(context, input, output));
    lw_bzip2_decoder decoder;
    LWI_TRY(start_decoder(context, options, &decoder));
    lwi_scratch *scratch = &context->host_scratch;
    const int scratch_used = scratch->used;
    lw_status status = lwi_next_slot(scratch, &decoder.held);
    status = status == LW_OK ? lwi_next_slot(scratch, &decoder.window.store) : status;
    call now = {.decoder = &decoder, .last = true, .allowance = INT64_MAX, .output = output};
    status = status == LW_OK ? decode(&now, input, false, report) : status;
    scratch->used = scratch_used;
    return status;
}

lw_status lw_bzip2_decoder_create(lw_context *context, const lw_bzip2_options *options,
                                  lw_bzip2_decoder **decoder) {
    LWI_TRY(lwi_check_pointer("decoder", decoder));
    *decoder = NULL;
    LWI_TRY(lwi_check_pointer("context", context));
    void *memory = NULL;
    LWI_TRY(lwi_host_allocate(context, sizeof **decoder, &memory));
    const lw_status status = start_decoder(context, options, memory);
    if (status != LW_OK) {
        lwi_host_free(context, memory);
        return status;
    }
    *decoder = memory;
    return LW_OK;
}

void lw_bzip2_decoder_destroy(lw_bzip2_decoder *decoder) {
    if (decoder != NULL) {
        lwi_host_free(decoder->context, decoder->stores[0].memory);
        lwi_host_free(decoder->context, decoder->stores[1].memory);
        lwi_host_free(decoder->context, decoder);
    }
}

lw_status lw_bzip2_decode(lw_bzip2_decoder *decoder, const lw_bzip2_input *input, bool last,
                          int64_t max_length, lw_bzip2_output *output, lw_bzip2_report *report) {
    if (report != NULL) {
        *report = decoder != NULL ? decoder->report : (lw_bzip2_report){0};
    }
    LWI_TRY(lwi_check_pointer("decoder", decoder));
    LWI_TRY(check_call(decoder->context, input, output));
    LWI_TRY(lwi_check_range("max_length", max_length, 0, INT64_MAX));
    if (decoder->failed) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "decoder: has failed, and can only be destroyed");
    }
    call now = {.decoder = decoder, .last = last, .allowance = max_length, .output = output};
    return decode(&now, input, true, report);
}

const void *lw_bzip2_decoder_unused(const lw_bzip2_decoder *decoder, int64_t *count) {
    const bool ended = decoder != NULL && decoder->finished && !decoder->failed;
    const int64_t unused = ended ? bits_left(&decoder->window) / 8 : 0;
    if (count != NULL) {
        *count = unused;
    }
    if (unused == 0) {
        return "";
    }
    const lwi_span *span = &decoder->window.span;
    return span->bytes + (span->end - unused - span->begin);
}
