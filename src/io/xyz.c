/* A frame is a line with the number of atoms, a comment, and a line for each atom. In extended XYZ
 * the comment holds key=value pairs, of which Lattice, pbc and Properties matter here. Plain files
 * may follow the atoms with lines VEC1 to VEC3, the vectors of their periodic axes. */
#include "io/xyz.h"

#include "io/cells.h"
#include "lanewise/neighbors.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { AXES = 3, SHORTEST_ATOM_LINE = 6 };

typedef struct reader {
    const char *name;
    lwi_span rest;
    char newline; /* a carriage return, in a file without line feeds */
    int64_t line; /* the number of the last one taken */
    int64_t frame_room;
    int64_t atom_room;
} reader;

/* What a comment says. */
typedef struct header {
    double cell[AXES * AXES];
    uint8_t periodic[AXES];
    bool has_cell;
    bool has_periodic;
    bool has_properties;
    int64_t position_column; /* from 0 */
    int64_t columns;         /* that an atom's line must have at least */
} header;

static lw_status damaged(const reader *in, const char *expected, lwi_span found) {
    return found.begin == found.end
               ? LWI_FAIL(LW_ERROR_DATA, "%s: line %" PRId64 ": %s is missing", in->name, in->line,
                          expected)
               : LWI_FAIL(LW_ERROR_DATA, "%s: line %" PRId64 ": expected %s, not '%s'", in->name,
                          in->line, expected, lwi_show_cell(found).text);
}

static bool is_empty(lwi_span part) {
    return part.begin == part.end;
}

static bool is_space(char letter) {
    return letter == ' ' || letter == '\t' || letter == '\r';
}

static bool is_among(char letter, const char *letters) {
    return *letters != '\0' && letter != '\0' && strchr(letters, letter) != NULL;
}

static bool spells(lwi_span part, const char *word) {
    return (size_t)(part.end - part.begin) == strlen(word) &&
           strncasecmp(part.begin, word, strlen(word)) == 0;
}

static lwi_span take_line(reader *in) {
    const char *begin = in->rest.begin;
    const char *newline = memchr(begin, in->newline, (size_t)(in->rest.end - begin));
    in->rest.begin = newline != NULL ? newline + 1 : in->rest.end;
    in->line++;
    return (lwi_span){begin, newline != NULL ? newline : in->rest.end};
}

static void skip_gaps(lwi_span *rest, const char *separators) {
    while (!is_empty(*rest) && (is_space(*rest->begin) || is_among(*rest->begin, separators))) {
        rest->begin++;
    }
}

/* Words lie between spaces and `separators`. After the last, this gives an empty one. */
static inline lwi_span take_word(lwi_span *rest, const char *separators) {
    skip_gaps(rest, separators);
    const char *begin = rest->begin;
    while (!is_empty(*rest) && !is_space(*rest->begin) && !is_among(*rest->begin, separators)) {
        rest->begin++;
    }
    return (lwi_span){begin, rest->begin};
}

static bool parse_real(lwi_span word, double *value) {
    lwi_decimal number;
    if (is_empty(word) || !lwi_parse_decimal(word.begin, word.end, &number)) {
        return false;
    }
    *value = lwi_decimal_value(&number, word.begin, word.end);
    return isfinite(*value);
}

static bool parse_count(lwi_span word, int64_t *count) {
    lwi_decimal number;
    if (is_empty(word) || !lwi_parse_decimal(word.begin, word.end, &number) || !number.integer ||
        number.overlong || number.negative || number.digits > LW_MAX_PARTICLES) {
        return false;
    }
    *count = (int64_t)number.digits;
    return true;
}

static const char openers[] = "\"'{[";
static const char closers[] = "\"'}]";

/* A value is a word, or is enclosed in quotes or brackets. One that is never closed is a word, and
 * so are later ones that open alike, which keeps a line's time linear. */
static lwi_span take_value(lwi_span *rest, char *unclosed) {
    skip_gaps(rest, "");
    if (!is_empty(*rest) && is_among(*rest->begin, openers) && !is_among(*rest->begin, unclosed)) {
        const char opener = *rest->begin;
        const char closer = closers[strchr(openers, opener) - openers];
        int64_t depth = 1;
        bool escaped = false;
        for (const char *next = rest->begin + 1; next < rest->end; next++) {
            depth += escaped ? 0 : *next == closer ? -1 : *next == opener;
            escaped = !escaped && *next == '\\';
            if (depth == 0) {
                const lwi_span value = {rest->begin + 1, next};
                rest->begin = next + 1;
                return value;
            }
        }
        unclosed[strlen(unclosed)] = opener;
    }
    return take_word(rest, "");
}

static bool parse_lattice(lwi_span value, header *frame) {
    double cell[AXES * AXES];
    for (int i = 0; i < AXES * AXES; i++) {
        if (!parse_real(take_word(&value, ",[]"), &cell[i])) {
            return false;
        }
    }
    if (!is_empty(take_word(&value, ",[]"))) {
        return false;
    }
    memcpy(frame->cell, cell, sizeof cell);
    frame->has_cell = true;
    return true;
}

