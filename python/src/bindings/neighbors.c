#include "lanewise/neighbors.h"
#include "functions.h"
#include "lanewise/move.h"

#include <math.h>
#include <string.h>

static py_array *read_reals(py_call *call, py_parameter parameter) {
    py_array *array = lwi_py_read(call, parameter, NUMBERS);
    if (!call->failed && array->element != LW_F32 && array->element != LW_F64) {
        lwi_py_cast(call, array, LW_F64);
    }
    lwi_py_arrange(call, array, (py_move){0}, DENSE);
    return array;
}

static double read_length(py_call *call, py_parameter parameter) {
    py_number number = {.real = 0};
    if (lwi_py_number(call, parameter, LW_F64, &number) == NULL) {
        lwi_py_fail(call, PyExc_TypeError, parameter, "must be a number, not None");
    }
    return number.real;
}

static void read_cell(py_call *call, lw_particles *particles) {
    const py_array *cell = read_reals(call, ARG_CELL);
    const int64_t shape[] = {particles->systems, particles->dimensions, particles->dimensions};
    const int ndim = cell->ndim == 1 || cell->ndim == 3 ? cell->ndim : 2;
    lwi_py_expect_shape(call, cell, (py_dims){shape + 3 - ndim, ndim}, (py_dims){0});
    particles->cells = cell->data;
    particles->cell_type = cell->type;
    particles->rectangular = ndim == 1;
    particles->shared_cell = ndim != 3;
}

static void read_periodic(py_call *call, lw_particles *particles) {
    const int all_axes = (1 << particles->dimensions) - 1;
    if (PyBool_Check(call->given[ARG_PBC])) {
        particles->periodic_axes = call->given[ARG_PBC] == Py_True ? all_axes : 0;
        return;
    }
    const py_array *pbc = lwi_py_input(call, ARG_PBC, FLAGS);
    const int64_t shape[] = {particles->systems, particles->dimensions};
    const int ndim = pbc->ndim < 2 ? pbc->ndim : 2;
    lwi_py_expect_shape(call, pbc, (py_dims){shape + 2 - ndim, ndim}, (py_dims){0});
    if (call->failed || ndim == 2 || (ndim == 1 && pbc->gpu != ON_HOST && shape[0] == 1)) {
        particles->periodic = pbc->data;
        return;
    }
    uint8_t flags[LW_MAX_DIMENSIONS] = {0};
    if (pbc->gpu == ON_HOST) {
        memcpy(flags, pbc->data, (size_t)pbc->count);
    } else if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_copy(call->context, pbc->data, (size_t)pbc->count, flags));
    }
    particles->periodic_axes = 0;
    for (int axis = 0; axis < particles->dimensions; axis++) {
        particles->periodic_axes |= (flags[ndim == 1 ? axis : 0] != 0) << axis;
    }
}

/* Reads positions, offsets, cell and pbc, and returns the first. */
static const py_array *read_particles(py_call *call, lw_particles *particles) {
    lw_particles_init(particles);
    const py_array *positions = read_reals(call, ARG_POSITIONS);
    if (positions->ndim != 2 || positions->lengths[1] < 1 ||
        positions->lengths[1] > LW_MAX_DIMENSIONS) {
        lwi_py_fail(call, PyExc_ValueError, ARG_POSITIONS,
                    "must have a row for each particle and 1 to %d columns", LW_MAX_DIMENSIONS);
        return positions;
    }
    particles->type = positions->type;
    particles->positions = positions->data;
    particles->count = positions->lengths[0];
    particles->dimensions = (int)positions->lengths[1];
    if (call->given[ARG_OFFSETS] != NULL) {
        const py_array *offsets = lwi_py_input(call, ARG_OFFSETS, OFFSETS);
        if (offsets->ndim != 1 || offsets->count < 1 + (particles->count > 0)) {
            lwi_py_fail(call, PyExc_ValueError, ARG_OFFSETS,
                        "must list each system's start and then the end");
        }
        particles->offsets = offsets->data;
        particles->systems = offsets->count - 1;
    }
    if (call->given[ARG_CELL] != NULL) {
        read_cell(call, particles);
    }
    if (call->given[ARG_PBC] != NULL) {
        read_periodic(call, particles);
    }
    return positions;
}

