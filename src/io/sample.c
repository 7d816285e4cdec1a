/* Each possible separator splits the first rows, and the one that gives the most rows of one width
 * with numbers in them wins. */
#include "io/sample.h"

#include <stdlib.h>

enum { FEWEST_SAMPLE_ROWS = 16, SAMPLE_BYTES = 1 << 16 };

/* As 1.234,5 is. */
static bool is_grouped_with_comma(lwi_span cell) {
    char copy[LWI_CELL_ROOM];
    const lwi_span text = lwi_ungroup(cell, ',', copy);
    lwi_decimal number;
    return lwi_parse_decimal(text.begin, text.end, &number) && number.mark == ',';
}

static void describe_row(lwi_sample *sample, lwi_sample_row *entry, const char *name) {
    entry->only_numbers = true;
    for (lwi_cursor cursor = lwi_cells_of(&entry->row, sample->separator); !cursor.row_ended;) {
        const lwi_span cell = lwi_take_cell(&cursor);
        lwi_decimal number;
        const bool is_number = lwi_parse_decimal(cell.begin, cell.end, &number);
        entry->has_number |= is_number && !entry->row.comment;
        entry->only_numbers &= is_number;
        entry->has_text |= !is_number && cell.end > cell.begin;
        entry->has_name |= name != NULL && lwi_cell_is_named(cell, name);
        sample->decimal_commas |= is_number ? number.mark == ',' : is_grouped_with_comma(cell);
    }
}

static bool is_usual(const lwi_sample *sample, const lwi_sample_row *entry) {
    return entry->has_number && entry->row.cells == sample->width;
}

/* Ties go to the later rows, since titles come first. */
static void find_width(lwi_sample *sample) {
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

    for (int i = sample->count - 1; i >= 0; i--) {
        if (is_usual(sample, &sample->rows[i])) {
            sample->first_data = i;
            sample->filled = lwi_max(sample->filled, sample->rows[i].row.filled);
        }
    }
}

bool lwi_row_fits(const lwi_sample *sample, const lwi_row *row) {
    if (row->filled == 1 && sample->filled > 1) {
        return false;
    }
    return row->cells == sample->width ||
           (sample->support > 0 && row->filled >= sample->filled && row->filled <= sample->width);
}

int64_t lwi_column_position(const char *column, int64_t width) {
    if (column == NULL || column[strspn(column, "0123456789")] != '\0') {
        return 0;
    }
    const int64_t position = strtoll(column, NULL, 10);
    return position <= width ? position : 0;
}

static void find_named_row(lwi_sample *sample, const lwi_table_options *options) {
    sample->named_row = -1;
    const char *name = options->column;
    if (name == NULL || options->header == LWI_NO || lwi_column_position(name, sample->width) > 0) {
        return;
    }
    /* A name that is a number, such as a year, could be any cell, so it must lead the table and
     * stand beside a word, unless the user says that there is a header. */
    const bool number = lwi_classify_cell((lwi_span){name, strchr(name, 0)}) == LWI_CELL_NUMBER;
    for (int i = 0; i < sample->count && (!number || i <= sample->first_data); i++) {
        const lwi_sample_row *entry = &sample->rows[i];
        if (entry->has_name && lwi_row_fits(sample, &entry->row) &&
            (!entry->only_numbers || options->header == LWI_YES)) {
            sample->named_row = i;
        }
        if (sample->named_row >= 0 && is_usual(sample, entry)) {
            return;
        }
    }
}

static void take_sample(lwi_span text, char separator, const lwi_table_options *options,
                        lwi_sample *sample) {
    *sample = (lwi_sample){.separator = separator};
    bool after_blank = false;
    for (const char *at = text.begin; at < text.end && sample->count < LWI_SAMPLE_ROWS;) {
        if (sample->count >= FEWEST_SAMPLE_ROWS && at - text.begin > SAMPLE_BYTES) {
            break;
        }
        const lwi_row row = lwi_take_row(&at, text.end, separator, -1);
        /* Of a run of comments, only the last can name the columns. */
        if (row.comment && row.filled > 0 && sample->count > 0) {
            sample->count -= sample->rows[sample->count - 1].row.comment;
        }
        if (row.filled > 0) {
            lwi_sample_row *entry = &sample->rows[sample->count++];
            *entry = (lwi_sample_row){.row = row, .after_blank = after_blank};
            describe_row(sample, entry, options->column);
        }
        after_blank = row.filled == 0;
    }
    find_width(sample);
    find_named_row(sample, options);
}

/* Higher is likelier, and ties go to the separator that was tried first. Only the later half of the
 * rows count, since a title may split into anything. */
static int likelihood(const lwi_sample *sample) {
    const bool splits = sample->separator != LWI_NO_SEPARATOR;
    if (splits && sample->width == 1) {
        return -1;
    }
    int rows = sample->named_row >= 0 ? LWI_SAMPLE_ROWS : 0;
    bool has_text = false;
    for (int i = sample->count / 2; i < sample->count; i++) {
        rows += is_usual(sample, &sample->rows[i]);
        has_text |= sample->rows[i].has_text && sample->rows[i].has_number;
    }
    const int first = sample->first_data;
    if (splits && first > 0 && first < sample->count && !sample->rows[first].after_blank) {
        rows += lwi_row_fits(sample, &sample->rows[first - 1].row);
    }
    /* The cells of "1,5 2,5" are all numbers only when it is split at the space. Tabs need no such
     * sign, being rare in text. */
    return 2 * rows + (splits && rows > 0 && (!has_text || sample->separator == '\t'));
}

static void choose_separator(lwi_span text, const lwi_table_options *options, lwi_sample *sample) {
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

static void profile_columns(lwi_sample *sample) {
    const int first = sample->first_data + (sample->support > 1);
    for (int i = sample->first_data; i < sample->count; i++) {
        lwi_cursor cursor = lwi_cells_of(&sample->rows[i].row, sample->separator);
        for (int column = 0; column < LWI_PROFILED_COLUMNS && !cursor.row_ended; column++) {
            const lwi_cell_kind kind = lwi_classify_cell(lwi_take_cell(&cursor));
            sample->has_number[column] |= kind == LWI_CELL_NUMBER && !sample->rows[i].row.comment;
            if (i >= first && is_usual(sample, &sample->rows[i])) {
                sample->votes[column] += (kind == LWI_CELL_NUMBER) - (kind == LWI_CELL_WORD);
            }
        }
    }
}

void lwi_sample_table(lwi_span text, const lwi_table_options *options, lwi_sample *sample) {
    choose_separator(text, options, sample);
    profile_columns(sample);
}
