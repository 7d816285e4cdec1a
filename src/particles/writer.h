/* Writing a run of entries on the CPU. They gather in buffers, where loops may go on to the end of
 * a vector, and a large list then streams past the cache. */
#ifndef LWI_WRITER_H
#define LWI_WRITER_H

#include "cpu/simd_stream.h"
#include "particles/keys.h"

enum { BUFFERED_ENTRIES = 256, BUFFER_ROOM = BUFFERED_ENTRIES + 16, BUFFERED_ARRAYS = 5 };

typedef struct buffered_array {
    char *target;
    char *buffer;
    int64_t entry_bytes;
} buffered_array;

typedef struct writer {
    _Alignas(LWI_CACHE_LINE) int64_t first[BUFFER_ROOM]; /* or narrower types */
    int64_t second[BUFFER_ROOM];
    int32_t shifts[BUFFER_ROOM * LWI_WIDE];
    double distances[BUFFER_ROOM];
    double vectors[BUFFER_ROOM * LWI_WIDE];
    float rounded[BUFFER_ROOM * LWI_WIDE]; /* the vectors, if the positions are floats */
    const lwi_particle_job *job;
    buffered_array arrays[BUFFERED_ARRAYS];
    int array_count;
    bool streaming;
    int64_t first_entry; /* of those in the buffers */
    int64_t filled;
} writer;

static void open_writer(writer *out, const lwi_particle_job *job, int64_t first_entry) {
    const lw_neighbor_arrays *given = &job->arrays;
    const int64_t index = lwi_lane_size(job->index_type);
    const int64_t real = lwi_lane_size(job->particles.type);
    const int64_t axes = job->particles.dimensions;
    const buffered_array arrays[BUFFERED_ARRAYS] = {
        {given->first, (char *)out->first, index},
        {given->second, (char *)out->second, index},
        {(char *)given->shifts, (char *)out->shifts, axes * (int64_t)sizeof(int32_t)},
        {given->distances, (char *)out->distances, real},
        {given->vectors, real == 4 ? (char *)out->rounded : (char *)out->vectors, axes * real}};
    int64_t bytes = 0;
    out->array_count = 0;
    for (const buffered_array *array = arrays; array < arrays + BUFFERED_ARRAYS; array++) {
        if (array->target != NULL) {
            out->arrays[out->array_count++] = *array;
            bytes += array->entry_bytes * job->entries;
        }
    }
    out->job = job;
    out->streaming = bytes >= LWI_STREAMING_BYTES;
    out->first_entry = first_entry;
    out->filled = 0;
}

static void copy_out(char *target, const char *source, int64_t bytes, bool streaming) {
    if (streaming) {
        lwi_stream_bytes(target, source, bytes, 0);
    } else if (bytes != 0) {
        memcpy(target, source, (size_t)bytes);
    }
}

LWI_INLINE void measure_vectors(writer *out, lw_type type, int dimensions) {
    const int64_t count = out->job->arrays.distances != NULL ? out->filled : 0;
    for (int64_t entry = 0; entry < count; entry++) {
        const double *vector = out->vectors + entry * dimensions;
        lwi_write_real(type, out->distances, entry, sqrt(lwi_axis_dot(vector, vector, dimensions)));
    }
    const int64_t numbers =
        type == LW_F32 && out->job->arrays.vectors != NULL ? out->filled * dimensions : 0;
    for (int64_t number = 0; number < numbers; number++) {
        out->rounded[number] = (float)out->vectors[number];
    }
}

/* Turns the vectors, which are buffered as doubles, into d and D. */
static void finish_geometry(writer *out) {
    const lw_particles *particles = &out->job->particles;
    if (particles->dimensions != LWI_NARROW) {
        measure_vectors(out, particles->type, particles->dimensions);
    } else if (particles->type == LW_F32) {
        measure_vectors(out, LW_F32, LWI_NARROW);
    } else {
        measure_vectors(out, LW_F64, LWI_NARROW);
    }
}

