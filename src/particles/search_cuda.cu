/* The search on a GPU. It runs twice, to count and then to write, and stores nothing between.
 *
 * A warp owns some consecutive particles. Its lanes first find all their runs of slots at once.
 * From the runs' lengths, which are the local density, it then chooses a team size: anything from a
 * thread to the whole warp for each particle. A team walks through a particle's runs as if they
 * were one. Pairs wait in a queue until every lane has one to write. */
#include "cuda/ptx.cuh"
#include "cuda/warp_scan.cuh"
#include "particles/pairs.h"

struct search_tuning {
    static constexpr int warps = 4;
    static constexpr int resident = 8;
    static constexpr int resident_when_wide = 4;
    static constexpr int warps_per_multiprocessor = 96; /* before a warp owns more particles */
    /* Small teams waste less between runs, and large ones write longer stretches. */
    static constexpr int slots_per_counting_lane = 24;
    static constexpr int slots_per_writing_lane = 8;
};

enum { ROWS_AT_ONCE = 9, QUEUE_LENGTH = 2 * LWI_WARP, THREADS = search_tuning::warps * LWI_WARP };
constexpr uint32_t PADDING = UINT32_MAX; /* in place of a slot */

struct search_arguments {
    lwi_particle_job job;
    int owned; /* by each warp: a power of two up to LWI_WARP */
    int rows;
};

struct waiting_pair {
    uint32_t slot;
    uint32_t place; /* in its particle's row */
};

struct warp_memory {
    lwi_slots runs[LWI_WARP * ROWS_AT_ONCE];
    uint32_t found[LWI_WARP];
    int64_t first_entries[LWI_WARP];
    waiting_pair queue[QUEUE_LENGTH]; /* a ring */
    uint8_t owners[QUEUE_LENGTH];
};

struct search_shared {
    warp_memory warps[search_tuning::warps];
};

/* The same in every lane. */
struct warp_state {
    int32_t first; /* particle */
    int owned;
    unsigned written; /* these two count through the queue */
    unsigned queued;
};

template <int Width>
LWI_DEVICE void write_queued(const lwi_particle_job &job, warp_memory &memory, warp_state &warp) {
    __syncwarp();
    const int count = int(lwi_min(LWI_WARP, warp.queued - warp.written));
    if (lwi_lane() < count) {
        const unsigned turn = (warp.written + lwi_lane()) % QUEUE_LENGTH;
        const waiting_pair pair = memory.queue[turn];
        const int32_t particle = warp.first + memory.owners[turn];
        const int64_t entry = memory.first_entries[memory.owners[turn]] + pair.place;
        const lwi_probe *probe = lwi_probe_of(&job, particle, Width);
        int32_t shift[LWI_WIDE] = {};
        const int32_t other =
            pair.slot == PADDING ? -1 : lwi_read_tag(&job, probe, pair.slot, shift, Width);
        lwi_write_index(job.index_type, job.arrays.first, entry, particle);
        lwi_write_index(job.index_type, job.arrays.second, entry, other);
        const int dimensions = job.particles.dimensions;
#pragma unroll
        for (int axis = 0; axis < Width; axis++) {
            if (job.arrays.shifts != nullptr && axis < dimensions) {
                job.arrays.shifts[entry * dimensions + axis] = shift[axis];
            }
        }
        if (lwi_wants_geometry(&job)) {
            lwi_write_geometry(&job, job.lattices[probe->system].cell, entry, particle, other,
                               shift, Width);
        }
    }
    warp.written += count;
    __syncwarp();
}

/* `lanes` are those that have a pair. */
template <int Width>
LWI_DEVICE void enqueue(const lwi_particle_job &job, warp_memory &memory, warp_state &warp,
                        unsigned lanes, int owner, waiting_pair pair) {
    if ((lanes >> lwi_lane() & 1) != 0) {
        const unsigned turn = (warp.queued + __popc(lanes & lwi_lanes_below())) % QUEUE_LENGTH;
        memory.queue[turn] = pair;
        memory.owners[turn] = uint8_t(owner);
    }
    warp.queued += __popc(lanes);
    if (warp.queued - warp.written >= LWI_WARP) {
        write_queued<Width>(job, memory, warp);
    }
}

