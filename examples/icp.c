/* Registers two scans by iterating closest points, and prints the 4 x 4 transform that takes the
 * source onto the target. The scans must start roughly aligned.
 *
 *     example_icp TARGET SOURCE [COLOR_WEIGHT]
 *
 * With a colour weight, points are matched by the RGB-D metric. With no arguments it checks itself
 * on a generated scene. Files are read as by `lanewise knn`.
 *
 * A match's error counts fully across the target's surface and little along it, as in generalised
 * ICP (Segal, Haehnel and Thrun, 2009), and matches far beyond a shrinking scale hardly count. */
#include <lanewise.h>

#include "io/points.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { AXES = 3, FREEDOMS = 6, CELLS_IN_RADIUS = 40, PATCH_POINTS = 10, MOST_STEPS = 100 };

static const double along_surface = 0.002; /* an error's weight there, beside 1 across it */
static const double shrinking = 0.8;       /* of the scale, at each step */

typedef double matrix[AXES][AXES];

typedef struct motion {
    matrix rotation;
    double shift[AXES];
} motion;

typedef struct scan {
    double *points;
    int64_t count;
    int dimensions; /* 3, or 6 with colour */
} scan;

static void stop(const char *reason) {
    (void)fprintf(stderr, "icp: %s\n", reason);
    exit(EXIT_FAILURE);
}

static void check(lw_status status) {
    if (status != LW_OK) {
        stop(lw_last_error());
    }
}

static void *allocate(int64_t count, size_t size) {
    void *memory = calloc((size_t)count + 1, size);
    if (memory == NULL) {
        stop("out of memory");
    }
    return memory;
}

static double *point_of(const scan *from, int64_t index) {
    return from->points + index * from->dimensions;
}

static scan new_scan(int64_t room, int dimensions) {
    return (scan){allocate(room * dimensions, sizeof(double)), 0, dimensions};
}

static void append(scan *to, const double *point) {
    memcpy(point_of(to, to->count++), point, (size_t)to->dimensions * sizeof *point);
}

/* Leaves the holes out. */
static scan read_scan(lw_context *context, const char *path, bool color) {
    lwi_input file;
    lwi_ndarray array;
    check(lwi_open_input(path, &file));
    check(lwi_read_points(context, &file, &(lwi_point_options){.color = color}, &array));
    check(lwi_convert_points(context, &array, LW_F64));
    scan read = new_scan(array.extents[0], color ? 2 * AXES : AXES);
    if (array.extents[1] != read.dimensions) {
        stop("a point must be x, y and z, and with a colour weight also r, g and b");
    }
    for (int64_t i = 0; i < array.extents[0]; i++) {
        const double *point = (const double *)array.data + i * read.dimensions;
        if (isfinite(point[0] + point[1] + point[2])) {
            append(&read, point);
        }
    }
    lw_free(context, array.owned);
    lwi_close_input(&file);
    return read;
}

/* Finds the centre, and returns the root mean square distance from it. */
static double measure(const scan *measured, double *centre) {
    const double count = (double)measured->count;
    double variance = 0;
    for (int axis = 0; axis < AXES; axis++) {
        centre[axis] = 0;
        for (int64_t i = 0; i < measured->count; i++) {
            centre[axis] += point_of(measured, i)[axis] / count;
        }
        for (int64_t i = 0; i < measured->count; i++) {
            const double offset = point_of(measured, i)[axis] - centre[axis];
            variance += offset * offset / count;
        }
    }
    return sqrt(variance);
}

