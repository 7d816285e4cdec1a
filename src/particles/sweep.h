/* The CPU's search around a batch.
 *
 * The slots of its runs that are within reach of its box are copied to one list of candidates, as
 * points p from the box's middle and their squares. A group of members c then sweeps that list for
 * |p|^2 - 2 p.c < 1 - |c|^2.
 *
 * Loads can stall behind a store whose address waits for a comparison. So a loop that stores only
 * what it keeps either has its bits already, or does a group's work in each turn. */
#ifndef LWI_SWEEP_H
#define LWI_SWEEP_H

#include "cpu/simd_fused.h"
#include "particles/batch.h"

enum {
    GROUP = 4,
    MOST_CANDIDATES = 16384, /* a batch with more takes them in parts */
    MOST_PIECES = MOST_CANDIDATES / LANES,
    PIECES_AT_ONCE = 4
};

/* The planes of the list. If keys are packed, they are the words too. */
enum { KEY_PLANE, SLOT_PLANE, SQUARE_PLANE, AXIS_PLANES };

typedef struct sweep {
    const lwi_particle_job *job;
    const row_table *rows;
    lwi_field *planes;
    int64_t pitch;
    int64_t candidates;
    bool keeping; /* the words of hits, and not only counting them */
    batch batch;
    float middle[LWI_WIDE];
    float half[LWI_WIDE]; /* of the box */
    lwi_shell shell;
    int32_t bound; /* members pair with greater keys only */
    int run_count;
    int next_run;
    lwi_range runs[MOST_ROWS];
} sweep;

/* A member's hits and what a store overwrites after them fit in this many words. It is an odd
 * number of cache lines, so that the planes do not compete for the cache's sets. */
static int64_t list_pitch(const lwi_particle_job *job) {
    enum { LINE = LWI_CACHE_LINE / sizeof(lwi_field) };
    return lwi_round_up(lwi_min(job->census.images, MOST_CANDIDATES), 2 * LINE) + 3 * LINE;
}

static int64_t list_words(const lwi_particle_job *job) {
    return list_pitch(job) * (AXIS_PLANES + lwi_width_of(job));
}

LWI_INLINE void aim_sweep(sweep *own, int width) {
    const batch *members = &own->batch;
    float reach = 1;
    for (int axis = 0; axis < width; axis++) {
        const float middle = own->middle[axis] = (members->low[axis] + members->high[axis]) / 2;
        const float below = middle - members->low[axis];
        const float above = members->high[axis] - middle;
        own->half[axis] = below > above ? below : above;
        reach += own->half[axis];
    }
    /* The second term covers the rounding of the products. */
    own->shell = lwi_shell_of(members->margin + reach * reach * 0x1p-20F);
    own->bound = own->job->half ? members->keys[0] : -1;
    for (int member = 1; own->job->half && member < members->members; member++) {
        own->bound = members->keys[member] < own->bound ? members->keys[member] : own->bound;
    }
    own->run_count = find_runs(own->job, own->rows, members, own->runs, width);
    own->next_run = 0;
}

LWI_INLINE lwi_vector splat_real(float value) {
    return (lwi_vector)(value - (lwi_f32s){0});
}

/* Runs cut into vectors of slots, because a loop for each run would end unpredictably. */
typedef struct pieces {
    int64_t count;
    uint32_t starts[MOST_PIECES];
    uint32_t wanted[MOST_PIECES]; /* first the slots to the run's end, and then a bit for each */
} pieces;

