/* What PLY and PCD share: a header of words, and then records of typed properties, as lines of text
 * or as bytes. */
#ifndef LWI_CLOUD_H
#define LWI_CLOUD_H

#include "io/cells.h"

enum { LWI_MAX_PROPERTIES = 1024, LWI_AXES = 3 };

/* The first six are a point's columns. */
typedef enum lwi_role {
    LWI_X,
    LWI_Y,
    LWI_Z,
    LWI_RED,
    LWI_GREEN,
    LWI_BLUE,
    LWI_PACKED_COLOR, /* 0xAARRGGBB, in the bits of an integer or a float */
    LWI_UNUSED
} lwi_role;

typedef struct lwi_property {
    lwi_span name;
    lw_type type;
    int64_t repeats;     /* how many numbers it has, or -1 for a list */
    lw_type length_type; /* of the number that starts a list */
    lwi_role role;
} lwi_property;

typedef enum lwi_encoding {
    LWI_TEXT,
    LWI_LITTLE_ENDIAN,
    LWI_BIG_ENDIAN,
    LWI_PLANES /* little-endian, with all of one property before the next; no lists */
} lwi_encoding;

/* Records that are alike. */
typedef struct lwi_records {
    lwi_span name; /* of one record */
    lwi_encoding encoding;
    int64_t count;
    lwi_property *properties;
    int property_count;
} lwi_records;

/* What a file's numbers are searched as. */
static inline lw_type lwi_point_type(lw_type stored) {
    return stored == LW_F32 || stored == LW_I8 || stored == LW_U8 ? LW_F32 : LW_F64;
}

static inline lwi_span lwi_span_of(const char *text) {
    return (lwi_span){text, text + strlen(text)};
}

/* Takes the next line that is not blank, without its end. It is empty if there is none. */
lwi_span lwi_take_line(lwi_span *rest);

/* Takes what lies before the next space or tab. It is empty at the end of the line. */
lwi_span lwi_take_word(lwi_span *line);

/* Takes a word that must be a count. `what` names it in the message. */
lw_status lwi_take_count(const lwi_input *input, lwi_span *line, const char *what, int64_t *count);

static inline bool lwi_is_empty(lwi_span text) {
    return text.begin == text.end;
}

/* Refuses more records than `bytes` could hold. */
lw_status lwi_check_room(const lwi_input *input, const lwi_records *records, size_t bytes);

/* The size of a binary record whose lists are empty. */
int64_t lwi_record_bytes(const lwi_records *records);

/* Gives the properties their roles by their names, and allocates the points. */
lw_status lwi_prepare_points(lw_context *context, const lwi_input *input, lwi_records *records,
                             bool color, lwi_ndarray *points);

/* Takes the records from the start of `rest`, into prepared points. With NULL for those, it only
 * checks them. */
lw_status lwi_take_records(lw_context *context, const lwi_input *input, const lwi_records *records,
                           lwi_span *rest, const lwi_ndarray *points);

/* Refuses anything but blank lines after text, or one line end after bytes. More would hide a
 * binary file that grew when it was copied as text. */
lw_status lwi_check_end(const lwi_input *input, lwi_encoding encoding, lwi_span rest);

bool lwi_is_ply(const lwi_input *input);
bool lwi_is_pcd(const lwi_input *input);
lw_status lwi_read_ply(lw_context *context, const lwi_input *input, bool color,
                       lwi_ndarray *points);
lw_status lwi_read_pcd(lw_context *context, const lwi_input *input, bool color,
                       lwi_ndarray *points);

#endif
