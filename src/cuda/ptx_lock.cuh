/* Locks of one bit, and a look at what they guard. Code that includes this has its own plain twins,
 * which the CPU shares with the stand-in. */
#ifndef LWI_PTX_LOCK_CUH
#define LWI_PTX_LOCK_CUH

#include "cuda/launch.cuh"

/* Both order less than __threadfence does, and so cost less. */
LWI_DEVICE bool lwi_try_lock_bit(uint32_t *word, uint32_t bit) {
    uint32_t held;
    asm volatile("atom.acquire.gpu.global.or.b32 %0, [%1], %2;"
                 : "=r"(held)
                 : "l"(word), "r"(bit)
                 : "memory");
    return (held & bit) == 0;
}

LWI_DEVICE void lwi_unlock_bit(uint32_t *word, uint32_t bit) {
    asm volatile("red.release.gpu.global.and.b32 [%0], %1;" : : "l"(word), "r"(~bit) : "memory");
}

/* 16 aligned bytes that other threads may be changing. */
LWI_DEVICE void lwi_peek_packet(const void *source, uint64_t *words) {
    asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];"
                 : "=l"(words[0]), "=l"(words[1])
                 : "l"(source)
                 : "memory");
}

#endif
