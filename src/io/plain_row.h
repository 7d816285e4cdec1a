/* The quick way to split a row that has nothing unusual about it, as most rows do. */
#ifndef LWI_PLAIN_ROW_H
#define LWI_PLAIN_ROW_H

#include "cpu/simd.h"
#include "io/layout.h"

/* Does as lwi_take_row would for a row of the usual width that has no quotes, no empty cells and
 * no padding around the wanted one. For any other, it returns false and leaves *at. */
LWI_INLINE bool lwi_take_plain_row(const char **at, const lwi_layout *layout, lwi_row *row) {
    const uint8_t separator = (uint8_t)layout->separator;
    const uint8_t awkward = separator == ' ' ? '\t' : '"';
    const char *cell = *at;
    bool plain = true;
    *row = (lwi_row){.text.begin = cell};
    for (const char *block = cell; row->text.end == NULL; block += LWI_VECTOR_BYTES) {
        if (layout->data.end - block < LWI_VECTOR_BYTES) {
            return false;
        }
        const lwi_u8s bytes = (lwi_u8s)lwi_load(block);
        const uint64_t stops = lwi_mask_bits(
            (lwi_vector)((bytes == '\n') | (bytes == '\r') | (bytes == '"') | (bytes == awkward)),
            1);
        const uint64_t separators = lwi_mask_bits((lwi_vector)(bytes == separator), 1);
        const uint64_t stop = stops & (0 - stops);
        for (uint64_t ends = (separators & (stop - 1)) | stop; ends != 0; ends &= ends - 1) {
            const char *end = block + __builtin_ctzll(ends);
            if (row->cells++ == layout->column) {
                row->wanted = (lwi_span){cell, end};
            }
            plain &= end != cell;
            cell = end + 1;
        }
        row->text.end = stop != 0 ? cell - 1 : NULL;
    }
    if (!plain || row->cells != layout->width || row->wanted.begin == NULL || **at == '#' ||
        !lwi_is_line_end(*row->text.end) || (uint8_t)row->wanted.begin[0] <= ' ' ||
        (uint8_t)row->wanted.end[-1] <= ' ') {
        return false;
    }
    row->filled = row->cells;
    *at = lwi_after_line_end(row->text.end, layout->data.end);
    return true;
}

#endif
