/* What the files of this folder share: the job, and reading the caller's particles.
 *
 * The control flow is written once, for both devices. A step does the same scalar work for each of
 * its items (steps.h), and each device runs it in its own way. Binning, counting and writing share
 * their maths (images.h, pairs.h) and have a back end for each device: the CPU's is in drafts.h,
 * batch.h, sweep.h and writer.h, and a GPU's in the .cuh files.
 *
 * Loops over axes run to a constant `width`, 3 or 6, so that they unroll. The axes beyond the
 * caller's dimensions are open and hold zeros. */
#ifndef LWI_PARTICLES_H
#define LWI_PARTICLES_H

#include "core/call.h"
#include "core/layout.h"
#include "lanewise/neighbors.h"

#include <math.h>

/* Scalar maths that is specialised for the constant arguments of each call. */
#define LWI_SHAPED LWI_SCALAR __attribute__((always_inline))

/* A GPU keeps an array in registers only if the loops over it are unrolled. */
#ifdef __CUDA_ARCH__
#define LWI_UNROLLED _Pragma("unroll")
#else
#define LWI_UNROLLED
#endif

LWI_BEGIN_C

enum { LWI_NARROW = 3, LWI_WIDE = LW_MAX_DIMENSIONS };

/* Over three dimensions the search dwarfs all else, so the CPU compiles the rest once. */
enum { LWI_HAS_WIDE_baseline = 1, LWI_HAS_WIDE_avx2 = 0, LWI_HAS_WIDE_avx512 = 0 };

typedef enum lwi_particle_step {
    LWI_DESCRIBE_ROWS,   /* a listed particle, or the end */
    LWI_MEASURE_PAIRS,   /* an entry */
    LWI_TRACK_PARTICLES, /* a particle or a system */
    LWI_KEY_CELLS,       /* a place in the order of cells */
    LWI_FLAG_CELLS,      /* the same */
    LWI_DESCRIBE_CELLS,  /* the same */
    LWI_PARTICLE_STEPS
} lwi_particle_step;

/* What steps can find wrong. Of several, the last in this list is reported. */
typedef enum lwi_flaw {
    LWI_MOVED = 1,
    LWI_PAIR_OUTSIDE,
    LWI_POSITION_FAR,
    LWI_POSITION_NOT_FINITE,
    LWI_CELL_OUT_OF_SCALE,
    LWI_CELL_SINGULAR,
    LWI_SYSTEM_OUTSIDE
} lwi_flaw;

/* What the host must learn before it can size a neighbour list. */
typedef struct lwi_census {
    uint64_t flaw; /* an lwi_flaw above the complement of the item's number, or 0 */
    int64_t images;
    int64_t pairs;
    int64_t most_pairs; /* of one particle */
    int64_t chunks;     /* of hits, in the lists of a GPU's counting */
    int64_t unkept;     /* not 0 if counting had to drop some hits */
} lwi_census;

/* A record is a word about the particle and then a number for each axis, padded to whole packets.
 */
typedef union lwi_field {
    int32_t whole;
    float real;
} lwi_field;

typedef struct lwi_particle_job {
    lwi_particle_step step;
    int64_t items;
    lw_particles particles; /* with periodic_axes resolved */
    uint64_t *flaw;         /* raised to a maximum, from 0 */

    double cutoff;
    double scale;  /* 1 / cutoff */
    double square; /* squared distances below this are within the cutoff */
    bool half;
    int64_t room;      /* for images; with more, or with a flaw, nothing is binned or counted */
    lwi_census census; /* the CPU fills it in as it goes, and a GPU after counting */
    struct lwi_tally *tally; /* where a GPU takes it */
    int buckets_per_particle;
    struct lwi_lattice *lattices;
    uint32_t *bucket_starts; /* in slots */
    lwi_field *spots;        /* planes: keys, then coordinates in cutoffs from the origin */
    int64_t pitch;           /* of those */
    lwi_field *tags;         /* records of a particle and a shift */
    int shift_bits;          /* on the CPU: see keys.h */
    char *probes;            /* on a GPU */
    int32_t *order;          /* there too: the listed particles, with neighbours close together */
    int32_t *ranks;          /* and where each is in that order */

    int64_t first_listed; /* particle, of those whose pairs are wanted */
    int64_t listed;
    int64_t searched;       /* how many of them have their pairs found */
    int64_t *pair_starts;   /* for each of them; first the counts */
    bool writing;           /* and not only counting */
    uint32_t *kept_records; /* what counting leaves for writing on the CPU */
    int32_t *kept_places;
    struct lwi_chunk *kept_heads; /* and on a GPU */
    struct lwi_chunk *kept_lists;
    bool padded;
    int64_t row_width;
    int64_t entries;
    lw_type index_type;
    lw_neighbor_arrays arrays;

    double *snapshot;
    bool comparing; /* with the snapshot, instead of writing it */

    struct {
        const struct lwi_grid *grid;
        int axis; /* keys hold the coordinates of this axis and the next */
        bool ordered;
        uint64_t *keys;
        int32_t *numbers; /* first flags of each cell's first place, then their running sum */
        lw_cell_list list;
    } cells;
} lwi_particle_job;

