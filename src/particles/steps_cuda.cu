/* Steps on a GPU: a thread for each item. */
#include "cuda/launch.cuh"
#include "particles/steps.h"

enum { THREADS = 128 };

template <int Step, int Width>
LWI_DEVICE void do_items(const lwi_particle_job &job, lwi_no_shared &) {
    const int64_t item = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    if (item < job.items) {
        lwi_do_item(&job, lwi_particle_step(Step), item, Width);
    }
}

template <int Width, int Step = 0>
static lw_status launch_step(lw_context *context, const lwi_particle_job &job) {
    if constexpr (Step + 1 < LWI_PARTICLE_STEPS) {
        if (job.step != Step) {
            return launch_step<Width, Step + 1>(context, job);
        }
    }
    return lwi_launch<do_items<Step, Width>, THREADS>(context, lwi_divide_up(job.items, THREADS),
                                                      job);
}

lw_status lwi_run_particle_step_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_particle_job *>(untyped);
    return lwi_width_of(&job) == LWI_NARROW ? launch_step<LWI_NARROW>(context, job)
                                            : launch_step<LWI_WIDE>(context, job);
}
