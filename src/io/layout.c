/* Nothing that could be data is passed over as a title: a doubtful row counts as data, and then
 * either parses or is reported. */
#include "io/layout.h"

#include "io/sample.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Whether the row has a word above a column of numbers. */
static bool has_names(const lwi_sample *sample, const lwi_row *row) {
    lwi_cursor cursor = lwi_cells_of(row, sample->separator);
    for (int column = 0; column < LWI_PROFILED_COLUMNS && !cursor.row_ended; column++) {
        const lwi_cell_kind kind = lwi_classify_cell(lwi_take_cell(&cursor));
        if (kind == LWI_CELL_WORD && (sample->votes[column] > 0 || sample->support == 0)) {
            return true;
        }
    }
    return false;
}

static bool has_fraction(const lwi_sample *sample, const lwi_row *row) {
    bool found = false;
    for (lwi_cursor cursor = lwi_cells_of(row, sample->separator); !cursor.row_ended;) {
        const lwi_span cell = lwi_take_cell(&cursor);
        lwi_decimal number;
        found |= lwi_parse_decimal(cell.begin, cell.end, &number) && !number.integer;
    }
    return found;
}

/* Whether the first numbers are successive years, or pandas's default names: 0,1,... after an
 * unnamed index or above fractions. */
static bool has_numbered_names(const lwi_sample *sample) {
    enum { FIRST_YEAR = 1800, LAST_YEAR = 2200 };
    const int next = sample->first_data + 1;
    const lwi_row *row = &sample->rows[sample->first_data].row;
    lwi_cursor cursor = lwi_cells_of(row, sample->separator);
    const bool unnamed_index = *row->text.begin == sample->separator;
    uint64_t first = 0;
    uint64_t count = 0;
    while (!cursor.row_ended) {
        const lwi_span cell = lwi_take_cell(&cursor);
        lwi_decimal number;
        if (lwi_parse_decimal(cell.begin, cell.end, &number)) {
            first = count == 0 ? number.digits : first;
            if (!number.integer || number.digits != first + count++) {
                return false;
            }
        }
    }
    if (first == 0) {
        return unnamed_index || (count > 1 && sample->separator != ' ' && next < sample->count &&
                                 has_fraction(sample, &sample->rows[next].row));
    }
    return count > 1 && first > FIRST_YEAR && first < LAST_YEAR;
}

/* R leaves out the name of the column in which it numbers the rows. */
static bool lacks_index_name(const lwi_sample *sample, const lwi_row *row) {
    if (sample->support == 0 || row->filled != sample->width - 1) {
        return false;
    }
    lwi_cursor data = lwi_cells_of(&sample->rows[sample->first_data].row, sample->separator);
    return lwi_cell_is_named(lwi_take_cell(&data), "1");
}

/* The header among the rows above the first numbers, or -1. Of several such rows in a block it is
 * the first, so that a row of bad data below a header is reported. */
static int find_header(const lwi_sample *sample) {
    int header = -1;
    for (int i = sample->first_data - 1; i >= 0; i--) {
        const lwi_sample_row *entry = &sample->rows[i];
        const bool names = !entry->has_number && has_names(sample, &entry->row);
        if (header >= 0 && (entry->row.comment || sample->rows[i + 1].after_blank)) {
            break;
        }
        /* Names that are too few or too many still count, so that the mismatch is reported. */
        const bool misfit = i == sample->first_data - 1 && entry->row.filled > 1 &&
                            !entry->row.comment &&
                            (sample->separator != ' ' || lacks_index_name(sample, &entry->row));
        if (names &&
            (lwi_row_fits(sample, &entry->row) || (misfit && !sample->rows[i + 1].after_blank))) {
            header = i;
        } else if (header >= 0) {
            break;
        }
    }
    return header;
}

static lw_status choose_header(const lwi_input *input, const lwi_table_options *options,
                               const lwi_sample *sample, int *header) {
    *header = sample->named_row;
    if (*header >= 0 || options->header == LWI_NO) {
        return LW_OK;
    }
    *header = find_header(sample);
    if ((*header >= 0 && !sample->rows[*header].row.comment) ||
        sample->first_data == sample->count) {
        return LW_OK;
    }
    const lwi_row *first = &sample->rows[sample->first_data].row;
    if (options->header == LWI_YES && *header < 0) {
        *header = sample->first_data;
        while (*header > 0 && lwi_row_fits(sample, &sample->rows[*header - 1].row)) {
            --*header;
        }
    } else if (*header < 0 && (has_names(sample, first) || has_numbered_names(sample))) {
        return LWI_BAD_LINE(input, first->text.begin,
                            "'%s' could be column names or data; give --header or --no-header, or "
                            "choose the column by its name",
                            lwi_show_cell(first->text).text);
    }
    return LW_OK;
}

