/* Finding how a table is laid out, from its first rows and its last. */
#ifndef LWI_LAYOUT_H
#define LWI_LAYOUT_H

#include "io/selection.h"

typedef struct lwi_layout {
    char separator;
    int64_t width;           /* cells in a usual row */
    int64_t columns;         /* the same, less any that a separator at the end of each row adds */
    int64_t column;          /* the one to read, from 0 */
    lwi_selection selection; /* or the several; its places are then not NULL */
    lwi_span header;         /* NULLs if there is none */
    lwi_span data;
    bool points_may_group;  /* the file's style suggests that 1.234 could be an integer */
    bool commas_may_divide; /* nothing shows that 1,5 is one cell rather than two */
} lwi_layout;

/* For `several` columns, free the selection's places whatever the status. */
lw_status lwi_find_layout(const lwi_input *input, const lwi_table_options *options, bool several,
                          lwi_layout *layout);

#endif