/* Finds the runs of some rows, and returns the logarithm of the team size that suits them. */
template <int Width, bool Writing>
LWI_DEVICE int find_runs(const search_arguments &search, warp_memory &memory,
                         const warp_state &warp, int first_row) {
    constexpr unsigned plenty = 1 << 20;
    unsigned slots = 0;
    for (int run = lwi_lane(); run < warp.owned * ROWS_AT_ONCE; run += LWI_WARP) {
        const lwi_probe *probe = lwi_probe_of(&search.job, warp.first + run / ROWS_AT_ONCE, Width);
        const int row = first_row + run % ROWS_AT_ONCE;
        const lwi_slots found =
            row < search.rows ? lwi_slots_in_row(&search.job, probe, row, Width) : lwi_slots{};
        memory.runs[run] = found;
        slots += found.end - found.begin < plenty ? found.end - found.begin : plenty;
    }
    slots = __reduce_add_sync(LWI_ALL_LANES, slots);
    __syncwarp();
    const unsigned share = warp.owned * (Writing ? search_tuning::slots_per_writing_lane
                                                 : search_tuning::slots_per_counting_lane);
    int bits = 0;
    while (1 << bits < LWI_WARP && (warp.owned << bits < LWI_WARP || share << bits < slots)) {
        bits++;
    }
    return bits;
}

struct sphere {
    float center[LWI_WIDE];
    lwi_shell shell;
    uint32_t home;
    int32_t particle;
};

template <int Width>
LWI_DEVICE bool is_neighbor(const lwi_particle_job &job, const sphere &around, uint32_t slot) {
    constexpr int packets = Width / LWI_NARROW;
    union {
        uint4 loaded[packets];
        lwi_field words[4 * packets];
    } spot;
#pragma unroll
    for (int packet = 0; packet < packets; packet++) {
        spot.loaded[packet] =
            __ldg(reinterpret_cast<const uint4 *>(job.spots) + size_t(slot) * packets + packet);
    }
    float square = 0;
#pragma unroll
    for (int axis = 0; axis < Width; axis++) {
        const float gap = spot.words[1 + axis].real - around.center[axis];
        square = fmaf(gap, gap, square);
    }
    const int32_t other = spot.words[0].whole;
    const int32_t lowest = job.half ? around.particle : -1;
    const bool near = square < around.shell.outer && slot != around.home && other >= lowest;
    if (near && (square >= around.shell.inner || other == lowest)) {
        return lwi_is_pair(&job, around.particle, slot, Width);
    }
    return near;
}

/* Each team searches the runs of one particle. A team beyond the last particle only votes. */
template <int Width, bool Writing>
LWI_DEVICE void walk_runs(const lwi_particle_job &job, warp_memory &memory, warp_state &warp,
                          int owner, int team) {
    const bool present = owner < warp.owned;
    owner = present ? owner : 0;
    const int member = lwi_lane() & (team - 1);
    const unsigned mates = (LWI_ALL_LANES >> (LWI_WARP - team)) << (lwi_lane() - member);
    const lwi_probe *probe = lwi_probe_of(&job, warp.first + owner, Width);
    sphere around = {{}, lwi_shell_of(probe, Width), probe->home, warp.first + owner};
#pragma unroll
    for (int axis = 0; axis < Width; axis++) {
        around.center[axis] = probe->axes[axis].spot;
    }
    uint32_t found = memory.found[owner];
    int run = owner * ROWS_AT_ONCE;
    const int last_run = present ? run + ROWS_AT_ONCE : run;
    uint32_t end = 0;
    for (uint32_t slot = member;; slot += team) {
        for (; slot >= end && run < last_run; run++) {
            const lwi_slots next = memory.runs[run];
            slot += next.begin - end;
            end = next.end;
        }
        if (!__any_sync(LWI_ALL_LANES, slot < end)) {
            break;
        }
        const unsigned lanes =
            __ballot_sync(LWI_ALL_LANES, slot < end && is_neighbor<Width>(job, around, slot));
        if constexpr (Writing) {
            const uint32_t place = found + __popc(lanes & mates & lwi_lanes_below());
            enqueue<Width>(job, memory, warp, lanes, owner, {slot, place});
        }
        found += __popc(lanes & mates);
    }
    __syncwarp();
    if (present && member == 0) {
        memory.found[owner] = found;
    }
    __syncwarp();
}

