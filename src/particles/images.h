/* Making the periodic images that lie within the cutoff of a cell, and sorting them into buckets.
 * After that the search knows nothing of periodicity.
 *
 * Space is cut into rows along x that are one cutoff thick on every other axis, and a row into
 * buckets a quarter of a cutoff long. A system has a table of a few buckets a particle. A row
 * starts at a hash of its coordinates, and x is folded back and forth to fit. So the table's size
 * does not depend on the volume, neighbours along x stay neighbours in it, and whatever else shares
 * a bucket is simply too far away. Within a bucket, images are in the order of their particles, and
 * then of their numbers. In a small system each particle's images have a bucket to themselves. */
#ifndef LWI_IMAGES_H
#define LWI_IMAGES_H

#include "particles/lattice.h"

enum {
    LWI_BUCKETS_PER_CUTOFF = 4,
    LWI_BUCKETS_PER_PARTICLE =
        4,                 /* or more: one for x to run along, the rest for rows to start in */
    LWI_SPARE_BUCKETS = 8, /* at each end of a table */
    LWI_MOST_IMAGES = (1 << 30) - 1
};

/* A spot's key is its particle above one of these, which place its shift beside that of the
 * particle's home, the image inside the cell. A half list pairs a home with greater keys. */
enum { LWI_BEFORE_HOME, LWI_AT_HOME, LWI_AFTER_HOME, LWI_KEY_SHIFT = 2 };

/* Where an image lies in the table. */
typedef struct lwi_place {
    uint32_t spread;        /* the buckets that a row may start in, or 0 if the system is small */
    uint32_t hash;          /* of its row; in a small system, the first bucket */
    uint32_t bucket;        /* if its row started at 0; in a small system, the end of the buckets */
    float within[LWI_WIDE]; /* how far through its bucket or row it is */
} lwi_place;

/* What the search needs of a particle's home. Only `width` axes are stored. */
typedef struct __attribute__((aligned(16))) lwi_probe {
    uint32_t home; /* its slot */
    uint32_t system;
    lwi_place place;
} lwi_probe;

LWI_SHAPED int64_t lwi_probe_bytes(int width) {
    return width == LWI_NARROW ? 32 : (int64_t)sizeof(lwi_probe);
}

LWI_SHAPED lwi_probe *lwi_probe_of(const lwi_particle_job *job, int64_t particle, int width) {
    return (lwi_probe *)(job->probes + particle * lwi_probe_bytes(width));
}

/* With one more, which marks the end. */
LWI_SCALAR int64_t lwi_bucket_count(const lwi_particle_job *job) {
    return job->particles.count * job->buckets_per_particle + 1;
}

LWI_SCALAR bool lwi_is_binned(const lwi_census *census, int64_t room) {
    return census->flaw == 0 && census->images <= room;
}

LWI_SHAPED float lwi_spot_along(const lwi_particle_job *job, uint32_t slot, int axis) {
    return job->spots[(1 + axis) * job->pitch + slot].real;
}

LWI_SHAPED lwi_field *lwi_record(lwi_field *records, int64_t index, int width) {
    return (lwi_field *)__builtin_assume_aligned(records + index * lwi_record_words(width), 16);
}

/* As fractions of 2^32. Their sums with factors from -2 to 2 stay 1/17, 1/38, 1/115 and 1/348 from
 * a whole number in 3, 4, 5 and 6 dimensions. In any system that is binned, that is more than the
 * 16 buckets which a group of particles looks at in a row, so none sees an image twice. */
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

/* A particle's images within the halo: a box of turns along the reduced vectors, numbered row
 * by row. */
typedef struct lwi_images {
    double relative[LWI_WIDE]; /* the position, from the origin */
    int32_t shift[LWI_WIDE];   /* of the home */
    uint32_t below[LWI_WIDE];  /* the home */
    uint32_t extent[LWI_WIDE];
    uint32_t system;
    uint32_t home;  /* its number */
    uint32_t count; /* 0 after a flaw, and just over LWI_MOST_IMAGES for any more than that */
} lwi_images;