LWI_DECLARE_BACKENDS(lwi_run_particle_step);
LWI_DECLARE_BACKENDS(lwi_bin_images);
LWI_DECLARE_BACKENDS(lwi_count_pairs);
LWI_DECLARE_BACKENDS(lwi_write_pairs);

enum { LWI_PARTICLE_ARRAYS = 4, LWI_NEIGHBOR_ARRAYS = 7 };

/* Checks the caller's description and starts a job with it. */
lw_status lwi_begin_particle_job(const lw_particles *particles, lwi_particle_job *job);

/* Runs `flow` on the job. It fills the first LWI_PARTICLE_ARRAYS arrays itself. */
lw_status lwi_run_particle_job(lw_context *context, lwi_backend *flow, lwi_particle_job *job,
                               lwi_array *arrays, int array_count);

lw_status lwi_run_step(lw_context *context, lwi_particle_job *job, lwi_particle_step step,
                       int64_t items);

/* Runs a step and waits to learn its flaw. */
lw_status lwi_checked_step(lw_context *context, lwi_particle_job *job, lwi_particle_step step,
                           int64_t items, uint64_t *flaw);

/* An exclusive sum, in place. */
lw_status lwi_counts_to_starts(lw_context *context, lw_type type, void *counts, int64_t length);

/* The status and message for a flaw, which may be 0. */
lw_status lwi_explain_flaw(uint64_t flaw);

lw_status lwi_check_length(const char *name, double length, bool may_be_zero);
lw_status lwi_check_pair_index(lw_type index_type);
lw_status lwi_take_neighbor_options(const lw_neighbor_options *given, lw_neighbor_options *chosen);

/* lw_find_neighbors for `count` particles from `first`, whose sizes and offsets it gives. */
lw_status lwi_find_neighbors_of(lw_context *context, const lw_particles *particles, int64_t first,
                                int64_t count, double cutoff, const lw_neighbor_options *options,
                                lw_neighbor_provider *provide, void *user,
                                lw_neighbor_sizes *sizes);

/* Fills LWI_NEIGHBOR_ARRAYS of `arrays` with what a provider has given. */
void lwi_describe_outputs(const lw_particles *particles, int64_t rows, int64_t entries,
                          lw_type index_type, lw_neighbor_arrays *given, lwi_array *arrays);

/* An array that may be NULL. */
static inline lwi_array lwi_optional(lwi_array array) {
    array.count = lwi_array_memory(&array) != NULL ? array.count : 0;
    return array;
}

LWI_SCALAR int lwi_width_of(const lwi_particle_job *job) {
    return job->particles.dimensions <= LWI_NARROW ? LWI_NARROW : LWI_WIDE;
}

LWI_SHAPED int lwi_record_words(int width) {
    return width == LWI_NARROW ? 4 : 8;
}

LWI_SHAPED void lwi_raise(uint64_t *word, uint64_t value) {
#ifdef __CUDA_ARCH__
    atomicMax((unsigned long long *)word, (unsigned long long)value);
#else
    uint64_t seen = __atomic_load_n(word, __ATOMIC_RELAXED);
    while (seen < value && !__atomic_compare_exchange_n(word, &seen, value, true, __ATOMIC_RELAXED,
                                                        __ATOMIC_RELAXED)) {
    }
#endif
}

