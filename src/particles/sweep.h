/* The CPU's search around a few particles.
 *
 * A batch of particles find their buckets at once, a particle to a lane. Four of them that lie
 * close together in one row are then searched as a group, which shares its loads; others go alone.
 * A group's runs of slots are cut into one list of pieces, because a loop for each run would end
 * unpredictably. Each member gets a bit for every slot of the list. */
#ifndef LWI_SWEEP_H
#define LWI_SWEEP_H

#include "cpu/simd_fused.h"
#include "particles/writer.h"

#if LWI_VECTOR_BYTES == 64
typedef uint16_t piece_bits;
#else
typedef uint8_t piece_bits;
#endif

enum {
    LANES = LWI_VECTOR_BYTES / sizeof(float),
    BATCH = 16,
    GROUP = 4,
    GROUP_BUCKETS = 6, /* that members may be apart: see lwi_row_multiplier */
    MOST_ROWS = 243,
    PIECE = 8 * sizeof(piece_bits), /* slots, which are one vector or two */
    WORD_PIECES = 64 / PIECE,
    MOST_PIECES = 16384 / PIECE,  /* listed before they are compared */
    PIECES_WRITTEN = 1024 / PIECE /* at once */
};

typedef struct batch {
    const int32_t *particles;
    int rows;
    uint32_t spreads[BATCH];
    uint32_t hashes[BATCH];
    uint32_t buckets[BATCH];
    uint32_t first_buckets[MOST_ROWS][BATCH]; /* UINT32_MAX if there are none */
    uint32_t end_buckets[MOST_ROWS][BATCH];   /* and then 0 */
} batch;

typedef struct sweep {
    const lwi_particle_job *job;
    writer *out; /* NULL when counting */
    const int32_t *particles;
    int members;
    int64_t pairs[GROUP];
    bool whole; /* the list holds all their hits */
    int64_t pieces;
    int32_t starts[MOST_PIECES];
    piece_bits wanted[MOST_PIECES + WORD_PIECES]; /* the slots that are in the runs */
    piece_bits hits[GROUP][MOST_PIECES + WORD_PIECES];
} sweep;

static const int32_t lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

LWI_INLINE void find_buckets(const lwi_particle_job *job, int64_t count, batch *found, int width) {
    float withins[LWI_WIDE][BATCH];
    bool binned = false;
    for (int lane = 0; lane < BATCH; lane++) {
        const lwi_place *place =
            &lwi_probe_of(job, found->particles[lane < count ? lane : 0], width)->place;
        binned |= place->spread != 0;
        found->spreads[lane] = place->spread;
        found->hashes[lane] = place->hash;
        found->buckets[lane] = place->bucket;
        for (int axis = 0; axis < width; axis++) {
            withins[axis][lane] = place->within[axis];
        }
    }
    const int rows = found->rows = binned ? lwi_row_count(job->particles.dimensions) : 1;
    for (int number = 0; number < rows; number++) {
        const lwi_row row = lwi_row_numbered(number, width);
#pragma GCC unroll 1
        for (int lane = 0; lane < BATCH; lane++) {
            lwi_place place = {
                found->spreads[lane], found->hashes[lane], found->buckets[lane], {0}};
            for (int axis = 0; axis < width; axis++) {
                place.within[axis] = withins[axis][lane];
            }
            const lwi_range buckets = lwi_buckets_in_row(&place, &row, width);
            const uint32_t none = 0U - (buckets.begin == buckets.end);
            found->first_buckets[number][lane] = buckets.begin | none;
            found->end_buckets[number][lane] = buckets.end & ~none;
        }
    }
}

/* Takes the first BATCH of some particles. */
static void open_batch(const lwi_particle_job *job, const int32_t *particles, int64_t count,
                       batch *found) {
    found->particles = particles;
    if (lwi_width_of(job) == LWI_NARROW) {
        find_buckets(job, count, found, LWI_NARROW);
    } else {
        find_buckets(job, count, found, LWI_WIDE);
    }
}

/* For GROUP lanes, whose particles are in the order of their slots. */
static bool is_group(const batch *found, int64_t first) {
    bool close = true;
    for (int64_t lane = first + 1; lane < first + GROUP; lane++) {
        close &= (found->spreads[lane] == found->spreads[first]) &
                 (found->hashes[lane] == found->hashes[first]) &
                 (found->buckets[lane] - found->buckets[first] <= GROUP_BUCKETS);
    }
    return close;
}

