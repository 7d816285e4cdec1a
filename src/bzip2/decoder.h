/* A decoder follows streams through the input, a round of candidate blocks at a time.
 *
 * Faults are found in the order of the input, and reported once all before them is written, so
 * neither the device nor the size of a round changes the outcome. */
#ifndef LWI_BZIP2_DECODER_H
#define LWI_BZIP2_DECODER_H

#include "bzip2/dec_header.h"
#include "bzip2/dec_window.h"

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
    lwi_block stores[2];    /* unless the context's scratch serves */
    lwi_block_scout *scout; /* NULL until a block has outlasted a mark and the input */
    lwi_window window;
};

/* One call of a decoder. */
typedef struct lwi_decoding {
    lw_bzip2_decoder *decoder;
    bool last;
    int64_t allowance; /* of output */
    lw_bzip2_output *output;
    int64_t read_ahead;
    lwi_failure chores[2];
} lwi_decoding;

static inline void lwi_set_fault(lw_bzip2_decoder *decoder, lw_bzip2_fault fault,
                                 const char *cause) {
    decoder->report.fault = fault;
    decoder->cause = cause;
    decoder->fault_position = decoder->window.position;
}

static inline bool lwi_decoder_runs(const lw_bzip2_decoder *decoder) {
    return !decoder->finished && decoder->report.fault == LW_BZIP2_NO_FAULT;
}

static inline int64_t lwi_held_bytes(const lw_bzip2_decoder *decoder) {
    return decoder->held_end - decoder->held_begin;
}

/* Passes the ends and beginnings of streams. Returns true at a block, and false if the decoder has
 * stopped running or the window is too short to tell. */
bool lwi_reach_block(lw_bzip2_decoder *decoder);

/* The decoder needs more input, and none will come. */
void lwi_end_input(lw_bzip2_decoder *decoder);

/* Decodes and writes as much as the call's input and allowance permit. */
lw_status lwi_decode_rounds(lwi_decoding *now);

#endif
