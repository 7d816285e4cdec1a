/* Vector operations on the GPU. Each warp has a slot of tiles.h and works alone.
 *
 * Accesses are one element wide, with many in flight. So there is no alignment to arrange, and a
 * system's sums have the same order wherever it starts. Only scale and axpy move packets. */
#include "cuda/packet.cuh"
#include "vector/dots.cuh"
#include "vector/tiles.h"

namespace {

struct tuning {
    static constexpr int threads = 128;
    static constexpr int warps = threads / LWI_WARP;
    static constexpr int resident = 10;
    static constexpr int dots_resident = 8;
    static constexpr int measure_resident = 7;
    static constexpr int combine_bytes = 64; /* that a lane has in flight */
    static constexpr int finish_threads = 512;
    static constexpr int plain_threads = 256;
    static constexpr int plain_packets = 2; /* that a thread takes of each array */
};

template <typename Job>
struct pass {
    Job job;
    lwi_tiling tiling;
    staging plan;
    lw_total *totals; /* for each pair, a row with an entry for each slot */
    uint64_t *problem;
    uint32_t *arrivals; /* NULL, or a counter by which the last block finishes the only total */
};

LWI_DEVICE int64_t warp_slot() {
    return int64_t(blockIdx.x) * tuning::warps + lwi_warp();
}

/* Says whether this warp has work. Slot s also checks the offsets of segment s. */
template <typename Job>
LWI_DEVICE bool find_work(const pass<Job> &work, int64_t slot, lwi_system *system) {
    const lw_shape &shape = work.tiling.shape;
    if (slot < shape.groups && !lwi_is_system(shape, slot)) {
        lwi_report(work.problem, LWI_BAD_OFFSET, slot);
    }
    return slot < work.tiling.slots && lwi_find_system(&work.tiling, slot, system);
}

template <typename T>
constexpr int COMBINE_ITEMS = tuning::combine_bytes / sizeof(T);

/* A lane reads and writes only its own `count` elements, a warp's width apart from `first`. So a
 * run sees what earlier ones wrote. */
template <typename T>
LWI_DEVICE void combine_lane(const lwi_combine_job &job, int64_t system, int64_t first, int count) {
    T sums[COMBINE_ITEMS<T>] = {};
#pragma unroll 1
    for (int term = 0; term < job.term_count; term++) {
        const T factor = T(lwi_term_factor(&job, system, term));
        if (factor != 0) {
            const T *input = static_cast<const T *>(job.arrays[job.terms[term].input]) + first;
            T values[COMBINE_ITEMS<T>];
#pragma unroll
            for (int i = 0; i < COMBINE_ITEMS<T>; i++) {
                values[i] = i < count ? input[i * LWI_WARP] : 0;
            }
#pragma unroll
            for (int i = 0; i < COMBINE_ITEMS<T>; i++) {
                sums[i] += factor * values[i];
            }
        }
        if (job.terms[term].last) {
            T *output = static_cast<T *>(job.arrays[job.terms[term].output]) + first;
#pragma unroll
            for (int i = 0; i < COMBINE_ITEMS<T>; i++) {
                if (i < count) {
                    output[i * LWI_WARP] = sums[i];
                }
                sums[i] = 0;
            }
        }
    }
}

/* A tile is as many vectors as a warp takes elements at once, and has a slot for each dimension. */
template <typename T>
LWI_DEVICE void combine_kernel(const pass<lwi_combine_job> &work, lwi_no_shared &) {
    constexpr int64_t stretch = LWI_WARP * COMBINE_ITEMS<T>;
    const auto dimension = unsigned(work.job.vectors.dimension);
    const int64_t slot = blockIdx.x / dimension * int64_t(tuning::warps) + lwi_warp();
    lwi_system system;
    if (!find_work(work, slot, &system)) {
        return;
    }
    const int64_t tile = system.begin + (slot - system.first_slot) * stretch;
    const int64_t first = tile * dimension + blockIdx.x % dimension * stretch + lwi_lane();
    const int64_t left = lwi_min(stretch, system.end * dimension - first);
    if (left > 0) {
        combine_lane<T>(work.job, system.number, first, (int(left) + LWI_WARP - 1) / LWI_WARP);
    }
}

/* One system's one or two terms, in aligned arrays. So few arguments start a kernel sooner. */
template <typename T>
struct plain_terms {
    const T *inputs[2]; /* NULL for a term that is left out */
    T factors[2];
    T *output;
    int64_t count;
};

template <typename T, int Items, int Packets>
LWI_DEVICE void combine_packets(const plain_terms<T> &terms, int64_t first) {
    constexpr int step = tuning::plain_threads * Items;
    lwi_packet<T, Items> values[Packets][2] = {};
#pragma unroll
    for (int i = 0; i < 2 * Packets; i++) {
        if (terms.inputs[i % 2] != nullptr) {
            values[i / 2][i % 2] =
                lwi_load_packet<Items>(terms.inputs[i % 2] + first + i / 2 * step);
        }
    }
#pragma unroll
    for (int packet = 0; packet < Packets; packet++) {
        lwi_packet<T, Items> sums = {};
#pragma unroll
        for (int i = 0; i < 2 * Items; i++) {
            sums.items[i / 2] += terms.factors[i % 2] * values[packet][i % 2].items[i / 2];
        }
        lwi_store_packet(terms.output + first + packet * step, sums);
    }
}

template <typename T>
constexpr int PLAIN_TILE = tuning::plain_threads *tuning::plain_packets *LWI_PACKET_BYTES /
                           sizeof(T);

/* Blocks take a whole tile each, and then those that are left over an element a thread. */
template <typename T>
LWI_DEVICE void plain_kernel(const plain_terms<T> &terms, lwi_no_shared &) {
    constexpr int items = LWI_PACKET_BYTES / sizeof(T);
    const int64_t tiles = terms.count / PLAIN_TILE<T>;
    const int64_t late =
        tiles * PLAIN_TILE<T> + (blockIdx.x - tiles) * tuning::plain_threads + threadIdx.x;
    if (blockIdx.x < tiles) {
        combine_packets<T, items, tuning::plain_packets>(
            terms, int64_t(blockIdx.x) * PLAIN_TILE<T> + threadIdx.x * items);
    } else if (late < terms.count) {
        combine_packets<T, 1, 1>(terms, late);
    }
}

bool is_plain(const lwi_combine_job &job) {
    const lw_shape &shape = job.vectors.shape;
    bool plain = shape.kind == LW_ROWS && shape.groups == 1 && job.factors == nullptr &&
                 (job.term_count == 1 || (job.term_count == 2 && !job.terms[0].last));
    for (int term = 0; plain && term < job.term_count; term++) {
        plain = lwi_is_aligned(job.arrays[job.terms[term].input], LWI_PACKET_BYTES);
    }
    return plain &&
           lwi_is_aligned(job.arrays[job.terms[job.term_count - 1].output], LWI_PACKET_BYTES);
}

template <typename T>
lw_status launch_plain(lw_context *context, const lwi_combine_job &job) {
    plain_terms<T> terms = {};
    for (int term = 0; term < job.term_count; term++) {
        terms.factors[term] = T(job.terms[term].factor);
        terms.inputs[term] = terms.factors[term] != 0
                                 ? static_cast<T *>(job.arrays[job.terms[term].input])
                                 : nullptr;
    }
    terms.output = static_cast<T *>(job.arrays[job.terms[job.term_count - 1].output]);
    terms.count = job.vectors.shape.length * job.vectors.dimension;
    const int64_t blocks = terms.count / PLAIN_TILE<T> +
                           lwi_divide_up(terms.count % PLAIN_TILE<T>, tuning::plain_threads);
    return lwi_launch<plain_kernel<T>, tuning::plain_threads>(context, blocks, terms);
}

template <typename T>
struct dots_shared {
    stage<T> stages[tuning::warps];
};

enum dot_kind { PLAIN, WEIGHTED, ROOT }; /* only plain ones are of two arrays */

template <typename T, bool Long, dot_kind Kind>
LWI_DEVICE void dots_kernel(const pass<lwi_dots_job> &work, dots_shared<T> &shared) {
    const lwi_dots_job &job = work.job;
    const int dimension = job.vectors.dimension;
    const int64_t first = warp_slot() * work.tiling.length;
    const auto count = int(lwi_min(work.tiling.length, work.tiling.shape.length - first));
    if (count <= 0) {
        return;
    }
    const T *x = static_cast<const T *>(job.x) + first * dimension;
    const T *y = Kind == PLAIN ? static_cast<const T *>(job.y) + first * dimension : x;
    const T *weights = Kind == WEIGHTED ? static_cast<const T *>(job.weights) + first : nullptr;
    T *output = static_cast<T *>(job.output) + first;
    if (Kind == WEIGHTED && lwi_lane() == 0) {
        lwi_prefetch_range(weights, 0, count * int64_t(sizeof(T)));
    }
    tile_dots<Long>(work.plan, x, y, count, shared.stages[lwi_warp()], [&](int vector, T dot) {
        output[vector] = Kind == WEIGHTED ? dot * (T(job.factor) * __ldg(weights + vector))
                         : Kind == ROOT   ? sqrt(dot)
                                          : dot;
    });
}

/* Every lane gets the total. */
template <typename T>
LWI_DEVICE lw_total warp_total(T sum, T largest) {
#pragma unroll
    for (int gap = LWI_WARP / 2; gap > 0; gap /= 2) {
        sum += __shfl_xor_sync(LWI_ALL_LANES, sum, gap);
        largest = fmax(largest, __shfl_xor_sync(LWI_ALL_LANES, largest, gap));
    }
    return {sum, largest};
}

template <typename T, bool Long>
LWI_DEVICE lw_total tile_total(const pass<lwi_measure_job> &work, int pair, int64_t first,
                               int count, stage<T> &staged) {
    const lwi_measure_job &job = work.job;
    const int dimension = job.vectors.dimension;
    const T *x = static_cast<const T *>(job.arrays[job.pairs[pair].x]) + first * dimension;
    const T *y = static_cast<const T *>(job.arrays[job.pairs[pair].y]) + first * dimension;
    T sum = 0;
    T largest = 0;
    if (!job.pairs[pair].find_largest && (Long || x != y || dimension > 3)) {
        sum = tile_products(x, y, count * dimension);
    } else {
        tile_dots<Long>(work.plan, x, y, count, staged, [&](int, T dot) {
            sum += dot;
            largest = fmax(largest, dot);
        });
    }
    return warp_total(sum, largest);
}

struct finish_shared {
    lw_total warps[tuning::finish_threads / LWI_WARP];
};

/* A block adds up the slots of one system and pair, in an order that its size does not change. */
template <int Threads>
LWI_DEVICE void finish_total(const pass<lwi_measure_job> &work, const lwi_system &system, int pair,
                             finish_shared &shared) {
    constexpr int parts = tuning::finish_threads / Threads;
    const lw_total *slots = work.totals + pair * work.tiling.slots + system.first_slot;
    lw_total totals[parts] = {};
#pragma unroll(8 / parts)
    for (int first = int(threadIdx.x); first < int(system.slots); first += tuning::finish_threads) {
#pragma unroll
        for (int part = 0; part < parts; part++) {
            const int slot = first + part * Threads;
            totals[part] =
                lwi_add_totals(totals[part], slot < system.slots ? slots[slot] : lw_total{});
        }
    }
#pragma unroll
    for (int part = 0; part < parts; part++) {
        const lw_total total = warp_total(totals[part].sum, totals[part].largest);
        if (lwi_lane() == 0) {
            shared.warps[part * Threads / LWI_WARP + lwi_warp()] = total;
        }
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        lw_total total = shared.warps[0];
        for (int warp = 1; warp < LWI_COUNT_OF(shared.warps); warp++) {
            total = lwi_add_totals(total, shared.warps[warp]);
        }
        lwi_write_total(&work.job, system.number, pair, total);
    }
}

template <typename T>
struct measure_shared {
    finish_shared finish;
    stage<T> stages[tuning::warps];
    lw_total totals[tuning::warps][LW_MAX_TERMS];
};

/* A warp adds up every nth tile of its system, where n is the number of the system's slots. If
 * that is 1 the totals are final. */
template <typename T, bool Long>
LWI_DEVICE void measure_slot(const pass<lwi_measure_job> &work, measure_shared<T> &shared) {
    const lwi_measure_job &job = work.job;
    const int64_t length = work.tiling.length;
    lwi_system system;
    if (!find_work(work, warp_slot(), &system)) {
        return;
    }
    lw_total *totals = shared.totals[lwi_warp()];
    for (int pair = lwi_lane(); pair < job.pair_count; pair += LWI_WARP) {
        totals[pair] = {0, 0};
    }
    for (int64_t first = system.begin + (warp_slot() - system.first_slot) * length;
         first < system.end; first += system.slots * length) {
        const auto count = int(lwi_min(length, system.end - first));
#pragma unroll 1
        for (int pair = 0; pair < job.pair_count; pair++) {
            const lw_total tile =
                tile_total<T, Long>(work, pair, first, count, shared.stages[lwi_warp()]);
            if (lwi_lane() == pair % LWI_WARP) {
                totals[pair] = lwi_add_totals(totals[pair], tile);
            }
        }
    }
    for (int pair = lwi_lane(); pair < job.pair_count; pair += LWI_WARP) {
        if (system.slots == 1) {
            lwi_write_total(&job, system.number, pair, totals[pair]);
        } else {
            work.totals[pair * work.tiling.slots + warp_slot()] = totals[pair];
        }
    }
}

template <typename T, bool Long>
LWI_DEVICE void measure_kernel(const pass<lwi_measure_job> &work, measure_shared<T> &shared) {
    measure_slot<T, Long>(work, shared);
    if (work.arrivals == nullptr) {
        return;
    }
    __syncthreads();
    if (__syncthreads_or(threadIdx.x == 0 && lwi_arrive(work.arrivals, gridDim.x)) != 0) {
        finish_total<tuning::threads>(work, lwi_system_at(&work.tiling, 0), 0, shared.finish);
    }
}

LWI_DEVICE void finish_kernel(const pass<lwi_measure_job> &work, finish_shared &shared) {
    const auto pairs = unsigned(work.job.pair_count);
    const lwi_system system = lwi_system_at(&work.tiling, blockIdx.x / pairs);
    if (system.slots > 1) {
        finish_total<tuning::finish_threads>(work, system, int(blockIdx.x % pairs), shared);
    }
}

template <auto Kernel, int Resident = tuning::resident, typename Job>
lw_status launch(lw_context *context, const pass<Job> &work, int blocks_per_slot = 1) {
    return lwi_launch<Kernel, tuning::threads, Resident>(
        context, lwi_divide_up(work.tiling.slots, tuning::warps) * blocks_per_slot, work);
}

template <typename Job>
pass<Job> plan_pass(lw_context *context, const Job &job, const staging &plan, int64_t most_slots) {
    return {job,
            lwi_tile(job.vectors.shape, plan.length, most_slots),
            plan,
            nullptr,
            context->gpu->problem,
            nullptr};
}

template <typename T, bool Long>
lw_status launch_typed(lw_context *context, const lwi_dots_job &job, const staging &plan) {
    constexpr int resident = Long ? LONG_RESIDENT<T> : tuning::dots_resident;
    const auto work = plan_pass(context, job, plan, INT64_MAX);
    return job.weights != nullptr ? launch<dots_kernel<T, Long, WEIGHTED>, resident>(context, work)
           : job.root             ? launch<dots_kernel<T, Long, ROOT>, resident>(context, work)
                                  : launch<dots_kernel<T, Long, PLAIN>, resident>(context, work);
}

template <typename T, bool Long>
lw_status launch_typed(lw_context *context, const lwi_measure_job &job, const staging &plan) {
    constexpr int resident = Long ? LONG_RESIDENT<T> : tuning::measure_resident;
    auto work = plan_pass(context, job, plan,
                          lwi_resident_blocks(context, INT64_MAX, resident) * tuning::warps);
    const lw_shape &shape = job.vectors.shape;
    const int64_t unfinished = work.tiling.row_slots > 1 ? shape.groups * job.pair_count : 0;
    void *memory = nullptr;
    if (unfinished != 0) {
        const size_t bytes = size_t(work.tiling.slots * job.pair_count) * sizeof(lw_total);
        LWI_TRY(lwi_gpu_scratch(context, bytes, &memory));
        work.totals = static_cast<lw_total *>(memory);
    }
    if (unfinished == 1 && shape.kind == LW_ROWS) {
        LWI_TRY(lwi_gpu_persistent(context, LWI_COUNTERS, sizeof *work.arrivals, &memory));
        work.arrivals = static_cast<uint32_t *>(memory);
    }
    LWI_TRY((launch<measure_kernel<T, Long>, resident>(context, work)));
    return lwi_launch<finish_kernel, tuning::finish_threads>(
        context, work.arrivals == nullptr ? unfinished : 0, work);
}

template <typename Job>
lw_status launch_products(lw_context *context, const Job &job) {
    const staging plan = plan_staging(job.vectors);
    if (job.vectors.type == LW_F32) {
        return is_long(plan) ? launch_typed<float, true>(context, job, plan)
                             : launch_typed<float, false>(context, job, plan);
    }
    return is_long(plan) ? launch_typed<double, true>(context, job, plan)
                         : launch_typed<double, false>(context, job, plan);
}

} // namespace

lw_status lwi_combine_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_combine_job *>(untyped);
    const bool floats = job.vectors.type == LW_F32;
    if (is_plain(job)) {
        return floats ? launch_plain<float>(context, job) : launch_plain<double>(context, job);
    }
    const int length = LWI_WARP * (floats ? COMBINE_ITEMS<float> : COMBINE_ITEMS<double>);
    const pass<lwi_combine_job> work = {
        job,    lwi_tile(job.vectors.shape, length, INT64_MAX), {}, nullptr, context->gpu->problem,
        nullptr};
    return floats ? launch<combine_kernel<float>>(context, work, job.vectors.dimension)
                  : launch<combine_kernel<double>>(context, work, job.vectors.dimension);
}

lw_status lwi_dots_cuda(lw_context *context, const void *untyped) {
    return launch_products(context, *static_cast<const lwi_dots_job *>(untyped));
}

lw_status lwi_measure_cuda(lw_context *context, const void *untyped) {
    return launch_products(context, *static_cast<const lwi_measure_job *>(untyped));
}
