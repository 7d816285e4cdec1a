/* PTX for copying single words, with a plain twin for the SIMT stand-in. */
#ifndef LWI_PTX_COPY_CUH
#define LWI_PTX_COPY_CUH

#include "cuda/launch.cuh"

/* As lwi_copy_to_shared, for 4 or 8 bytes. */
template <typename Word>
LWI_DEVICE void lwi_copy_word_to_shared(Word *target, const Word *source) {
#ifdef LWI_SIMT
    *target = *source;
#else
    const auto address = uint32_t(__cvta_generic_to_shared(target));
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;"
                 :
                 : "r"(address), "l"(source), "n"(sizeof(Word))
                 : "memory");
#endif
}

#endif
