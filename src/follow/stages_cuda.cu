/* The follower's kernels. A frame is little work, so they aim at short chains of dependent loads.
 */
#include "cuda/launch.cuh"
#include "follow/fft.h"
#include "follow/model.h"
#include "follow/stages.h"
#include "lanewise/device/reduce.cuh"

enum { THREADS = 128, WIDE_THREADS = 1024, STAGED_BANDS = THREADS };

LWI_DEVICE int64_t thread_index() {
    return int64_t(blockIdx.x) * THREADS + threadIdx.x;
}

template <auto Kernel>
static lw_status launch_threads(lw_context *context, int64_t threads,
                                const lwi_arguments_of<Kernel> &arguments) {
    return lwi_launch<Kernel, THREADS>(context, lwi_divide_up(threads, THREADS), arguments);
}

struct window_arguments {
    lwi_fft fft;
    const float *frame;
};

/* A thread writes one input of the FFT. */
LWI_DEVICE void apply_window(const window_arguments &arguments, lwi_no_shared &) {
    const lwi_fft &fft = arguments.fft;
    const int64_t i = thread_index();
    const double value =
        i < fft.frame_length ? arguments.frame[i] * lwi_real_at(fft.type, fft.window, i) : 0;
    lwi_set_real(fft.type, fft.input, i, value);
}

struct bands_arguments {
    lwi_bands_job job;
    const void *spectrum;
};

struct bands_shared {
    double values[LWI_REMAS_BANDS];
    lw_block_storage<double> sums;
};

/* One block: a warp sums a band at a time, and then a thread scales each. */
LWI_DEVICE void sum_bands(const bands_arguments &arguments, bands_shared &shared) {
    const lwi_bands_job &job = arguments.job;
    for (int band = lwi_warp(); band < LWI_REMAS_BANDS; band += WIDE_THREADS / LWI_WARP) {
        const double power = lw_team_sum(
            lw_warp_part_in_step(LWI_WARP),
            lwi_band_power(job.type, arguments.spectrum, job.edges[band], lwi_lane(), LWI_WARP));
        if (lwi_lane() == 0) {
            shared.values[band] = lwi_floored(sqrt(power));
        }
    }
    __syncthreads();
    const double value = threadIdx.x < LWI_REMAS_BANDS ? shared.values[threadIdx.x] : 0;
    const double length = sqrt(lw_team_sum(lw_block(shared.sums), value * value));
    if (threadIdx.x < LWI_REMAS_BANDS) {
        lwi_set_real(job.type, job.bands, threadIdx.x, value / length);
    }
}

lw_status lwi_remas_bands_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_bands_job *>(untyped);
    LWI_TRY(launch_threads<apply_window>(context, job.fft->length, {*job.fft, job.frame}));
    LWI_TRY(lwi_gpu_transform(job.fft));
    return lwi_launch<sum_bands, WIDE_THREADS>(context, 1, {job, job.fft->spectrum});
}

/* A thread prepares one basis. */
LWI_DEVICE void prepare_bases(const lwi_divergence_job &job, lwi_no_shared &) {
    if (thread_index() < job.units) {
        lwi_prepare_basis(&job, thread_index());
    }
}

struct divergence_shared {
    double values[STAGED_BANDS];
    lw_block_storage<double> sums;
};

/* A block takes one spectrum, and a thread one unit. Products add up in the CPU's order. */
template <lw_type Type>
LWI_DEVICE void diverge(const lwi_divergence_job &job, divergence_shared &shared) {
    const int64_t frame = blockIdx.x % job.frames;
    const int64_t unit = blockIdx.x / job.frames * THREADS + threadIdx.x;
    const int64_t read_unit = lwi_min(unit, job.units - 1);
    double dot = 0;
    double terms = 0;
    double sum = 0;
    for (int64_t first = 0; first < job.bands; first += STAGED_BANDS) {
        const int count = int(lwi_min(STAGED_BANDS, job.bands - first));
        if (int(threadIdx.x) < count) {
            const int64_t place = frame * job.bands + first + threadIdx.x;
            const double value = lwi_floored(lwi_real_at(Type, job.spectra, place));
            shared.values[threadIdx.x] = value;
            terms += lwi_spectrum_term(job.beta, value);
            sum += value;
        }
        __syncthreads();
#pragma unroll 16
        for (int i = 0; i < count; i++) {
            const int64_t place = (first + i) * job.units + read_unit;
            dot += shared.values[i] * lwi_real_at(Type, job.weights, place);
        }
        __syncthreads();
    }
    terms = lw_team_sum(lw_block(shared.sums), terms);
    sum = lw_team_sum(lw_block(shared.sums), sum);
    if (unit < job.units) {
        lwi_set_real(Type, job.output, frame * job.units + unit,
                     lwi_divergence(&job, dot, job.constants[unit], terms, sum));
    }
}

