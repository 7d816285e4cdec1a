/* The words of a PLY or PCD header, and what its properties mean. */
#include "io/cloud.h"

#include <inttypes.h>

static const char *const *const role_names[LWI_UNUSED] = {
    (const char *const[]){"x", NULL},
    (const char *const[]){"y", NULL},
    (const char *const[]){"z", NULL},
    (const char *const[]){"red", "r", "diffuse_red", NULL},
    (const char *const[]){"green", "g", "diffuse_green", NULL},
    (const char *const[]){"blue", "b", "diffuse_blue", NULL},
    (const char *const[]){"rgb", "rgba", NULL},
};

lwi_span lwi_take_line(lwi_span *rest) {
    const char *begin = rest->begin;
    while (begin < rest->end && (lwi_is_padding(*begin, ' ') || lwi_is_line_end(*begin))) {
        begin++;
    }
    const char *end = lwi_find_cell_end(begin, rest->end, LWI_NO_SEPARATOR);
    rest->begin = lwi_after_line_end(end, rest->end);
    return (lwi_span){begin, end};
}

lwi_span lwi_take_word(lwi_span *line) {
    const char *begin = lwi_skip_padding(line->begin, line->end, ' ');
    line->begin = lwi_find_cell_end(begin, line->end, ' ');
    return (lwi_span){begin, line->begin};
}

lw_status lwi_take_count(const lwi_input *input, lwi_span *line, const char *what, int64_t *count) {
    const lwi_span word = lwi_take_word(line);
    lwi_decimal number;
    if (!lwi_parse_decimal(word.begin, word.end, &number) || !number.integer || number.negative ||
        number.overlong || number.digits > LW_MAX_COUNT) {
        return LWI_BAD_LINE(input, word.begin, "%s must be a whole number up to 2^40, not '%s'",
                            what, lwi_show_cell(word).text);
    }
    *count = (int64_t)number.digits;
    return LW_OK;
}

int64_t lwi_record_bytes(const lwi_records *records) {
    int64_t bytes = 0;
    for (int i = 0; i < records->property_count; i++) {
        const lwi_property *property = &records->properties[i];
        bytes += property->repeats < 0 ? (int64_t)lw_type_size(property->length_type)
                                       : property->repeats * (int64_t)lw_type_size(property->type);
    }
    return bytes;
}

/* A number in text needs a digit, and unless it ends the file, a space or a line end. */
static int64_t least_text_bytes(const lwi_records *records) {
    int64_t numbers = 0;
    for (int i = 0; i < records->property_count; i++) {
        numbers += records->properties[i].repeats < 0 ? 1 : records->properties[i].repeats;
    }
    return 2 * numbers;
}

lw_status lwi_check_room(const lwi_input *input, const lwi_records *records, size_t bytes) {
    const bool text = records->encoding == LWI_TEXT;
    const int64_t each = text ? least_text_bytes(records) : lwi_record_bytes(records);
    if (each > 0 && records->count > ((int64_t)bytes + text) / each) {
        return LWI_FAIL(LW_ERROR_DATA,
                        "%s: the header promises %" PRId64 " %s records of at least %" PRId64
                        " bytes, but the file ends at byte %zu, with %zu left for them",
                        input->name, records->count, lwi_show_cell(records->name).text, each,
                        input->size, bytes);
    }
    return LW_OK;
}

/* Sets *found to the property with one of the role's names, or to NULL. */
static lw_status give_role(const lwi_input *input, lwi_records *records, lwi_role role,
                           const lwi_property **found) {
    *found = NULL;
    for (const char *const *name = role_names[role]; *name != NULL && *found == NULL; name++) {
        for (int i = 0; i < records->property_count; i++) {
            lwi_property *property = &records->properties[i];
            if (!lwi_cell_is_named(property->name, *name)) {
                continue;
            }
            if (*found != NULL || property->repeats != 1) {
                return LWI_BAD_LINE(input, property->name.begin, "a point has more than one %s",
                                    *name);
            }
            property->role = role;
            *found = property;
        }
    }
    return LW_OK;
}

static lw_status find_color(const lwi_input *input, lwi_records *records) {
    const lwi_property *found = NULL;
    LWI_TRY(give_role(input, records, LWI_PACKED_COLOR, &found));
    if (found != NULL) {
        return lw_type_size(found->type) == sizeof(uint32_t)
                   ? LW_OK
                   : LWI_BAD_LINE(input, found->name.begin, "a packed colour must have 4 bytes");
    }
    for (lwi_role role = LWI_RED; role <= LWI_BLUE; role++) {
        LWI_TRY(give_role(input, records, role, &found));
        if (found == NULL) {
            return LWI_FAIL(LW_ERROR_DATA, "%s: the points have no colour: neither rgb nor %s",
                            input->name, role_names[role][0]);
        }
    }
    return LW_OK;
}

lw_status lwi_prepare_points(lw_context *context, const lwi_input *input, lwi_records *records,
                             bool color, lwi_ndarray *points) {
    *points = (lwi_ndarray){LW_F32, .rank = 2,
                            .extents = {records->count, color ? 2 * LWI_AXES : LWI_AXES}};
    for (lwi_role role = LWI_X; role <= LWI_Z; role++) {
        const lwi_property *found = NULL;
        LWI_TRY(give_role(input, records, role, &found));
        if (found == NULL) {
            return LWI_FAIL(LW_ERROR_DATA, "%s: the header gives the points no %s", input->name,
                            role_names[role][0]);
        }
        points->type = lwi_point_type(found->type) == LW_F64 ? LW_F64 : points->type;
    }
    LWI_TRY(color ? find_color(input, records) : LW_OK);
    return lwi_array_allocate(context, points);
}

lw_status lwi_check_end(const lwi_input *input, lwi_encoding encoding, lwi_span rest) {
    if (encoding == LWI_TEXT) {
        rest.begin = lwi_take_line(&(lwi_span){rest.begin, rest.end}).begin;
    } else if (!lwi_is_empty(rest) && lwi_is_line_end(*rest.begin)) {
        rest.begin = lwi_after_line_end(rest.begin, rest.end);
    }
    if (lwi_is_empty(rest)) {
        return LW_OK;
    }
    return encoding == LWI_TEXT
               ? LWI_BAD_LINE(input, rest.begin, "the file holds more than its header promises")
               : LWI_FAIL(LW_ERROR_DATA,
                          "%s: byte %td: the file holds more than its header promises", input->name,
                          rest.begin - input->bytes);
}
