#include "mpi/replicas.h"

#include "lanewise/move.h"
#include "mpi/exchange.h"

#include <math.h>
#include <string.h>

static const struct {
    int most_ranks;
    double pairs_per_copy;  /* that cost as much to send home as one more particle does to bin */
    double sample_per_root; /* of all particles, which then shows about 16 particles' pairs */
} tuning = {16, 2.5, 4};

static size_t position_bytes(const lw_particles *particles) {
    return (size_t)particles->dimensions * lw_type_size(particles->type);
}

/* Keeps `count` items, evenly spread. */
static void thin_sample(lwi_sample *sample, size_t size, int64_t count) {
    for (int64_t kept = 0; kept < count; kept++) {
        memmove(sample->items + (size_t)kept * size,
                sample->items + (size_t)(kept * sample->count / count) * size, size);
    }
    sample->count = count;
}

/* The sample is searched without its cell, which is quick for any cutoff and can only lose pairs.
 */
lw_status lwi_replicas_repay(lw_context *context, lw_mpi_group *group, const int64_t *starts,
                             const lw_particles *particles, double cutoff, bool *repay) {
    const int ranks = group->info.ranks;
    *repay = false;
    if (ranks > tuning.most_ranks || starts[ranks] > LW_MAX_PARTICLES) {
        return LW_OK;
    }
    lwi_sample sample;
    LWI_TRY(lwi_draw_sample(context, group, starts, position_bytes(particles), particles->positions,
                            &sample));
    thin_sample(
        &sample, position_bytes(particles),
        lwi_min(sample.count, (int64_t)(tuning.sample_per_root * sqrt((double)starts[ranks]))));
    lw_particles drawn;
    lw_particles_init(&drawn);
    drawn.type = particles->type;
    drawn.dimensions = particles->dimensions;
    drawn.count = sample.count;
    drawn.positions = sample.items;
    lw_neighbor_sizes sizes = {0};
    const lw_status status =
        lw_find_neighbors(group->host, &drawn, cutoff, NULL, NULL, NULL, &sizes);
    int64_t largest_share = 0;
    for (int rank = 0; rank < ranks; rank++) {
        largest_share = lwi_max(largest_share, starts[rank + 1] - starts[rank]);
    }
    /* Both sides are for the largest share, and times the sample's square over all particles. */
    *repay = (double)sizes.pairs * (double)largest_share >
             tuning.pairs_per_copy * (double)(sample.count * sample.count);
    return status == LW_ERROR_DATA ? LW_OK : status;
}

lw_status lwi_replicate(lw_context *context, lw_mpi_group *group, const int64_t *starts,
                        const lw_particles *particles, lw_particles *all) {
    const int ranks = group->info.ranks;
    const size_t size = position_bytes(particles);
    const size_t own_bytes = (size_t)particles->count * size;
    char *outgoing = NULL;
    char *incoming = NULL;
    lwi_traffic traffic;
    LWI_TRY(lwi_take_traffic(context, group, &traffic));
    LWI_TRY(lwi_take_items(context, ranks * particles->count, size, (void *)&outgoing));
    LWI_TRY(lwi_take_items(context, starts[ranks], size, (void *)&incoming));
    for (int rank = 0; rank <= ranks; rank++) {
        traffic.sent[rank] = rank * particles->count;
        traffic.received[rank] = starts[rank];
    }
    for (int rank = 0; rank < ranks; rank++) {
        LWI_TRY(lw_copy(context, particles->positions, own_bytes, outgoing + rank * own_bytes));
    }
    *all = *particles;
    all->count = starts[ranks];
    all->positions = incoming;
    return lwi_exchange(context, group, traffic, size, outgoing, incoming);
}