/* Takes as many as fit off the runs. */
LWI_INLINE void cut_runs(sweep *own, pieces *__restrict cut) {
    typedef uint32_t several __attribute__((vector_size(PIECES_AT_ONCE * sizeof(uint32_t))));
    const several steps = (several){0, 1, 2, 3} * LANES;
    int64_t count = 0;
    int run = own->next_run;
    while (run < own->run_count && count <= MOST_PIECES - PIECES_AT_ONCE) {
        const lwi_range slots = own->runs[run];
        const uint32_t left = slots.end - slots.begin;
        const several starts = slots.begin + steps;
        const several lefts = left - steps;
        memcpy(cut->starts + count, &starts, sizeof starts);
        memcpy(cut->wanted + count, &lefts, sizeof lefts);
        if (__builtin_expect(left <= PIECES_AT_ONCE * LANES, 1)) {
            count += (left + LANES - 1) / LANES;
            run++;
        } else {
            count += PIECES_AT_ONCE;
            own->runs[run].begin += PIECES_AT_ONCE * LANES;
        }
    }
    own->next_run = run;
    cut->count = count;
}

/* Finds the slots that are within reach of the box. */
LWI_INLINE void sift_pieces(const sweep *own, pieces *__restrict cut, int width) {
    const lwi_field *spots = own->job->spots;
    const int64_t pitch = own->job->pitch;
    const lwi_vector outer = splat_real(own->shell.outer);
    const lwi_vector bound = lwi_splat(own->bound, 4);
    for (int64_t piece = 0; piece < cut->count; piece++) {
        const lwi_field *keys = spots + cut->starts[piece];
        lwi_f32s square = {0};
        for (int axis = 0; axis < width; axis++) {
            const lwi_f32s along =
                (lwi_f32s)lwi_load(keys + (1 + axis) * pitch) - own->middle[axis];
            const lwi_f32s beyond = (lwi_f32s)((lwi_i32s)along & INT32_MAX) - own->half[axis];
            const lwi_f32s gap = (lwi_f32s)lwi_greater((lwi_vector)beyond, (lwi_vector){0}, LW_F32);
            square = lwi_add_f32_products(square, gap, gap);
        }
        cut->wanted[piece] = (uint32_t)(lwi_less_bits((lwi_vector)square, outer, LW_F32) &
                                        lwi_less_bits(bound, lwi_load(keys), LW_I32) &
                                        lwi_low_bits(lwi_min(cut->wanted[piece], LANES)));
    }
}

/* Returns the number of candidates. */
LWI_INLINE int64_t copy_pieces(const sweep *own, const pieces *cut, bool packed, int width) {
    const lwi_field *spots = own->job->spots;
    const int64_t spot_pitch = own->job->pitch;
    const int64_t pitch = own->pitch;
    lwi_f32s middle[LWI_WIDE];
    for (int axis = 0; axis < width; axis++) {
        middle[axis] = (lwi_f32s)splat_real(own->middle[axis]);
    }
    lwi_field *next = own->planes;
    for (int64_t piece = 0, count = cut->count; piece < count; piece++) {
        const uint32_t start = cut->starts[piece];
        const uint64_t bits = cut->wanted[piece];
        lwi_vector planes[1 + LWI_WIDE];
        for (int plane = 0; plane <= width; plane++) {
            planes[plane] = lwi_load(spots + plane * spot_pitch + start);
            /* The next batch usually goes on along the same rows. */
            lwi_prefetch(spots + plane * spot_pitch + start, 2 * LWI_CACHE_LINE);
        }
        lwi_store_kept(next + KEY_PLANE * pitch, planes[0], bits, 4);
        if (!packed) {
            const lwi_u32s slots = (lwi_u32s)lwi_lane_numbers(4) + start;
            lwi_store_kept(next + SLOT_PLANE * pitch, (lwi_vector)slots, bits, 4);
        }
        for (int axis = 0; axis < width; axis++) {
            const lwi_f32s along = (lwi_f32s)planes[1 + axis] - middle[axis];
            lwi_store_kept(next + (AXIS_PLANES + axis) * pitch, (lwi_vector)along, bits, 4);
        }
        next += __builtin_popcountll(bits);
    }
    return next - own->planes;
}

