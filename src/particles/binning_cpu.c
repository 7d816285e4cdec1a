/* Making images and sorting them into buckets, on the CPU.
 *
 * Tasks draft the images of consecutive particles, and pass on where the next drafts start. Then
 * each thread picks the drafts of its own range of buckets, and sorts them by counting. Reading
 * every draft's bucket costs it less than sharing counters with the others would. If every system
 * is small, the drafts are in order already and go straight to their slots.
 *
 * Keys are packed at first. As soon as a shift does not fit, drafting starts again with tags. */
#include "cpu/chain.h"
#include "cpu/simd_shuffle.h"
#include "particles/drafts.h"

static const struct {
    int64_t systems_per_task;
    int64_t systems_per_thread;
    int64_t tasks_per_thread;
    int64_t images_per_thread;
    int64_t most_ranges;
    int64_t drafts_ahead;
} tuning = {32, 64, 4, 4096, 32, 32};

typedef struct binning {
    lwi_chain chain;
    lwi_particle_job *job;
    bool misfit; /* a shift is too large for a key; accessed atomically */
    drafts drafted;
    int workers;      /* that draft */
    int64_t per_task; /* particles */
    int64_t ranges;
    uint32_t *picked;  /* drafts, range by range, with a vector's room after each */
    uint32_t *members; /* the draft of each slot */
} binning;

static bool is_wide(const lwi_particle_job *job) {
    return LWI_CPU(LWI_HAS_WIDE) && lwi_width_of(job) == LWI_WIDE;
}

static void prepare_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const lwi_particle_job *job = shared;
    const int64_t end = lwi_min(job->particles.systems, (task + 1) * tuning.systems_per_task);
    for (int64_t system = task * tuning.systems_per_task; system < end; system++) {
        lwi_lattice *lattice = &job->lattices[system];
        lattice->flaw = is_wide(job) ? lwi_prepare_lattice(job, system, lattice, LWI_WIDE)
                                     : lwi_prepare_lattice(job, system, lattice, LWI_NARROW);
        if (lattice->flaw != 0) {
            lwi_note_flaw(job, (lwi_flaw)lattice->flaw, system);
        }
    }
}

/* Where a system's particles end among the `count` from `first`. */
static int64_t system_end(const lwi_lattice *lattice, int64_t first, int64_t count) {
    return lwi_min(count, (int64_t)lattice->first + lattice->count - first);
}

/* Returns how many images some particles have, or 0 if one has a flaw. */
LWI_INLINE int64_t count_images(const lwi_particle_job *job, const lwi_lattice *lattice,
                                int64_t first, int64_t count, found_images *found, int width) {
    for (int64_t begin = 0; begin < count; begin = system_end(lattice++, first, count)) {
        find_images(&job->particles, lattice, first, begin, system_end(lattice, first, count),
                    found, width);
    }
    int64_t images = 0;
    uint32_t bad = 0;
    for (int64_t place = 0; place < count; place++) {
        // NOLINTNEXTLINE(clang-analyzer-core.*): the systems cover every place
        images += found->count[place];
        bad += found->count[place] == 0;
    }
    for (int64_t place = 0; bad != 0 && place < count; place++) {
        if (found->count[place] == 0) {
            lwi_note_bad_position(job, first + place, width);
        }
    }
    return bad == 0 ? images : 0;
}

LWI_INLINE void draft_particles(binning *work, int64_t task, int width) {
    const lwi_particle_job *job = work->job;
    const int64_t first = task * work->per_task;
    const int64_t count = lwi_min(work->per_task, job->particles.count - first);
    const lwi_lattice *lattice = &job->lattices[lwi_system_of(&job->particles, first)];
    _Alignas(LWI_CACHE_LINE) found_images found;
    const bool wanted = !__atomic_load_n(&work->misfit, __ATOMIC_RELAXED);
    const int64_t images = wanted ? count_images(job, lattice, first, count, &found, width) : 0;
    drafter own;
    own.job = job;
    own.target = work->drafted;
    own.fields = 0;
    own.first = lwi_chain_receive(&work->chain, task).i64;
    lwi_chain_pass(&work->chain, task, (lwi_value){.i64 = own.first + images});
    if (images == 0 || own.first + images > job->room) {
        return;
    }
    for (int64_t begin = 0; begin < count; begin = system_end(lattice++, first, count)) {
        if (own.target.spots == NULL && lattice->first == first + begin) {
            job->bucket_starts[(first + begin) * job->buckets_per_particle] = (uint32_t)own.first;
        }
        own.lattice = lattice;
        draft_images(&own, &found, first, begin, system_end(lattice, first, count), width);
    }
    if (!fields_fit(job->shift_bits, own.fields)) {
        __atomic_store_n(&work->misfit, true, __ATOMIC_RELAXED);
    }
}