template <int Width>
LWI_DEVICE void finish_rows(const lwi_particle_job &job, warp_memory &memory, warp_state &warp) {
    const auto width = uint32_t(job.row_width);
    for (int owner = 0; job.padded && owner < warp.owned; owner++) {
        for (uint32_t first = memory.found[owner]; first < width; first += LWI_WARP) {
            const uint32_t place = first + lwi_lane();
            enqueue<Width>(job, memory, warp, __ballot_sync(LWI_ALL_LANES, place < width), owner,
                           {PADDING, place});
        }
    }
    write_queued<Width>(job, memory, warp);
}

LWI_DEVICE void store_counts(const lwi_particle_job &job, const warp_memory &memory,
                             const warp_state &warp) {
    const uint32_t found = memory.found[lwi_lane()];
    if (lwi_lane() < warp.owned) {
        job.pair_starts[warp.first + lwi_lane()] = found;
    }
    const uint32_t most = __reduce_max_sync(LWI_ALL_LANES, found);
    auto *greatest = reinterpret_cast<uint64_t *>(job.pair_starts + job.particles.count + 1);
    if (lwi_lane() == 0 && most > lwi_load_relaxed(greatest)) {
        lwi_raise(greatest, most);
    }
}

template <int Width, bool Writing>
LWI_DEVICE void search_particles(const search_arguments &search, search_shared &shared) {
    const lwi_particle_job &job = search.job;
    warp_memory &memory = shared.warps[lwi_warp()];
    const auto first = int32_t((blockIdx.x * search_tuning::warps + lwi_warp()) * search.owned);
    warp_state warp = {first, int(lwi_min(search.owned, job.particles.count - first)), 0, 0};
    if (warp.owned <= 0) {
        return;
    }
    memory.found[lwi_lane()] = 0;
    if (Writing && lwi_lane() < warp.owned) {
        memory.first_entries[lwi_lane()] = lwi_first_entry(&job, first + lwi_lane());
    }
    for (int row = 0; row < (Width == LWI_NARROW ? 1 : search.rows); row += ROWS_AT_ONCE) {
        const int bits = find_runs<Width, Writing>(search, memory, warp, row);
        for (int owner = 0; owner < warp.owned; owner += LWI_WARP >> bits) {
            walk_runs<Width, Writing>(job, memory, warp, owner + (lwi_lane() >> bits), 1 << bits);
        }
    }
    if constexpr (Writing) {
        finish_rows<Width>(job, memory, warp);
    } else {
        store_counts(job, memory, warp);
    }
}

template <bool Writing>
static lw_status launch_search(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_particle_job *>(untyped);
    const int64_t count = job.particles.count;
    const int64_t warps =
        int64_t(context->gpu->multiprocessors) * search_tuning::warps_per_multiprocessor;
    search_arguments search = {job, 1, lwi_row_count(job.particles.dimensions)};
    while (search.owned < LWI_WARP && warps * search.owned < count) {
        search.owned *= 2;
    }
    const int64_t blocks = lwi_divide_up(count, search.owned * search_tuning::warps);
    if (lwi_width_of(&job) == LWI_WIDE) {
        return lwi_launch<search_particles<LWI_WIDE, Writing>, THREADS,
                          search_tuning::resident_when_wide>(context, blocks, search);
    }
    return lwi_launch<search_particles<LWI_NARROW, Writing>, THREADS, search_tuning::resident>(
        context, blocks, search);
}

lw_status lwi_count_pairs_cuda(lw_context *context, const void *job) {
    return launch_search<false>(context, job);
}

lw_status lwi_write_pairs_cuda(lw_context *context, const void *job) {
    return launch_search<true>(context, job);
}
