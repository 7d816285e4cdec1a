/* Neighbour lists, Verlet lists and cell lists. */
#include "ledger.h"
#include "scene.h"

#include <inttypes.h>
#include <stdio.h>

static double uniform(uint64_t *state) {
    return (double)random_below(state, 1 << 30) / (1 << 30);
}

/* The cell is a box with a slight skew and either handedness. Particles are spread through it, or
 * on a grid that puts pairs exactly at the cutoff, or in two far droplets, and are not wrapped. */
static void draw_system(uint64_t *state, scene *shown, int system) {
    const int64_t axes = shown->particles.dimensions;
    const int64_t first = shown->offsets[system];
    const int64_t count = shown->offsets[system + 1] - first;
    const int64_t style = random_below(state, 4);
    const bool gridded = style == 0;
    const double density = exp2(-2 + 5 * uniform(state)) / (double)(axes < 3 ? 1 : axes - 1);
    const double filled = pow((double)(count + 1) / density, 1.0 / (double)axes);
    const double spread = fmax(axes > 3 ? 1.5 : 0.5, ceil(2 * filled) / 2) * shown->cutoff;
    const double side = style == 1 ? spread * 4096 : spread;
    double *cell = shown->cells + system * axes * axes;
    uint8_t *periodic = shown->periodic + system * axes;
    for (int64_t row = 0; row < axes; row++) {
        periodic[row] = random_below(state, axes > 3 ? 2 : 4) != 0;
        for (int64_t axis = 0; axis < axes; axis++) {
            const double skew = gridded || axes > 3 ? 0 : 0.3 * (uniform(state) - 0.5);
            cell[row * axes + axis] = side * (axis != row ? skew : random_below(state, 4) ? 1 : -1);
        }
    }
    shown->reach[system] = axes > 3 ? 1 : 1 + (int)(1.5 * shown->cutoff / side + 0.1);
    const int32_t wander = 1 << random_below(state, 8);
    for (int64_t i = first; i < first + count; i++) {
        double position[AXES] = {0};
        for (int64_t row = 0; row < axes; row++) {
            const double grid = shown->cutoff / 2;
            const double along = uniform(state) * spread;
            const double place = (gridded ? floor(along / grid) * grid : along) / side;
            const double droplet = style == 1 && i % 2 == 0 ? 0.5 : 0;
            const int32_t turns =
                periodic[row] && style != 1 ? random_below(state, 2 * wander + 1) - wander : 0;
            shown->turns[i * axes + row] = turns;
            for (int64_t axis = 0; axis < axes; axis++) {
                position[axis] += (place + droplet + turns) * cell[row * axes + axis];
            }
        }
        for (int64_t axis = 0; axis < axes; axis++) {
            shown->positions[i * axes + axis] = rounded_to(shown->particles.type, position[axis]);
        }
    }
}

static scene draw_scene(const session *on, int64_t index) {
    uint64_t state = on->seed * 1000003 + (uint64_t)index;
    const int axes = index % 2 == 0 ? 3 : 1 + (int)(index / 2 % AXES);
    const int systems = random_below(&state, 3) == 0 ? MOST_SYSTEMS : 1;
    const double octaves = on->tier == SMALL ? 9.5 : on->tier == NORMAL ? 12 : 16;
    int64_t offsets[MOST_SYSTEMS + 1] = {0};
    for (int system = 0; system < systems; system++) {
        const double share = systems > 1 ? uniform(&state) * 0.9 : sqrt(uniform(&state));
        offsets[system + 1] = offsets[system] + (int64_t)exp2(share * octaves) - 1;
    }
    if (systems == 1 && axes > 3 && index / 12 % 2 == 0) {
        offsets[1] = (axes == 4 ? 257 : axes == 5 ? 1025 : 2049); /* the fewest that are binned */
    }
    scene made = new_scene(axes, offsets[systems], 0.25 * (double)(1 + random_below(&state, 20)));
    memcpy(made.offsets, offsets, sizeof offsets);
    made.particles.systems = systems;
    made.particles.type = random_below(&state, 2) ? LW_F32 : LW_F64;
    made.options.index_type = random_below(&state, 2) ? LW_I32 : LW_I64;
    made.options.half = random_below(&state, 3) == 0;
    made.options.padded = random_below(&state, 3) == 0;
    made.options.least_width = random_below(&state, 2) * 40;
    for (int system = 0; system < systems; system++) {
        draw_system(&state, &made, system);
    }
    char text[128];
    (void)snprintf(text, sizeof text, "case %" PRId64 ": %" PRId64 " particles in %d dimensions",
                   index, made.particles.count, axes);
    set_current_case(text);
    return made;
}