/* Without a header, the data starts after the titles: rows that begin with a word and lack some
 * columns. One that could be a row with cells missing needs a blank line after it. */
static const char *start_of_data(const lwi_sample *sample, lwi_span text, int header) {
    int first = 0;
    for (; first < sample->first_data; first++) {
        const lwi_row *row = &sample->rows[first].row;
        lwi_cursor cursor = lwi_cells_of(row, sample->separator);
        const bool like_data = sample->rows[first].has_number || row->cells == sample->width;
        const bool set_apart = first + 1 < sample->count && sample->rows[first + 1].after_blank;
        const bool title = lwi_classify_cell(lwi_take_cell(&cursor)) == LWI_CELL_WORD &&
                           !lwi_row_fits(sample, row) && (!like_data || set_apart);
        if (!row->comment && !title) {
            break;
        }
    }
    if (header >= 0 && !sample->rows[header].row.comment) {
        return lwi_after_line_end(sample->rows[header].row.text.end, text.end);
    }
    return first < sample->count ? sample->rows[first].row.text.begin : text.end;
}

typedef struct name_list {
    char text[200];
} name_list;

static name_list list_columns(const lwi_layout *layout, const lwi_row *header) {
    name_list list;
    if (header == NULL) {
        (void)snprintf(list.text, sizeof list.text, "it has no header, and %" PRId64 " column%s",
                       layout->columns, layout->columns == 1 ? "" : "s");
        return list;
    }
    char *end = stpcpy(list.text, "its columns are");
    lwi_cursor cursor = lwi_cells_of(header, layout->separator);
    for (int64_t column = 0; column < header->filled; column++) {
        if (end + LWI_CELL_ROOM + sizeof ", '', ..." > list.text + sizeof list.text) {
            (void)stpcpy(end, ", ...");
            break;
        }
        end += sprintf(end, "%s '%s'", column > 0 ? "," : "",
                       lwi_show_cell(lwi_take_cell(&cursor)).text);
    }
    return list;
}

static lw_status choose_column(const lwi_input *input, const lwi_table_options *options,
                               const lwi_sample *sample, const lwi_row *header,
                               lwi_layout *layout) {
    const char *name = options->column;
    if (name == NULL) {
        for (int column = 0; column < LWI_PROFILED_COLUMNS && options->any_column; column++) {
            layout->column = sample->votes[column] > 0 ? column : layout->column;
        }
        if (layout->columns <= 1 || options->any_column) {
            return LW_OK;
        }
        const bool maybe_one = layout->separator == ',' && layout->columns == 2 && header == NULL;
        return LWI_FAIL(LW_ERROR_DATA, "%s: choose a column with --column; %s%s", input->name,
                        list_columns(layout, header).text,
                        maybe_one ? " (if its commas are decimal marks, give --decimal ,)" : "");
    }
    layout->column = lwi_column_position(name, layout->width) - 1;
    if (layout->column >= 0) {
        return LW_OK;
    }
    const int matches = header == NULL ? 0
                                       : lwi_find_name(lwi_cells_of(header, layout->separator),
                                                       name, &layout->column);
    if (matches > 1) {
        return LWI_BAD_LINE(input, header->text.begin,
                            "%d columns are named '%s'; give the column's number", matches, name);
    }
    if (matches == 0) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: there is no column '%s'; %s%s", input->name, name,
                        sample->count == 0 ? "the file is empty"
                                           : list_columns(layout, header).text,
                        strcmp(name, "0") == 0 ? ", numbered from 1" : "");
    }
    return LW_OK;
}

/* An index or a label, or where the table has x and y, anything but those and z. */
static bool is_doubtful(lwi_span name, bool has_axes) {
    static const char *const axes[] = {"x", "y", "z", NULL};
    static const char *const others[] = {"id",    "index", "#",      "no.", "Unnamed: 0",
                                         "label", "class", "target", NULL};
    const lwi_span ending = {name.end - lwi_min(name.end - name.begin, strlen("_id")), name.end};
    return has_axes ? !lwi_cell_among(name, axes)
                    : lwi_cell_among(name, others) || lwi_cell_is_named(ending, "_id");
}

