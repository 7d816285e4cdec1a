/* One item of any step, on both devices. */
#ifndef LWI_MPI_ITEMS_H
#define LWI_MPI_ITEMS_H

#include "mpi/rows.h"
#include "mpi/visits.h"
#include "particles/pairs.h"

/* A missing neighbour has an infinite sum, which no real one has. */
LWI_SHAPED bool lwi_is_nearer(lw_type type, lwi_nearest_rows a, int64_t in_a, lwi_nearest_rows b,
                              int64_t in_b) {
    const double sum = lwi_read_real(type, a.sums, in_a);
    const double other = lwi_read_real(type, b.sums, in_b);
    return sum < other || (sum == other && a.indices[in_a] < b.indices[in_b]);
}

/* Counts how many of the best stay, and then merges from the back, which needs no spare row. */
LWI_SHAPED void lwi_merge_nearest(const lwi_mpi_job *job, int64_t item) {
    const lw_type type = job->nearest.type;
    const lwi_nearest_rows found = job->nearest.found;
    const lwi_nearest_rows best = job->nearest.best;
    const int64_t k = job->nearest.k;
    const int64_t found_row = item * k;
    const int64_t best_row = job->sources[item] * k;
    int64_t kept = 0;
    int64_t taken = 0;
    while (kept + taken < k) {
        const bool nearer = lwi_is_nearer(type, found, found_row + taken, best, best_row + kept);
        taken += nearer;
        kept += !nearer;
    }
    while (taken > 0) {
        const int64_t place = best_row + kept + taken - 1;
        const bool keeps = kept > 0 && lwi_is_nearer(type, found, found_row + taken - 1, best,
                                                     best_row + kept - 1);
        const lwi_nearest_rows rows = keeps ? best : found;
        const int64_t from = keeps ? best_row + --kept : found_row + --taken;
        lwi_write_real(type, best.sums, place, lwi_read_real(type, rows.sums, from));
        best.indices[place] = rows.indices[from];
    }
}

LWI_SHAPED void lwi_do_mpi_item(const lwi_mpi_job *job, lwi_mpi_step step, int64_t item) {
    switch (step) {
    case LWI_FIND_HEADS:
        if (job->heads.flags[job->items - 1 - item] != 0) {
            lwi_raise(&job->heads.ends[0], (uint64_t)(job->items - item));
        }
        if (job->heads.flags[item] != 0) {
            lwi_raise(&job->heads.ends[1], (uint64_t)(job->items - item));
        }
        break;
    case LWI_COUNT_VISITS:
        lwi_count_visits(&job->visits, item);
        break;
    case LWI_LIST_VISITS:
        lwi_list_visits(&job->visits, item);
        break;
    case LWI_LABEL_NEAREST:
        if (job->nearest.found.indices[item] >= 0) {
            job->nearest.found.indices[item] = job->labels[job->nearest.found.indices[item]];
        }
        break;
    case LWI_MERGE_NEAREST:
        lwi_merge_nearest(job, item);
        break;
    case LWI_TAKE_ROOTS:
        /* A double's root, rounded again, is the correctly rounded root of a float. */
        lwi_write_real(job->nearest.type, job->nearest.best.sums, item,
                       sqrt(lwi_read_real(job->nearest.type, job->nearest.best.sums, item)));
        break;
    case LWI_COUNT_OWNED:
        job->rows.to[item] = job->labels == NULL || job->labels[item] >= 0
                                 ? job->rows.from[item + 1] - job->rows.from[item]
                                 : 0;
        break;
    case LWI_PLACE_RETURNED:
        if (job->labels[item] >= 0) {
            const int64_t *row = job->rows.returned + item;
            job->rows.from[job->sources[item]] = row[0];
            job->rows.to[job->sources[item]] = row[1] - row[0];
        }
        break;
    default:
        lwi_write_row(job, step, item);
    }
}

#endif
