/* Random numbers on the GPU. A thread turns each Philox block into one packet of the output. */
#include "cuda/packet.cuh"
#include "random/distributions.h"
#include "random/random.h"

namespace {

constexpr int THREADS = 256;
constexpr int RESIDENT = 6;
constexpr int PACKETS_PER_THREAD = 8;
constexpr int TILE_PACKETS = THREADS * PACKETS_PER_THREAD;

template <typename T>
constexpr int PER_PACKET = LWI_PACKET_BYTES / sizeof(T);

/* The numbers of the block that holds `position`. T is float or double, also for bits. */
template <lw_distribution Distribution, typename T>
LWI_DEVICE lwi_packet<T> draw(const lwi_random_job &job, uint64_t position) {
    const auto bits = lwi_bit_cast<lwi_packet<lwi_word<sizeof(T)>>>(
        lwi_philox(&job.keys, lwi_random_counter(position, sizeof(T)), job.step));
    auto numbers = lwi_bit_cast<lwi_packet<T>>(bits);
    if constexpr (Distribution == LW_RANDOM_NORMAL && sizeof(T) == 4) {
        lwi_normals_f32(bits.items[0], bits.items[1], numbers.items);
        lwi_normals_f32(bits.items[2], bits.items[3], numbers.items + 2);
    } else if constexpr (Distribution == LW_RANDOM_NORMAL) {
        lwi_normals_f64(bits.items[0], bits.items[1], numbers.items);
    } else if constexpr (Distribution == LW_RANDOM_UNIFORM) {
#pragma unroll
        for (int i = 0; i < PER_PACKET<T>; i++) {
            numbers.items[i] = sizeof(T) == 4 ? T(lwi_uniform_f32(uint32_t(bits.items[i])))
                                              : T(lwi_uniform_f64(bits.items[i]));
        }
    }
    return numbers;
}

/* Writes blocks first, first + stride, ... below `limit`, of a run of `length` numbers that starts
 * at `position`. The run's ends may cut blocks short. */
template <lw_distribution Distribution, typename T>
LWI_DEVICE void write_run(const lwi_random_job &job, uint64_t position, T *run, int64_t length,
                          int64_t first, int64_t limit, int stride) {
    const int skipped = int(position % PER_PACKET<T>);
    const int64_t end = lwi_min(length, limit * PER_PACKET<T> - skipped);
#pragma unroll 1
    for (int64_t at = first * PER_PACKET<T> - skipped; at < end; at += stride * PER_PACKET<T>) {
        const lwi_packet<T> numbers = draw<Distribution, T>(job, position + uint64_t(at));
#pragma unroll
        for (int i = 0; i < PER_PACKET<T>; i++) {
            if (at + i >= 0 && at + i < length) {
                run[at + i] = numbers.items[i];
            }
        }
    }
}

/* Block b of the grid writes the bth tile of Philox blocks. */
template <lw_distribution Distribution, typename T>
LWI_DEVICE void consecutive_kernel(const lwi_random_job &job, lwi_no_shared &) {
    const uint64_t position = job.first * uint64_t(job.width);
    const int64_t length = job.count * job.width;
    const int64_t first = int64_t(blockIdx.x) * TILE_PACKETS;
    const int64_t begin = first * PER_PACKET<T> - int64_t(position % PER_PACKET<T>);
    T *output = static_cast<T *>(job.output);
    const int64_t end = begin + TILE_PACKETS * PER_PACKET<T>;
    if (begin < 0 || end > length || !lwi_is_aligned(output + begin, LWI_PACKET_BYTES)) {
        write_run<Distribution>(job, position, output, length, first + threadIdx.x,
                                first + TILE_PACKETS, THREADS);
        return;
    }
    const int64_t mine = begin + int64_t(threadIdx.x) * PER_PACKET<T>;
#pragma unroll 4
    for (int i = 0; i < PACKETS_PER_THREAD; i++) {
        const int64_t at = mine + i * THREADS * PER_PACKET<T>;
        /* The compiler splits some plain stores here into their elements. */
        __stcg(reinterpret_cast<uint4 *>(output + at),
               lwi_bit_cast<uint4>(draw<Distribution, T>(job, position + uint64_t(at))));
    }
}

struct by_id_arguments {
    lwi_random_job job;
    int team_bits; /* 2^this threads share a particle */
};

template <lw_distribution Distribution, typename T>
LWI_DEVICE void by_id_kernel(const by_id_arguments &arguments, lwi_no_shared &) {
    const lwi_random_job &job = arguments.job;
    const int64_t thread = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    const int64_t row = thread >> arguments.team_bits;
    const int team = 1 << arguments.team_bits;
    if (row < job.count) {
        write_run<Distribution>(job, lwi_random_position(&job, row),
                                static_cast<T *>(job.output) + row * job.width, job.width,
                                thread & (team - 1), LW_MAX_COUNT, team);
    }
}

template <lw_distribution Distribution, typename T>
lw_status launch(lw_context *context, const lwi_random_job &job) {
    if (job.ids == nullptr) {
        const int64_t packets = lwi_divide_up(job.count * job.width - 1, PER_PACKET<T>) + 1;
        return lwi_launch<consecutive_kernel<Distribution, T>, THREADS, RESIDENT>(
            context, lwi_divide_up(packets, TILE_PACKETS), job);
    }
    by_id_arguments arguments = {job, 0};
    while (arguments.team_bits < 16 && (2 * PER_PACKET<T> << arguments.team_bits) <= job.width) {
        arguments.team_bits++;
    }
    return lwi_launch<by_id_kernel<Distribution, T>, THREADS>(
        context, lwi_divide_up(job.count << arguments.team_bits, THREADS), arguments);
}

template <typename T>
lw_status launch_typed(lw_context *context, const lwi_random_job &job) {
    switch (job.distribution) {
    case LW_RANDOM_BITS:
        return launch<LW_RANDOM_BITS, T>(context, job);
    case LW_RANDOM_UNIFORM:
        return launch<LW_RANDOM_UNIFORM, T>(context, job);
    default:
        return launch<LW_RANDOM_NORMAL, T>(context, job);
    }
}

} // namespace

lw_status lwi_random_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_random_job *>(untyped);
    if (job.count * job.width == 0) {
        return LW_OK;
    }
    return job.element_size == 4 ? launch_typed<float>(context, job)
                                 : launch_typed<double>(context, job);
}
