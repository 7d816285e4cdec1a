/* What lies between blocks: the beginnings and ends of streams. */
#include "bzip2/decoder.h"

/* Whether the next `count` bits are `wanted`, as far as they have come. */
static bool may_be(const lwi_window *window, uint64_t wanted, int count) {
    const uint64_t bits = lwi_peek_bits(&window->span, window->position) >> (64 - count);
    return (bits ^ wanted) >> (count - lwi_min(count, lwi_window_bits(window))) == 0;
}

static bool begin_stream(lw_bzip2_decoder *decoder) {
    enum { HEADER_BITS = LWI_BZIP2_HEADER_BYTES * 8 };
    lwi_window *window = &decoder->window;
    const bool whole = lwi_window_bits(window) >= HEADER_BITS;
    const int level = (uint8_t)(lwi_peek_bits(&window->span, window->position) >> 32) - '0';
    if (may_be(window, LWI_BZIP2_SIGNATURE, HEADER_BITS - 8) &&
        (!whole || (level >= 1 && level <= LWI_BZIP2_MAX_LEVEL))) {
        decoder->level = whole ? level : 0;
        decoder->stream_crc = 0;
        window->position += whole ? HEADER_BITS : 0;
        return whole;
    }
    if (decoder->report.streams == 0) {
        lwi_set_fault(decoder, LW_BZIP2_NOT_BZIP2, "is not bzip2 data");
    } else {
        decoder->report.trailing_garbage = true;
        decoder->finished = true;
    }
    return false;
}

static bool end_stream(lw_bzip2_decoder *decoder) {
    enum { TRAILER_BITS = LWI_BZIP2_MARK_BITS + LWI_BZIP2_CRC_BITS };
    lwi_window *window = &decoder->window;
    if (lwi_window_bits(window) < TRAILER_BITS) {
        return false;
    }
    const uint64_t bits = lwi_peek_bits(&window->span, window->position + LWI_BZIP2_MARK_BITS);
    if (bits >> LWI_BZIP2_CRC_BITS != decoder->stream_crc) {
        lwi_set_fault(decoder, LW_BZIP2_DAMAGED, "is damaged: a stream has the wrong CRC");
        return false;
    }
    window->position = lwi_round_up(window->position + TRAILER_BITS, 8);
    decoder->level = 0;
    decoder->report.streams++;
    decoder->report.input_bytes = window->position / 8;
    decoder->finished = decoder->options.one_stream;
    return true;
}

bool lwi_reach_block(lw_bzip2_decoder *decoder) {
    const lwi_window *window = &decoder->window;
    for (bool moved = true; moved && lwi_decoder_runs(decoder);) {
        if (decoder->level == 0) {
            moved = begin_stream(decoder);
        } else if (may_be(window, LWI_BZIP2_BLOCK_MARK, LWI_BZIP2_MARK_BITS)) {
            return lwi_window_bits(window) >= LWI_BZIP2_MARK_BITS;
        } else if (may_be(window, LWI_BZIP2_END_MARK, LWI_BZIP2_MARK_BITS)) {
            moved = end_stream(decoder);
        } else {
            lwi_set_fault(decoder, LW_BZIP2_DAMAGED, "is damaged: a block is missing");
        }
    }
    return false;
}

void lwi_end_input(lw_bzip2_decoder *decoder) {
    if (decoder->level == 0 && decoder->report.streams > 0 &&
        lwi_window_bits(&decoder->window) == 0) {
        decoder->finished = true;
    } else {
        lwi_set_fault(decoder, LW_BZIP2_TRUNCATED, "ends before its stream does");
        decoder->fault_position = decoder->window.span.end * 8;
    }
}
