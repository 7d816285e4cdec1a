/* Neighbour lists by domain decomposition. A particle goes to the domain that it lies in, and as
 * halo to every other within the cutoff. Each domain searches what it got in the whole periodic
 * cell, and returns its own particles' rows to the ranks that hold them.
 *
 * Positions travel unwrapped and arrive in global order, so shifts, distances and half lists are
 * those of a single search. Few ranks with many pairs use replicas.h instead. */
#include "core/check.h"
#include "lanewise/move.h"
#include "mpi/domains.h"
#include "mpi/replicas.h"
#include "particles/frame.h"

typedef enum column { SECOND, SHIFTS, DISTANCES, VECTORS, COLUMNS } column;

/* The pairs that a domain has found, with 32-bit indices into what it got. */
typedef struct domain_list {
    lw_context *context;
    lw_particles particles;
    int64_t *labels;
    int64_t pairs;
    lw_neighbor_arrays arrays;
    void *memory;
} domain_list;

typedef struct listing {
    lw_mpi_group *group;
    const lw_particles *given;
    double cutoff;
    const lw_neighbor_options *given_options;
    lw_neighbor_provider *provide;
    void *user;
    lw_neighbor_sizes *sizes;

    lw_particles particles;
    lw_neighbor_options options;
    lwi_visits visits;
    lwi_route route;
    domain_list list;
    lwi_traffic traffic; /* of pairs, from domains to holders */
    int64_t *packed;     /* where each row starts among the pairs that leave here */
    int64_t *arrived;    /* and where each of our particles' starts among those that come */
    int64_t *offsets;    /* and in the result */
    lw_neighbor_arrays result;
    bool provided;
    uint8_t wanted[COLUMNS]; /* by any rank */
} listing;

/* Periodic axes are the normals of the reduced cell's faces, and open ones are at right angles to
 * the lattice. Along each, two particles are no further apart than they are in space. The digest
 * is that of the periodic rows. */
static lw_status find_frame(lw_context *context, const lw_particles *particles,
                            lwi_domains *domains, int64_t *digest) {
    const int dimensions = particles->dimensions;
    lwi_basis basis;
    int periodic_axes = 0;
    LWI_TRY(lwi_fetch_basis(context, particles, &basis, &periodic_axes));
    *digest = lwi_digest(basis.vectors, sizeof basis.vectors) ^ periodic_axes;
    if (!lwi_reduce_basis(&basis, LWI_WIDE)) {
        return lwi_explain_flaw(lwi_flaw_word(LWI_CELL_SINGULAR, 0));
    }
    *domains = (lwi_domains){particles->type, dimensions, .framed = true};
    lwi_find_dual(&basis, domains->axes, LWI_WIDE);
    for (int row = 0, rank = basis.rank; row < dimensions; row++) {
        const double *along =
            row < rank ? domains->axes[row] : lwi_add_open_direction(&basis, 0, dimensions);
        const double inverse = 1 / sqrt(lwi_axis_dot(along, along, LWI_WIDE));
        domains->periods[row] = row < rank ? inverse : 0;
        for (int axis = 0; axis < dimensions; axis++) {
            domains->axes[row][axis] = along[axis] * inverse;
        }
    }
    return LW_OK;
}

/* Scratch taken here would go back with the search's own, so this allocates. */
static lw_status provide_for_domain(void *user, const lw_neighbor_sizes *sizes,
                                    lw_neighbor_arrays *arrays) {
    domain_list *list = user;
    const int64_t ends = list->particles.count + 1;
    const int64_t words = sizes->pairs * (1 + list->particles.dimensions);
    LWI_TRY(lw_allocate(list->context,
                        (size_t)ends * sizeof(int64_t) + (size_t)words * sizeof(int32_t),
                        &list->memory));
    arrays->offsets = list->memory;
    arrays->second = arrays->offsets + ends;
    arrays->shifts = (int32_t *)arrays->second + sizes->pairs;
    list->pairs = sizes->pairs;
    list->arrays = *arrays;
    return LW_OK;
}

static lw_status search_domain(lw_context *context, listing *job, const int64_t *starts) {
    lwi_visits *visits = &job->visits;
    domain_list *list = &job->list;
    visits->audience = LWI_OWNER_AND_HALO;
    visits->points = job->particles.positions;
    visits->first = starts[job->group->info.rank];
    visits->reach = job->cutoff;
    visits->farthest = visits->domains.periods[0] > 0 ? LWI_FARTHEST * job->cutoff : INFINITY;
    LWI_TRY(lwi_cut_domains(context, job->group, starts, visits->points, NULL, &visits->domains));
    LWI_TRY(lwi_plan_route(context, job->group, visits, job->particles.count, &job->route));
    *list = (domain_list){context, .particles = job->particles};
    list->particles.count = job->route.received;
    LWI_TRY(lwi_send_labels(context, &job->route, (void *)&list->labels));
    LWI_TRY(lwi_send_points(context, &job->route, visits, (void *)&list->particles.positions));
    lw_neighbor_options options = job->options;
    options.index_type = LW_I32;
    return lw_find_neighbors(context, &list->particles, job->cutoff, &options, provide_for_domain,
                             list, NULL);
}

