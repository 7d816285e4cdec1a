/* Hopper's copies from shared to global memory, with a plain twin for the SIMT stand-in. Other GPUs
 * have none, and must not start one. */
#ifndef LWI_PTX_BULK_CUH
#define LWI_PTX_BULK_CUH

#include "cuda/launch.cuh"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
#define LWI_BULK_PTX(...) asm volatile(__VA_ARGS__ : "memory")
constexpr bool LWI_HAS_BULK_STORES = true;
#else
#define LWI_BULK_PTX(...)
#ifdef LWI_SIMT
constexpr bool LWI_HAS_BULK_STORES = true;
#else
constexpr bool LWI_HAS_BULK_STORES = false;
#endif
#endif

/* Each thread that wrote what bulk stores will read calls this, before the block synchronises. */
LWI_DEVICE void lwi_offer_to_bulk_stores() {
    LWI_BULK_PTX("fence.proxy.async.shared::cta;" : :);
}

/* Starts a copy. Both addresses and the size are multiples of 16 bytes. */
LWI_DEVICE void lwi_bulk_store([[maybe_unused]] void *target, [[maybe_unused]] const void *source,
                               [[maybe_unused]] uint32_t bytes) {
    LWI_BULK_PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
                 :
                 : "l"(target), "r"(uint32_t(__cvta_generic_to_shared(source))), "r"(bytes));
#ifdef LWI_SIMT
    for (uint32_t i = 0; i < bytes / sizeof(uint4); i++) {
        static_cast<uint4 *>(target)[i] = static_cast<const uint4 *>(source)[i];
    }
#endif
}

/* Waits until this thread's bulk stores have read their sources. */
LWI_DEVICE void lwi_await_bulk_stores() {
    LWI_BULK_PTX("cp.async.bulk.commit_group;\n"
                 "cp.async.bulk.wait_group.read 0;"
                 :
                 :);
}

#endif
