/* Counting pairs on a GPU.
 *
 * A warp takes 32 particles that lie together, so its lanes read nearly the same slots. One, three
 * or nine warps share their strips. The last block to finish posts the census to the host, which
 * can then allocate the list while the counts are added up. */
#include "cuda/ptx.cuh"
#include "particles/strips.cuh"

namespace {

struct tuning {
    static constexpr int resident = 3;
    static constexpr int resident_when_wide = 2;
    static constexpr int warps_per_multiprocessor = 20; /* before a warp takes more strips */
    /* Chunks kept of each strip: more if there are few particles, and fewer if very many. */
    static constexpr int64_t usual_depth = 3;
    static constexpr int64_t most_depth = 64;
    static constexpr int64_t least_in_all = 1 << 22;
    static constexpr int64_t most_in_all = 1 << 26;
    static constexpr int polls = 1 << 18; /* before the host waits in the usual way */
};

enum { THREADS = LWI_STRIPS * LWI_WARP, CENSUS_WORDS = sizeof(lwi_census) / sizeof(uint64_t) };
constexpr uint64_t NOT_POSTED = UINT64_MAX; /* which no word of a census is */

struct counting {
    lwi_particle_job job;
    lwi_planes planes;
    int team;   /* the warps that share a particle's strips */
    int depth;  /* the room in each strip's list */
    bool again; /* to fill lists of the lengths that the first search found */
    volatile uint64_t *mailbox;
};

struct counting_shared {
    lwi_range runs[LWI_STRIPS][THREADS];
    uint32_t pairs[THREADS];
    int64_t totals[LWI_STRIPS];
    uint32_t most[LWI_STRIPS];
};

struct findings {
    uint32_t pairs;
    uint32_t chunks; /* in lists */
};

/* Searches a strip, and keeps its head and as much of its list as there is room for. */
template <int Width>
LWI_DEVICE void count_strip(const counting &work, const lwi_sphere &around, uint32_t rank,
                            int strip, findings &found) {
    const lwi_particle_job &job = work.job;
    lwi_chunk *kept = lwi_head_of(job, rank, strip);
    if (work.again && kept->hits == 0) {
        return;
    }
    const uint32_t room = work.again ? kept->chunks : work.depth;
    const int64_t list =
        work.again ? lwi_add_to(&job.tally->listed, room) : (kept - job.kept_heads) * work.depth;
    lwi_cursor at = lwi_open_strip<Width>(job, around, strip);
    lwi_chunk head = {};
    uint32_t hits = 0;
    uint32_t chunks = 0;
    while (lwi_has_slots<Width>(job, around, at)) {
        bool doubtful = false;
        lwi_chunk chunk =
            lwi_search_chunk<Width>(work.planes, around, job.half, at.slots, doubtful);
        if (doubtful) {
            lwi_settle_chunk<Width>(job, around, chunk);
        }
        chunk.hits = hits;
        if (chunks == 0) {
            head = chunk;
        } else if (chunk.mask != 0 && chunks < room) {
            lwi_store_chunk(job.kept_lists + list + chunks, chunk);
        }
        hits += __popcll(chunk.mask);
        chunks += chunk.mask != 0;
    }
    found.pairs += hits;
    if (!job.writing) {
        return;
    }
    if (chunks > 1) {
        if (chunks <= room) {
            lwi_store_chunk(job.kept_lists + list, head);
        } else {
            lwi_store_relaxed(reinterpret_cast<uint64_t *>(&job.tally->census.unkept), uint64_t(1));
        }
        found.chunks += chunks;
        head.chunks = chunks;
        head.hits = hits;
        head.list = list;
    }
    lwi_store_chunk(kept, head);
}

/* The lanes' runs overlap, so their ends lie in nearly every sector that the warp will read. */
LWI_DEVICE void fetch_run(const counting &work, lwi_range run) {
#pragma unroll
    for (int plane = 0; plane <= LWI_NARROW; plane++) {
        if (plane > 0 || work.job.half) {
            lwi_prefetch_near(work.planes.of[plane] + run.begin);
            lwi_prefetch_near(work.planes.of[plane] + run.end);
        }
    }
}

/* The lanes take turns to have a doubtful head settled, with a slot or two for each. */
LWI_DEVICE void settle_together(const lwi_particle_job &job, const lwi_sphere &around,
                                bool doubtful, lwi_chunk &head) {
    for (unsigned left = __ballot_sync(LWI_ALL_LANES, doubtful); left != 0; left &= left - 1) {
        const int owner = __ffs(left) - 1;
        lwi_sphere theirs = {};
        theirs.home = __shfl_sync(LWI_ALL_LANES, around.home, owner);
        theirs.particle = __shfl_sync(LWI_ALL_LANES, around.particle, owner);
        theirs.shell.inner = __shfl_sync(LWI_ALL_LANES, around.shell.inner, owner);
#pragma unroll
        for (int axis = 0; axis < LWI_NARROW; axis++) {
            theirs.center[axis] = __shfl_sync(LWI_ALL_LANES, around.center[axis], owner);
        }
        const uint32_t last = __shfl_sync(LWI_ALL_LANES, head.first, owner) + LWI_CHUNK_SLOTS - 1;
        const uint64_t mask = __shfl_sync(LWI_ALL_LANES, head.mask, owner);
#pragma unroll 1
        for (int word = 0; word < LWI_CHUNK_SLOTS; word += LWI_WARP) {
            const int bit = word + lwi_lane();
            const bool beyond =
                (mask >> bit & 1) != 0 && !lwi_settle<LWI_NARROW>(job, theirs, last - bit);
            const uint64_t dropped = __ballot_sync(LWI_ALL_LANES, beyond);
            head.mask ^= lwi_lane() == owner ? dropped << word : 0;
        }
    }
}

/* Counts the strips that are one chunk, which takes few registers. Returns a bit for each of the
 * others. */
LWI_DEVICE unsigned count_short_strips(const counting &work, int32_t particle, uint32_t rank,
                                       bool present, int first_strip, findings &found,
                                       counting_shared &shared) {
    const lwi_particle_job &job = work.job;
    const lwi_sphere around = lwi_sphere_of<LWI_NARROW>(job, particle);
    const int axes = lwi_axes_of(job, around);
#pragma unroll
    for (int row = 0; row < LWI_STRIPS; row++) {
        shared.runs[row][threadIdx.x] = lwi_slots_in_row<LWI_NARROW>(job, around, row);
    }
    const auto run_of = [&](int strip) {
        return axes == LWI_NARROW
                   ? shared.runs[strip][threadIdx.x]
                   : lwi_share_of_strip(shared.runs[lwi_row_of_strip(axes, strip)][threadIdx.x],
                                        axes, strip);
    };
    unsigned others = 0;
    lwi_chunk *kept = lwi_head_of(job, rank, first_strip);
    lwi_range next = run_of(first_strip);
    fetch_run(work, next);
#pragma unroll 1
    for (int strip = first_strip; strip < LWI_STRIPS;
         strip += work.team, kept += work.team * job.listed) {
        lwi_range slots = next;
        if (strip + work.team < LWI_STRIPS) {
            next = run_of(strip + work.team);
            fetch_run(work, next);
        }
        const bool long_run = slots.end - slots.begin > LWI_CHUNK_SLOTS - LWI_PACKET_SLOTS;
        slots = long_run ? lwi_range{} : slots;
        bool doubtful = false;
        lwi_chunk head =
            lwi_search_chunk<LWI_NARROW>(work.planes, around, job.half, slots, doubtful);
        settle_together(job, around, doubtful, head);
        if (job.writing && present) {
            lwi_store_chunk(kept, head);
        }
        found.pairs += __popcll(head.mask);
        others |= unsigned(long_run) << strip;
    }
    return others;
}

template <int Width>
LWI_DEVICE findings count_strips(const counting &work, int32_t particle, uint32_t rank,
                                 bool present, int first_strip, counting_shared &shared) {
    findings found = {};
    unsigned left = 0;
    if (Width == LWI_NARROW && !work.again) {
        left = count_short_strips(work, particle, rank, present, first_strip, found, shared);
    } else {
        for (int strip = first_strip; strip < LWI_STRIPS; strip += work.team) {
            left |= 1U << strip;
        }
    }
#pragma unroll 1
    for (left = present ? left : 0; left != 0; left &= left - 1) {
        count_strip<Width>(work, lwi_sphere_of<Width>(work.job, particle), rank, __ffs(left) - 1,
                           found);
    }
    return found;
}

/* Leaves the tally ready for another count. */
LWI_DEVICE void post_census(const counting &work) {
    lwi_census *census = &work.job.tally->census;
    uint64_t words[CENSUS_WORDS];
#pragma unroll
    for (int word = 0; word < CENSUS_WORDS; word++) {
        words[word] = lwi_load_relaxed(reinterpret_cast<uint64_t *>(census) + word);
    }
#pragma unroll
    for (int word = 0; word < CENSUS_WORDS; word++) {
        work.mailbox[word] = words[word];
    }
    census->pairs = census->most_pairs = 0;
    work.job.pair_starts[work.job.listed] = 0;
}

LWI_DEVICE void add_to_census(const counting &work, uint32_t pairs, counting_shared &shared) {
    constexpr int half_bits = 16; /* a warp's sum of either half fits 32 bits */
    const uint32_t most = __reduce_max_sync(LWI_ALL_LANES, pairs);
    const int64_t high = __reduce_add_sync(LWI_ALL_LANES, pairs >> half_bits);
    const int64_t low = __reduce_add_sync(LWI_ALL_LANES, pairs % (1U << half_bits));
    if (lwi_lane() == 0) {
        shared.totals[lwi_warp()] = (high << half_bits) + low;
        shared.most[lwi_warp()] = most;
    }
    __syncthreads();
    if (threadIdx.x != 0) {
        return;
    }
    int64_t total = 0;
    uint32_t greatest = 0;
    for (int warp = 0; warp < LWI_STRIPS; warp++) {
        total += shared.totals[warp];
        greatest = max(greatest, shared.most[warp]);
    }
    lwi_tally *tally = work.job.tally;
    (void)lwi_add_to(&tally->census.pairs, total);
    lwi_raise(reinterpret_cast<uint64_t *>(&tally->census.most_pairs), greatest);
    if (lwi_arrive(&tally->arrived, gridDim.x)) {
        post_census(work);
    }
}

template <int Width>
LWI_DEVICE void count_pairs(const counting &work, counting_shared &shared) {
    const lwi_particle_job &job = work.job;
    const int teams = work.team == 1 ? LWI_STRIPS : work.team == 3 ? 3 : 1;
    const int team = work.team == 1 ? lwi_warp() : work.team == 3 ? lwi_warp() / 3 : 0;
    const int member = lwi_warp() - team * work.team;
    const int64_t group = int64_t(blockIdx.x) * teams + team;
    const auto rank = uint32_t(group * LWI_WARP + lwi_lane());
    const bool busy =
        group * LWI_WARP < job.searched && lwi_is_binned(&job.tally->census, job.room);
    const bool present = busy && rank < job.searched;
    /* Lanes beyond the last particle repeat it, so that whole warps go through the short strips. */
    const auto own = uint32_t(lwi_min(rank, job.searched - 1));
    const int32_t particle = group * LWI_WARP < job.searched ? job.order[own] : 0;
    const findings found =
        busy ? count_strips<Width>(work, particle, own, present, member, shared) : findings{};
    if (work.again) {
        return;
    }
    const uint32_t chunks = __reduce_add_sync(LWI_ALL_LANES, found.chunks);
    if (chunks != 0 && lwi_lane() == 0) {
        (void)lwi_add_to(&job.tally->census.chunks, chunks);
    }
    shared.pairs[threadIdx.x] = found.pairs;
    __syncthreads();
    uint32_t pairs = 0;
    if (present && member == 0) {
        for (int mate = 0; mate < work.team; mate++) {
            pairs += shared.pairs[threadIdx.x + mate * LWI_WARP];
        }
        job.pair_starts[particle - job.first_listed] = pairs;
    }
    add_to_census(work, pairs, shared);
}

lw_status launch_count(lw_context *context, const lwi_particle_job &job, int depth, bool again) {
    const int64_t groups = lwi_max(1, lwi_divide_up(job.searched, LWI_WARP));
    const int64_t warps = lwi_resident_blocks(context, INT64_MAX, tuning::warps_per_multiprocessor);
    const int team = groups >= warps ? 1 : 3 * groups >= warps ? 3 : LWI_STRIPS;
    counting work = {job, {}, team, depth, again, context->gpu->mailbox};
    for (int plane = 0; plane <= lwi_width_of(&job); plane++) {
        work.planes.of[plane] = job.spots + plane * job.pitch;
    }
    const int64_t blocks = lwi_divide_up(groups * team, LWI_STRIPS);
    if (lwi_width_of(&job) == LWI_WIDE) {
        return lwi_launch<count_pairs<LWI_WIDE>, THREADS, tuning::resident_when_wide>(context,
                                                                                      blocks, work);
    }
    return lwi_launch<count_pairs<LWI_NARROW>, THREADS, tuning::resident>(context, blocks, work);
}

bool is_posted(const volatile uint64_t *mailbox) {
    bool posted = true;
    for (int word = 0; word < CENSUS_WORDS; word++) {
        posted &= mailbox[word] != NOT_POSTED;
    }
    return posted;
}

/* A long wait, and one with an error to report, go through the stream. */
lw_status await_census(lw_context *context, lwi_census *census) {
    const volatile uint64_t *mailbox = context->gpu->mailbox;
    for (int poll = 0; poll < tuning::polls && !is_posted(mailbox); poll++) {
    }
    if (!is_posted(mailbox) || *static_cast<volatile uint64_t *>(context->gpu->problem) != 0) {
        LWI_TRY(lwi_gpu_wait(context));
    }
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    memcpy(census, context->gpu->mailbox, sizeof *census);
    return LW_OK;
}

int choose_depth(int64_t particles) {
    const int64_t strips = lwi_max(1, particles) * LWI_STRIPS;
    const int64_t wanted = lwi_max(tuning::usual_depth, tuning::least_in_all / strips);
    const int64_t allowed = lwi_min(tuning::most_depth, tuning::most_in_all / strips);
    return int(lwi_min(wanted, allowed));
}

} // namespace

