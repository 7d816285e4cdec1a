/* Writing a neighbour list on a GPU.
 *
 * A block owns some consecutive particles, and so a stretch of entries, which it takes a window at
 * a time. A thread for each strip turns its hits into slots in shared memory. Then a thread for
 * each entry looks up the slot, and every store of a warp is to consecutive words. */
#include "cuda/ptx.cuh"
#include "particles/chunks.cuh"

namespace {

enum { THREADS = LWI_STRIPS * LWI_WARP };

struct tuning {
    static constexpr int window = 8 * THREADS;
    static constexpr int usual_entries = window * 7 / 8; /* of a block */
    static constexpr int least_blocks = 2;               /* for each multiprocessor */
    static constexpr int resident = 5;
    static constexpr int resident_with_geometry = 4;
    static constexpr int resident_when_wide = 2;
};

/* A place in the window holds the block's particle that owns it, above a slot. Padding has the
 * greatest slot. */
enum { LEAST_SLOT_BITS = 27 };

struct writing {
    lwi_particle_job job;
    int team_bits; /* 2^this lanes share a strip, so a block has LWI_WARP >> this particles */
};

LWI_DEVICE int slot_bits(const writing &work) {
    return LEAST_SLOT_BITS + work.team_bits;
}

LWI_DEVICE uint32_t padding_slot(const writing &work) {
    return UINT32_MAX >> (32 - slot_bits(work));
}

/* A tag: a particle and then a shift. */
template <int Width>
struct alignas(16) record {
    int32_t words[Width / LWI_NARROW * 4];
};

/* The entries that a lane takes at once, a warp's width apart. */
template <int Width>
constexpr int ITEMS = Width == LWI_WIDE ? 1 : 2;

template <int Width, bool Geometry>
struct writing_shared {
    record<Width> homes[LWI_WARP];
    uint32_t systems[LWI_WARP];
    uint64_t turned[LWI_STRIPS][ITEMS<Width> * LWI_WARP * Width / (Geometry ? 1 : 2)];
    uint32_t hits[LWI_STRIPS][LWI_WARP];
    uint32_t slots[tuning::window];
};

/* A thread's way through its chunks of a strip. */
struct expansion {
    uint64_t mask; /* what is left of the present chunk, whose first slot is the highest bit */
    uint32_t first;
    uint32_t hit;     /* the next, counting through the row */
    uint32_t earlier; /* the hits of the row's earlier strips */
    int chunks;       /* left in the list, from `next` on */
    const lwi_chunk *next;
    uint32_t padded; /* the next place in the row that it pads */
    int64_t row_start;
};

struct expansion_words {
    uint64_t of[sizeof(expansion) / sizeof(uint64_t)];
};

LWI_DEVICE void take_chunk(expansion &own, lwi_chunk chunk) {
    own.mask = chunk.mask;
    own.first = chunk.first;
    own.hit = own.earlier + chunk.hits;
}

/* Writes the slots of a word's first `count` hits, and returns the others. */
LWI_DEVICE uint32_t expand_word(uint32_t bits, uint32_t first, int count, uint32_t *slots) {
#pragma unroll 2
    for (int hit = 0; hit < count; hit++) {
        const int zeros = __clz(bits);
        slots[hit] = first + zeros;
        // NOLINTNEXTLINE(clang-analyzer-core.*): the word has at least `count` bits
        bits ^= 0x80000000U >> zeros;
    }
    return bits;
}

/* Puts the thread's slots, and its share of the padding, into the window from entry `window`. */
template <int Width, bool Geometry>
LWI_DEVICE void expand(const writing &work, int64_t window, expansion &own,
                       writing_shared<Width, Geometry> &shared) {
    const int team = 1 << work.team_bits;
    const auto owner = uint32_t(uint64_t(lwi_lane() >> work.team_bits) << slot_bits(work));
    /* The row's places below `limit` are in this window, or were in earlier ones. */
    const auto limit =
        uint32_t(lwi_min(lwi_max(0, window + tuning::window - own.row_start), INT32_MAX));
    const auto offset = uint32_t(own.row_start - window);
    for (;;) {
        if (own.mask == 0 && own.chunks > 0) {
            take_chunk(own, lwi_read_chunk(own.next));
            own.next += team;
            own.chunks -= team;
        }
        if (own.mask == 0 || own.hit >= limit) {
            break;
        }
        const bool high = own.mask >> LWI_WORD_SLOTS != 0;
        const auto bits = uint32_t(high ? own.mask >> LWI_WORD_SLOTS : own.mask);
        const auto count = int(min(uint32_t(__popc(bits)), limit - own.hit));
        const uint32_t place = offset + own.hit;
        const uint64_t left = expand_word(bits, owner + own.first + (high ? 0 : LWI_WORD_SLOTS),
                                          count, shared.slots + place);
        own.mask = high ? left << LWI_WORD_SLOTS | uint32_t(own.mask) : left;
        own.hit += count;
    }
    const uint32_t width = work.job.padded ? min(limit, uint32_t(work.job.row_width)) : 0;
    for (; own.padded < width; own.padded += LWI_STRIPS * team) {
        shared.slots[offset + own.padded] = owner | padding_slot(work);
    }
}

/* The entries that a warp takes at once, of which those from `begin` to `end` are the block's. */
struct stretch {
    int64_t first;
    int begin, end;
    int dimensions;
    bool whole; /* all are the block's, and have every axis */
};

/* Stores item(i) in the ith of a lane's places, for entries that have `size` places each. */
template <int Count, typename T, typename Item>
LWI_DEVICE void store_across(T *array, stretch entries, int size, Item item) {
    T *target = array + entries.first * size + lwi_lane();
    const int begin = entries.begin * size - lwi_lane();
    const int end = entries.end * size - lwi_lane();
#pragma unroll
    for (int i = 0; i < Count; i++) {
        if (entries.whole || (i * LWI_WARP >= begin && i * LWI_WARP < end)) {
            __stcs(target + i * LWI_WARP, T(item(i)));
        }
    }
}

/* Stores each entry's component(item, axis), by way of shared memory. */
template <int Items, int Width, typename T, typename Component>
LWI_DEVICE void store_vectors(T *array, stretch entries, void *room, Component component) {
    const int dimensions = entries.dimensions;
    T *turned = static_cast<T *>(room);
    __syncwarp();
#pragma unroll
    for (int item = 0; item < Items; item++) {
        T *own = turned + (item * LWI_WARP + lwi_lane()) * dimensions;
#pragma unroll
        for (int axis = 0; axis < Width; axis++) {
            if (axis == 0 || axis < dimensions) {
                own[axis] = T(component(item, axis));
            }
        }
    }
    __syncwarp();
    store_across<Items * Width>(array, entries, dimensions,
                                [&](int i) { return turned[i * LWI_WARP + lwi_lane()]; });
}

template <int Items, typename Item>
LWI_DEVICE void store_indices(lw_type type, void *array, stretch entries, Item item) {
    if (array != nullptr && type == LW_I32) {
        store_across<Items>(static_cast<int32_t *>(array), entries, 1, item);
    } else if (array != nullptr) {
        store_across<Items>(static_cast<int64_t *>(array), entries, 1, item);
    }
}

template <int Width>
struct pair {
    int32_t particle;
    uint32_t system;
    record<Width> other; /* and the shift; -1 and zeros for padding */
};

template <typename T, int Width, int Items>
LWI_DEVICE void store_geometry(const lwi_particle_job &job, stretch entries,
                               const pair<Width> (&pairs)[Items], void *room) {
    lw_particles particles = job.particles;
    particles.dimensions = entries.dimensions;
    particles.type = sizeof(T) == sizeof(float) ? LW_F32 : LW_F64;
    double vectors[Items][LWI_WIDE];
    double squares[Items];
#pragma unroll
    for (int i = 0; i < Items; i++) {
        const pair<Width> &own = pairs[i];
        const int32_t other = own.other.words[0] >= 0 ? own.other.words[0] : own.particle;
        squares[i] = lwi_pair_vector(&particles, job.lattices[own.system].cell, own.particle, other,
                                     own.other.words + 1, vectors[i], Width);
    }
    if (job.arrays.distances != nullptr) {
        store_across<Items>(static_cast<T *>(job.arrays.distances), entries, 1,
                            [&](int i) { return sqrt(squares[i]); });
    }
    if (job.arrays.vectors != nullptr) {
        store_vectors<Items, Width>(static_cast<T *>(job.arrays.vectors), entries, room,
                                    [&](int i, int axis) { return vectors[i][axis]; });
    }
}

/* Writes a stretch that starts at place `base` of the window. */
template <int Width, bool Geometry>
LWI_DEVICE void store_stretch(const writing &work, int32_t first_particle, stretch entries,
                              int base, writing_shared<Width, Geometry> &shared) {
    constexpr int items = ITEMS<Width>;
    const lwi_particle_job &job = work.job;
    pair<Width> pairs[items];
#pragma unroll
    for (int i = 0; i < items; i++) {
        /* A lane without an entry repeats another's. */
        const int own = i * LWI_WARP + lwi_lane();
        const int place =
            base + (entries.whole ? own : min(max(own, entries.begin), entries.end - 1));
        const uint32_t slot = shared.slots[place] & padding_slot(work);
        pairs[i] = {
            first_particle + int32_t(uint64_t(shared.slots[place]) >> slot_bits(work)), 0, {{-1}}};
        if (slot != padding_slot(work)) {
            pairs[i].other = reinterpret_cast<const record<Width> *>(job.tags)[slot];
        }
    }
    const lw_neighbor_arrays &arrays = job.arrays;
    store_indices<items>(job.index_type, arrays.first, entries,
                         [&](int i) { return pairs[i].particle; });
    store_indices<items>(job.index_type, arrays.second, entries,
                         [&](int i) { return pairs[i].other.words[0]; });
#pragma unroll
    for (pair<Width> &own : pairs) {
        const record<Width> home = shared.homes[own.particle - first_particle];
        own.system = shared.systems[own.particle - first_particle];
#pragma unroll
        for (int word = 1; word <= Width; word++) {
            own.other.words[word] -= own.other.words[0] >= 0 ? home.words[word] : 0;
        }
    }
    void *room = shared.turned[lwi_warp()];
    if (arrays.shifts != nullptr) {
        store_vectors<items, Width>(arrays.shifts, entries, room, [&](int i, int axis) {
            return pairs[i].other.words[1 + axis];
        });
    }
    if (Geometry && lwi_wants_geometry(&job) && job.particles.type == LW_F32) {
        store_geometry<float>(job, entries, pairs, room);
    } else if (Geometry && lwi_wants_geometry(&job)) {
        store_geometry<double>(job, entries, pairs, room);
    }
}

/* Writes the places from `begin` to below `end` of the window from entry `window`. */
template <int Width, bool Geometry>
LWI_DEVICE void store_window(const writing &work, int32_t first_particle, int64_t window, int begin,
                             int end, writing_shared<Width, Geometry> &shared) {
    constexpr int length = ITEMS<Width> * LWI_WARP;
#pragma unroll 1
    for (int base = lwi_warp() * length; base < end; base += LWI_STRIPS * length) {
        const int dimensions = work.job.particles.dimensions;
        if (Width == LWI_NARROW && dimensions == Width && base >= begin && base + length <= end) {
            store_stretch(work, first_particle, {window + base, 0, length, Width, true}, base,
                          shared);
        } else {
            const stretch part = {window + base, begin - base, min(end - base, length), dimensions,
                                  false};
            store_stretch(work, first_particle, part, base, shared);
        }
    }
}

/* Every thread calls this, and those without a particle get nothing to expand. */
template <int Width, bool Geometry>
LWI_DEVICE expansion open_expansion(const writing &work, int32_t first, int owned,
                                    writing_shared<Width, Geometry> &shared) {
    const lwi_particle_job &job = work.job;
    const int owner = lwi_lane() >> work.team_bits;
    const int member = lwi_lane() - (owner << work.team_bits);
    const int32_t listed = first + min(owner, owned - 1);
    const lwi_chunk head = owner < owned
                               ? lwi_read_chunk(lwi_head_of(job, job.ranks[listed], lwi_warp()))
                               : lwi_chunk{};
    expansion own = {};
    own.row_start = lwi_first_entry(&job, listed);
    if (lwi_warp() == LWI_STRIPS - 1 && member == 0) {
        const lwi_probe *probe = lwi_probe_of(&job, job.first_listed + listed, Width);
        const lwi_field *tag = lwi_record(job.tags, probe->home, Width);
        shared.systems[owner] = probe->system;
#pragma unroll
        for (int word = 0; word < lwi_record_words(Width); word += LWI_PACKET_BYTES / sizeof *tag) {
            lwi_copy_to_shared(shared.homes[owner].words + word, tag + word);
        }
    }
    if (member == 0) {
        shared.hits[lwi_warp()][owner] = head.hits != 0 ? head.hits : __popcll(head.mask);
    }
    __syncthreads();
    uint32_t pairs = 0;
#pragma unroll
    for (int strip = 0; strip < LWI_STRIPS; strip++) {
        own.earlier = strip == lwi_warp() ? pairs : own.earlier;
        pairs += shared.hits[strip][owner];
    }
    if (head.hits != 0) {
        own.next = job.kept_lists + head.list + member;
        own.chunks = int(head.chunks) - member;
    } else if (member == 0) {
        take_chunk(own, head);
    }
    own.padded = owner < owned ? pairs + member * LWI_STRIPS + lwi_warp() : UINT32_MAX;
    return own;
}

template <int Width, bool Geometry>
LWI_DEVICE void write_pairs(const writing &work, writing_shared<Width, Geometry> &shared) {
    const lwi_particle_job &job = work.job;
    const auto first = int32_t(blockIdx.x * (LWI_WARP >> work.team_bits));
    const auto owned = int(lwi_min(LWI_WARP >> work.team_bits, job.listed - first));
    const int64_t begin = lwi_first_entry(&job, first);
    const int64_t end = lwi_first_entry(&job, first + owned);
    expansion own = open_expansion(work, first, owned, shared);
    /* Most blocks have one window. The compiler would spill the expansion for them too. */
    volatile uint64_t parked[sizeof own / sizeof(uint64_t)];
    // NOLINTNEXTLINE(bugprone-infinite-loop): it ends after the last window
    for (int64_t window = begin & -LWI_WARP; begin < end; window += tuning::window) {
        const bool more = window + tuning::window < end;
        expand(work, window, own, shared);
        auto words = lwi_bit_cast<expansion_words>(own);
        for (int word = 0; more && word < LWI_COUNT_OF(parked); word++) {
            parked[word] = words.of[word];
        }
        lwi_await_copies();
        __syncthreads();
        store_window(work, int32_t(job.first_listed) + first, window,
                     int(lwi_max(0, begin - window)), int(lwi_min(tuning::window, end - window)),
                     shared);
        if (!more) {
            break;
        }
        for (int word = 0; word < LWI_COUNT_OF(parked); word++) {
            words.of[word] = parked[word];
        }
        own = lwi_bit_cast<expansion>(words);
        __syncthreads();
    }
    lwi_await_copies(); /* for a block without entries */
}

template <int Width, bool Geometry, int Resident>
lw_status launch(lw_context *context, const writing &work) {
    return lwi_launch<write_pairs<Width, Geometry>, THREADS, Resident>(
        context, lwi_divide_up(work.job.listed, LWI_WARP >> work.team_bits), work);
}

} // namespace

lw_status lwi_write_pairs_cuda(lw_context *context, const void *untyped) {
    writing work = {*static_cast<const lwi_particle_job *>(untyped), 0};
    lwi_particle_job &job = work.job;
    LWI_TRY(job.census.unkept != 0 ? lwi_keep_all_chunks(context, job) : LW_OK);
    const int64_t count = job.listed;
    const int64_t blocks = lwi_resident_blocks(context, INT64_MAX, tuning::least_blocks);
    const int64_t owned = lwi_min(count * tuning::usual_entries / job.entries, count / blocks);
    while (LWI_WARP >> work.team_bits > lwi_max(1, owned) ||
           job.census.images >> (LEAST_SLOT_BITS + work.team_bits) != 0) {
        work.team_bits++;
    }
    if (lwi_width_of(&job) == LWI_WIDE) {
        return launch<LWI_WIDE, true, tuning::resident_when_wide>(context, work);
    }
    return lwi_wants_geometry(&job)
               ? launch<LWI_NARROW, true, tuning::resident_with_geometry>(context, work)
               : launch<LWI_NARROW, false, tuning::resident>(context, work);
}
