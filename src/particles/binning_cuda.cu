/* Making images and sorting them into buckets, on a GPU, without the host knowing their number.
 *
 * Blocks race for room among the drafts, and images for places in their buckets. Ranking each among
 * its bucket's members then restores their order, which costs less than one look at them by the
 * search. One small system needs none of that, and takes one launch. */
#include "particles/tally.cuh"

namespace {

struct tuning {
    static constexpr int threads = 256;
    static constexpr int drafting_threads = 128;
    static constexpr int drafting_blocks = 2; /* for each multiprocessor, before blocks grow */
    static constexpr int cleared_by_thread = 8;
    static constexpr int resident = 8;
};

struct binning {
    lwi_particle_job job;
    int per_block;     /* particles to draft */
    lwi_field *drafts; /* the spot and tag of each image, before it has its slot */
    uint32_t *draft_buckets;
    uint32_t *arrivals; /* each draft's place in its bucket */
    uint64_t *members;  /* by bucket: a particle above a draft */
};

/* Marks an arrival or a member that is in order already. */
constexpr uint32_t IN_ORDER = 1U << 31;

LWI_DEVICE int64_t grid_thread() {
    return int64_t(blockIdx.x) * tuning::threads + threadIdx.x;
}

LWI_DEVICE int64_t grid_threads() {
    return int64_t(gridDim.x) * tuning::threads;
}

/* It also clears the counters, and so leaves flaws in the lattices for the next kernel to note. */
template <int Width>
LWI_DEVICE void prepare_lattices(const binning &work, lwi_no_shared &) {
    const lwi_particle_job &job = work.job;
    /* A lattice is a long chain of steps, so they go to as many multiprocessors as there are. */
    for (int64_t system = int64_t(threadIdx.x) * gridDim.x + blockIdx.x;
         system < job.particles.systems; system += grid_threads()) {
        lwi_lattice lattice = {};
        lattice.flaw = lwi_prepare_lattice(&job, system, &lattice, Width);
        job.lattices[system] = lattice;
    }
#pragma unroll 1
    for (int64_t bucket = grid_thread(); bucket < lwi_bucket_count(&job);
         bucket += grid_threads()) {
        job.bucket_starts[bucket] = 0;
    }
    if (grid_thread() == 0) {
        *job.tally = {};
    }
}

/* The difference between the shifts of one of a particle's images and of its home. */
template <int Width>
LWI_DEVICE void find_step(const lwi_lattice &lattice, const lwi_images &images, uint32_t number,
                          int32_t *step) {
#pragma unroll
    for (int row = Width - 1; row >= 0; row--) {
        const uint32_t extent = images.extent[row];
        const uint32_t digit = row > 0 ? number % extent : number;
        number /= extent;
        lwi_add_turns(&lattice, row, digit - images.below[row], step, Width);
    }
}

template <int Width>
LWI_DEVICE void store_probe(lwi_probe *probe, uint32_t system, const lwi_place &place) {
    probe->home = 0;
    probe->system = system;
    probe->place.spread = place.spread;
    probe->place.hash = place.hash;
    probe->place.bucket = place.bucket;
#pragma unroll
    for (int axis = 0; axis < Width; axis++) {
        probe->place.within[axis] = place.within[axis];
    }
}

/* Writes the draft of one of a particle's images, and with the home its probe. Returns the bucket.
 */
template <int Width>
LWI_DEVICE uint32_t draft_image(const lwi_particle_job &job, int64_t particle, uint32_t system,
                                const lwi_images &images, uint32_t number, lwi_field *spot) {
    const lwi_lattice &lattice = job.lattices[system];
    const auto each = uint32_t(job.buckets_per_particle);
    int32_t shift[Width] = {};
    if (images.count > 1) {
        find_step<Width>(lattice, images, number, shift);
    }
    const int32_t side = lwi_side_of(shift, Width);
#pragma unroll
    for (int axis = 0; axis < Width; axis++) {
        shift[axis] += images.shift[axis];
    }
    double point[Width];
    lwi_find_point(&lattice, job.scale, images.relative, shift, point, Width);
    const lwi_range table = lwi_table_of(&lattice, each);
    const lwi_place place = lattice.binned ? lwi_locate(&lattice, each, point, Width)
                                           : lwi_place{0, table.begin, table.end, {}};
    lwi_field *tag = spot + lwi_record_words(Width);
    spot->whole = int32_t(particle) << LWI_KEY_SHIFT | side;
    tag->whole = int32_t(particle);
#pragma unroll
    for (int axis = 0; axis < Width; axis++) {
        spot[1 + axis].real = float(point[axis]);
        tag[1 + axis].whole = shift[axis];
    }
    if (side == LWI_AT_HOME) {
        store_probe<Width>(lwi_probe_of(&job, particle, Width), system, place);
    }
    return lattice.binned ? lwi_bucket_at(&place) : uint32_t(particle) * each;
}

/* Copies a draft to its slot, and returns its key. */
template <int Width>
LWI_DEVICE int32_t fill_slot(const lwi_particle_job &job, int64_t slot, const lwi_field *draft) {
    constexpr int packets = Width / LWI_NARROW;
    struct __attribute__((aligned(16), may_alias)) packet {
        lwi_field words[4];
    };
    const auto *source = reinterpret_cast<const packet *>(draft);
    packet spot[packets];
#pragma unroll
    for (int i = 0; i < packets; i++) {
        spot[i] = source[i];
        reinterpret_cast<packet *>(job.tags)[slot * packets + i] = source[packets + i];
    }
#pragma unroll
    for (int word = 0; word <= Width; word++) {
        job.spots[word * job.pitch + slot] = spot[word / 4].words[word % 4];
    }
    const int32_t key = spot[0].words[0].whole;
    if (lwi_is_home(key)) {
        lwi_probe_of(&job, key >> LWI_KEY_SHIFT, Width)->home = uint32_t(slot);
    }
    return key;
}

/* An odd number of doubles, which spreads a warp's over the banks. */
struct found_images {
    lwi_images images;
    uint32_t system;
};
static_assert(sizeof(found_images) / sizeof(double) % 2 == 1);

struct drafting_shared {
    found_images found[tuning::drafting_threads];
    uint32_t starts[tuning::drafting_threads];
    int64_t totals[tuning::drafting_threads / LWI_WARP];
    int64_t first_draft;
};

LWI_DEVICE void note_lattices(const lwi_particle_job &job) {
    for (int64_t system = int64_t(blockIdx.x) * tuning::drafting_threads + threadIdx.x;
         system < job.particles.systems; system += int64_t(gridDim.x) * tuning::drafting_threads) {
        if (job.lattices[system].flaw != 0) {
            lwi_note_flaw(&job, lwi_flaw(job.lattices[system].flaw), system);
        }
    }
}

/* Finds the images of `count` particles from `first`, one a thread, and returns their total. */
template <int Width>
LWI_DEVICE int64_t find_images(const lwi_particle_job &job, int64_t first, int64_t count,
                               drafting_shared &shared) {
    int64_t own = 0;
    if (threadIdx.x < count) {
        const int64_t particle = first + threadIdx.x;
        const int64_t system = lwi_system_of(&job.particles, particle);
        double position[Width];
        lwi_read_position(&job.particles, particle, position, Width);
        found_images &found = shared.found[threadIdx.x];
        lwi_find_images(&job.lattices[system], position, &found.images, Width);
        found.system = uint32_t(system);
        own = job.lattices[system].flaw == 0 ? found.images.count : 0;
        if (own == 0) {
            lwi_note_bad_position(&job, particle, Width);
        }
    }
    int64_t end = lwi_warp_scan<LW_SUM>(own);
    if (lwi_lane() == LWI_WARP - 1) {
        shared.totals[lwi_warp()] = end;
    }
    __syncthreads();
    int64_t total = 0;
    for (int warp = 0; warp < LWI_COUNT_OF(shared.totals); warp++) {
        end += warp < lwi_warp() ? shared.totals[warp] : 0;
        total += shared.totals[warp];
    }
    shared.starts[threadIdx.x] = uint32_t(end - own);
    return total;
}

/* The thread that found an image, after a barrier. */
LWI_DEVICE int owner_of(uint32_t image, const drafting_shared &shared) {
    int owner = 0;
#pragma unroll
    for (int step = tuning::drafting_threads / 2; step > 0; step /= 2) {
        owner += shared.starts[owner + step] <= image ? step : 0;
    }
    return owner;
}

/* A thread finds a particle's images, and then the block shares them all out. */
template <int Width>
LWI_DEVICE void draft_images(const binning &work, drafting_shared &shared) {
    const lwi_particle_job &job = work.job;
    const int64_t first = int64_t(blockIdx.x) * work.per_block;
    const int64_t found = find_images<Width>(
        job, first, lwi_min(work.per_block, job.particles.count - first), shared);
    if (threadIdx.x == 0) {
        shared.first_draft = lwi_add_to(&job.tally->census.images, found);
    }
    __syncthreads();
    const uint32_t total = shared.first_draft + found <= job.room ? uint32_t(found) : 0;
    /* An arrival is stored a turn late, which hides the wait for it. */
    uint32_t *late = nullptr;
    uint32_t arrival = 0;
    for (uint32_t image = threadIdx.x; image < total; image += tuning::drafting_threads) {
        const int owner = owner_of(image, shared);
        const found_images &own = shared.found[owner];
        const uint32_t number = image - shared.starts[owner];
        const int64_t draft = shared.first_draft + image;
        const bool binned = job.lattices[own.system].binned;
        const uint32_t bucket =
            draft_image<Width>(job, first + owner, own.system, own.images, number,
                               lwi_record(work.drafts, 2 * draft, Width));
        work.draft_buckets[draft] = bucket;
        if (late != nullptr) {
            *late = arrival;
        }
        late = work.arrivals + draft;
        arrival = binned ? atomicAdd(&job.bucket_starts[bucket], 1U) : number | IN_ORDER;
        if (!binned && number == 0) {
            job.bucket_starts[bucket] = own.images.count;
        }
    }
    note_lattices(job);
    if (late != nullptr) {
        *late = arrival;
    }
}

struct small_shared {
    drafting_shared drafting;
    lwi_lattice lattice;
    uint64_t flaw;
};

/* Every block prepares the lattice and finds all the images, which is quicker than more launches.
 * It then puts its share of them straight into their slots. */
LWI_DEVICE void bin_small_system(const binning &work, small_shared &shared) {
    lwi_particle_job job = work.job;
    job.lattices = &shared.lattice;
    job.flaw = &shared.flaw;
    if (threadIdx.x == 0) {
        lwi_lattice lattice = {};
        lattice.flaw = lwi_prepare_lattice(&job, 0, &lattice, LWI_NARROW);
        shared.lattice = lattice;
        shared.flaw = lattice.flaw != 0 ? lwi_flaw_word(lwi_flaw(lattice.flaw), 0) : 0;
    }
    __syncthreads();
    lwi_tally tally = {};
    tally.census.images = find_images<LWI_NARROW>(job, 0, job.particles.count, shared.drafting);
    __syncthreads();
    tally.census.flaw = shared.flaw;
    const int64_t total = lwi_is_binned(&tally.census, job.room) ? tally.census.images : 0;
    for (int64_t slot = blockIdx.x * tuning::drafting_threads + threadIdx.x; slot < total;
         slot += gridDim.x * tuning::drafting_threads) {
        const int owner = owner_of(uint32_t(slot), shared.drafting);
        lwi_field *draft = lwi_record(work.drafts, 2 * slot, LWI_NARROW);
        (void)draft_image<LWI_NARROW>(job, owner, 0, shared.drafting.found[owner].images,
                                      uint32_t(slot) - shared.drafting.starts[owner], draft);
        (void)fill_slot<LWI_NARROW>(job, slot, draft);
    }
    if (blockIdx.x != gridDim.x - 1) {
        return;
    }
    if (threadIdx.x < job.listed) {
        job.order[threadIdx.x] = int32_t(job.first_listed + threadIdx.x);
        job.ranks[threadIdx.x] = int32_t(threadIdx.x);
    }
    if (threadIdx.x == 0) {
        *job.tally = tally;
        *work.job.lattices = shared.lattice;
        job.bucket_starts[0] = 0;
        job.bucket_starts[lwi_bucket_count(&job) - 1] = uint32_t(total);
    }
}

LWI_DEVICE int64_t binned_images(const lwi_particle_job &job) {
    const lwi_census census = job.tally->census;
    return lwi_is_binned(&census, job.room) ? census.images : 0;
}

LWI_DEVICE void group_drafts(const binning &work, lwi_no_shared &) {
    const lwi_particle_job &job = work.job;
    const int64_t images = binned_images(job);
    for (int64_t draft = grid_thread(); draft < images; draft += grid_threads()) {
        const int32_t key = lwi_record(work.drafts, 2 * draft, lwi_width_of(&job))->whole;
        const uint32_t arrival = work.arrivals[draft];
        work.members[job.bucket_starts[work.draft_buckets[draft]] + (arrival & ~IN_ORDER)] =
            uint64_t(key >> LWI_KEY_SHIFT) << 32 | (arrival & IN_ORDER) | uint64_t(draft);
    }
}

/* Counting alone needs no order. */
LWI_DEVICE uint32_t rank_member(const binning &work, int64_t place, uint64_t member) {
    if (!work.job.writing || (member & IN_ORDER) != 0) {
        return uint32_t(place);
    }
    const uint32_t *bounds = work.job.bucket_starts + work.draft_buckets[uint32_t(member)];
    const uint32_t end = bounds[1];
    uint32_t slot = bounds[0];
#pragma unroll 4
    for (uint32_t other = bounds[0]; other < end; other++) {
        slot += work.members[other] < member;
    }
    return slot;
}

struct placing_shared {
    uint32_t homes[tuning::threads / LWI_WARP];
    uint32_t first;
};

/* Adds the listed particles among the block's homes to the order of the search. */
LWI_DEVICE void order_homes(const lwi_particle_job &job, int32_t key, placing_shared &shared) {
    const bool listed = lwi_is_home(key) &&
                        uint64_t((key >> LWI_KEY_SHIFT) - job.first_listed) < uint64_t(job.listed);
    const unsigned homes = __ballot_sync(LWI_ALL_LANES, listed);
    if (lwi_lane() == 0) {
        shared.homes[lwi_warp()] = __popc(homes);
    }
    __syncthreads();
    const uint32_t before = lwi_sum_before(shared.homes, lwi_warp());
    if (threadIdx.x == tuning::threads - 1) {
        shared.first = atomicAdd(&job.tally->ordered, before + __popc(homes));
    }
    __syncthreads();
    if (listed) {
        const uint32_t rank = shared.first + before + __popc(homes & lwi_lanes_below());
        job.order[rank] = key >> LWI_KEY_SHIFT;
        job.ranks[(key >> LWI_KEY_SHIFT) - job.first_listed] = int32_t(rank);
    }
}

template <int Width>
LWI_DEVICE void place_drafts(const binning &work, placing_shared &shared) {
    const lwi_particle_job &job = work.job;
    const int64_t images = binned_images(job);
    for (int64_t place = grid_thread(); place - threadIdx.x < images; place += grid_threads()) {
        int32_t key = LWI_BEFORE_HOME;
        if (place < images) {
            const uint64_t member = work.members[place];
            const int64_t draft = uint32_t(member) & ~IN_ORDER;
            key = fill_slot<Width>(job, rank_member(work, place, member),
                                   lwi_record(work.drafts, 2 * draft, Width));
        }
        order_homes(job, key, shared);
    }
}

template <auto Kernel>
lw_status launch_over(lw_context *context, int64_t items, const binning &work) {
    const int64_t tiles = lwi_divide_up(items, tuning::threads);
    return lwi_launch<Kernel, tuning::threads>(
        context, lwi_resident_blocks(context, tiles, tuning::resident), work);
}

template <int Width>
lw_status bin_images(lw_context *context, const binning &work) {
    const lwi_particle_job &job = work.job;
    const int64_t buckets = lwi_bucket_count(&job);
    LWI_TRY(launch_over<prepare_lattices<Width>>(
        context, lwi_max(buckets / tuning::cleared_by_thread + 1, job.particles.systems * LWI_WARP),
        work));
    LWI_TRY((lwi_launch<draft_images<Width>, tuning::drafting_threads>(
        context, lwi_max(1, lwi_divide_up(job.particles.count, work.per_block)), work)));
    LWI_TRY(lwi_counts_to_starts(context, LW_U32, job.bucket_starts, buckets));
    LWI_TRY(launch_over<group_drafts>(context, job.room, work));
    return launch_over<place_drafts<Width>>(context, job.room, work);
}

} // namespace

