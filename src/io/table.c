/* The data is cut into chunks at line ends, and threads parse them into the places that a count of
 * lines gives. A cut inside a quoted cell shows when the chunk before it ends somewhere else, and
 * that chunk is then parsed again from the right place. */
#include "io/table.h"

#include "core/types.h"
#include "cpu/pool.h"
#include "io/plain_row.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    CHUNK_BYTES = 1 << 18,
    MOST_UNUSUAL_ROWS = 256 /* after these, a chunk stops trying the quick way */
};

typedef enum row_fault { FINE, NOT_INTEGER, OPEN_QUOTE, RAGGED, MISSING, NOT_NUMBER } row_fault;

/* Kinds of cell that decide the column's type and its decimal mark. */
typedef enum cell_trait {
    NEGATIVE,
    ABOVE_SIGNED,
    TOO_WIDE,
    POINT,
    COMMA,
    SURE_POINT, /* one that cannot separate thousands */
    SURE_COMMA,
    TRAIT_COUNT
} cell_trait;

typedef struct text_chunk {
    const char *begin;
    const char *limit; /* rows that start here belong to the next chunk */
    const char *end;   /* where parsing stopped */
    int64_t place;     /* of its first value */
    int64_t count;
    row_fault fault;
    int64_t column;              /* where the fault is */
    lwi_span first[TRAIT_COUNT]; /* the first cell with each trait */
} text_chunk;

typedef struct column_reader {
    const lwi_input *input;
    const lwi_table_options *options;
    lwi_layout layout;
    bool floats;
    int64_t row_values; /* how many each row gives */
    text_chunk *chunks;
    int64_t chunk_count;
    lwi_value *values;
    lwi_span *rows;
} column_reader;

static inline void note(text_chunk *chunk, cell_trait trait, bool holds, lwi_span cell) {
    if (__builtin_expect(chunk->first[trait].begin == NULL, 0) & holds) {
        chunk->first[trait] = cell;
    }
}

static inline row_fault read_cell(const column_reader *reader, text_chunk *chunk, lwi_span cell,
                                  lwi_value *value) {
    const char decimal = reader->options->decimal;
    lwi_decimal number;
    lwi_span text = cell;
    char copy[LWI_CELL_ROOM];
    if (!lwi_parse_decimal(text.begin, text.end, &number) ||
        (decimal != 0 && number.mark != 0 && number.mark != decimal)) {
        if (lwi_classify_cell(cell) == LWI_CELL_MISSING) {
            return MISSING;
        }
        text = lwi_ungroup(cell, decimal, copy);
        if (decimal == 0 || !lwi_parse_decimal(text.begin, text.end, &number)) {
            return NOT_NUMBER;
        }
    }
    if (reader->floats) {
        if (number.mark != 0) {
            note(chunk, number.mark == '.' ? POINT : COMMA, true, cell);
            note(chunk, number.mark == '.' ? SURE_POINT : SURE_COMMA, !number.grouped, cell);
        }
        value->f64 = lwi_decimal_value(&number, text.begin, text.end);
        return FINE;
    }
    if (!number.integer) {
        return NOT_INTEGER;
    }
    note(chunk, NEGATIVE, number.negative, cell);
    if (number.overlong || number.digits > (uint64_t)INT64_MAX + number.negative) {
        note(chunk, number.overlong || number.negative ? TOO_WIDE : ABOVE_SIGNED, true, cell);
    }
    value->u64 = (number.digits ^ (0 - (uint64_t)number.negative)) + number.negative;
    return FINE;
}

static row_fault read_cells(const column_reader *reader, text_chunk *chunk, const lwi_row *row,
                            lwi_value *values) {
    const lwi_layout *layout = &reader->layout;
    lwi_cursor cursor = lwi_cells_of(row, layout->separator);
    for (chunk->column = 0; chunk->column < layout->columns; chunk->column++) {
        const lwi_span cell = lwi_take_cell(&cursor);
        const int64_t place = layout->selection.places[chunk->column];
        const row_fault fault = place < 0 ? FINE : read_cell(reader, chunk, cell, &values[place]);
        if (fault == MISSING && reader->options->skip_missing) {
            values[place].f64 = __builtin_nan("");
        } else if (fault != FINE) {
            return fault;
        }
    }
    return FINE;
}