/* Turns lengths of visits' rows into starts, and finds where each rank's pairs start. */
static lw_status lay_out_pairs(lw_context *context, const listing *job, int64_t *lengths,
                               const int64_t *visit_starts, int64_t *pair_starts) {
    const int ranks = job->group->info.ranks;
    LWI_TRY(lwi_lengths_to_starts(context, lengths, visit_starts[ranks], &pair_starts[ranks]));
    return lw_gather(context, sizeof *lengths, lengths, visit_starts[ranks] + 1, LW_I64,
                     visit_starts, ranks, pair_starts);
}

/* Tells the holders how long their rows are, and fills the job's tables. */
static lw_status measure_rows(lw_context *context, listing *job, lw_neighbor_sizes *sizes) {
    const lwi_route *route = &job->route;
    const int64_t count = job->particles.count;
    LWI_TRY(lwi_take_traffic(context, job->group, &job->traffic));
    LWI_TRY(lwi_take_items(context, route->received + route->sent + 2 * count + 3, sizeof(int64_t),
                           (void *)&job->packed));
    int64_t *returned = job->packed + route->received + 1;
    job->offsets = returned + route->sent + 1;
    job->arrived = job->offsets + count + 1;
    LWI_TRY(lwi_run_mpi_step(
        context, &(lwi_mpi_job){LWI_COUNT_OWNED, route->received, job->list.labels,
                                .rows = {job->list.arrays.offsets, .to = job->packed}}));
    LWI_TRY(lwi_exchange(context, job->group, lwi_reversed(route->traffic), sizeof *returned,
                         job->packed, returned));
    LWI_TRY(lay_out_pairs(context, job, job->packed, route->traffic.received, job->traffic.sent));
    LWI_TRY(lay_out_pairs(context, job, returned, route->traffic.sent, job->traffic.received));
    LWI_TRY(lwi_run_mpi_step(
        context, &(lwi_mpi_job){LWI_PLACE_RETURNED, route->sent, route->labels, route->sources,
                                .rows = {job->arrived, job->offsets, .returned = returned}}));
    lw_reduce_options at_least;
    lw_reduce_options_init(&at_least);
    at_least.initial = &job->options.least_width;
    LWI_TRY(lw_reduce(context, LW_MAX, LW_I64, job->offsets, lw_whole(count), &sizes->width,
                      &at_least));
    LWI_TRY(lwi_lengths_to_starts(context, job->offsets, count, &sizes->pairs));
    sizes->entries = sizes->pairs;
    return LW_OK;
}

static size_t entry_bytes(const lw_particles *particles, column which) {
    const size_t real = lw_type_size(particles->type);
    const size_t dimensions = (size_t)particles->dimensions;
    const size_t bytes[] = {sizeof(int64_t), dimensions * sizeof(int32_t), real, dimensions * real};
    return bytes[which];
}

static void *column_of(const lw_neighbor_arrays *arrays, column which) {
    void *const columns[] = {arrays->second, arrays->shifts, arrays->distances, arrays->vectors};
    return columns[which];
}

static lw_status any_rank(lw_mpi_group *group, uint8_t *flags, int count) {
    LWI_TRY(lwi_gather_all(group, flags, (size_t)count));
    for (int flag = 0; flag < group->info.ranks * count; flag++) {
        flags[flag % count] |= ((const uint8_t *)group->gathered)[flag];
    }
    return LW_OK;
}