lw_status lwi_bin_images_cuda(lw_context *context, const void *untyped) {
    auto &job = *static_cast<lwi_particle_job *>(const_cast<void *>(untyped));
    const int64_t count = job.particles.count;
    const int width = lwi_width_of(&job);
    binning work = {};
    const lwi_array_part parts[] = {
        LWI_PART(job.probes, count * lwi_probe_bytes(width) + int64_t(sizeof(lwi_probe))),
        LWI_PART(work.drafts, 2 * job.room * lwi_record_words(width)),
        LWI_PART(work.draft_buckets, job.room),
        LWI_PART(job.order, job.listed),
        LWI_PART(job.ranks, job.listed),
        LWI_PART(job.tally, 1),
        LWI_PART(work.arrivals, job.room),
        LWI_PART(work.members, job.room),
    };
    LWI_TRY(lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts)));
    job.flaw = &job.tally->census.flaw;
    work.job = job;
    if (width == LWI_NARROW && job.particles.systems == 1 &&
        count <= lwi_min(tuning::drafting_threads, lwi_most_unbinned(LWI_NARROW))) {
        const int64_t tiles = job.room / tuning::drafting_threads + 1;
        return lwi_launch<bin_small_system, tuning::drafting_threads>(
            context, lwi_resident_blocks(context, tiles, 1), work);
    }
    const int64_t blocks = lwi_resident_blocks(context, INT64_MAX, tuning::drafting_blocks);
    work.per_block = int(lwi_min(tuning::drafting_threads, count / blocks + 1));
    return width == LWI_NARROW ? bin_images<LWI_NARROW>(context, work)
                               : bin_images<LWI_WIDE>(context, work);
}
