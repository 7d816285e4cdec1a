/* lw_find_neighbors on either device: make the images, count the pairs, and write them. */
#include "core/check.h"
#include "core/portable.h"
#include "core/refusals.h"
#include "particles/images.h"

#include <string.h>

enum {
    LEAST_PAIR_BYTES = 4,  /* one 32-bit index */
    SLOTS_READ_BEYOND = 16 /* by the CPU's widest vectors */
};

/* Images are made before they are counted, so that a GPU need not wait for the count. If there are
 * more than this guess, the search starts again. */
static const struct {
    int64_t most_halo_each;
    int64_t most_halo; /* beyond half an image for each particle */
} guess = {255, 1 << 19};

typedef struct search {
    lwi_particle_job job;
    int64_t least_width;
    lw_neighbor_provider *provide;
    void *user;
    lw_neighbor_sizes sizes;
} search;

static bool may_have_halo(const lw_particles *particles) {
    return particles->periodic != NULL || particles->periodic_axes != 0;
}

static int64_t guess_images(const lw_particles *particles) {
    const int64_t count = particles->count;
    const int64_t halo = count / 2 + lwi_min(count * guess.most_halo_each, guess.most_halo);
    return count + (may_have_halo(particles) ? halo : 0);
}

/* In many dimensions most images are halo. */
static int choose_buckets_per_particle(const lw_particles *particles) {
    int each = LWI_BUCKETS_PER_PARTICLE;
    for (int axis = LWI_NARROW; axis < particles->dimensions; axis++) {
        each *= may_have_halo(particles) && particles->count * each <= LWI_MOST_IMAGES ? 2 : 1;
    }
    return each;
}

static lw_status reserve(lw_context *context, lwi_particle_job *job) {
    const int width = lwi_width_of(job);
    job->pitch = lwi_round_up(job->room, SLOTS_READ_BEYOND) + SLOTS_READ_BEYOND;
    const lwi_array_part parts[] = {
        LWI_PART(job->pair_starts, job->listed + 1),
        LWI_PART(job->lattices, job->particles.systems),
        LWI_PART(job->bucket_starts, lwi_bucket_count(job)),
        LWI_PART(job->spots, job->pitch * (1 + width)),
        LWI_PART(job->tags, job->pitch * lwi_record_words(width)),
    };
    return lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts));
}

/* Not through lwi_run, which would take back the scratch that the back end leaves in the job. */
static lw_status run_stage(lw_context *context, const lwi_backends *stage, lwi_particle_job *job) {
    const bool on_gpu = stage->cuda != NULL && context->gpu != NULL;
    return (on_gpu ? stage->cuda : stage->cpu[context->isa])(context, job);
}

static lw_status count_first(lw_context *context, const void *untyped, int64_t particles,
                             int64_t *pairs) {
    lwi_particle_job job = *(const lwi_particle_job *)untyped;
    job.searched = particles;
    job.writing = false;
    LWI_TRY(lwi_run(context, LWI_BACKENDS(lwi_count_pairs), &job, NULL, 0));
    *pairs = job.census.pairs;
    return LW_OK;
}

/* Takes the census and, for writing, leaves the pairs' starts on the device. */
static lw_status survey(lw_context *context, lwi_particle_job *job) {
    LWI_TRY(reserve(context, job));
    LWI_TRY(run_stage(context, LWI_BACKENDS(lwi_bin_images), job));
    const lwi_pair_search all = {"cutoff",         job->listed, job->room,
                                 LEAST_PAIR_BYTES, count_first, job};
    LWI_TRY(job->writing ? lwi_refuse_pairs_early(context, &all) : LW_OK);
    LWI_TRY(run_stage(context, LWI_BACKENDS(lwi_count_pairs), job));
    LWI_TRY(lwi_explain_flaw(job->census.flaw));
    return job->census.images <= LWI_MOST_IMAGES
               ? LW_OK
               : LWI_FAIL(LW_ERROR_DATA, "cutoff: it reaches over 2^30 periodic images");
}

static lw_status write_arrays(lw_context *context, const void *untyped) {
    lwi_particle_job job = *(const lwi_particle_job *)untyped;
    const lw_neighbor_arrays *arrays = &job.arrays;
    if (arrays->offsets != NULL || arrays->counts != NULL) {
        LWI_TRY(lwi_run_step(context, &job, LWI_DESCRIBE_ROWS, job.listed + 1));
    }
    const bool wanted = arrays->first != NULL || arrays->second != NULL || arrays->shifts != NULL ||
                        arrays->distances != NULL || arrays->vectors != NULL;
    return wanted && job.entries > 0
               ? lwi_run(context, LWI_BACKENDS(lwi_write_pairs), &job, NULL, 0)
               : LW_OK;
}

static lwi_array output(const char *name, void *field, int64_t count, lw_type type) {
    return lwi_optional(lwi_elements(name, field, LWI_WRITE, count, type));
}

