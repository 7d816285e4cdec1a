#include "io/lines.h"

#include "cpu/pool.h"
#include "cpu/simd.h"

enum {
    BLOCK = 64,
    LEAST_PIECE = 1 << 18,
    MOST_PIECES = 1024,
    LINES_AHEAD = 32,
    SHORT_LINE = 32,
    UNMEASURED_LINE = 512
};

typedef struct line_finder {
    const lwi_strings *lines;
    int64_t piece_bytes;
    int64_t newlines[MOST_PIECES + 1]; /* in each piece, and then before it */
    int64_t longest[MOST_PIECES + 1];  /* of the lines that lie within each */
} line_finder;

static void count_newlines(void *shared, int64_t piece, int worker) {
    (void)worker;
    line_finder *finder = shared;
    const char *bytes = finder->lines->bytes;
    const int64_t end = lwi_min(finder->lines->size, (piece + 1) * finder->piece_bytes);
    int64_t newlines = 0;
    int64_t next = piece * finder->piece_bytes;
    for (; next + 2 * BLOCK <= end; next += 2 * BLOCK) {
        uint8_t found = 0; /* so narrow that whole vectors of bytes are counted */
        for (int i = 0; i < 2 * BLOCK; i++) {
            found += bytes[next + i] == '\n';
        }
        newlines += found;
    }
    for (; next < end; next++) {
        newlines += bytes[next] == '\n';
    }
    finder->newlines[piece] = newlines;
}

static uint64_t newline_bits(const char *block) {
    uint64_t bits = 0;
    for (int first = 0; first < BLOCK; first += LWI_VECTOR_BYTES) {
        bits |= lwi_equal_bits(lwi_load(block + first), lwi_splat('\n', 1), LW_U8) << first;
    }
    return bits;
}

static void list_starts(void *shared, int64_t piece, int worker) {
    (void)worker;
    line_finder *finder = shared;
    const char *bytes = finder->lines->bytes;
    const int64_t end = lwi_min(finder->lines->size, (piece + 1) * finder->piece_bytes);
    int64_t *start = finder->lines->starts + 1 + finder->newlines[piece];
    char padded[BLOCK] = {0};
    for (int64_t next = piece * finder->piece_bytes; next < end; next += BLOCK) {
        const char *block = bytes + next;
        if (end - next < BLOCK) {
            block = memcpy(padded, block, (size_t)(end - next));
        }
        for (uint64_t bits = newline_bits(block); bits != 0; bits &= bits - 1) {
            *start++ = next + __builtin_ctzll(bits) + 1;
        }
    }
    int64_t longest = 0;
    for (const int64_t *own = finder->lines->starts + 1 + finder->newlines[piece]; own + 1 < start;
         own++) {
        longest = lwi_max(longest, own[1] - own[0]);
    }
    finder->longest[piece] = longest;
}

lw_status lwi_find_lines(lw_context *context, lwi_strings *lines) {
    line_finder finder = {lines,
                          .piece_bytes = lwi_max(LEAST_PIECE, lines->size / MOST_PIECES + 1)};
    const int64_t pieces = lwi_divide_up(lines->size, finder.piece_bytes);
    const int workers = lwi_workers(context, pieces, 1);
    LWI_TRY(lwi_parallel(context, workers, pieces, count_newlines, &finder));
    int64_t newlines = 0;
    for (int64_t piece = 0; piece < pieces; piece++) {
        const int64_t own = finder.newlines[piece];
        finder.newlines[piece] = newlines;
        newlines += own;
    }
    finder.newlines[pieces] = newlines;
    const bool unfinished = lines->size > 0 && lines->bytes[lines->size - 1] != '\n';
    lines->count = newlines + unfinished;
    void *starts = NULL;
    LWI_TRY(lw_allocate(context, (size_t)(lines->count + 1) * sizeof *lines->starts, &starts));
    lines->starts = starts;
    lines->starts[0] = 0;
    lines->starts[lines->count] = lines->size + unfinished;
    LWI_TRY(lwi_parallel(context, workers, pieces, list_starts, &finder));
    lines->longest = 0;
    for (int64_t piece = 0; piece <= pieces; piece++) {
        const int64_t line = finder.newlines[piece]; /* the one that holds the piece's start */
        const int64_t length =
            line < lines->count ? lines->starts[line + 1] - lines->starts[line] : 0;
        lines->longest = lwi_max(lines->longest, lwi_max(length, finder.longest[piece]));
    }
    return LW_OK;
}

/* Room that is not used costs nothing, while measuring lines costs a cache miss each. */
static size_t room_for_lines(const void *items, int64_t begin, int64_t end) {
    const lwi_ordered_lines *sorted = items;
    size_t room = SHORT_LINE;
    if (sorted->lines->longest <= UNMEASURED_LINE) {
        return room + (size_t)((end - begin) * sorted->lines->longest);
    }
    for (int64_t place = begin; place < end; place++) {
        room += lwi_line_length(sorted->lines, sorted->order[place]) + 1;
    }
    return room;
}

static bool repeats(const lwi_ordered_lines *sorted, int64_t place) {
    const lwi_strings *keys = sorted->distinct;
    const int64_t newline = keys == sorted->lines;
    const int64_t *own = keys->starts + sorted->order[place];
    const int64_t *earlier = keys->starts + sorted->order[place - 1];
    return own[1] - own[0] == earlier[1] - earlier[0] &&
           memcmp(keys->bytes + own[0], keys->bytes + earlier[0],
                  (size_t)(own[1] - own[0] - newline)) == 0;
}

static char *format_lines(const void *items, int64_t begin, int64_t end, char *text) {
    const lwi_ordered_lines sorted = *(const lwi_ordered_lines *)items;
    const lwi_strings lines = *sorted.lines;
    for (int64_t place = begin; place < end; place++) {
        __builtin_prefetch(lines.starts + sorted.order[lwi_min(place + 2 * LINES_AHEAD, end - 1)]);
        const int64_t *later = lines.starts + sorted.order[lwi_min(place + LINES_AHEAD, end - 1)];
        lwi_prefetch(lines.bytes, (uint64_t)later[0]);
        lwi_prefetch(lines.bytes, (uint64_t)lwi_max(later[1], later[0] + SHORT_LINE) - 1);
        if (sorted.distinct != NULL && place > 0 && repeats(&sorted, place)) {
            continue;
        }
        const int64_t start = lines.starts[sorted.order[place]];
        const size_t length = lwi_line_length(&lines, sorted.order[place]);
        if (length <= SHORT_LINE && start + SHORT_LINE <= lines.size) {
            memcpy(text, lines.bytes + start, SHORT_LINE);
        } else {
            memcpy(text, lines.bytes + start, length);
        }
        text += length;
        *text++ = '\n';
    }
    return text;
}

lw_status lwi_write_lines(lw_context *context, lwi_output *output,
                          const lwi_ordered_lines *sorted) {
    const lwi_text_source source = {sorted, sorted->lines->count, room_for_lines, format_lines};
    return lwi_write_text(context, output, &source);
}