/* Every column but those of words, spacers, and an index that pandas or R wrote without a name. */
static lw_status choose_coordinates(const lwi_input *input, const lwi_table_options *options,
                                    const lwi_sample *sample, const lwi_row *header,
                                    lwi_layout *layout) {
    lwi_selection *chosen = &layout->selection;
    lwi_cursor names = header != NULL ? lwi_cells_of(header, layout->separator) : (lwi_cursor){0};
    int64_t place = 0;
    const bool has_axes = header != NULL && !options->beyond_position &&
                          lwi_find_name(names, "x", &place) > 0 &&
                          lwi_find_name(names, "y", &place) > 0;
    LWI_TRY(lwi_select_none(input, layout->columns, chosen));
    for (int64_t column = 0; column < layout->columns; column++) {
        const bool named = header != NULL && !names.row_ended;
        const lwi_span name = named ? lwi_take_cell(&names) : (lwi_span){0};
        const bool numbers = column >= LWI_PROFILED_COLUMNS || sample->has_number[column];
        const bool unnamed = named && name.begin == name.end;
        if (numbers ? unnamed && column == 0 : unnamed || sample->votes[column] < 0) {
            continue;
        }
        if (named && is_doubtful(name, has_axes)) {
            return LWI_BAD_LINE(input, name.begin,
                                "'%s' may not be a coordinate; choose those with --columns",
                                lwi_show_cell(name).text);
        }
        chosen->places[column] = chosen->count++;
    }
    return chosen->count > 0 ? LW_OK
                             : LWI_FAIL(LW_ERROR_DATA, "%s: no column holds numbers", input->name);
}

static lw_status choose_columns(const lwi_input *input, const lwi_table_options *options,
                                const lwi_sample *sample, const lwi_row *header,
                                lwi_layout *layout) {
    lwi_selection *chosen = &layout->selection;
    const lwi_cursor *names =
        header != NULL ? (lwi_cursor[]){lwi_cells_of(header, layout->separator)} : NULL;
    if (options->columns != NULL && sample->count > 0) {
        return lwi_select_columns(input, options->columns, layout->columns, names, chosen);
    }
    lwi_column_names *known = names != NULL ? options->names : NULL;
    if (known != NULL && known->text[0] != '\0') {
        if (lwi_select_columns(input, known->text, layout->columns, names, chosen) == LW_OK) {
            return LW_OK;
        }
        free(chosen->places);
    }
    LWI_TRY(choose_coordinates(input, options, sample, header, layout));
    if (known != NULL) {
        lwi_name_selection(chosen, layout->columns, *names, known);
    }
    return LW_OK;
}

static lw_status check_totals(const lwi_input *input, const lwi_table_options *options,
                              lwi_layout *layout) {
    static const char *const labels[] = {"total", "totals", "grand total", "subtotal", "sum", NULL};
    const char *at = layout->data.end;
    while (at > layout->data.begin && (at[-1] == layout->separator || strchr(" \t\r\n", at[-1]))) {
        at--;
    }
    lwi_cursor cursor = {at, at, layout->separator, false, false};
    while (cursor.at > layout->data.begin && !lwi_is_line_end(cursor.at[-1])) {
        cursor.at--;
    }
    const char *last_line = cursor.at;
    while (!cursor.row_ended && options->totals != LWI_YES) {
        lwi_span cell = lwi_take_cell(&cursor);
        cell.end -= cell.end > cell.begin && cell.end[-1] == ':';
        if (lwi_cell_among(cell, labels) && options->totals == LWI_DETECT) {
            return LWI_BAD_LINE(input, last_line,
                                "the last row, '%s', seems to hold totals; give --totals skip or "
                                "--totals keep",
                                lwi_show_cell(cell).text);
        }
        layout->data.end = lwi_cell_among(cell, labels) ? last_line : layout->data.end;
    }
    return LW_OK;
}

lw_status lwi_find_layout(const lwi_input *input, const lwi_table_options *options, bool several,
                          lwi_layout *layout) {
    lwi_span text;
    LWI_TRY(lwi_find_text(input, &text));
    lwi_sample sample;
    lwi_sample_table(text, options, &sample);
    int header_row = -1;
    LWI_TRY(choose_header(input, options, &sample, &header_row));
    const lwi_row *header = header_row < 0 ? NULL : &sample.rows[header_row].row;
    *layout = (lwi_layout){
        .separator = sample.separator,
        .width = sample.width,
        .columns = sample.support > 0 ? sample.filled : sample.width,
        .data = {start_of_data(&sample, text, header_row), text.end},
        .points_may_group = sample.separator == ';' || sample.decimal_commas,
        .commas_may_divide = sample.separator == LWI_NO_SEPARATOR && sample.named_row < 0,
    };
    if (header != NULL) {
        layout->header = header->text;
        layout->width = lwi_row_fits(&sample, header) ? sample.width : header->cells;
        layout->columns =
            lwi_row_fits(&sample, header) ? lwi_max(sample.filled, header->filled) : header->filled;
    }
    LWI_TRY(several ? choose_columns(input, options, &sample, header, layout)
                    : choose_column(input, options, &sample, header, layout));
    return check_totals(input, options, layout);
}
