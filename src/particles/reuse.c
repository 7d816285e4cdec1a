/* Keeping a list while its particles move: measuring pairs again, snapshots and Verlet lists. */
#include "particles/reuse.h"

#include "core/check.h"

static lw_status measure_pairs(lw_context *context, const void *untyped) {
    lwi_particle_job job = *(const lwi_particle_job *)untyped;
    uint64_t flaw = 0;
    LWI_TRY(lwi_checked_step(context, &job, LWI_MEASURE_PAIRS,
                             lwi_max(job.entries, job.particles.systems), &flaw));
    return lwi_explain_flaw(flaw);
}

lw_status lw_measure_pairs(lw_context *context, const lw_particles *particles, lw_type index_type,
                           int64_t entries, const lw_neighbor_arrays *arrays) {
    lwi_particle_job job;
    LWI_TRY(lwi_begin_particle_job(particles, &job));
    LWI_TRY(lwi_check_pair_index(index_type));
    LWI_TRY(lwi_check_count("entries", entries));
    LWI_TRY(lwi_check_pointer("arrays", arrays));
    job.index_type = index_type;
    job.entries = entries;
    job.arrays = *arrays;
    lw_neighbor_arrays *own = &job.arrays;
    const lw_type type = particles->type;
    const int64_t numbers = entries * particles->dimensions;
    lwi_array used[LWI_PARTICLE_ARRAYS + 5] = {
        [LWI_PARTICLE_ARRAYS] = lwi_elements("first", &own->first, LWI_READ, entries, index_type),
        lwi_elements("second", &own->second, LWI_READ, entries, index_type),
        lwi_elements("shifts", &own->shifts, LWI_READ, numbers, LW_I32),
        lwi_optional(lwi_elements("distances", &own->distances, LWI_WRITE, entries, type)),
        lwi_optional(lwi_elements("vectors", &own->vectors, LWI_WRITE, numbers, type)),
    };
    return lwi_run_particle_job(context, measure_pairs, &job, used, LWI_COUNT_OF(used));
}

typedef struct tracking {
    lwi_particle_job job;
    uint64_t flaw;
} tracking;

static lw_status track_particles(lw_context *context, const void *job) {
    tracking *own = (tracking *)job;
    const lw_particles *particles = &own->job.particles;
    LWI_TRY(lwi_checked_step(context, &own->job, LWI_TRACK_PARTICLES,
                             lwi_max(particles->count, particles->systems), &own->flaw));
    return lwi_explain_flaw(own->flaw);
}

static int64_t snapshot_length(const lw_particles *particles) {
    return particles->systems * lwi_snapshot_record(particles->dimensions) +
           particles->count * particles->dimensions;
}

