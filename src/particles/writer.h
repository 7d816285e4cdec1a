/* Writing a run of entries on the CPU. They gather in buffers, where stores may overshoot, and a
 * large list then streams past the cache. */
#ifndef LWI_WRITER_H
#define LWI_WRITER_H

#include "cpu/simd.h"
#include "particles/pairs.h"

enum { BUFFERED_ENTRIES = 256, BUFFERED_ARRAYS = 5, MOST_ENTRY_BYTES = 3 * 8 + (4 + 8) * LWI_WIDE };

typedef struct buffered_array {
    char *target;
    char *buffer;
    int64_t entry_bytes;
} buffered_array;

typedef struct writer {
    lwi_particle_job job; /* whose arrays are the buffers */
    buffered_array arrays[BUFFERED_ARRAYS];
    int array_count;
    bool streaming;
    int64_t first_entry; /* of those in the buffers */
    int64_t filled;
    _Alignas(LWI_CACHE_LINE) char memory[BUFFERED_ENTRIES * MOST_ENTRY_BYTES +
                                         BUFFERED_ARRAYS * LWI_CACHE_LINE];
} writer;

static void open_writer(writer *out, const lwi_particle_job *job, int64_t first_entry) {
    out->job = *job;
    lw_neighbor_arrays *own = &out->job.arrays;
    const int64_t index = lwi_lane_size(job->index_type);
    const int64_t real = lwi_lane_size(job->particles.type);
    const int64_t axes = job->particles.dimensions;
    const lwi_array_part parts[BUFFERED_ARRAYS] = {{&own->first, index},
                                                   {&own->second, index},
                                                   {&own->shifts, axes * (int64_t)sizeof(int32_t)},
                                                   {&own->distances, real},
                                                   {&own->vectors, axes * real}};
    char *next = out->memory;
    int64_t bytes = 0;
    out->array_count = 0;
    for (const lwi_array_part *part = parts; part < parts + BUFFERED_ARRAYS; part++) {
        buffered_array array = {NULL, next, part->bytes};
        memcpy((void *)&array.target, part->field, sizeof array.target);
        if (array.target != NULL) {
            memcpy(part->field, (const void *)&next, sizeof next);
            out->arrays[out->array_count++] = array;
            next += BUFFERED_ENTRIES * part->bytes + LWI_CACHE_LINE;
            bytes += part->bytes * job->entries;
        }
    }
    out->streaming = bytes >= LWI_STREAMING_BYTES;
    out->first_entry = first_entry;
    out->filled = 0;
}

static void stream_bytes(char *target, const char *source, int64_t bytes) {
    int64_t done = lwi_min(bytes, (int64_t)(-(uintptr_t)target % LWI_CACHE_LINE));
    const int64_t end = bytes - (bytes - done) % LWI_CACHE_LINE;
    memcpy(target, source, (size_t)done);
    for (; done < end; done += LWI_VECTOR_BYTES) {
        lwi_stream(target + done, lwi_load(source + done));
    }
    memcpy(target + end, source + end, (size_t)(bytes - end));
}

static void flush_writer(writer *out) {
    for (const buffered_array *array = out->arrays; array < out->arrays + out->array_count;
         array++) {
        char *target = array->target + out->first_entry * array->entry_bytes;
        if (out->streaming) {
            stream_bytes(target, array->buffer, out->filled * array->entry_bytes);
        } else {
            memcpy(target, array->buffer, (size_t)(out->filled * array->entry_bytes));
        }
    }
    out->first_entry += out->filled;
    out->filled = 0;
}

static void close_writer(writer *out) {
    flush_writer(out);
    lwi_stream_fence();
}

/* Repeats a vector over some entries of a buffer, which may be NULL. */
LWI_INLINE void fill_entries(void *buffer, int64_t entry_bytes, int64_t first, int64_t count,
                             lwi_vector pattern) {
    for (int64_t byte = 0; buffer != NULL && byte < count * entry_bytes; byte += LWI_VECTOR_BYTES) {
        lwi_store((char *)buffer + first * entry_bytes + byte, pattern);
    }
}

