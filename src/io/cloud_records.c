/* One thread finds where each block of records starts, which is quick, and all of them then read
 * the blocks. */
#include "io/cloud.h"

#include "core/types.h"
#include "cpu/first_bad.h"
#include "cpu/pool.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { BLOCK_RECORDS = 1 << 13, BLOCKS_PER_THREAD = 2, COLUMNS = 2 * LWI_AXES };

typedef struct record_reader {
    const lwi_input *input;
    const lwi_records *records;
    const lwi_ndarray *points;
    const char *end;
    const char **starts; /* of the blocks; for planes, each is the start of the first plane */
    lwi_first_bad first_bad;
} record_reader;

static inline double load_number(lw_type type, const char *bytes, lwi_encoding encoding) {
    static const uint8_t sizes[LWI_TYPE_COUNT] = {1, 1, 2, 2, 4, 4, 8, 8, 4, 8};
    const int size = sizes[type];
    lwi_value value = {.u64 = 0};
    if (size == sizeof value.u32) {
        memcpy(&value, bytes, sizeof value.u32);
    } else if (size == sizeof value.u8) {
        value.u8 = (uint8_t)*bytes;
    } else {
        memcpy(&value, bytes, (size_t)size);
    }
    const int spare_bits = 64 - 8 * size;
    if (encoding == LWI_BIG_ENDIAN) {
        value.u64 = __builtin_bswap64(value.u64) >> spare_bits;
    }
    if (lwi_is_float(type)) {
        return type == LW_F32 ? value.f32 : value.f64;
    }
    return lwi_is_signed_integer(type) ? (double)((int64_t)(value.u64 << spare_bits) >> spare_bits)
                                       : (double)value.u64;
}

static void unpack_color(uint32_t bits, double *point) {
    for (int channel = 0; channel < LWI_AXES; channel++) {
        point[LWI_BLUE - channel] = (bits >> 8 * channel & UINT8_MAX) / (double)UINT8_MAX;
    }
}

static inline void set_column(const lwi_property *property, double value, double *point) {
    const bool scaled = property->role >= LWI_RED && !lwi_is_float(property->type);
    point[property->role] =
        scaled ? value / (property->type == LW_U16 ? UINT16_MAX : UINT8_MAX) : value;
}

static inline void set_from_bytes(const lwi_property *property, const char *bytes,
                                  lwi_encoding encoding, double *point) {
    if (property->role == LWI_PACKED_COLOR) {
        unpack_color((uint32_t)load_number(LW_U32, bytes, encoding), point);
    } else if (property->role != LWI_UNUSED) {
        set_column(property, load_number(property->type, bytes, encoding), point);
    }
}

static void set_from_text(const lwi_property *property, double value, double *point) {
    if (property->role != LWI_PACKED_COLOR) {
        set_column(property, value, point);
    } else if (property->type == LW_F32 && !isnan(value)) {
        unpack_color((lwi_value){.f32 = (float)value}.u32, point);
    } else if (value >= INT32_MIN && value <= UINT32_MAX) {
        unpack_color((uint32_t)(int64_t)value, point);
    } else {
        point[LWI_RED] = NAN;
    }
}

static lw_status take_text_record(const record_reader *reader, const char **at, double *point) {
    const lwi_records *records = reader->records;
    lwi_span rest = {*at, reader->end};
    lwi_span line = lwi_take_line(&rest);
    *at = rest.begin;
    for (int i = 0; i < records->property_count; i++) {
        const lwi_property *property = &records->properties[i];
        int64_t repeats = property->repeats;
        LWI_TRY(repeats < 0 ? lwi_take_count(reader->input, &line, "a list's length", &repeats)
                            : LW_OK);
        for (; repeats > 0; repeats--) {
            const lwi_span word = lwi_take_word(&line);
            lwi_decimal number;
            if (!lwi_parse_decimal(word.begin, word.end, &number)) {
                return LWI_BAD_LINE(reader->input, word.begin, "expected a number for %s, not '%s'",
                                    lwi_show_cell(property->name).text, lwi_show_cell(word).text);
            }
            if (property->role != LWI_UNUSED) {
                set_from_text(property, lwi_decimal_value(&number, word.begin, word.end), point);
            }
        }
    }
    const lwi_span extra = lwi_take_word(&line);
    return lwi_is_empty(extra) ? LW_OK
                               : LWI_BAD_LINE(reader->input, extra.begin,
                                              "'%s' is one number more than the header describes",
                                              lwi_show_cell(extra).text);
}

/* Says whether the record fits, and if so moves past it. Without a point, it is only measured. */
static inline bool take_binary_record(const record_reader *reader, const char **start,
                                      double *point) {
    const lwi_records *records = reader->records;
    const char *at = *start;
    for (int i = 0; i < records->property_count; i++) {
        const lwi_property *property = &records->properties[i];
        int64_t repeats = property->repeats;
        if (repeats < 0) {
            const int64_t size = (int64_t)lw_type_size(property->length_type);
            if (size > reader->end - at) {
                return false;
            }
            const double length = load_number(property->length_type, at, records->encoding);
            repeats = length >= 0 && length <= (double)LW_MAX_COUNT ? (int64_t)length : -1;
            at += size;
        }
        const int64_t bytes = repeats * (int64_t)lw_type_size(property->type);
        if (repeats < 0 || bytes > reader->end - at) {
            return false;
        }
        if (point != NULL) {
            set_from_bytes(property, at, records->encoding, point);
        }
        at += bytes;
    }
    *start = at;
    return true;
}

