/* lanewise knn. Everything is found before anything is written. */
#include "knn.h"
#include "core/refusals.h"
#include "io/points.h"
#include "job.h"
#include "progress.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { POINTS, QUERIES };

/* Guesses at one CPU thread's seconds: to put a point in a tree, for a tree to find one neighbour
 * on a line, and to compare two coordinates by brute force. */
static const struct {
    double point;
    double neighbor;
    double dimensions_to_double; /* a neighbour's time */
    double coordinate;
} cpu_cost = {40e-9, 30e-9, 2.5, 0.02e-9};

static struct {
    const char *k, *radius, *metric, *color_weight, *weights, *method, *representatives, *probes,
        *seed, *columns, *skip_missing;
} given;

static const cli_option options[] = {
    {"neighbors", 'k', "K", &given.k, "how many for each query; default 1"},
    {"radius", 'r', "R", &given.radius, "all at this distance or nearer; with -k, at most K"},
    {"metric", 0, "NAME", &given.metric, "euclidean (the default), sqeuclidean or manhattan"},
    {"color-weight", 0, "A", &given.color_weight, "weigh colour by A and position by 1 / (1 + A)"},
    {"weights", 0, "LIST", &given.weights, "a weight for each coordinate, such as 1,1,0.5"},
    {"method", 0, "NAME", &given.method, "auto, brute, tree, ball_cover; one_shot is approximate"},
    {"representatives", 0, "N", &given.representatives, "how many lists a ball cover has"},
    {"seed", 0, "N", &given.seed, "of their draw; default 0"},
    {"probes", 0, "N", &given.probes, "how many lists one_shot searches; default 1"},
    {"columns", 'c', "LIST", &given.columns, "of a table or array, such as x,y,z or 1-64"},
    {"skip-missing", 0, NULL, &given.skip_missing, "take rows with an empty or NA cell as holes"},
    {0},
};

typedef struct knn_job {
    lw_context *host;
    lwi_input files[2];
    lwi_ndarray sets[2]; /* the points, and the queries */
    bool graph;          /* there are no queries */
    lw_space space;
    double color_weight;
    double *weights;
    lw_knn_options options;
    lw_knn_search_options search;
    cli_neighbors_found found;
    size_t pair_bytes; /* of host memory, while searching */
    void *results;
} knn_job;

/* Takes a number that is not negative, and what ends it, which must be `end`. */
static bool take_amount(const char **text, char end, double *amount) {
    char *rest = NULL;
    *amount = strtod(*text, &rest);
    const bool valid = rest != *text && *rest == end && *amount >= 0;
    *text = rest + 1;
    return valid;
}

static lw_status parse_amount(const char *option, const char *value, double *amount) {
    const char *text = value;
    return value == NULL || take_amount(&text, '\0', amount)
               ? LW_OK
               : LWI_FAIL(LW_ERROR_ARGUMENT, "%s is '%s', but must be a number from 0 up", option,
                          value);
}

static lw_status parse_count(const char *option, const char *value, int least, int64_t *count) {
    int number = 0;
    if (value != NULL) {
        LWI_TRY(cli_integer(option, value, least, LW_KNN_MAX_POINTS, &number));
        *count = number;
    }
    return LW_OK;
}

static lw_status parse_method(knn_job *job) {
    static const char *const methods[] = {"auto", "brute", "tree", "ball_cover", "one_shot", NULL};
    int method = LW_KNN_AUTO;
    int64_t seed = 0;
    LWI_TRY(cli_choose("--method", given.method, methods, &method));
    LWI_TRY(
        parse_count("--representatives", given.representatives, 1, &job->options.representatives));
    LWI_TRY(parse_count("--seed", given.seed, 0, &seed));
    LWI_TRY(parse_count("--probes", given.probes, 1, &job->search.probes));
    job->options.method = (lw_knn_method)method;
    job->options.seed = (uint64_t)seed;
    if (given.probes != NULL && method != LW_KNN_ONE_SHOT) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "--probes needs --method one_shot");
    }
    if (given.representatives != NULL && method < LW_KNN_BALL_COVER) {
        return LWI_FAIL(LW_ERROR_ARGUMENT,
                        "--representatives needs --method ball_cover or one_shot");
    }
    return LW_OK;
}

static lw_status parse_options(knn_job *job) {
    static const char *const metrics[] = {"euclidean", "sqeuclidean", "manhattan", NULL};
    lw_knn_options_init(&job->options);
    lw_knn_search_options_init(&job->search);
    job->found.k = given.radius == NULL;
    int metric = LW_EUCLIDEAN;
    LWI_TRY(parse_count("-k", given.k, 1, &job->found.k));
    LWI_TRY(parse_amount("--radius", given.radius, &job->search.max_distance));
    LWI_TRY(parse_amount("--color-weight", given.color_weight, &job->color_weight));
    LWI_TRY(cli_choose("--metric", given.metric, metrics, &metric));
    job->space.metric = (lw_metric)metric;
    if (given.weights != NULL && given.color_weight != NULL) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "give --weights or --color-weight, not both");
    }
    return parse_method(job);
}