/* Keeps one point in each cell of a grid, because scans are far denser near the sensor. */
static scan thin(lw_context *context, const scan *dense, double cell) {
    enum { AXIS_BITS = 21 };
    uint64_t *cells = allocate(dense->count, sizeof *cells);
    int64_t *order = allocate(dense->count, sizeof *order);
    for (int64_t i = 0; i < dense->count; i++) {
        for (int axis = 0; axis < AXES; axis++) {
            const uint64_t slice = (uint64_t)llround(point_of(dense, i)[axis] / cell);
            cells[i] = cells[i] << AXIS_BITS | slice % (1 << AXIS_BITS);
        }
    }
    check(lw_argsort(context, LW_U64, cells, dense->count, LW_I64, order, NULL));
    scan sparse = new_scan(dense->count, dense->dimensions);
    for (int64_t i = 0; i < dense->count; i++) {
        if (i == 0 || cells[order[i]] != cells[order[i - 1]]) {
            append(&sparse, point_of(dense, order[i]));
        }
    }
    free(cells);
    free(order);
    return sparse;
}

/* Gauss-Jordan elimination on `size` rows of `width`, which start with a positive definite matrix.
 * The columns after it become the solutions. */
static void solve(int size, int width, double rows[size][width]) {
    for (int pivot = 0; pivot < size; pivot++) {
        for (int column = width - 1; column >= pivot; column--) {
            rows[pivot][column] /= rows[pivot][pivot];
        }
        for (int row = 0; row < size; row++) {
            for (int column = width - 1; column >= pivot && row != pivot; column--) {
                rows[row][column] -= rows[row][pivot] * rows[pivot][column];
            }
        }
    }
}

/* The inverse of a patch's covariance, scaled so that an error across a plane weighs 1. */
static void weigh_directions(const scan *sparse, const int64_t *patch, matrix weights) {
    double centre[AXES] = {0};
    for (int i = 0; i < PATCH_POINTS * AXES; i++) {
        centre[i % AXES] += point_of(sparse, patch[i / AXES])[i % AXES] / PATCH_POINTS;
    }
    double rows[AXES][2 * AXES] = {0};
    for (int i = 0; i < PATCH_POINTS; i++) {
        const double *point = point_of(sparse, patch[i]);
        for (int a = 0; a < AXES; a++) {
            for (int b = 0; b < AXES; b++) {
                rows[a][b] += (point[a] - centre[a]) * (point[b] - centre[b]);
            }
        }
    }
    const double thickness = along_surface * (rows[0][0] + rows[1][1] + rows[2][2]) / 2;
    for (int axis = 0; axis < AXES; axis++) {
        rows[axis][axis] += thickness;
        rows[axis][AXES + axis] = thickness;
    }
    solve(AXES, 2 * AXES, rows);
    for (int axis = 0; axis < AXES; axis++) {
        memcpy(weights[axis], rows[axis] + AXES, sizeof weights[axis]);
    }
}

/* Returns the weights of errors at each of the target's points. Colour has no part in them. */
static matrix *model_surface(lw_context *context, const scan *target, double cell) {
    static const double positions_only[2 * AXES] = {1, 1, 1};
    const scan sparse = thin(context, target, cell);
    if (sparse.count < PATCH_POINTS) {
        stop("the target has too few distinct points");
    }
    double *distances = allocate(target->count * PATCH_POINTS, sizeof *distances);
    int64_t *patches = allocate(target->count * PATCH_POINTS, sizeof *patches);
    const lw_space space = {LW_F64, target->dimensions, LW_SQEUCLIDEAN, positions_only};
    check(lw_knn(context, space, sparse.points, sparse.count, target->points, target->count,
                 PATCH_POINTS, distances, patches, NULL, NULL));
    matrix *surface = allocate(target->count, sizeof *surface);
    for (int64_t i = 0; i < target->count; i++) {
        weigh_directions(&sparse, patches + i * PATCH_POINTS, surface[i]);
    }
    free(sparse.points);
    free(distances);
    free(patches);
    return surface;
}

static void move_point(const motion *by, double *point) {
    const double before[] = {point[0], point[1], point[2]};
    for (int axis = 0; axis < AXES; axis++) {
        const double *row = by->rotation[axis];
        point[axis] =
            row[0] * before[0] + row[1] * before[1] + row[2] * before[2] + by->shift[axis];
    }
}