/* Lists the batch's next candidates, and says whether they are its last. */
LWI_INLINE bool list_candidates(sweep *own, int width) {
    pieces cut;
    cut_runs(own, &cut);
    sift_pieces(own, &cut, width);
    const int64_t count = width == LWI_NARROW && own->job->shift_bits != 0
                              ? copy_pieces(own, &cut, true, width)
                              : copy_pieces(own, &cut, false, width);
    lwi_field *planes = own->planes;
    const int64_t pitch = own->pitch;
    for (int axis = 0; axis < width; axis++) {
        lwi_store(planes + (AXIS_PLANES + axis) * pitch + count, (lwi_vector){0});
    }
    for (int64_t first = 0; first < count; first += LANES) {
        const lwi_i32s places = (lwi_i32s)lwi_lane_numbers(4) + (int32_t)first;
        lwi_f32s square = (lwi_f32s)lwi_where_less((lwi_vector)places, lwi_splat(count, 4), LW_I32,
                                                   (lwi_vector){0}, splat_real(INFINITY));
        for (int axis = 0; axis < width; axis++) {
            const lwi_f32s along =
                (lwi_f32s)lwi_load(planes + (AXIS_PLANES + axis) * pitch + first);
            square = lwi_add_f32_products(square, along, along);
        }
        lwi_store(planes + SQUARE_PLANE * pitch + first, (lwi_vector)square);
    }
    own->candidates = count;
    return own->next_run == own->run_count;
}

LWI_INLINE bool is_neighbor(const sweep *own, int32_t key, int64_t candidate, int width) {
    const lwi_particle_job *job = own->job;
    const int64_t particle = key >> particle_shift(job->shift_bits);
    const int32_t other = own->planes[KEY_PLANE * own->pitch + candidate].whole;
    int32_t shift[LWI_WIDE] = {0};
    if (job->shift_bits != 0) {
        (void)unpack_pair(job->shift_bits, (uint32_t)other + pair_offset(job->shift_bits, key),
                          shift);
    } else {
        const int64_t slot = own->planes[SLOT_PLANE * own->pitch + candidate].whole;
        lwi_images images;
        (void)recall_images(job, particle, &images, width);
        for (int axis = 0; axis < width; axis++) {
            shift[axis] = lwi_record(job->tags, slot, width)[1 + axis].whole - images.shift[axis];
        }
    }
    return lwi_is_within(job, own->batch.system, particle, other >> particle_shift(job->shift_bits),
                         shift, width);
}

/* A vector of candidates' squared distances from each member of a group, less the shell's outside.
 * They are negative for hits. */
typedef struct excesses {
    lwi_f32s of[GROUP];
} excesses;

/* Clears the excesses that are in doubt and beyond the cutoff. */
static __attribute__((noinline, cold)) void
settle_doubts(const sweep *own, int first_member, int members, int64_t first, excesses *found) {
    const lwi_vector doubtful = splat_real(own->shell.inner - own->shell.outer);
    for (int member = 0; member < members; member++) {
        lwi_f32s *excess = &found->of[member];
        for (uint64_t left = lwi_sign_bits((lwi_i32s)*excess) &
                             ~lwi_less_bits((lwi_vector)*excess, doubtful, LW_F32);
             left != 0; left &= left - 1) {
            const int lane = __builtin_ctzll(left);
            const int32_t key = own->batch.keys[first_member + member];
            const bool within = lwi_width_of(own->job) == LWI_NARROW
                                    ? is_neighbor(own, key, first + lane, LWI_NARROW)
                                    : is_neighbor(own, key, first + lane, LWI_WIDE);
            (*excess)[lane] = within ? -1 : 1;
        }
    }
}

typedef struct sphere {
    lwi_f32s factors[LWI_WIDE];
    lwi_f32s constant;
    lwi_u32s key;
} sphere;

/* A member beyond the batch's finds nothing. */
LWI_INLINE sphere sphere_of(const sweep *own, int member, int width) {
    const bool present = member < own->batch.members;
    sphere around;
    float constant = present ? -own->shell.outer : INFINITY;
    for (int axis = 0; axis < width; axis++) {
        const float center = own->batch.centers[present ? member : 0][axis] - own->middle[axis];
        around.factors[axis] = (lwi_f32s)splat_real(-2 * center);
        constant += center * center;
    }
    around.constant = (lwi_f32s)splat_real(constant);
    around.key = (lwi_u32s)lwi_splat(own->batch.keys[present ? member : 0], 4);
    return around;
}

