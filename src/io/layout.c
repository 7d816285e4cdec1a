/* Each possible separator splits a sample of the first rows, and the one that gives the most rows
 * of one width with numbers in them wins. Nothing that could be data is ever passed over as a
 * title: a doubtful row counts as data, and then either parses or is reported. */
#include "io/layout.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { SAMPLE_ROWS = 200, FEWEST_SAMPLE_ROWS = 16, SAMPLE_BYTES = 1 << 16, PROFILED_COLUMNS = 512 };

typedef struct sample_row {
    lwi_row row;
    bool after_blank;
    bool has_number;
    bool only_numbers;
    bool has_name; /* the one that the user asked for */
} sample_row;

typedef struct table_sample {
    char separator;
    int count;
    sample_row rows[SAMPLE_ROWS];
    int64_t width;  /* the commonest among rows with numbers */
    int64_t filled; /* the most in a row of that width */
    int support;    /* rows of that width with numbers */
    int first_data; /* the first of them, or `count` */
    int named_row;  /* a row that fits and holds the name, or -1 */
    bool only_numbers;
    bool decimal_commas;
    int votes[PROFILED_COLUMNS]; /* numbers less words, in the rows after the first data */
} table_sample;

static void describe_row(table_sample *sample, sample_row *entry, const char *name) {
    entry->only_numbers = true;
    for (lwi_cursor cursor = lwi_cells_of(&entry->row, sample->separator); !cursor.row_ended;) {
        const lwi_span cell = lwi_take_cell(&cursor);
        lwi_decimal number;
        const bool is_number = lwi_parse_decimal(cell.begin, cell.end, &number);
        entry->has_number |= is_number && !entry->row.comment;
        entry->only_numbers &= is_number;
        entry->has_name |= name != NULL && lwi_cell_is_named(cell, name);
        sample->decimal_commas |= is_number && number.mark == ',';
    }
}

static bool is_usual(const table_sample *sample, const sample_row *entry) {
    return entry->has_number && entry->row.cells == sample->width;
}

/* Ties go to the later rows, since titles come first. */
static void find_width(table_sample *sample) {
    sample->width = sample->count > 0 ? sample->rows[sample->count - 1].row.cells : 1;
    for (int i = 0; i < sample->count; i++) {
        const int64_t width = sample->rows[i].row.cells;
        if (!sample->rows[i].has_number || (sample->support > 0 && width == sample->width)) {
            continue;
        }
        int support = 0;
        for (int j = i; j < sample->count; j++) {
            support += sample->rows[j].has_number && sample->rows[j].row.cells == width;
        }
        if (support >= sample->support) {
            sample->support = support;
            sample->width = width;
        }
    }
    sample->first_data = sample->count;
    sample->only_numbers = sample->support > 0;
    for (int i = sample->count - 1; i >= 0; i--) {
        if (is_usual(sample, &sample->rows[i])) {
            sample->first_data = i;
            sample->filled = lwi_max(sample->filled, sample->rows[i].row.filled);
            sample->only_numbers &= sample->rows[i].only_numbers;
        }
    }
}

/* Whether a row has a cell for each column. A title that a spreadsheet padded does not. */
static bool fits(const table_sample *sample, const lwi_row *row) {
    if (row->filled == 1 && sample->filled > 1) {
        return false;
    }
    return row->cells == sample->width ||
           (sample->support > 0 && row->filled >= sample->filled && row->filled <= sample->width);
}

/* The column's number if that is how it was given, and otherwise 0. */
static int64_t position_of(const char *column, int64_t width) {
    if (column == NULL || column[strspn(column, "0123456789")] != '\0') {
        return 0;
    }
    const int64_t position = strtoll(column, NULL, 10);
    return position <= width ? position : 0;
}

static void find_named_row(table_sample *sample, const lwi_table_options *options) {
    sample->named_row = -1;
    const char *name = options->column;
    if (name == NULL || options->header == LWI_NO || position_of(name, sample->width) > 0) {
        return;
    }
    /* A name that is a number, such as a year, could be any cell, so it must lead the table and
     * stand beside a word, unless the user says that there is a header. */
    const bool number = lwi_classify_cell((lwi_span){name, strchr(name, 0)}) == LWI_CELL_NUMBER;
    for (int i = 0; i < sample->count && (!number || i <= sample->first_data); i++) {
        const sample_row *entry = &sample->rows[i];
        if (entry->has_name && fits(sample, &entry->row) &&
            (!entry->only_numbers || options->header == LWI_YES)) {
            sample->named_row = i;
            if (!entry->row.comment) {
                return;
            }
        }
    }
}

