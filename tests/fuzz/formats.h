/* The formats that lanewise parses itself, each with a writer of sound files and a checked reader.
 * A check that fails aborts the program. */
#ifndef FUZZ_FORMATS_H
#define FUZZ_FORMATS_H

#include "bzip2_streams.h"
#include "io/array.h"

#include <stdio.h>

typedef struct format {
    const char *name;
    void (*write)(uint64_t *state, buffer *file);
    /* Says whether the file was accepted. A `sound` one is as `write` left it. */
    bool (*read)(const lwi_input *file, bool sound);
    int quick_rounds;
} format;

extern const format bzip2_format, huffman_format, npy_format, vecs_format, table_format, ply_format,
    pcd_format, xyz_format, midi_format;

/* Ends with NULL. */
extern const format *const formats[];

#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __FILE__, __LINE__))
_Noreturn void check_failed(const char *condition, const char *source, int line);

/* Whether the status is LW_OK. Any other must blame the data. */
bool accepted(lw_status status);

/* The file's size chooses the instruction set. */
lw_context *context_for(const lwi_input *file);

static inline lwi_input input_of(const char *name, const buffer *file) {
    return (lwi_input){name, (const char *)file->bytes, (size_t)file->count, false};
}

void print(buffer *to, const char *pattern, ...) __attribute__((format(printf, 2, 3)));

#define ONE_OF(state, ...)                                                                         \
    ((const char *[]){                                                                             \
        __VA_ARGS__})[random_below(state, LWI_COUNT_OF(((const char *[]){__VA_ARGS__})))]

/* What sound files hold. Every type has room for it. */
static inline int sound_value(int64_t row, int64_t column) {
    return (int)((row * 7 + column * 3) % 100);
}

void append_number(buffer *to, lw_type type, int value, bool big_endian);

/* Of a packed array with two axes. */
void check_sound_values(const lwi_ndarray *array);

/* Whether packed arrays have the same type, shape and bits. */
bool same_arrays(const lwi_ndarray *a, const lwi_ndarray *b);

/* The text as Windows saves it, with a byte-order mark and CRLF. It is empty if the text has such a
 * mark, a CR or a zero already. */
buffer saved_on_windows(const lwi_input *text);

/* An output in memory, emptied at each call, and then what was written to it. */
lwi_output memory_output(void);
buffer written_to(const lwi_output *output);

#endif
