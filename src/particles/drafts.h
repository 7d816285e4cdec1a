/* Making the images of consecutive particles on the CPU.
 *
 * The maths runs in loops over planes of numbers, which the compiler turns into vectors. Between
 * the loop over particles and that over images, a scalar one counts through each box of turns. */
#ifndef LWI_DRAFTS_H
#define LWI_DRAFTS_H

#include "particles/keys.h"

enum { MOST_DRAFTED = 256, WAITING_IMAGES = 128 };

/* Where images go, in the order of their particles. */
typedef struct drafts {
    lwi_field *spots; /* records; NULL if they go straight to their slots */
    lwi_field *tags;  /* only written if keys are not packed */
    uint32_t *buckets;
} drafts;

/* An lwi_images for each particle. */
typedef struct found_images {
    double relative[LWI_WIDE][MOST_DRAFTED];
    int32_t shift[LWI_WIDE][MOST_DRAFTED];
    uint32_t below[LWI_WIDE][MOST_DRAFTED];
    uint32_t extent[LWI_WIDE][MOST_DRAFTED];
    uint32_t count[MOST_DRAFTED];
} found_images;

/* Images of one system that have yet to be located. */
typedef struct drafter {
    _Alignas(LWI_CACHE_LINE) double relative[LWI_WIDE][WAITING_IMAGES];
    int32_t shift[LWI_WIDE][WAITING_IMAGES];
    uint32_t keys[WAITING_IMAGES]; /* at first as in images.h */
    float points[LWI_WIDE][WAITING_IMAGES];
    uint32_t buckets[WAITING_IMAGES];
    const lwi_particle_job *job;
    const lwi_lattice *lattice;
    drafts target;
    int64_t first;   /* the draft of the first that waits */
    uint32_t fields; /* see pack_shift */
} drafter;

/* For the places from `begin` to below `end`, where place 0 is particle `first`. */
LWI_INLINE void find_images(const lw_particles *particles, const lwi_lattice *__restrict lattice,
                            int64_t first, int64_t begin, int64_t end,
                            found_images *__restrict found, int width) {
    const lw_particles own = *particles;
    for (int64_t place = begin; place < end; place++) {
        double position[LWI_WIDE];
        lwi_read_position(&own, first + place, position, width);
        for (int axis = 0; axis < width; axis++) {
            found->relative[axis][place] = position[axis];
        }
    }
    for (int64_t place = begin; place < end; place++) {
        double position[LWI_WIDE];
        for (int axis = 0; axis < width; axis++) {
            position[axis] = found->relative[axis][place];
        }
        lwi_images images;
        lwi_find_images(lattice, position, &images, width);
        for (int axis = 0; axis < width; axis++) {
            found->relative[axis][place] = images.relative[axis];
            found->shift[axis][place] = images.shift[axis];
            found->below[axis][place] = images.below[axis];
            found->extent[axis][place] = images.extent[axis];
        }
        found->count[place] = images.count;
    }
}

LWI_INLINE void locate_images(drafter *__restrict own, const lwi_lattice *__restrict lattice,
                              int64_t count, bool binned, int width) {
    const double scale = own->job->scale;
    const uint32_t each = (uint32_t)own->job->buckets_per_particle;
    for (int64_t image = 0; image < count; image++) {
        double relative[LWI_WIDE];
        int32_t shift[LWI_WIDE];
        for (int axis = 0; axis < width; axis++) {
            relative[axis] = own->relative[axis][image];
            shift[axis] = own->shift[axis][image];
        }
        double point[LWI_WIDE];
        lwi_find_point(lattice, scale, relative, shift, point, width);
        for (int axis = 0; axis < width; axis++) {
            own->points[axis][image] = (float)point[axis];
        }
        const lwi_place place = lwi_locate(lattice, each, point, width);
        own->buckets[image] =
            binned ? lwi_bucket_at(&place) : (own->keys[image] >> LWI_KEY_SHIFT) * each;
    }
}

LWI_INLINE void pack_keys(drafter *own, int64_t count) {
    const int shift_bits = own->job->shift_bits;
    const int above = particle_shift(shift_bits);
    uint32_t fields = 0;
    for (int64_t image = 0; image < count; image++) {
        const int32_t shift[] = {own->shift[0][image], own->shift[1][image], own->shift[2][image]};
        const uint32_t key = own->keys[image];
        own->keys[image] = key >> LWI_KEY_SHIFT << above | (key & LWI_AT_HOME) |
                           pack_shift(shift_bits, shift, &fields);
    }
    own->fields |= fields;
}