static void write_pieces(writer *out, int64_t particle, const int32_t *starts,
                         const piece_bits *hits, int64_t pieces) {
    uint32_t slots[PIECES_WRITTEN * PIECE];
    for (int64_t piece = 0; piece < pieces;) {
        uint32_t *next = slots;
        for (const int64_t end = lwi_min(pieces, piece + PIECES_WRITTEN); piece < end; piece++) {
            for (int lane = 0; lane < PIECE; lane += LANES) {
                const uint64_t bits = hits[piece] >> lane & lwi_low_bits(LANES);
                const lwi_i32s numbers = (lwi_i32s)lwi_load(lane_numbers + lane) + starts[piece];
                lwi_store_kept(next, (lwi_vector)numbers, bits, 4);
                next += __builtin_popcountll(bits);
            }
        }
        write_entries(out, particle, slots, next - slots);
    }
}

/* Drops a member's hits that are beyond the cutoff. */
static void settle_doubts(sweep *own, int member, const float *center) {
    const lwi_particle_job *job = own->job;
    const int64_t particle = own->particles[member];
    for (int64_t piece = 0; piece < own->pieces; piece++) {
        piece_bits *hits = &own->hits[member][piece];
        for (unsigned left = *hits & own->wanted[piece]; left != 0; left &= left - 1) {
            const int bit = __builtin_ctz(left);
            const uint32_t slot = (uint32_t)(own->starts[piece] + bit);
            const bool within = lwi_width_of(job) == LWI_NARROW
                                    ? lwi_settle(job, particle, center, slot, LWI_NARROW)
                                    : lwi_settle(job, particle, center, slot, LWI_WIDE);
            *hits ^= !within << bit;
        }
    }
}

/* Drops the hits that are outside the runs or at home, and counts the rest. */
LWI_INLINE void count_hits(sweep *own, int member, uint32_t home) {
    piece_bits *hits = own->hits[member];
    int64_t pairs = 0;
    for (int64_t piece = 0; piece < own->pieces; piece += WORD_PIECES) {
        uint64_t word = 0;
        uint64_t wanted = 0;
        memcpy(&word, hits + piece, sizeof word);
        memcpy(&wanted, own->wanted + piece, sizeof wanted);
        word &= wanted;
        memcpy(hits + piece, &word, sizeof word);
        pairs += __builtin_popcountll(word);
    }
    /* The home's row comes first. */
    const uint32_t offset = home - (uint32_t)own->starts[0];
    if (offset / PIECE < own->pieces && own->starts[offset / PIECE] + offset % PIECE == home) {
        pairs -= hits[offset / PIECE] >> offset % PIECE & 1;
        hits[offset / PIECE] &= ~(1U << offset % PIECE);
    }
    own->pairs[member] += pairs;
}

typedef struct sphere {
    float center[LWI_WIDE];
    lwi_shell shell;
    uint32_t home;
    uint32_t bound; /* of keys */
} sphere;

/* Returns a bit for each lane of a vector of spots that is near. `closest` is to the shell's
 * outside. */
LWI_INLINE uint64_t compare_vector(const sphere *around, const lwi_vector *spot,
                                   lwi_vector *closest, bool half, int width) {
    lwi_f32s excess = -around->shell.outer - (lwi_f32s){0};
    for (int axis = 0; axis < width; axis++) {
        const lwi_f32s gap = (lwi_f32s)spot[1 + axis] - around->center[axis];
        excess = lwi_add_f32_products(excess, gap, gap);
    }
    *closest = lwi_lesser(*closest, (lwi_vector)excess, LW_I32);
    const lwi_u32s later = half ? around->bound - (lwi_u32s)spot[0] : ~(lwi_u32s){0};
    return lwi_sign_bits((lwi_i32s)excess & (lwi_i32s)later);
}

