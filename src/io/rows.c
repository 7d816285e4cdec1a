/* Writing a table's rows in another order. */
#include "io/table.h"

#include <string.h>

enum { ROWS_AHEAD = 16 };

typedef struct ordered_rows {
    const lwi_span *rows;
    const int64_t *order;
} ordered_rows;

static size_t room_for_rows(const void *items, int64_t begin, int64_t end) {
    const ordered_rows *table = items;
    size_t room = 0;
    for (int64_t place = begin; place < end; place++) {
        const lwi_span row = table->rows[table->order[place]];
        room += (size_t)(row.end - row.begin) + 1;
    }
    return room;
}

static char *format_rows(const void *items, int64_t begin, int64_t end, char *text) {
    const ordered_rows *table = items;
    for (int64_t place = begin; place < end; place++) {
        const lwi_span later = table->rows[table->order[lwi_min(place + ROWS_AHEAD, end - 1)]];
        __builtin_prefetch(later.begin);
        __builtin_prefetch(later.end);
        const lwi_span row = table->rows[table->order[place]];
        text = mempcpy(text, row.begin, (size_t)(row.end - row.begin));
        *text++ = '\n';
    }
    return text;
}

lw_status lwi_write_rows(lw_context *context, lwi_output *output, const lwi_column *column,
                         const int64_t *order) {
    const lwi_span header = column->header;
    if (header.begin != NULL) {
        LWI_TRY(lwi_write(output, header.begin, (size_t)(header.end - header.begin)));
        LWI_TRY(lwi_write(output, "\n", 1));
    }
    const ordered_rows table = {column->rows, order};
    const lwi_text_source source = {&table, column->values.extents[0], room_for_rows, format_rows};
    return lwi_write_text(context, output, &source);
}