static void draft_task(void *shared, int64_t task, int worker) {
    (void)worker;
    binning *work = shared;
    if (is_wide(work->job)) {
        draft_particles(work, task, LWI_WIDE);
    } else {
        draft_particles(work, task, LWI_NARROW);
    }
}

static uint32_t count_below(const uint32_t *buckets, int64_t count, uint32_t limit) {
    uint32_t below = 0;
    for (int64_t i = 0; i < count; i++) {
        below += buckets[i] < limit;
    }
    return below;
}

/* Lists the places of the buckets from `low` to below `high`, and returns their number. */
static uint32_t pick_drafts(const uint32_t *buckets, int64_t count, uint32_t low, uint32_t high,
                            uint32_t *picked) {
    lwi_u32s numbers = (lwi_u32s)lwi_lane_numbers(4);
    uint32_t taken = 0;
    int64_t draft = 0;
    for (; draft + LANES <= count; draft += LANES, numbers += LANES) {
        const lwi_u32s offsets = (lwi_u32s)lwi_load(buckets + draft) - low;
        const uint64_t bits = lwi_mask_bits((lwi_vector)(offsets < high - low), 4);
        lwi_store_kept(picked + taken, (lwi_vector)numbers, bits, 4);
        taken += (uint32_t)__builtin_popcountll(bits);
    }
    for (; draft < count; draft++) {
        picked[taken] = (uint32_t)draft;
        taken += buckets[draft] - low < high - low;
    }
    return taken;
}

LWI_INLINE void fill_slots(const binning *work, int64_t begin, int64_t end, int width) {
    const uint32_t *members = work->members;
    const drafts drafted = work->drafted;
    lwi_field *spots = work->job->spots;
    lwi_field *tags = work->job->shift_bits == 0 ? work->job->tags : NULL;
    const int64_t pitch = work->job->pitch;
    for (int64_t slot = begin; slot < end; slot++) {
        const uint32_t later = members[lwi_min(slot + tuning.drafts_ahead, end - 1)];
        __builtin_prefetch(lwi_record(drafted.spots, later, width));
        const lwi_field *spot = lwi_record(drafted.spots, members[slot], width);
        for (int plane = 0; plane <= width; plane++) {
            spots[plane * pitch + slot] = spot[plane];
        }
    }
    for (int64_t slot = begin; tags != NULL && slot < end; slot++) {
        memcpy(lwi_record(tags, slot, width), lwi_record(drafted.tags, members[slot], width),
               (size_t)lwi_record_words(width) * sizeof *tags);
    }
}

static void sort_task(void *shared, int64_t range, int worker) {
    (void)worker;
    const binning *work = shared;
    const lwi_particle_job *job = work->job;
    const uint32_t *buckets = work->drafted.buckets;
    uint32_t *starts = job->bucket_starts;
    const uint32_t low = (uint32_t)(lwi_bucket_count(job) * range / work->ranges);
    const uint32_t high = (uint32_t)(lwi_bucket_count(job) * (range + 1) / work->ranges);
    const uint32_t first = count_below(buckets, job->census.images, low);
    uint32_t *picked = work->picked + first + range * LANES;
    const uint32_t count = pick_drafts(buckets, job->census.images, low, high, picked);
    memset(starts + low, 0, (high - low) * sizeof *starts);
    for (int64_t i = 0; i < count; i++) {
        starts[buckets[picked[i]]]++;
    }
    uint32_t end = first;
    for (int64_t bucket = low; bucket < high; bucket++) {
        starts[bucket] = end += starts[bucket];
    }
    for (int64_t i = (int64_t)count - 1; i >= 0; i--) {
        work->members[--starts[buckets[picked[i]]]] = picked[i];
    }
    if (is_wide(job)) {
        fill_slots(work, first, end, LWI_WIDE);
    } else {
        fill_slots(work, first, end, LWI_NARROW);
    }
}