static lw_status make_weights(knn_job *job) {
    const int dimensions = job->space.dimensions;
    if (given.weights == NULL && given.color_weight == NULL) {
        return LW_OK;
    }
    void *memory = NULL;
    LWI_TRY(lw_allocate(job->host, (size_t)dimensions * sizeof(double), &memory));
    job->space.weights = job->weights = memory;
    if (given.color_weight != NULL) {
        return lw_rgbd_weights(job->color_weight, dimensions, job->weights);
    }
    const char *text = given.weights;
    for (int i = 0; i < dimensions; i++) {
        if (!take_amount(&text, i + 1 < dimensions ? ',' : '\0', &job->weights[i])) {
            return LWI_FAIL(LW_ERROR_ARGUMENT,
                            "--weights is '%s', but must be %d numbers from 0 up, with commas",
                            given.weights, dimensions);
        }
    }
    return LW_OK;
}

static lw_status read_files(knn_job *job, const char *const *paths) {
    lwi_column_names names = {0};
    lwi_point_options reading = {.color = given.color_weight != NULL};
    LWI_TRY(cli_table_format(&reading.table));
    reading.table.columns = given.columns;
    reading.table.names = &names;
    reading.table.beyond_position = reading.color || given.weights != NULL;
    reading.table.skip_missing = given.skip_missing != NULL;
    const int sets = job->graph ? 1 : 2;
    int clouds = 0;
    for (int set = 0; set < sets; set++) {
        if (strcmp(paths[set], "-") != 0) {
            (void)cli_begin_stage("reading"); /* standard input may be someone typing */
        }
        LWI_TRY(lwi_open_input(paths[set], &job->files[set]));
        clouds += lwi_is_cloud(&job->files[set]);
    }
    if (clouds > 0) {
        (void)stpcpy(names.text, reading.color ? "x,y,z,red,green,blue" : "x,y,z");
    }
    for (int set = 0; set < sets; set++) {
        reading.table.progress = cli_begin_stage("reading");
        LWI_TRY(lwi_read_points(job->host, &job->files[set], &reading, &job->sets[set]));
    }
    return clouds == sets && given.columns != NULL
               ? LWI_FAIL(LW_ERROR_ARGUMENT, "--columns does not apply to PLY and PCD files")
               : LW_OK;
}

/* Gives the queries the points' width, and both the wider type. An empty file has no width. */
static lw_status match_queries(knn_job *job) {
    int64_t *points = job->sets[POINTS].extents;
    int64_t *queries = job->sets[QUERIES].extents;
    lwi_ndarray saved = {0};
    LWI_TRY(lwi_is_npy(&job->files[QUERIES]) ? lwi_read_npy(&job->files[QUERIES], &saved) : LW_OK);
    if (saved.rank == 1 && queries[0] == points[1] && points[0] > 0) {
        queries[0] = 1; /* an array with one axis is then one query */
        queries[1] = points[1];
    }
    points[1] = points[0] == 0 ? queries[1] : points[1];
    queries[1] = queries[0] == 0 ? points[1] : queries[1];
    if (points[1] != queries[1]) {
        return LWI_FAIL(LW_ERROR_DATA,
                        "%s has %" PRId64 " coordinates to a point, but %s has %" PRId64,
                        job->files[POINTS].name, points[1], job->files[QUERIES].name, queries[1]);
    }
    const bool wide = job->sets[POINTS].type == LW_F64 || job->sets[QUERIES].type == LW_F64;
    LWI_TRY(lwi_convert_points(job->host, &job->sets[POINTS], wide ? LW_F64 : LW_F32));
    return lwi_convert_points(job->host, &job->sets[QUERIES], wide ? LW_F64 : LW_F32);
}

static lw_status settle_space(knn_job *job) {
    LWI_TRY(job->graph ? LW_OK : match_queries(job));
    const lwi_ndarray *points = &job->sets[POINTS];
    const int64_t dimensions = lwi_max(points->extents[1], points->extents[0] == 0);
    if (dimensions < 1 || dimensions > LW_MAX_POINT_DIMENSIONS) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: a point has %" PRId64 " coordinates, not 1 to %d",
                        job->files[POINTS].name, dimensions, LW_MAX_POINT_DIMENSIONS);
    }
    job->space.dimensions = (int)dimensions;
    job->space.type = job->found.type = points->type;
    job->found.queries = job->sets[job->graph ? POINTS : QUERIES].extents[0];
    job->found.width = lwi_min(job->found.k, points->extents[0]);
    return points->extents[0] > 0 ? make_weights(job) : LW_OK;
}