static void drawn_lists(const session *on) {
    const int64_t cases = (int64_t)on->rounds * (on->tier == SMALL ? 10 : 24);
    const int64_t first = cases * (on->kind + 16 * on->options.max_isa) * (on->tier != SMALL) +
                          (on->kind == HOST_ARRAYS ? cases + 2 : 0);
    int64_t pairs = 0;
    for (int64_t index = first; index < first + cases; index++) {
        if (on->only_case == -1 || on->only_case == index) {
            scene drawn = draw_scene(on, index);
            pairs += check_scene(on, &drawn);
            free_scene(&drawn);
        }
    }
    REQUIRE(pairs > 0 || on->only_case != -1, "no case had any pairs");
}

typedef struct known_case {
    double cell[9];
    const char *periodic;
    double cutoff;
    int count;
    double positions[9];
    int64_t pairs;
    int32_t shift[3]; /* of the first pair, unless there are more than 4 */
} known_case;

// clang-format off
#define BOX(x, y, z) {x, 0, 0, 0, y, 0, 0, 0, z}
static const known_case known_cases[] = {
    {BOX(10, 10, 10), "TTT", 1.5, 2, {0.5, 5, 5, 39.5, 5, -15}, 2, {-4, 0, 2}},
    {BOX(10, 10, 10), "TTF", 1.5, 3, {1, 1, -0.5, 1, 1, 0.5, 1, 1, 9.75}, 2, {0}},
    {BOX(0, 0, 0), "FFF", 3, 2, {0, 0, 0, 0, 0, 2}, 2, {0}},
    {BOX(2.5, 2.5, 0), "TTF", 3, 2, {0, 0, 0, 0, 0, 2}, 10, {0}},
    {BOX(4, 10, 10), "TTT", 2.5, 2, {0, 0, 0, 2, 0, 0}, 4, {-1, 0, 0}},
    {BOX(2, 2, 2), "TTT", 2, 1, {0}, 0, {0}},
    {BOX(2, 2, 2), "TTT", 2.5, 1, {0}, 6, {0}},
    {BOX(2, 2, 2), "TTT", 3, 1, {0}, 18, {0}},
    {BOX(2, 2, 2), "TTT", 3.5, 1, {0}, 26, {0}},
    {BOX(2, 2, 2), "TTT", 4.1, 1, {0}, 32, {0}},
    {{10, 0, 0, 5, 8, 0, 0, 0, 10}, "TTT", 4.8, 2, {0, 0, 0, 6.75, 3.6, 0}, 2, {0, -1, 0}},
    {BOX(10, 10, -10), "TTT", 1.5, 2, {0, 0, -0.5, 0, 0, -9.5}, 2, {0, 0, -1}},
    {BOX(1e5, 1e5, 1e5), "TTT", 1, 3, {0.25, 0, 0, 99999.75, 0, 0, 5e4, 5e4, 5e4}, 2, {-1, 0, 0}},
    {BOX(10, 10, 10), "TTT", 1.2, 3, {-1e-17, 0, 0, 10, 1, 0, 9, 0, 0}, 4, {-1, 0, 0}},
    {{2, 0, 0, 4, 2, 0, 2, 4, 2}, "TTT", 2.5, 1, {0}, 6, {0}}, /* the cube of 2, unreduced */
    {BOX(0, 0, 0), "FFF", 1, 3, {1e300, 0, 0, 0, 0, 0, 0.5, 0, 0}, 2, {0}},
};
// clang-format on

static scene known_scene(const known_case *known) {
    scene made = new_scene(3, known->count, known->cutoff);
    memcpy(made.positions, known->positions, (size_t)array_bytes(LW_F64, 3L * known->count));
    memcpy(made.cells, known->cell, sizeof known->cell);
    for (int axis = 0; axis < 3; axis++) {
        made.periodic[axis] = known->periodic[axis] == 'T';
    }
    made.reach[0] = 5;
    return made;
}