static bool parse_periodic(lwi_span value, header *frame) {
    uint8_t flags[AXES];
    int count = 0;
    for (lwi_span word; !is_empty(word = take_word(&value, ",[]")); count++) {
        const bool yes = spells(word, "T") || spells(word, "true") || spells(word, "1");
        const bool no = spells(word, "F") || spells(word, "false") || spells(word, "0");
        if (count == AXES || yes == no) {
            return false;
        }
        flags[count] = yes;
    }
    if (count != 1 && count != AXES) {
        return false;
    }
    for (int axis = 0; axis < AXES; axis++) {
        frame->periodic[axis] = flags[count == 1 ? 0 : axis];
    }
    frame->has_periodic = true;
    return true;
}

static bool parse_properties(lwi_span value, header *frame) {
    int64_t columns = 0;
    int64_t position_column = -1;
    for (lwi_span name; !is_empty(name = take_word(&value, ":"));) {
        const lwi_span type = take_word(&value, ":");
        int64_t width = 0;
        if (type.end - type.begin != 1 || !parse_count(take_word(&value, ":"), &width)) {
            return false;
        }
        if ((spells(name, "pos") || spells(name, "positions")) && width == AXES &&
            position_column < 0) {
            position_column = columns;
        }
        columns += width;
    }
    if (position_column >= 0) {
        frame->position_column = position_column;
        frame->columns = columns;
        frame->has_properties = true;
    }
    return position_column >= 0;
}

static bool starts_with_number(lwi_span value) {
    return lwi_classify_cell(take_word(&value, ",[]")) == LWI_CELL_NUMBER;
}

/* A key in other capitals may be a plain comment's word, so a bad value there is no damage, unless
 * it is a list of numbers. */
static lw_status parse_comment(const reader *in, lwi_span comment, header *frame) {
    static const struct {
        const char *key;
        bool (*parse)(lwi_span value, header *frame);
        const char *expected;
    } keys[] = {{"Lattice", parse_lattice, "a Lattice of nine numbers in quotes"},
                {"pbc", parse_periodic, "a pbc of one or three of T and F in quotes"},
                {"Properties", parse_properties, "a Properties list that has pos:R:3"}};
    *frame = (header){.position_column = 1, .columns = 1 + AXES};
    char unclosed[sizeof openers] = "";
    for (lwi_span key; !is_empty(key = take_word(&comment, "=\""));) {
        comment.begin += !is_empty(comment) && *comment.begin == '"';
        skip_gaps(&comment, "");
        if (is_empty(comment) || *comment.begin != '=') {
            continue;
        }
        comment.begin++;
        const lwi_span value = take_value(&comment, unclosed);
        const bool lists_numbers = value.end != comment.begin && starts_with_number(value);
        for (int i = 0; i < LWI_COUNT_OF(keys); i++) {
            if (spells(key, keys[i].key) && !keys[i].parse(value, frame) &&
                (lists_numbers || memcmp(key.begin, keys[i].key, strlen(keys[i].key)) == 0)) {
                return damaged(in, keys[i].expected, value);
            }
        }
    }
    if (!frame->has_periodic) {
        memset(frame->periodic, frame->has_cell, sizeof frame->periodic);
    }
    return LW_OK;
}

static lw_status parse_vector(const reader *in, lwi_span *line, double *vector) {
    static const char *const names[] = {"a number for x", "a number for y", "a number for z"};
    for (int axis = 0; axis < AXES; axis++) {
        const lwi_span word = take_word(line, "");
        if (!parse_real(word, &vector[axis])) {
            return damaged(in, names[axis], word);
        }
    }
    return LW_OK;
}

/* An element is a name or a count, though a program may write the count as 6.0. */
static bool is_coordinate(lwi_span word) {
    double value = 0;
    return *word.begin <= '9' && parse_real(word, &value) && (value < 0 || value != floor(value));
}

static lw_status read_atom(reader *in, const header *frame, double *position) {
    lwi_span line = take_line(in);
    for (int64_t column = 0; column < frame->columns; column++) {
        if (column == frame->position_column) {
            LWI_TRY(parse_vector(in, &line, position));
            column += AXES - 1;
            continue;
        }
        const lwi_span word = take_word(&line, "");
        if (is_empty(word)) {
            return damaged(in, column == 0 ? "an atom" : "a column that Properties lists", line);
        }
        if (!frame->has_properties && is_coordinate(word)) {
            return damaged(in, "an element before x, y and z", word);
        }
    }
    return LW_OK;
}

