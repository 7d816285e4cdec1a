/* The Point Cloud Library's PCD: header lines that start with a keyword, of which DATA is the last.
 * Compressed data is its two sizes in 32 bits, and then planes that LZF has packed. */
#include "io/cloud.h"

#include "core/libraries.h"

#include <inttypes.h>
#ifdef LWI_WITH_LZF
#include <lzf.h>
#endif

/* LZF's longest match is 264 bytes, and takes 3. */
enum { GREATEST_LZF_RATIO = 88 };

typedef enum keyword {
    VERSION,
    FIELDS,
    SIZE,
    TYPE,
    COUNT,
    WIDTH,
    HEIGHT,
    VIEWPOINT,
    POINTS,
    DATA,
    KEYWORD_COUNT
} keyword;

static const char *const keywords[KEYWORD_COUNT] = {
    "VERSION", "FIELDS", "SIZE", "TYPE", "COUNT", "WIDTH", "HEIGHT", "VIEWPOINT", "POINTS", "DATA"};

static lwi_span take_header_line(lwi_span *rest) {
    lwi_span line = lwi_take_line(rest);
    while (!lwi_is_empty(line) && *line.begin == '#') {
        line = lwi_take_line(rest);
    }
    return line;
}

static keyword keyword_of(lwi_span word) {
    keyword found = VERSION;
    while (found < KEYWORD_COUNT && !lwi_cell_is_named(word, keywords[found])) {
        found++;
    }
    return found;
}

/* A table's header could start with one keyword, but its first row could not. */
bool lwi_is_pcd(const lwi_input *input) {
    lwi_span rest = lwi_text_of(input);
    lwi_span first = take_header_line(&rest);
    lwi_span second = take_header_line(&rest);
    return keyword_of(lwi_take_word(&first)) <= FIELDS &&
           keyword_of(lwi_take_word(&second)) < KEYWORD_COUNT;
}

/* Sets each keyword's text, or leaves NULLs. */
static lw_status split_header(const lwi_input *input, lwi_span *rest, lwi_span *lines) {
    while (lines[DATA].begin == NULL) {
        lwi_span line = take_header_line(rest);
        const lwi_span word = lwi_take_word(&line);
        const keyword found = keyword_of(word);
        if (lwi_is_empty(word)) {
            return LWI_BAD_LINE(input, word.begin, "the file ends before DATA");
        }
        if (found == KEYWORD_COUNT || lines[found].begin != NULL) {
            return LWI_BAD_LINE(input, word.begin, "'%s' is %s", lwi_show_cell(word).text,
                                found == KEYWORD_COUNT ? "not a keyword of PCD" : "given twice");
        }
        lines[found] = line;
    }
    for (keyword needed = FIELDS; needed <= TYPE; needed++) {
        if (lines[needed].begin == NULL) {
            return LWI_BAD_LINE(input, lines[DATA].begin, "the header has given no %s",
                                keywords[needed]);
        }
    }
    return LW_OK;
}

static lw_status parse_field(const lwi_input *input, lwi_span *lines, lwi_property *field) {
    static const char *const letters[] = {"I", "U", "I", "U", "I", "U", "I", "U", "F", "F"};
    int64_t size = 0;
    LWI_TRY(lwi_take_count(input, &lines[SIZE], "each field's SIZE", &size));
    if (lines[COUNT].begin != NULL) {
        LWI_TRY(lwi_take_count(input, &lines[COUNT], "each field's COUNT", &field->repeats));
    }
    const lwi_span letter = lwi_take_word(&lines[TYPE]);
    for (field->type = LW_I8; field->type <= LW_F64; field->type++) {
        if (lwi_cell_is_named(letter, letters[field->type]) &&
            (int64_t)lw_type_size(field->type) == size) {
            return LW_OK;
        }
    }
    return LWI_BAD_LINE(input, letter.begin, "the field %s cannot have TYPE '%s' and SIZE %" PRId64,
                        lwi_show_cell(field->name).text, lwi_show_cell(letter).text, size);
}

static lw_status parse_fields(const lwi_input *input, lwi_span *lines, lwi_records *records) {
    for (lwi_span name; !lwi_is_empty(name = lwi_take_word(&lines[FIELDS]));) {
        if (records->property_count == LWI_MAX_PROPERTIES) {
            return LWI_BAD_LINE(input, name.begin, "there are over %d fields", LWI_MAX_PROPERTIES);
        }
        lwi_property *field = &records->properties[records->property_count++];
        *field = (lwi_property){name, .repeats = 1, .role = LWI_UNUSED};
        LWI_TRY(parse_field(input, lines, field));
    }
    for (keyword listed = SIZE; listed <= COUNT; listed++) {
        if (lines[listed].begin != NULL && !lwi_is_empty(lwi_take_word(&lines[listed]))) {
            return LWI_BAD_LINE(input, lines[listed].begin, "%s has more entries than FIELDS",
                                keywords[listed]);
        }
    }
    return LW_OK;
}

static lw_status parse_count(const lwi_input *input, lwi_span *lines, int64_t *count) {
    int64_t given[KEYWORD_COUNT] = {[HEIGHT] = 1};
    for (keyword extent = WIDTH; extent <= POINTS; extent++) {
        if (extent != VIEWPOINT && lines[extent].begin != NULL) {
            LWI_TRY(lwi_take_count(input, &lines[extent], keywords[extent], &given[extent]));
        }
    }
    if (lines[WIDTH].begin == NULL) {
        *count = given[POINTS];
        return lines[POINTS].begin != NULL
                   ? LW_OK
                   : LWI_BAD_LINE(input, lines[DATA].begin, "the header has given no POINTS");
    }
    if (__builtin_mul_overflow(given[WIDTH], given[HEIGHT], count) ||
        (lines[POINTS].begin != NULL && given[POINTS] != *count)) {
        return LWI_BAD_LINE(input, lines[WIDTH].begin, "WIDTH times HEIGHT differs from POINTS");
    }
    return LW_OK;
}

