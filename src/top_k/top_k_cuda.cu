/* Top-k on a GPU. A block selects from each row of a middling length. Other rows take the steps of
 * top_k.c, where each kernel's work is a matrix with a row for each row of keys. */
#include "sort/any_key.cuh"
#include "top_k/select.cuh"
#include "top_k/top_k.h"

struct top_k_tuning {
    static constexpr int threads = 256;
    static constexpr int resident = 5;
    static constexpr int in_flight_bits = 3; /* a thread loads 2^this keys at a time */
    static constexpr int in_flight = 1 << in_flight_bits;
    static constexpr int64_t few_keys = 1 << 21;
    /* The rows that a block selects from. They may be longer as more of them fill the GPU. */
    static constexpr int64_t least_row = 384;
    static constexpr int64_t lone_row = 1 << 17;
    static constexpr int64_t keys_per_row = 1 << 10;
    static constexpr int64_t enough_rows = 1 << 10;
};

struct step_arguments {
    lwi_top_k_step step;
    key_format keys;
    int64_t columns;
    int team_bits; /* 2^this lanes share a cell */
};

struct cell {
    int64_t index;
    int64_t row;
    int64_t column;
    bool exists;
};

LWI_DEVICE cell own_cell(const step_arguments &work) {
    const uint64_t index = (uint64_t(blockIdx.x) * blockDim.x + threadIdx.x) >> work.team_bits;
    const auto row = int64_t(index / uint64_t(work.columns));
    return {int64_t(index), row, int64_t(index) - row * work.columns,
            row < work.step.job.rows.shape.groups};
}

/* A team calls body(place, number) for each place in a group, perhaps past the row's end. */
template <typename Number, typename Body>
LWI_DEVICE void read_group(const step_arguments &work, int64_t row, int64_t group, Body body) {
    const lwi_key_rows &rows = work.step.job.rows;
    const int size = 1 << work.step.group_bits;
    const int team = 1 << work.team_bits;
    const int64_t begin = group << work.step.group_bits;
    const int present = int(lwi_min(size, rows.shape.length - begin));
#pragma unroll 1
    for (int first = int(threadIdx.x) & (team - 1); first < size;
         first += team * top_k_tuning::in_flight) {
        Number held[top_k_tuning::in_flight];
        with_key_bits<Number>(work.keys, [&](auto zero) {
            const auto *keys =
                static_cast<const decltype(zero) *>(rows.keys) + row * rows.shape.pitch + begin;
#pragma unroll
            for (int i = 0; i < top_k_tuning::in_flight; i++) {
                const int place = first + i * team;
                held[i] = place < present ? keys[place] : last_key<Number>(work.keys);
            }
        });
        to_numbers(work.keys, held);
#pragma unroll
        for (int i = 0; i < top_k_tuning::in_flight; i++) {
            body(first + i * team, held[i]);
        }
    }
}

template <typename Number>
LWI_DEVICE void find_minima(const step_arguments &work, lwi_no_shared & /*shared*/) {
    const cell group = own_cell(work);
    Number least = ~Number(0);
    if (group.exists) {
        read_group<Number>(work, group.row, group.column,
                           [&](int, Number number) { least = min(least, number); });
    }
    const int team = 1 << work.team_bits;
    for (int distance = team / 2; distance > 0; distance /= 2) {
        least = min(least, Number(__shfl_xor_sync(LWI_ALL_LANES, least, distance)));
    }
    if (group.exists && (threadIdx.x & (team - 1)) == 0) {
        static_cast<Number *>(work.step.numbers)[group.index] = least;
    }
}

template <typename Number>
LWI_DEVICE void gather_groups(const step_arguments &work, lwi_no_shared & /*shared*/) {
    const lwi_top_k_step &step = work.step;
    const cell pick = own_cell(work);
    if (!pick.exists) {
        return;
    }
    Number *numbers = static_cast<Number *>(step.numbers) + (pick.index << step.group_bits);
    read_group<Number>(work, pick.row,
                       step.groups.positions[pick.row * step.groups.pitch + pick.column],
                       [&](int place, Number number) {
                           if (place < 1 << step.group_bits) {
                               numbers[place] = number;
                           }
                       });
}

LWI_DEVICE void write_picks(const step_arguments &work, lwi_no_shared & /*shared*/) {
    const lwi_top_k_step &step = work.step;
    const lwi_top_k_job &job = step.job;
    const cell pick = own_cell(work);
    if (!pick.exists) {
        return;
    }
    const int64_t position = lwi_position_of(
        &step, pick.row, step.picks.positions[pick.row * step.picks.pitch + pick.column]);
    if (job.indices != nullptr) {
        job.indices[pick.row * step.index_pitch + pick.column] = position;
    }
    if (job.top_keys != nullptr) {
        copy_value({work.keys.size, work.keys.size}, job.rows.keys,
                   pick.row * job.rows.shape.pitch + position, job.top_keys, pick.index);
    }
}

