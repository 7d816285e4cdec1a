/* Making the periodic images that lie within the cutoff of a cell, and sorting them into buckets.
 * After that the search knows nothing of periodicity.
 *
 * Space is cut into rows along x that are one cutoff thick on every other axis, and a row into
 * buckets a quarter of a cutoff long. A system has a table of four buckets for each image. A row
 * starts at a hash of its coordinates, and x is folded back and forth to fit. So the table's size
 * does not depend on the volume, neighbours along x stay neighbours in it, and whatever else shares
 * a bucket is simply too far away. Within a bucket, images keep the order of their numbers. */
#ifndef LWI_IMAGES_H
#define LWI_IMAGES_H

#include "particles/lattice.h"

enum {
    LWI_BUCKETS_PER_CUTOFF = 4,
    LWI_BUCKETS_PER_IMAGE = 4, /* one for x to run along, and the rest for rows to start in */
    LWI_SPARE_BUCKETS = 8,     /* at each end of a table */
    LWI_MOST_IMAGES = (1 << 30) - 1
};

/* What the search needs of a particle. Only `width` axes are stored. */
typedef struct __attribute__((aligned(16))) lwi_probe {
    uint32_t home;       /* the slot of its image inside the cell; see lwi_home_of */
    uint32_t home_image; /* that image's number */
    uint32_t system;
    uint32_t spread; /* the buckets that a row may start in, or 0 if the system has none */
    uint32_t hash;   /* of its row; without buckets, the system's first slot */
    uint32_t bucket; /* if its row started at 0; without buckets, the end of the system's slots */
    struct {
        float spot;
        float within; /* how far through its bucket or row it is */
        int32_t shift;
    } axes[LWI_WIDE];
} lwi_probe;

LWI_SHAPED int64_t lwi_probe_bytes(int width) {
    return width == LWI_NARROW ? 64 : (int64_t)sizeof(lwi_probe);
}

LWI_SHAPED lwi_probe *lwi_probe_of(const lwi_particle_job *job, int64_t particle, int width) {
    return (lwi_probe *)(job->probes + particle * lwi_probe_bytes(width));
}

LWI_SHAPED uint32_t lwi_home_of(const lwi_particle_job *job, const lwi_probe *probe) {
    return job->racing || probe->spread == 0 ? probe->home : job->arrivals[probe->home_image];
}

LWI_SHAPED lwi_field *lwi_record(lwi_field *records, int64_t index, int width) {
    return (lwi_field *)__builtin_assume_aligned(records + index * lwi_record_words(width), 16);
}

/* As fractions of 2^32. Their sums with factors from -2 to 2 stay 1/17, 1/38, 1/115 and 1/348 from
 * a whole number in 3, 4, 5 and 6 dimensions. In any system that is binned, that is more than the
 * ten buckets which a particle looks at in a row, so it never sees an image twice. */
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

LWI_SHAPED void lwi_count_images(const lwi_particle_job *job, int64_t particle, int width) {
    const lwi_lattice *lattice = &job->lattices[lwi_system_of(&job->particles, particle)];
    int64_t count = 0;
    if (lattice->usable) {
        lwi_images images;
        const int flaw = lwi_find_images(job, lattice, particle, &images, width);
        if (flaw != 0) {
            lwi_note_flaw(job, (lwi_flaw)flaw, particle);
        } else {
            count = images.count <= LWI_MOST_IMAGES ? (int64_t)images.count : LWI_MOST_IMAGES + 1;
        }
    }
    const bool binned = count != 0 && lattice->binned;
    job->image_starts[particle] = binned ? count : 0;
    job->image_starts[job->particles.count + particle] = binned ? 0 : count;
}

typedef struct lwi_bucket_table {
    uint32_t first; /* of the system's images */
    uint32_t count;
    double folds_per_bucket;
} lwi_bucket_table;

/* Sets the probe's spread, hash, bucket and `within` for a point, given in cutoffs. */
LWI_SHAPED void lwi_locate(const lwi_bucket_table *table, const double *point, lwi_probe *probe,
                           int width) {
    const double shrink = 1 - 0x1p-10; /* covers every rounding from here to the search */
    const double folds =
        point[0] * (shrink * LWI_BUCKETS_PER_CUTOFF) * table->folds_per_bucket + 0.25;
    const double along = fabs(folds - rint(folds)) * (2.0 * table->count);
    const uint32_t bucket = (uint32_t)along;
    probe->spread = (LWI_BUCKETS_PER_IMAGE - 1) * table->count - 2 * LWI_SPARE_BUCKETS;
    probe->bucket = LWI_BUCKETS_PER_IMAGE * table->first + LWI_SPARE_BUCKETS + bucket;
    probe->axes[0].within = (float)(along - bucket);
    probe->hash = 0;
    for (int axis = 1; axis < width; axis++) {
        /* The half puts a flat system in the middle of its rows. */
        const double across = point[axis] * shrink + 0.5;
        const double row = floor(across);
        probe->axes[axis].within = (float)(across - row);
        probe->hash += (uint32_t)(int64_t)row * lwi_row_multiplier(axis);
    }
}

/* The shift of one of a particle's images, and its point in cutoffs. Clamping the point never
 * moves two apart. */
