/* The types in which the GPU scans. Elements are held as 32 or 64 bits, whatever their size in
 * global memory. */
#ifndef LWI_SCAN_ARITHMETIC_CUH
#define LWI_SCAN_ARITHMETIC_CUH

#include "cuda/operators.cuh"
#include "cuda/scaled.cuh"
#include "scan/scan.h"

/* `Total` is a combination of held elements. */
template <lw_op Op, typename Held, typename Total = Held>
struct scan_arithmetic {};

template <typename Held, typename Product, typename Work>
static lw_status with_operator(lw_op op, const Work &work) {
    return op == LW_SUM       ? work(scan_arithmetic<LW_SUM, Held>{})
           : op == LW_PRODUCT ? work(scan_arithmetic<LW_PRODUCT, Held, Product>{})
                              : work(scan_arithmetic<LW_MIN, Held>{});
}

/* Calls `work` with the job's scan_arithmetic. */
template <typename Work>
static lw_status with_arithmetic(const lwi_scan_job &job, const Work &work) {
    switch (job.result_type) {
    case LW_F32:
        return with_operator<float, lwi_scaled<float>>(job.op, work);
    case LW_F64:
        return with_operator<double, lwi_scaled<double>>(job.op, work);
    case LW_I64:
    case LW_U64:
        return with_operator<uint64_t, uint64_t>(job.op, work);
    default:
        return with_operator<uint32_t, uint32_t>(job.op, work);
    }
}

/* The elements' top bit if it must be extended, and otherwise 0. */
static inline uint64_t sign_to_extend(const lwi_scan_job &job) {
    return job.result_type == LW_I64 ? uint64_t(1) << (8 * lw_type_size(job.type) - 1) : 0;
}

/* Calls `work` with a zero of an element of `size` bytes. Only integers can be `Narrow`. */
template <bool Narrow, typename Word, typename Work>
LWI_DEVICE void with_element(int size, const Work &work) {
    if (!Narrow || size == sizeof(Word)) {
        work(Word{});
    } else if (size == 1) {
        work(uint8_t{});
    } else if (sizeof(Word) == 4 || size == 2) {
        work(uint16_t{});
    } else {
        work(uint32_t{});
    }
}

#endif
