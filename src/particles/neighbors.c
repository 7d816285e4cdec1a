/* lw_find_neighbors on either device: make the images, count the pairs, and write them. */
#include "core/check.h"
#include "core/refusals.h"
#include "lanewise/move.h"
#include "lanewise/reduce.h"
#include "lanewise/scan.h"
#include "particles/few.h"
#include "particles/images.h"

enum {
    IMAGES_PER_GPU_THREAD = 2,
    GUESSED_IMAGES_EACH = 256,
    MOST_GUESSED_IMAGES = 1 << 13,
    LEAST_PAIR_BYTES = 4,  /* one 32-bit index */
    SLOTS_READ_BEYOND = 16 /* by the CPU's widest vectors */
};

typedef struct search {
    lwi_particle_job job;
    int64_t least_width;
    lw_neighbor_provider *provide;
    void *user;
    lw_neighbor_sizes sizes;
} search;

static const int64_t zero = 0;

static lw_status add_up(lw_context *context, lw_type type, void *counts, int64_t length) {
    lw_scan_options options;
    lw_scan_options_init(&options);
    options.exclusive = true;
    return lw_scan(context, LW_SUM, type, counts, lw_whole(length), counts, &options);
}

static lw_status reserve_particles(lw_context *context, lwi_particle_job *job) {
    const int64_t count = job->particles.count;
    const int64_t word = sizeof(int64_t);
    const lwi_part pieces[] = {
        {&job->probes, count * lwi_probe_bytes(lwi_width_of(job)) + (int64_t)sizeof(lwi_probe)},
        {&job->image_starts, (3 * count + 2) * word + (int64_t)sizeof(lwi_census)},
        {&job->lattices, job->particles.systems * (int64_t)sizeof(lwi_lattice)},
    };
    LWI_TRY(lwi_scratch_parts(context, pieces, LWI_COUNT_OF(pieces)));
    job->findings = &lwi_census_of(job)->findings;
    /* The pairs' starts follow, so that one fill clears their ending too. */
    job->pair_starts = (int64_t *)(lwi_census_of(job) + 1);
    return LW_OK;
}

static lw_status count_images(lw_context *context, lwi_particle_job *job, lwi_census *census) {
    const int64_t count = job->particles.count;
    const int64_t cleared = (int64_t)(sizeof *census / sizeof zero) + count + 2;
    LWI_TRY(lw_fill(context, LW_I64, &zero, cleared, lwi_census_of(job)));
    LWI_TRY(lwi_run_step(context, job, LWI_PREPARE_LATTICES, job->particles.systems));
    LWI_TRY(lwi_run_step(context, job, LWI_COUNT_IMAGES, count));
    LWI_TRY(add_up(context, LW_I64, job->image_starts, 2 * count + 1));
    return lw_copy(context, lwi_census_of(job), sizeof *census, census);
}

static lw_status check_census(const lwi_census *census) {
    LWI_TRY(lwi_explain_flaw(census->findings.flaw));
    return census->images <= LWI_MOST_IMAGES
               ? LW_OK
               : LWI_FAIL(LW_ERROR_DATA, "cutoff: it reaches over 2^30 periodic images");
}

/* On the CPU one thread's counting sort beats many threads fighting over cache lines. */
static lw_status group_images(lw_context *context, lwi_particle_job *job, int64_t buckets) {
    uint32_t *starts = job->bucket_starts;
    if (job->racing) {
        LWI_TRY(add_up(context, LW_U32, starts, buckets));
        return lwi_run_step(context, job, LWI_GROUP_IMAGES, job->images);
    }
    const int64_t binned = job->image_starts[job->particles.count];
    for (int64_t image = 0; image < binned; image++) {
        starts[job->arrivals[image]]++;
    }
    LWI_TRY(lw_scan(context, LW_SUM, LW_U32, starts, lw_whole(buckets), starts, NULL));
    for (int64_t image = binned - 1; image >= 0; image--) {
        job->arrivals[image] = --starts[job->arrivals[image]];
        job->members[job->arrivals[image]] = (uint32_t)image;
    }
    return LW_OK;
}

