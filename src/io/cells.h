/* Splitting a table's text into rows and cells, and telling what a cell holds. */
#ifndef LWI_CELLS_H
#define LWI_CELLS_H

#include "io/number.h"
#include "io/table.h"

#include <string.h>

/* The separator of a table with one column. */
#define LWI_NO_SEPARATOR '\n'

typedef struct lwi_cursor {
    const char *at;
    const char *end;
    char separator;
    bool row_ended;
    bool open_quote; /* a quoted cell had no proper end */
} lwi_cursor;

typedef struct lwi_row {
    lwi_span text;  /* without the line end */
    int64_t cells;  /* empty ones included */
    int64_t filled; /* the cells up to the last that is not empty; 0 in a blank row */
    lwi_span wanted;
    bool comment;
    bool open_quote;
} lwi_row;

static inline bool lwi_is_line_end(char character) {
    return character == '\n' || character == '\r';
}

static inline bool lwi_is_padding(char character, char separator) {
    return character == ' ' || (character == '\t' && separator != '\t');
}

static inline const char *lwi_skip_padding(const char *at, const char *end, char separator) {
    while (at < end && lwi_is_padding(*at, separator)) {
        at++;
    }
    return at;
}

/* The first separator or line end. Eight bytes at a time are searched for the separator and for
 * control characters; the lowest byte that such a test flags is always a true match. */
static inline const char *lwi_find_cell_end(const char *at, const char *end, char separator) {
    const uint64_t ones = 0x0101010101010101U;
    for (; at < end; at++) {
        while (end - at > 8) {
            uint64_t word = 0;
            memcpy(&word, at, sizeof word);
            const uint64_t other = word ^ (ones * (uint8_t)separator);
            const uint64_t found =
                (((other - ones) & ~other) | ((word - ones * ('\r' + 1)) & ~word)) & (ones << 7);
            if (found != 0) {
                at += __builtin_ctzll(found) / 8;
                break;
            }
            at += 8;
        }
        if (*at == separator || lwi_is_line_end(*at) || (*at == '\t' && separator == ' ')) {
            break;
        }
    }
    return at;
}

/* Takes a cell that starts with a quote, and leaves the cursor where it ends. */
lwi_span lwi_take_quoted(lwi_cursor *cursor);

/* Takes a cell, without its quotes and padding, and leaves the cursor at the next cell or at the
 * row's line end. */
static inline __attribute__((always_inline)) lwi_span lwi_take_cell(lwi_cursor *cursor) {
    const char separator = cursor->separator;
    const char *end = cursor->end;
    const char *at = lwi_skip_padding(cursor->at, end, separator);
    lwi_span cell = {at, at};
    if (at < end && *at == '"') {
        lwi_cursor inner = {at, end, separator, false, false};
        cell = lwi_take_quoted(&inner);
        cursor->open_quote |= inner.open_quote;
        at = inner.at;
    } else {
        at = cell.end = lwi_find_cell_end(at, end, separator);
    }
    while (cell.end > cell.begin && lwi_is_padding(cell.end[-1], separator)) {
        cell.end--;
    }
    at = separator == ' ' ? lwi_skip_padding(at, end, separator) : at;
    cursor->row_ended = at == end || lwi_is_line_end(*at);
    cursor->at = at + (!cursor->row_ended && separator != ' ');
    return cell;
}

/* The start of the next line, from a line end or the end of the text. */
static inline const char *lwi_after_line_end(const char *at, const char *end) {
    at += end - at >= 2 && at[0] == '\r' && at[1] == '\n';
    return at + (at < end);
}

/* Takes the row at *at, which is before `end`, with its cell number `column`, counted from 0. A
 * line that starts with # and a space is a comment; its cells, which may be names, follow the #. */
static inline __attribute__((always_inline)) lwi_row lwi_take_row(const char **at, const char *end,
                                                                  char separator, int64_t column) {
    lwi_row row = {.text.begin = *at};
    lwi_cursor cursor = {*at, end, separator, false, false};
    if (**at == '#' && (*at + 1 == end || (*at)[1] == ' ' || lwi_is_line_end((*at)[1]))) {
        row.comment = true;
        cursor.end = lwi_find_cell_end(++cursor.at, end, LWI_NO_SEPARATOR);
    }
    while (!cursor.row_ended) {
        const lwi_span cell = lwi_take_cell(&cursor);
        if (row.cells++ == column) {
            row.wanted = cell;
        }
        row.filled = cell.end > cell.begin ? row.cells : row.filled;
    }
    row.text.end = cursor.at;
    row.open_quote = cursor.open_quote;
    *at = lwi_after_line_end(cursor.at, end);
    return row;
}

/* A cursor at the first cell of a row. */
static inline lwi_cursor lwi_cells_of(const lwi_row *row, char separator) {
    return (lwi_cursor){row->text.begin + row->comment, row->text.end, separator, false, false};
}

typedef enum lwi_cell_kind {
    LWI_CELL_MISSING, /* empty, NA or the like */
    LWI_CELL_NUMBER,
    LWI_CELL_DAMAGED, /* begins as a number does, or is a spreadsheet's error */
    LWI_CELL_WORD
} lwi_cell_kind;

lwi_cell_kind lwi_classify_cell(lwi_span cell);

/* Whether the cell is one of a NULL-terminated list of ASCII words, in any letter case. */
bool lwi_cell_among(lwi_span cell, const char *const *words);

/* Compares UTF-8 text without regard to letter case. */
bool lwi_cell_is_named(lwi_span cell, const char *name);

/* Counts the cells of a row with the name, and sets *column to the last, from 0. The exact spelling
 * beats other cases. */
int lwi_find_name(lwi_cursor row, const char *name, int64_t *column);

/* The input without any byte-order mark. */
lwi_span lwi_text_of(const lwi_input *input);

/* The same, but it refuses UTF-16 and what is plainly not text. */
lw_status lwi_find_text(const lwi_input *input, lwi_span *text);

enum { LWI_CELL_ROOM = 48 };

/* Copies a number without the marks between its thousands. The span is empty if they are not where
 * such marks belong. */
lwi_span lwi_ungroup(lwi_span cell, char decimal, char copy[LWI_CELL_ROOM]);

/* A cell as a message can show it: short, and without control characters. */
typedef struct lwi_shown {
    char text[LWI_CELL_ROOM];
} lwi_shown;

lwi_shown lwi_show_cell(lwi_span cell);

/* Sets a message, as printf would, about the line that holds `place`. */
void lwi_describe_line(const lwi_input *input, const char *place, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold));

#define LWI_BAD_LINE(...) (lwi_describe_line(__VA_ARGS__), LW_ERROR_DATA)

/* LF, CRLF and a lone CR each end a line. */
int64_t lwi_count_line_ends(const char *begin, const char *end);

#endif