LWI_SHAPED void lwi_add_turns(const lwi_lattice *lattice, int row, int32_t turns, int32_t *shift,
                              int width) {
    for (int axis = 0; axis < width; axis++) {
        shift[axis] += turns * lattice->reduction[row][axis];
    }
}

LWI_SHAPED void lwi_find_images(const lwi_particle_job *job, int64_t particle, lwi_images *images,
                                int width) {
    images->system = (uint32_t)lwi_system_of(&job->particles, particle);
    images->count = 0;
    const lwi_lattice *lattice = &job->lattices[images->system];
    double relative[LWI_WIDE];
    lwi_read_position(&job->particles, particle, relative, width);
    if (lattice->flaw != 0) {
        return;
    }
    bool finite = true;
    bool near = lwi_taxicab(relative, width) <= lattice->farthest;
    for (int axis = 0; axis < width; axis++) {
        finite &= fabs(relative[axis]) < INFINITY;
        relative[axis] -= lattice->origin[axis];
    }
    double fractions[LWI_WIDE];
    double turns[LWI_WIDE];
    for (int row = 0; row < width; row++) {
        fractions[row] = lwi_axis_dot(lattice->dual[row], relative, width);
        turns[row] = rint(fractions[row]);
        near &= fabs(turns[row]) <= lattice->most_turns;
    }
    if (!finite || !near) {
        lwi_note_flaw(job, finite ? LWI_POSITION_FAR : LWI_POSITION_NOT_FINITE, particle);
        return;
    }
    int32_t shift[LWI_WIDE] = {0};
    int64_t count = 1;
    uint32_t home = 0;
    for (int row = 0; row < width; row++) {
        /* Neither is negative, because the halo is over a half. */
        const int32_t below = (int32_t)(lattice->halo[row] + (fractions[row] - turns[row]));
        const int32_t above = (int32_t)(lattice->halo[row] - (fractions[row] - turns[row]));
        images->below[row] = (uint32_t)below;
        images->extent[row] = (uint32_t)(below + 1 + above);
        home = home * (uint32_t)(below + 1 + above) + (uint32_t)below;
        count = lwi_min(count * (below + 1 + above), LWI_MOST_IMAGES + 1);
        lwi_add_turns(lattice, row, -(int32_t)turns[row], shift, width);
    }
    for (int axis = 0; axis < width; axis++) {
        images->relative[axis] = relative[axis];
        images->shift[axis] = shift[axis];
    }
    images->home = home;
    images->count = (uint32_t)count;
}

/* For a point given in cutoffs. */
LWI_SHAPED lwi_place lwi_locate(const lwi_particle_job *job, const lwi_lattice *lattice,
                                const double *point, int width) {
    const uint32_t each = (uint32_t)job->buckets_per_particle;
    lwi_place place = {0, each * lattice->first, each * (lattice->first + lattice->count), {0}};
    if (!lattice->binned) {
        return place;
    }
    const double shrink = 1 - 0x1p-10; /* covers every rounding from here to the search */
    const double folds =
        point[0] * (shrink * LWI_BUCKETS_PER_CUTOFF) * lattice->half_per_particle + 0.25;
    const double along = fabs(folds - rint(folds)) * (2.0 * lattice->count);
    const int32_t bucket = (int32_t)along;
    place.spread = (each - 1) * lattice->count - 2 * LWI_SPARE_BUCKETS;
    place.bucket = each * lattice->first + LWI_SPARE_BUCKETS + (uint32_t)bucket;
    place.within[0] = (float)(along - bucket);
    place.hash = 0;
    for (int axis = 1; axis < width; axis++) {
        /* The half puts a flat system in the middle of its rows. */
        const double across = point[axis] * shrink + 0.5;
        const double row = floor(across);
        place.within[axis] = (float)(across - row);
        place.hash += (uint32_t)(int64_t)row * lwi_row_multiplier(axis);
    }
    return place;
}

