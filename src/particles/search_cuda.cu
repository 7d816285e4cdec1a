/* The search on a GPU.
 *
 * A warp owns some consecutive particles. Its lanes first find all their runs of slots at once.
 * From the runs' lengths, which are the local density, it then chooses a team size: anything from a
 * thread to the whole warp for each particle. A team walks through a particle's runs as if they
 * were one.
 *
 * Counting keeps each particle's first hits in a row of fixed width. If that held them all, writing
 * only expands them. Otherwise the search runs again with rows of the exact lengths, which lie in
 * scratch memory too, so there is one kernel that searches and one that writes. */
#include "cuda/ptx.cuh"
#include "cuda/warp_scan.cuh"
#include "particles/pairs.h"

struct search_tuning {
    static constexpr int warps = 4;
    static constexpr int resident = 8;
    static constexpr int resident_when_wide = 4;
    static constexpr int warps_per_multiprocessor = 192; /* before a warp owns more particles */
    static constexpr int slots_per_lane = 24;            /* before a team grows */
    /* The rows of the first search: wider for few particles, and narrower for very many. */
    static constexpr int64_t usual_width = 128;
    static constexpr int64_t most_width = 1024;
    static constexpr int64_t least_in_all = 1 << 24;
    static constexpr int64_t most_in_all = 1 << 28;
    static constexpr int writing_threads = 256;
    static constexpr int entries_per_lane = 1;
};

enum { ROWS_AT_ONCE = 9, THREADS = search_tuning::warps * LWI_WARP };

struct search_arguments {
    lwi_particle_job job;
    int owned; /* by each warp: a power of two up to LWI_WARP */
    int rows;
    int slots_per_lane;
};

struct warp_memory {
    lwi_slots runs[LWI_WARP * ROWS_AT_ONCE];
    uint32_t found[LWI_WARP];
};

struct search_shared {
    warp_memory warps[search_tuning::warps];
};

/* The same in every lane. */
struct warp_state {
    int32_t first; /* particle */
    int owned;
};

constexpr uint32_t EXACT_ROWS = UINT32_MAX; /* as kept_width */

LWI_DEVICE uint32_t *kept_row(const lwi_particle_job &job, int64_t particle) {
    return job.kept_slots +
           (job.kept_width == EXACT_ROWS ? job.pair_starts[particle] : particle * job.kept_width);
}

/* Finds the runs of some rows, and returns the logarithm of the team size that suits them. */
template <int Width>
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
    const unsigned share = warp.owned * search.slots_per_lane;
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
struct alignas(16) spot_record {
    lwi_field words[Width / LWI_NARROW * 4];
};

/* A lane's place in its particle's runs. */
struct cursor {
    uint32_t slot;
    uint32_t end; /* of its run; no more than `slot` once the runs are over */
    int run;      /* the next */
    int last_run;
};

/* Moves on to the run that holds the cursor's slot, and starts to load its spot. */
template <int Width>
LWI_DEVICE spot_record<Width> fetch_spot(const lwi_particle_job &job, const warp_memory &memory,
                                         cursor &at) {
    for (; at.slot >= at.end && at.run < at.last_run; at.run++) {
        const lwi_slots next = memory.runs[at.run];
        at.slot += next.begin - at.end;
        at.end = next.end;
    }
    const auto *spots = reinterpret_cast<const spot_record<Width> *>(job.spots);
    return spots[at.slot < at.end ? at.slot : 0];
}