/* Where spaces separate cells, a short row does not say which of them is missing. */
static inline bool is_ragged(const column_reader *reader, const lwi_row *row) {
    const lwi_layout *layout = &reader->layout;
    const bool may_be_short = reader->options->skip_missing && layout->separator != ' ';
    return row->cells != layout->width &&
           (row->filled > layout->columns || (row->cells < layout->columns && !may_be_short));
}

static void parse_chunk(void *shared, int64_t index, int worker) {
    (void)worker;
    const column_reader reader = *(const column_reader *)shared;
    const lwi_layout *layout = &reader.layout;
    const text_chunk *given = &reader.chunks[index];
    text_chunk chunk = {given->begin, given->limit, given->begin, .place = given->place,
                        .column = layout->column};
    int quick_tries = MOST_UNUSUAL_ROWS;
    for (const char *at = chunk.begin; at < chunk.limit; chunk.end = at) {
        lwi_row row;
        if (quick_tries == 0 || !lwi_take_plain_row(&at, layout, &row)) {
            quick_tries -= quick_tries > 0;
            row = lwi_take_row(&at, layout->data.end, layout->separator, layout->column);
        }
        if (row.filled == 0 || row.comment) {
            continue;
        }
        const int64_t place = chunk.place + chunk.count;
        row_fault fault = row.open_quote ? OPEN_QUOTE : RAGGED;
        if (!row.open_quote && !is_ragged(&reader, &row)) {
            lwi_value *values = reader.values + place * reader.row_values;
            fault = layout->selection.places != NULL
                        ? read_cells(&reader, &chunk, &row, values)
                        : read_cell(&reader, &chunk, row.wanted, values);
        }
        if (fault == FINE) {
            if (reader.rows != NULL) {
                reader.rows[place] = row.text;
            }
            chunk.count++;
        } else if (fault != MISSING || !reader.options->skip_missing) {
            chunk.fault = fault;
            break;
        }
    }
    reader.chunks[index] = chunk;
    if (reader.options->progress != NULL) {
        reader.options->progress->done++;
    }
}

static lw_status report_fault(const column_reader *reader, const text_chunk *chunk) {
    const lwi_layout *layout = &reader->layout;
    const lwi_input *input = reader->input;
    const char *at = chunk->end;
    const lwi_row row = lwi_take_row(&at, layout->data.end, layout->separator, chunk->column);
    const char *line = row.text.begin;
    const int64_t column = chunk->column + 1;
    const lwi_shown cell = lwi_show_cell(row.wanted);
    if (chunk->fault == OPEN_QUOTE) {
        return LWI_BAD_LINE(input, line, "a quote opens a cell and is not closed at its end");
    }
    if (chunk->fault == RAGGED) {
        return LWI_BAD_LINE(
            input, line, "'%s' has %" PRId64 " cell%s, but the table has %" PRId64 " columns",
            lwi_show_cell(row.text).text, row.cells, row.cells == 1 ? "" : "s", layout->columns);
    }
    if (chunk->fault == MISSING) {
        return LWI_BAD_LINE(input, line,
                            "column %" PRId64 " has no value ('%s'); give --skip-missing to leave "
                            "out such rows",
                            column, cell.text);
    }
    char copy[LWI_CELL_ROOM];
    const char *advice = "";
    if (reader->options->decimal == 0 && (lwi_ungroup(row.wanted, '.', copy).end != copy ||
                                          lwi_ungroup(row.wanted, ',', copy).end != copy)) {
        advice = "; if its digits are grouped in thousands, give --decimal . or --decimal ,";
    } else if (chunk == reader->chunks && chunk->count == 0 && row.filled == 1 &&
               layout->selection.places == NULL) {
        advice = "; if it is the column's name, give it to --column";
    }
    return LWI_BAD_LINE(input, line, "'%s' in column %" PRId64 " is not a number%s", cell.text,
                        column, advice);
}