static lw_status read_vector_lines(reader *in, header *frame) {
    static const char *const names[] = {"VEC1", "VEC2", "VEC3"};
    for (int axis = 0; axis < AXES; axis++) {
        reader ahead = *in;
        lwi_span line = take_line(&ahead);
        if (!spells(take_word(&line, ""), names[axis])) {
            break;
        }
        *in = ahead;
        for (int other = 0; other < AXES; other++) {
            frame->periodic[other] = other <= axis;
        }
        LWI_TRY(parse_vector(in, &line, frame->cell + (ptrdiff_t)axis * AXES));
    }
    return LW_OK;
}

static bool resize(void *field, int64_t count, size_t item_size) {
    void *memory = NULL;
    memcpy((void *)&memory, field, sizeof memory);
    memory = realloc(memory, (size_t)count * item_size);
    if (memory != NULL) {
        memcpy(field, (const void *)&memory, sizeof memory);
    }
    return memory != NULL;
}

/* Makes room for one more frame, and for `atoms` in all. */
static lw_status make_room(reader *in, lwi_xyz *xyz, int64_t atoms) {
    bool enough = true;
    if (xyz->frames + 1 >= in->frame_room) {
        in->frame_room = 2 * (xyz->frames + 1);
        enough = resize((void *)&xyz->offsets, in->frame_room, sizeof(int64_t)) &&
                 resize((void *)&xyz->lines, in->frame_room, sizeof(int64_t)) &&
                 resize((void *)&xyz->cells, in->frame_room, sizeof(double[AXES][AXES])) &&
                 resize((void *)&xyz->periodic, in->frame_room, AXES);
    }
    if (enough && atoms >= in->atom_room) {
        in->atom_room = lwi_max(atoms + 1, 2 * in->atom_room);
        enough = resize((void *)&xyz->positions, in->atom_room, sizeof(double[AXES]));
    }
    return enough ? LW_OK : LWI_FAIL(LW_ERROR_MEMORY, "%s: does not fit in memory", in->name);
}

static lw_status cut_short(const reader *in, int64_t first_line, int64_t count) {
    return LWI_FAIL(LW_ERROR_DATA,
                    "%s: line %" PRId64 ": the file ends here, within the frame of %" PRId64
                    " atoms from line %" PRId64,
                    in->name, in->line, count, first_line);
}

static lw_status read_frame(reader *in, int64_t count, lwi_xyz *xyz) {
    const int64_t first_line = in->line;
    const int64_t first = xyz->frames > 0 ? xyz->offsets[xyz->frames] : 0;
    /* A damaged count must not decide how much memory is asked for. */
    const int64_t possible = (in->rest.end - in->rest.begin) / SHORTEST_ATOM_LINE + 1;
    LWI_TRY(make_room(in, xyz, first + lwi_min(count, possible)));
    if (is_empty(in->rest)) {
        return cut_short(in, first_line, count);
    }
    header frame;
    LWI_TRY(parse_comment(in, take_line(in), &frame));
    for (int64_t atom = first; atom < first + count; atom++) {
        if (is_empty(in->rest)) {
            return cut_short(in, first_line, count);
        }
        LWI_TRY(read_atom(in, &frame, xyz->positions + atom * AXES));
    }
    LWI_TRY(read_vector_lines(in, &frame));
    memcpy(xyz->cells + xyz->frames * AXES * AXES, frame.cell, sizeof frame.cell);
    memcpy(xyz->periodic + xyz->frames * AXES, frame.periodic, sizeof frame.periodic);
    xyz->lines[xyz->frames] = first_line;
    xyz->offsets[xyz->frames++] = first;
    xyz->offsets[xyz->frames] = first + count;
    return LW_OK;
}

lw_status lwi_read_xyz(const lwi_input *input, lwi_progress *progress, lwi_xyz *xyz) {
    *xyz = (lwi_xyz){0};
    reader in = {.name = input->name};
    LWI_TRY(lwi_find_text(input, &in.rest));
    in.newline = memchr(input->bytes, '\n', input->size) != NULL ? '\n' : '\r';
    while (!is_empty(in.rest)) {
        const lwi_span line = take_line(&in);
        lwi_span rest = line;
        const lwi_span word = take_word(&rest, "");
        int64_t count = 0;
        if (is_empty(word)) {
            continue;
        }
        if (!parse_count(word, &count) || !is_empty(take_word(&rest, ""))) {
            return damaged(&in, "a frame's number of atoms", line);
        }
        LWI_TRY(read_frame(&in, count, xyz));
        if (progress != NULL) {
            progress->total = (int64_t)input->size;
            progress->done = in.rest.begin - input->bytes;
        }
    }
    return xyz->frames > 0 ? LW_OK : LWI_FAIL(LW_ERROR_DATA, "%s: has no frames", in.name);
}

void lwi_free_xyz(lwi_xyz *xyz) {
    free(xyz->offsets);
    free(xyz->lines);
    free(xyz->positions);
    free(xyz->cells);
    free(xyz->periodic);
    *xyz = (lwi_xyz){0};
}
