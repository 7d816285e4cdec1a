/* Few particles on a GPU, where launches and waits would cost more than the work.
 *
 * One block runs every step before the search, in the room that the host has guessed. Another adds
 * up the counts after it. So the host waits once. */
#include "cuda/warp_scan.cuh"
#include "particles/few.h"
#include "particles/pairs.h"

namespace {

enum { THREADS = LWI_FEW_PARTICLES, WIDTH = LWI_NARROW };

struct few_shared {
    int64_t totals[THREADS / LWI_WARP];
};

/* An exclusive scan in place. It has a barrier before and after. */
template <typename T>
LWI_DEVICE void add_up(T *counts, int length, few_shared &shared) {
    const int each = (length + THREADS - 1) / THREADS;
    const int begin = int(threadIdx.x) * each;
    const int end = min(length, begin + each);
    __syncthreads();
    int64_t own = 0;
    for (int i = begin; i < end; i++) {
        own += counts[i];
    }
    int64_t sum = lwi_warp_scan<LW_SUM>(own);
    if (lwi_lane() == LWI_WARP - 1) {
        shared.totals[lwi_warp()] = sum;
    }
    __syncthreads();
    sum -= own;
    for (int warp = 0; warp < lwi_warp(); warp++) {
        sum += shared.totals[warp];
    }
    for (int i = begin; i < end; i++) {
        const T count = counts[i];
        counts[i] = T(sum);
        sum += count;
    }
    __syncthreads();
}

LWI_DEVICE void bin_images(const lwi_particle_job &job, int binned, few_shared &shared) {
    add_up(job.bucket_starts, binned * LWI_BUCKETS_PER_IMAGE + 1, shared);
    for (int image = int(threadIdx.x); image < binned; image += THREADS) {
        lwi_group_image(&job, image, WIDTH);
    }
    __syncthreads();
    for (int place = int(threadIdx.x); place < binned; place += THREADS) {
        lwi_place_image(&job, place, WIDTH);
    }
}

LWI_DEVICE void make_images(const lwi_particle_job &job, few_shared &shared) {
    const int own = int(threadIdx.x);
    const int count = int(job.particles.count);
    lwi_census *census = lwi_census_of(&job);
    if (own == 0) {
        *census = {};
        job.pair_starts[count] = job.pair_starts[count + 1] = 0;
    }
    __syncthreads();
    if (own < job.particles.systems) {
        lwi_prepare_lattice(&job, own, WIDTH);
    }
    __syncthreads();
    if (own < count) {
        lwi_count_images(&job, own, WIDTH);
    }
    add_up(job.image_starts, 2 * count + 1, shared);
    if (census->findings.flaw != 0 || census->images > job.images) {
        /* These probes have no slots to search. */
        if (own < count) {
            memset(lwi_probe_of(&job, own, WIDTH), 0, lwi_probe_bytes(WIDTH));
        }
        return;
    }
    const int binned = int(job.image_starts[count]);
    for (int bucket = own; bucket <= binned * LWI_BUCKETS_PER_IMAGE; bucket += THREADS) {
        job.bucket_starts[bucket] = 0;
    }
    __syncthreads();
    if (own < count << job.part_bits) {
        lwi_make_images(&job, own, WIDTH);
    }
    if (binned != 0) {
        bin_images(job, binned, shared);
    }
}

struct summary_arguments {
    int64_t *pair_starts;
    int count;
    const lwi_census *census;
    lwi_summary *summary;
};

LWI_DEVICE void summarize(const summary_arguments &arguments, few_shared &shared) {
    const int64_t *ending = arguments.pair_starts + arguments.count;
    add_up(arguments.pair_starts, arguments.count + 1, shared);
    if (threadIdx.x == 0) {
        *arguments.summary = {*arguments.census, ending[0], ending[1]};
    }
}

} // namespace

lw_status lwi_count_few_cuda(lw_context *context, lwi_particle_job *job, lwi_summary *summary) {
    static_assert(sizeof *summary <= LWI_MAILBOX_WORDS * sizeof(uint64_t));
    const int count = int(job->particles.count);
    job->part_bits = 0;
    while (2 * count << job->part_bits <= THREADS) {
        job->part_bits++;
    }
    LWI_TRY((lwi_launch<make_images, THREADS>(context, 1, *job)));
    LWI_TRY(lwi_count_pairs_cuda(context, job));
    auto *mailbox = reinterpret_cast<lwi_summary *>(context->gpu->mailbox);
    LWI_TRY((lwi_launch<summarize, THREADS>(
        context, 1, {job->pair_starts, count, lwi_census_of(job), mailbox})));
    LWI_TRY(lwi_gpu_wait(context));
    *summary = *mailbox;
    return LW_OK;
}