static lw_status reserve_images(lw_context *context, lwi_particle_job *job, int64_t images,
                                bool binned) {
    job->images = images;
    const int64_t words = lwi_record_words(lwi_width_of(job));
    const int64_t word = sizeof(lwi_field);
    const int64_t pitch = lwi_round_up(job->images, SLOTS_READ_BEYOND) + SLOTS_READ_BEYOND;
    const int64_t drafts = binned ? job->images : 0;
    const int64_t buckets = drafts * LWI_BUCKETS_PER_IMAGE + 1;
    const lwi_part pieces[] = {
        {&job->spots, pitch * words * word},       {&job->tags, pitch * words * word},
        {&job->drafts, 2 * drafts * words * word}, {&job->bucket_starts, buckets * word},
        {&job->arrivals, drafts * word},           {&job->members, drafts * word},
    };
    LWI_TRY(lwi_scratch_parts(context, pieces, LWI_COUNT_OF(pieces)));
    const bool on_gpu = context->gpu != NULL;
    job->racing = on_gpu;
    job->slot_step = on_gpu ? words : 1;
    job->word_step = on_gpu ? 1 : pitch;
    return LW_OK;
}

static lw_status make_images(lw_context *context, lwi_particle_job *job, const lwi_census *census) {
    const int64_t count = job->particles.count;
    const int64_t buckets = census->images * LWI_BUCKETS_PER_IMAGE + 1;
    const bool binned = census->findings.binned != 0;
    LWI_TRY(reserve_images(context, job, census->images, binned));
    job->part_bits = 0;
    while (job->racing && (count * IMAGES_PER_GPU_THREAD << job->part_bits) < job->images) {
        job->part_bits++;
    }
    if (!binned) {
        return lwi_run_step(context, job, LWI_MAKE_IMAGES, count << job->part_bits);
    }
    LWI_TRY(lw_fill(context, LW_U32, &zero, buckets, job->bucket_starts));
    LWI_TRY(lwi_run_step(context, job, LWI_MAKE_IMAGES, count << job->part_bits));
    LWI_TRY(group_images(context, job, buckets));
    return lwi_run_step(context, job, LWI_PLACE_IMAGES, job->images);
}

static lw_status count_first(lw_context *context, const void *untyped, int64_t particles,
                             int64_t *pairs) {
    lwi_particle_job job = *(const lwi_particle_job *)untyped;
    job.searched = particles;
    job.writing = false;
    LWI_TRY(lwi_run(context, LWI_BACKENDS(lwi_count_pairs), &job, NULL, 0));
    return lw_reduce(context, LW_SUM, LW_I64, job.pair_starts, lw_whole(particles), pairs, NULL);
}

static lw_status count_pairs(lw_context *context, lwi_particle_job *job, lwi_summary *summary) {
    const int64_t count = job->particles.count;
    int64_t ending[2]; /* the total and the greatest count */
    const lwi_pair_search all = {"cutoff", count, job->images, LEAST_PAIR_BYTES, count_first, job};
    LWI_TRY(job->writing ? lwi_refuse_pairs_early(context, &all) : LW_OK);
    /* Not through lwi_run, which would take back the scratch that holds the kept slots. */
    const lwi_backends *counters = LWI_BACKENDS(lwi_count_pairs);
    const bool on_gpu = counters->cuda != NULL && context->gpu != NULL;
    LWI_TRY((on_gpu ? counters->cuda : counters->cpu[context->isa])(context, job));
    LWI_TRY(add_up(context, LW_I64, job->pair_starts, count + 1));
    LWI_TRY(lw_copy(context, job->pair_starts + count, sizeof ending, ending));
    summary->pairs = ending[0];
    summary->most_pairs = ending[1];
    return LW_OK;
}

