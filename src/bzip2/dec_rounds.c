/* A round opens candidates, follows the stream through them, and expands the blocks that it meets.
 */
#include "bzip2/decoder.h"
#include "core/portable.h"

enum { MOST_EXPECTED_RATIO = 16 };

typedef struct bzip2_round {
    lwi_open_job open;
    int next; /* no earlier candidate can still be met */
    lwi_candidate candidates[LWI_MOST_CANDIDATES];
    lwi_expand_job expand;
    uint32_t crcs[LWI_MOST_CANDIDATES];
    lw_bzip2_report reports[LWI_MOST_CANDIDATES]; /* as things stood at each chosen block */
} bzip2_round;

static void count_written(lwi_decoding *now, int64_t count) {
    now->allowance -= count;
    now->decoder->report.output_bytes += count;
}

static lw_status write_held(lwi_decoding *now) {
    lw_bzip2_decoder *decoder = now->decoder;
    const int64_t count = lwi_min(lwi_held_bytes(decoder), now->allowance);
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
    lwi_decoding *now = shared;
    if (task == 0) {
        lwi_keep_failure(&now->chores[task], write_held(now));
    } else if (now->read_ahead > 0) {
        lwi_keep_failure(&now->chores[task],
                         lwi_window_read(&now->decoder->window, now->read_ahead));
    }
}

/* Meanwhile, the last round's output is written and the next one's input read. */
static lw_status open_candidates(lwi_decoding *now, bzip2_round *work) {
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
    const int chores = now->read_ahead > 0 ? 2 : lwi_held_bytes(decoder) > 0;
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

static bool judge(const lwi_decoding *now, const lwi_candidate *block) {
    lw_bzip2_decoder *decoder = now->decoder;
    lwi_window *window = &decoder->window;
    if (block->verdict == LWI_OVERRUN &&
        block->limit - block->start < (int64_t)LWI_MOST_BLOCK_BYTES * 8) {
        lwi_window_pass_marks(window, block->limit);
        if (now->last && !lwi_window_can_grow(window)) {
            lwi_end_input(decoder);
        }
    } else if (block->verdict != LWI_SOUND ||
               block->length > decoder->level * LWI_BZIP2_LEVEL_BYTES) {
        lwi_set_fault(decoder, LW_BZIP2_DAMAGED, "is damaged: a block breaks the format");
    } else if (block->size > decoder->options.max_size - decoder->expanded) {
        lwi_set_fault(decoder, LW_BZIP2_TOO_LARGE, "holds more than max_size allows");
    } else {
        return true;
    }
    return false;
}

/* Follows the stream over as many blocks as may be expanded at once. */
static lw_status choose_blocks(const lwi_decoding *now, bzip2_round *work) {
    lw_bzip2_decoder *decoder = now->decoder;
    lwi_expand_job *job = &work->expand;
    job->count = 0;
    job->offsets[0] = 0;
    while (lwi_reach_block(decoder)) {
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
static lw_status reserve_output(const lwi_decoding *now, int64_t count) {
    const lw_bzip2_decoder *decoder = now->decoder;
    const lwi_window *window = &decoder->window;
    if (count <= now->output->capacity - now->output->count) {
        return LW_OK;
    }
    const int64_t ratio = decoder->expanded / (window->position / 8) + 2;
    const int64_t unread = lwi_decoder_runs(decoder) && !decoder->options.one_stream
                               ? lwi_window_bits(window) / 8 + window->rest.count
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
            lwi_set_fault(decoder, LW_BZIP2_DAMAGED, "is damaged: a block has the wrong CRC");
            decoder->fault_position = block->start;
            decoder->finished = false;
            return job->offsets[i];
        }
    }
    return job->offsets[job->count];
}

/* Nothing is held. Blocks go straight to an output that collects in memory, if it may have all. */
static lw_status expand_chosen(lwi_decoding *now, bzip2_round *work) {
    lw_bzip2_decoder *decoder = now->decoder;
    lw_bzip2_output *output = now->output;
    lwi_expand_job *job = &work->expand;
    const int64_t total = job->offsets[job->count];
    const bool direct = output->write == NULL && total <= now->allowance;
    LWI_TRY(direct ? reserve_output(now, total) : reserve_held(decoder, total));
    job->candidates = work->candidates;
    job->texts = work->open.texts;
    job->output = direct ? output->bytes + output->count : decoder->held->memory;
    job->crcs = work->crcs;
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

static bool goes_on(const lwi_decoding *now) {
    return lwi_decoder_runs(now->decoder) && lwi_held_bytes(now->decoder) <= now->allowance;
}

typedef struct round_job {
    lwi_decoding *now;
    bzip2_round *work;
} round_job;

/* If the allowance stops a round, the next call opens the rest of it again. */
static lw_status run_round(lw_context *context, const void *untyped) {
    (void)context;
    const round_job *job = untyped;
    lwi_decoding *now = job->now;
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

/* A block that holds false marks and comes in pieces would be opened again at each of them. So once
 * it has been opened in vain, a scout follows it to its end. */
static lw_status send_scout(lw_bzip2_decoder *decoder) {
    if (decoder->scout == NULL) {
        void *memory = NULL;
        LWI_TRY(lwi_host_allocate(decoder->context, sizeof *decoder->scout, &memory));
        decoder->scout = memory;
    }
    lwi_start_scout(decoder->scout, decoder->window.position);
    return LW_OK;
}

static bool awaits_end(const lwi_decoding *now) {
    const lwi_window *window = &now->decoder->window;
    lwi_block_scout *scout = now->decoder->scout;
    return !now->last && scout != NULL && scout->start == window->position &&
           lwi_window_bits(window) < (int64_t)LWI_MOST_BLOCK_BYTES * 8 &&
           lwi_block_overruns(&window->span, lwi_window_limit(window), scout);
}

lw_status lwi_decode_rounds(lwi_decoding *now) {
    lw_bzip2_decoder *decoder = now->decoder;
    lw_context *context = decoder->context;
    lwi_window *window = &decoder->window;
    bzip2_round work;
    while (goes_on(now)) {
        if (lwi_reach_block(decoder)) {
            LWI_TRY(lwi_window_candidates(context, window, now->last, decoder->round_size,
                                          work.candidates, &work.open.count));
            if (work.open.count == 0) {
                break;
            }
            if (awaits_end(now)) {
                lwi_window_pass_marks(window, lwi_window_limit(window));
                continue;
            }
            const int64_t start = window->position;
            const round_job job = {now, &work};
            LWI_TRY(lwi_run(context, LWI_PORTABLE(run_round), &job, NULL, 0));
            if (!now->last && window->position == start && lwi_decoder_runs(decoder)) {
                LWI_TRY(send_scout(decoder));
            }
        } else if (lwi_decoder_runs(decoder) && lwi_window_can_grow(window)) {
            LWI_TRY(lwi_check_cancelled(context));
            LWI_TRY(lwi_window_grow(context, window));
        } else if (lwi_decoder_runs(decoder) && now->last) {
            lwi_end_input(decoder);
        } else {
            break;
        }
    }
    return write_held(now);
}
