/* Text as lines of any bytes, and the orders that POSIX sort gives them in the C locale. */
#ifndef LWI_LINES_H
#define LWI_LINES_H

#include "io/output.h"

/* Item i is the bytes from starts[i] up to starts[i + 1]. For lines that includes a newline, which
 * the last may lack. `starts` comes from lw_allocate. */
typedef struct lwi_strings {
    const char *bytes;
    int64_t size;
    int64_t count;
    int64_t *starts;
    int64_t longest; /* of lines, with a newline */
} lwi_strings;

/* Sets the count, the starts and the longest of the lines in the bytes. */
lw_status lwi_find_lines(lw_context *context, lwi_strings *lines);

/* Makes for each line a string that compares as the number that starts the line does, exactly,
 * however many digits it has. With `then_bytes`, lines with equal numbers compare by their bytes.
 * The keys' bytes come from lw_allocate too. */
lw_status lwi_make_numeric_keys(lw_context *context, const lwi_strings *lines, bool then_bytes,
                                lwi_strings *keys);

typedef struct lwi_ordered_lines {
    const lwi_strings *lines;
    const int64_t *order;
    /* NULL, `lines` or their keys. A line is left out if its key repeats that of the one before. */
    const lwi_strings *distinct;
} lwi_ordered_lines;

lw_status lwi_write_lines(lw_context *context, lwi_output *output, const lwi_ordered_lines *sorted);

static inline size_t lwi_line_length(const lwi_strings *lines, int64_t line) {
    return (size_t)(lines->starts[line + 1] - lines->starts[line] - 1);
}

#endif
