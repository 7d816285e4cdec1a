/* Systems that failed without pivoting, a thread each. */
#ifndef LWI_TRIDIAGONAL_PIVOTING_CUH
#define LWI_TRIDIAGONAL_PIVOTING_CUH

#include "cuda/launch.cuh"
#include "tridiagonal/tridiagonal.h"

#include <math.h>

namespace {

#define MAGNITUDE fabs
#define REAL float
#define TYPED(name) name##_f32
#include "tridiagonal/pivoting_typed.h"
#undef REAL
#undef TYPED
#define REAL double
#define TYPED(name) name##_f64
#include "tridiagonal/pivoting_typed.h"
#undef REAL
#undef TYPED

enum { PIVOTING_THREADS = 64, PIVOTING_RESIDENT = 8 };

struct pivoting_arguments {
    lwi_tridiagonal_job job;
    uint32_t *verdicts;
    void *upper; /* worker w owns elements w, w + workers and so on */
    int64_t workers;
    uint64_t *problem;
};

/* Returns whether the system is regular. */
LWI_DEVICE bool pivot_system(const pivoting_arguments &arguments, int64_t system, int64_t worker) {
    void *upper = arguments.upper;
    return arguments.job.type == LW_F32
               ? solve_pivoting_f32(&arguments.job, system, static_cast<float *>(upper) + worker,
                                    arguments.workers)
               : solve_pivoting_f64(&arguments.job, system, static_cast<double *>(upper) + worker,
                                    arguments.workers);
}

LWI_DEVICE void report_system(const pivoting_arguments &arguments, int64_t system, bool regular) {
    if (arguments.job.singular != nullptr) {
        arguments.job.singular[system] = !regular;
    } else if (!regular) {
        lwi_report(arguments.problem, LWI_SINGULAR, system);
    }
}

LWI_DEVICE void solve_failed(const pivoting_arguments &arguments, lwi_no_shared & /*shared*/) {
    const lwi_tridiagonal_job &job = arguments.job;
    const int64_t workers = arguments.workers;
    const int64_t worker = int64_t(blockIdx.x) * PIVOTING_THREADS + threadIdx.x;
    for (int64_t system = worker; worker < workers && system < job.systems; system += workers) {
        const bool failed = job.length > 0 && arguments.verdicts[system] == LWI_NEEDS_PIVOTING;
        report_system(arguments, system, !failed || pivot_system(arguments, system, worker));
    }
}

} // namespace

#endif
