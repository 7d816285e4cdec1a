/* Recursive coordinate bisection, which every rank does alike on the same sample. */
#include "mpi/domains.h"

#include "lanewise/move.h"
#include "lanewise/split.h"
#include "mpi/visits.h"

#include <string.h>

typedef struct bisection {
    const lw_mpi_group *group;
    const lwi_domains *domains;
    const double *stretches;
    lwi_sample sample;
    lwi_cut *cuts;
    int64_t *spare;
    double *coordinates;
} bisection;

/* Some ranks, and their sampled points in global order. */
typedef struct region {
    int begin;
    int end;
    int64_t *members;
    int64_t count;
} region;

static void read_axis(const bisection *work, region part, int axis) {
    for (int64_t i = 0; i < part.count; i++) {
        work->coordinates[i] =
            lwi_coordinate(work->domains, work->sample.items, part.members[i], axis);
    }
}

static double stretch_of(const bisection *work, int axis) {
    return work->stretches != NULL ? work->stretches[axis] : 1;
}

static int widest_axis(const bisection *work, region part) {
    int widest = 0;
    double greatest = 0;
    for (int axis = 0; axis < work->domains->dimensions; axis++) {
        read_axis(work, part, axis);
        double low = INFINITY;
        double high = -INFINITY;
        for (int64_t i = 0; i < part.count; i++) {
            low = work->coordinates[i] < low ? work->coordinates[i] : low;
            high = work->coordinates[i] > high ? work->coordinates[i] : high;
        }
        const double width = (high - low) / stretch_of(work, axis);
        if (width > greatest) {
            greatest = width;
            widest = axis;
        }
    }
    return widest;
}

/* A cut that has yet to get its plane, bounded by the earlier cuts on the way to it. */
static lwi_cut bound_cut(const bisection *work, int middle, int axis) {
    const lwi_domains *domains = work->domains;
    const double period = domains->framed ? domains->periods[axis] : 0;
    lwi_cut cut = {axis, period > 0 ? 0 : -INFINITY, .high = period > 0 ? period : INFINITY,
                   .stretch = stretch_of(work, axis)};
    int begin = 0;
    int end = domains->ranks;
    for (int outer = end / 2; outer != middle; outer = (begin + end) / 2) {
        const bool above = middle > outer;
        if (work->cuts[outer].axis == axis) {
            *(above ? &cut.low : &cut.high) = work->cuts[outer].plane;
        }
        *(above ? &begin : &end) = outer;
    }
    return cut;
}

static lw_status bisect(const bisection *work, region part) {
    if (part.end - part.begin == 1) {
        return LW_OK;
    }
    const int middle = (part.begin + part.end) / 2;
    lwi_cut *cut = &work->cuts[middle];
    *cut = bound_cut(work, middle, widest_axis(work, part));
    cut->plane = fmin(fmax(0, cut->low), cut->high);
    read_axis(work, part, cut->axis);
    if (part.count > 0) {
        LWI_TRY(lw_argsort(work->group->host, LW_F64, work->coordinates, part.count, LW_I64,
                           work->spare, NULL));
        const int64_t median =
            work->spare[part.count * (middle - part.begin) / (part.end - part.begin)];
        cut->plane = work->coordinates[median];
        cut->ties_from = work->sample.indices[part.members[median]];
    }
    int64_t below = 0;
    int64_t above = 0;
    for (int64_t i = 0; i < part.count; i++) {
        const int64_t member = part.members[i];
        const bool is_above = lwi_is_above(cut, work->coordinates[i], work->sample.indices[member]);
        work->spare[above] = part.members[below] = member;
        above += is_above;
        below += !is_above;
    }
    memcpy(part.members + below, work->spare, (size_t)above * sizeof *work->spare);
    LWI_TRY(bisect(work, (region){part.begin, middle, part.members, below}));
    return bisect(work, (region){middle, part.end, part.members + below, above});
}

typedef struct cutting {
    lw_mpi_group *group;
    const int64_t *starts;
    const void *points;
    const double *stretches;
    const lwi_domains *domains;
    lwi_cut *cuts;
} cutting;

static size_t point_bytes(const lwi_domains *domains) {
    return (size_t)domains->dimensions * lw_type_size(domains->type);
}

static lw_status cut_by_sample(lw_context *context, const void *untyped) {
    const cutting *job = untyped;
    const int ranks = job->domains->ranks;
    bisection work = {job->group, job->domains, .stretches = job->stretches};
    region whole = {0, ranks, NULL, 0};
    LWI_TRY(lwi_draw_sample(context, job->group, job->starts, point_bytes(job->domains),
                            job->points, &work.sample));
    const int64_t count = work.sample.count;
    LWI_TRY(lwi_take_host_items(context, 2 * count, sizeof(int64_t), (void *)&whole.members));
    LWI_TRY(lwi_take_host_items(context, count, sizeof(double), (void *)&work.coordinates));
    LWI_TRY(lwi_take_host_items(context, ranks, sizeof(lwi_cut), (void *)&work.cuts));
    work.spare = whole.members + count;
    work.cuts[0] = (lwi_cut){0};
    for (int64_t point = 0; point < count; point++) {
        whole.members[whole.count] = point;
        whole.count += lwi_magnitude(job->domains, work.sample.items, point) < INFINITY;
    }
    LWI_TRY(bisect(&work, whole));
    return lw_copy(context, work.cuts, (size_t)ranks * sizeof(lwi_cut), job->cuts);
}

