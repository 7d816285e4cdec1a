#include "bzip2/decoder.h"

#include "core/check.h"
#include "core/refusals.h"

#include <inttypes.h>

enum {
    CANDIDATES_PER_THREAD = 4,
    /* A larger round gets no more host memory, and serves small blocks. */
    MOST_FULL_CANDIDATES = 128,
    INPUT_PER_CANDIDATE = 1 << 20,
    OUTPUT_PER_CANDIDATE = 2 << 20
};

static lw_status decode(lwi_decoding *now, const lw_bzip2_input *input, bool keep,
                        lw_bzip2_report *report) {
    lw_bzip2_decoder *decoder = now->decoder;
    lwi_window_open(&decoder->window, input);
    lw_status status = lwi_check_cancelled(decoder->context);
    status = status == LW_OK ? lwi_decode_rounds(now) : status;
    status = status == LW_OK && keep ? lwi_window_keep(decoder->context, &decoder->window) : status;
    lw_bzip2_report told = decoder->report;
    if (status != LW_OK || lwi_held_bytes(decoder) > 0) {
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
    LWI_TRY(lwi_check_may_wait(context));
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
    lwi_decoding now = {
        .decoder = &decoder, .last = true, .allowance = INT64_MAX, .output = output};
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
        lwi_host_free(decoder->context, decoder->scout);
        lwi_host_free(decoder->context, decoder);
    }
}

lw_status lw_bzip2_decode(lw_bzip2_decoder *decoder, const lw_bzip2_input *input, bool last,
                          int64_t max_length, lw_bzip2_output *output, lw_bzip2_report *report) {
    if (report != NULL) {
        *report = (lw_bzip2_report){0};
    }
    LWI_TRY(lwi_check_pointer("decoder", decoder));
    if (report != NULL) {
        *report = decoder->report;
    }
    LWI_TRY(check_call(decoder->context, input, output));
    LWI_TRY(lwi_check_range("max_length", max_length, 0, INT64_MAX));
    if (decoder->failed) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "decoder: has failed, and can only be destroyed");
    }
    lwi_decoding now = {
        .decoder = decoder, .last = last, .allowance = max_length, .output = output};
    return decode(&now, input, true, report);
}

const void *lw_bzip2_decoder_unused(const lw_bzip2_decoder *decoder, int64_t *count) {
    const bool ended = decoder != NULL && decoder->finished && !decoder->failed;
    const int64_t unused = ended ? lwi_window_bits(&decoder->window) / 8 : 0;
    if (count != NULL) {
        *count = unused;
    }
    if (unused == 0) {
        return "";
    }
    const lwi_span *span = &decoder->window.span;
    return span->bytes + (span->end - unused - span->begin);
}