static void take_sample(lwi_span text, char separator, const lwi_table_options *options,
                        table_sample *sample) {
    *sample = (table_sample){.separator = separator};
    bool after_blank = false;
    for (const char *at = text.begin; at < text.end && sample->count < SAMPLE_ROWS;) {
        if (sample->count >= FEWEST_SAMPLE_ROWS && at - text.begin > SAMPLE_BYTES) {
            break;
        }
        const lwi_row row = lwi_take_row(&at, text.end, separator, -1);
        /* Of a run of comments, only the last can name the columns. */
        if (row.comment && row.filled > 0 && sample->count > 0) {
            sample->count -= sample->rows[sample->count - 1].row.comment;
        }
        if (row.filled > 0) {
            sample_row *entry = &sample->rows[sample->count++];
            *entry = (sample_row){.row = row, .after_blank = after_blank};
            describe_row(sample, entry, options->column);
        }
        after_blank = row.filled == 0;
    }
    find_width(sample);
    find_named_row(sample, options);
}

/* Higher is likelier. Ties go to the separator that was tried first. */
static int likelihood(const table_sample *sample) {
    if (sample->width == 1 && sample->separator != LWI_NO_SEPARATOR) {
        return -1;
    }
    int rows = sample->support;
    if (sample->separator != LWI_NO_SEPARATOR && sample->first_data > 0 && rows > 0) {
        rows += fits(sample, &sample->rows[sample->first_data - 1].row);
    }
    rows += sample->named_row >= 0 ? 2 * SAMPLE_ROWS : 0;
    /* The cells of "1,5 2,5" are all numbers only when it is split at the space. */
    return 2 * rows + (sample->only_numbers && sample->separator != LWI_NO_SEPARATOR);
}

static void choose_separator(lwi_span text, const lwi_table_options *options,
                             table_sample *sample) {
    static const char separators[] = {'\t', ';', ',', '|', ' ', LWI_NO_SEPARATOR};
    char best = options->separator;
    int best_likelihood = -1;
    for (int i = 0; i < LWI_COUNT_OF(separators) && options->separator == 0; i++) {
        take_sample(text, separators[i], options, sample);
        /* With decimal commas, commas separate cells only if quotes protect the numbers. */
        const bool excluded =
            separators[i] == ',' && options->decimal == ',' && !sample->decimal_commas;
        if (!excluded && likelihood(sample) > best_likelihood) {
            best_likelihood = likelihood(sample);
            best = separators[i];
        }
    }
    take_sample(text, best, options, sample);
}

static void profile_columns(table_sample *sample) {
    const int first = sample->first_data + (sample->support > 1);
    for (int i = first; i < sample->count; i++) {
        lwi_cursor cursor = lwi_cells_of(&sample->rows[i].row, sample->separator);
        for (int column = 0; column < PROFILED_COLUMNS && !cursor.row_ended; column++) {
            const lwi_cell_kind kind = lwi_classify_cell(lwi_take_cell(&cursor));
            if (is_usual(sample, &sample->rows[i])) {
                sample->votes[column] += (kind == LWI_CELL_NUMBER) - (kind == LWI_CELL_WORD);
            }
        }
    }
}

/* Whether the row has a word above a column of numbers. */
static bool has_names(const table_sample *sample, const lwi_row *row) {
    lwi_cursor cursor = lwi_cells_of(row, sample->separator);
    for (int column = 0; column < PROFILED_COLUMNS && !cursor.row_ended; column++) {
        const lwi_cell_kind kind = lwi_classify_cell(lwi_take_cell(&cursor));
        if (kind == LWI_CELL_WORD && (sample->votes[column] > 0 || sample->support == 0)) {
            return true;
        }
    }
    return false;
}

/* Whether the row's numbers are successive years, or pandas's default names: "",0,1,... */
static bool has_numbered_names(const table_sample *sample, const lwi_row *row) {
    enum { FIRST_YEAR = 1800, LAST_YEAR = 2200 };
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
    return (unnamed_index && first == 0) || (count > 1 && first > FIRST_YEAR && first < LAST_YEAR);
}

/* The header among the rows above the first numbers, or -1. Of several such rows in a block it is
 * the first, so that a row of bad data below a header is reported. */