static lw_status sort_drafts(lw_context *context, binning *work) {
    lwi_particle_job *job = work->job;
    const int64_t images = job->census.images;
    work->ranges =
        lwi_min(tuning.most_ranges, lwi_workers(context, images, tuning.images_per_thread));
    const lwi_array_part parts[] = {
        LWI_PART(work->picked, images + work->ranges * LANES),
        LWI_PART(work->members, images),
    };
    LWI_TRY(lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts)));
    return lwi_parallel(context, (int)work->ranges, work->ranges, sort_task, work);
}

/* Three bits are the fewest that hold a turn either way. */
static int choose_shift_bits(const lw_particles *particles) {
    enum { LEAST_BITS = 3, KEY_BITS = 31 };
    const int particle_bits = 64 - __builtin_clzll((uint64_t)particles->count | 1);
    const int bits = (KEY_BITS - 1 - particle_bits) / LWI_NARROW;
    return particles->dimensions == LWI_NARROW && bits >= LEAST_BITS ? bits : 0;
}

static lw_status plan_drafts(lw_context *context, binning *work) {
    const lwi_particle_job *job = work->job;
    bool all_small = true;
    double expected = 0; /* images */
    for (int64_t system = 0; system < job->particles.systems; system++) {
        const lwi_lattice *lattice = &job->lattices[system];
        double images = lattice->count;
        for (int row = 0; row < job->particles.dimensions; row++) {
            images *= 2 * lattice->halo[row];
        }
        all_small &= !lattice->binned;
        expected += images;
    }
    const int64_t drafted = expected < (double)job->room ? (int64_t)expected : job->room;
    work->workers = lwi_workers(context, drafted, tuning.images_per_thread);
    work->per_task =
        lwi_min(MOST_DRAFTED, job->particles.count / (work->workers * tuning.tasks_per_thread) + 1);
    const int64_t words = job->room * lwi_record_words(lwi_width_of(job));
    const lwi_array_part parts[] = {LWI_PART(work->drafted.spots, words),
                                    LWI_PART(work->drafted.tags, words),
                                    LWI_PART(work->drafted.buckets, job->room)};
    work->drafted.tags = job->tags;
    return all_small ? LW_OK : lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts));
}

static lw_status draft_all(lw_context *context, binning *work, int shift_bits) {
    lwi_particle_job *job = work->job;
    const int64_t tasks = lwi_divide_up(job->particles.count, work->per_task);
    job->shift_bits = shift_bits;
    work->misfit = false;
    lwi_chain_start(&work->chain, (lwi_value){.i64 = 0});
    LWI_TRY(lwi_parallel(context, work->workers, tasks, draft_task, work));
    job->census.images = lwi_chain_receive(&work->chain, tasks).i64;
    return LW_OK;
}

lw_status LWI_CPU(lwi_bin_images)(lw_context *context, const void *untyped) {
    lwi_particle_job *job = (lwi_particle_job *)untyped;
    if (!is_wide(job) && lwi_width_of(job) == LWI_WIDE) {
        return lwi_bin_images_baseline(context, job);
    }
    const int64_t systems = job->particles.systems;
    job->flaw = &job->census.flaw;
    LWI_TRY(lwi_parallel(context, lwi_workers(context, systems, tuning.systems_per_thread),
                         lwi_divide_up(systems, tuning.systems_per_task), prepare_task, job));
    if (job->census.flaw != 0) {
        return LW_OK;
    }
    binning work = {.job = job};
    LWI_TRY(plan_drafts(context, &work));
    LWI_TRY(draft_all(context, &work, choose_shift_bits(&job->particles)));
    LWI_TRY(work.misfit ? draft_all(context, &work, 0) : LW_OK);
    job->bucket_starts[lwi_bucket_count(job) - 1] = (uint32_t)job->census.images;
    return lwi_is_binned(&job->census, job->room) && work.drafted.spots != NULL
               ? sort_drafts(context, &work)
               : LW_OK;
}