static const char *read_quantities(py_call *call, const char *fallback, const char *allowed) {
    PyObject *given = call->given[ARG_QUANTITIES];
    if (given == NULL || call->failed) {
        return fallback;
    }
    Py_ssize_t length = 0;
    const char *letters = PyUnicode_AsUTF8AndSize(given, &length);
    PyErr_Clear();
    bool valid = letters != NULL && length > 0 && strspn(letters, allowed) == (size_t)length;
    for (Py_ssize_t place = 0; valid && place < length; place++) {
        valid = strchr(letters + place + 1, letters[place]) == NULL;
    }
    if (!valid) {
        lwi_py_fail(call, PyUnicode_Check(given) ? PyExc_ValueError : PyExc_TypeError,
                    ARG_QUANTITIES, "must be some of the letters '%s', each once, not %R", allowed,
                    given);
    }
    return valid ? letters : fallback;
}

#define ALL_QUANTITIES "ijSdDno"

typedef struct request {
    py_call *call;
    const py_array *positions;
    const char *letters;
    lw_neighbor_options options;
    py_array *outputs[sizeof ALL_QUANTITIES];
} request;

/* `entries` is the shape of an array that has one number for each pair. */
static void make_outputs(request *asked, py_dims entries, lw_neighbor_arrays *arrays) {
    const py_array *positions = asked->positions;
    const py_dims vector = dims_from(positions, 1);
    const int64_t ends = positions->lengths[0] + 1;
    const struct {
        void *field;
        py_output output;
    } kinds[] = {
        {&arrays->first, {positions, (int)asked->options.index_type, .outer = entries}},
        {&arrays->second, {positions, (int)asked->options.index_type, .outer = entries}},
        {&arrays->shifts, {positions, LW_I32, entries, .inner = vector}},
        {&arrays->distances, {positions, positions->element, .outer = entries}},
        {&arrays->vectors, {positions, positions->element, entries, .inner = vector}},
        {&arrays->counts, {positions, LW_I64, .outer = dims_before(positions, 1)}},
        {&arrays->offsets, {positions, LW_I64, .outer = {&ends, 1}}},
    };
    for (int place = 0; asked->letters[place] != '\0'; place++) {
        const size_t kind = strcspn(ALL_QUANTITIES, (char[]){asked->letters[place], '\0'});
        asked->outputs[place] = lwi_py_output(asked->call, kinds[kind].output);
        memcpy(kinds[kind].field, (const void *)&asked->outputs[place]->data, sizeof(void *));
    }
}

static lw_status provide(void *user, const lw_neighbor_sizes *sizes, lw_neighbor_arrays *arrays) {
    request *asked = user;
    const int64_t matrix[] = {asked->positions->lengths[0], sizes->width};
    lwi_py_pause(asked->call);
    make_outputs(asked, asked->options.padded ? (py_dims){matrix, 2} : (py_dims){&sizes->pairs, 1},
                 arrays);
    lwi_py_resume(asked->call);
    return asked->call->failed ? LW_ERROR_MEMORY : LW_OK;
}

/* As in ASE, one letter gives one array and not a tuple. */
static PyObject *results_of(request *asked) {
    const int count = (int)strlen(asked->letters);
    return count == 1 ? lwi_py_result(asked->call, asked->outputs[0])
                      : lwi_py_results(asked->call, asked->outputs, count);
}

/* At worst every particle meets every image. The first cell stands for all, as if it were a box. */
static void expect_search(py_call *call, const lw_particles *particles, double cutoff) {
    const double interruptible_pairs = 0x1p21;
    const int axes = particles->dimensions;
    const int columns = particles->rectangular ? 1 : axes;
    const bool readable =
        !call->failed && call->gpu == ON_HOST && particles->cells != NULL && particles->systems > 0;
    double pairs = (double)particles->count * (double)particles->count;
    for (int axis = 0; readable && axis < axes; axis++) {
        double length = 0;
        for (int i = axis * columns; i < (axis + 1) * columns; i++) {
            length += particles->cell_type == LW_F32 ? fabsf(((const float *)particles->cells)[i])
                                                     : fabs(((const double *)particles->cells)[i]);
        }
        pairs *= length > 0 ? 1 + 2 * cutoff / length : 1;
    }
    call->may_be_long = true;
    call->interruptible = pairs >= interruptible_pairs;
}

