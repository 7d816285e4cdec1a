#include "io/cells.h"

#include <inttypes.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <wchar.h>

lwi_span lwi_take_quoted(lwi_cursor *cursor) {
    const char *opening = cursor->at;
    const char *end = cursor->end;
    const char *closing = opening - 1;
    do {
        closing = memchr(closing + 2, '"', (size_t)(end - (closing + 2)));
    } while (closing != NULL && closing + 1 < end && closing[1] == '"');

    if (closing != NULL) {
        cursor->at = lwi_find_cell_end(closing + 1, end, cursor->separator);
        if (lwi_skip_padding(closing + 1, cursor->at, cursor->separator) == cursor->at) {
            return (lwi_span){lwi_skip_padding(opening + 1, closing, ' '), closing};
        }
    }
    /* Text follows the closing quote, as in "Big" Joe. Across lines, that is a stray quote which
     * would swallow rows. */
    if (closing == NULL || lwi_find_cell_end(opening, closing, LWI_NO_SEPARATOR) != closing) {
        cursor->open_quote = true;
        cursor->at = lwi_find_cell_end(opening, end, cursor->separator);
    }
    return (lwi_span){opening, cursor->at};
}

bool lwi_cell_among(lwi_span cell, const char *const *words) {
    const size_t length = (size_t)(cell.end - cell.begin);
    for (; *words != NULL; words++) {
        if (strlen(*words) == length && strncasecmp(cell.begin, *words, length) == 0) {
            return true;
        }
    }
    return false;
}

static bool starts_with(lwi_span cell, const char *prefix) {
    const size_t length = strlen(prefix);
    return (size_t)(cell.end - cell.begin) >= length && memcmp(cell.begin, prefix, length) == 0;
}

/* The length of the first of a NULL-terminated list that the cell starts with, or 0. */
static size_t prefix_among(lwi_span cell, const char *const *prefixes) {
    while (*prefixes != NULL && !starts_with(cell, *prefixes)) {
        prefixes++;
    }
    return *prefixes == NULL ? 0 : strlen(*prefixes);
}

static bool digit_at(const char *at, const char *end) {
    return at < end && *at >= '0' && *at <= '9';
}

lwi_cell_kind lwi_classify_cell(lwi_span cell) {
    static const char *const missing[] = {"NA", "N/A", "#N/A", "<NA>", "null", "None",
                                          "-",  "?",   ".",    "\\N",  NULL};
    static const char *const signs[] = {"-", "+", ".",      "(",      "<",      ">",
                                        "~", "$", "\u2212", "\u20ac", "\u00a3", NULL};
    lwi_decimal number;
    if (lwi_parse_decimal(cell.begin, cell.end, &number)) {
        return LWI_CELL_NUMBER;
    }
    if (cell.begin == cell.end || lwi_cell_among(cell, missing)) {
        return LWI_CELL_MISSING;
    }
    const bool error = cell.begin[0] == '#' && (cell.end[-1] == '!' || cell.end[-1] == '?');
    return error || digit_at(cell.begin + prefix_among(cell, signs), cell.end) ? LWI_CELL_DAMAGED
                                                                               : LWI_CELL_WORD;
}

static bool same_in_unicode(lwi_span cell, const char *name) {
    enum { LONGEST = 256 };
    const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    if (utf8 == NULL) {
        return false;
    }
    const locale_t previous = uselocale(utf8);
    wchar_t wide_cell[LONGEST + 1] = {0};
    wchar_t wide_name[LONGEST + 1] = {0};
    const size_t size = (size_t)(cell.end - cell.begin);
    const bool same =
        mbsnrtowcs(wide_cell, &cell.begin, size, LONGEST, &(mbstate_t){0}) < LONGEST &&
        mbstowcs(wide_name, name, LONGEST) < LONGEST && wcscasecmp(wide_cell, wide_name) == 0;
    (void)uselocale(previous);
    freelocale(utf8);
    return same;
}

bool lwi_cell_is_named(lwi_span cell, const char *name) {
    if (lwi_cell_among(cell, (const char *const[]){name, NULL})) {
        return true;
    }
    const char *character = name;
    while (*character != '\0' && (unsigned char)*character < 0x80) {
        character++;
    }
    return *character != '\0' && (size_t)(cell.end - cell.begin) == strlen(name) &&
           same_in_unicode(cell, name);
}

int lwi_find_name(lwi_cursor row, const char *name, int64_t *column) {
    int matches[2] = {0, 0};
    for (int64_t place = 0; !row.row_ended; place++) {
        const lwi_span cell = lwi_take_cell(&row);
        if (lwi_cell_is_named(cell, name)) {
            const bool exact = memcmp(cell.begin, name, strlen(name)) == 0;
            matches[exact]++;
            *column = exact || matches[true] == 0 ? place : *column;
        }
    }
    return matches[true] > 0 ? matches[true] : matches[false];
}

