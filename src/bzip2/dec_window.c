#include "bzip2/dec_window.h"

enum {
    LEAST_READ = 256 << 10,
    PIECE_BYTES = 128 << 10,
    /* A mark covers five whole bytes, so it covers one of the pairs that start this far apart. */
    PROBE_STRIDE = 4,
    PAIRS = 1 << 16
};

static int64_t needed_bytes(const lwi_window *window) {
    return window->span.end - window->position / 8;
}

void lwi_window_open(lwi_window *window, const lw_bzip2_input *input) {
    window->rest = *input;
    if (needed_bytes(window) == 0 && input->count > 0) {
        window->span = (lwi_span){input->bytes, window->span.end, window->span.end + input->count};
        window->borrowed = true;
        window->rest.count = 0;
    }
}

/* Bytes move only once enough have been passed to pay for it. */
lw_status lwi_window_make_room(lw_context *context, lwi_window *window, int64_t count) {
    lwi_block *store = window->store;
    const int64_t needed = needed_bytes(window);
    const int64_t passed = window->position / 8 - window->span.begin;
    const bool moves = window->borrowed || passed >= needed / 2;
    const bool fits = (moves ? 0 : passed) + needed + count <= (int64_t)store->bytes;
    if (fits && !moves) {
        return LW_OK;
    }
    lwi_block next = *store;
    if (!fits) {
        /* A short input is spared the huge page that a roomy store would start with. */
        const bool long_input = window->rest.read != NULL && window->span.end > 0;
        const int64_t least = long_input ? 2 * window->reach : 0;
        next.bytes = (size_t)lwi_max(least, needed + count + (needed + count) / 2);
        LWI_TRY(lwi_host_allocate(context, next.bytes, &next.memory));
    }
    if (needed > 0) {
        memmove(next.memory, window->span.bytes + passed, (size_t)needed);
    }
    if (!fits) {
        lwi_host_free(context, store->memory);
        *store = next;
    }
    window->span = (lwi_span){store->memory, window->position / 8, window->span.end};
    window->borrowed = false;
    return LW_OK;
}

lw_status lwi_window_read(lwi_window *window, int64_t count) {
    int64_t stored = 0;
    uint8_t *end = (uint8_t *)window->store->memory + (window->span.end - window->span.begin);
    const lw_status status = lwi_bzip2_read(&window->rest, end, count, &stored);
    window->span.end += stored;
    return status;
}

lw_status lwi_window_grow(lw_context *context, lwi_window *window) {
    const int64_t wanted = lwi_max(LEAST_READ, needed_bytes(window) / 4);
    const int64_t count = window->rest.read != NULL ? wanted : lwi_min(wanted, window->rest.count);
    LWI_TRY(lwi_window_make_room(context, window, count));
    return lwi_window_read(window, count);
}

lw_status lwi_window_keep(lw_context *context, lwi_window *window) {
    const int64_t count = window->rest.count;
    window->rest.read = NULL;
    LWI_TRY(lwi_window_make_room(context, window, count));
    return count > 0 ? lwi_window_read(window, count) : LW_OK;
}

typedef struct search_piece {
    int count;
    int64_t end; /* the bit that it reached */
    lwi_mark marks[LWI_MARKS_PER_PIECE];
} search_piece;

typedef struct search {
    const lwi_span *span;
    int64_t begin;
    int64_t end;
    uint32_t pairs[PAIRS / 32]; /* those that lie within a mark, at any shift */
    search_piece pieces[LWI_SEARCH_PIECES];
} search;

static void list_pairs(search *work) {
    const uint64_t marks[] = {LWI_BZIP2_BLOCK_MARK, LWI_BZIP2_END_MARK};
    memset(work->pairs, 0, sizeof work->pairs);
    for (int mark = 0; mark < LWI_COUNT_OF(marks); mark++) {
        for (int shift = 0; shift <= LWI_BZIP2_MARK_BITS - 16; shift++) {
            const uint16_t pair = __builtin_bswap16((uint16_t)(marks[mark] >> shift));
            work->pairs[pair / 32] |= 1U << pair % 32;
        }
    }
}

/* Returns false once the piece is full. */
static bool list_marks(const lwi_span *span, int64_t begin, int64_t end, search_piece *piece) {
    for (int64_t position = begin; position < end; position++) {
        const uint64_t bits = lwi_peek_bits(span, position) >> (64 - LWI_BZIP2_MARK_BITS);
        if (bits == LWI_BZIP2_BLOCK_MARK || bits == LWI_BZIP2_END_MARK) {
            piece->marks[piece->count++] = (lwi_mark){position, bits == LWI_BZIP2_BLOCK_MARK};
            if (piece->count == LWI_MARKS_PER_PIECE) {
                piece->end = position + 1;
                return false;
            }
        }
    }
    return true;
}

