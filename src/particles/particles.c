/* Checking the caller's particles, and running steps on them. */
#include "particles/particles.h"

#include "core/check.h"
#include "core/portable.h"
#include "core/refusals.h"
#include "lanewise/move.h"
#include "lanewise/scan.h"

#include <inttypes.h>
#include <string.h>

void lw_particles_init(lw_particles *particles) {
    if (particles != NULL) {
        *particles = (lw_particles){.size = sizeof *particles,
                                    .type = LW_F64,
                                    .dimensions = 3,
                                    .systems = 1,
                                    .cell_type = LW_F64,
                                    .periodic_axes = -1};
    }
}

static lw_status check_real(const char *name, lw_type type) {
    return lwi_is_float(type) ? LW_OK
                              : LWI_FAIL(LW_ERROR_ARGUMENT, "%s: must be LW_F32 or LW_F64", name);
}

lw_status lwi_check_pair_index(lw_type index_type) {
    return index_type == LW_I32 || index_type == LW_I64
               ? LW_OK
               : LWI_FAIL(LW_ERROR_ARGUMENT, "index_type: must be LW_I32 or LW_I64");
}

/* Within these limits squares neither overflow nor vanish. */
lw_status lwi_check_length(const char *name, double length, bool may_be_zero) {
    const double least = may_be_zero ? 0 : 1e-100;
    const double greatest = 1e100;
    if (!(length >= least && length <= greatest)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "%s: is %g, and must be from %g to %g", name, length,
                        least, greatest);
    }
    return LW_OK;
}

lw_status lwi_begin_particle_job(const lw_particles *particles, lwi_particle_job *job) {
    memset(job, 0, sizeof *job);
    lw_particles *own = &job->particles;
    LWI_TRY(lwi_check_pointer("particles", particles));
    if (particles->size != sizeof *own) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "particles: must be filled by lw_particles_init first");
    }
    *own = *particles;
    LWI_TRY(check_real("type", own->type));
    LWI_TRY(check_real("cell_type", own->cell_type));
    LWI_TRY(lwi_check_range("dimensions", own->dimensions, 1, LW_MAX_DIMENSIONS));
    LWI_TRY(lwi_check_range("count", own->count, 0, LW_MAX_PARTICLES));
    LWI_TRY(lwi_check_range("systems", own->systems, own->count > 0, LW_MAX_PARTICLES));
    const int all_axes = (1 << own->dimensions) - 1;
    LWI_TRY(lwi_check_range("periodic_axes", own->periodic_axes, -1, all_axes));
    if (own->periodic_axes == -1) {
        own->periodic_axes = own->cells != NULL ? all_axes : 0;
    }
    return own->systems > 1 ? lwi_check_pointer("offsets", own->offsets) : LW_OK;
}

lw_status lwi_run_particle_job(lw_context *context, lwi_backend *flow, lwi_particle_job *job,
                               lwi_array *arrays, int array_count) {
    LWI_TRY(lwi_check_may_wait(context));
    lw_particles *own = &job->particles;
    const int64_t axes = own->dimensions;
    const int64_t cells = own->shared_cell ? 1 : own->systems;
    const lwi_array inputs[LWI_PARTICLE_ARRAYS] = {
        lwi_elements("positions", &own->positions, LWI_READ, own->count * axes, own->type),
        lwi_optional(lwi_elements("offsets", &own->offsets, LWI_READ, own->systems + 1, LW_I64)),
        lwi_optional(lwi_elements("cells", &own->cells, LWI_READ,
                                  cells * axes * (own->rectangular ? 1 : axes), own->cell_type)),
        lwi_optional(
            lwi_elements("periodic", &own->periodic, LWI_READ, own->systems * axes, LW_U8)),
    };
    memcpy(arrays, inputs, sizeof inputs);
    return lwi_run(context, LWI_PORTABLE(flow), job, arrays, array_count);
}

lw_status lwi_run_step(lw_context *context, lwi_particle_job *job, lwi_particle_step step,
                       int64_t items) {
    job->step = step;
    job->items = items;
    return lwi_run(context, LWI_BACKENDS(lwi_run_particle_step), job, NULL, 0);
}

lw_status lwi_checked_step(lw_context *context, lwi_particle_job *job, lwi_particle_step step,
                           int64_t items, uint64_t *flaw) {
    const lwi_array_part piece = LWI_PART(job->flaw, 1);
    LWI_TRY(lwi_scratch_parts(context, &piece, 1));
    *flaw = 0;
    LWI_TRY(lw_fill(context, LW_U64, flaw, 1, job->flaw));
    LWI_TRY(lwi_run_step(context, job, step, items));
    return lw_copy(context, job->flaw, sizeof *flaw, flaw);
}

lw_status lwi_counts_to_starts(lw_context *context, lw_type type, void *counts, int64_t length) {
    lw_scan_options options;
    lw_scan_options_init(&options);
    options.exclusive = true;
    return lw_scan(context, LW_SUM, type, counts, lw_whole(length), counts, &options);
}

lw_status lwi_explain_flaw(uint64_t flaw) {
    static const char *const messages[][2] = {
        [LWI_PAIR_OUTSIDE] = {"first, second: entry", "names no particle"},
        [LWI_POSITION_FAR] = {"positions: particle", "is too far out, beside the cell or cutoff"},
        [LWI_POSITION_NOT_FINITE] = {"positions: particle", "is not finite"},
        [LWI_CELL_OUT_OF_SCALE] = {"cell: that of system",
                                   "is too large, small or skewed beside the cutoff"},
        [LWI_CELL_SINGULAR] = {"cell: that of system",
                               "needs finite, non-zero, independent vectors on its periodic axes"},
        [LWI_SYSTEM_OUTSIDE] = {"offsets: system",
                                "breaks their rise from 0 to the number of particles"}};
    const lwi_flaw kind = (lwi_flaw)(flaw >> LWI_PROBLEM_SHIFT);
    if (kind <= LWI_MOVED) {
        return LW_OK;
    }
    return LWI_FAIL(LW_ERROR_DATA, "%s %" PRIu64 " %s", messages[kind][0],
                    lwi_flaw_word(kind, 0) - flaw, messages[kind][1]);
}
