#include "scene.h"
#include "lanewise/move.h"

#include <inttypes.h>

static void *stage_room(stage *own, int64_t bytes) {
    void **block = &own->blocks[own->block_count++];
    if (own->on->kind == DEVICE_ARRAYS) {
        REQUIRE_OK(lw_allocate(own->on->context, (size_t)bytes + 1, block));
    } else {
        *block = allocate((size_t)bytes);
    }
    return *block;
}

static void *stage_copy(stage *own, const void *values, int64_t bytes) {
    void *memory = stage_room(own, bytes);
    REQUIRE_OK(lw_copy(own->on->context, values, (size_t)bytes, memory));
    return memory;
}

void clear_stage(stage *own) {
    while (own->block_count > 0) {
        void *block = own->blocks[--own->block_count];
        own->on->kind == DEVICE_ARRAYS ? lw_free(own->on->context, block) : free(block);
    }
}

void *fetch_array(const session *on, const void *memory, int64_t bytes) {
    void *values = allocate((size_t)bytes);
    REQUIRE_OK(lw_copy(on->context, memory, (size_t)bytes, values));
    return values;
}

int64_t array_bytes(lw_type type, int64_t count) {
    return (int64_t)lw_type_size(type) * count;
}

lw_particles stage_particles(stage *own) {
    const scene *shown = own->shown;
    lw_particles particles = shown->particles;
    const int64_t numbers = particles.count * particles.dimensions;
    void *typed = allocate((size_t)array_bytes(particles.type, numbers));
    for (int64_t i = 0; i < numbers; i++) {
        store(particles.type, typed, i, (number){.f = shown->positions[i]});
    }
    particles.positions = stage_copy(own, typed, array_bytes(particles.type, numbers));
    particles.offsets = stage_copy(own, shown->offsets, sizeof shown->offsets);
    particles.cells = stage_copy(own, shown->cells, sizeof shown->cells);
    particles.periodic = stage_copy(own, shown->periodic, sizeof shown->periodic);
    free(typed);
    return particles;
}

lw_status provide_all(void *user, const lw_neighbor_sizes *sizes, lw_neighbor_arrays *arrays) {
    stage *own = user;
    const lw_particles *particles = &own->shown->particles;
    const int64_t numbers = sizes->entries * particles->dimensions;
    arrays->offsets = stage_room(own, array_bytes(LW_I64, particles->count + 1));
    arrays->counts = stage_room(own, array_bytes(LW_I64, particles->count));
    arrays->first = stage_room(own, array_bytes(own->shown->options.index_type, sizes->entries));
    arrays->second = stage_room(own, array_bytes(own->shown->options.index_type, sizes->entries));
    arrays->shifts = stage_room(own, array_bytes(LW_I32, numbers));
    arrays->distances = stage_room(own, array_bytes(particles->type, sizes->entries));
    arrays->vectors = stage_room(own, array_bytes(particles->type, numbers));
    own->arrays = *arrays;
    return LW_OK;
}

/* Sets D and returns its length. */
static double pair_vector(const scene *shown, int system, int64_t i, int64_t j,
                          const int32_t *shift, double *vector) {
    const int64_t axes = shown->particles.dimensions;
    double square = 0;
    for (int axis = 0; axis < axes; axis++) {
        double moved = 0;
        for (int row = 0; row < axes; row++) {
            moved += shift[row] * shown->cells[(system * axes + row) * axes + axis];
        }
        vector[axis] =
            shown->positions[j * axes + axis] - shown->positions[i * axes + axis] + moved;
        square += vector[axis] * vector[axis];
    }
    return sqrt(square);
}

static bool belongs(const scene *shown, int system, int64_t i, int64_t j, const int32_t *shift) {
    double vector[AXES];
    int64_t leading = j - i;
    for (int axis = 0; leading == 0 && axis < shown->particles.dimensions; axis++) {
        leading = shift[axis];
    }
    return (shown->options.half ? leading > 0 : leading != 0) &&
           pair_vector(shown, system, i, j, shift, vector) < shown->cutoff;
}

/* Summing these over a row tells its pairs from any others, in any order. */
static uint64_t fingerprint(int64_t j, const int32_t *shift, int axes) {
    uint64_t state = (uint64_t)j;
    for (int axis = 0; axis < axes; axis++) {
        state = random_bits(&state) + (uint32_t)shift[axis];
    }
    return random_bits(&state);
}

