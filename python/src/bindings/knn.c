/* lanewise.knn, and indexes in capsules for the class of _knn.py. */
#include "lanewise/knn.h"
#include "functions.h"
#include "internal.h"
#include "lanewise/move.h"
#include "points.h"

#include <stdlib.h>

enum { TREE_PASSES = 16 }; /* building one is like meeting each point this many times */

static const char capsule_name[] = "lanewise.knn_index";
static const char *const methods[] = {"auto", "brute", "tree", "ball_cover", "one_shot", NULL};

typedef struct py_index {
    lw_knn_index *index;
    int gpu; /* or ON_HOST */
    lw_knn_info info;
    bool on_other_streams; /* than the default one, which is all that its owner waits for */
} py_index;

static void free_index(PyObject *capsule) {
    py_index *held = PyCapsule_GetPointer(capsule, capsule_name);
    if (held->gpu == ON_HOST || !lwi_py_cuda_is_lost()) {
        lwi_py_keep_gpu_blocks(!held->on_other_streams);
        lw_knn_destroy(held->index);
        lwi_py_keep_gpu_blocks(false);
    }
    free(held);
}

static py_index *read_index(py_call *call) {
    static py_index none = {.gpu = ON_HOST};
    py_index *held = PyCapsule_GetPointer(call->given[ARG_INDEX], capsule_name);
    call->failed |= held == NULL;
    return held != NULL ? held : &none;
}

/* The call's arrays must have been read. */
static void join_index(py_call *call, py_index *held) {
    lwi_py_join(call, held->gpu, "index");
    held->on_other_streams |= call->stream != NULL;
}

static lw_knn_options read_options(py_call *call) {
    lw_knn_options options;
    lw_knn_options_init(&options);
    options.method = (lw_knn_method)lwi_py_choice(
        call, ARG_METHOD, methods, "'auto', 'brute', 'tree', 'ball_cover' or 'one_shot'",
        LW_KNN_AUTO);
    py_number seed = {0};
    (void)lwi_py_number(call, ARG_SEED, LW_U64, &seed);
    options.seed = (uint64_t)seed.integer;
    PyObject *given = call->given[ARG_REPRESENTATIVES];
    if (given == NULL) {
        return options;
    }
    if (options.method != LW_KNN_BALL_COVER && options.method != LW_KNN_ONE_SHOT) {
        lwi_py_fail(call, PyExc_ValueError, ARG_REPRESENTATIVES,
                    "needs the method 'ball_cover' or 'one_shot'");
    }
    if (PyLong_Check(given) || PyArray_IsScalar(given, Integer)) {
        options.representatives =
            lwi_py_integer(call, ARG_REPRESENTATIVES, 0, 1, LW_KNN_MAX_POINTS);
        return options;
    }
    const py_array *chosen = lwi_py_input(call, ARG_REPRESENTATIVES, OFFSETS);
    if (chosen->ndim != 1 || chosen->count == 0) {
        lwi_py_fail(call, PyExc_ValueError, ARG_REPRESENTATIVES,
                    "must be a count, or list the numbers of some points");
    }
    options.chosen = chosen->data;
    options.representatives = chosen->count;
    return options;
}

static lw_knn_search_options read_search_options(py_call *call) {
    lw_knn_search_options options;
    lw_knn_search_options_init(&options);
    py_number reach = {.real = options.max_distance};
    (void)lwi_py_number(call, ARG_MAX_DISTANCE, LW_F64, &reach);
    options.max_distance = reach.real;
    options.probes = lwi_py_integer(call, ARG_PROBES, 1, 1, LW_MAX_COUNT);
    return options;
}

/* Reads `k`, and makes the distances and the indices. */
static int64_t make_rows(py_call *call, const py_points *queries, lw_type type,
                         py_array **outputs) {
    const int64_t k = lwi_py_integer(call, ARG_K, 1, 0, LW_KNN_MAX_POINTS);
    outputs[0] = lwi_py_output(
        call, (py_output){queries->array, (int)type, queries->shape, .inner = {&k, 1}});
    outputs[1] =
        lwi_py_output(call, (py_output){queries->array, LW_I64, queries->shape, .inner = {&k, 1}});
    return k;
}

const char lwi_py_knn_doc[] =
    "knn(points, queries, k=1, metric='euclidean', weights=None, method='auto', *, "
    "max_distance=None, probes=1, representatives=None, seed=0, device=None)\n--\n\n"
    "Return (distances, indices) of each query's k nearest points, without keeping an index.\n\n"
    "This is the fastest way to search points once. See KnnIndex for the arguments.";

