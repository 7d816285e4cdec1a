#include "vector/vector.h"

#include "core/check.h"

lw_status lwi_check_vectors(lwi_vectors vectors) {
    LWI_TRY(lwi_check_type(vectors.type));
    if (!lwi_is_float(vectors.type)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "type: must be float32 or float64, not %s",
                        lw_type_name(vectors.type));
    }
    LWI_TRY(lwi_check_range("dimension", vectors.dimension, 1, LW_MAX_DIMENSION));
    LWI_TRY(lwi_check_shape(vectors.shape));
    return lwi_check_count("dimension times count", lwi_extent(vectors.shape) * vectors.dimension);
}

static lwi_array vector_array(const char *name, void *field, lwi_access access,
                              const lwi_vectors *vectors) {
    return lwi_elements(name, field, access, lwi_extent(vectors->shape) * vectors->dimension,
                        vectors->type);
}

/* The different arrays of a job, and room for the two others that it may have. */
typedef struct array_list {
    const lwi_vectors *vectors;
    void **fields;
    int count;
    lwi_array arrays[LW_MAX_TERMS + 2];
} array_list;

static void open_list(array_list *list, const lwi_vectors *vectors, void **fields) {
    list->vectors = vectors;
    list->fields = fields;
    list->count = 0;
}

static lw_status enlist(array_list *list, const char *name, const void *memory, lwi_access access,
                        uint8_t *place) {
    int found = 0;
    while (found < list->count && list->fields[found] != memory) {
        found++;
    }
    if (found == LW_MAX_TERMS) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "%s: a call may have only %d different arrays", name,
                        LW_MAX_TERMS);
    }
    if (found == list->count) {
        list->fields[list->count++] = (void *)memory;
        list->arrays[found] = vector_array(name, &list->fields[found], access, list->vectors);
    } else if (access != LWI_READ && list->arrays[found].access == LWI_READ) {
        list->arrays[found].access = LWI_UPDATE;
    }
    *place = (uint8_t)found;
    return LW_OK;
}

/* `input_names` has a name for each term, or is NULL. */
static lw_status combine(lw_context *context, lwi_vectors vectors, const lw_term *terms,
                         int term_count, const double *factors, const char *const *input_names) {
    LWI_TRY(lwi_check_vectors(vectors));
    const lw_shape shape = vectors.shape;
    const bool gaps = shape.kind == LW_SEGMENTS || shape.pitch != shape.length;
    lwi_combine_job job = {.vectors = vectors, .factors = factors, .term_count = term_count};
    array_list list;
    open_list(&list, &job.vectors, job.arrays);
    for (int i = 0; i < term_count; i++) {
        job.terms[i].factor = terms[i].factor;
        job.terms[i].last = i + 1 == term_count || terms[i + 1].output != terms[i].output;
        LWI_TRY(enlist(&list, input_names != NULL ? input_names[i] : "input", terms[i].input,
                       LWI_READ, &job.terms[i].input));
        if (job.terms[i].last) {
            LWI_TRY(enlist(&list, "output", terms[i].output, gaps ? LWI_UPDATE : LWI_WRITE,
                           &job.terms[i].output));
        }
    }
    list.arrays[list.count++] = lwi_offsets_array(&job.vectors.shape);
    list.arrays[list.count++] = lwi_elements(
        "factors", &job.factors, LWI_READ, factors != NULL ? shape.groups * term_count : 0, LW_F64);
    return lwi_run(context, LWI_BACKENDS(lwi_combine), &job, list.arrays, list.count);
}

lw_status lw_combine(lw_context *context, lw_type type, int dimension, lw_shape shape,
                     const lw_term *terms, int term_count, const double *factors) {
    LWI_TRY(lwi_check_range("term_count", term_count, 1, LW_MAX_TERMS));
    LWI_TRY(lwi_check_pointer("terms", terms));
    return combine(context, (lwi_vectors){type, dimension, shape}, terms, term_count, factors,
                   NULL);
}

lw_status lw_scale(lw_context *context, lw_type type, int64_t count, double factor, const void *x,
                   void *output) {
    LWI_TRY(lwi_check_count("count", count));
    const lw_term term = {output, factor, x};
    return combine(context, (lwi_vectors){type, 1, lw_whole(count)}, &term, 1, NULL,
                   (const char *[]){"x"});
}

lw_status lw_axpy(lw_context *context, lw_type type, int64_t count, double factor, const void *x,
                  const void *y, void *output) {
    LWI_TRY(lwi_check_count("count", count));
    const lw_term terms[] = {{output, factor, x}, {output, 1, y}};
    return combine(context, (lwi_vectors){type, 1, lw_whole(count)}, terms, 2, NULL,
                   (const char *[]){"x", "y"});
}