lw_status lwi_beta_divergence_cuda(lw_context *context, const void *untyped) {
    auto job = *static_cast<const lwi_divergence_job *>(untyped);
    if (job.units == 0) {
        return LW_OK;
    }
    if (job.weights == nullptr) {
        void *constants = nullptr;
        const size_t bytes = size_t(job.units * job.bands) * lw_type_size(job.type);
        LWI_TRY(lwi_gpu_scratch(context, bytes, &job.weights));
        LWI_TRY(lwi_gpu_scratch(context, size_t(job.units) * sizeof(double), &constants));
        job.constants = static_cast<double *>(constants);
    }
    if (job.bases != nullptr) {
        LWI_TRY(launch_threads<prepare_bases>(context, job.units, job));
    }
    const int64_t threads = job.frames * lwi_round_up(job.units, THREADS);
    return job.type == LW_F32 ? launch_threads<diverge<LW_F32>>(context, threads, job)
                              : launch_threads<diverge<LW_F64>>(context, threads, job);
}

/* Every block finds the same norm, which is quicker than another launch, and then writes its share
 * of the costs. */
LWI_DEVICE void weigh_units(const lwi_costs_job &job, lw_block_storage<double> &shared) {
    double squares = 0;
    double best = INFINITY;
#pragma unroll 4
    for (int64_t unit = threadIdx.x; unit < job.units; unit += WIDE_THREADS) {
        const double distortion = lwi_real_at(job.type, job.distortions, unit);
        squares += job.frame_counts[unit] * distortion * distortion;
        best = unit > 0 && distortion < best ? distortion : best;
    }
    const double norm = sqrt(lw_team_sum(lw_block(shared), squares));
    best = lw_team_reduce(lw_block(shared), best, [](double a, double b) { return a < b ? a : b; });
    const int64_t first = int64_t(blockIdx.x) * WIDE_THREADS + threadIdx.x;
    for (int64_t unit = first; unit < job.units; unit += int64_t(gridDim.x) * WIDE_THREADS) {
        lwi_set_real(job.type, job.costs, unit,
                     lwi_cost(lwi_real_at(job.type, job.distortions, unit), norm));
    }
    if (first == 0) {
        *job.evidence = {lwi_real_at(job.type, job.distortions, 0), best};
    }
}

lw_status lwi_unit_costs_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_costs_job *>(untyped);
    const int64_t blocks = lwi_resident_blocks(context, lwi_divide_up(job.units, WIDE_THREADS), 1);
    return lwi_launch<weigh_units, WIDE_THREADS>(context, blocks, job);
}

/* A thread sets one cell of the state. */
LWI_DEVICE void start_dtw(const lwi_dtw_job &job, lwi_no_shared &) {
    if (thread_index() < LW_DTW_ROWS * (job.length + 1)) {
        lwi_start_dtw(&job, thread_index());
    }
}

/* A thread fills one column, from earlier rows alone. */
LWI_DEVICE void advance_dtw(const lwi_dtw_job &job, lwi_no_shared &) {
    const int64_t column = thread_index();
    if (column >= job.length) {
        return;
    }
    const int reach = int(lwi_min(column, LWI_DTW_REACH));
    const int64_t unit = job.units != nullptr ? job.units[column] : column;
    const int64_t cell = lwi_dtw_row(&job, 0) + column;
    if (job.type == LW_F32) {
        const auto past = lwi_recall_f32(&job);
        static_cast<float *>(job.state)[cell] =
            lwi_dtw_cell_f32(&past, column, reach, static_cast<const float *>(job.costs)[unit]);
    } else {
        const auto past = lwi_recall_f64(&job);
        static_cast<double *>(job.state)[cell] =
            lwi_dtw_cell_f64(&past, column, reach, static_cast<const double *>(job.costs)[unit]);
    }
}

lw_status lwi_dtw_step_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_dtw_job *>(untyped);
    LWI_TRY(job.step == 0 ? launch_threads<start_dtw>(context, LW_DTW_ROWS * (job.length + 1), job)
                          : launch_threads<advance_dtw>(context, job.length, job));
    char *row = static_cast<char *>(job.state) + lwi_dtw_row(&job, 0) * lw_type_size(job.type);
    return lwi_find_least(context, job.type, row, job.length, job.position);
}

struct search_shared {
    lwi_match pitches[LWI_MODEL_PITCHES];
};

/* A thread takes one event, and gets the CPU's bits. */
LWI_DEVICE void search_events(const lwi_search_job &job, search_shared &shared) {
    static_assert(int(THREADS) == int(LWI_MODEL_PITCHES));
    shared.pitches[threadIdx.x] = job.pitches[threadIdx.x];
    __syncthreads();
    if (thread_index() < job.events.count) {
        job.after[thread_index()] = lwi_search_cell(&job, shared.pitches, thread_index());
    }
}

lw_status lwi_search_events_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_search_job *>(untyped);
    LWI_TRY(launch_threads<search_events>(context, job.events.count, job));
    return lwi_find_least(context, LW_F32, job.after, job.events.count, job.best);
}