/* A probe answers for the marks that start in the 32 bits up to and including its first. */
static void search_one_piece(void *shared, int64_t task, int worker) {
    (void)worker;
    search *work = shared;
    const lwi_span span = *work->span;
    const int64_t begin = work->begin + task * PIECE_BYTES * 8;
    const int64_t end = lwi_min(work->end, begin + (int64_t)PIECE_BYTES * 8);
    search_piece *piece = &work->pieces[task];
    piece->count = 0;
    piece->end = end;
    const uint8_t *last = span.bytes + ((end + 6) / 8 + PROBE_STRIDE - 1 - span.begin);
    for (const uint8_t *probe = span.bytes + (lwi_divide_up(begin, 8) - span.begin); probe <= last;
         probe += PROBE_STRIDE) {
        uint16_t pair = 0;
        memcpy(&pair, probe, sizeof pair);
        if (__builtin_expect((work->pairs[pair / 32] >> pair % 32 & 1) != 0, 0)) {
            const int64_t after = (span.begin + (probe - span.bytes)) * 8 + 1;
            if (!list_marks(&span, lwi_max(begin, after - (int64_t)PROBE_STRIDE * 8),
                            lwi_min(end, after), piece)) {
                return;
            }
        }
    }
}

static int64_t searchable_end(const lwi_window *window) {
    return window->span.end * 8 - (LWI_BZIP2_MARK_BITS - 1);
}

static lw_status search_on(lw_context *context, lwi_window *window) {
    search work;
    work.span = &window->span;
    work.begin = window->searched;
    work.end = searchable_end(window);
    list_pairs(&work);
    const int64_t pieces = lwi_min(lwi_divide_up(work.end - work.begin, (int64_t)PIECE_BYTES * 8),
                                   lwi_min(2 * (int64_t)context->threads, LWI_SEARCH_PIECES));
    LWI_TRY(lwi_parallel(context, context->threads, pieces, search_one_piece, &work));
    for (const search_piece *piece = work.pieces; piece < work.pieces + pieces; piece++) {
        memcpy(window->marks + window->mark_count, piece->marks,
               (size_t)piece->count * sizeof(lwi_mark));
        window->mark_count += piece->count;
        window->searched = piece->end;
        if (piece->count == LWI_MARKS_PER_PIECE) {
            break;
        }
    }
    return LW_OK;
}

void lwi_window_pass_marks(lwi_window *window, int64_t position) {
    int passed = 0;
    while (passed < window->mark_count && window->marks[passed].position < position) {
        passed++;
    }
    window->mark_count -= passed;
    memmove(window->marks, window->marks + passed, (size_t)window->mark_count * sizeof(lwi_mark));
    window->searched = lwi_max(window->searched, position);
}

static int64_t farthest_end(int64_t start) {
    return start + (int64_t)LWI_MOST_BLOCK_BYTES * 8;
}

int64_t lwi_window_limit(const lwi_window *window) {
    return lwi_min(window->span.end * 8, farthest_end(window->position));
}

static int list_candidates(const lwi_window *window, int most, lwi_candidate *candidates) {
    int count = 0;
    lwi_mark mark = {window->position, true};
    for (int next = 0; next < window->mark_count && count < most; next++) {
        if (mark.starts_block && (mark.position - window->position) / 8 < window->reach) {
            const int64_t limit =
                lwi_min(window->marks[next].position, farthest_end(mark.position));
            candidates[count++] = (lwi_candidate){.start = mark.position, .limit = limit};
        }
        mark = window->marks[next];
    }
    return count;
}

lw_status lwi_window_candidates(lw_context *context, lwi_window *window, bool last, int most,
                                lwi_candidate *candidates, int *count) {
    lwi_window_pass_marks(window, window->position + 1);
    for (;;) {
        *count = list_candidates(window, most, candidates);
        if (*count == most || window->mark_count >= 2 * most) {
            return LW_OK;
        }
        if (window->searched < searchable_end(window)) {
            LWI_TRY(search_on(context, window));
        } else if (lwi_window_can_grow(window) && needed_bytes(window) < window->reach) {
            LWI_TRY(lwi_window_grow(context, window));
        } else {
            break;
        }
    }
    if (*count == 0 && (last || needed_bytes(window) > LWI_MOST_BLOCK_BYTES)) {
        candidates[(*count)++] =
            (lwi_candidate){.start = window->position, .limit = lwi_window_limit(window)};
    }
    return LW_OK;
}
