/* The search on the CPU. It runs twice, to count and then to write, and stores nothing between.
 *
 * A particle compares its spot with a vector of slots at a time and collects the near ones without
 * a branch. Only if one of them was in doubt are they all put to the exact test. */
#include "cpu/pool.h"
#include "cpu/simd.h"
#include "particles/pairs.h"

enum {
    LANES = LWI_VECTOR_BYTES / sizeof(float),
    ROWS_AT_ONCE = 9,
    MOST_HITS = 1024 /* collected before they are dealt with */
};

static const struct {
    int64_t tasks_per_thread;
    int64_t most_per_task;     /* particles */
    int64_t images_per_thread; /* when counting */
    int64_t entries_per_thread;
} tuning = {8, 512, 2048, 32768};

typedef struct search_work {
    const lwi_particle_job *job;
    int64_t per_task;
    bool writing;
} search_work;

/* One particle's search. */
typedef struct sweep {
    int64_t particle;
    const lwi_probe *probe;
    int64_t entry; /* the next to write; when counting, the count */
    uint32_t hits[MOST_HITS + LANES];
} sweep;

static const uint32_t lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

static int64_t keep_pairs(const lwi_particle_job *job, sweep *own, int64_t count) {
    int64_t kept = 0;
    for (int64_t hit = 0; hit < count; hit++) {
        own->hits[kept] = own->hits[hit];
        kept += lwi_width_of(job) == LWI_NARROW
                    ? lwi_is_pair(job, own->particle, own->hits[hit], LWI_NARROW)
                    : lwi_is_pair(job, own->particle, own->hits[hit], LWI_WIDE);
    }
    return kept;
}

static void fill_indices(lw_type type, void *array, int64_t begin, int64_t end, int32_t index) {
    if (array == NULL) {
        return;
    }
    const int size = type == LW_I32 ? sizeof(int32_t) : sizeof(int64_t);
    const lwi_vector copies = size == 4 ? lwi_splat(index, 4) : lwi_splat(index, 8);
    char *next = (char *)array + begin * size;
    char *last = (char *)array + end * size - LWI_VECTOR_BYTES;
    if ((end - begin) * size < LWI_VECTOR_BYTES) {
        lwi_store_part(next, copies, (end - begin) * size);
        return;
    }
    for (; next < last; next += LWI_VECTOR_BYTES) {
        lwi_store(next, copies);
    }
    lwi_store(last, copies);
}

/* The usual request in one loop: j and three shifts, each moved as a packet. A packet's last word
 * spills into the next entry, so the last hit is left to the general loop. */
LWI_INLINE int64_t write_packets(const lwi_particle_job *job, const sweep *own, int64_t count,
                                 lw_type index_type) {
    typedef int32_t packet __attribute__((vector_size(16)));
    const lwi_probe *probe = own->probe;
    const packet home = {probe->axes[0].shift, probe->axes[1].shift, probe->axes[2].shift};
    const lwi_field *tags = job->tags;
    void *second = job->arrays.second;
    int32_t *shifts = job->arrays.shifts;
    const int64_t first = own->entry;
    for (int64_t hit = 0; hit < count - 1; hit++) {
        const lwi_field *tag = tags + (int64_t)own->hits[hit] * lwi_record_words(LWI_NARROW);
        lwi_write_index(index_type, second, first + hit, tag->whole);
        if (shifts != NULL) {
            packet shift;
            memcpy(&shift, tag, sizeof shift);
            shift = __builtin_shufflevector(shift, shift, 1, 2, 3, 0);
            shift = (packet)((__attribute__((vector_size(16))) uint32_t)shift -
                             (__attribute__((vector_size(16))) uint32_t)home);
            memcpy(shifts + (first + hit) * LWI_NARROW, &shift, sizeof shift);
        }
    }
    return lwi_max(0, count - 1);
}