LWI_SHAPED uint64_t lwi_flaw_word(lwi_flaw flaw, int64_t item) {
    return (((uint64_t)flaw + 1) << LWI_PROBLEM_SHIFT) - 1 - (uint64_t)item;
}

LWI_SHAPED void lwi_note_flaw(const lwi_particle_job *job, lwi_flaw flaw, int64_t item) {
    lwi_raise(job->flaw, lwi_flaw_word(flaw, item));
}

LWI_SHAPED double lwi_read_real(lw_type type, const void *array, int64_t index) {
    return type == LW_F32 ? ((const float *)array)[index] : ((const double *)array)[index];
}

LWI_SHAPED void lwi_read_position(const lw_particles *particles, int64_t particle, double *position,
                                  int width) {
    const int64_t first = particle * particles->dimensions;
    for (int axis = 0; axis < width; axis++) {
        position[axis] = axis < particles->dimensions
                             ? lwi_read_real(particles->type, particles->positions, first + axis)
                             : 0;
    }
}

/* For a particle whose position cannot be used. */
LWI_SHAPED void lwi_note_bad_position(const lwi_particle_job *job, int64_t particle, int width) {
    double position[LWI_WIDE];
    lwi_read_position(&job->particles, particle, position, width);
    bool finite = true;
    for (int axis = 0; axis < width; axis++) {
        finite &= fabs(position[axis]) < INFINITY;
    }
    lwi_note_flaw(job, finite ? LWI_POSITION_FAR : LWI_POSITION_NOT_FINITE, particle);
}

LWI_SHAPED bool lwi_is_periodic(const lw_particles *particles, int64_t system, int axis) {
    if (axis >= particles->dimensions) {
        return false;
    }
    return particles->periodic != NULL
               ? particles->periodic[system * particles->dimensions + axis] != 0
               : (particles->periodic_axes >> axis & 1) != 0;
}

/* The lattice vector of a periodic axis, and zeros for an open one. */
LWI_SHAPED void lwi_read_cell_row(const lw_particles *particles, int64_t system, int row,
                                  double *vector, int width) {
    const int dimensions = particles->dimensions;
    const int64_t line = (particles->shared_cell ? 0 : system) * dimensions + row;
    const bool given = particles->cells != NULL && lwi_is_periodic(particles, system, row);
    for (int axis = 0; axis < width; axis++) {
        const bool present = given && (particles->rectangular ? axis == row : axis < dimensions);
        const int64_t index = particles->rectangular ? line : line * dimensions + axis;
        vector[axis] = present ? lwi_read_real(particles->cell_type, particles->cells, index) : 0;
    }
}

LWI_SHAPED int64_t lwi_system_start(const lw_particles *particles, int64_t system) {
    return particles->offsets != NULL ? particles->offsets[system] : system * particles->count;
}

/* Gives some system even if the offsets are bad. */
LWI_SHAPED int64_t lwi_system_of(const lw_particles *particles, int64_t particle) {
    int64_t system = 0;
    for (int64_t left = particles->systems; left > 1; left -= left / 2) {
        system += particles->offsets[system + left / 2] <= particle ? left / 2 : 0;
    }
    return system;
}

LWI_SHAPED bool lwi_is_sound_system(const lw_particles *particles, int64_t system) {
    const int64_t begin = lwi_system_start(particles, system);
    const int64_t end = lwi_system_start(particles, system + 1);
    return begin >= 0 && begin <= end && end <= particles->count && (system > 0 || begin == 0) &&
           (system < particles->systems - 1 || end == particles->count);
}

LWI_SHAPED bool lwi_check_system(const lwi_particle_job *job, int64_t system) {
    const bool sound = lwi_is_sound_system(&job->particles, system);
    if (!sound) {
        lwi_note_flaw(job, LWI_SYSTEM_OUTSIDE, system);
    }
    return sound;
}

LWI_SHAPED double lwi_axis_dot(const double *a, const double *b, int width) {
    double sum = a[0] * b[0];
    for (int axis = 1; axis < width; axis++) {
        sum += a[axis] * b[axis];
    }
    return sum;
}

/* Not finite if any entry is not. */
LWI_SHAPED double lwi_taxicab(const double *vector, int width) {
    double sum = fabs(vector[0]);
    for (int axis = 1; axis < width; axis++) {
        sum += fabs(vector[axis]);
    }
    return sum;
}

LWI_END_C
#endif