/* Leaves the pairs' starts on the device. */
static lw_status survey(lw_context *context, lwi_particle_job *job, lwi_summary *summary) {
    LWI_TRY(reserve_particles(context, job));
#ifdef LWI_WITH_CUDA
    const lw_particles *particles = &job->particles;
    if (context->gpu != NULL && lwi_width_of(job) == LWI_NARROW && particles->count > 0 &&
        lwi_max(particles->count, particles->systems) <= LWI_FEW_PARTICLES) {
        const int64_t room = lwi_min(MOST_GUESSED_IMAGES, particles->count * GUESSED_IMAGES_EACH);
        LWI_TRY(reserve_images(context, job, room, true));
        LWI_TRY(lwi_count_few_cuda(context, job, summary));
        if (summary->census.images <= room) {
            return check_census(&summary->census);
        }
    }
#endif
    LWI_TRY(count_images(context, job, &summary->census));
    LWI_TRY(check_census(&summary->census));
    LWI_TRY(make_images(context, job, &summary->census));
    return count_pairs(context, job, summary);
}

static lw_status write_arrays(lw_context *context, const void *untyped) {
    lwi_particle_job job = *(const lwi_particle_job *)untyped;
    const lw_neighbor_arrays *arrays = &job.arrays;
    if (arrays->offsets != NULL || arrays->counts != NULL) {
        LWI_TRY(lwi_run_step(context, &job, LWI_DESCRIBE_ROWS, job.particles.count + 1));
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

static lw_status provide_and_write(lw_context *context, search *own) {
    lwi_particle_job *job = &own->job;
    lw_neighbor_arrays *given = &job->arrays;
    const lw_particles particles = job->particles;
    LWI_TRY(lwi_check_pairs_fit(context, "cutoff", job->entries, LEAST_PAIR_BYTES));
    lwi_set_message("provide: it failed");
    LWI_TRY(own->provide(own->user, &own->sizes, given));
    const int64_t numbers = job->entries * particles.dimensions;
    lwi_array arrays[LWI_PARTICLE_ARRAYS + 7] = {
        [LWI_PARTICLE_ARRAYS] = output("offsets", &given->offsets, particles.count + 1, LW_I64),
        output("counts", &given->counts, particles.count, LW_I64),
        output("first", &given->first, job->entries, job->index_type),
        output("second", &given->second, job->entries, job->index_type),
        output("shifts", &given->shifts, numbers, LW_I32),
        output("distances", &given->distances, job->entries, particles.type),
        output("vectors", &given->vectors, numbers, particles.type),
    };
    return lwi_run_particle_job(context, write_arrays, job, arrays, LWI_COUNT_OF(arrays));
}

static lw_status find_neighbors(lw_context *context, const void *untyped) {
    search *own = (search *)untyped;
    lwi_particle_job *job = &own->job;
    lwi_summary summary;
    LWI_TRY(survey(context, job, &summary));
    job->pairs = summary.pairs;
    job->most_pairs = summary.most_pairs;
    job->row_width = lwi_max(summary.most_pairs, own->least_width);
    job->entries = job->padded ? job->particles.count * job->row_width : summary.pairs;
    own->sizes = (lw_neighbor_sizes){summary.pairs, job->row_width, job->entries};
    return job->writing ? provide_and_write(context, own) : LW_OK;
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

lw_status lw_find_neighbors(lw_context *context, const lw_particles *particles, double cutoff,
                            const lw_neighbor_options *options, lw_neighbor_provider *provide,
                            void *user, lw_neighbor_sizes *sizes) {
    lw_neighbor_options chosen;
    LWI_TRY(lwi_take_neighbor_options(options, &chosen));
    LWI_TRY(lwi_check_length("cutoff", cutoff, false));
    search own = {.least_width = chosen.least_width, .provide = provide, .user = user};
    LWI_TRY(lwi_begin_particle_job(particles, &own.job));
    own.job.searched = own.job.particles.count;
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