static lw_status parse_encoding(const lwi_input *input, lwi_span line, lwi_encoding *encoding) {
    const lwi_span word = lwi_take_word(&line);
    *encoding = lwi_cell_is_named(word, "ascii")    ? LWI_TEXT
                : lwi_cell_is_named(word, "binary") ? LWI_LITTLE_ENDIAN
                                                    : LWI_PLANES;
    return *encoding != LWI_PLANES || lwi_cell_is_named(word, "binary_compressed")
               ? LW_OK
               : LWI_BAD_LINE(input, word.begin,
                              "DATA must be ascii, binary or binary_compressed, not '%s'",
                              lwi_show_cell(word).text);
}

/* Sets *made to the number of bytes that came out, which is 0 for damaged data. */
static lw_status decompress(const char *packed, uint32_t packed_size, void *planes, uint32_t size,
                            uint32_t *made) {
#ifdef LWI_WITH_LZF
    struct {
        LWI_POINTER_TO(lzf_decompress)
    } lzf;
    LWI_TRY(lwi_load_library("liblzf.so.1", "liblzf1",
                             (const char *[]){LWI_NAME_OF(lzf_decompress) NULL}, &lzf));
    *made = lzf.lzf_decompress(packed, packed_size, planes, size);
    return LW_OK;
#else
    (void)packed, (void)packed_size, (void)planes, (void)size;
    *made = 0;
    return lwi_built_without("liblzf-dev");
#endif
}

/* Takes the two sizes, and checks them against the header and the file. */
static lw_status take_sizes(const lwi_input *input, const lwi_records *records, lwi_span *rest,
                            uint32_t *packed_size, uint32_t *size) {
    const ptrdiff_t place = rest->begin - input->bytes;
    const ptrdiff_t left = rest->end - rest->begin - (ptrdiff_t)sizeof(uint32_t[2]);
    if (left < 0) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: byte %td: the file ends before its compressed data",
                        input->name, place);
    }
    memcpy(packed_size, rest->begin, sizeof *packed_size);
    memcpy(size, rest->begin + sizeof *packed_size, sizeof *size);
    rest->begin = rest->end - left;
    if (*packed_size > left) {
        return LWI_FAIL(LW_ERROR_DATA,
                        "%s: byte %td: the file promises %" PRIu32
                        " bytes of compressed data, but holds %td",
                        input->name, place, *packed_size, left);
    }
    int64_t promised = 0;
    if (__builtin_mul_overflow(records->count, lwi_record_bytes(records), &promised) ||
        promised != *size || promised > (int64_t)*packed_size * GREATEST_LZF_RATIO) {
        return LWI_FAIL(LW_ERROR_DATA,
                        "%s: byte %td: the header promises %" PRId64 " points of %" PRId64
                        " bytes, but the data is %" PRIu32 " bytes compressed to %" PRIu32,
                        input->name, place, records->count, lwi_record_bytes(records), *size,
                        *packed_size);
    }
    return LW_OK;
}

static lw_status read_compressed(lw_context *context, const lwi_input *input, lwi_records *records,
                                 lwi_span *rest, bool color, lwi_ndarray *points) {
    uint32_t packed_size = 0;
    uint32_t size = 0;
    LWI_TRY(take_sizes(input, records, rest, &packed_size, &size));
    LWI_TRY(lwi_prepare_points(context, input, records, color, points));
    void *planes = NULL;
    LWI_TRY(lw_allocate(context, size, &planes));
    uint32_t made = 0;
    lw_status status = decompress(rest->begin, packed_size, planes, size, &made);
    if (status == LW_OK && made != size) {
        status = LWI_FAIL(LW_ERROR_DATA, "%s: the compressed data from byte %td is damaged",
                          input->name, rest->begin - input->bytes);
    }
    if (status == LW_OK) {
        lwi_span unpacked = {planes, (const char *)planes + size};
        status = lwi_take_records(context, input, records, &unpacked, points);
    }
    lw_free(context, planes);
    rest->begin += packed_size;
    return status;
}

lw_status lwi_read_pcd(lw_context *context, const lwi_input *input, bool color,
                       lwi_ndarray *points) {
    lwi_span rest;
    LWI_TRY(lwi_find_text(input, &rest));
    lwi_span lines[KEYWORD_COUNT] = {0};
    lwi_property fields[LWI_MAX_PROPERTIES];
    lwi_records records = {lwi_span_of("point"), .properties = fields};
    LWI_TRY(split_header(input, &rest, lines));
    LWI_TRY(parse_fields(input, lines, &records));
    LWI_TRY(parse_count(input, lines, &records.count));
    LWI_TRY(parse_encoding(input, lines[DATA], &records.encoding));
    if (records.encoding == LWI_PLANES && records.count > 0) {
        LWI_TRY(read_compressed(context, input, &records, &rest, color, points));
    } else {
        LWI_TRY(lwi_check_room(input, &records, (size_t)(rest.end - rest.begin)));
        LWI_TRY(lwi_prepare_points(context, input, &records, color, points));
        LWI_TRY(lwi_take_records(context, input, &records, &rest, points));
    }
    while (!lwi_is_empty(rest) && *rest.begin == 0) {
        rest.begin++; /* PCL pads a file to whole pages */
    }
    return lwi_check_end(input, records.encoding, rest);
}