PyObject *lwi_py_knn(py_call *call) {
    py_points points;
    py_points queries;
    const lw_space space = lwi_py_read_space(call, &points, &queries);
    const lw_knn_options options = read_options(call);
    const lw_knn_search_options search = read_search_options(call);
    py_array *outputs[2];
    const int64_t k = make_rows(call, &queries, space.type, outputs);
    call->must_wait |= options.chosen != NULL;
    lwi_py_expect_pairs(call, points.count, queries.count);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_knn(call->context, space, points.array->data, points.count,
                                queries.array->data, queries.count, k, outputs[0]->data,
                                outputs[1]->data, &options, &search));
    }
    return lwi_py_results(call, outputs, 2);
}

const char lwi_py__mpi_knn_doc[] =
    "_mpi_knn(group, points, queries, k, metric, weights=None, max_distance=None, device=None)"
    "\n--\n\nSee lanewise.mpi.knn.";

PyObject *lwi_py__mpi_knn(py_call *call) {
    lw_mpi_group *group = lwi_py_group(call);
    py_points points;
    py_points queries;
    const lw_space space = lwi_py_read_space(call, &points, &queries);
    const lw_knn_search_options search = read_search_options(call);
    py_array *outputs[2];
    const int64_t k = make_rows(call, &queries, space.type, outputs);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_mpi_knn(call->context, group, space, points.array->data, points.count,
                                    queries.array->data, queries.count, k, outputs[0]->data,
                                    outputs[1]->data, &search));
    }
    return lwi_py_results(call, outputs, 2);
}

const char lwi_py__knn_create_doc[] =
    "_knn_create(points, metric, weights=None, method='auto', representatives=None, seed=0, "
    "device=None)\n--\n\n"
    "Return an index, and an empty array of the points' kind.";

PyObject *lwi_py__knn_create(py_call *call) {
    py_points points;
    const lw_space space = lwi_py_read_space(call, &points, NULL);
    lw_knn_options options = read_options(call);
    py_array *like =
        lwi_py_output(call, (py_output){points.array, LW_I32, .outer = {&(int64_t){0}, 1}});
    options.owner = lwi_py_owner(call);
    lwi_py_expect_pairs(call, points.count,
                        options.method >= LW_KNN_BALL_COVER ? points.count : TREE_PASSES);
    py_index *held = call->failed ? NULL : calloc(1, sizeof *held);
    PyObject *capsule = held != NULL ? PyCapsule_New(held, capsule_name, free_index) : NULL;
    if (capsule == NULL) {
        free(held);
        return call->failed ? NULL : PyErr_NoMemory();
    }
    held->gpu = call->gpu;
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_knn_create(call->context, space, points.array->data, points.count,
                                       &options, &held->index));
    }
    lwi_py_check(call, call->failed ? LW_OK : lw_knn_describe(held->index, &held->info));
    return Py_BuildValue("(NN)", capsule, lwi_py_result(call, like));
}

/* Reads the queries. Without any, the index's own points stand in, with the kind of array of x. */
static py_points read_searchers(py_call *call, py_index *held) {
    const lw_knn_info *info = &held->info;
    const py_points queries =
        call->given[ARG_X] == NULL
            ? lwi_py_read_queries(call, info->type, info->dimensions)
            : (py_points){lwi_py_input(call, ARG_X, ITEMS), {&info->count, 1}, info->count};
    join_index(call, held);
    lwi_py_expect_pairs(call, info->count, queries.count);
    return queries;
}

const char lwi_py__knn_nearest_doc[] =
    "_knn_nearest(index, k, queries=None, max_distance=None, probes=1, x=None)\n--\n\n"
    "Return (distances, indices) for the queries, or the graph in arrays of the kind of x.";

PyObject *lwi_py__knn_nearest(py_call *call) {
    py_index *held = read_index(call);
    const py_points queries = read_searchers(call, held);
    const lw_knn_search_options options = read_search_options(call);
    py_array *outputs[2];
    const int64_t k = make_rows(call, &queries, held->info.type, outputs);
    if (lwi_py_begin(call)) {
        void *distances = outputs[0]->data;
        int64_t *indices = outputs[1]->data;
        lwi_py_end(call,
                   call->given[ARG_X] != NULL
                       ? lw_knn_graph(call->context, held->index, k, distances, indices, &options)
                       : lw_knn_query(call->context, held->index, queries.array->data,
                                      queries.count, k, distances, indices, &options));
    }
    return lwi_py_results(call, outputs, 2);
}