LWI_INLINE void write_hits(const lwi_particle_job *job, const sweep *own, int64_t count,
                           int width) {
    const int dimensions = job->particles.dimensions;
    int64_t hit = 0;
    if (dimensions == LWI_NARROW && width == LWI_NARROW) {
        hit = job->index_type == LW_I32 ? write_packets(job, own, count, LW_I32)
                                        : write_packets(job, own, count, LW_I64);
    }
    int32_t shift[LWI_WIDE];
    for (; hit < count; hit++) {
        const int64_t entry = own->entry + hit;
        const int32_t other = lwi_read_tag(job, own->probe, own->hits[hit], shift, width);
        lwi_write_index(job->index_type, job->arrays.second, entry, other);
        for (int axis = 0; job->arrays.shifts != NULL && axis < width; axis++) {
            if (axis < dimensions) {
                job->arrays.shifts[entry * dimensions + axis] = shift[axis];
            }
        }
    }
    if (lwi_wants_geometry(job)) {
        const lwi_particle_job copy = *job; /* which no store can alias */
        const lwi_lattice *lattice = &job->lattices[own->probe->system];
        for (hit = 0; hit < count; hit++) {
            const int32_t other = lwi_read_tag(&copy, own->probe, own->hits[hit], shift, width);
            lwi_write_geometry(&copy, lattice->cell, own->entry + hit, own->particle, other, shift,
                               width);
        }
    }
}

static __attribute__((noinline)) void take_hits(const search_work *work, sweep *own, int64_t count,
                                                bool doubtful) {
    const lwi_particle_job *job = work->job;
    count = doubtful ? keep_pairs(job, own, count) : count;
    if (work->writing && lwi_width_of(job) == LWI_NARROW) {
        write_hits(job, own, count, LWI_NARROW);
    } else if (work->writing) {
        write_hits(job, own, count, LWI_WIDE);
    }
    own->entry += count;
}

/* A particle's constants, in every lane. */
typedef struct sphere {
    lwi_f32s center[LWI_WIDE];
    lwi_f32s inner;
    lwi_f32s outer;
    lwi_i32s home;
    lwi_i32s particle;
} sphere;

/* The mask of the slots that may be neighbours. Marks those that are not certain in `doubt`. */
LWI_INLINE lwi_i32s compare_slots(const sphere *around, const lwi_field *spots, int64_t pitch,
                                  lwi_i32s slots, int32_t end, lwi_i32s *doubt, bool half,
                                  int width) {
    lwi_f32s square = {0};
    for (int axis = 0; axis < width; axis++) {
        const lwi_f32s gap = (lwi_f32s)lwi_load(spots + (1 + axis) * pitch) - around->center[axis];
        square = axis == 0 ? gap * gap : square + gap * gap;
    }
    lwi_i32s near = (square < around->outer) & (slots < end) & (slots != around->home);
    lwi_i32s unsure = square >= around->inner;
    if (half) {
        const lwi_i32s others = (lwi_i32s)lwi_load(spots);
        near &= others >= around->particle;
        unsure |= others == around->particle;
    }
    *doubt |= near & unsure;
    return near;
}

LWI_INLINE void sweep_rows(const search_work *work, sweep *own, bool half, int width) {
    const lwi_particle_job *job = work->job;
    const lwi_probe *probe = own->probe;
    const lwi_shell shell = lwi_shell_of(probe, width);
    sphere around = {.inner = shell.inner - (lwi_f32s){0},
                     .outer = shell.outer - (lwi_f32s){0},
                     .home = (lwi_i32s)lwi_splat(probe->home, 4),
                     .particle = (lwi_i32s)lwi_splat(own->particle, 4)};
    for (int axis = 0; axis < width; axis++) {
        around.center[axis] = probe->axes[axis].spot - (lwi_f32s){0};
    }
    const lwi_field *spots = job->spots;
    const int64_t pitch = job->word_step;
    const int rows = probe->spread == 0 ? 1 : lwi_row_count(job->particles.dimensions);
    int64_t count = 0;
    lwi_i32s doubt = {0};
    for (int first = 0; first < (width == LWI_NARROW ? 1 : rows); first += ROWS_AT_ONCE) {
        lwi_slots runs[ROWS_AT_ONCE];
#pragma GCC unroll 9
        for (int row = 0; row < ROWS_AT_ONCE; row++) {
            runs[row] = lwi_slots_in_row(job, probe, first + row, width);
        }
        for (int row = 0; row < lwi_min(rows, ROWS_AT_ONCE); row++) {
            const int32_t end = (int32_t)runs[row].end;
            lwi_i32s slots = (lwi_i32s)lwi_load(lane_numbers) + (int32_t)runs[row].begin;
            for (int64_t slot = runs[row].begin; slot < end; slot += LANES, slots += LANES) {
                const lwi_i32s near =
                    compare_slots(&around, spots + slot, pitch, slots, end, &doubt, half, width);
                const uint64_t bits = lwi_mask_bits((lwi_vector)near, 4);
                lwi_store_kept(own->hits + count, (lwi_vector)slots, bits, 4);
                count += __builtin_popcountll(bits);
                if (__builtin_expect(count >= MOST_HITS, 0)) {
                    take_hits(work, own, count, lwi_mask_bits((lwi_vector)doubt, 4) != 0);
                    count = 0;
                    doubt = (lwi_i32s){0};
                }
            }
        }
    }
    take_hits(work, own, count, lwi_mask_bits((lwi_vector)doubt, 4) != 0);
}