/* Sets the shift of one of a particle's images, and returns the low bits of its key. */
LWI_SHAPED int32_t lwi_shift_image(const lwi_lattice *lattice, const lwi_images *images,
                                   uint32_t number, int32_t *shift, int width) {
    int32_t step[LWI_WIDE] = {0};
    int32_t leading = 0;
    if (number != images->home) {
        for (int row = width - 1; row >= 0; row--) {
            const uint32_t extent = images->extent[row];
            const uint32_t digit = row > 0 ? number % extent : number;
            number /= extent;
            lwi_add_turns(lattice, row, (int32_t)(digit - images->below[row]), step, width);
        }
        for (int axis = 0; axis < width; axis++) {
            leading = leading != 0 ? leading : step[axis];
        }
    }
    for (int axis = 0; axis < width; axis++) {
        shift[axis] = images->shift[axis] + step[axis];
    }
    return LWI_AT_HOME + (leading > 0) - (leading < 0);
}

/* Writes the draft of one of a particle's images, and with the home its probe. Returns the bucket.
 * Clamping the point never moves two apart. */
LWI_SHAPED uint32_t lwi_draft_image(const lwi_particle_job *job, int64_t particle,
                                    const lwi_images *images, uint32_t number, int64_t draft,
                                    int width) {
    const double limit = 0x1p38;
    const lwi_lattice *lattice = &job->lattices[images->system];
    int32_t shift[LWI_WIDE];
    double point[LWI_WIDE];
    const int32_t side = lwi_shift_image(lattice, images, number, shift, width);
    for (int axis = 0; axis < width; axis++) {
        point[axis] = images->relative[axis];
    }
    lwi_add_shift(lattice->cell, shift, point, width);
    for (int axis = 0; axis < width; axis++) {
        const double scaled = point[axis] * job->scale;
        const double capped = scaled < limit ? scaled : limit;
        point[axis] = capped > -limit ? capped : -limit;
    }
    const lwi_place place = lwi_locate(job, lattice, point, width);
    const uint32_t system = images->system;
    lwi_field *spot = lwi_record(job->drafts, 2 * draft, width);
    lwi_field *tag = spot + lwi_record_words(width);
    spot->whole = (int32_t)particle << LWI_KEY_SHIFT | side;
    tag->whole = (int32_t)particle;
    for (int axis = 0; axis < width; axis++) {
        spot[1 + axis].real = (float)point[axis];
        tag[1 + axis].whole = shift[axis];
    }
    if (side == LWI_AT_HOME) {
        lwi_probe *probe = lwi_probe_of(job, particle, width);
        probe->home = 0;
        probe->system = system;
        probe->place.spread = place.spread;
        probe->place.hash = place.hash;
        probe->place.bucket = place.bucket;
        for (int axis = 0; axis < width; axis++) {
            probe->place.within[axis] = place.within[axis];
        }
    }
    return place.spread != 0 ? place.bucket + lwi_row_start(place.hash, place.spread)
                             : (uint32_t)(particle * job->buckets_per_particle);
}

LWI_SHAPED bool lwi_is_home(int32_t key) {
    return (key & ((1 << LWI_KEY_SHIFT) - 1)) == LWI_AT_HOME;
}

/* Says whether a key is that of the home of a listed particle. */
LWI_SHAPED bool lwi_is_listed(const lwi_particle_job *job, int32_t key) {
    return lwi_is_home(key) &
           ((uint64_t)((key >> LWI_KEY_SHIFT) - job->first_listed) < (uint64_t)job->listed);
}

/* Copies a draft to its slot, and returns its key. */
LWI_SHAPED int32_t lwi_fill_slot(const lwi_particle_job *job, int64_t slot, int64_t draft,
                                 int width) {
    typedef struct __attribute__((aligned(16), may_alias)) {
        lwi_field words[4];
    } packet;
    const int64_t packets = width / LWI_NARROW;
    const packet *source = (const packet *)job->drafts + 2 * draft * packets;
    packet spot[LWI_WIDE / LWI_NARROW];
    for (int64_t i = 0; i < packets; i++) {
        spot[i] = source[i];
        ((packet *)job->tags)[slot * packets + i] = source[packets + i];
    }
    for (int word = 0; word <= width; word++) {
        job->spots[word * job->pitch + slot] = spot[word / 4].words[word % 4];
    }
    const int32_t key = spot[0].words[0].whole;
    if (lwi_is_home(key)) {
        lwi_probe_of(job, key >> LWI_KEY_SHIFT, width)->home = (uint32_t)slot;
    }
    return key;
}

#endif
