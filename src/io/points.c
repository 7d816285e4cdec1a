#include "io/points.h"

#define LWI_ISA baseline /* names the conversion to call */
#include "cpu/convert.h"
#include "cpu/pool.h"
#include "io/cloud.h"
#include "io/selection.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

enum { RUN_ELEMENTS = 1 << 11, RUNS_PER_THREAD = 64 };

typedef struct conversion {
    const lwi_ndarray *from;
    const lwi_ndarray *to;
    int64_t count;
} conversion;

static void convert_run(void *shared, int64_t run, int worker) {
    (void)worker;
    const conversion *job = shared;
    const int64_t begin = run * RUN_ELEMENTS;
    const int64_t count = lwi_min(RUN_ELEMENTS, job->count - begin);
    const lw_type type = job->from->type;
    double buffer[RUN_ELEMENTS];
    const double *values = LWI_CPU(lwi_to_double)(
        type, (const char *)job->from->data + (size_t)begin * lw_type_size(type), count, buffer);
    if (job->to->type == LW_F64) {
        memcpy((double *)job->to->owned + begin, values, (size_t)count * sizeof *values);
        return;
    }
    float *singles = (float *)job->to->owned + begin;
    for (int64_t i = 0; i < count; i++) {
        singles[i] = (float)values[i];
    }
}

lw_status lwi_convert_points(lw_context *context, lwi_ndarray *points, lw_type type) {
    if (points->type == type) {
        return LW_OK;
    }
    lwi_ndarray converted = *points;
    converted.type = type;
    converted.boolean = false;
    LWI_TRY(lwi_array_allocate(context, &converted));
    conversion job = {points, &converted, lwi_array_count(points)};
    const int64_t runs = lwi_divide_up(job.count, RUN_ELEMENTS);
    const lw_status status =
        lwi_parallel(context, lwi_workers(context, runs, RUNS_PER_THREAD), runs, convert_run, &job);
    lw_free(context, points->owned);
    *points = converted;
    return status;
}

static bool has_extension(const lwi_input *input, const char *extension) {
    const char *last = strrchr(input->name, '.');
    return last != NULL && strcasecmp(last, extension) == 0;
}

/* Each vector is its number of dimensions, in 32 bits, and then its elements. */
static lw_status read_vectors(const lwi_input *input, lw_type type, lwi_ndarray *vectors) {
    const size_t element_size = lw_type_size(type);
    int32_t dimensions = 0;
    *vectors = (lwi_ndarray){type, .rank = 2};
    for (size_t place = 0; place < input->size; vectors->extents[0]++) {
        int32_t given = INT32_MAX;
        if (input->size - place >= sizeof given) {
            memcpy(&given, input->bytes + place, sizeof given);
            dimensions = place == 0 ? given : dimensions;
            if (given != dimensions || given < 1) {
                return LWI_FAIL(LW_ERROR_DATA,
                                "%s: byte %zu: vector %" PRId64 " has %d dimensions%s", input->name,
                                place, vectors->extents[0], given,
                                place > 0 ? ", unlike the first" : "");
            }
        }
        const size_t bytes = sizeof given + (size_t)given * element_size;
        if (bytes > input->size - place) {
            return LWI_FAIL(LW_ERROR_DATA, "%s: byte %zu: the file ends inside vector %" PRId64,
                            input->name, place, vectors->extents[0]);
        }
        place += bytes;
    }
    vectors->extents[1] = dimensions;
    vectors->strides[0] = dimensions + (int64_t)(sizeof dimensions / element_size);
    vectors->strides[1] = 1;
    vectors->data = input->size > 0 ? input->bytes + sizeof dimensions : NULL;
    return LW_OK;
}

static lw_status keep_columns(lw_context *context, const lwi_selection *chosen,
                              lwi_ndarray *array) {
    lwi_ndarray kept = *array;
    kept.extents[1] = chosen->count;
    LWI_TRY(lwi_array_allocate(context, &kept));
    const size_t size = lw_type_size(array->type);
    const char *from = array->data;
    for (int64_t row = 0; row < array->extents[0]; row++) {
        for (int64_t column = 0; column < array->extents[1]; column++, from += size) {
            if (chosen->places[column] >= 0) {
                memcpy((char *)kept.owned + (row * chosen->count + chosen->places[column]) * size,
                       from, size);
            }
        }
    }
    lw_free(context, array->owned);
    *array = kept;
    return LW_OK;
}