static void flush_writer(writer *out) {
    if (lwi_wants_geometry(out->job)) {
        finish_geometry(out);
    }
    for (const buffered_array *array = out->arrays; array < out->arrays + out->array_count;
         array++) {
        copy_out(array->target + out->first_entry * array->entry_bytes, array->buffer,
                 out->filled * array->entry_bytes, out->streaming);
    }
    out->first_entry += out->filled;
    out->filled = 0;
}

static void close_writer(writer *out) {
    flush_writer(out);
    lwi_stream_fence();
}

/* Repeats a vector over some entries of a buffer. */
LWI_INLINE void fill_entries(void *buffer, int64_t entry_bytes, int64_t first, int64_t count,
                             lwi_vector pattern) {
    for (int64_t byte = 0; byte < count * entry_bytes; byte += LWI_VECTOR_BYTES) {
        lwi_store((char *)buffer + first * entry_bytes + byte, pattern);
    }
}

/* How many of `count` entries to buffer next. The buffers are flushed at round numbers of entries,
 * so that aligned arrays get whole cache lines. */
LWI_INLINE int64_t next_entries(const writer *out, int64_t count) {
    return lwi_min(count, BUFFERED_ENTRIES - (out->first_entry + out->filled) % BUFFERED_ENTRIES);
}

/* Gives them their particle. */
LWI_INLINE void finish_entries(writer *out, int64_t particle, int64_t count) {
    if (out->job->index_type == LW_I32) {
        fill_entries(out->first, 4, out->filled, count, lwi_splat(particle, 4));
    } else {
        fill_entries(out->first, 8, out->filled, count, lwi_splat(particle, 8));
    }
    out->filled += count;
    if ((out->first_entry + out->filled) % BUFFERED_ENTRIES == 0) {
        flush_writer(out);
    }
}

LWI_INLINE void unpack_keys(int shift_bits, uint32_t home, const uint32_t *__restrict keys,
                            int64_t count, lw_type index_type, void *__restrict second,
                            int32_t *__restrict shifts) {
    const uint32_t offset = pair_offset(shift_bits, home);
    for (int64_t first = 0; first < count; first += LANES) {
#pragma GCC unroll 1
        for (int64_t lane = 0; lane < LANES; lane++) {
            const int64_t hit = first + lane;
            const int32_t other =
                unpack_pair(shift_bits, keys[hit] + offset, shifts + hit * LWI_NARROW);
            lwi_write_index(index_type, second, hit, other);
        }
    }
}

/* A tag moves as one packet, and what follows its shift is overwritten by the next. */
LWI_INLINE void copy_tags(writer *out, const int32_t *home_shift, const uint32_t *slots,
                          int64_t count, lw_type index_type, int width) {
    typedef uint32_t packet __attribute__((vector_size(16)));
    packet home[LWI_WIDE / LWI_NARROW];
    for (int64_t part = 0; part < width / LWI_NARROW; part++) {
        const int32_t *shift = home_shift + part * LWI_NARROW;
        home[part] = (packet){shift[0], shift[1], shift[2], 0};
    }
    const lwi_field *tags = out->job->tags;
    const int64_t axes = out->job->particles.dimensions;
    const int64_t filled = out->filled;
#pragma GCC unroll 2
    for (int64_t hit = 0; hit < count; hit++) {
        const lwi_field *tag = tags + (int64_t)slots[hit] * lwi_record_words(width);
        lwi_write_index(index_type, out->second, filled + hit, tag->whole);
        for (int64_t part = 0; part < width / LWI_NARROW; part++) {
            packet shift;
            memcpy(&shift, tag + 1 + part * LWI_NARROW, sizeof shift);
            shift -= home[part];
            memcpy(out->shifts + (filled + hit) * axes + part * LWI_NARROW, &shift, sizeof shift);
        }
    }
}