lw_status lwi_count_pairs_cuda(lw_context *context, const void *untyped) {
    static_assert(sizeof(lwi_census) <= LWI_MAILBOX_WORDS * sizeof(uint64_t));
    auto &job = *static_cast<lwi_particle_job *>(const_cast<void *>(untyped));
    const int64_t count = job.listed;
    const int64_t strips = job.writing ? count * LWI_STRIPS : 0;
    const int depth = job.writing ? choose_depth(count) : 0;
    const lwi_array_part parts[] = {LWI_PART(job.kept_heads, strips),
                                    LWI_PART(job.kept_lists, strips * depth)};
    LWI_TRY(lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts)));
    for (int word = 0; word < CENSUS_WORDS; word++) {
        context->gpu->mailbox[word] = NOT_POSTED;
    }
    LWI_TRY(launch_count(context, job, depth, false));
    const lw_status added =
        job.writing ? lwi_counts_to_starts(context, LW_I64, job.pair_starts, count + 1) : LW_OK;
    /* Even after a failure, or the census could land in the mailbox during a later call. */
    LWI_TRY(await_census(context, &job.census));
    return added;
}

lw_status lwi_keep_all_chunks(lw_context *context, lwi_particle_job &job) {
    const lwi_array_part lists = LWI_PART(job.kept_lists, job.census.chunks);
    LWI_TRY(lwi_scratch_parts(context, &lists, 1));
    return launch_count(context, job, 0, true);
}
