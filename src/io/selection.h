/* Choosing several of a table's columns. */
#ifndef LWI_SELECTION_H
#define LWI_SELECTION_H

#include "io/cells.h"

typedef struct lwi_selection {
    int64_t count;
    int64_t *places; /* for each of the table's columns, its place among the chosen, or -1 */
} lwi_selection;

/* Starts with none of `width` columns chosen. */
lw_status lwi_select_none(const lwi_input *input, int64_t width, lwi_selection *chosen);

/* `list` holds names, numbers from 1 and ranges such as 2-4, with commas between them. `header` is
 * at the first name, or NULL. Free `places` whatever the status. */
lw_status lwi_select_columns(const lwi_input *input, const char *list, int64_t width,
                             const lwi_cursor *header, lwi_selection *chosen);

/* Lists the names of columns that were chosen in the table's order, if they are all words. */
void lwi_name_selection(const lwi_selection *chosen, int64_t width, lwi_cursor header,
                        lwi_column_names *names);

#endif
