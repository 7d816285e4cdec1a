/* Particles that the CPU searches together, and the runs of slots that they look at.
 *
 * A batch is a leader and the homes soon after it that certainly lie in its row, or in a small
 * system that lie near it. Only the leader's place is worked out again in doubles. */
#ifndef LWI_BATCH_H
#define LWI_BATCH_H

#include "cpu/simd_order.h"
#include "particles/keys.h"

enum {
    MOST_MEMBERS = 16,
    CONSIDERED = 32, /* homes from the leader on */
    MOST_HOMES = 1024,
    ROWS_AT_ONCE = LANES > 4 ? 16 : 12,
    MOST_ROWS = 256 /* rounded up to those */
};

/* The buckets that members may be from the leader: see lwi_row_multiplier. */
enum { SHORT_SPAN = 6, LONG_SPAN = 32, LONG_SPAN_SIZES = 4 };

/* Homes in the order of their slots. Those in a batch already have the key INT32_MAX. */
typedef struct homes {
    int64_t count;
    lwi_field spots[1 + LWI_WIDE][MOST_HOMES + CONSIDERED];
} homes;

/* An lwi_row for each of the rows around a particle. */
typedef struct row_table {
    _Alignas(LWI_CACHE_LINE) uint32_t hash[MOST_ROWS];
    float side[LWI_WIDE][MOST_ROWS];
    float edge[LWI_WIDE][MOST_ROWS];
    int count;
} row_table;

typedef struct batch {
    int64_t system;
    lwi_place place; /* the leader's */
    int members;
    int32_t keys[MOST_MEMBERS];
    float centers[MOST_MEMBERS][LWI_WIDE];
    float low[LWI_WIDE]; /* the box around them */
    float high[LWI_WIDE];
    float margin;
} batch;

static void fill_row_table(const lwi_particle_job *job, row_table *table) {
    table->count = lwi_row_count(job->particles.dimensions);
    for (int number = 0; number < lwi_round_up(table->count, ROWS_AT_ONCE); number++) {
        const lwi_row row = lwi_row_numbered(number % table->count, LWI_WIDE);
        table->hash[number] = row.hash;
        for (int axis = 1; axis < LWI_WIDE; axis++) {
            table->side[axis][number] = row.side[axis];
            table->edge[axis][number] = row.edge[axis];
        }
    }
}

/* Lists the homes of searched particles among some slots. */
LWI_INLINE void list_homes(const lwi_particle_job *job, int64_t begin, int64_t end,
                           homes *__restrict found, int width) {
    const int above = particle_shift(job->shift_bits);
    int64_t count = 0;
    for (int64_t slot = begin; slot < end; slot += LANES) {
        const lwi_u32s keys = (lwi_u32s)lwi_load(job->spots + slot);
        const lwi_u32s listed = (keys >> above) - (uint32_t)job->first_listed;
        const lwi_i32s wanted = (listed < (uint32_t)job->searched) & ((keys & LWI_AT_HOME) != 0);
        const uint64_t bits = lwi_mask_bits((lwi_vector)wanted, 4) & lwi_low_bits(end - slot);
        for (int plane = 0; plane <= width; plane++) {
            lwi_store_kept(found->spots[plane] + count,
                           lwi_load(job->spots + plane * job->pitch + slot), bits, 4);
        }
        count += __builtin_popcountll(bits);
    }
    for (int plane = 0; plane <= width; plane++) {
        for (int lane = 0; lane < CONSIDERED; lane++) {
            found->spots[plane][count + lane].whole = plane == 0 ? INT32_MAX : 0;
        }
    }
    found->count = count;
}

/* Starts a batch with its leader. */
LWI_INLINE void open_batch(const lwi_particle_job *job, int64_t particle, batch *__restrict own,
                           int width) {
    lwi_images images;
    own->system = recall_images(job, particle, &images, width);
    const lwi_lattice *lattice = &job->lattices[own->system];
    double point[LWI_WIDE];
    lwi_find_point(lattice, job->scale, images.relative, images.shift, point, width);
    if (lattice->binned) {
        own->place = lwi_locate(lattice, (uint32_t)job->buckets_per_particle, point, width);
    }
    uint32_t fields = 0;
    own->members = 1;
    own->keys[0] = (int32_t)particle << particle_shift(job->shift_bits) | LWI_AT_HOME;
    if (job->shift_bits != 0) {
        own->keys[0] |= (int32_t)pack_shift(job->shift_bits, images.shift, &fields);
    }
    for (int axis = 0; axis < width; axis++) {
        own->low[axis] = own->high[axis] = own->centers[0][axis] = (float)point[axis];
    }
    own->margin = lwi_margin_at(own->centers[0], width);
}