static lw_status track(lw_context *context, tracking *own, double *snapshot) {
    lwi_particle_job *job = &own->job;
    job->snapshot = snapshot;
    lwi_array arrays[LWI_PARTICLE_ARRAYS + 1] = {
        [LWI_PARTICLE_ARRAYS] =
            lwi_elements("snapshot", &job->snapshot, job->comparing ? LWI_READ : LWI_WRITE,
                         snapshot_length(&job->particles), LW_F64)};
    return lwi_run_particle_job(context, track_particles, job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_snapshot_length(const lw_particles *particles, int64_t *length) {
    lwi_particle_job job;
    LWI_TRY(lwi_begin_particle_job(particles, &job));
    LWI_TRY(lwi_check_pointer("length", length));
    *length = snapshot_length(particles);
    return LW_OK;
}

lw_status lw_take_snapshot(lw_context *context, const lw_particles *particles, double *snapshot) {
    tracking own;
    LWI_TRY(lwi_begin_particle_job(particles, &own.job));
    return track(context, &own, snapshot);
}

lw_status lw_particles_moved(lw_context *context, const lw_particles *particles,
                             const double *snapshot, int64_t length, double distance, bool *moved) {
    tracking own = {.flaw = 1};
    LWI_TRY(lwi_begin_particle_job(particles, &own.job));
    LWI_TRY(lwi_check_length("distance", distance, true));
    LWI_TRY(lwi_check_pointer("moved", moved));
    own.job.comparing = true;
    own.job.square = distance * distance;
    if (length == snapshot_length(particles)) {
        LWI_TRY(track(context, &own, (double *)snapshot));
    }
    *moved = own.flaw != 0;
    return LW_OK;
}

struct lw_verlet_list {
    lw_context *context;
    double cutoff;
    double skin;
    lw_neighbor_options options;
    const lw_particles *particles; /* during an update */
    void *memory;                  /* the snapshot and then the arrays */
    int64_t bytes;
    int64_t snapshot_length; /* -1 while the list is not valid */
    lw_verlet_view view;
};

lw_status lw_verlet_create(lw_context *context, double cutoff, double skin,
                           const lw_neighbor_options *options, lw_verlet_list **list) {
    LWI_TRY(lwi_check_pointer("list", (const void *)list));
    *list = NULL;
    lw_verlet_list made = {context, cutoff, skin, .snapshot_length = -1};
    LWI_TRY(lwi_check_pointer("context", context));
    LWI_TRY(lwi_check_length("cutoff", cutoff, false));
    LWI_TRY(lwi_check_length("skin", skin, true));
    LWI_TRY(lwi_take_neighbor_options(options, &made.options));
    void *memory = NULL;
    LWI_TRY(lwi_host_allocate(context, sizeof made, &memory));
    *list = memory;
    **list = made;
    return LW_OK;
}

void lw_verlet_destroy(lw_verlet_list *list) {
    if (list != NULL) {
        lw_free(list->context, list->memory);
        lwi_host_free(list->context, list);
    }
}

static lw_status provide_own(void *user, const lw_neighbor_sizes *sizes,
                             lw_neighbor_arrays *arrays) {
    enum { HEADROOM_DIVISOR = 8 }; /* the number of pairs wanders from one search to the next */
    lw_verlet_list *list = user;
    const lw_particles *particles = list->particles;
    const int64_t index_bytes = sizes->entries * (int64_t)lw_type_size(list->options.index_type);
    void *snapshot = NULL;
    const lwi_array_part pieces[] = {
        {(void *)&snapshot, snapshot_length(particles) * (int64_t)sizeof(double)},
        {&arrays->offsets, (particles->count + 1) * (int64_t)sizeof(int64_t)},
        {&arrays->counts, particles->count * (int64_t)sizeof(int64_t)},
        {&arrays->first, index_bytes},
        {&arrays->second, index_bytes},
        {&arrays->shifts, sizes->entries * particles->dimensions * (int64_t)sizeof(int32_t)},
    };
    const int64_t bytes = lwi_place_parts(NULL, pieces, LWI_COUNT_OF(pieces));
    if (bytes > list->bytes) {
        const int64_t roomy = bytes + bytes / HEADROOM_DIVISOR;
        lw_free(list->context, list->memory);
        list->memory = NULL;
        list->bytes = 0;
        LWI_TRY(lw_allocate(list->context, (size_t)roomy, &list->memory));
        list->bytes = roomy;
    }
    (void)lwi_place_parts(list->memory, pieces, LWI_COUNT_OF(pieces));
    list->view.arrays = *arrays;
    return LW_OK;
}

lw_status lw_verlet_update(lw_verlet_list *list, const lw_particles *particles,
                           lw_verlet_view *view) {
    LWI_TRY(lwi_check_pointer("list", list));
    LWI_TRY(lwi_check_pointer("view", view));
    LWI_TRY(lw_particles_moved(list->context, particles, list->memory, list->snapshot_length,
                               list->skin / 2, &list->view.rebuilt));
    if (list->view.rebuilt) {
        list->snapshot_length = -1;
        list->particles = particles;
        LWI_TRY(lw_find_neighbors(list->context, particles, list->cutoff + list->skin,
                                  &list->options, provide_own, list, &list->view.sizes));
        LWI_TRY(lw_take_snapshot(list->context, particles, list->memory));
        list->snapshot_length = snapshot_length(particles);
    }
    *view = list->view;
    return LW_OK;
}
