/* The bzip2 format, written and read in parallel.
 *
 * What is written is one standard stream. Its bytes depend only on the data and the level: not on
 * the device, the threads or how the input was divided. Beyond an output that collects in memory,
 * the memory used is bounded whatever the size of the data.
 *
 * All memory here is the host's, on a CUDA context too. Every call returns when its work is done,
 * and none can be captured in a graph. A coder's context must outlive it. After a failure other
 * than LW_ERROR_ARGUMENT, a coder can only be destroyed. */
#ifndef LANEWISE_BZIP2_H
#define LANEWISE_BZIP2_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lw_bzip2_encoder lw_bzip2_encoder;
typedef struct lw_bzip2_decoder lw_bzip2_decoder;

/* A call's input: the `count` bytes at `bytes`, and then whatever `read` gives, unless it is NULL.
 *
 * `read` and `write` are called in order, but on any of the context's threads, so that reading,
 * coding and writing overlap. One read and one write may run at once. They must not use the
 * context. If one fails, the call stops with LW_ERROR_CANCELLED. */
typedef struct lw_bzip2_input {
    const void *bytes;
    int64_t count;
    /* Stores 1 to `room` bytes and returns how many; 0 when there are no more, or -1 to fail. */
    int64_t (*read)(void *user, void *bytes, int64_t room);
    void *user;
} lw_bzip2_input;

/* Where output goes: to `write`, or if that is NULL, to the end of `bytes`, which grows as needed.
 * Start with all zeros. Set `count` to 0 to use the memory again, and free it with
 * lw_bzip2_output_free, even after a failure. */
typedef struct lw_bzip2_output {
    /* Takes all `count` bytes, which last only until it returns. Returns false to fail. */
    bool (*write)(void *user, const void *bytes, int64_t count);
    void *user;
    uint8_t *bytes;
    int64_t count;
    int64_t capacity;
} lw_bzip2_output;

typedef struct lw_bzip2_options {
    size_t size;
    /* Compressing: blocks hold this many times 100,000 bytes, from 1 to 9; default 9. */
    int level;
    /* Decompressing: more output than this is LW_BZIP2_TOO_LARGE; default INT64_MAX. */
    int64_t max_size;
    /* Decompressing: stop after the first stream, whatever follows it; default false. */
    bool one_stream;
} lw_bzip2_options;

/* Why decompressing gave LW_ERROR_DATA. */
typedef enum lw_bzip2_fault {
    LW_BZIP2_NO_FAULT,
    LW_BZIP2_NOT_BZIP2, /* the input does not begin as a stream does */
    LW_BZIP2_TRUNCATED, /* it ends inside a stream, or is empty */
    LW_BZIP2_DAMAGED,   /* a stream breaks the format, or a CRC is wrong */
    LW_BZIP2_TOO_LARGE  /* see max_size */
} lw_bzip2_fault;

/* How decompressing stands, since the start of the input. It is filled after a failure too. */
typedef struct lw_bzip2_report {
    lw_bzip2_fault fault;
    int64_t streams;       /* complete ones */
    int64_t input_bytes;   /* that those streams took */
    int64_t output_bytes;  /* written */
    bool trailing_garbage; /* a stream was followed by bytes that begin no other; only a warning */
    bool needs_input;      /* nothing more can be written without more input */
    bool ended;            /* all is written, and no more input is wanted */
} lw_bzip2_report;

LW_API void lw_bzip2_options_init(lw_bzip2_options *options);

/* Frees the memory that `output` collected on this context, and zeroes what described it. */
LW_API void lw_bzip2_output_free(lw_context *context, lw_bzip2_output *output);

/* Writes all of the input as one stream. */
LW_API lw_status lw_bzip2_compress(lw_context *context, const lw_bzip2_input *input,
                                   lw_bzip2_output *output, const lw_bzip2_options *options);

/* Writes the contents of every stream in the input, and checks every CRC. After LW_ERROR_DATA the
 * output holds part of the contents. `report` may be NULL. */
LW_API lw_status lw_bzip2_decompress(lw_context *context, const lw_bzip2_input *input,
                                     lw_bzip2_output *output, const lw_bzip2_options *options,
                                     lw_bzip2_report *report);

/* For input that comes in pieces. Sets *encoder to a new one, or to NULL on failure. */
LW_API lw_status lw_bzip2_encoder_create(lw_context *context, const lw_bzip2_options *options,
                                         lw_bzip2_encoder **encoder);

/* NULL is ignored. */
LW_API void lw_bzip2_encoder_destroy(lw_bzip2_encoder *encoder);

/* Takes all of a piece, of any size. Small pieces are kept until there is work for every thread, so
 * output lags. With `last`, writes all that is left and ends the stream; no piece may follow. */
LW_API lw_status lw_bzip2_encode(lw_bzip2_encoder *encoder, const lw_bzip2_input *input, bool last,
                                 lw_bzip2_output *output);

/* For input that comes in pieces. Sets *decoder to a new one, or to NULL on failure. */
LW_API lw_status lw_bzip2_decoder_create(lw_context *context, const lw_bzip2_options *options,
                                         lw_bzip2_decoder **decoder);

/* NULL is ignored. */
LW_API void lw_bzip2_decoder_destroy(lw_bzip2_decoder *decoder);

/* Takes a piece, which may be empty, and writes the contents of every block that is complete, but
 * at most `max_length` bytes. What it has not used of input->bytes it keeps for the next call.
 * A block counts as complete once the mark after it has come.
 * `last` says that no more input will come, so an unfinished stream is LW_BZIP2_TRUNCATED.
 * `report` may be NULL. */
LW_API lw_status lw_bzip2_decode(lw_bzip2_decoder *decoder, const lw_bzip2_input *input, bool last,
                                 int64_t max_length, lw_bzip2_output *output,
                                 lw_bzip2_report *report);

/* Once the decoder has ended: the *count bytes that it took beyond the last stream. They last as
 * long as it does. */
LW_API const void *lw_bzip2_decoder_unused(const lw_bzip2_decoder *decoder, int64_t *count);

#ifdef __cplusplus
}
#endif
#endif
