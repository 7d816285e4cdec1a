/* The input that a decoder has taken and still needs, and the marks found in it. */
#ifndef LWI_BZIP2_DEC_WINDOW_H
#define LWI_BZIP2_DEC_WINDOW_H

#include "bzip2/dec_block.h"
#include "bzip2/stream.h"

enum {
    /* Symbols take at most 2.25 MB. Only code lengths that wander without end can pass this. */
    LWI_MOST_BLOCK_BYTES = 4 << 20,
    LWI_SEARCH_PIECES = 32,
    LWI_MARKS_PER_PIECE = 32,
    LWI_MOST_MARKS = 2 * LWI_MOST_CANDIDATES + LWI_SEARCH_PIECES * LWI_MARKS_PER_PIECE
};

typedef struct lwi_mark {
    int64_t position;
    bool starts_block; /* or else it ends a stream */
} lwi_mark;

typedef struct lwi_window {
    lwi_span span; /* the caller's bytes if `borrowed`, and otherwise in the store */
    bool borrowed;
    lwi_block *store;
    lw_bzip2_input rest; /* of the running call's input */
    int64_t reach;       /* no more is read while this many bytes are needed */
    int64_t position;    /* the first bit that is needed */
    int64_t searched;    /* marks that start before this bit have been listed */
    int mark_count;
    lwi_mark marks[LWI_MOST_MARKS];
} lwi_window;

/* Starts a call. Its bytes are used where they are, if none are left from earlier ones. */
void lwi_window_open(lwi_window *window, const lw_bzip2_input *input);

/* Ends a call, copying what is still needed of its bytes. */
lw_status lwi_window_keep(lw_context *context, lwi_window *window);

static inline int64_t lwi_window_bits(const lwi_window *window) {
    return window->span.end * 8 - window->position;
}

static inline bool lwi_window_can_grow(const lwi_window *window) {
    return window->rest.count > 0 || window->rest.read != NULL;
}

/* Makes room for `count` more bytes, which may move the span's. */
lw_status lwi_window_make_room(lw_context *context, lwi_window *window, int64_t count);

/* Takes up to `count` bytes, for which there is room. The span's bytes may be in use meanwhile. */
lw_status lwi_window_read(lwi_window *window, int64_t count);

/* Takes some more bytes. */
lw_status lwi_window_grow(lw_context *context, lwi_window *window);

/* The position is at a block mark. Lists up to `most` candidates from there, reading and searching
 * as needed. Each is limited by the next mark, so false marks cannot multiply the work, and one
 * that no mark follows is left for later, unless `last` says that no input will follow the call's.
 */
lw_status lwi_window_candidates(lw_context *context, lwi_window *window, bool last, int most,
                                lwi_candidate *candidates, int *count);

/* The widest limit that a block at the position can have. */
int64_t lwi_window_limit(const lwi_window *window);

/* Forgets the marks before a bit. */
void lwi_window_pass_marks(lwi_window *window, int64_t position);

#endif
