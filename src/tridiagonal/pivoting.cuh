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
    void *upper;
    uint64_t *problem;
};

/* Solves a system if it has `failed` so far, and tells the caller whether it is singular. Returns
 * whether that was by a report. */
template <typename T>
LWI_DEVICE bool conclude_system(const lwi_tridiagonal_job &job, int64_t system, bool failed,
                                T *upper, int64_t spacing, uint64_t *problem) {
    bool singular = false;
    if constexpr (sizeof(T) == sizeof(float)) {
        singular = failed && !solve_pivoting_f32(&job, system, upper, spacing);
    } else {
        singular = failed && !solve_pivoting_f64(&job, system, upper, spacing);
    }
    if (job.singular != nullptr) {
        job.singular[system] = singular;
    } else if (singular) {
        lwi_report(problem, LWI_SINGULAR, system);
    }
    return singular && job.singular == nullptr;
}

/* Worker w owns elements w, w + workers and so on of `upper`. */
template <typename T>
LWI_DEVICE void solve_failed(const pivoting_arguments &arguments, lwi_no_shared & /*shared*/) {
    const lwi_tridiagonal_job &job = arguments.job;
    const int64_t workers = lwi_min(job.systems, int64_t(gridDim.x) * PIVOTING_THREADS);
    const int64_t worker = int64_t(blockIdx.x) * PIVOTING_THREADS + threadIdx.x;
    for (int64_t system = worker; system < job.systems; system += workers) {
        conclude_system(job, system, arguments.verdicts[system] == LWI_NEEDS_PIVOTING,
                        static_cast<T *>(arguments.upper) + worker, workers, arguments.problem);
    }
}

} // namespace

#endif
