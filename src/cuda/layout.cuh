/* Several arrays in one block of scratch memory. */
#ifndef LWI_LAYOUT_CUH
#define LWI_LAYOUT_CUH

#include "cuda/gpu.h"

/* Calls list(array) twice, to measure and then to place. There, array(pointer, count) asks for
 * `count` items, aligned to LWI_GPU_ALIGNMENT. */
template <typename List>
static lw_status lwi_scratch_arrays(lw_context *context, List list) {
    int64_t bytes = 0;
    void *memory = nullptr;
    const auto array = [&](auto *&pointer, int64_t count) {
        if (memory != nullptr) {
            pointer = reinterpret_cast<decltype(+pointer)>(static_cast<char *>(memory) + bytes);
        }
        bytes += lwi_round_up(count * int64_t(sizeof *pointer), LWI_GPU_ALIGNMENT);
    };
    list(array);
    LWI_TRY(lwi_gpu_scratch(context, size_t(bytes), &memory));
    bytes = 0;
    list(array);
    return LW_OK;
}

#endif