typedef struct request {
    py_call *call;
    const py_points *queries;
    lw_type type;
    py_array *outputs[3];
} request;

static py_array *new_list(py_call *call, const py_array *model, lw_type type, int64_t length) {
    return lwi_py_output(call, (py_output){model, (int)type, .outer = {&length, 1}});
}

static lw_status provide(void *user, int64_t pairs, lw_knn_arrays *arrays) {
    request *asked = user;
    py_call *call = asked->call;
    const py_array *model = asked->queries->array;
    lwi_py_pause(call);
    asked->outputs[0] = new_list(call, model, asked->type, pairs);
    asked->outputs[1] = new_list(call, model, LW_I64, pairs);
    asked->outputs[2] = new_list(call, model, LW_I64, asked->queries->count + 1);
    lwi_py_resume(call);
    *arrays =
        (lw_knn_arrays){asked->outputs[2]->data, asked->outputs[0]->data, asked->outputs[1]->data};
    return call->failed ? LW_ERROR_MEMORY : LW_OK;
}

const char lwi_py__knn_within_doc[] =
    "_knn_within(index, radius, queries=None, probes=1, x=None)\n--\n\n"
    "Return (distances, indices, offsets) for the queries, or the graph in the kind of x.";

PyObject *lwi_py__knn_within(py_call *call) {
    py_index *held = read_index(call);
    const py_points queries = read_searchers(call, held);
    const lw_knn_search_options options = read_search_options(call);
    py_number radius = {.real = 0};
    (void)lwi_py_number(call, ARG_RADIUS, LW_F64, &radius);
    request asked = {call, &queries, .type = held->info.type};
    call->may_be_long = true;
    if (lwi_py_begin(call)) {
        lwi_py_end(call,
                   call->given[ARG_X] != NULL
                       ? lw_knn_radius_graph(call->context, held->index, radius.real, provide,
                                             &asked, &options)
                       : lw_knn_radius(call->context, held->index, queries.array->data,
                                       queries.count, radius.real, provide, &asked, &options));
    }
    return lwi_py_results(call, asked.outputs, 3);
}

const char lwi_py__knn_gather_doc[] =
    "_knn_gather(index, indices)\n--\n\nReturn the coordinates of those points.";

PyObject *lwi_py__knn_gather(py_call *call) {
    py_index *held = read_index(call);
    const py_array *indices = lwi_py_input(call, ARG_INDICES, OFFSETS);
    join_index(call, held);
    const py_dims row = {&(int64_t){held->info.dimensions}, 1};
    py_array *coordinates = lwi_py_output(
        call, (py_output){indices, (int)held->info.type, dims_of(indices), .inner = row});
    call->must_wait = true;
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_knn_gather(call->context, held->index, indices->data, indices->count,
                                       coordinates->data));
    }
    return lwi_py_result(call, coordinates);
}

const char lwi_py__knn_describe_doc[] =
    "_knn_describe(index)\n--\n\nReturn (points, dimensions, method, bytes).";

PyObject *lwi_py__knn_describe(py_call *call) {
    const lw_knn_info info = read_index(call)->info;
    return call->failed ? NULL
                        : Py_BuildValue("(Lisn)", (long long)info.count, info.dimensions,
                                        methods[info.method], (Py_ssize_t)info.bytes);
}

const char lwi_py__knn_cover_doc[] =
    "_knn_cover(index, x)\n--\n\n"
    "Return copies of (representatives, offsets, permutation), in arrays of the kind of x.";

PyObject *lwi_py__knn_cover(py_call *call) {
    py_index *held = read_index(call);
    const lw_knn_cover *cover = &held->info.cover;
    const py_array *like = lwi_py_input(call, ARG_X, ITEMS);
    join_index(call, held);
    const int64_t *const parts[] = {cover->representatives, cover->offsets, cover->permutation};
    py_array *outputs[] = {new_list(call, like, LW_I64, cover->lists),
                           new_list(call, like, LW_I64, cover->lists + 1),
                           new_list(call, like, LW_I64, held->info.count)};
    call->must_wait = true;
    for (int i = 0; i < 3 && lwi_py_begin(call); i++) {
        py_array *output = outputs[i];
        lwi_py_end(
            call, parts[i] != NULL
                      ? lw_copy(call->context, parts[i], bytes_from(output, 0), output->data)
                      : lw_fill(call->context, LW_I64, &(int64_t){0}, output->count, output->data));
    }
    return lwi_py_results(call, outputs, 3);
}