static void count_lines(void *shared, int64_t index, int worker) {
    (void)worker;
    text_chunk *chunk = &((column_reader *)shared)->chunks[index];
    chunk->count = lwi_count_line_ends(chunk->begin, chunk->limit);
}

static lw_status for_each_chunk(lw_context *context, column_reader *reader, lwi_task *task) {
    if (reader->options->progress != NULL) {
        reader->options->progress->done = 0;
        reader->options->progress->total = reader->chunk_count;
    }
    return lwi_parallel(context, lwi_workers(context, reader->chunk_count, 1), reader->chunk_count,
                        task, reader);
}

/* Cuts the chunks, and allocates values for each line. */
static lw_status make_room(lw_context *context, column_reader *reader, lwi_column *column) {
    const lwi_span data = reader->layout.data;
    for (const char *at = data.begin; at < data.end;) {
        text_chunk *chunk = &reader->chunks[reader->chunk_count++];
        chunk->begin = at;
        at += lwi_min(CHUNK_BYTES, data.end - at);
        at = lwi_after_line_end(lwi_find_cell_end(at, data.end, LWI_NO_SEPARATOR), data.end);
        chunk->limit = at;
    }
    LWI_TRY(for_each_chunk(context, reader, count_lines));
    int64_t lines = 0;
    for (int64_t index = 0; index < reader->chunk_count; index++) {
        reader->chunks[index].place = lines;
        lines += reader->chunks[index].count;
    }
    column->values.extents[0] = lines + 1; /* the last may have no line end */
    LWI_TRY(lwi_array_allocate(context, &column->values));
    reader->values = column->values.owned;
    if (reader->options->keep_rows) {
        void *rows = NULL;
        LWI_TRY(lw_allocate(context, (size_t)(lines + 1) * sizeof(lwi_span), &rows));
        reader->rows = column->rows = rows;
    }
    return LW_OK;
}

/* Parses every chunk and joins them into *whole, stopping early with the fault NOT_INTEGER. */
static lw_status parse_chunks(lw_context *context, column_reader *reader, text_chunk *whole) {
    LWI_TRY(for_each_chunk(context, reader, parse_chunk));
    *whole = (text_chunk){.end = reader->layout.data.begin};
    for (int64_t index = 0; index < reader->chunk_count; index++) {
        text_chunk *chunk = &reader->chunks[index];
        if (chunk->begin != whole->end) {
            chunk->begin = whole->end;
            parse_chunk(reader, index, 0);
        }
        if (chunk->fault != FINE) {
            whole->fault = chunk->fault;
            return chunk->fault == NOT_INTEGER ? LW_OK : report_fault(reader, chunk);
        }
        if (chunk->place != whole->count) {
            memmove(reader->values + whole->count * reader->row_values,
                    reader->values + chunk->place * reader->row_values,
                    (size_t)(chunk->count * reader->row_values) * sizeof(lwi_value));
        }
        if (chunk->place != whole->count && reader->rows != NULL) {
            memmove(reader->rows + whole->count, reader->rows + chunk->place,
                    (size_t)chunk->count * sizeof(lwi_span));
        }
        for (int trait = 0; trait < TRAIT_COUNT; trait++) {
            note(whole, (cell_trait)trait, true, chunk->first[trait]);
        }
        whole->count += chunk->count;
        whole->end = chunk->end;
    }
    return LW_OK;
}

