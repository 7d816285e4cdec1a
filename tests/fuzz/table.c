/* Text tables. Line ends must not matter, what is read must survive being written and read again,
 * and numbers must be strtod's. */
#include "io/table.h"
#include "formats.h"
#include "io/number.h"

static void write_table(uint64_t *state, buffer *file) {
    const char *separator = ONE_OF(state, ",", ";", "\t", " ", "|", ", ");
    const char *fraction = ONE_OF(state, "", ".0", "e0", ".0000000000000000000000E+00",
                                  separator[0] == ';' ? ",00" : ".00");
    const char *quote = ONE_OF(state, "", "", "\"");
    const char *end = ONE_OF(state, "\n", "\n", "\r\n", "\r");
    const char *label = ONE_OF(state, "word", "\"a \"\"b\"\",\nc\"", "\xc3\x89t\xc3\xa9");
    print(file, "%s", ONE_OF(state, "", "", "# a remark\n", "Results\n\n"));
    print(file, "x%sy%sname%s", separator, separator, end);
    for (int row = 0, rows = 3 + (int)random_below(state, 20); row < rows; row++) {
        for (int column = 0; column < 2; column++) {
            print(file, "%s%d%s%s%s", quote, sound_value(row, column), fraction, quote, separator);
        }
        print(file, "%s%s%s", label, end, random_below(state, 16) == 0 ? end : "");
    }
}

static void check_number(const char *begin, const char *end) {
    lwi_decimal parsed;
    if (lwi_parse_decimal(begin, end, &parsed)) {
        char *text = strndup(begin, (size_t)(end - begin));
        char *comma = strchr(text, ',');
        if (comma != NULL) {
            *comma = '.';
        }
        char *stop = NULL;
        const number wanted = {.f = strtod(text, &stop)};
        const number got = {.f = lwi_decimal_value(&parsed, begin, end)};
        CHECK(*stop != '\0' || got.u == wanted.u || (isnan(got.f) && isnan(wanted.f)));
        free(text);
    }
}

static void check_numbers(const lwi_input *file) {
    for (size_t begin = 0, end = 0; end <= file->size; end++) {
        if (end == file->size || strchr("\n\r\t ;|\"", file->bytes[end]) != NULL) {
            check_number(file->bytes + begin, file->bytes + end);
            begin = end + 1;
        }
    }
}

static void check_round_trip(lw_context *context, const lwi_ndarray *values) {
    lwi_output output = memory_output();
    CHECK(lwi_write_values(context, &output, values) == LW_OK);
    const buffer copy = written_to(&output);
    const lwi_input input = input_of("copy", &copy);
    const lwi_table_options options = {.header = LWI_NO, .floats = values->type == LW_F64};
    lwi_column again;
    CHECK(lwi_read_column(context, &input, &options, &again) == LW_OK);
    CHECK(again.values.extents[0] == values->extents[0]);
    for (int64_t i = 0; i < values->extents[0]; i++) {
        const number wanted = load(values->type, values->data, i);
        const number got = load(values->type, again.values.data, i);
        CHECK(got.u == wanted.u || (is_nan(values->type, got) && is_nan(values->type, wanted)));
    }
    lw_free(context, again.values.owned);
    free(copy.bytes);
}

/* The last byte chooses them, so that a file that ends its last line gets the plain ones. */
static lwi_table_options options_for(const lwi_input *file) {
    const unsigned last = file->size > 0 ? (uint8_t)file->bytes[file->size - 1] : 0;
    const unsigned choice = last <= '\r' ? 0 : last;
    return (lwi_table_options){.column = (const char *[]){NULL, "y", "1", "2"}[choice % 4],
                               .columns = (const char *[]){NULL, "y,x", NULL, "1-2"}[choice % 4],
                               .any_column = true,
                               .skip_missing = choice & 4,
                               .decimal = (const char[]){0, 0, '.', ','}[choice / 8 % 4],
                               .header = (lwi_choice)(choice / 32 % 3),
                               .keep_rows = true};
}

/* Reads a column and a matrix. One that is refused has no axes. */
static void read_both(const lwi_input *file, lwi_table_options options, lwi_ndarray *results) {
    lw_context *context = context_for(file);
    lwi_column column;
    const bool taken = accepted(lwi_read_column(context, file, &options, &column));
    for (int64_t i = 0; taken && i < column.values.extents[0]; i++) {
        CHECK(column.rows[i].begin >= (i > 0 ? column.rows[i - 1].end : file->bytes));
        CHECK(column.rows[i].end <= file->bytes + file->size);
    }
    lw_free(context, column.rows);
    results[0] = column.values;
    results[0].rank *= taken;
    lwi_column_names names = {""};
    options = (lwi_table_options){NULL,
                                  options.columns,
                                  &names,
                                  .decimal = options.decimal,
                                  .header = options.header,
                                  .skip_missing = options.skip_missing};
    if (!accepted(lwi_read_matrix(context, file, &options, &results[1]))) {
        results[1].rank = 0;
    }
}

static bool read_table(const lwi_input *file, bool sound) {
    check_numbers(file);
    lwi_ndarray got[2];
    read_both(file, options_for(file), got);
    const buffer saved = saved_on_windows(file);
    if (saved.count > 0) {
        const lwi_input other = input_of(file->name, &saved);
        lwi_ndarray again[2];
        read_both(&other, options_for(file), again);
        for (int i = 0; i < 2; i++) {
            CHECK(got[i].rank == 0 ? again[i].rank == 0 : same_arrays(&got[i], &again[i]));
            lw_free(context_for(&other), again[i].owned);
        }
    }
    if (got[0].rank > 0 && got[0].extents[0] > 0) {
        check_round_trip(context_for(file), &got[0]);
    }
    if (sound) {
        check_sound_values(&got[1]);
    }
    free(saved.bytes);
    lw_free(context_for(file), got[0].owned);
    lw_free(context_for(file), got[1].owned);
    return got[0].rank > 0;
}

const format table_format = {"table", write_table, read_table, 2000};