static void known_lists(const session *on) {
    for (const known_case *known = known_cases; known < known_cases + COUNT_OF(known_cases);
         known++) {
        const int row = (int)(known - known_cases);
        scene shown = known_scene(known);
        REQUIRE(check_scene(on, &shown) == known->pairs, "row %d has the wrong count", row);
        shown.options.half = true;
        REQUIRE(check_scene(on, &shown) == known->pairs / 2, "row %d has the wrong half", row);
        stage own = {on, .shown = &shown};
        const lw_particles particles = stage_particles(&own);
        REQUIRE_OK(lw_release_scratch(on->context));
        REQUIRE_OK(lw_find_neighbors(on->context, &particles, shown.cutoff, NULL, provide_all, &own,
                                     NULL));
        if (known->pairs > 0 && known->pairs <= 4) {
            int32_t *shift = fetch_array(on, own.arrays.shifts, sizeof known->shift);
            REQUIRE(memcmp(shift, known->shift, sizeof known->shift) == 0, "row %d's shift", row);
            free(shift);
        }
        lw_context_info info;
        REQUIRE_OK(lw_context_describe(on->context, &info));
        REQUIRE(info.scratch_held < 1 << 19, "row %d took %zu bytes", row, info.scratch_held);
        clear_stage(&own);
        free_scene(&shown);
    }
}

static void coincident_points(const session *on) {
    const bool whole =
        on->kind == DEVICE_ARRAYS ? !gpu_is_stand_in : on->options.max_isa == LW_ISA_AVX2;
    const int64_t count = whole ? 65537 : 300;
    scene shown = new_scene(3, count, 1);
    memset(shown.positions, 0, (size_t)array_bytes(LW_F64, 3 * count));
    stage own = {on, .shown = &shown};
    const lw_particles particles = stage_particles(&own);
    lw_neighbor_sizes sizes;
    REQUIRE_OK(lw_find_neighbors(on->context, &particles, 1, NULL, NULL, NULL, &sizes));
    REQUIRE(sizes.pairs == (whole ? 4295032832 : 89700), "%" PRId64 " pairs", sizes.pairs);
    clear_stage(&own);
    shown.particles.count = shown.offsets[1] = gpu_is_stand_in ? 130 : least(count, 1100);
    (void)check_scene(on, &shown);
    free_scene(&shown);
}

/* Rows too long for the hits that counting keeps, so that writing searches again. */
static void long_rows(const session *on) {
    scene shown = new_scene(1, 3, 6500.25);
    memcpy(shown.positions, (double[]){0, 0.25, 0.625}, sizeof(double[3]));
    shown.cells[0] = 1;
    shown.periodic[0] = true;
    shown.reach[0] = 6502;
    REQUIRE(check_scene(on, &shown) == 117000, "the count is wrong");
    shown.options.half = shown.options.padded = true;
    REQUIRE(check_scene(on, &shown) == 58500, "the half list's count is wrong");
    free_scene(&shown);
}

/* Particles in a thin cell, whose images outnumber the guess and crowd their buckets. */
static void thin_cell(const session *on) {
    scene shown = new_scene(2, 130, 1);
    for (int64_t i = 0; i < shown.particles.count; i++) {
        shown.positions[2 * i] = 0.75 * (double)i;
        shown.positions[2 * i + 1] = 0;
    }
    shown.cells[3] = 0x1p-8 + 0x1p-18;
    shown.periodic[1] = true;
    shown.reach[0] = 256;
    REQUIRE(check_scene(on, &shown) == 130 * 510 + 258 * 339, "the count is wrong");
    free_scene(&shown);
}

/* Two particles whose shifts differ by every amount near a power of two, where packed ones end. */
static void far_shifts(const session *on) {
    scene shown = known_scene(&known_cases[0]);
    shown.reach[0] = 1;
    for (int64_t step = 0; step < 80; step += on->tier == SMALL ? 7 : 1) {
        const int32_t turns = (step % 8 < 4 ? 1 : -1) * ((1 << step / 8) + step % 4 - 2);
        memcpy(shown.positions, (double[]){0.5, 5, 5, 0.25, 5, 5}, sizeof(double[6]));
        memset(shown.turns, 0, sizeof(int32_t[6]));
        shown.turns[3 + step % 3] = turns;
        shown.positions[3 + step % 3] += 10 * turns;
        shown.options.half = step % 5 == 0;
        REQUIRE(check_scene(on, &shown) == 2 - shown.options.half, "%d turns", turns);
    }
    free_scene(&shown);
}

/* A knot in a thin gas, whose hits overflow a store that was sized by a sample. */
static void hidden_knot(const session *on) {
    enum { COUNT = 1000, KNOT = 30 };
    scene shown = new_scene(3, COUNT, 1);
    memset(shown.positions, 0, sizeof(double[3 * COUNT]));
    for (int64_t i = 0; i < COUNT; i++) {
        const bool knotted = i > 0 && i <= KNOT;
        shown.positions[3 * i] = knotted ? -50 : 2 * (double)i;
    }
    shown.cells[4] = 0x1p-3 + 0x1p-10;
    shown.periodic[1] = true;
    shown.reach[0] = 8;
    REQUIRE(check_scene(on, &shown) == COUNT * 14 + KNOT * (KNOT - 1) * 15, "the count is wrong");
    free_scene(&shown);
}