static lw_status check_marks(const column_reader *reader, const lwi_span *first) {
    const lwi_span point = first[POINT];
    const lwi_span comma = first[COMMA];
    if (point.begin != NULL && comma.begin != NULL) {
        const bool point_first = point.begin < comma.begin;
        return LWI_BAD_LINE(reader->input, point_first ? comma.begin : point.begin,
                            "the column has both '%s' and '%s'; say which mark is the decimal one "
                            "with --decimal . or --decimal ,",
                            lwi_show_cell(point).text, lwi_show_cell(comma).text);
    }
    if (comma.begin != NULL && reader->layout.commas_may_divide && first[SURE_COMMA].begin) {
        return LWI_BAD_LINE(reader->input, comma.begin,
                            "'%s' could be one number or two; if it is one, give --decimal ,",
                            lwi_show_cell(comma).text);
    }
    const lwi_span marked = comma.begin != NULL ? comma : point;
    const bool sure = first[SURE_POINT].begin != NULL || first[SURE_COMMA].begin != NULL ||
                      (comma.begin == NULL && !reader->layout.points_may_group);
    if (marked.begin != NULL && !sure) {
        return LWI_BAD_LINE(reader->input, marked.begin,
                            "the mark in '%s' could be a decimal one or separate thousands; give "
                            "--decimal . or --decimal ,",
                            lwi_show_cell(marked).text);
    }
    return LW_OK;
}

static lw_status choose_type(const column_reader *reader, const lwi_span *first, lw_type *type) {
    if (reader->floats) {
        *type = LW_F64;
        return reader->options->decimal != 0 ? LW_OK : check_marks(reader, first);
    }
    *type = first[ABOVE_SIGNED].begin != NULL ? LW_U64 : LW_I64;
    const bool mixed = *type == LW_U64 && first[NEGATIVE].begin != NULL;
    const lwi_span wide = first[mixed ? ABOVE_SIGNED : TOO_WIDE];
    if (wide.begin != NULL) {
        return LWI_BAD_LINE(reader->input, wide.begin,
                            "'%s' does not fit in a%s 64-bit integer; give --float to round it",
                            lwi_show_cell(wide).text, mixed ? " signed" : "");
    }
    return LW_OK;
}

static lw_status read_chunks(lw_context *context, column_reader *reader, lwi_column *column) {
    reader->chunks = calloc(reader->input->size / CHUNK_BYTES + 1, sizeof *reader->chunks);
    if (reader->chunks == NULL) {
        return lwi_file_error(reader->input->name);
    }
    LWI_TRY(make_room(context, reader, column));
    text_chunk whole;
    LWI_TRY(parse_chunks(context, reader, &whole));
    if (whole.fault == NOT_INTEGER) {
        reader->floats = true;
        LWI_TRY(parse_chunks(context, reader, &whole));
    }
    column->values.extents[0] = whole.count;
    return choose_type(reader, whole.first, &column->values.type);
}

lw_status lwi_read_column(lw_context *context, const lwi_input *input,
                          const lwi_table_options *options, lwi_column *column) {
    *column = (lwi_column){.values = {.type = LW_I64, .rank = 1}};
    column_reader reader = {input, options, .floats = options->floats, .row_values = 1};
    LWI_TRY(lwi_find_layout(input, options, false, &reader.layout));
    column->number = reader.layout.column + 1;
    column->header = reader.layout.header;
    const lw_status status = read_chunks(context, &reader, column);
    free(reader.chunks);
    return status;
}

lw_status lwi_read_matrix(lw_context *context, const lwi_input *input,
                          const lwi_table_options *options, lwi_ndarray *matrix) {
    column_reader reader = {input, options, .floats = true};
    lw_status status = lwi_find_layout(input, options, true, &reader.layout);
    reader.row_values = reader.layout.selection.count;
    lwi_column rows = {.values = {LW_F64, .rank = 2, .extents = {0, reader.row_values}}};
    status = status == LW_OK ? read_chunks(context, &reader, &rows) : status;
    *matrix = rows.values;
    free(reader.chunks);
    free(reader.layout.selection.places);
    return status;
}
