/* Fill on the GPU. Aligned packets all hold the same bytes, whatever the element's size. */
#include "cuda/packet.cuh"
#include "move/move.h"

namespace {

constexpr int THREADS = 256;
constexpr int PACKETS_PER_THREAD = 4;

struct fill_arguments {
    lwi_packet<uint8_t> pattern;
    uint8_t *output;
    int64_t bytes;
    int64_t head_bytes; /* before the first aligned packet */
    int64_t packets;
};

LWI_DEVICE void fill_kernel(const fill_arguments &fill, lwi_no_shared &) {
    uint8_t *aligned = fill.output + fill.head_bytes;
    const int64_t first = int64_t(blockIdx.x) * (THREADS * PACKETS_PER_THREAD) + threadIdx.x;
#pragma unroll
    for (int i = 0; i < PACKETS_PER_THREAD; i++) {
        const int64_t packet = first + i * THREADS;
        if (packet < fill.packets) {
            lwi_store_packet(aligned + packet * LWI_PACKET_BYTES, fill.pattern);
        }
    }
    if (first < fill.head_bytes) {
        fill.output[first] = fill.pattern.items[first];
    }
    const int64_t in_tail = fill.head_bytes + fill.packets * LWI_PACKET_BYTES + first;
    if (in_tail < fill.bytes) {
        fill.output[in_tail] = fill.pattern.items[first];
    }
}

} // namespace

lw_status lwi_fill_cuda(lw_context *context, const void *untyped) {
    const auto *job = static_cast<const lwi_fill_job *>(untyped);
    fill_arguments fill = {};
    for (size_t i = 0; i < LWI_PACKET_BYTES; i += job->element_size) {
        memcpy(&fill.pattern.items[i], &job->value, job->element_size);
    }
    fill.output = static_cast<uint8_t *>(job->output);
    fill.bytes = job->count * int64_t(job->element_size);
    fill.head_bytes = lwi_min(fill.bytes, lwi_items_before_packet(fill.output));
    fill.packets = (fill.bytes - fill.head_bytes) / LWI_PACKET_BYTES;
    const int64_t blocks =
        lwi_divide_up(fill.bytes, THREADS * PACKETS_PER_THREAD * LWI_PACKET_BYTES);
    return lwi_launch<fill_kernel, THREADS>(context, blocks, fill);
}