static void take_from_planes(const lwi_records *records, const char *plane, int64_t record,
                             double *point) {
    for (int i = 0; i < records->property_count; i++) {
        const lwi_property *property = &records->properties[i];
        const int64_t bytes = property->repeats * (int64_t)lw_type_size(property->type);
        set_from_bytes(property, plane + record * bytes, LWI_PLANES, point);
        plane += records->count * bytes;
    }
}

static void store_point(const lwi_ndarray *points, int64_t record, const double *point) {
    const int64_t columns = points->extents[1];
    for (int64_t column = 0; column < columns; column++) {
        const double value = point[column];
        if (points->type == LW_F32) {
            ((float *)points->owned)[record * columns + column] = (float)value;
        } else {
            ((double *)points->owned)[record * columns + column] = value;
        }
    }
}

static lw_status read_block(const record_reader *reader, int64_t block) {
    const lwi_records *records = reader->records;
    const char *at = reader->starts[block];
    const int64_t end = lwi_min(records->count, (block + 1) * BLOCK_RECORDS);
    for (int64_t record = block * BLOCK_RECORDS; record < end; record++) {
        double point[COLUMNS] = {0};
        if (records->encoding == LWI_TEXT) {
            LWI_TRY(take_text_record(reader, &at, point));
        } else if (records->encoding == LWI_PLANES) {
            take_from_planes(records, at, record, point);
        } else {
            (void)take_binary_record(reader, &at, point); /* find_blocks has measured it */
        }
        if (reader->points != NULL) {
            store_point(reader->points, record, point);
        }
    }
    return LW_OK;
}

static void try_block(void *shared, int64_t block, int worker) {
    (void)worker;
    record_reader *reader = shared;
    if (block < reader->first_bad && read_block(reader, block) != LW_OK) {
        lwi_note_bad(&reader->first_bad, block);
    }
}

static bool has_lists(const lwi_records *records) {
    bool found = false;
    for (int i = 0; i < records->property_count; i++) {
        found |= records->properties[i].repeats < 0;
    }
    return found;
}

/* Moves past a record whose length has to be found. */
static lw_status pass_record(const record_reader *reader, int64_t record, lwi_span *rest) {
    const lwi_records *records = reader->records;
    const lwi_input *input = reader->input;
    if (records->encoding == LWI_TEXT) {
        return !lwi_is_empty(lwi_take_line(rest))
                   ? LW_OK
                   : LWI_BAD_LINE(input, rest->end,
                                  "the file ends after %" PRId64 " of its %" PRId64 " %s records",
                                  record, records->count, lwi_show_cell(records->name).text);
    }
    if (!take_binary_record(reader, &rest->begin, NULL)) {
        return LWI_FAIL(LW_ERROR_DATA,
                        "%s: byte %td: %s %" PRId64 " of %" PRId64 " does not fit in the file",
                        input->name, rest->begin - input->bytes, lwi_show_cell(records->name).text,
                        record, records->count);
    }
    return LW_OK;
}

static lw_status find_blocks(const record_reader *reader, lwi_span *rest) {
    const lwi_records *records = reader->records;
    const bool regular = records->encoding != LWI_TEXT && !has_lists(records);
    const char *first = rest->begin;
    for (int64_t begin = 0; begin < records->count; begin += BLOCK_RECORDS) {
        const int64_t end = lwi_min(records->count, begin + BLOCK_RECORDS);
        reader->starts[begin / BLOCK_RECORDS] =
            records->encoding == LWI_PLANES ? first : rest->begin;
        rest->begin += regular ? (end - begin) * lwi_record_bytes(records) : 0;
        for (int64_t record = begin; record < end && !regular; record++) {
            LWI_TRY(pass_record(reader, record, rest));
        }
    }
    return LW_OK;
}

static lw_status read_blocks(lw_context *context, record_reader *reader, int64_t blocks,
                             lwi_span *rest) {
    LWI_TRY(find_blocks(reader, rest));
    if (reader->points == NULL && reader->records->encoding != LWI_TEXT) {
        return LW_OK;
    }
    LWI_TRY(lwi_parallel(context, lwi_workers(context, blocks, BLOCKS_PER_THREAD), blocks,
                         try_block, reader));
    /* A message belongs to a thread, so this one has to meet the fault itself. */
    return reader->first_bad == LWI_NONE_BAD ? LW_OK : read_block(reader, reader->first_bad);
}

lw_status lwi_take_records(lw_context *context, const lwi_input *input, const lwi_records *records,
                           lwi_span *rest, const lwi_ndarray *points) {
    if (records->count == 0 || lwi_record_bytes(records) == 0) {
        return LW_OK;
    }
    LWI_TRY(lwi_check_room(input, records, (size_t)(rest->end - rest->begin)));
    const int64_t blocks = lwi_divide_up(records->count, BLOCK_RECORDS);
    record_reader reader = {input, records, points, rest->end, .first_bad = LWI_NONE_BAD};
    reader.starts = calloc((size_t)blocks, sizeof *reader.starts);
    if (reader.starts == NULL) {
        return lwi_file_error(input->name);
    }
    const lw_status status = read_blocks(context, &reader, blocks, rest);
    free(reader.starts);
    return status;
}