/* Bit k says that the home k places after the leader may join it. */
LWI_INLINE uint64_t find_joiners(const lwi_particle_job *job, const homes *waiting, int64_t leader,
                                 const batch *own, int width) {
    const lwi_lattice *lattice = &job->lattices[own->system];
    const bool roomy =
        !lattice->binned ||
        lattice->count >= LONG_SPAN_SIZES * lwi_most_unbinned(job->particles.dimensions);
    const float span = (float)(roomy ? LONG_SPAN : SHORT_SPAN) / LWI_BUCKETS_PER_CUTOFF;
    const uint32_t end_key = (lattice->first + lattice->count) << particle_shift(job->shift_bits);
    const lwi_vector last_key = lwi_splat(lwi_min(end_key, INT32_MAX), 4);
    uint64_t joiners = 0;
    for (int lane = 0; lane < CONSIDERED; lane += LANES) {
        uint64_t bits =
            lwi_less_bits(lwi_load(waiting->spots[0] + leader + lane), last_key, LW_I32);
        for (int axis = 0; axis < width; axis++) {
            const bool across = lattice->binned && axis > 0;
            const lwi_f32s gap = (lwi_f32s)lwi_load(waiting->spots[1 + axis] + leader + lane) -
                                 own->centers[0][axis];
            const lwi_f32s off =
                gap * (float)LWI_SHRINK + (across ? own->place.within[axis] - 0.5F : 0);
            const float most = (across ? 0.5F : span) - own->margin;
            bits &= lwi_less_bits((lwi_vector)((lwi_i32s)off & INT32_MAX),
                                  (lwi_vector)(most - (lwi_f32s){0}), LW_F32);
        }
        joiners |= bits << lane;
    }
    return joiners;
}

/* Takes the batch of a home that is in none yet. */
LWI_INLINE void take_batch(const lwi_particle_job *job, homes *waiting, int64_t leader,
                           batch *__restrict own, int width) {
    open_batch(job, waiting->spots[0][leader].whole >> particle_shift(job->shift_bits), own, width);
    /* Far from the origin, the rows' slack would not cover a box of floats. */
    const uint64_t joiners =
        own->margin < 0x1p-7F ? find_joiners(job, waiting, leader, own, width) : 0;
    int members = 1;
    for (uint64_t left = joiners & ~(uint64_t)1; left != 0 && members < MOST_MEMBERS;
         left &= left - 1, members++) {
        const int64_t home = leader + __builtin_ctzll(left);
        own->keys[members] = waiting->spots[0][home].whole;
        waiting->spots[0][home].whole = INT32_MAX;
        for (int axis = 0; axis < width; axis++) {
            const float center = own->centers[members][axis] = waiting->spots[1 + axis][home].real;
            own->low[axis] = center < own->low[axis] ? center : own->low[axis];
            own->high[axis] = center > own->high[axis] ? center : own->high[axis];
        }
    }
    own->members = members;
}

/* Sets a run of slots for each row that a member touches, in order, and returns their number. */
LWI_INLINE int find_runs(const lwi_particle_job *job, const row_table *rows, const batch *own,
                         lwi_range *__restrict runs, int width) {
    const lwi_lattice *lattice = &job->lattices[own->system];
    const lwi_range table = lwi_table_of(lattice, (uint32_t)job->buckets_per_particle);
    if (!lattice->binned) {
        runs[0] = lwi_slots_of(job, table);
        return 1;
    }
    /* The box's middle and half its size, in rows. Members are in the leader's bucket or later. */
    const bool alone = own->members == 1;
    float middle[LWI_WIDE] = {0};
    float half[LWI_WIDE] = {0};
    for (int axis = 0; axis < width; axis++) {
        const float below = (own->centers[0][axis] - own->low[axis]) * (float)LWI_SHRINK;
        const float above = (own->high[axis] - own->centers[0][axis]) * (float)LWI_SHRINK;
        middle[axis] = (axis > 0 ? own->place.within[axis] : 0) + (above - below) / 2;
        half[axis] = (above + below) / 2 + (alone ? 0 : own->margin);
    }
    const float farthest = (fabsf(middle[0]) + half[0]) * LWI_BUCKETS_PER_CUTOFF;
    const uint32_t span = alone ? 0 : (uint32_t)(own->place.within[0] + farthest) + 1;
    lwi_place place = own->place;
    place.within[0] = alone ? place.within[0] : 0;
    uint32_t begins[MOST_ROWS];
    uint32_t ends[MOST_ROWS];
    const int count =
        width == LWI_NARROW ? ROWS_AT_ONCE : (int)lwi_round_up(rows->count, ROWS_AT_ONCE);
#pragma GCC unroll 1
    for (int number = 0; number < count; number++) {
        lwi_row row = {rows->hash[number], {0}, {0}};
        for (int axis = 1; axis < width; axis++) {
            row.side[axis] = rows->side[axis][number];
            row.edge[axis] = rows->edge[axis][number];
            place.within[axis] = middle[axis] + row.side[axis] * half[axis];
        }
        const lwi_range buckets = lwi_buckets_in_row(&place, &row, width);
        const uint32_t end = buckets.end + (buckets.end != buckets.begin ? span : 0);
        begins[number] = buckets.begin;
        ends[number] = end < table.end ? end : table.end;
    }
    int found = 0;
    for (int number = 0; number < count && number < rows->count; number++) {
        runs[found] = lwi_slots_of(job, (lwi_range){begins[number], ends[number]});
        found += runs[found].begin != runs[found].end;
    }
    return found;
}

#endif