template <int Width>
LWI_DEVICE bool is_neighbor(const lwi_particle_job &job, const sphere &around, uint32_t slot,
                            const spot_record<Width> &spot) {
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
template <int Width>
LWI_DEVICE void walk_runs(const lwi_particle_job &job, warp_memory &memory, const warp_state &warp,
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
    uint32_t *kept = kept_row(job, around.particle);
    uint32_t found = memory.found[owner];
    cursor at = {uint32_t(member), 0, owner * ROWS_AT_ONCE,
                 present ? (owner + 1) * ROWS_AT_ONCE : 0};
    spot_record<Width> ahead = fetch_spot<Width>(job, memory, at);
    while (__any_sync(LWI_ALL_LANES, at.slot < at.end)) {
        const spot_record<Width> spot = ahead;
        const uint32_t slot = at.slot;
        const bool inside = slot < at.end;
        at.slot += team;
        ahead = fetch_spot<Width>(job, memory, at);
        const bool hit = inside && is_neighbor<Width>(job, around, slot, spot);
        const unsigned hits = __ballot_sync(LWI_ALL_LANES, hit) & mates;
        const uint32_t place = found + __popc(hits & lwi_lanes_below());
        if (hit && place < job.kept_width) {
            kept[place] = slot;
        }
        found += __popc(hits);
    }
    __syncwarp();
    if (present && member == 0) {
        memory.found[owner] = found;
    }
    __syncwarp();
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

template <int Width>
LWI_DEVICE void search_particles(const search_arguments &search, search_shared &shared) {
    const lwi_particle_job &job = search.job;
    warp_memory &memory = shared.warps[lwi_warp()];
    const auto first = int32_t((blockIdx.x * search_tuning::warps + lwi_warp()) * search.owned);
    const warp_state warp = {first, int(lwi_min(search.owned, job.particles.count - first))};
    if (warp.owned <= 0) {
        return;
    }
    memory.found[lwi_lane()] = 0;
    for (int row = 0; row < (Width == LWI_NARROW ? 1 : search.rows); row += ROWS_AT_ONCE) {
        const int bits = find_runs<Width>(search, memory, warp, row);
        for (int owner = 0; owner < warp.owned; owner += LWI_WARP >> bits) {
            walk_runs<Width>(job, memory, warp, owner + (lwi_lane() >> bits), 1 << bits);
        }
    }
    if (job.kept_width != EXACT_ROWS) {
        store_counts(job, memory, warp);
    }
}

static lw_status launch_search(lw_context *context, const lwi_particle_job &job) {
    const int64_t count = job.searched;
    const int64_t warps =
        int64_t(context->gpu->multiprocessors) * search_tuning::warps_per_multiprocessor;
    search_arguments search = {job, 1, lwi_row_count(job.particles.dimensions),
                               search_tuning::slots_per_lane};
    while (search.owned < LWI_WARP && warps * search.owned < count) {
        search.owned *= 2;
    }
    const int64_t blocks = lwi_divide_up(count, search.owned * search_tuning::warps);
    if (lwi_width_of(&job) == LWI_WIDE) {
        return lwi_launch<search_particles<LWI_WIDE>, THREADS, search_tuning::resident_when_wide>(
            context, blocks, search);
    }
    return lwi_launch<search_particles<LWI_NARROW>, THREADS, search_tuning::resident>(
        context, blocks, search);
}

static lw_status reserve_kept(lw_context *context, lwi_particle_job &job, int64_t slots) {
    const lwi_part part = {&job.kept_slots, slots * int64_t(sizeof(uint32_t))};
    return lwi_scratch_parts(context, &part, 1);
}

lw_status lwi_count_pairs_cuda(lw_context *context, const void *untyped) {
    auto &job = *static_cast<lwi_particle_job *>(const_cast<void *>(untyped));
    constexpr int64_t sector = 8;
    const int64_t count = lwi_max(1, job.particles.count);
    const int64_t wanted = lwi_max(search_tuning::usual_width, search_tuning::least_in_all / count);
    const int64_t width = lwi_min(lwi_min(wanted, search_tuning::most_in_all / count),
                                  lwi_min(job.images, search_tuning::most_width));
    job.kept_width = job.writing ? uint32_t(lwi_round_up(width, sector)) : 0;
    LWI_TRY(reserve_kept(context, job, job.particles.count * job.kept_width));
    return launch_search(context, job);
}

/* 2^part_bits threads write each particle's row. Without geometry they need half the registers. */
template <int Width, bool Geometry>
LWI_DEVICE void write_rows(const lwi_particle_job &job, lwi_no_shared &) {
    const int64_t thread = int64_t(blockIdx.x) * search_tuning::writing_threads + threadIdx.x;
    const int64_t particle = thread >> job.part_bits;
    if (particle >= job.particles.count) {
        return;
    }
    const uint32_t team = 1U << job.part_bits;
    const lwi_probe *probe = lwi_probe_of(&job, particle, Width);
    const uint32_t *kept = kept_row(job, particle);
    const auto pairs = uint32_t(job.pair_starts[particle + 1] - job.pair_starts[particle]);
    const uint32_t length = job.padded ? uint32_t(job.row_width) : pairs;
    const int64_t first = lwi_first_entry(&job, particle);
    const int dimensions = job.particles.dimensions;
#pragma unroll 1
    for (uint32_t place = uint32_t(thread) & (team - 1); place < length; place += team) {
        const int64_t entry = first + place;
        int32_t shift[LWI_WIDE] = {};
        const int32_t other =
            place < pairs ? lwi_read_tag(&job, probe, kept[place], shift, Width) : -1;
        lwi_write_index(job.index_type, job.arrays.first, entry, int32_t(particle));
        lwi_write_index(job.index_type, job.arrays.second, entry, other);
#pragma unroll
        for (int axis = 0; axis < Width; axis++) {
            if (job.arrays.shifts != nullptr && axis < dimensions) {
                job.arrays.shifts[entry * dimensions + axis] = shift[axis];
            }
        }
        if (Geometry && lwi_wants_geometry(&job)) {
            lwi_write_geometry(&job, job.lattices[probe->system].cell, entry, particle, other,
                               shift, Width);
        }
    }
}

lw_status lwi_write_pairs_cuda(lw_context *context, const void *untyped) {
    auto job = *static_cast<const lwi_particle_job *>(untyped);
    if (job.most_pairs > job.kept_width) {
        job.kept_width = EXACT_ROWS;
        LWI_TRY(reserve_kept(context, job, job.pairs));
        LWI_TRY(launch_search(context, job));
    }
    constexpr int threads = search_tuning::writing_threads;
    const int64_t count = job.particles.count;
    job.part_bits = 0;
    while ((count * search_tuning::entries_per_lane << job.part_bits) < job.entries) {
        job.part_bits++;
    }
    const int64_t blocks = lwi_divide_up(count << job.part_bits, threads);
    if (lwi_width_of(&job) == LWI_WIDE) {
        return lwi_launch<write_rows<LWI_WIDE, true>, threads>(context, blocks, job);
    }
    return lwi_wants_geometry(&job)
               ? lwi_launch<write_rows<LWI_NARROW, true>, threads>(context, blocks, job)
               : lwi_launch<write_rows<LWI_NARROW, false>, threads>(context, blocks, job);
}