/* Shifts travel in the spare bits of j. Only if some do not fit do they need a column too. */
static lw_status return_column(lw_context *context, listing *job, column which, void *outgoing,
                               void *incoming) {
    const lw_neighbor_arrays *found = &job->list.arrays;
    const size_t size = entry_bytes(&job->particles, which);
    const int64_t words = (int64_t)(size / sizeof(int32_t));
    const int dimensions = job->particles.dimensions;
    const bool coded = which == SECOND;
    lwi_mpi_job packing = {
        coded ? LWI_ENCODE_ROWS : LWI_COPY_ROWS, job->route.received, job->list.labels,
        .rows = {found->offsets, job->packed, .words = words, .input = column_of(found, which),
                 .output = outgoing, .dimensions = dimensions, .shifts = found->shifts}};
    const lwi_mpi_job unpacking = {
        coded ? LWI_DECODE_ROWS : LWI_COPY_ROWS, job->particles.count,
        .rows = {job->arrived, job->offsets, .words = words, .input = incoming,
                 .output = column_of(&job->result, which), .dimensions = dimensions,
                 .shifts = job->result.shifts}};
    uint64_t misfit = 0;
    LWI_TRY(lwi_take_items(context, 1, sizeof misfit, (void *)&packing.rows.misfit));
    LWI_TRY(lw_fill(context, LW_U64, &misfit, 1, packing.rows.misfit));
    LWI_TRY(lwi_run_mpi_step(context, &packing));
    if (coded) {
        LWI_TRY(lw_copy(context, packing.rows.misfit, sizeof misfit, &misfit));
        job->wanted[SHIFTS] &= misfit != 0;
        LWI_TRY(any_rank(job->group, &job->wanted[SHIFTS], 1));
    }
    LWI_TRY(lwi_exchange(context, job->group, job->traffic, size, outgoing, incoming));
    return coded || unpacking.rows.output != NULL ? lwi_run_mpi_step(context, &unpacking) : LW_OK;
}

static lw_status return_columns(lw_context *context, listing *job) {
    const int ranks = job->group->info.ranks;
    size_t widest = 0;
    for (column which = SECOND; which < COLUMNS; which++) {
        const size_t size = job->wanted[which] ? entry_bytes(&job->particles, which) : 0;
        widest = size > widest ? size : widest;
    }
    void *outgoing = NULL;
    void *incoming = NULL;
    LWI_TRY(lwi_take_items(context, job->traffic.sent[ranks], widest, (void *)&outgoing));
    LWI_TRY(lwi_take_items(context, job->traffic.received[ranks], widest, (void *)&incoming));
    for (column which = SECOND; which < COLUMNS; which++) {
        if (job->wanted[which]) {
            LWI_TRY(return_column(context, job, which, outgoing, incoming));
        }
    }
    return LW_OK;
}

/* Adds the distances and vectors that are wanted to the domain's list. */
static lw_status measure_pairs(lw_context *context, listing *job) {
    domain_list *list = &job->list;
    lw_neighbor_arrays *arrays = &list->arrays;
    if (job->wanted[DISTANCES]) {
        LWI_TRY(lwi_take_items(context, list->pairs, entry_bytes(&list->particles, DISTANCES),
                               (void *)&arrays->distances));
    }
    if (job->wanted[VECTORS]) {
        LWI_TRY(lwi_take_items(context, list->pairs, entry_bytes(&list->particles, VECTORS),
                               (void *)&arrays->vectors));
    }
    LWI_TRY(lwi_take_items(context, list->pairs, sizeof(int32_t), (void *)&arrays->first));
    LWI_TRY(lwi_run_mpi_step(
        context,
        &(lwi_mpi_job){LWI_NUMBER_ROWS, list->particles.count,
                       .rows = {.to = arrays->offsets, .words = 1, .output = arrays->first}}));
    return lw_measure_pairs(context, &list->particles, LW_I32, list->pairs, arrays);
}

static lw_status write_rows(lw_context *context, const listing *job) {
    const lw_neighbor_arrays *result = &job->result;
    const int64_t count = job->particles.count;
    if (result->offsets != NULL) {
        LWI_TRY(
            lw_copy(context, job->offsets, (size_t)(count + 1) * sizeof(int64_t), result->offsets));
    }
    if (result->counts != NULL) {
        LWI_TRY(lwi_run_mpi_step(
            context,
            &(lwi_mpi_job){LWI_COUNT_OWNED, count, .rows = {job->offsets, .to = result->counts}}));
    }
    const lwi_mpi_job numbering = {
        LWI_NUMBER_ROWS, count,
        .rows = {
            .to = job->offsets, .words = 2, .first = job->visits.first, .output = result->first}};
    return result->first != NULL ? lwi_run_mpi_step(context, &numbering) : LW_OK;
}

static lw_status deliver(lw_context *context, const void *untyped) {
    listing job = *(const listing *)untyped;
    for (column which = SECOND; which < COLUMNS; which++) {
        job.wanted[which] = column_of(&job.result, which) != NULL;
    }
    job.wanted[SECOND] |= job.wanted[SHIFTS];
    LWI_TRY(any_rank(job.group, job.wanted, COLUMNS));
    if (job.wanted[DISTANCES] || job.wanted[VECTORS]) {
        LWI_TRY(measure_pairs(context, &job));
    }
    LWI_TRY(return_columns(context, &job));
    return write_rows(context, &job);
}

