/* A table's first rows, split at the separator that suits them best. */
#ifndef LWI_SAMPLE_H
#define LWI_SAMPLE_H

#include "io/cells.h"

enum { LWI_SAMPLE_ROWS = 200, LWI_PROFILED_COLUMNS = 512 };

typedef struct lwi_sample_row {
    lwi_row row;
    bool after_blank;
    bool has_number;
    bool has_text;
    bool only_numbers;
    bool has_name; /* the one that the user asked for */
} lwi_sample_row;

typedef struct lwi_sample {
    char separator;
    int count;
    lwi_sample_row rows[LWI_SAMPLE_ROWS];
    int64_t width;  /* the commonest among rows with numbers */
    int64_t filled; /* the most in a row of that width */
    int support;    /* rows of that width with numbers */
    int first_data; /* the first of them, or `count` */
    int named_row;  /* the last that fits and holds the name, before data follows; or -1 */
    bool decimal_commas;
    int votes[LWI_PROFILED_COLUMNS]; /* numbers less words, in the rows after the first data */
    bool has_number[LWI_PROFILED_COLUMNS]; /* in any row of data */
} lwi_sample;

void lwi_sample_table(lwi_span text, const lwi_table_options *options, lwi_sample *sample);

/* Whether a row has a cell for each column. A title that a spreadsheet padded does not. */
bool lwi_row_fits(const lwi_sample *sample, const lwi_row *row);

/* The column's number if that is how it was given, and otherwise 0. */
int64_t lwi_column_position(const char *column, int64_t width);

#endif