static void clear_entries(void *array, size_t entry_bytes, int64_t begin, int64_t end) {
    if (array != NULL) {
        memset((char *)array + (size_t)begin * entry_bytes, 0, (size_t)(end - begin) * entry_bytes);
    }
}

static void finish_row(const lwi_particle_job *job, const sweep *own, int64_t begin) {
    const lw_neighbor_arrays *arrays = &job->arrays;
    const int64_t end = lwi_first_entry(job, own->particle + 1);
    fill_indices(job->index_type, arrays->first, begin, end, (int32_t)own->particle);
    if (own->entry < end) {
        const size_t axes = (size_t)job->particles.dimensions;
        const size_t real = lw_type_size(job->particles.type);
        fill_indices(job->index_type, arrays->second, own->entry, end, -1);
        clear_entries(arrays->shifts, axes * sizeof(int32_t), own->entry, end);
        clear_entries(arrays->distances, real, own->entry, end);
        clear_entries(arrays->vectors, axes * real, own->entry, end);
    }
}

static void search_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const search_work *work = shared;
    const lwi_particle_job *job = work->job;
    const int width = lwi_width_of(job);
    const int64_t end = lwi_min(job->particles.count, (task + 1) * work->per_task);
    int64_t most = 0;
    sweep own;
    for (own.particle = task * work->per_task; own.particle < end; own.particle++) {
        const int64_t begin = work->writing ? lwi_first_entry(job, own.particle) : 0;
        own.probe = lwi_probe_of(job, own.particle, width);
        own.entry = begin;
        if (width == LWI_WIDE) {
            sweep_rows(work, &own, job->half, LWI_WIDE);
        } else if (job->half) {
            sweep_rows(work, &own, true, LWI_NARROW);
        } else {
            sweep_rows(work, &own, false, LWI_NARROW);
        }
        if (work->writing) {
            finish_row(job, &own, begin);
        } else {
            job->pair_starts[own.particle] = own.entry;
            most = lwi_max(most, own.entry);
        }
    }
    if (!work->writing) {
        lwi_raise((uint64_t *)&job->pair_starts[job->particles.count + 1], (uint64_t)most);
    }
}

static lw_status search(lw_context *context, const lwi_particle_job *job, bool writing) {
    const int64_t count = job->particles.count;
    const int workers = (int)lwi_max(lwi_workers(context, job->images, tuning.images_per_thread),
                                     lwi_workers(context, job->entries, tuning.entries_per_thread));
    const int64_t share = lwi_divide_up(count, workers * tuning.tasks_per_thread);
    search_work work = {job, lwi_max(1, lwi_min(share, tuning.most_per_task)), writing};
    return lwi_parallel(context, workers, lwi_divide_up(count, work.per_task), search_task, &work);
}

lw_status LWI_CPU(lwi_count_pairs)(lw_context *context, const void *job) {
    return search(context, job, false);
}

lw_status LWI_CPU(lwi_write_pairs)(lw_context *context, const void *job) {
    return search(context, job, true);
}