LWI_INLINE void compare_pieces(sweep *own, int members, bool half, int width) {
    const lwi_particle_job *job = own->job;
    sphere spheres[GROUP] = {0};
    for (int member = 0; member < members; member++) {
        sphere *around = &spheres[member];
        around->home = lwi_probe_of(job, own->particles[member], width)->home;
        around->bound = lwi_key_bound(job, own->particles[member]);
        for (int axis = 0; axis < width; axis++) {
            around->center[axis] = lwi_spot_along(job, around->home, axis);
        }
        around->shell = lwi_shell_of(around->center, width);
    }
    const lwi_field *spots = job->spots;
    const int64_t pitch = job->pitch;
    const int64_t pieces = own->pieces;
    lwi_vector closest[GROUP] = {0};
    for (int64_t piece = 0; piece < pieces; piece++) {
        uint64_t hits[GROUP] = {0};
        for (int lane = 0; lane < PIECE; lane += LANES) {
            lwi_vector spot[1 + LWI_WIDE];
            for (int plane = 0; plane <= width; plane++) {
                spot[plane] = lwi_load(spots + plane * pitch + own->starts[piece] + lane);
            }
#pragma GCC unroll 4
            for (int member = 0; member < members; member++) {
                hits[member] |=
                    compare_vector(&spheres[member], spot, &closest[member], half, width) << lane;
            }
        }
        for (int member = 0; member < members; member++) {
            own->hits[member][piece] = (piece_bits)hits[member];
        }
    }
#pragma GCC unroll 4
    for (int member = 0; member < members; member++) {
        const sphere around = spheres[member];
        if (lwi_sign_bits((lwi_i32s)closest[member] <= lwi_doubtful_bits(around.shell)) != 0) {
            settle_doubts(own, member, around.center);
        }
        count_hits(own, member, around.home);
    }
}

/* Finds the hits among the first `pieces` of the list, and writes them if there is a writer. */
static __attribute__((noinline)) void compare_list(sweep *own, int64_t pieces) {
    const bool half = own->job->half;
    own->pieces = pieces;
    memset(own->wanted + pieces, 0, sizeof(uint64_t));
    if (lwi_width_of(own->job) == LWI_WIDE) {
        compare_pieces(own, 1, true, LWI_WIDE);
    } else if (own->members == 1) {
        compare_pieces(own, 1, true, LWI_NARROW);
    } else if (half) {
        compare_pieces(own, GROUP, true, LWI_NARROW);
    } else {
        compare_pieces(own, GROUP, false, LWI_NARROW);
    }
    if (own->out != NULL) {
        write_pieces(own->out, own->particles[0], own->starts, own->hits[0], pieces);
    }
}

/* Adds a run to a list of `pieces`, and returns its new length. */
LWI_INLINE int64_t list_run(sweep *own, lwi_range run, int64_t pieces) {
    typedef int32_t word_starts __attribute__((vector_size(WORD_PIECES * sizeof(int32_t))));
    enum { SLOTS = WORD_PIECES * PIECE };
    word_starts steps;
    memcpy(&steps, lane_numbers, sizeof steps);
    for (uint32_t slot = run.begin;; slot += SLOTS) {
        if (__builtin_expect(pieces > MOST_PIECES - WORD_PIECES, 0)) {
            compare_list(own, pieces);
            own->whole = false;
            pieces = 0;
        }
        const word_starts starts = steps * PIECE + (int32_t)slot;
        const uint32_t left = run.end - slot;
        const uint64_t wanted = lwi_low_bits(left);
        memcpy(own->starts + pieces, &starts, sizeof starts);
        memcpy(own->wanted + pieces, &wanted, sizeof wanted);
        if (__builtin_expect(left <= SLOTS, 1)) {
            return pieces + (left + PIECE - 1) / PIECE;
        }
        pieces += WORD_PIECES;
    }
}

/* Searches around one particle of a batch, or a narrow GROUP of them. */
LWI_INLINE void search_lanes(sweep *own, const batch *found, int64_t first, int members) {
    own->particles = found->particles + first;
    own->members = members;
    own->whole = true;
    memset(own->pairs, 0, sizeof own->pairs);
    int64_t pieces = 0;
    for (int row = 0; row < found->rows; row++) {
        int64_t begin = UINT32_MAX;
        int64_t end = 0;
        for (int64_t lane = first; lane < first + members; lane++) {
            begin = lwi_min(begin, found->first_buckets[row][lane]);
            end = lwi_max(end, found->end_buckets[row][lane]);
        }
        const lwi_range buckets = {(uint32_t)lwi_min(begin, end), (uint32_t)end};
        pieces = list_run(own, lwi_slots_of(own->job, buckets), pieces);
    }
    compare_list(own, pieces);
}

#endif
