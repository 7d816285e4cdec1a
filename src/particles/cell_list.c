/* lw_build_cell_list on either device. */
#include "particles/cell_list.h"

#include "core/check.h"
#include "lanewise/move.h"
#include "lanewise/scan.h"
#include "lanewise/sort.h"
#include "particles/frame.h"

#include <string.h>

/* The grid starts as zeros. */
static lw_status plan_grid(lw_context *context, lwi_particle_job *job, lwi_grid *grid) {
    const int dimensions = job->particles.dimensions;
    lwi_basis basis;
    lwi_matrix dual;
    int periodic_axes = 0;
    LWI_TRY(lwi_fetch_basis(context, &job->particles, &basis, &periodic_axes));
    lwi_find_dual(&basis, dual, LWI_WIDE);
    for (int axis = 0, periodic_seen = 0; axis < dimensions; axis++) {
        const bool periodic = (periodic_axes >> axis & 1) != 0;
        const double *row =
            periodic ? dual[periodic_seen++] : lwi_add_open_direction(&basis, axis, dimensions);
        const double per_width = 1 / (job->cutoff * sqrt(lwi_axis_dot(row, row, LWI_WIDE)));
        const double forgiven = 1 + 0x1p-48; /* a box of 10 has ten slices of 1 */
        grid->slices[axis] = periodic ? fmin(fmax(1, floor(per_width * forgiven)), INT32_MAX) : 0;
        lwi_subtract_multiple(grid->rows[axis], periodic ? -1 : -per_width, row, LWI_WIDE);
        job->cells.list.slices[axis] = (int32_t)grid->slices[axis];
    }
    return LW_OK;
}

static lw_status sort_into_cells(lw_context *context, lwi_particle_job *job) {
    const int64_t count = job->particles.count;
    uint64_t *keys = job->cells.keys;
    int64_t *order = job->cells.list.particles;
    for (int axis = (job->particles.dimensions - 1) / 2 * 2; axis >= 0; axis -= 2) {
        uint64_t flaw = 0;
        job->cells.axis = axis;
        LWI_TRY(lwi_checked_step(context, job, LWI_KEY_CELLS, count, &flaw));
        LWI_TRY(lwi_explain_flaw(flaw));
        LWI_TRY(
            lw_sort_pairs(context, LW_U64, keys, sizeof *order, order, count, keys, order, NULL));
        job->cells.ordered = true;
    }
    return LW_OK;
}

static lw_status build_cell_list(lw_context *context, const void *untyped) {
    lwi_particle_job *job = (lwi_particle_job *)untyped;
    const lw_particles *particles = &job->particles;
    lw_cell_list *list = &job->cells.list;
    const int64_t count = particles->count;
    lwi_grid grid = {0};
    LWI_TRY(plan_grid(context, job, &grid));
    const lwi_array_part pieces[] = {{&job->cells.keys, count * (int64_t)sizeof(uint64_t)},
                                     {&job->cells.numbers, count * (int64_t)sizeof(int32_t)},
                                     {&job->cells.grid, sizeof grid}};
    LWI_TRY(lwi_scratch_parts(context, pieces, LWI_COUNT_OF(pieces)));
    LWI_TRY(lw_copy(context, &grid, sizeof grid, (void *)job->cells.grid));
    LWI_TRY(sort_into_cells(context, job));

    int32_t *numbers = job->cells.numbers;
    LWI_TRY(lwi_run_step(context, job, LWI_FLAG_CELLS, count));
    LWI_TRY(lw_scan(context, LW_SUM, LW_I32, numbers, lw_whole(count), numbers, NULL));
    LWI_TRY(lw_fill(context, LW_I64, &(int64_t){0}, list->offsets != NULL, list->offsets));
    LWI_TRY(lwi_run_step(context, job, LWI_DESCRIBE_CELLS, count));
    if (list->positions != NULL) {
        LWI_TRY(lw_gather(context, lw_type_size(particles->type) * (size_t)particles->dimensions,
                          particles->positions, count, LW_I64, list->particles, count,
                          list->positions));
    }
    int32_t cells = 0;
    if (count > 0) {
        LWI_TRY(lw_copy(context, numbers + count - 1, sizeof cells, &cells));
    }
    list->cells = cells;
    return LW_OK;
}

lw_status lw_build_cell_list(lw_context *context, const lw_particles *particles, double width,
                             lw_cell_list *list) {
    lwi_particle_job job;
    LWI_TRY(lwi_begin_particle_job(particles, &job));
    LWI_TRY(lwi_check_range("systems", particles->systems, 1, 1));
    LWI_TRY(lwi_check_length("width", width, false));
    LWI_TRY(lwi_check_pointer("list", list));
    job.cutoff = width;
    job.cells.list = *list;
    lw_cell_list *own = &job.cells.list;
    memset(own->slices, 0, sizeof own->slices);
    const int64_t count = particles->count;
    const int64_t numbers = count * particles->dimensions;
    lwi_array arrays[LWI_PARTICLE_ARRAYS + 5] = {
        [LWI_PARTICLE_ARRAYS] =
            lwi_elements("list.particles", &own->particles, LWI_WRITE, count, LW_I64),
        lwi_optional(
            lwi_elements("list.positions", &own->positions, LWI_WRITE, numbers, particles->type)),
        lwi_optional(lwi_elements("list.offsets", &own->offsets, LWI_WRITE, count + 1, LW_I64)),
        lwi_optional(lwi_elements("list.counts", &own->counts, LWI_WRITE, count, LW_I64)),
        lwi_optional(
            lwi_elements("list.coordinates", &own->coordinates, LWI_WRITE, numbers, LW_I32)),
    };
    LWI_TRY(lwi_run_particle_job(context, build_cell_list, &job, arrays, LWI_COUNT_OF(arrays)));
    list->cells = own->cells;
    memcpy(list->slices, own->slices, sizeof list->slices);
    return LW_OK;
}
