/* .npy, which must survive being written and read again, and .fvecs and its kin. */
#include "formats.h"
#include "io/points.h"

static void write_npy(uint64_t *state, buffer *file) {
    const lw_type type = (lw_type)random_below(state, TYPE_COUNT);
    const bool big_endian = random_below(state, 2);
    const bool fortran = random_below(state, 2);
    const int rows = 1 + (int)random_below(state, 70);
    const int width = 1 + (int)random_below(state, 4);
    const int version = 1 + (int)random_below(state, 3);
    buffer header = {0};
    print(&header, "{'descr': '%c%c%d', 'fortran_order': %s, 'shape': (%s%d, %d), }%s\n",
          big_endian ? '>' : '<', lw_type_name(type)[0], width_of(type) / 8,
          fortran ? "True" : "False", ONE_OF(state, "", "1, ", "1L,1L,"), rows, width,
          ONE_OF(state, "", " ", "     "));
    print(file, "\x93NUMPY%c%c", version, 0);
    append_number(file, version == 1 ? LW_U16 : LW_U32, (int)header.count, false);
    append(file, header.bytes, header.count);
    for (int i = 0; i < rows * width; i++) {
        const int value =
            fortran ? sound_value(i % rows, i / rows) : sound_value(i / width, i % width);
        append_number(file, type, value, big_endian);
    }
    free(header.bytes);
}

static void check_npy_round_trip(const lwi_input *file) {
    lw_context *context = context_for(file);
    lwi_ndarray array;
    if (!accepted(lwi_read_npy(file, &array))) {
        return;
    }
    CHECK(lwi_array_pack(context, &array) == LW_OK);
    lwi_output output = memory_output();
    CHECK(lwi_write_npy(&output, &array) == LW_OK);
    const buffer copy = written_to(&output);
    const lwi_input input = input_of("copy", &copy);
    lwi_ndarray again;
    CHECK(lwi_read_npy(&input, &again) == LW_OK && same_arrays(&array, &again));
    lw_free(context, array.owned);
    free(copy.bytes);
}

static bool read_npy(const lwi_input *file, bool sound) {
    if (!lwi_is_npy(file)) {
        return false;
    }
    check_npy_round_trip(file);
    const lwi_point_options options = {.table.columns = sound || file->size % 4 ? NULL : "2,1"};
    lwi_ndarray points;
    const bool taken = accepted(lwi_read_points(context_for(file), file, &options, &points));
    if (taken && sound) {
        check_sound_values(&points);
    }
    lw_free(context_for(file), points.owned);
    return taken;
}

static const struct {
    const char *name;
    lw_type type;
} vector_kinds[] = {{"a.fvecs", LW_F32}, {"a.bvecs", LW_U8}, {"a.ivecs", LW_I32}};

static void write_vectors(uint64_t *state, buffer *file) {
    const lw_type type = vector_kinds[random_below(state, LWI_COUNT_OF(vector_kinds))].type;
    const int width = 1 + (int)random_below(state, 9);
    for (int row = (int)random_below(state, 70); row >= 0; row--) {
        append_number(file, LW_I32, width, false);
        for (int column = 0; column < width; column++) {
            append_number(file, type, sound_value(row, column), false);
        }
    }
}

static bool read_as(const lwi_input *file, lw_type type) {
    const int64_t size = (int64_t)file->size;
    const int64_t width = size >= 4 ? load(LW_I32, file->bytes, 0).i : 0;
    const int64_t pitch = 4 + width * width_of(type) / 8;
    bool valid = size == 0 || (width > 0 && size % pitch == 0);
    for (int64_t place = 0; valid && place < size; place += pitch) {
        valid = load(LW_I32, file->bytes + place, 0).i == width;
    }
    lwi_ndarray points;
    CHECK(accepted(lwi_read_points(context_for(file), file, &(lwi_point_options){0}, &points)) ==
          valid);
    CHECK(!valid || (points.extents[0] == size / pitch && points.extents[1] == width));
    for (int64_t i = 0; valid && width > 0 && i < size / pitch * width; i++) {
        const double wanted =
            to_double(type, load(type, file->bytes + i / width * pitch + 4, i % width));
        const double got = load(points.type, points.data, i).f;
        CHECK(got == wanted || (isnan(got) && isnan(wanted)));
    }
    lw_free(context_for(file), points.owned);
    return valid;
}

static bool read_vectors(const lwi_input *file, bool sound) {
    (void)sound;
    bool taken = false;
    for (int kind = 0; kind < LWI_COUNT_OF(vector_kinds) && !lwi_is_npy(file); kind++) {
        lwi_input named = *file;
        named.name = vector_kinds[kind].name;
        taken |= read_as(&named, vector_kinds[kind].type);
    }
    return taken;
}

const format npy_format = {"npy", write_npy, read_npy, 10000};
const format vecs_format = {"vecs", write_vectors, read_vectors, 5000};