lwi_span lwi_text_of(const lwi_input *input) {
    const bool marked = input->size >= 3 && memcmp(input->bytes, "\xef\xbb\xbf", 3) == 0;
    return (lwi_span){input->bytes + (marked ? 3 : 0), input->bytes + input->size};
}

lw_status lwi_find_text(const lwi_input *input, lwi_span *text) {
    enum { FIRST_BYTES = 16 };
    static const char *const utf16[] = {"\xff\xfe", "\xfe\xff", NULL};
    static const char *const packed[] = {"\x1f\x8b",    "BZh9",   "\x28\xb5\x2f\xfd",
                                         "\xfd\x37zXZ", "PK\3\4", NULL};
    *text = lwi_text_of(input);
    if (prefix_among(*text, utf16) > 0) {
        return LWI_FAIL(LW_ERROR_DATA,
                        "%s: the text is UTF-16; save it as UTF-8, or pipe it through "
                        "iconv -f UTF-16 -t UTF-8",
                        input->name);
    }
    if (prefix_among(*text, packed) > 0 ||
        memchr(text->begin, 0, (size_t)lwi_min(text->end - text->begin, FIRST_BYTES)) != NULL) {
        return LWI_FAIL(LW_ERROR_DATA,
                        "%s: this is not text; unpack a compressed or .npz file, and save a "
                        "spreadsheet as CSV",
                        input->name);
    }
    return LW_OK;
}

lwi_span lwi_ungroup(lwi_span cell, char decimal, char copy[LWI_CELL_ROOM]) {
    const char *const marks[] = {decimal == '.' ? "," : ".", " ", "'", "\u00a0", "\u202f", NULL};
    const lwi_span nothing = {copy, copy};
    if (cell.end - cell.begin > LWI_CELL_ROOM || cell.begin == cell.end) {
        return nothing;
    }
    const char *first = cell.begin + (*cell.begin == '-' || *cell.begin == '+');
    const char *at = first;
    while (digit_at(at, cell.end)) {
        at++;
    }
    if (at == first || at - first > 3 || *first == '0') {
        return nothing;
    }
    char *end = mempcpy(copy, cell.begin, (size_t)(at - cell.begin));
    for (size_t mark; (mark = prefix_among((lwi_span){at, cell.end}, marks)) > 0; at += 3) {
        at += mark;
        if (cell.end - at < 3 || !digit_at(at, cell.end) || !digit_at(at + 1, cell.end) ||
            !digit_at(at + 2, cell.end)) {
            return nothing;
        }
        end = mempcpy(end, at, 3);
    }
    if (at < cell.end && *at != decimal) {
        return nothing;
    }
    return (lwi_span){copy, mempcpy(end, at, (size_t)(cell.end - at))};
}

lwi_shown lwi_show_cell(lwi_span cell) {
    lwi_shown shown = {{0}};
    const int64_t size = cell.end - cell.begin;
    int64_t length = lwi_min(size, LWI_CELL_ROOM - (int64_t)sizeof "...");
    while (length > 0 && length < size && (cell.begin[length] & 0xc0) == 0x80) {
        length--; /* back to the start of a UTF-8 character */
    }
    for (int64_t i = 0; i < length; i++) {
        shown.text[i] = (char)((unsigned char)cell.begin[i] < ' ' ? '?' : cell.begin[i]);
    }
    if (length < size) {
        memcpy(shown.text + length, "...", sizeof "...");
    }
    return shown;
}

int64_t lwi_count_line_ends(const char *begin, const char *end) {
    enum { BLOCK = 240 }; /* a byte can count these, which lets the loop use narrow lanes */
    int64_t count = 0;
    for (; end - begin > BLOCK; begin += BLOCK) {
        uint8_t in_block = 0;
        for (int i = 0; i < BLOCK; i++) {
            in_block += (begin[i] == '\n') | ((begin[i] == '\r') & (begin[i + 1] != '\n'));
        }
        count += in_block;
    }
    for (; begin < end; begin++) {
        count += *begin == '\n' || (*begin == '\r' && (begin + 1 == end || begin[1] != '\n'));
    }
    return count;
}

void lwi_describe_line(const lwi_input *input, const char *place, const char *format, ...) {
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    lwi_set_message("%s: line %" PRId64 ": %s", input->name,
                    1 + lwi_count_line_ends(input->bytes, place), cause);
}
