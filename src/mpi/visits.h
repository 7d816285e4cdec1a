/* Finding the domains that a point goes to, on both devices. */
#ifndef LWI_MPI_VISITS_H
#define LWI_MPI_VISITS_H

#include "mpi/steps.h"
#include "particles/particles.h"

#include <float.h>

LWI_SHAPED double lwi_coordinate(const lwi_domains *domains, const void *points, int64_t point,
                                 int axis) {
    const int64_t row = point * domains->dimensions;
    if (!domains->framed) {
        return lwi_read_real(domains->type, points, row + axis);
    }
    double along = 0;
    for (int i = 0; i < domains->dimensions; i++) {
        along += domains->axes[axis][i] * lwi_read_real(domains->type, points, row + i);
    }
    const double period = domains->periods[axis];
    return period > 0 ? along - period * floor(along / period) : along;
}

/* The greatest magnitude among a point's coordinates, or infinity if one is NaN. */
LWI_SHAPED double lwi_magnitude(const lwi_domains *domains, const void *points, int64_t point) {
    double greatest = 0;
    bool finite = true;
    for (int i = 0; i < domains->dimensions; i++) {
        const double size =
            fabs(lwi_read_real(domains->type, points, point * domains->dimensions + i));
        greatest = size > greatest ? size : greatest;
        finite &= size < INFINITY;
    }
    return finite ? greatest : INFINITY;
}

LWI_SHAPED bool lwi_is_above(const lwi_cut *cut, double coordinate, int64_t index) {
    return (coordinate > cut->plane) | ((coordinate == cut->plane) & (index >= cut->ties_from));
}

LWI_SHAPED int lwi_owner_of(const lwi_visits *visits, int64_t point) {
    int begin = 0;
    int end = visits->domains.ranks;
    while (end - begin > 1) {
        const int middle = (begin + end) / 2;
        const lwi_cut *cut = &visits->domains.cuts[middle];
        const bool above =
            lwi_is_above(cut, lwi_coordinate(&visits->domains, visits->points, point, cut->axis),
                         visits->first + point);
        begin = above ? middle : begin;
        end = above ? end : middle;
    }
    return begin;
}

/* The margins cover every rounding and underflow of a distance, so no neighbour is out of reach. */
LWI_SHAPED double lwi_reach_of(const lwi_visits *visits, int64_t point) {
    const double margin = 1 + 0x1p-10;
    if (visits->audience != LWI_RIVALS) {
        return visits->reach * margin;
    }
    const lw_type type = visits->domains.type;
    const double last = lwi_read_real(type, visits->sums, (point + 1) * visits->k - 1);
    const double sum =
        (last < visits->reach ? last : visits->reach) + 4 * (type == LW_F32 ? FLT_MIN : DBL_MIN);
    return (visits->squares ? sqrt(sum) : sum) * margin;
}

/* Whether `low` to `high` comes within reach of a coordinate, or of its images next door. */
LWI_SHAPED bool lwi_meets(double low, double high, double coordinate, double reach, double period) {
    const double from = coordinate - reach;
    const double to = coordinate + reach;
    return (from <= high && to >= low) ||
           (period > 0 && (from + period <= high || to - period >= low));
}

LWI_SHAPED void lwi_note_visit(const lwi_visits *visits, int64_t place, int64_t point, int rank,
                               int owner) {
    const int64_t index = visits->first + point;
    visits->addresses[place] = (lwi_address)rank;
    visits->sources[place] = point;
    visits->labels[place] = rank == owner ? index : ~index;
}

/* Walks the cuts to every domain within reach, and counts those that the point goes to. */
LWI_SHAPED int64_t lwi_walk_domains(const lwi_visits *visits, int64_t point, bool listing) {
    enum { MOST_DEPTH = 8 * sizeof(lwi_address) + 1 };
    const lwi_domains *domains = &visits->domains;
    const int owner = lwi_owner_of(visits, point);
    const double reach = lwi_reach_of(visits, point);
    int begins[MOST_DEPTH] = {0};
    int ends[MOST_DEPTH] = {domains->ranks};
    int64_t count = 0;
    for (int waiting = 1; waiting > 0;) {
        const int begin = begins[--waiting];
        const int end = ends[waiting];
        if (end - begin == 1) {
            if (begin != owner || visits->audience != LWI_RIVALS) {
                if (listing) {
                    lwi_note_visit(visits, visits->starts[point] + count, point, begin, owner);
                }
                count++;
            }
            continue;
        }
        const int middle = (begin + end) / 2;
        const lwi_cut *cut = &domains->cuts[middle];
        const double coordinate = lwi_coordinate(domains, visits->points, point, cut->axis);
        const double period = domains->framed ? domains->periods[cut->axis] : 0;
        if (lwi_meets(cut->low, cut->plane, coordinate, reach * cut->stretch, period)) {
            begins[waiting] = begin;
            ends[waiting++] = middle;
        }
        if (lwi_meets(cut->plane, cut->high, coordinate, reach * cut->stretch, period)) {
            begins[waiting] = middle;
            ends[waiting++] = end;
        }
    }
    return count;
}

LWI_SHAPED void lwi_count_visits(const lwi_visits *visits, int64_t point) {
    const double magnitude = lwi_magnitude(&visits->domains, visits->points, point);
    const bool finite = magnitude < INFINITY;
    if (visits->audience == LWI_OWNER_AND_HALO && !(finite && magnitude <= visits->farthest)) {
        lwi_raise(visits->flaw,
                  lwi_flaw_word(finite ? LWI_POSITION_FAR : LWI_POSITION_NOT_FINITE, point));
    }
    visits->starts[point] = !finite ? 0
                            : visits->audience == LWI_OWNER
                                ? 1
                                : lwi_walk_domains(visits, point, false);
}

/* Most points go to their owner alone, or have no rivals. */
LWI_SHAPED void lwi_list_visits(const lwi_visits *visits, int64_t point) {
    const int64_t count = visits->starts[point + 1] - visits->starts[point];
    if (count == 1 && visits->audience != LWI_RIVALS) {
        const int owner = lwi_owner_of(visits, point);
        lwi_note_visit(visits, visits->starts[point], point, owner, owner);
    } else if (count > 0) {
        (void)lwi_walk_domains(visits, point, true);
    }
}

#endif
