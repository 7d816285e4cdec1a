/* Checking the CPU's float products, for the reason that cpu/in_order.h gives. */
#ifndef LWI_REDUCE_PRODUCTS_H
#define LWI_REDUCE_PRODUCTS_H

#include "cpu/groups.h"
#include "cpu/in_order.h"
#include "reduce/reduce.h"

static inline double lwi_multiply_group(const lwi_reduce_job *job, int64_t group) {
    const lw_shape *shape = &job->shape;
    const bool columns = shape->kind == LW_COLUMNS;
    const int64_t column = columns ? group % shape->pitch : 0;
    const int64_t first =
        columns ? (group - column) * shape->length + column : lwi_group_begin(shape, group);
    const int64_t count = columns ? shape->length : lwi_group_length(shape, group);
    double product = lwi_float_at(job->type, &job->initial, 0);
    for (int64_t i = 0; i < count && !isnan(product); i++) {
        product *= lwi_float_at(job->type, job->input, first + i * (columns ? shape->pitch : 1));
    }
    return product;
}

/* Does nothing unless the finished job is a product of floats. */
static inline void lwi_redo_nan_products(const lwi_reduce_job *job) {
    if (!lwi_is_float_product(job->op, job->type) ||
        !lwi_any_nan(job->type, job->output, job->shape.groups)) {
        return;
    }
    for (int64_t group = 0; group < job->shape.groups; group++) {
        if (isnan(lwi_float_at(job->type, job->output, group))) {
            lwi_set_float(job->type, job->output, group, lwi_multiply_group(job, group));
        }
    }
}

#endif
