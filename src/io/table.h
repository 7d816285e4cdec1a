/* Numeric columns of a text table, saved in any of the usual ways. Where a file can be read in
 * two ways, reading fails with a message that names the line and the option that settles it. */
#ifndef LWI_TABLE_H
#define LWI_TABLE_H

#include "io/array.h"

typedef enum lwi_choice { LWI_DETECT, LWI_YES, LWI_NO } lwi_choice;

/* The names of a table's chosen columns, with commas between them. Empty if they are not known. */
typedef struct lwi_column_names {
    char text[4096];
} lwi_column_names;

/* All zeros asks for the only column, with everything detected. */
typedef struct lwi_table_options {
    const char *column;  /* a name in any letter case, or a number from 1 */
    const char *columns; /* for lwi_read_matrix: see lwi_select_columns */
    /* May be NULL. Without `columns`, lwi_read_matrix takes those named here if the table has them
     * all, and otherwise notes the names of those that it takes. */
    lwi_column_names *names;
    bool beyond_position;   /* lwi_read_matrix expects more than x, y and z */
    bool any_column;        /* with no `column`, take the last one that holds numbers */
    char separator;         /* ' ' stands for any run of spaces and tabs */
    char decimal;           /* '.' or ','; when given, digits may be grouped in thousands */
    lwi_choice header;      /* whether the columns have names */
    lwi_choice totals;      /* whether a last row labelled as a total is data */
    bool skip_missing;      /* leave out rows whose cell is empty, NA or the like */
    bool floats;            /* read integers as doubles too */
    bool keep_rows;         /* fill in `rows` */
    lwi_progress *progress; /* may be NULL */
} lwi_table_options;

/* Part of the input's text. */
typedef struct lwi_span {
    const char *begin;
    const char *end;
} lwi_span;

typedef struct lwi_column {
    lwi_ndarray values; /* LW_I64 or LW_U64 if every cell is an integer, and otherwise LW_F64 */
    int64_t number;     /* from 1 */
    lwi_span header;    /* the whole row; NULLs if there is none */
    lwi_span *rows;     /* each value's whole row, from lw_allocate */
} lwi_column;

/* Free `values.owned` and `rows` whatever the status. */
lw_status lwi_read_column(lw_context *context, const lwi_input *input,
                          const lwi_table_options *options, lwi_column *column);

/* Reads the `columns`, by default those that hold numbers, as LW_F64 with two axes. With
 * `skip_missing` a missing cell is NaN, so that rows keep their numbers. Free `matrix->owned`
 * whatever the status. */
lw_status lwi_read_matrix(lw_context *context, const lwi_input *input,
                          const lwi_table_options *options, lwi_ndarray *matrix);

/* Writes the header and then rows order[0], order[1], ..., each as the input had it. */
lw_status lwi_write_rows(lw_context *context, lwi_output *output, const lwi_column *column,
                         const int64_t *order);

#endif