const char lwi_py_neighbor_list_doc[] =
    "neighbor_list(positions, cutoff, cell=None, pbc=None, half=False, quantities='ijS', *, "
    "offsets=None, padded=False, width=0, index_bits=64, device=None)\n--\n\n"
    "Return the pairs closer than `cutoff`, grouped by i: one array for each letter.\n\n"
    "i and j are indices, S shifts, D = r[j] - r[i] + S @ cell, and d its length. n counts each\n"
    "particle's pairs and o holds the CSR offsets. One letter gives an array, and more a tuple.\n"
    "`cell` has the lattice vectors as rows, or is a box's lengths; without `pbc` it is periodic.\n"
    "A `half` list keeps i < j, and for i = j the shift whose first non-zero entry is positive.\n"
    "`offsets` divides the positions into systems, which may each have a cell and pbc.\n"
    "`padded` gives every particle a row, at least `width` wide, that ends in j = -1.";

PyObject *lwi_py_neighbor_list(py_call *call) {
    lw_particles particles;
    request asked = {call, .positions = read_particles(call, &particles)};
    asked.letters = read_quantities(call, "ijS", ALL_QUANTITIES);
    const double cutoff = read_length(call, ARG_CUTOFF);
    lw_neighbor_options_init(&asked.options);
    asked.options.half = lwi_py_flag(call, ARG_HALF);
    asked.options.padded = lwi_py_flag(call, ARG_PADDED);
    asked.options.least_width = lwi_py_integer(call, ARG_WIDTH, 0, 0, LW_MAX_PARTICLES);
    if (asked.options.least_width > 0 && !asked.options.padded) {
        lwi_py_fail(call, PyExc_ValueError, ARG_WIDTH, "needs padded=True");
    }
    const int64_t bits = lwi_py_integer(call, ARG_INDEX_BITS, 64, INT64_MIN, INT64_MAX);
    if (bits != 32 && bits != 64) {
        lwi_py_fail(call, PyExc_ValueError, ARG_INDEX_BITS, "must be 32 or 64");
    }
    asked.options.index_type = bits == 32 ? LW_I32 : LW_I64;
    expect_search(call, &particles, cutoff);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_find_neighbors(call->context, &particles, cutoff, &asked.options,
                                           provide, &asked, NULL));
    }
    return results_of(&asked);
}

const char lwi_py__mpi_neighbor_list_doc[] =
    "_mpi_neighbor_list(group, positions, cutoff, cell=None, pbc=None, half=False, "
    "quantities='ijS', device=None)\n--\n\nSee lanewise.mpi.neighbor_list.";

PyObject *lwi_py__mpi_neighbor_list(py_call *call) {
    lw_mpi_group *group = lwi_py_group(call);
    lw_particles particles;
    request asked = {call, .positions = read_particles(call, &particles)};
    asked.letters = read_quantities(call, "ijS", ALL_QUANTITIES);
    const double cutoff = read_length(call, ARG_CUTOFF);
    lw_neighbor_options_init(&asked.options);
    asked.options.half = lwi_py_flag(call, ARG_HALF);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_mpi_find_neighbors(call->context, group, &particles, cutoff,
                                               &asked.options, provide, &asked, NULL));
    }
    return results_of(&asked);
}

const char lwi_py_count_neighbors_doc[] =
    "count_neighbors(positions, cutoff, cell=None, pbc=None, half=False, *, offsets=None, "
    "device=None)\n--\n\n"
    "Return how many pairs neighbor_list would, as an int, without storing them.";

PyObject *lwi_py_count_neighbors(py_call *call) {
    lw_particles particles;
    (void)read_particles(call, &particles);
    const double cutoff = read_length(call, ARG_CUTOFF);
    lw_neighbor_options options;
    lw_neighbor_options_init(&options);
    options.half = lwi_py_flag(call, ARG_HALF);
    lw_neighbor_sizes sizes = {0};
    expect_search(call, &particles, cutoff);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_find_neighbors(call->context, &particles, cutoff, &options, NULL, NULL,
                                           &sizes));
    }
    return call->failed ? NULL : PyLong_FromLongLong(sizes.pairs);
}

const char lwi_py_measure_pairs_doc[] =
    "measure_pairs(positions, i, j, shifts, cell=None, pbc=None, quantities='d', *, offsets=None, "
    "device=None)\n--\n\n"
    "Return d, D or both for pairs from neighbor_list, at new positions.";

