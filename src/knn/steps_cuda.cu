/* Steps on a GPU: a thread for each item. */
#include "cuda/launch.cuh"
#include "knn/steps.h"

enum { THREADS = 256 };

struct step_arguments {
    lwi_knn_step_job job;
    uint64_t *problem;
};

LWI_DEVICE void do_items(const step_arguments &arguments, lwi_no_shared &) {
    const int64_t item = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    if (item < arguments.job.items && !lwi_knn_do_item(&arguments.job, item)) {
        lwi_report(arguments.problem, LWI_BAD_INDEX, item / arguments.job.metric.dimensions);
    }
}

lw_status lwi_knn_step_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_knn_step_job *>(untyped);
    return lwi_launch<do_items, THREADS>(context, lwi_divide_up(job.items, THREADS),
                                         {job, context->gpu->problem});
}