static int find_header(const table_sample *sample) {
    int header = -1;
    for (int i = sample->first_data - 1; i >= 0; i--) {
        const sample_row *entry = &sample->rows[i];
        const bool names = !entry->has_number && has_names(sample, &entry->row);
        if (header >= 0 && (entry->row.comment || sample->rows[i + 1].after_blank)) {
            break;
        }
        /* Names that are too few or too many still count, so that the mismatch is reported. */
        const bool misfit = i == sample->first_data - 1 && entry->row.filled > 1 &&
                            sample->separator != ' ' && !entry->row.comment;
        if (names && (fits(sample, &entry->row) || (misfit && !sample->rows[i + 1].after_blank))) {
            header = i;
        } else if (header >= 0) {
            break;
        }
    }
    return header;
}

static lw_status choose_header(const lwi_input *input, const lwi_table_options *options,
                               const table_sample *sample, int *header) {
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
        while (*header > 0 && fits(sample, &sample->rows[*header - 1].row)) {
            --*header;
        }
    } else if (*header < 0 && (has_names(sample, first) || has_numbered_names(sample, first))) {
        return LWI_BAD_LINE(input, first->text.begin,
                            "'%s' could be column names or data; give --header or --no-header, or "
                            "choose the column by its name",
                            lwi_show_cell(first->text).text);
    }
    return LW_OK;
}

/* Without a header, the data starts at the first row that does not begin with a word, or that has
 * the table's width. */
static const char *start_of_data(const table_sample *sample, lwi_span text, int header) {
    int first = 0;
    for (; first < sample->first_data; first++) {
        const lwi_row *row = &sample->rows[first].row;
        lwi_cursor cursor = lwi_cells_of(row, sample->separator);
        const bool title = lwi_classify_cell(lwi_take_cell(&cursor)) == LWI_CELL_WORD &&
                           !fits(sample, row) &&
                           (!sample->rows[first].has_number || sample->rows[first + 1].after_blank);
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

/* Counts the columns with the name, and sets the last. The exact spelling beats other cases. */
static int find_name(const lwi_row *header, const char *name, lwi_layout *layout) {
    int matches[2] = {0, 0};
    lwi_cursor cursor = lwi_cells_of(header, layout->separator);
    for (int64_t column = 0; !cursor.row_ended; column++) {
        const lwi_span cell = lwi_take_cell(&cursor);
        if (lwi_cell_is_named(cell, name)) {
            const bool exact = memcmp(cell.begin, name, strlen(name)) == 0;
            matches[exact]++;
            layout->column = exact || matches[true] == 0 ? column : layout->column;
        }
    }
    return matches[true] > 0 ? matches[true] : matches[false];
}

static lw_status choose_column(const lwi_input *input, const lwi_table_options *options,
                               const table_sample *sample, const lwi_row *header,
                               lwi_layout *layout) {
    const char *name = options->column;
    if (name == NULL) {
        for (int column = 0; column < PROFILED_COLUMNS && options->any_column; column++) {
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
    layout->column = position_of(name, layout->width) - 1;
    if (layout->column >= 0) {
        return LW_OK;
    }
    const int matches = header == NULL ? 0 : find_name(header, name, layout);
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

static lw_status find_text(const lwi_input *input, lwi_span *text) {
    enum { FIRST_BYTES = 16 };
    *text = (lwi_span){input->bytes, input->bytes + input->size};
    if (input->size >= 3 && memcmp(text->begin, "\xef\xbb\xbf", 3) == 0) {
        text->begin += 3;
    }
    if (input->size >= 2 &&
        (memcmp(input->bytes, "\xff\xfe", 2) == 0 || memcmp(input->bytes, "\xfe\xff", 2) == 0)) {
        return LWI_FAIL(LW_ERROR_DATA,
                        "%s: the text is UTF-16; save it as UTF-8, or pipe it through "
                        "iconv -f UTF-16 -t UTF-8",
                        input->name);
    }
    if (memchr(input->bytes, 0, (size_t)lwi_min((int64_t)input->size, FIRST_BYTES)) != NULL) {
        return LWI_FAIL(LW_ERROR_DATA,
                        "%s: this is neither text nor a .npy array; unpack a compressed or .npz "
                        "file, and save a spreadsheet as CSV",
                        input->name);
    }
    return LW_OK;
}

lw_status lwi_find_layout(const lwi_input *input, const lwi_table_options *options,
                          lwi_layout *layout) {
    lwi_span text;
    LWI_TRY(find_text(input, &text));
    table_sample sample;
    choose_separator(text, options, &sample);
    profile_columns(&sample);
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
        layout->width = fits(&sample, header) ? sample.width : header->cells;
        layout->columns =
            fits(&sample, header) ? lwi_max(sample.filled, header->filled) : header->filled;
    }
    LWI_TRY(choose_column(input, options, &sample, header, layout));
    return check_totals(input, options, layout);
}
