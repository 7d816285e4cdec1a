/* Making images and sorting them into buckets, on the CPU.
 *
 * Tasks draft the images of consecutive particles, and pass on where the next drafts start. Then
 * each thread picks the drafts of its own range of buckets, and sorts them by counting. Reading
 * every draft's bucket costs it less than sharing counters with the others would. If
 * every system is small, the drafts are in order already and go straight to their slots. */
#include "cpu/chain.h"
#include "cpu/simd.h"
#include "particles/images.h"

enum { LANES = LWI_VECTOR_BYTES / sizeof(uint32_t), MOST_PER_TASK = 256 };

static const struct {
    int64_t systems_per_task;
    int64_t systems_per_thread;
    int64_t tasks_per_thread;
    int64_t images_per_thread;
    int64_t most_ranges;
    int64_t drafts_ahead;
} tuning = {64, 256, 4, 4096, 32, 32};

typedef struct binning {
    lwi_chain chain;
    lwi_particle_job *job;
    uint64_t flaw;
    bool all_small;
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

/* Returns the slot after them. */
LWI_INLINE int64_t fill_in_order(lwi_particle_job *job, int64_t particle, const lwi_images *images,
                                 int64_t slot, int width) {
    enum { DRAFTS_AT_ONCE = 32 };
    _Alignas(LWI_CELL_BYTES) lwi_field drafts[DRAFTS_AT_ONCE * 2 * (2 + LWI_WIDE)];
    job->drafts = drafts;
    job->bucket_starts[particle * job->buckets_per_particle] = (uint32_t)slot;
    for (uint32_t done = 0; done < images->count; done += DRAFTS_AT_ONCE) {
        const int64_t count = lwi_min(DRAFTS_AT_ONCE, images->count - done);
        for (uint32_t i = 0; i < count; i++) {
            (void)lwi_draft_image(job, particle, images, done + i, i, width);
        }
        for (int64_t i = 0; i < count; i++) {
            (void)lwi_fill_slot(job, slot++, i, width);
        }
    }
    job->drafts = NULL;
    return slot;
}

LWI_INLINE void draft_images(binning *work, int64_t task, int width) {
    lwi_particle_job job = *work->job; /* a copy, which no store can alias */
    const int64_t first = task * work->per_task;
    const int64_t count = lwi_min(work->per_task, job.particles.count - first);
    lwi_images found[MOST_PER_TASK];
    int64_t images = 0;
    for (int64_t i = 0; i < count; i++) {
        lwi_find_images(&job, first + i, &found[i], width);
        images += found[i].count;
    }
    int64_t draft = lwi_chain_receive(&work->chain, task).i64;
    lwi_chain_pass(&work->chain, task, (lwi_value){.i64 = draft + images});
    if (draft + images > job.room) {
        return;
    }
    for (int64_t i = 0; work->all_small && i < count; i++) {
        draft = fill_in_order(&job, first + i, &found[i], draft, width);
    }
    for (int64_t i = 0; !work->all_small && i < count; i++) {
        for (uint32_t number = 0; number < found[i].count; number++, draft++) {
            job.draft_buckets[draft] =
                lwi_draft_image(&job, first + i, &found[i], number, draft, width);
        }
    }
}

static void draft_task(void *shared, int64_t task, int worker) {
    (void)worker;
    binning *work = shared;
    if (is_wide(work->job)) {
        draft_images(work, task, LWI_WIDE);
    } else {
        draft_images(work, task, LWI_NARROW);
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
    lwi_u32s drafts;
    for (int lane = 0; lane < LANES; lane++) {
        drafts[lane] = (uint32_t)lane;
    }
    uint32_t taken = 0;
    int64_t draft = 0;
    for (; draft + LANES <= count; draft += LANES, drafts += LANES) {
        const lwi_u32s offsets = (lwi_u32s)lwi_load(buckets + draft) - low;
        const uint64_t bits = lwi_mask_bits((lwi_vector)(offsets < high - low), 4);
        lwi_store_kept(picked + taken, (lwi_vector)drafts, bits, 4);
        taken += (uint32_t)__builtin_popcountll(bits);
    }
    for (; draft < count; draft++) {
        picked[taken] = (uint32_t)draft;
        taken += buckets[draft] - low < high - low;
    }
    return taken;
}

LWI_INLINE void fill_slots(const binning *work, int64_t begin, int64_t end, int width) {
    const lwi_particle_job job = *work->job; /* a copy, which no store can alias */
    const uint32_t *members = work->members;
    for (int64_t slot = begin; slot < end; slot++) {
        __builtin_prefetch(lwi_record(
            job.drafts, 2 * (int64_t)members[lwi_min(slot + tuning.drafts_ahead, end - 1)], width));
        (void)lwi_fill_slot(&job, slot, members[slot], width);
    }
}

static void sort_task(void *shared, int64_t range, int worker) {
    (void)worker;
    const binning *work = shared;
    const lwi_particle_job *job = work->job;
    const uint32_t *buckets = job->draft_buckets;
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

lw_status LWI_CPU(lwi_bin_images)(lw_context *context, const void *untyped) {
    lwi_particle_job *job = (lwi_particle_job *)untyped;
    if (!is_wide(job) && lwi_width_of(job) == LWI_WIDE) {
        return lwi_bin_images_baseline(context, job);
    }
    const int64_t count = job->particles.count;
    const int64_t systems = job->particles.systems;
    binning work = {.job = job, .all_small = true};
    job->flaw = &work.flaw;
    LWI_TRY(lwi_parallel(context, lwi_workers(context, systems, tuning.systems_per_thread),
                         lwi_divide_up(systems, tuning.systems_per_task), prepare_task, job));

    /* The images are known on a second attempt. */
    const int workers =
        lwi_workers(context, lwi_max(count, job->census.images), tuning.images_per_thread);
    for (int64_t system = 0; work.flaw == 0 && system < systems; system++) {
        work.all_small &= !job->lattices[system].binned;
    }
    work.per_task = lwi_min(MOST_PER_TASK, count / (workers * tuning.tasks_per_thread) + 1);
    const int64_t tasks = lwi_divide_up(count, work.per_task);
    lwi_chain_start(&work.chain, (lwi_value){.i64 = 0});
    LWI_TRY(lwi_parallel(context, workers, tasks, draft_task, &work));
    job->census.flaw = work.flaw;
    job->census.images = lwi_chain_receive(&work.chain, tasks).i64;
    job->bucket_starts[lwi_bucket_count(job) - 1] = (uint32_t)job->census.images;
    return lwi_is_binned(&job->census, job->room) && !work.all_small ? sort_drafts(context, &work)
                                                                     : LW_OK;
}