lw_status lwi_cut_domains(lw_context *context, lw_mpi_group *group, const int64_t *starts,
                          const void *points, const double *stretches, lwi_domains *domains) {
    cutting job = {group, starts, points, stretches, domains, NULL};
    domains->ranks = group->info.ranks;
    LWI_TRY(lwi_take_items(context, domains->ranks, sizeof(lwi_cut), (void *)&job.cuts));
    domains->cuts = job.cuts;
    return lwi_run_scoped(context, cut_by_sample, &job);
}

lw_status lwi_lengths_to_starts(lw_context *context, int64_t *lengths, int64_t count,
                                int64_t *total) {
    LWI_TRY(lw_fill(context, LW_I64, &(int64_t){0}, 1, lengths + count));
    LWI_TRY(lwi_counts_to_starts(context, LW_I64, lengths, count + 1));
    return lw_copy(context, lengths + count, sizeof *total, total);
}

typedef struct routing {
    const lwi_route *route;
    const lwi_visits *visits;
    void *received;
} routing;

static lw_status order_visits(lw_context *context, const void *untyped) {
    const routing *job = untyped;
    const lwi_route *route = job->route;
    lwi_mpi_job step = {LWI_LIST_VISITS, route->count, .visits = *job->visits};
    lwi_visits *visits = &step.visits;
    LWI_TRY(lwi_take_items(context, route->sent, 2 * sizeof(int64_t) + sizeof(lwi_address),
                           (void *)&visits->sources));
    visits->labels = visits->sources + route->sent;
    visits->addresses = (lwi_address *)(visits->labels + route->sent);
    LWI_TRY(lwi_run_mpi_step(context, &step));
    return lw_multisplit_pairs(context, LW_I64, visits->sources, sizeof(int64_t), visits->labels,
                               route->sent, lw_by_ids(LW_U16, visits->addresses),
                               visits->domains.ranks, route->sources, route->labels,
                               route->traffic.sent);
}

lw_status lwi_plan_route(lw_context *context, lw_mpi_group *group, const lwi_visits *visits,
                         int64_t count, lwi_route *route) {
    *route = (lwi_route){group, .count = count};
    lwi_mpi_job step = {LWI_COUNT_VISITS, count, .visits = *visits};
    uint64_t flaw = 0;
    LWI_TRY(lwi_take_items(context, count + 2, sizeof(int64_t), (void *)&step.visits.starts));
    step.visits.flaw = (uint64_t *)step.visits.starts + count + 1;
    LWI_TRY(lw_fill(context, LW_U64, &flaw, 1, step.visits.flaw));
    LWI_TRY(lwi_run_mpi_step(context, &step));
    LWI_TRY(lwi_lengths_to_starts(context, step.visits.starts, count, &route->sent));
    LWI_TRY(lw_copy(context, step.visits.flaw, sizeof flaw, &flaw));
    LWI_TRY(lwi_explain_flaw(flaw));
    LWI_TRY(lwi_take_items(context, route->sent, 2 * sizeof(int64_t), (void *)&route->sources));
    route->labels = route->sources + route->sent;
    LWI_TRY(lwi_take_traffic(context, group, &route->traffic));
    LWI_TRY(lwi_run_scoped(context, order_visits, &(routing){route, &step.visits, NULL}));
    LWI_TRY(lwi_announce(group, route->traffic));
    route->received = route->traffic.received[group->info.ranks];
    return LW_OK;
}

static lw_status pack_and_send(lw_context *context, const void *untyped) {
    const routing *job = untyped;
    const lwi_route *route = job->route;
    const size_t size = point_bytes(&job->visits->domains);
    void *packed = NULL;
    LWI_TRY(lwi_take_items(context, route->sent, size, (void *)&packed));
    LWI_TRY(lw_gather(context, size, job->visits->points, route->count, LW_I64, route->sources,
                      route->sent, packed));
    return lwi_exchange(context, route->group, route->traffic, size, packed, job->received);
}

lw_status lwi_send_points(lw_context *context, const lwi_route *route, const lwi_visits *visits,
                          void *field) {
    routing job = {route, visits, NULL};
    LWI_TRY(lwi_take_items(context, route->received, point_bytes(&visits->domains),
                           (void *)&job.received));
    memcpy(field, (void *)&job.received, sizeof job.received);
    return lwi_run_scoped(context, pack_and_send, &job);
}

static lw_status send_to_scratch(lw_context *context, lw_mpi_group *group, lwi_traffic traffic,
                                 size_t item_size, const void *outgoing, void *field) {
    void *incoming = NULL;
    LWI_TRY(
        lwi_take_items(context, traffic.received[group->info.ranks], item_size, (void *)&incoming));
    memcpy(field, (void *)&incoming, sizeof incoming);
    return lwi_exchange(context, group, traffic, item_size, outgoing, incoming);
}

lw_status lwi_send_labels(lw_context *context, const lwi_route *route, void *field) {
    return send_to_scratch(context, route->group, route->traffic, sizeof *route->labels,
                           route->labels, field);
}

lw_status lwi_send_back(lw_context *context, const lwi_route *route, size_t item_size,
                        const void *answers, void *field) {
    return send_to_scratch(context, route->group, lwi_reversed(route->traffic), item_size, answers,
                           field);
}
