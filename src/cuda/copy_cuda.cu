/* Copies within the device. A kernel starts sooner than cudaMemcpyAsync, and is as fast. */
#include "cuda/packet.cuh"

namespace {

constexpr int THREADS = 256;

struct copy_arguments {
    uint8_t *target;
    const uint8_t *source;
    int64_t bytes;
};

LWI_DEVICE void copy_kernel(const copy_arguments &copy, lwi_no_shared &) {
    const int64_t first = (int64_t(blockIdx.x) * THREADS + threadIdx.x) * LWI_PACKET_BYTES;
    if (first + LWI_PACKET_BYTES <= copy.bytes) {
        lwi_store_packet(copy.target + first,
                         lwi_load_packet<LWI_PACKET_BYTES>(copy.source + first));
    }
    const int64_t in_tail = (copy.bytes & -LWI_PACKET_BYTES) + threadIdx.x;
    if (blockIdx.x == 0 && in_tail < copy.bytes) {
        copy.target[in_tail] = copy.source[in_tail];
    }
}

} // namespace

lw_status lwi_gpu_copy_within(lw_context *context, void *target, const void *source, size_t bytes) {
    if (!lwi_is_aligned(target, LWI_PACKET_BYTES) || !lwi_is_aligned(source, LWI_PACKET_BYTES)) {
        return lwi_cuda_status(
            cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, context->gpu->stream));
    }
    return lwi_launch<copy_kernel, THREADS>(
        context, lwi_divide_up(int64_t(bytes), THREADS * LWI_PACKET_BYTES),
        {static_cast<uint8_t *>(target), static_cast<const uint8_t *>(source), int64_t(bytes)});
}
