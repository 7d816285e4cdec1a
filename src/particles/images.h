/* Making the periodic images that lie within the cutoff of a cell, and sorting them into buckets.
 * After that the search knows nothing of periodicity.
 *
 * Space is cut into rows along x that are one cutoff thick on every other axis, and a row into
 * buckets a quarter of a cutoff long. A system has a table of a few buckets a particle. A row
 * starts at a hash of its coordinates, and x is folded back and forth to fit. So the table's size
 * does not depend on the volume, neighbours along x stay neighbours in it, and whatever else shares
 * a bucket is simply too far away. Within a bucket, images are in the order of their particles, and
 * then of their numbers. In a small system each particle's images have a bucket to themselves.
 *
 * Most of the maths here has no branch, so that the CPU can take a vector of images. */
#ifndef LWI_IMAGES_H
#define LWI_IMAGES_H

#include "particles/lattice.h"

enum {
    LWI_BUCKETS_PER_CUTOFF = 4,
    /* Or more: one for x to run along, and the rest for rows to start in. */
    LWI_BUCKETS_PER_PARTICLE = 4,
    LWI_SPARE_BUCKETS = 8, /* at each end of a table */
    LWI_MOST_IMAGES = (1 << 30) - 1
};

/* Rows and buckets are larger by this factor's inverse, which covers every rounding. */
#define LWI_SHRINK (1 - 0x1p-10)

/* An image's key is its particle above one of these, which place its shift beside that of the
 * particle's home, the image inside the cell. A half list pairs a home with greater keys. */
enum { LWI_BEFORE_HOME, LWI_AT_HOME, LWI_AFTER_HOME, LWI_KEY_SHIFT = 2 };

/* Of buckets or of slots. */
typedef struct __attribute__((aligned(8))) lwi_range {
    uint32_t begin;
    uint32_t end;
} lwi_range;

/* Where an image lies in the table. */
typedef struct lwi_place {
    uint32_t spread;        /* the buckets that a row may start in */
    uint32_t hash;          /* of its row */
    uint32_t bucket;        /* if its row started at 0 */
    float within[LWI_WIDE]; /* how far through its bucket or row it is */
} lwi_place;

/* With one more, which marks the end. */
LWI_SCALAR int64_t lwi_bucket_count(const lwi_particle_job *job) {
    return job->particles.count * job->buckets_per_particle + 1;
}

LWI_SCALAR bool lwi_is_binned(const lwi_census *census, int64_t room) {
    return census->flaw == 0 && census->images <= room;
}

LWI_SHAPED lwi_field *lwi_record(lwi_field *records, int64_t index, int width) {
    return (lwi_field *)__builtin_assume_aligned(records + index * lwi_record_words(width), 16);
}

/* As fractions of 2^32. Their sums with factors from -2 to 2 stay 1/17, 1/38, 1/115 and 1/348 from
 * a whole number in 3, 4, 5 and 6 dimensions. In any system that is binned, that is more than the
 * 16 buckets which a batch of particles looks at in a row, so none sees an image twice. The
 * distance grows with the system. */
LWI_SHAPED uint32_t lwi_row_multiplier(int axis) {
    return axis == 1   ? 0xc13fa9a9U
           : axis == 2 ? 0x91e10da5U
           : axis == 3 ? 0x458f6064U
           : axis == 4 ? 0xb5eba1e3U
                       : 0x4ad3a13aU;
}

LWI_SHAPED uint32_t lwi_row_start(uint32_t hash, uint32_t spread) {
    return (uint32_t)((uint64_t)hash * spread >> 32);
}

/* Adding this rounds a double below 2^51 to a whole number, which the sum's low bits then hold. */
#define LWI_ROUNDER 0x1.8p52

LWI_SHAPED double lwi_nearest_whole(double number) {
    return number + LWI_ROUNDER - LWI_ROUNDER;
}

/* The same modulo 2^32. */
LWI_SHAPED uint32_t lwi_nearest_word(double number) {
    const double sum = number + LWI_ROUNDER;
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &sum, sizeof bits);
    return (uint32_t)bits;
}

/* A particle's images within the halo: a box of turns along the reduced vectors, numbered row
 * by row. */
typedef struct lwi_images {
    double relative[LWI_WIDE]; /* the position, from the origin */
    int32_t shift[LWI_WIDE];   /* of the home */
    uint32_t below[LWI_WIDE];  /* the home */
    uint32_t extent[LWI_WIDE];
    uint32_t count; /* 0 if the position is bad, and just over LWI_MOST_IMAGES for more than that */
} lwi_images;