static uint64_t expected_row(const scene *shown, int system, int64_t i) {
    const int axes = shown->particles.dimensions;
    const uint8_t *periodic = shown->periodic + (ptrdiff_t)system * axes;
    const int side = 2 * shown->reach[system] + 1;
    int shifts = 1;
    for (int axis = 0; axis < axes; axis++) {
        shifts *= periodic[axis] ? side : 1;
    }
    uint64_t sum = 0;
    for (int code = 0; code < shifts; code++) {
        int32_t base[AXES];
        for (int axis = 0, rest = code; axis < axes; rest /= periodic[axis++] ? side : 1) {
            base[axis] =
                periodic[axis] ? rest % side - side / 2 + shown->turns[i * axes + axis] : 0;
        }
        for (int64_t j = shown->offsets[system]; j < shown->offsets[system + 1]; j++) {
            int32_t shift[AXES];
            for (int axis = 0; axis < axes; axis++) {
                shift[axis] = base[axis] - shown->turns[j * axes + axis];
            }
            sum += belongs(shown, system, i, j, shift) ? fingerprint(j, shift, axes) : 0;
        }
    }
    return sum;
}

static lw_neighbor_arrays fetch_list(const stage *own, const lw_neighbor_sizes *sizes) {
    const lw_particles *particles = &own->shown->particles;
    const int64_t numbers = sizes->entries * particles->dimensions;
    const int64_t index_bytes = array_bytes(own->shown->options.index_type, sizes->entries);
    return (lw_neighbor_arrays){
        fetch_array(own->on, own->arrays.offsets, array_bytes(LW_I64, particles->count + 1)),
        fetch_array(own->on, own->arrays.counts, array_bytes(LW_I64, particles->count)),
        fetch_array(own->on, own->arrays.first, index_bytes),
        fetch_array(own->on, own->arrays.second, index_bytes),
        fetch_array(own->on, own->arrays.shifts, array_bytes(LW_I32, numbers)),
        fetch_array(own->on, own->arrays.distances, array_bytes(particles->type, sizes->entries)),
        fetch_array(own->on, own->arrays.vectors, array_bytes(particles->type, numbers))};
}

static void free_list(lw_neighbor_arrays *list) {
    void *all[] = {list->offsets, list->counts,    list->first,  list->second,
                   list->shifts,  list->distances, list->vectors};
    for (int i = 0; i < COUNT_OF(all); i++) {
        free(all[i]);
    }
}

double rounded_to(lw_type type, double value) {
    return type == LW_F32 ? (float)value : value;
}

/* Checks each entry of a row, and returns the sum of their fingerprints. */
static uint64_t check_row(const scene *shown, int system, int64_t i,
                          const lw_neighbor_arrays *list) {
    const lw_type type = shown->particles.type;
    const int axes = shown->particles.dimensions;
    uint64_t sum = 0;
    for (int64_t entry = list->offsets[i]; entry < list->offsets[i + 1]; entry++) {
        const bool padding = entry >= list->offsets[i] + list->counts[i];
        const int64_t j = load(shown->options.index_type, list->second, entry).i;
        const int32_t *shift = list->shifts + entry * axes;
        double vector[AXES] = {0};
        REQUIRE(padding ? j == -1 : j >= shown->offsets[system] && j < shown->offsets[system + 1],
                "j[%" PRId64 "] is %" PRId64, entry, j);
        const double distance = padding ? 0 : pair_vector(shown, system, i, j, shift, vector);
        bool right = load(shown->options.index_type, list->first, entry).i == i &&
                     load(type, list->distances, entry).f == rounded_to(type, distance);
        for (int axis = 0; axis < axes; axis++) {
            right &=
                load(type, list->vectors, entry * axes + axis).f == rounded_to(type, vector[axis]);
            right &= !padding || shift[axis] == 0;
        }
        REQUIRE(right, "entry %" PRId64 " is wrong", entry);
        sum += padding ? 0 : fingerprint(j, shift, axes);
    }
    return sum;
}