static void move_scan(const motion *by, const scan *moved) {
    for (int64_t i = 0; i < moved->count; i++) {
        move_point(by, point_of(moved, i));
    }
}

/* A small turn about the centre, as a rotation vector, and then a shift. */
static motion motion_from(const double *step, const double *centre) {
    const double x = step[0] / 2;
    const double y = step[1] / 2;
    const double z = step[2] / 2;
    const double s = 2 / (1 + x * x + y * y + z * z);
    motion made = {.rotation = {{1 - s * (y * y + z * z), s * (x * y - z), s * (x * z + y)},
                                {s * (x * y + z), 1 - s * (x * x + z * z), s * (y * z - x)},
                                {s * (x * z - y), s * (y * z + x), 1 - s * (x * x + y * y)}}};
    double turned[] = {centre[0], centre[1], centre[2]};
    move_point(&made, turned);
    for (int axis = 0; axis < AXES; axis++) {
        made.shift[axis] = centre[axis] - turned[axis] + step[AXES + axis];
    }
    return made;
}

static motion followed_by(const motion *first, const motion *second) {
    motion both = {.shift = {first->shift[0], first->shift[1], first->shift[2]}};
    move_point(second, both.shift);
    for (int a = 0; a < AXES; a++) {
        for (int b = 0; b < AXES; b++) {
            for (int inner = 0; inner < AXES; inner++) {
                both.rotation[a][b] += second->rotation[a][inner] * first->rotation[inner][b];
            }
        }
    }
    return both;
}

/* Adds a match to the normal equations of a Gauss-Newton step. */
static void add_match(const double *point, const double *match, matrix weights,
                      const double *centre, double scale, double equations[][FREEDOMS + 1]) {
    const double x = point[0] - centre[0];
    const double y = point[1] - centre[1];
    const double z = point[2] - centre[2];
    /* How the point moves with each freedom, and then how it should. */
    const double moves[AXES][FREEDOMS + 1] = {{0, z, -y, 1, 0, 0, match[0] - point[0]},
                                              {-z, 0, x, 0, 1, 0, match[1] - point[1]},
                                              {y, -x, 0, 0, 0, 1, match[2] - point[2]}};
    double weighed[AXES][FREEDOMS + 1] = {0};
    double error = 0;
    for (int a = 0; a < AXES; a++) {
        for (int column = 0; column <= FREEDOMS; column++) {
            for (int b = 0; b < AXES; b++) {
                weighed[a][column] += weights[a][b] * moves[b][column];
            }
        }
        error += moves[a][FREEDOMS] * weighed[a][FREEDOMS];
    }
    const double trust = pow(1 + error / (scale * scale), -2);
    for (int row = 0; row < FREEDOMS; row++) {
        for (int column = 0; column <= FREEDOMS; column++) {
            for (int a = 0; a < AXES; a++) {
                equations[row][column] += trust * moves[a][row] * weighed[a][column];
            }
        }
    }
}

