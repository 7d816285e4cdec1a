#include "formats.h"

#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

const format *const formats[] = {
    &bzip2_format, &huffman_format, &npy_format, &vecs_format, &table_format,
    &ply_format,   &pcd_format,     &xyz_format, &midi_format, NULL};

void check_failed(const char *condition, const char *source, int line) {
    (void)fprintf(stderr, "%s:%d: not true: %s\nthe last message: %s\n", source, line, condition,
                  lw_last_error());
    abort();
}

void *allocate(size_t bytes) {
    void *memory = calloc(bytes + (bytes == 0), 1);
    CHECK(memory != NULL);
    return memory;
}

bool accepted(lw_status status) {
    CHECK(status == LW_OK || (status == LW_ERROR_DATA && lw_last_error()[0] != '\0'));
    return status == LW_OK;
}

lw_context *context_for(const lwi_input *file) {
    static lw_context *contexts[LW_ISA_AVX512 + 1];
    const lw_isa isa = (lw_isa)(file->size % (size_t)LWI_COUNT_OF(contexts));
    if (contexts[isa] == NULL) {
        lw_context_options options;
        lw_context_options_init(&options);
        options.threads = 1;
        options.max_isa = isa;
        CHECK(lw_context_create(&options, &contexts[isa]) == LW_OK);
    }
    return contexts[isa];
}

void print(buffer *to, const char *pattern, ...) {
    char text[512];
    va_list values;
    va_start(values, pattern);
    const int length = vsnprintf(text, sizeof text, pattern, values);
    va_end(values);
    CHECK(length < (int)sizeof text);
    append(to, text, length);
}

void append_number(buffer *to, lw_type type, int value, bool big_endian) {
    const uint64_t bits = bits_of(type, from_integer(type, value));
    const uint64_t stored = big_endian ? __builtin_bswap64(bits) >> (64 - width_of(type)) : bits;
    append(to, &stored, width_of(type) / 8);
}

void check_sound_values(const lwi_ndarray *array) {
    const int64_t width = array->extents[1];
    CHECK(array->rank == 2 && lwi_array_count(array) > 0);
    for (int64_t i = 0; i < lwi_array_count(array); i++) {
        CHECK(to_double(array->type, load(array->type, array->data, i)) ==
              sound_value(i / width, i % width));
    }
}

bool same_arrays(const lwi_ndarray *a, const lwi_ndarray *b) {
    const size_t bytes = (size_t)lwi_array_count(a) * lw_type_size(a->type);
    return a->type == b->type && a->rank == b->rank &&
           memcmp(a->extents, b->extents, (size_t)a->rank * sizeof *a->extents) == 0 &&
           (bytes == 0 || memcmp(a->data, b->data, bytes) == 0);
}

buffer saved_on_windows(const lwi_input *text) {
    buffer saved = {0};
    if (text->size == 0 || (uint8_t)text->bytes[0] >= 0xef ||
        memchr(text->bytes, '\r', text->size) != NULL ||
        memchr(text->bytes, '\0', text->size) != NULL) {
        return saved;
    }
    append(&saved, "\xef\xbb\xbf", 3);
    for (size_t i = 0; i < text->size; i++) {
        const bool line_end = text->bytes[i] == '\n';
        append(&saved, line_end ? "\r\n" : text->bytes + i, 1 + line_end);
    }
    return saved;
}

lwi_output memory_output(void) {
    static int descriptor = -1;
    descriptor = descriptor < 0 ? memfd_create("output", 0) : descriptor;
    CHECK(ftruncate(descriptor, 0) == 0 && lseek(descriptor, 0, SEEK_SET) == 0);
    return (lwi_output){"memory", .descriptor = descriptor};
}

buffer written_to(const lwi_output *output) {
    const off_t size = lseek(output->descriptor, 0, SEEK_CUR);
    const buffer file = {allocate((size_t)size), size, size};
    CHECK(pread(output->descriptor, file.bytes, (size_t)size, 0) == size);
    return file;
}