/* Adds the words of some members' hits at `ends`, which it moves on. */
LWI_INLINE void sweep_shaped(const sweep *own, int first_member, int members, uint32_t **ends,
                             bool half, int width) {
    sphere spheres[GROUP];
    uint32_t *next[GROUP];
#pragma GCC unroll 4
    for (int member = 0; member < members; member++) {
        spheres[member] = sphere_of(own, first_member + member, width);
        next[member] = ends[member];
    }
    const lwi_vector sure = lwi_splat(lwi_doubtful_bits(own->shell) + 1, 4);
    const int64_t pitch = own->pitch;
    const bool keeping = own->keeping;
    const int64_t word_plane = own->job->shift_bits != 0 ? KEY_PLANE : SLOT_PLANE;
    const lwi_field *end = own->planes + own->candidates;
    for (const lwi_field *planes = own->planes; planes < end; planes += LANES) {
        const lwi_u32s keys = (lwi_u32s)lwi_load(planes + KEY_PLANE * pitch);
        const lwi_vector words = lwi_load(planes + word_plane * pitch);
        const lwi_f32s squares = (lwi_f32s)lwi_load(planes + SQUARE_PLANE * pitch);
        lwi_f32s excess[GROUP];
        lwi_vector closest = {0};
#pragma GCC unroll 4
        for (int member = 0; member < members; member++) {
            excess[member] = squares + spheres[member].constant;
            for (int axis = 0; axis < width; axis++) {
                excess[member] = lwi_add_f32_products(
                    excess[member], (lwi_f32s)lwi_load(planes + (AXIS_PLANES + axis) * pitch),
                    spheres[member].factors[axis]);
            }
            closest = member == 0 ? (lwi_vector)excess[0]
                                  : lwi_lesser(closest, (lwi_vector)excess[member], LW_I32);
        }
        if (__builtin_expect(lwi_less_bits(closest, sure, LW_I32) != 0, 0)) {
            excesses settled;
#pragma GCC unroll 4
            for (int member = 0; member < members; member++) {
                settled.of[member] = excess[member];
            }
            settle_doubts(own, first_member, members, planes - own->planes, &settled);
#pragma GCC unroll 4
            for (int member = 0; member < members; member++) {
                excess[member] = settled.of[member];
            }
        }
#pragma GCC unroll 4
        for (int member = 0; member < members; member++) {
            const lwi_u32s key = spheres[member].key;
            const lwi_u32s other = half ? key - keys : -(key ^ keys);
            const uint64_t hits = lwi_sign_bits((lwi_i32s)excess[member] & (lwi_i32s)other);
            if (keeping) {
                lwi_store_kept(next[member], words, hits, 4);
            }
            next[member] += __builtin_popcountll(hits);
        }
    }
#pragma GCC unroll 4
    for (int member = 0; member < members; member++) {
        ends[member] = next[member];
    }
}

LWI_INLINE void sweep_either_list(const sweep *own, int first, int members, uint32_t **ends,
                                  int width) {
    if (own->job->half) {
        sweep_shaped(own, first, members, ends, true, width);
    } else {
        sweep_shaped(own, first, members, ends, false, width);
    }
}

/* For up to a GROUP of members. There are always that many `ends`. */
static __attribute__((noinline)) void sweep_members(const sweep *own, int first, int members,
                                                    uint32_t **ends) {
    if (lwi_width_of(own->job) == LWI_WIDE) {
        for (int member = 0; member < members; member++) {
            sweep_either_list(own, first + member, 1, ends + member, LWI_WIDE);
        }
    } else if (members == 1) {
        sweep_either_list(own, first, 1, ends, LWI_NARROW);
    } else {
        sweep_either_list(own, first, GROUP, ends, LWI_NARROW);
    }
}

#endif