/* A tag moves as one packet, and what follows its shift is overwritten by the next. */
LWI_INLINE void buffer_tags(const writer *out, const lwi_probe *probe, const uint32_t *slots,
                            int64_t count, lw_type index_type, int width) {
    typedef uint32_t packet __attribute__((vector_size(16)));
    const lwi_particle_job *job = &out->job;
    packet home[LWI_WIDE / LWI_NARROW];
    for (int64_t part = 0; part < width / LWI_NARROW; part++) {
        memcpy(&home[part], lwi_record(job->tags, probe->home, width) + 1 + part * LWI_NARROW,
               sizeof(packet));
    }
    const lwi_field *tags = job->tags;
    const int64_t axes = job->particles.dimensions;
    const int64_t filled = out->filled;
    void *second = job->arrays.second;
    int32_t *shifts = job->arrays.shifts;
#pragma GCC unroll 2
    for (int64_t hit = 0; hit < count; hit++) {
        const lwi_field *tag = tags + (int64_t)slots[hit] * lwi_record_words(width);
        lwi_write_index(index_type, second, filled + hit, tag->whole);
        for (int64_t part = 0; shifts != NULL && part < width / LWI_NARROW; part++) {
            packet shift;
            memcpy(&shift, tag + 1 + part * LWI_NARROW, sizeof shift);
            shift -= home[part];
            memcpy(shifts + (filled + hit) * axes + part * LWI_NARROW, &shift, sizeof shift);
        }
    }
}

LWI_INLINE void buffer_geometry(const writer *out, int64_t particle, const uint32_t *slots,
                                int64_t count, lw_type type, int dimensions, int width) {
    lwi_particle_job job = out->job; /* a copy, which no store can alias */
    job.particles.type = type;
    job.particles.dimensions = dimensions;
    const lwi_probe *probe = lwi_probe_of(&job, particle, width);
    const lwi_lattice *lattice = &job.lattices[probe->system];
    const int64_t filled = out->filled;
    for (int64_t hit = 0; hit < count; hit++) {
        int32_t shift[LWI_WIDE];
        const int32_t other = lwi_read_tag(&job, probe, slots[hit], shift, width);
        lwi_write_geometry(&job, lattice->cell, filled + hit, particle, other, shift, width);
    }
}

LWI_INLINE void buffer_pairs(const writer *out, int64_t particle, const uint32_t *slots,
                             int64_t count, int width) {
    const lwi_particle_job *job = &out->job;
    const lwi_probe *probe = lwi_probe_of(job, particle, width);
    if (job->index_type == LW_I32) {
        buffer_tags(out, probe, slots, count, LW_I32, width);
    } else {
        buffer_tags(out, probe, slots, count, LW_I64, width);
    }
    if (!lwi_wants_geometry(job)) {
        return;
    }
    const lw_type type = job->particles.type;
    if (width == LWI_WIDE || job->particles.dimensions != LWI_NARROW) {
        buffer_geometry(out, particle, slots, count, type, job->particles.dimensions, width);
    } else if (type == LW_F32) {
        buffer_geometry(out, particle, slots, count, LW_F32, LWI_NARROW, LWI_NARROW);
    } else {
        buffer_geometry(out, particle, slots, count, LW_F64, LWI_NARROW, LWI_NARROW);
    }
}

static void buffer_padding(const writer *out, int64_t count) {
    for (const buffered_array *array = out->arrays; array < out->arrays + out->array_count;
         array++) {
        const bool second = array->buffer == out->job.arrays.second;
        fill_entries(array->buffer, array->entry_bytes, out->filled, count,
                     lwi_splat(second ? UINT64_MAX : 0, 8));
    }
}

/* Adds a particle's pairs with these slots, or without slots its padding. The buffers are flushed
 * at round numbers of entries, so that aligned arrays get whole cache lines. */
static void write_entries(writer *out, int64_t particle, const uint32_t *slots, int64_t count) {
    const lwi_particle_job *job = &out->job;
    const int64_t index = lwi_lane_size(job->index_type);
    for (int64_t done = 0; done < count;) {
        const int64_t room = BUFFERED_ENTRIES - (out->first_entry + out->filled) % BUFFERED_ENTRIES;
        const int64_t taken = lwi_min(room, count - done);
        if (slots == NULL) {
            buffer_padding(out, taken);
        } else if (lwi_width_of(job) == LWI_NARROW) {
            buffer_pairs(out, particle, slots + done, taken, LWI_NARROW);
        } else {
            buffer_pairs(out, particle, slots + done, taken, LWI_WIDE);
        }
        fill_entries(job->arrays.first, index, out->filled, taken,
                     index == 4 ? lwi_splat(particle, 4) : lwi_splat(particle, 8));
        out->filled += taken;
        done += taken;
        if (taken == room) {
            flush_writer(out);
        }
    }
}

#endif