template <typename Number>
struct key_row {
    const Number *bits;
    key_format format;

    __device__ Number last() const {
        return last_key<Number>(format);
    }

    template <int Count>
    __device__ void to_words(Number (&held)[Count]) const {
        to_numbers(format, held);
    }
};

struct row_arguments {
    lwi_top_k_job job;
    key_format keys;
};

template <typename Number, int Threads>
LWI_DEVICE void select_row(const row_arguments &work, lwi_selection<Number, Threads> &shared) {
    const lwi_top_k_job &job = work.job;
    const int64_t row = blockIdx.x;
    const Number *keys = static_cast<const Number *>(job.rows.keys) + row * job.rows.shape.pitch;
    lwi_select_least(key_row<Number>{keys, work.keys}, uint32_t(job.rows.shape.length), int(job.k),
                     shared);
    for (int rank = int(threadIdx.x); rank < job.k; rank += Threads) {
        const uint32_t place = shared.picks[rank].place;
        if (job.indices != nullptr) {
            job.indices[row * job.k + rank] = place;
        }
        if (job.top_keys != nullptr) {
            static_cast<Number *>(job.top_keys)[row * job.k + rank] = keys[place];
        }
    }
}

template <typename Number, int Threads>
static lw_status launch_rows(lw_context *context, const lwi_top_k_job &job) {
    return lwi_launch<select_row<Number, Threads>, Threads,
                      lwi_resident_selections<Number, Threads>>(
        context, job.rows.shape.groups, {job, key_format_of(job.rows.type, job.rows.order)});
}

template <typename Number>
static lw_status select_rows(lw_context *context, const lwi_top_k_job &job) {
    const lw_shape &shape = job.rows.shape;
    return lwi_selection_threads(context, shape.groups, shape.length, job.k) == LWI_NARROW_SELECTION
               ? launch_rows<Number, LWI_NARROW_SELECTION>(context, job)
               : launch_rows<Number, LWI_WIDE_SELECTION>(context, job);
}

template <auto Narrow, auto Wide>
static lw_status launch_step(lw_context *context, const lwi_top_k_step *step, int64_t columns,
                             int team_bits) {
    constexpr int threads = top_k_tuning::threads;
    constexpr int warp_bits = 5;
    const lwi_key_rows &rows = step->job.rows;
    const step_arguments work = {*step, key_format_of(rows.type, rows.order), columns,
                                 int(lwi_max(0, lwi_min(team_bits, warp_bits)))};
    const int64_t blocks = lwi_divide_up(rows.shape.groups * columns << work.team_bits, threads);
    if (work.keys.size == 8) {
        return lwi_launch<Wide, threads, top_k_tuning::resident>(context, blocks, work);
    }
    return lwi_launch<Narrow, threads, top_k_tuning::resident>(context, blocks, work);
}

static lw_status launch_minima(lw_context *context, const lwi_top_k_step *step) {
    return launch_step<find_minima<uint32_t>, find_minima<uint64_t>>(
        context, step, lwi_group_count(step->job.rows.shape.length, step->group_bits),
        step->group_bits - top_k_tuning::in_flight_bits);
}

/* Wider teams, so that their stores fill sectors. */
static lw_status launch_gathering(lw_context *context, const lwi_top_k_step *step) {
    return launch_step<gather_groups<uint32_t>, gather_groups<uint64_t>>(context, step, step->job.k,
                                                                         step->group_bits - 1);
}

static lw_status launch_writing(lw_context *context, const lwi_top_k_step *step) {
    return launch_step<write_picks, write_picks>(context, step, step->job.k, 0);
}

static bool suits_blocks(const lwi_top_k_job &job) {
    using tuning = top_k_tuning;
    const lw_shape &shape = job.rows.shape;
    const int64_t longest = lwi_max(tuning::lone_row, lwi_min(shape.groups, tuning::enough_rows) *
                                                          tuning::keys_per_row);
    return lw_type_size(job.rows.type) >= sizeof(uint32_t) && job.k > 0 &&
           job.k <= lwi_most_selected(LWI_WIDE_SELECTION) && shape.length >= tuning::least_row &&
           shape.length <= longest && !lwi_is_better_sorted(shape.length, job.k);
}

lw_status lwi_top_k_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_top_k_job *>(untyped);
    if (suits_blocks(job)) {
        return lw_type_size(job.rows.type) == sizeof(uint32_t)
                   ? select_rows<uint32_t>(context, job)
                   : select_rows<uint64_t>(context, job);
    }
    const lwi_top_k_device device = {lwi_segmented_sort_cuda, launch_minima, launch_gathering,
                                     launch_writing, top_k_tuning::few_keys};
    return lwi_select_top_k(context, &job, &device);
}