PyObject *lwi_py_measure_pairs(py_call *call) {
    lw_particles particles;
    request asked = {call, .positions = read_particles(call, &particles)};
    asked.letters = read_quantities(call, "d", "dD");
    const py_array *first = lwi_py_input(call, ARG_I, INDICES);
    const py_array *second = lwi_py_companion(call, ARG_J, INDICES, first);
    py_array *shifts = lwi_py_read(call, ARG_SHIFTS, INDICES);
    if (!call->failed && shifts->element != LW_I32) {
        lwi_py_cast(call, shifts, LW_I32);
    }
    lwi_py_arrange(call, shifts, (py_move){0}, DENSE);
    lwi_py_expect_shape(call, shifts, dims_of(first), dims_from(asked.positions, 1));
    const lw_type index_type = first->item_size == sizeof(int32_t) ? LW_I32 : LW_I64;
    lwi_py_expect_element(call, second, first, ELEMENT_OTHER);
    lw_neighbor_arrays arrays = {
        .first = first->data, .second = second->data, .shifts = shifts->data};
    make_outputs(&asked, dims_of(first), &arrays);
    if (lwi_py_begin(call)) {
        lwi_py_end(call,
                   lw_measure_pairs(call->context, &particles, index_type, first->count, &arrays));
    }
    return results_of(&asked);
}

const char lwi_py__take_snapshot_doc[] =
    "_take_snapshot(positions, cell=None, pbc=None, *, offsets=None, device=None)\n--\n\n"
    "Record particles for _particles_moved.";

PyObject *lwi_py__take_snapshot(py_call *call) {
    lw_particles particles;
    const py_array *positions = read_particles(call, &particles);
    int64_t length = 0;
    lwi_py_check(call, lw_snapshot_length(&particles, &length));
    py_array *snapshot = lwi_py_output(call, (py_output){positions, LW_F64, .outer = {&length, 1}});
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_take_snapshot(call->context, &particles, snapshot->data));
    }
    return lwi_py_result(call, snapshot);
}

const char lwi_py__particles_moved_doc[] =
    "_particles_moved(snapshot, distance, positions, cell=None, pbc=None, *, offsets=None, "
    "device=None)\n--\n\n"
    "Say whether a particle has moved over `distance`, or anything else has changed.";

PyObject *lwi_py__particles_moved(py_call *call) {
    lw_particles particles;
    (void)read_particles(call, &particles);
    const py_array *snapshot = lwi_py_input(call, ARG_SNAPSHOT, NUMBERS);
    lwi_py_expect_element(call, snapshot, snapshot, LW_F64);
    const double distance = read_length(call, ARG_DISTANCE);
    bool moved = true;
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_particles_moved(call->context, &particles, snapshot->data,
                                            snapshot->count, distance, &moved));
    }
    return call->failed ? NULL : PyBool_FromLong(moved);
}

const char lwi_py__sort_into_cells_doc[] =
    "_sort_into_cells(positions, width, cell=None, pbc=None, *, device=None)\n--\n\n"
    "Return the arrays of cell_list with room to spare, the number of cells, and the slices.";

PyObject *lwi_py__sort_into_cells(py_call *call) {
    lw_particles particles;
    const py_array *positions = read_particles(call, &particles);
    const double width = read_length(call, ARG_WIDTH);
    const py_dims each = dims_before(positions, 1);
    const int64_t ends = particles.count + 1;
    py_array *outputs[] = {
        lwi_py_output(call, (py_output){positions, LW_I64, .outer = each}),
        lwi_py_output(call, (py_output){positions, ELEMENT_OTHER, .outer = dims_of(positions)}),
        lwi_py_output(call, (py_output){positions, LW_I64, .outer = {&ends, 1}}),
        lwi_py_output(call, (py_output){positions, LW_I64, .outer = each}),
        lwi_py_output(call, (py_output){positions, LW_I32, .outer = dims_of(positions)}),
    };
    lw_cell_list list = {outputs[0]->data, outputs[1]->data, outputs[2]->data, outputs[3]->data,
                         .coordinates = outputs[4]->data};
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_build_cell_list(call->context, &particles, width, &list));
    }
    PyObject *arrays = lwi_py_results(call, outputs, sizeof outputs / sizeof outputs[0]);
    const int32_t *slices = list.slices;
    return arrays == NULL ? NULL
                          : Py_BuildValue("NL(iiiiii)", arrays, (long long)list.cells, slices[0],
                                          slices[1], slices[2], slices[3], slices[4], slices[5]);
}
