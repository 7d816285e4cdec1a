#include "cuda/launch.cuh"
#include "merge/columns.h"

struct columns_tuning {
    static constexpr int threads = 256;
    static constexpr int resident = 8;
};

template <bool Unpacks>
LWI_DEVICE void convert_words(const lwi_word_columns &packed, lwi_no_shared &) {
    const int64_t threads = int64_t(gridDim.x) * columns_tuning::threads;
#pragma unroll 1
    for (int64_t place = int64_t(blockIdx.x) * columns_tuning::threads + threadIdx.x;
         place < packed.count; place += threads) {
        if constexpr (Unpacks) {
            lwi_unpack_word(&packed, place);
        } else {
            lwi_pack_word(&packed, place);
        }
    }
}

lw_status lwi_convert_words_cuda(lw_context *context, const void *job) {
    using tuning = columns_tuning;
    const auto &packed = *static_cast<const lwi_word_columns *>(job);
    const int64_t blocks = lwi_resident_blocks(
        context, lwi_divide_up(packed.count, tuning::threads), tuning::resident);
    return packed.unpacks ? lwi_launch<convert_words<true>, tuning::threads, tuning::resident>(
                                context, blocks, packed)
                          : lwi_launch<convert_words<false>, tuning::threads, tuning::resident>(
                                context, blocks, packed);
}