LWI_INLINE void store_tags(const drafter *own, lwi_field *__restrict tags, int64_t count,
                           int width) {
    for (int64_t image = 0; image < count; image++) {
        lwi_field *tag = tags + image * lwi_record_words(width);
        tag->whole = (int32_t)(own->keys[image] >> LWI_KEY_SHIFT);
        for (int axis = 0; axis < width; axis++) {
            tag[1 + axis].whole = own->shift[axis][image];
        }
    }
}

/* The spots are `stride` words apart, and the words of one `pitch`. */
LWI_INLINE void store_spots(const drafter *__restrict own, lwi_field *__restrict spots,
                            int64_t stride, int64_t pitch, int64_t count, int width) {
    for (int64_t image = 0; image < count; image++) {
        uint32_t *spot = (uint32_t *)spots + image * stride;
        spot[0] = own->keys[image];
        for (int axis = 0; axis < width; axis++) {
            memcpy(spot + (1 + axis) * pitch, &own->points[axis][image], sizeof *spot);
        }
    }
}

LWI_INLINE void finish_shaped(drafter *own, int64_t count, int width) {
    const lwi_particle_job *job = own->job;
    const drafts *target = &own->target;
    if (own->lattice->binned) {
        locate_images(own, own->lattice, count, true, width);
    } else {
        locate_images(own, own->lattice, count, false, width);
    }
    if (job->shift_bits != 0) {
        pack_keys(own, count);
    } else {
        store_tags(own, lwi_record(target->tags, own->first, width), count, width);
    }
    if (target->spots != NULL) {
        store_spots(own, lwi_record(target->spots, own->first, width), lwi_record_words(width), 1,
                    count, width);
        memcpy(target->buckets + own->first, own->buckets, (size_t)count * sizeof *own->buckets);
    } else {
        store_spots(own, job->spots + own->first, 1, job->pitch, count, width);
    }
    own->first += count;
}

/* Drafts the images that wait. */
static __attribute__((noinline)) void finish_images(drafter *own, int64_t count) {
    if (LWI_CPU(LWI_HAS_WIDE) && lwi_width_of(own->job) == LWI_WIDE) {
        finish_shaped(own, count, LWI_WIDE);
    } else {
        finish_shaped(own, count, LWI_NARROW);
    }
}

/* Adds an image to the `count` that wait, and returns their new number. */
LWI_INLINE int64_t add_image(drafter *__restrict own, int64_t count, int64_t particle,
                             const found_images *found, int64_t place, const int32_t *step,
                             int width) {
    own->keys[count] = (uint32_t)particle << LWI_KEY_SHIFT | lwi_side_of(step, width);
    for (int axis = 0; axis < width; axis++) {
        own->relative[axis][count] = found->relative[axis][place];
        own->shift[axis][count] = found->shift[axis][place] + step[axis];
    }
    if (__builtin_expect(count + 1 < WAITING_IMAGES, 1)) {
        return count + 1;
    }
    finish_images(own, WAITING_IMAGES);
    return 0;
}

/* The same for all the images of a particle. */
LWI_INLINE int64_t add_box(drafter *__restrict own, int64_t count, int64_t particle,
                           const found_images *found, int64_t place, int width) {
    const lwi_lattice *lattice = own->lattice;
    int32_t step[LWI_WIDE] = {0};
    uint32_t left[LWI_WIDE];
    for (int row = 0; row < width; row++) {
        lwi_add_turns(lattice, row, 0U - found->below[row][place], step, width);
        left[row] = found->extent[row][place];
    }
    for (bool carry = false; !carry;) {
        count = add_image(own, count, particle, found, place, step, width);
        carry = true;
#pragma GCC unroll 6
        for (int row = width - 1; row >= 0; row--) {
            if (carry) {
                carry = --left[row] == 0;
                left[row] = carry ? found->extent[row][place] : left[row];
                lwi_add_turns(lattice, row, carry ? 1 - left[row] : 1, step, width);
            }
        }
    }
    return count;
}

/* For places as in find_images. */
LWI_INLINE void draft_images(drafter *own, const found_images *found, int64_t first, int64_t begin,
                             int64_t end, int width) {
    static const int32_t no_step[LWI_WIDE] = {0};
    int64_t count = 0;
    for (int64_t place = begin; place < end; place++) {
        count = found->count[place] == 1
                    ? add_image(own, count, first + place, found, place, no_step, width)
                    : add_box(own, count, first + place, found, place, width);
    }
    finish_images(own, count);
}

#endif
