/* PLY and PCD. Asking for colour must not move a point. */
#include "formats.h"
#include "io/points.h"

enum { FIELDS = 7, AXES = 3, LITERAL_RUN = 32 };

typedef enum encoding { TEXT, LITTLE, OTHER, ENCODINGS } encoding;

typedef struct cloud {
    encoding encoding;
    int count;
    const char *names[FIELDS];
    int first; /* the field that holds x */
    lw_type types[FIELDS];
} cloud;

static cloud draw_cloud(uint64_t *state) {
    const bool packed = random_below(state, 2);
    const char *names[FIELDS] = {"x", "y", "z", packed ? "rgb" : "red", "green", "blue", "nx"};
    cloud drawn = {(encoding)random_below(state, ENCODINGS), 1 + (int)random_below(state, 12),
                   .first = (int)random_below(state, FIELDS)};
    for (int i = 0; i < FIELDS; i++) {
        const int field = (drawn.first + i) % FIELDS;
        drawn.names[field] = names[i];
        drawn.types[field] = i == AXES && packed ? (random_below(state, 2) ? LW_F32 : LW_U32)
                                                 : (lw_type)random_below(state, TYPE_COUNT);
    }
    return drawn;
}

static void put_value(buffer *file, encoding coded, lw_type type, int value) {
    if (coded == TEXT) {
        print(file, is_float(type) ? "%d.0 " : "%d ", value);
    } else {
        append_number(file, type, value, coded == OTHER);
    }
}

static void put_field(buffer *file, encoding coded, const cloud *points, int row, int field) {
    const int column = (field + FIELDS - points->first) % FIELDS;
    put_value(file, coded, points->types[field], column < AXES ? sound_value(row, column) : 1);
}

static void put_records(buffer *file, const cloud *points) {
    for (int row = 0; row < points->count; row++) {
        for (int field = 0; field < FIELDS; field++) {
            put_field(file, points->encoding, points, row, field);
        }
        append(file, "\n", points->encoding == TEXT);
    }
}

static void write_ply(uint64_t *state, buffer *file) {
    static const char *const encodings[] = {"ascii", "binary_little_endian", "binary_big_endian"};
    const cloud points = draw_cloud(state);
    const int faces = (int)random_below(state, 3);
    print(file, "ply\nformat %s 1.0\n%selement vertex %d\n", encodings[points.encoding],
          ONE_OF(state, "", "comment a b\n", "obj_info c\nelement edge 0\nproperty float a\n"),
          points.count);
    for (int field = 0; field < FIELDS; field++) {
        print(file, "property %s %s\n", lw_type_name(points.types[field]), points.names[field]);
    }
    print(file, "element face %d\nproperty list uchar int vertex_indices\nend_header\n", faces);
    put_records(file, &points);
    for (int face = 0; face < faces; face++) {
        for (int i = 0; i <= AXES; i++) {
            put_value(file, points.encoding, i == 0 ? LW_U8 : LW_I32, AXES - i);
        }
        append(file, "\n", points.encoding == TEXT);
    }
}

/* LZF with literals only. */
static void put_planes(buffer *file, const cloud *points) {
    buffer planes = {0};
    for (int i = 0; i < FIELDS * points->count; i++) {
        put_field(&planes, LITTLE, points, i % points->count, i / points->count);
    }
    const int size = (int)planes.count;
    append_number(file, LW_U32, size + (int)lwi_divide_up(size, LITERAL_RUN), false);
    append_number(file, LW_U32, size, false);
    for (int done = 0; done < size; done += LITERAL_RUN) {
        const int run = (int)least(LITERAL_RUN, size - done);
        append_number(file, LW_U8, run - 1, false);
        append(file, planes.bytes + done, run);
    }
    free(planes.bytes);
}

static void write_pcd(uint64_t *state, buffer *file) {
    static const char *const encodings[] = {"ascii", "binary", "binary_compressed"};
    const cloud points = draw_cloud(state);
    print(file, "# .PCD v0.7\nVERSION 0.7\nFIELDS");
    for (int field = 0; field < FIELDS; field++) {
        print(file, " %s", points.names[field]);
    }
    print(file, "\nSIZE");
    for (int field = 0; field < FIELDS; field++) {
        print(file, " %d", width_of(points.types[field]) / 8);
    }
    print(file, "\nTYPE");
    for (int field = 0; field < FIELDS; field++) {
        print(file, " %c", lw_type_name(points.types[field])[0] - 'a' + 'A');
    }
    print(file, "\n%sWIDTH %d\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS %d\nDATA %s\n",
          ONE_OF(state, "", "COUNT 1 1 1 1 1 1 1\n"), points.count, points.count,
          encodings[points.encoding]);
    (points.encoding == OTHER ? put_planes : put_records)(file, &points);
}

static bool read_cloud(lwi_input file, const char *name, bool sound) {
    if (lwi_is_npy(&file)) {
        return false;
    }
    file.name = name;
    lw_context *context = context_for(&file);
    lwi_ndarray plain;
    lwi_ndarray colored;
    const bool taken = accepted(lwi_read_points(context, &file, &(lwi_point_options){0}, &plain));
    const bool has_color =
        accepted(lwi_read_points(context, &file, &(lwi_point_options){.color = true}, &colored));
    CHECK(taken >= has_color && has_color >= sound);
    CHECK(!has_color || (colored.type == plain.type && colored.extents[0] == plain.extents[0]));
    for (int64_t i = 0; has_color && i < lwi_array_count(&plain); i++) {
        CHECK(load_bits(plain.type, plain.data, i) ==
              load_bits(plain.type, colored.data, i + i / AXES * AXES));
    }
    if (sound) {
        check_sound_values(&plain);
    }
    lw_free(context, plain.owned);
    lw_free(context, colored.owned);
    return taken;
}

static bool read_ply(const lwi_input *file, bool sound) {
    return read_cloud(*file, "a.ply", sound);
}

static bool read_pcd(const lwi_input *file, bool sound) {
    return read_cloud(*file, "a.pcd", sound);
}

const format ply_format = {"ply", write_ply, read_ply, 6000};
const format pcd_format = {"pcd", write_pcd, read_pcd, 6000};