static lw_status return_pairs(lw_context *context, listing *job) {
    lw_neighbor_sizes sizes;
    lw_neighbor_arrays *result = &job->result;
    LWI_TRY(measure_rows(context, job, &sizes));
    if (job->sizes != NULL) {
        *job->sizes = sizes;
    }
    const lw_status status = job->provide != NULL ? job->provide(job->user, &sizes, result) : LW_OK;
    if (status != LW_OK) {
        return LWI_FAIL(status, "provide: returned status %d", (int)status);
    }
    lwi_array arrays[LWI_NEIGHBOR_ARRAYS];
    lwi_describe_outputs(&job->particles, job->particles.count, sizes.pairs, LW_I64, result,
                         arrays);
    return lwi_run(context, LWI_PORTABLE(deliver), job, arrays, LWI_COUNT_OF(arrays));
}

static lw_status provide_for_replicas(void *user, const lw_neighbor_sizes *sizes,
                                      lw_neighbor_arrays *arrays) {
    listing *job = user;
    job->provided = true;
    return job->provide(job->user, sizes, arrays);
}

static lw_status search_replicas(lw_context *context, listing *job, const int64_t *starts) {
    lw_particles all;
    LWI_TRY(lwi_replicate(context, job->group, starts, &job->particles, &all));
    return lwi_find_neighbors_of(
        context, &all, starts[job->group->info.rank], job->particles.count, job->cutoff,
        &job->options, job->provide != NULL ? provide_for_replicas : NULL, job, job->sizes);
}

static lw_status list_staged(lw_context *context, const void *untyped) {
    listing job = *(const listing *)untyped;
    int64_t *starts = NULL;
    bool replicas = false;
    LWI_TRY(lwi_find_starts(context, job.group, job.particles.count, &starts));
    LWI_TRY(lwi_check_count("all ranks' particles", starts[job.group->info.ranks]));
    LWI_TRY(lwi_replicas_repay(context, job.group, starts, &job.particles, job.cutoff, &replicas));
    if (replicas) {
        /* Bad particles fail every rank alike. The domains then name the rank that holds them. */
        const lw_status status = search_replicas(context, &job, starts);
        if (status != LW_ERROR_DATA || job.provided) {
            return status;
        }
    }
    lw_status status = search_domain(context, &job, starts);
    if (status == LW_OK) {
        status = return_pairs(context, &job);
    }
    lw_free(context, job.list.memory);
    return status;
}

static lw_status check_and_vote(lw_context *context, listing *job) {
    lwi_particle_job checked;
    LWI_TRY(lwi_begin_particle_job(job->given, &checked));
    LWI_TRY(lwi_check_length("cutoff", job->cutoff, false));
    LWI_TRY(lwi_take_neighbor_options(job->given_options, &job->options));
    job->particles = checked.particles;
    if (job->particles.systems != 1 || job->particles.offsets != NULL) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "systems, offsets: ranks share one system, not a batch");
    }
    if (job->options.padded || job->options.index_type != LW_I64) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "options: ranks take LW_I64 indices, and no padding");
    }
    lwi_domains *domains = &job->visits.domains;
    int64_t lattice = 0;
    LWI_TRY(find_frame(context, &job->particles, domains, &lattice));
    const lwi_clause clauses[] = {{"positions' type", domains->type},
                                  {"dimensions", domains->dimensions},
                                  {"cutoff", lwi_digest(&job->cutoff, sizeof job->cutoff)},
                                  {"half", job->options.half},
                                  {"cell, pbc", lattice}};
    return lwi_vote(job->group, "neighbors", clauses, LWI_COUNT_OF(clauses));
}

static lw_status list(lw_context *context, const void *untyped) {
    listing job = *(const listing *)untyped;
    lw_particles *particles = &job.particles;
    LWI_TRY(check_and_vote(context, &job));
    if (job.group->info.ranks == 1) {
        return lw_find_neighbors(context, particles, job.cutoff, &job.options, job.provide,
                                 job.user, job.sizes);
    }
    const lwi_array positions =
        lwi_elements("positions", (void *)&particles->positions, LWI_READ,
                     particles->count * particles->dimensions, particles->type);
    return lwi_run(context, LWI_PORTABLE(list_staged), &job, &positions, 1);
}

lw_status lw_mpi_find_neighbors(lw_context *context, lw_mpi_group *group,
                                const lw_particles *particles, double cutoff,
                                const lw_neighbor_options *options, lw_neighbor_provider *provide,
                                void *user, lw_neighbor_sizes *sizes) {
    const listing job = {group, particles, cutoff, options, provide, user, .sizes = sizes};
    return lwi_run_together(context, group, list, &job);
}
