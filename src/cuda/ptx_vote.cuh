/* A vote on one bit, with a plain twin for the SIMT stand-in. */
#ifndef LWI_PTX_VOTE_CUH
#define LWI_PTX_VOTE_CUH

#include "cuda/launch.cuh"

/* The lanes of a whole warp that have a bit set. In this form, one instruction tests all the bits
 * of several votes. */
LWI_DEVICE unsigned lwi_lanes_with_bit(unsigned word, int bit) {
#ifdef LWI_SIMT
    return __ballot_sync(LWI_ALL_LANES, word >> bit & 1);
#else
    unsigned lanes;
    asm volatile("{ .reg .pred p;\n"
                 "and.b32 %0, %1, %2;\n"
                 "setp.ne.u32 p, %0, 0;\n"
                 "vote.sync.ballot.b32 %0, p, 0xffffffff; }"
                 : "=&r"(lanes)
                 : "r"(word), "r"(1U << bit));
    return lanes;
#endif
}

#endif