static lw_status measure(lw_context *context, lwi_vectors vectors, const lw_pair *pairs,
                         int pair_count, lwi_total_form form, void *output) {
    LWI_TRY(lwi_check_vectors(vectors));
    lwi_measure_job job = {vectors, form, output, .pair_count = pair_count};
    array_list list;
    open_list(&list, &job.vectors, job.arrays);
    for (int i = 0; i < pair_count; i++) {
        job.pairs[i].find_largest = pairs[i].find_largest;
        LWI_TRY(enlist(&list, "x", pairs[i].x, LWI_READ, &job.pairs[i].x));
        LWI_TRY(enlist(&list, "y", pairs[i].y, LWI_READ, &job.pairs[i].y));
    }
    const int64_t results = vectors.shape.groups * pair_count;
    list.arrays[list.count++] = lwi_offsets_array(&job.vectors.shape);
    list.arrays[list.count++] =
        form == LWI_WHOLE_TOTAL
            ? lwi_elements("totals", &job.output, LWI_WRITE, 2 * results, LW_F64)
            : lwi_elements("output", &job.output, LWI_WRITE, results, vectors.type);
    return lwi_run(context, LWI_BACKENDS(lwi_measure), &job, list.arrays, list.count);
}

lw_status lw_measure(lw_context *context, lw_type type, int dimension, lw_shape shape,
                     const lw_pair *pairs, int pair_count, lw_total *totals) {
    LWI_TRY(lwi_check_range("pair_count", pair_count, 1, LW_MAX_TERMS));
    LWI_TRY(lwi_check_pointer("pairs", pairs));
    return measure(context, (lwi_vectors){type, dimension, shape}, pairs, pair_count,
                   LWI_WHOLE_TOTAL, totals);
}

lw_status lw_dot(lw_context *context, lw_type type, int dimension, lw_shape shape, const void *x,
                 const void *y, void *output) {
    return measure(context, (lwi_vectors){type, dimension, shape}, &(lw_pair){x, y, false}, 1,
                   LWI_SUM, output);
}

lw_status lw_norm(lw_context *context, lw_type type, int dimension, lw_shape shape, const void *x,
                  void *output) {
    return measure(context, (lwi_vectors){type, dimension, shape}, &(lw_pair){x, x, false}, 1,
                   LWI_ROOT_OF_SUM, output);
}

lw_status lw_largest_norm(lw_context *context, lw_type type, int dimension, lw_shape shape,
                          const void *x, void *output) {
    return measure(context, (lwi_vectors){type, dimension, shape}, &(lw_pair){x, x, true}, 1,
                   LWI_ROOT_OF_LARGEST, output);
}

/* `other` is the job's array besides x and the output, if it has one. */
static lw_status dots(lw_context *context, lwi_dots_job *job, const void **other) {
    const int64_t count = job->vectors.shape.length;
    const lw_type type = job->vectors.type;
    LWI_TRY(lwi_check_count("count", count));
    LWI_TRY(lwi_check_vectors(job->vectors));
    const lwi_array arrays[] = {
        vector_array("x", &job->x, LWI_READ, &job->vectors),
        lwi_elements("output", &job->output, LWI_WRITE, count, type),
        other == &job->y ? vector_array("y", &job->y, LWI_READ, &job->vectors)
                         : lwi_elements("weights", &job->weights, LWI_READ, count, type),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_dots), job, arrays, other != NULL ? 3 : 2);
}

lw_status lw_dots(lw_context *context, lw_type type, int dimension, int64_t count, const void *x,
                  const void *y, void *output) {
    lwi_dots_job job = {{type, dimension, lw_whole(count)}, .x = x, .y = y, .output = output};
    return dots(context, &job, &job.y);
}

lw_status lw_norms(lw_context *context, lw_type type, int dimension, int64_t count, const void *x,
                   void *output) {
    lwi_dots_job job = {{type, dimension, lw_whole(count)}, .x = x, .root = true, .output = output};
    return dots(context, &job, NULL);
}

lw_status lw_weighted_squares(lw_context *context, lw_type type, int dimension, int64_t count,
                              double factor, const void *weights, const void *x, void *output) {
    lwi_dots_job job = {{type, dimension, lw_whole(count)},
                        .x = x,
                        .weights = weights,
                        .factor = factor,
                        .output = output};
    return dots(context, &job, &job.weights);
}