/* The oracle is slow, so in a large scene it sees only some rows. */
static void check_rows(const scene *shown, const lw_neighbor_sizes *sizes,
                       const lw_neighbor_arrays *list) {
    const int64_t count = shown->particles.count;
    const int64_t every = 1 + count * count / 20000;
    int64_t pairs = 0;
    int64_t width = shown->options.least_width;
    for (int system = 0; system < shown->particles.systems; system++) {
        for (int64_t i = shown->offsets[system]; i < shown->offsets[system + 1]; i++) {
            REQUIRE(list->offsets[i] == (shown->options.padded ? i * sizes->width : pairs),
                    "offsets[%" PRId64 "] is %" PRId64, i, list->offsets[i]);
            const uint64_t sum = check_row(shown, system, i, list);
            REQUIRE(i % every != 0 || sum == expected_row(shown, system, i),
                    "particle %" PRId64 " has the wrong pairs", i);
            pairs += list->counts[i];
            width = greatest(width, list->counts[i]);
        }
    }
    REQUIRE(sizes->pairs == pairs && sizes->width == width &&
                sizes->entries == list->offsets[count],
            "the sizes do not match the arrays");
}

/* The order must be that of the plainest back end. */
static void check_order(const scene *shown, const lw_neighbor_sizes *sizes,
                        const lw_neighbor_arrays *list) {
    session plain = {.kind = SERIAL};
    lw_context_options_init(&plain.options);
    plain.options.threads = 1;
    plain.options.max_isa = LW_ISA_BASELINE;
    REQUIRE_OK(lw_context_create(&plain.options, &plain.context));
    stage own = {&plain, .shown = shown};
    const lw_particles particles = stage_particles(&own);
    lw_neighbor_sizes same;
    REQUIRE_OK(lw_find_neighbors(plain.context, &particles, shown->cutoff, &shown->options,
                                 provide_all, &own, &same));
    REQUIRE(same.entries == sizes->entries &&
                memcmp(own.arrays.second, list->second,
                       (size_t)array_bytes(shown->options.index_type, same.entries)) == 0 &&
                memcmp(own.arrays.shifts, list->shifts,
                       (size_t)array_bytes(LW_I32, same.entries * particles.dimensions)) == 0,
            "the pairs or their order differ from the baseline's");
    clear_stage(&own);
    lw_context_destroy(plain.context);
}

int64_t check_scene(const session *on, const scene *shown) {
    stage own = {on, .shown = shown};
    const lw_particles particles = stage_particles(&own);
    lw_neighbor_sizes sizes;
    lw_neighbor_sizes counted;
    REQUIRE_OK(lw_find_neighbors(on->context, &particles, shown->cutoff, &shown->options,
                                 provide_all, &own, &sizes));
    lw_neighbor_arrays list = fetch_list(&own, &sizes);
    check_rows(shown, &sizes, &list);
    check_order(shown, &sizes, &list);
    REQUIRE_OK(lw_find_neighbors(on->context, &particles, shown->cutoff, &shown->options, NULL,
                                 NULL, &counted));
    REQUIRE(counted.pairs == sizes.pairs, "counting alone gives %" PRId64, counted.pairs);

    const int64_t bytes = array_bytes(particles.type, sizes.entries * particles.dimensions);
    own.arrays.vectors = stage_room(&own, bytes);
    REQUIRE_OK(lw_measure_pairs(on->context, &particles, shown->options.index_type, sizes.entries,
                                &own.arrays));
    void *vectors = fetch_array(on, own.arrays.vectors, bytes);
    REQUIRE(memcmp(vectors, list.vectors, (size_t)bytes) == 0, "measuring gives other vectors");
    free(vectors);
    free_list(&list);
    clear_stage(&own);
    return sizes.pairs;
}

scene new_scene(int axes, int64_t count, double cutoff) {
    scene made = {.cutoff = cutoff, .offsets = {0, count}};
    lw_particles_init(&made.particles);
    lw_neighbor_options_init(&made.options);
    made.particles.dimensions = axes;
    made.particles.count = count;
    made.positions = allocate((size_t)array_bytes(LW_F64, count * axes));
    made.turns = allocate((size_t)array_bytes(LW_I32, count * axes));
    memset(made.turns, 0, (size_t)array_bytes(LW_I32, count * axes));
    return made;
}

void free_scene(scene *shown) {
    free(shown->positions);
    free(shown->turns);
}