/* `turns` is modulo 2^32. */
LWI_SHAPED void lwi_add_turns(const lwi_lattice *lattice, int row, uint32_t turns, int32_t *shift,
                              int width) {
    for (int axis = 0; axis < width; axis++) {
        shift[axis] =
            (int32_t)((uint32_t)shift[axis] + turns * (uint32_t)lattice->reduction[row][axis]);
    }
}

LWI_SHAPED void lwi_find_images(const lwi_lattice *lattice, const double *position,
                                lwi_images *__restrict images, int width) {
    /* A coordinate that is not finite makes every fraction so. */
    bool near = lwi_taxicab(position, width) <= lattice->farthest;
    double relative[LWI_WIDE];
    int32_t shift[LWI_WIDE] = {0};
    double count = 1;
    for (int axis = 0; axis < width; axis++) {
        images->relative[axis] = relative[axis] = position[axis] - lattice->origin[axis];
    }
    for (int row = 0; row < width; row++) {
        const double fraction = lwi_axis_dot(lattice->dual[row], relative, width);
        const double turns = lwi_nearest_whole(fraction);
        near &= fabs(turns) <= lattice->most_turns;
        /* These round down, and not below 0, because the halo is over a half. */
        const double below = lattice->halo[row] - 0.5 + (fraction - turns);
        const double above = lattice->halo[row] - 0.5 - (fraction - turns);
        const double extent = lwi_nearest_whole(below) + 1 + lwi_nearest_whole(above);
        images->below[row] = lwi_nearest_word(below);
        images->extent[row] = lwi_nearest_word(extent);
        count *= extent;
        lwi_add_turns(lattice, row, 0U - lwi_nearest_word(fraction), shift, width);
    }
    for (int axis = 0; axis < width; axis++) {
        images->shift[axis] = shift[axis];
    }
    const uint32_t fits = 0U - (count <= LWI_MOST_IMAGES);
    images->count =
        ((lwi_nearest_word(count) & fits) | ((LWI_MOST_IMAGES + 1U) & ~fits)) & (0U - near);
}

/* The low bits of the key of an image whose shift is `step` more than its home's. */
LWI_SHAPED int32_t lwi_side_of(const int32_t *step, int width) {
    int32_t leading = 0;
    for (int axis = 0; axis < width; axis++) {
        leading = leading != 0 ? leading : step[axis];
    }
    return LWI_AT_HOME + (leading > 0) - (leading < 0);
}

/* Where an image is, in cutoffs from the origin. Clamping it never moves two apart. */
LWI_SHAPED void lwi_find_point(const lwi_lattice *lattice, double scale, const double *relative,
                               const int32_t *shift, double *point, int width) {
    const double limit = 0x1p38;
    for (int axis = 0; axis < width; axis++) {
        point[axis] = relative[axis];
    }
    lwi_add_shift(lattice->cell, shift, point, width);
    for (int axis = 0; axis < width; axis++) {
        const double scaled = point[axis] * scale;
        const double size = fabs(scaled);
        point[axis] = copysign(size < limit ? size : limit, scaled);
    }
}

/* The buckets of a system. */
LWI_SHAPED lwi_range lwi_table_of(const lwi_lattice *lattice, uint32_t each) {
    const lwi_range table = {each * lattice->first, each * (lattice->first + lattice->count)};
    return table;
}

/* For a system that is binned. A flat one lies in the middle of its rows. */
LWI_SHAPED lwi_place lwi_locate(const lwi_lattice *lattice, uint32_t each, const double *point,
                                int width) {
    const double folds =
        point[0] * (LWI_SHRINK * LWI_BUCKETS_PER_CUTOFF) * lattice->half_per_particle + 0.25;
    const double along = fabs(folds - lwi_nearest_whole(folds)) * (2.0 * lattice->count);
    const int32_t bucket = (int32_t)along;
    lwi_place place = {(each - 1) * lattice->count - 2 * LWI_SPARE_BUCKETS,
                       0,
                       each * lattice->first + LWI_SPARE_BUCKETS + (uint32_t)bucket,
                       {(float)(along - bucket)}};
    for (int axis = 1; axis < width; axis++) {
        const double across = point[axis] * LWI_SHRINK;
        place.within[axis] = (float)(across - lwi_nearest_whole(across) + 0.5);
        place.hash += lwi_nearest_word(across) * lwi_row_multiplier(axis);
    }
    return place;
}

LWI_SHAPED uint32_t lwi_bucket_at(const lwi_place *place) {
    return place->bucket + lwi_row_start(place->hash, place->spread);
}

LWI_SHAPED bool lwi_is_home(int32_t key) {
    return (key & LWI_AT_HOME) != 0;
}

#endif