LWI_SHAPED void lwi_shape_image(const lwi_particle_job *job, const lwi_lattice *lattice,
                                const lwi_images *images, uint32_t number, int32_t *shift,
                                double *point, int width) {
    const double limit = 0x1p38;
    for (int axis = 0; axis < width; axis++) {
        shift[axis] = 0;
        point[axis] = images->relative[axis];
    }
    for (int row = width - 1; row >= 0; row--) {
        const uint32_t extent = (uint32_t)images->extent[row];
        int32_t turns = (int32_t)images->lowest[row];
        if (number != 0) {
            turns += (int32_t)(row > 0 ? number % extent : number);
            number /= extent;
        }
        for (int axis = 0; axis < width; axis++) {
            shift[axis] += turns * lattice->reduction[row][axis];
        }
    }
    lwi_add_shift(lattice->cell, shift, point, width);
    for (int axis = 0; axis < width; axis++) {
        const double scaled = point[axis] * job->scale;
        const double capped = scaled < limit ? scaled : limit;
        point[axis] = capped > -limit ? capped : -limit;
    }
}

LWI_SHAPED void lwi_fill_slot(const lwi_particle_job *job, int64_t slot, const lwi_field *spot,
                              const lwi_field *tag, int width) {
    lwi_field *stored_spot = job->spots + slot * job->slot_step;
    lwi_field *stored_tag = lwi_record(job->tags, slot, width);
    for (int word = 0; word <= width; word++) {
        stored_spot[word * job->word_step] = word == 0 ? tag[0] : spot[word];
    }
    for (int word = 0; word <= width; word++) {
        stored_tag[word] = tag[word];
    }
}

/* A draft's spot opens with its bucket. */
LWI_SHAPED void lwi_draft_image(const lwi_particle_job *job, int64_t image, uint32_t bucket,
                                const lwi_field *spot, const lwi_field *tag, int width) {
    lwi_field *draft = lwi_record(job->drafts, 2 * image, width);
    for (int word = 0; word <= width; word++) {
        draft[word].whole = word == 0 ? (int32_t)bucket : spot[word].whole;
        draft[lwi_record_words(width) + word] = tag[word];
    }
    job->arrivals[image] = job->racing ? lwi_count_one(&job->bucket_starts[bucket]) : bucket;
}

LWI_SHAPED void lwi_make_images(const lwi_particle_job *job, int64_t item, int width) {
    const lw_particles *particles = &job->particles;
    const uint32_t parts = 1U << job->part_bits;
    const int64_t particle = item >> job->part_bits;
    const int64_t system = lwi_system_of(particles, particle);
    const lwi_lattice *lattice = &job->lattices[system];
    const bool binned = lattice->binned;
    const int64_t *starts = job->image_starts + (binned ? 0 : particles->count);
    lwi_bucket_table table;
    table.first = (uint32_t)starts[lwi_system_start(particles, system)];
    table.count = (uint32_t)starts[lwi_system_start(particles, system + 1)] - table.first;
    table.folds_per_bucket = 0.5 / table.count;
    lwi_images images;
    (void)lwi_find_images(job, lattice, particle, &images, width);
    const uint32_t first = (uint32_t)starts[particle];
    const uint32_t count = (uint32_t)images.count;
    const uint32_t home = (uint32_t)images.home;
    for (uint32_t number = (uint32_t)item & (parts - 1); number < count; number += parts) {
        int32_t shift[LWI_WIDE];
        double point[LWI_WIDE];
        lwi_field spot[1 + LWI_WIDE];
        lwi_field tag[1 + LWI_WIDE];
        lwi_shape_image(job, lattice, &images, number, shift, point, width);
        tag[0].whole = (int32_t)particle;
        for (int axis = 0; axis < width; axis++) {
            spot[1 + axis].real = (float)point[axis];
            tag[1 + axis].whole = shift[axis];
        }
        lwi_probe place;
        if (binned) {
            lwi_locate(&table, point, &place, width);
            lwi_draft_image(job, first + number,
                            place.bucket + lwi_row_start(place.hash, place.spread), spot, tag,
                            width);
        } else {
            lwi_fill_slot(job, first + number, spot, tag, width);
        }
        if (number == home) {
            lwi_probe *probe = lwi_probe_of(job, particle, width);
            probe->home = probe->home_image = first + number;
            probe->system = (uint32_t)system;
            probe->spread = binned ? place.spread : 0;
            probe->hash = binned ? place.hash : table.first;
            probe->bucket = binned ? place.bucket : table.first + table.count;
            for (int axis = 0; axis < width; axis++) {
                probe->axes[axis].spot = spot[1 + axis].real;
                probe->axes[axis].within = binned ? place.axes[axis].within : 0;
                probe->axes[axis].shift = shift[axis];
            }
        }
    }
}

LWI_SHAPED void lwi_group_image(const lwi_particle_job *job, int64_t image, int width) {
    if (image < job->image_starts[job->particles.count]) {
        const uint32_t bucket = (uint32_t)lwi_record(job->drafts, 2 * image, width)->whole;
        job->members[job->bucket_starts[bucket] + job->arrivals[image]] = (uint32_t)image;
    }
}

/* Images that raced into a bucket are put in order by ranking each among the bucket's members,
 * which costs less than one look at them by the search. Counting alone needs no order. */
LWI_SHAPED void lwi_place_image(const lwi_particle_job *job, int64_t place, int width) {
    if (place >= job->image_starts[job->particles.count]) {
        return;
    }
    const uint32_t image = job->members[place];
    const lwi_field *spot = lwi_record(job->drafts, 2 * (int64_t)image, width);
    const lwi_field *tag = spot + lwi_record_words(width);
    uint32_t slot = (uint32_t)place;
    if (job->racing && job->writing) {
        const uint32_t *bounds = job->bucket_starts + (uint32_t)spot->whole;
        slot = bounds[0];
        for (int64_t member = bounds[0]; member < bounds[1]; member++) {
            slot += job->members[member] < image;
        }
    }
    lwi_fill_slot(job, slot, spot, tag, width);
    lwi_probe *probe = lwi_probe_of(job, tag->whole, width);
    if (job->racing && probe->home_image == image) {
        probe->home = slot;
    }
}

#endif