static void verlet_list(const session *on) {
    const struct {
        double x, box;
        bool rebuilt;
        int64_t pairs;
    } moves[] = {{0.5, 10, true, 2}, {0.6, 10, false, 2}, {0.36, 10, false, 2},
                 {2, 10, true, 0},   {2, 10, false, 0},   {2, 2.5, true, 2}};
    lw_verlet_list *list = NULL;
    REQUIRE_OK(lw_verlet_create(on->context, 1, 0.3, NULL, &list));
    for (int move = 0; move < COUNT_OF(moves); move++) {
        lw_particles particles;
        lw_particles_init(&particles);
        particles.dimensions = 1;
        particles.count = 2;
        particles.positions = (double[]){0, moves[move].x};
        particles.cells = &moves[move].box;
        lw_verlet_view view;
        REQUIRE_OK(lw_verlet_update(list, &particles, &view));
        REQUIRE(view.rebuilt == moves[move].rebuilt && view.sizes.pairs == moves[move].pairs,
                "move %d gives %" PRId64 " pairs", move, view.sizes.pairs);
        double distances[2] = {0};
        view.arrays.distances = distances;
        REQUIRE_OK(
            lw_measure_pairs(on->context, &particles, LW_I64, view.sizes.pairs, &view.arrays));
        const double apart = fmin(moves[move].x, moves[move].box - moves[move].x);
        REQUIRE(view.sizes.pairs == 0 || distances[1] == apart, "move %d's distance", move);
    }
    lw_verlet_destroy(list);
}

static lw_status attempt_cell_list(lw_context *context, void *unused) {
    const double positions[] = {9.5, 0.5, -1e-17, 7, 0.5, -3, 19, 1.5, 3.4, 1e6};
    int64_t ids[5];
    int64_t offsets[6];
    int64_t counts[5];
    int32_t coordinates[10];
    double ordered[10];
    lw_particles particles;
    lw_particles_init(&particles);
    particles.dimensions = 2;
    particles.count = 5;
    particles.positions = positions;
    particles.cells = (double[]){10, 0};
    particles.rectangular = true;
    particles.periodic_axes = 1;
    lw_cell_list list = {ids, ordered, offsets, counts, .coordinates = coordinates};
    const lw_status status = lw_build_cell_list(context, &particles, 3, &list);
    if (status != LW_OK) {
        return status;
    }
    REQUIRE(list.cells == 4 && list.slices[0] == 3 && list.slices[1] == 0, "the grid is wrong");
    assert_memory_equal(ids, ((int64_t[]){2, 4, 0, 3, 1}), sizeof ids);
    assert_memory_equal(offsets, ((int64_t[]){0, 1, 2, 4, 5}), 5 * sizeof *offsets);
    assert_memory_equal(counts, ((int64_t[]){1, 1, 2, 1}), 4 * sizeof *counts);
    assert_memory_equal(coordinates, ((int32_t[]){0, -1, 1, 333333, 2, 0, 2, 2}),
                        8 * sizeof *coordinates);
    assert_memory_equal(ordered, ((double[]){0.5, -3, 3.4, 1e6, 9.5, 0.5, 19, 1.5, -1e-17, 7}),
                        sizeof ordered);
    return LW_OK;
}

static void cell_list(const session *on) {
    ledger_fail_each(on, attempt_cell_list, NULL);
}

static lw_status count_only(const session *on, const scene *shown) {
    stage own = {on, .shown = shown};
    const lw_particles particles = stage_particles(&own);
    const lw_status status = lw_find_neighbors(on->context, &particles, shown->cutoff,
                                               &shown->options, NULL, NULL, NULL);
    clear_stage(&own);
    return status;
}

static lw_status refuse(void *user, const lw_neighbor_sizes *sizes, lw_neighbor_arrays *arrays) {
    return LW_ERROR_MEMORY;
}

