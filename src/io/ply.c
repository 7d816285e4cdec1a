/* PLY: a header that lists elements, each with a count and properties, and then each element's
 * records in that order. The points are the element named vertex. */
#include "io/cloud.h"

enum { MOST_ELEMENTS = 64 };

typedef struct ply_header {
    int encoding; /* -1 until it is given */
    lwi_records elements[MOST_ELEMENTS];
    int element_count;
    lwi_property properties[LWI_MAX_PROPERTIES];
    int property_count;
} ply_header;

bool lwi_is_ply(const lwi_input *input) {
    lwi_span rest = lwi_text_of(input);
    lwi_span line = lwi_take_line(&rest);
    return lwi_cell_is_named(lwi_take_word(&line), "ply") && lwi_is_empty(lwi_take_word(&line));
}

static lw_status parse_type(const lwi_input *input, lwi_span word, lw_type *type) {
    static const char *const old_names[] = {"char", "uchar", "short", "ushort", "int",
                                            "uint", "long",  "ulong", "float",  "double"};
    for (*type = LW_I8; *type <= LW_F64; ++*type) {
        if (lwi_cell_among(word, (const char *[]){old_names[*type], lw_type_name(*type), NULL})) {
            return LW_OK;
        }
    }
    return LWI_BAD_LINE(input, word.begin, "'%s' is not a type of PLY", lwi_show_cell(word).text);
}

static lw_status parse_format(const lwi_input *input, lwi_span *line, ply_header *header) {
    static const char *const names[] = {[LWI_TEXT] = "ascii",
                                        [LWI_LITTLE_ENDIAN] = "binary_little_endian",
                                        [LWI_BIG_ENDIAN] = "binary_big_endian"};
    const lwi_span word = lwi_take_word(line);
    (void)lwi_take_word(line); /* the version, of which there has been only one */
    for (header->encoding = 0; header->encoding < LWI_COUNT_OF(names); header->encoding++) {
        if (lwi_cell_is_named(word, names[header->encoding])) {
            return LW_OK;
        }
    }
    return LWI_BAD_LINE(input, word.begin, "'%s' is not a format of PLY", lwi_show_cell(word).text);
}

static lw_status parse_element(const lwi_input *input, lwi_span *line, ply_header *header) {
    if (header->element_count == MOST_ELEMENTS) {
        return LWI_BAD_LINE(input, line->begin, "there are over %d elements", MOST_ELEMENTS);
    }
    lwi_records *element = &header->elements[header->element_count++];
    *element = (lwi_records){lwi_take_word(line),
                             .properties = header->properties + header->property_count};
    return lwi_take_count(input, line, "an element's count", &element->count);
}

static lw_status parse_property(const lwi_input *input, lwi_span *line, ply_header *header) {
    if (header->element_count == 0) {
        return LWI_BAD_LINE(input, line->begin, "a property comes before any element");
    }
    if (header->property_count == LWI_MAX_PROPERTIES) {
        return LWI_BAD_LINE(input, line->begin, "there are over %d properties", LWI_MAX_PROPERTIES);
    }
    header->elements[header->element_count - 1].property_count++;
    lwi_property *property = &header->properties[header->property_count++];
    *property = (lwi_property){.repeats = 1, .role = LWI_UNUSED};
    lwi_span word = lwi_take_word(line);
    if (lwi_cell_is_named(word, "list")) {
        property->repeats = -1;
        LWI_TRY(parse_type(input, lwi_take_word(line), &property->length_type));
        if (property->length_type >= LW_F32) {
            return LWI_BAD_LINE(input, word.begin, "a list's length must be an integer");
        }
        word = lwi_take_word(line);
    }
    LWI_TRY(parse_type(input, word, &property->type));
    property->name = lwi_take_word(line);
    return lwi_is_empty(property->name)
               ? LWI_BAD_LINE(input, word.begin, "the property has no name")
               : LW_OK;
}

static lw_status parse_header(const lwi_input *input, lwi_span *rest, ply_header *header) {
    static const char *const remarks[] = {"comment", "obj_info", NULL};
    (void)lwi_take_line(rest);
    for (;;) {
        lwi_span line = lwi_take_line(rest);
        const lwi_span word = lwi_take_word(&line);
        if (lwi_cell_is_named(word, "end_header")) {
            return header->encoding >= 0
                       ? LW_OK
                       : LWI_BAD_LINE(input, word.begin, "the header has given no format");
        }
        if (lwi_cell_is_named(word, "format")) {
            LWI_TRY(parse_format(input, &line, header));
        } else if (lwi_cell_is_named(word, "element")) {
            LWI_TRY(parse_element(input, &line, header));
        } else if (lwi_cell_is_named(word, "property")) {
            LWI_TRY(parse_property(input, &line, header));
        } else if (lwi_is_empty(word)) {
            return LWI_BAD_LINE(input, word.begin, "the file ends before end_header");
        } else if (!lwi_cell_among(word, remarks)) {
            return LWI_BAD_LINE(input, word.begin,
                                "expected format, element, property or end_header, not '%s'",
                                lwi_show_cell(word).text);
        }
    }
}

lw_status lwi_read_ply(lw_context *context, const lwi_input *input, bool color,
                       lwi_ndarray *points) {
    lwi_span rest;
    LWI_TRY(lwi_find_text(input, &rest));
    if (!lwi_is_ply(input)) {
        return LWI_BAD_LINE(input, input->bytes, "a PLY file must start with 'ply'");
    }
    ply_header header = {.encoding = -1};
    LWI_TRY(parse_header(input, &rest, &header));
    lwi_records *const end = header.elements + header.element_count;
    lwi_records *vertices = NULL;
    for (lwi_records *element = header.elements; element < end; element++) {
        element->encoding = (lwi_encoding)header.encoding;
        LWI_TRY(lwi_check_room(input, element, (size_t)(rest.end - rest.begin)));
        if (lwi_cell_is_named(element->name, "vertex")) {
            if (vertices != NULL) {
                return LWI_BAD_LINE(input, element->name.begin, "a second element is named vertex");
            }
            vertices = element;
        }
    }
    if (vertices == NULL) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: the header has no element named vertex", input->name);
    }
    LWI_TRY(lwi_prepare_points(context, input, vertices, color, points));
    for (const lwi_records *element = header.elements; element < end; element++) {
        LWI_TRY(
            lwi_take_records(context, input, element, &rest, element == vertices ? points : NULL));
    }
    return lwi_check_end(input, vertices->encoding, rest);
}