/* Buffers j and S. */
LWI_INLINE void buffer_pairs(writer *out, uint32_t key, const uint32_t *words, int64_t count,
                             lw_type index_type) {
    const lwi_particle_job *job = out->job;
    lwi_images images;
    if (job->shift_bits != 0) {
        unpack_keys(job->shift_bits, key, words, count, index_type,
                    (char *)out->second + out->filled * lwi_lane_size(index_type),
                    out->shifts + out->filled * LWI_NARROW);
    } else if (lwi_width_of(job) == LWI_NARROW) {
        (void)recall_images(job, key >> LWI_KEY_SHIFT, &images, LWI_NARROW);
        copy_tags(out, images.shift, words, count, index_type, LWI_NARROW);
    } else {
        (void)recall_images(job, key >> LWI_KEY_SHIFT, &images, LWI_WIDE);
        copy_tags(out, images.shift, words, count, index_type, LWI_WIDE);
    }
}

LWI_INLINE void find_vectors(writer *__restrict out, int64_t particle, int64_t count, lw_type type,
                             int dimensions, int width) {
    lw_particles particles = out->job->particles;
    particles.type = type;
    particles.dimensions = dimensions;
    const lwi_lattice *lattice = &out->job->lattices[lwi_system_of(&particles, particle)];
    const lw_type index_type = out->job->index_type;
    for (int64_t entry = out->filled, end = entry + count; entry < end; entry++) {
        int32_t shift[LWI_WIDE];
        double vector[LWI_WIDE];
        (void)lwi_read_shift(out->shifts, dimensions, entry, shift, width);
        (void)lwi_pair_vector(&particles, lattice->cell, particle,
                              lwi_read_index(index_type, out->second, entry), shift, vector, width);
        for (int axis = 0; axis < width; axis++) {
            out->vectors[entry * dimensions + axis] = vector[axis];
        }
    }
}

/* Buffers D, from j and S. */
static __attribute__((noinline)) void buffer_vectors(writer *out, int64_t particle, int64_t count) {
    const lw_type type = out->job->particles.type;
    const int dimensions = out->job->particles.dimensions;
    if (dimensions < LWI_NARROW) {
        find_vectors(out, particle, count, type, dimensions, LWI_NARROW);
    } else if (dimensions > LWI_NARROW) {
        find_vectors(out, particle, count, type, dimensions, LWI_WIDE);
    } else if (type == LW_F32) {
        find_vectors(out, particle, count, LW_F32, LWI_NARROW, LWI_NARROW);
    } else {
        find_vectors(out, particle, count, LW_F64, LWI_NARROW, LWI_NARROW);
    }
}

/* Adds the pairs of the home with this key. It reads whole vectors of words. */
static void write_pairs(writer *out, uint32_t key, const uint32_t *words, int64_t count) {
    const lwi_particle_job *job = out->job;
    const int64_t particle = key >> particle_shift(job->shift_bits);
    for (int64_t done = 0; done < count;) {
        const int64_t taken = next_entries(out, count - done);
        if (job->index_type == LW_I32) {
            buffer_pairs(out, key, words + done, taken, LW_I32);
        } else {
            buffer_pairs(out, key, words + done, taken, LW_I64);
        }
        if (lwi_wants_geometry(job)) {
            buffer_vectors(out, particle, taken);
        }
        finish_entries(out, particle, taken);
        done += taken;
    }
}

static void write_padding(writer *out, int64_t particle, int64_t count) {
    const lwi_particle_job *job = out->job;
    const int64_t axes = job->particles.dimensions;
    while (count > 0) {
        const int64_t taken = next_entries(out, count);
        fill_entries(out->second, lwi_lane_size(job->index_type), out->filled, taken,
                     ~(lwi_vector){0});
        fill_entries(out->shifts, axes * sizeof *out->shifts, out->filled, taken, (lwi_vector){0});
        fill_entries(out->vectors, axes * sizeof *out->vectors, out->filled,
                     lwi_wants_geometry(job) ? taken : 0, (lwi_vector){0});
        finish_entries(out, particle, taken);
        count -= taken;
    }
}

#endif