static void bad_input(const session *on) {
    scene shown = known_scene(&known_cases[0]);
    const struct {
        double *target;
        double value;
        lw_status status;
        const char *words;
    } faults[] = {{&shown.cutoff, 0, LW_ERROR_ARGUMENT, "cutoff"},
                  {&shown.cutoff, NAN, LW_ERROR_ARGUMENT, "cutoff"},
                  {&shown.cutoff, 1e5, LW_ERROR_DATA, "periodic images"},
                  {&shown.cutoff, 1e-12, LW_ERROR_DATA, "too large"},
                  {&shown.cells[8], 0, LW_ERROR_DATA, "non-zero"},
                  {&shown.cells[1], NAN, LW_ERROR_DATA, "finite"},
                  {&shown.positions[0], NAN, LW_ERROR_DATA, "particle 0 is not finite"},
                  {&shown.positions[4], -INFINITY, LW_ERROR_DATA, "particle 1 is not finite"},
                  {&shown.positions[4], 1e15, LW_ERROR_DATA, "particle 1 is too far"}};
    for (int i = 0; i < COUNT_OF(faults); i++) {
        const double right = *faults[i].target;
        *faults[i].target = faults[i].value;
        REQUIRE_FAILURE(faults[i].status, faults[i].words, count_only(on, &shown));
        *faults[i].target = right;
    }
    shown.particles.systems = 2;
    for (int64_t middle = -1; middle <= 3; middle += 4) {
        shown.offsets[1] = middle;
        shown.offsets[2] = 2;
        REQUIRE_FAILURE(LW_ERROR_DATA, "offsets: system 0", count_only(on, &shown));
    }
    lw_particles particles = shown.particles;
    particles.systems = 1;
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "positions",
                    lw_find_neighbors(on->context, &particles, 1, NULL, NULL, NULL, NULL));
    particles.positions = shown.positions;
    REQUIRE_FAILURE(LW_ERROR_MEMORY, "provide",
                    lw_find_neighbors(on->context, &particles, 1, NULL, refuse, NULL, NULL));
    const lw_neighbor_arrays outside = {
        .first = &(int64_t){0}, .second = &(int64_t){2}, .shifts = (int32_t[3]){0}};
    REQUIRE_FAILURE(LW_ERROR_DATA, "entry 0",
                    lw_measure_pairs(on->context, &particles, LW_I64, 1, &outside));
    particles.dimensions = 7;
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "dimensions",
                    lw_find_neighbors(on->context, &particles, 1, NULL, NULL, NULL, NULL));
    free_scene(&shown);
}

/* Each allocation fails in turn. After that the same update allocates nothing. */
static void failed_allocations(const session *on) {
    double positions[200];
    for (int i = 0; i < COUNT_OF(positions); i++) {
        positions[i] = i;
    }
    lw_particles particles;
    lw_particles_init(&particles);
    particles.dimensions = 1;
    particles.count = COUNT_OF(positions);
    particles.positions = positions;
    bool failed = true;
    for (int64_t doomed = 0; failed; doomed++) {
        ledger book;
        const lw_context_options options = ledger_open(&book, on);
        lw_context *context = NULL;
        lw_verlet_list *list = NULL;
        lw_verlet_view view;
        REQUIRE_OK(lw_context_create(&options, &context));
        REQUIRE_OK(lw_verlet_create(context, 1.5, 0, NULL, &list));
        book.doomed = book.made + doomed;
        const lw_status status = lw_verlet_update(list, &particles, &view);
        failed = status != LW_OK;
        REQUIRE(failed ? status == LW_ERROR_MEMORY : doomed > 0, "status %d", status);
        book.doomed = -1;
        for (int again = 0; again < 2; again++) {
            const int64_t made = book.made;
            positions[0] = 0.25 - positions[0];
            REQUIRE_OK(lw_verlet_update(list, &particles, &view));
            REQUIRE(view.rebuilt && view.sizes.pairs == 398, "the list is wrong afterwards");
            REQUIRE(again == 0 || book.made == made, "a repeated update allocated");
        }
        lw_verlet_destroy(list);
        ledger_close(&book, context);
    }
}

const test neighbor_tests[] = {{"neighbors.drawn", drawn_lists, EVERYWHERE},
                               {"neighbors.known", known_lists, EVERYWHERE},
                               {"neighbors.coincident", coincident_points, EACH_BACK_END},
                               {"neighbors.long_rows", long_rows, EVERYWHERE},
                               {"neighbors.thin_cell", thin_cell, EVERYWHERE},
                               {"neighbors.far_shifts", far_shifts, EVERYWHERE},
                               {"neighbors.hidden_knot", hidden_knot, EVERYWHERE},
                               {"neighbors.verlet", verlet_list, EVERYWHERE},
                               {"neighbors.cell_list", cell_list, EVERYWHERE},
                               {"neighbors.failed_allocations", failed_allocations, EACH_BACK_END},
                               {"neighbors.bad_input", bad_input, EVERYWHERE},
                               {0}};