static lw_status provide(void *user, int64_t pairs, lw_knn_arrays *arrays) {
    knn_job *job = user;
    const int64_t ends = job->found.k == 0 ? job->found.queries + 1 : 0;
    LWI_TRY(lwi_check_pairs_fit(job->host, job->found.k > 0 ? "-k" : "radius", pairs,
                                (int64_t)job->pair_bytes));
    const size_t bytes =
        (size_t)(ends + pairs) * sizeof(int64_t) + (size_t)pairs * lw_type_size(job->space.type);
    lw_free(job->host, job->results); /* a GPU may have got this far and failed */
    job->results = NULL;
    LWI_TRY(lw_allocate(job->host, bytes + 1, &job->results));
    int64_t *numbers = job->results;
    *arrays = job->found.arrays = (lw_knn_arrays){numbers, numbers + ends + pairs, numbers + ends};
    job->found.pairs = pairs;
    return LW_OK;
}

static lw_status search_index(lw_context *context, knn_job *job, const lw_knn_index *index) {
    const cli_neighbors_found *found = &job->found;
    const double radius = job->search.max_distance;
    if (found->k > 0) {
        return lw_knn_graph(context, index, found->width, found->arrays.distances,
                            found->arrays.indices, &job->search);
    }
    return job->graph ? lw_knn_radius_graph(context, index, radius, provide, job, &job->search)
                      : lw_knn_radius(context, index, job->sets[QUERIES].data, found->queries,
                                      radius, provide, job, &job->search);
}

static lw_status search(lw_context *context, void *data) {
    knn_job *job = data;
    const lwi_ndarray *points = &job->sets[POINTS];
    const cli_neighbors_found *found = &job->found;
    const size_t size = lw_type_size(job->space.type);
    const bool sorts_here = found->k == 0 && context == job->host;
    job->pair_bytes = sizeof(int64_t) + size + (sorts_here ? sizeof(int32_t) + size : 0);
    lw_knn_arrays rows = {0};
    LWI_TRY(found->k > 0 ? provide(job, found->queries * found->width, &rows) : LW_OK);
    if (found->k > 0 && !job->graph) {
        return lw_knn(context, job->space, points->data, points->extents[0],
                      job->sets[QUERIES].data, found->queries, found->width, rows.distances,
                      rows.indices, &job->options, &job->search);
    }
    lw_knn_index *index = NULL;
    LWI_TRY(lw_knn_create(context, job->space, points->data, points->extents[0], &job->options,
                          &index));
    const lw_status status = search_index(context, job, index);
    lw_knn_destroy(index);
    return status;
}

static cli_work describe_work(knn_job *job) {
    enum { NEIGHBORS_IN_OVERHEAD = 4 };
    const double count = (double)job->sets[POINTS].extents[0];
    const double queries = (double)job->found.queries;
    const double dimensions = job->space.dimensions;
    const double size = (double)lw_type_size(job->space.type);
    const double neighbors = queries * (double)(job->found.width + NEIGHBORS_IN_OVERHEAD);
    const double brute = count * queries * dimensions * cpu_cost.coordinate * size / sizeof(float);
    const double tree =
        count * cpu_cost.point +
        neighbors * cpu_cost.neighbor * exp2(dimensions / cpu_cost.dimensions_to_double);
    return (cli_work){search, job, job->options.method == LW_KNN_BRUTE ? brute : fmin(brute, tree),
                      (count + queries) * dimensions * size + neighbors * (size + sizeof(int64_t))};
}

static lw_status run_stages(knn_job *job, const char *const *paths, lwi_output *output) {
    cli_device device = CLI_AUTO;
    LWI_TRY(cli_chosen_device(&device));
    LWI_TRY(cli_create_context(LW_DEVICE_CPU, &job->host));
    LWI_TRY(read_files(job, paths));
    LWI_TRY(settle_space(job));
    (void)cli_begin_stage("searching");
    const cli_work work = describe_work(job);
    LWI_TRY(cli_run_on_device(job->host, &work));
    cli_begin_writing(output);
    return cli_write_neighbors(job->host, output, &job->found);
}

static lw_status run_knn(const char *path) {
    const char *const paths[] = {path, cli_more_paths()[0]};
    knn_job job = {.graph = paths[QUERIES] == NULL};
    if (!job.graph && strcmp(path, "-") == 0 && strcmp(paths[QUERIES], "-") == 0) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "only one of the files can be standard input");
    }
    LWI_TRY(parse_options(&job));
    lwi_output *output = NULL;
    LWI_TRY(cli_open_output(&output));
    const lw_status status = lwi_close_output(output, run_stages(&job, paths, output));
    cli_end_progress();
    for (int set = POINTS; set <= QUERIES; set++) {
        lw_free(job.host, job.sets[set].owned);
        lwi_close_input(&job.files[set]);
    }
    lw_free(job.host, job.weights);
    lw_free(job.host, job.results);
    lw_context_destroy(job.host);
    return status;
}

const cli_command cli_knn = {"knn",
                             CLI_POINT_FILES,
                             "List each query's nearest points, or each point's nearest others",
                             {options, cli_output_options, cli_table_options},
                             run_knn};