/* The last of several axes holds the coordinates, so an image of points is read row by row. */
static lw_status arrange_array(lw_context *context, const lwi_input *input, const char *columns,
                               lwi_ndarray *array) {
    if (array->rank == 0) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: the array is one number, not points", input->name);
    }
    LWI_TRY(lwi_array_pack(context, array));
    const int64_t width = array->rank == 1 ? 1 : array->extents[--array->rank];
    array->extents[0] = lwi_array_count(array);
    array->extents[1] = width;
    array->rank = 2;
    lwi_array_set_strides(array);
    if (columns != NULL && lwi_array_count(array) > 0) {
        lwi_selection chosen;
        lw_status status = lwi_select_columns(input, columns, width, NULL, &chosen);
        status = status == LW_OK ? keep_columns(context, &chosen, array) : status;
        free(chosen.places);
        LWI_TRY(status);
    }
    return lwi_convert_points(context, array, lwi_point_type(array->type));
}

bool lwi_is_cloud(const lwi_input *input) {
    return lwi_is_ply(input) || lwi_is_pcd(input) || has_extension(input, ".ply") ||
           has_extension(input, ".pcd");
}

static lw_status read_any_format(lw_context *context, const lwi_input *input,
                                 const lwi_point_options *options, lwi_ndarray *points) {
    static const struct {
        const char *extension;
        lw_type type;
    } vector_files[] = {{".fvecs", LW_F32}, {".bvecs", LW_U8}, {".ivecs", LW_I32}};
    const char *columns = options->table.columns;
    *points = (lwi_ndarray){0};
    if (lwi_is_npy(input)) {
        LWI_TRY(lwi_read_npy(input, points));
        return arrange_array(context, input, columns, points);
    }
    for (int i = 0; i < LWI_COUNT_OF(vector_files); i++) {
        if (has_extension(input, vector_files[i].extension)) {
            LWI_TRY(read_vectors(input, vector_files[i].type, points));
            return arrange_array(context, input, columns, points);
        }
    }
    /* Their faces and normals would pass for rows of a table. */
    if (has_extension(input, ".obj") || has_extension(input, ".off") ||
        has_extension(input, ".stl")) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: OBJ, OFF and STL meshes are not read; save it as PLY",
                        input->name);
    }
    if (!lwi_is_cloud(input)) {
        return lwi_read_matrix(context, input, &options->table, points);
    }
    const bool pcd = lwi_is_pcd(input) || (has_extension(input, ".pcd") && !lwi_is_ply(input));
    return (pcd ? lwi_read_pcd : lwi_read_ply)(context, input, options->color, points);
}

static double element_of(const lwi_ndarray *points, int64_t index) {
    return points->type == LW_F32 ? ((const float *)points->data)[index]
                                  : ((const double *)points->data)[index];
}

/* A hole's colour does not matter. */
static lw_status check_colors(const lwi_input *input, const lwi_ndarray *points) {
    const int64_t width = points->extents[1];
    const int64_t half = width / 2;
    if (points->extents[0] > 0 && width != 2L * LWI_AXES && width != 2L * (LWI_AXES + 1)) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: points with colour have 6 or 8 columns, not %" PRId64,
                        input->name, width);
    }
    for (int64_t row = 0; row < points->extents[0]; row++) {
        double position = 0;
        for (int axis = 0; axis < LWI_AXES; axis++) {
            position += element_of(points, row * width + axis);
        }
        for (int channel = 0; channel < LWI_AXES && isfinite(position); channel++) {
            const double value = element_of(points, row * width + half + channel);
            if (!(value >= 0 && value <= 1)) {
                return LWI_FAIL(LW_ERROR_DATA,
                                "%s: point %" PRId64 " has a colour of %g, which is outside 0..1",
                                input->name, row, value);
            }
        }
    }
    return LW_OK;
}

lw_status lwi_read_points(lw_context *context, const lwi_input *input,
                          const lwi_point_options *options, lwi_ndarray *points) {
    LWI_TRY(read_any_format(context, input, options, points));
    return options->color ? check_colors(input, points) : LW_OK;
}
