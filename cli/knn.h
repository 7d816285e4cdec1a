/* What lanewise knn found, and writing it. */
#ifndef CLI_KNN_H
#define CLI_KNN_H

#include "destination.h"
#include "lanewise/knn.h"

typedef struct cli_neighbors_found {
    lw_type type;
    int64_t queries;
    int64_t k;            /* as the user gave it; 0 for all within a radius */
    int64_t width;        /* of the arrays' rows, which need not be longer than the points */
    int64_t pairs;        /* entries in the arrays */
    lw_knn_arrays arrays; /* it has offsets if k is 0 */
} cli_neighbors_found;

/* Writes a table, or if the output is so named an array of records. */
lw_status cli_write_neighbors(lw_context *context, lwi_output *output,
                              const cli_neighbors_found *found);

#endif
