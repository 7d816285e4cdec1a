/* PTX for counting, with a plain twin for the SIMT stand-in. */
#ifndef LWI_PTX_COUNT_CUH
#define LWI_PTX_COUNT_CUH

#include "cuda/launch.cuh"

/* Takes 1 from `count` if a < b, by the borrow of a subtraction. The compiler would select. */
LWI_DEVICE void lwi_drop_if_less(int &count, uint64_t a, uint64_t b) {
#ifdef LWI_SIMT
    count -= a < b ? 1 : 0;
#else
    asm("{ .reg .b32 unused;\n"
        "sub.cc.u32 unused, %1, %3;\n"
        "subc.cc.u32 unused, %2, %4;\n"
        "subc.s32 %0, %0, 0; }"
        : "+r"(count)
        : "r"(uint32_t(a)), "r"(uint32_t(a >> 32)), "r"(uint32_t(b)), "r"(uint32_t(b >> 32)));
#endif
}

#endif