static motion register_scans(lw_context *context, const scan *target, const scan *source,
                             double color_weight) {
    double centre[AXES];
    const double radius = measure(target, centre);
    const double cell = radius / CELLS_IN_RADIUS;
    matrix *surface = model_surface(context, target, cell);
    const scan moved = thin(context, source, cell);

    double weights[2 * AXES];
    check(lw_rgbd_weights(color_weight, 2 * AXES, weights));
    const lw_space space = {LW_F64, target->dimensions, LW_SQEUCLIDEAN, weights};
    lw_knn_index *index = NULL;
    check(lw_knn_create(context, space, target->points, target->count, NULL, &index));
    double *distances = allocate(moved.count, sizeof *distances);
    int64_t *matches = allocate(moved.count, sizeof *matches);

    motion total = {.rotation = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
    bool settled = false;
    for (int steps = 0; steps < MOST_STEPS && !settled; steps++) {
        const double scale = fmax(cell / 2, radius / 4 * pow(shrinking, steps));
        check(lw_knn_query(context, index, moved.points, moved.count, 1, distances, matches, NULL));
        double equations[FREEDOMS][FREEDOMS + 1] = {0};
        for (int64_t i = 0; i < moved.count; i++) {
            if (matches[i] >= 0) {
                add_match(point_of(&moved, i), point_of(target, matches[i]), surface[matches[i]],
                          centre, scale, equations);
            }
        }
        solve(FREEDOMS, FREEDOMS + 1, equations);
        double step[FREEDOMS];
        double travel = 0;
        for (int i = 0; i < FREEDOMS; i++) {
            step[i] = equations[i][FREEDOMS];
            travel += fabs(step[i]) * (i < AXES ? radius : 1);
        }
        if (!isfinite(travel)) {
            stop("the scans do not determine a motion");
        }
        const motion further = motion_from(step, centre);
        move_scan(&further, &moved);
        total = followed_by(&total, &further);
        settled = scale <= cell / 2 && travel < 1e-4 * cell;
    }
    lw_knn_destroy(index);
    free(distances);
    free(matches);
    free(moved.points);
    free(surface);
    return total;
}

static void print_motion(const motion *found) {
    for (int axis = 0; axis < AXES; axis++) {
        const double *row = found->rotation[axis];
        printf("%.12f %.12f %.12f %.12f\n", row[0], row[1], row[2], found->shift[axis]);
    }
    printf("0 0 0 1\n");
}

/* Scattered points on hills, or with colour on a flat picture, which only colour can place. */
static scan draw_scene(lw_context *context, bool color, double margin) {
    enum { COUNT = 3000 };
    double places[COUNT][2];
    check(lw_random(context, LW_RANDOM_UNIFORM, LW_F64, 1, 0, COUNT, 2, places, NULL));
    scan drawn = new_scan(COUNT, color ? 2 * AXES : AXES);
    for (int i = 0; i < COUNT; i++) {
        const double x = places[i][0];
        const double y = places[i][1];
        const double height = color ? 0 : sin(7 * x) * cos(5 * y + x) / 8;
        if (fmax(fabs(x - 0.5), fabs(y - 0.5)) < 0.5 - margin) {
            append(&drawn, (double[]){x, y, height, (1 + sin(9 * x)) / 2, (1 + sin(8 * y)) / 2, x});
        }
    }
    return drawn;
}

static bool recovers_a_motion(lw_context *context, bool color) {
    const motion known =
        motion_from((double[]){0.03, -0.02, 0.06, 0.05, -0.04, 0.02}, (double[3]){0});
    const scan target = draw_scene(context, color, 0);
    const scan source = draw_scene(context, color, 0.2);
    move_scan(&known, &target);
    const motion found = register_scans(context, &target, &source, color ? 1 : 0);
    print_motion(&found);
    double error = 0;
    for (int a = 0; a < AXES; a++) {
        error += fabs(found.shift[a] - known.shift[a]);
        for (int b = 0; b < AXES; b++) {
            error += fabs(found.rotation[a][b] - known.rotation[a][b]);
        }
    }
    free(target.points);
    free(source.points);
    return error < 1e-6;
}

int main(int argc, char **argv) {
    const bool color = argc == 4;
    char *end = NULL;
    const double color_weight = color ? strtod(argv[3], &end) : 0;
    if (argc == 2 || argc > 4 || (color && (end == argv[3] || *end != '\0'))) {
        stop("give TARGET SOURCE [COLOR_WEIGHT], or nothing for a check");
    }
    lw_context *context = NULL;
    check(lw_context_create(NULL, &context));
    if (argc > 1) {
        const scan target = read_scan(context, argv[1], color);
        const scan source = read_scan(context, argv[2], color);
        const motion found = register_scans(context, &target, &source, color_weight);
        print_motion(&found);
        free(target.points);
        free(source.points);
    } else if (!recovers_a_motion(context, false) || !recovers_a_motion(context, true)) {
        stop("a known motion was not recovered");
    }
    lw_context_destroy(context);
    return EXIT_SUCCESS;
}
