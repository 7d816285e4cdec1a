#include "io/selection.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

lw_status lwi_select_none(const lwi_input *input, int64_t width, lwi_selection *chosen) {
    *chosen = (lwi_selection){0, malloc((size_t)(width + 1) * sizeof *chosen->places)};
    if (chosen->places == NULL) {
        return lwi_file_error(input->name);
    }
    for (int64_t column = 0; column < width; column++) {
        chosen->places[column] = -1;
    }
    return LW_OK;
}

static bool parse_range(const char *item, int64_t width, int64_t *first, int64_t *last) {
    char *end = NULL;
    *first = *last = strtoll(item, &end, 10);
    if (*end == '-') {
        *last = strtoll(end + 1, &end, 10);
    }
    return *end == '\0' && *first >= 1 && *first <= *last && *last <= width;
}

static lw_status select_item(const lwi_input *input, const char *item, int64_t width,
                             const lwi_cursor *header, lwi_selection *chosen) {
    int64_t first = 0;
    int64_t last = 0;
    if (!parse_range(item, width, &first, &last)) {
        const int matches = header == NULL ? 0 : lwi_find_name(*header, item, &first);
        if (matches > 1) {
            return LWI_FAIL(LW_ERROR_DATA, "%s: %d columns are named '%s'; give their numbers",
                            input->name, matches, item);
        }
        if (matches == 0 || first >= width) {
            return LWI_FAIL(LW_ERROR_DATA,
                            "%s: there is no column '%s'; they are numbered from 1 to %" PRId64,
                            input->name, item, width);
        }
        last = ++first;
    }
    for (int64_t column = first - 1; column < last; column++) {
        if (chosen->places[column] >= 0) {
            return LWI_FAIL(LW_ERROR_DATA, "%s: column %" PRId64 " is chosen twice", input->name,
                            column + 1);
        }
        chosen->places[column] = chosen->count++;
    }
    return LW_OK;
}

lw_status lwi_select_columns(const lwi_input *input, const char *list, int64_t width,
                             const lwi_cursor *header, lwi_selection *chosen) {
    LWI_TRY(lwi_select_none(input, width, chosen));
    lw_status status = LW_OK;
    lwi_cursor items = {list, strchr(list, '\0'), ',', false, false};
    while (status == LW_OK && !items.row_ended) {
        const lwi_span cell = lwi_take_cell(&items);
        char *item = strndup(cell.begin, (size_t)(cell.end - cell.begin));
        status = item == NULL ? lwi_file_error(input->name)
                              : select_item(input, item, width, header, chosen);
        free(item);
    }
    return status;
}

void lwi_name_selection(const lwi_selection *chosen, int64_t width, lwi_cursor header,
                        lwi_column_names *names) {
    char *end = names->text;
    for (int64_t column = 0; column < width; column++) {
        const lwi_span name = lwi_take_cell(&header);
        const ptrdiff_t length = name.end - name.begin;
        if (chosen->places[column] < 0) {
            continue;
        }
        if (lwi_classify_cell(name) != LWI_CELL_WORD ||
            length + (ptrdiff_t)sizeof ",\"\"" > names->text + sizeof names->text - end) {
            names->text[0] = '\0';
            return;
        }
        end += sprintf(end, "%s\"%.*s\"", end > names->text ? "," : "", (int)length, name.begin);
    }
}