void lwi_describe_outputs(const lw_particles *particles, int64_t rows, int64_t entries,
                          lw_type index_type, lw_neighbor_arrays *given, lwi_array *arrays) {
    const int64_t numbers = entries * particles->dimensions;
    const lwi_array outputs[LWI_NEIGHBOR_ARRAYS] = {
        output("offsets", &given->offsets, rows + 1, LW_I64),
        output("counts", &given->counts, rows, LW_I64),
        output("first", &given->first, entries, index_type),
        output("second", &given->second, entries, index_type),
        output("shifts", &given->shifts, numbers, LW_I32),
        output("distances", &given->distances, entries, particles->type),
        output("vectors", &given->vectors, numbers, particles->type),
    };
    memcpy(arrays, outputs, sizeof outputs);
}

static lw_status provide_and_write(lw_context *context, search *own) {
    lwi_particle_job *job = &own->job;
    LWI_TRY(lwi_check_pairs_fit(context, "cutoff", job->entries, LEAST_PAIR_BYTES));
    lwi_set_message("provide: it failed");
    LWI_TRY(own->provide(own->user, &own->sizes, &job->arrays));
    lwi_array arrays[LWI_PARTICLE_ARRAYS + LWI_NEIGHBOR_ARRAYS];
    lwi_describe_outputs(&job->particles, job->listed, job->entries, job->index_type, &job->arrays,
                         arrays + LWI_PARTICLE_ARRAYS);
    return lwi_run_particle_job(context, write_arrays, job, arrays, LWI_COUNT_OF(arrays));
}

static lw_status search_in_room(lw_context *context, const void *untyped) {
    search *own = (search *)untyped;
    lwi_particle_job *job = &own->job;
    const lwi_census *census = &job->census;
    LWI_TRY(survey(context, job));
    job->row_width = lwi_max(census->most_pairs, own->least_width);
    job->entries = job->padded ? job->listed * job->row_width : census->pairs;
    own->sizes = (lw_neighbor_sizes){census->pairs, job->row_width, job->entries};
    return job->writing && lwi_is_binned(census, job->room) ? provide_and_write(context, own)
                                                            : LW_OK;
}

static lw_status find_neighbors(lw_context *context, const void *untyped) {
    lwi_particle_job *job = &((search *)untyped)->job;
    job->buckets_per_particle = choose_buckets_per_particle(&job->particles);
    job->room = guess_images(&job->particles);
    LWI_TRY(lwi_run(context, LWI_PORTABLE(search_in_room), untyped, NULL, 0));
    if (job->census.images <= job->room) {
        return LW_OK;
    }
    job->room = job->census.images;
    return search_in_room(context, untyped);
}

/* The least double whose root is not below the cutoff, so that squares compare as distances do. */
static double square_limit(double cutoff) {
    double square = cutoff * cutoff;
    while (sqrt(square) >= cutoff) {
        square = nextafter(square, 0);
    }
    while (sqrt(square) < cutoff) {
        square = nextafter(square, INFINITY);
    }
    return square;
}

void lw_neighbor_options_init(lw_neighbor_options *options) {
    if (options != NULL) {
        *options = (lw_neighbor_options){.size = sizeof *options, .index_type = LW_I64};
    }
}

lw_status lwi_take_neighbor_options(const lw_neighbor_options *given, lw_neighbor_options *chosen) {
    lw_neighbor_options_init(chosen);
    LWI_TRY(lwi_take_options(chosen, given));
    LWI_TRY(lwi_check_range("least_width", chosen->least_width, 0, LWI_MOST_IMAGES));
    return lwi_check_pair_index(chosen->index_type);
}

lw_status lwi_find_neighbors_of(lw_context *context, const lw_particles *particles, int64_t first,
                                int64_t count, double cutoff, const lw_neighbor_options *options,
                                lw_neighbor_provider *provide, void *user,
                                lw_neighbor_sizes *sizes) {
    lw_neighbor_options chosen;
    LWI_TRY(lwi_take_neighbor_options(options, &chosen));
    LWI_TRY(lwi_check_length("cutoff", cutoff, false));
    search own = {.least_width = chosen.least_width, .provide = provide, .user = user};
    LWI_TRY(lwi_begin_particle_job(particles, &own.job));
    own.job.first_listed = first;
    own.job.listed = own.job.searched = count;
    own.job.cutoff = cutoff;
    own.job.scale = 1 / cutoff;
    own.job.square = square_limit(cutoff);
    own.job.writing = provide != NULL;
    own.job.half = chosen.half;
    own.job.padded = chosen.padded;
    own.job.index_type = chosen.index_type;
    lwi_array arrays[LWI_PARTICLE_ARRAYS];
    LWI_TRY(lwi_run_particle_job(context, find_neighbors, &own.job, arrays, LWI_COUNT_OF(arrays)));
    if (sizes != NULL) {
        *sizes = own.sizes;
    }
    return LW_OK;
}

lw_status lw_find_neighbors(lw_context *context, const lw_particles *particles, double cutoff,
                            const lw_neighbor_options *options, lw_neighbor_provider *provide,
                            void *user, lw_neighbor_sizes *sizes) {
    const int64_t all = particles != NULL ? particles->count : 0;
    return lwi_find_neighbors_of(context, particles, 0, all, cutoff, options, provide, user, sizes);
}
