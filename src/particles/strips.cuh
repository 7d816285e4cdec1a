/* One GPU thread's search of one strip.
 *
 * The slots that a particle looks at make nine strips, in the order of its pairs: a row each in
 * three dimensions, several rows in more, and a part of a row in fewer or in a small system. */
#ifndef LWI_STRIPS_CUH
#define LWI_STRIPS_CUH

#include "cuda/ptx.cuh"
#include "particles/chunks.cuh"
#include "particles/tally.cuh"

/* A particle's probe, in registers. */
struct lwi_sphere {
    lwi_place place;
    float center[LWI_WIDE];
    lwi_shell shell;
    uint32_t home;
    int32_t particle;
};

template <int Width>
LWI_DEVICE lwi_sphere lwi_sphere_of(const lwi_particle_job &job, int32_t particle) {
    const lwi_probe *probe = lwi_probe_of(&job, particle, Width);
    lwi_sphere around = {{probe->place.spread, probe->place.hash, probe->place.bucket, {}},
                         {},
                         {},
                         probe->home,
                         particle};
#pragma unroll
    for (int axis = 0; axis < Width; axis++) {
        around.place.within[axis] = probe->place.within[axis];
        around.center[axis] = lwi_spot_along(&job, around.home, axis);
    }
    around.shell = lwi_shell_of(lwi_margin_at(around.center, Width));
    return around;
}

/* What is left of a strip. */
struct lwi_cursor {
    lwi_range slots;
    int row;
    int last_row;
};

template <int Width>
LWI_DEVICE lwi_range lwi_slots_in_row(const lwi_particle_job &job, const lwi_sphere &around,
                                      int number) {
    const lwi_row row = lwi_row_numbered(number, Width);
    const lwi_place &place = around.place;
    const lwi_range buckets = lwi_buckets_in_row(&place, &row, Width);
    const uint32_t binned = 0U - (place.spread != 0); /* a branch would keep loads apart */
    return lwi_slots_of(&job, {(buckets.begin & binned) | (place.hash & ~binned),
                               (buckets.end & binned) | (place.bucket & ~binned)});
}

/* The dimensions in which the particle has rows. */
LWI_DEVICE int lwi_axes_of(const lwi_particle_job &job, const lwi_sphere &around) {
    return around.place.spread != 0 ? job.particles.dimensions : 1;
}

/* In up to three dimensions. */
LWI_DEVICE int lwi_row_of_strip(int axes, unsigned strip) {
    return int(axes == LWI_NARROW ? strip : axes == 2 ? strip / 3 : 0);
}

LWI_DEVICE lwi_range lwi_share_of_strip(lwi_range row, int axes, unsigned strip) {
    if (axes >= LWI_NARROW) {
        return row;
    }
    const uint32_t length = row.end - row.begin;
    const uint32_t share = (axes == 2 ? length / 3 : length / LWI_STRIPS) + 1;
    const uint32_t begin = row.begin + min(length, share * (axes == 2 ? strip % 3 : strip));
    return {begin, min(row.end, begin + share)};
}

template <int Width>
LWI_DEVICE lwi_cursor lwi_open_strip(const lwi_particle_job &job, const lwi_sphere &around,
                                     int strip) {
    const int axes = lwi_axes_of(job, around);
    const bool wide = Width == LWI_WIDE && axes > LWI_NARROW;
    const int rows = wide ? lwi_row_count(axes) / LWI_STRIPS : 1;
    const int row = wide ? strip * rows : lwi_row_of_strip(axes, strip);
    return {lwi_share_of_strip(lwi_slots_in_row<Width>(job, around, row), axes, strip), row,
            row + rows - 1};
}

/* Moves on to a row with slots left, and says whether there is one. */
template <int Width>
LWI_DEVICE bool lwi_has_slots(const lwi_particle_job &job, const lwi_sphere &around,
                              lwi_cursor &at) {
    while (Width == LWI_WIDE && at.slots.begin >= at.slots.end && at.row < at.last_row) {
        at.slots = lwi_slots_in_row<Width>(job, around, ++at.row);
    }
    return at.slots.begin < at.slots.end;
}

/* Says whether a slot that is near is within the cutoff. */
template <int Width>
LWI_DEVICE bool lwi_settle(const lwi_particle_job &job, const lwi_sphere &around, uint32_t slot) {
    float square = 0;
#pragma unroll
    for (int axis = 0; axis < Width; axis++) {
        const float gap = lwi_spot_along(&job, slot, axis) - around.center[axis];
        square += gap * gap;
    }
    if (square < around.shell.inner) {
        return true;
    }
    const lwi_field *tag = lwi_record(job.tags, slot, Width);
    const lwi_field *home = lwi_record(job.tags, around.home, Width);
    int32_t shift[Width];
#pragma unroll
    for (int axis = 0; axis < Width; axis++) {
        shift[axis] = tag[1 + axis].whole - home[1 + axis].whole;
    }
    const uint32_t system = lwi_probe_of(&job, around.particle, Width)->system;
    return lwi_is_within(&job, system, around.particle, tag->whole, shift, Width);
}

/* Drops the hits of a chunk that are beyond the cutoff. */
template <int Width>
LWI_DEVICE void lwi_settle_chunk(const lwi_particle_job &job, const lwi_sphere &around,
                                 lwi_chunk &chunk) {
    constexpr int last = 2 * LWI_WORD_SLOTS - 1;
    for (uint64_t left = chunk.mask; left != 0; left &= left - 1) {
        const int bit = __ffsll(left) - 1;
        chunk.mask ^= uint64_t(!lwi_settle<Width>(job, around, chunk.first + last - bit)) << bit;
    }
}

enum { LWI_PACKET_SLOTS = 4 };

/* Shifts a bit into `hits` for each slot of a packet: the sign of its excess. */
template <int Width>
LWI_DEVICE void lwi_compare_packet(const lwi_sphere &around, const uint4 (&planes)[Width],
                                   uint32_t &hits, int32_t &closest) {
#pragma unroll
    for (int slot = 0; slot < LWI_PACKET_SLOTS; slot++) {
        float excess = -around.shell.outer;
#pragma unroll
        for (int axis = 0; axis < Width; axis++) {
            const float gap =
                lwi_bit_cast<lwi_packet<float>>(planes[axis]).items[slot] - around.center[axis];
            excess = fmaf(gap, gap, excess);
        }
        closest = min(closest, __float_as_int(excess));
        hits = __funnelshift_l(__float_as_uint(excess), hits, 1);
    }
}

/* Shifts in a bit for each of `count` slots, rounded up to batches: whether a half list has it. */
template <int Packets>
LWI_DEVICE uint32_t lwi_compare_keys(const lwi_field *keys, int count, uint32_t bound) {
    uint32_t later = 0;
#pragma unroll 1
    for (int done = 0; done < count; done += Packets * LWI_PACKET_SLOTS) {
#pragma unroll
        for (int packet = 0; packet < Packets; packet++, keys += LWI_PACKET_SLOTS) {
            const auto four = lwi_bit_cast<lwi_packet<uint32_t>>(lwi_read_bits(keys));
#pragma unroll
            for (const uint32_t key : four.items) {
                later = __funnelshift_l(bound - key, later, 1);
            }
        }
    }
    return later;
}

/* The hits of a word that starts at a packet, among the slots of a range that reaches into it. */
template <int Width>
LWI_DEVICE uint32_t lwi_search_word(const lwi_particle_job &job, const lwi_sphere &around,
                                    uint32_t first, lwi_range slots, int32_t &closest) {
    constexpr int packets = Width == LWI_NARROW ? 2 : 1;
    const auto count = int(min(uint32_t(LWI_WORD_SLOTS), slots.end - first));
    uint32_t hits = 0;
    int done = 0;
#pragma unroll 1
    for (; done < count; done += packets * LWI_PACKET_SLOTS) {
        uint4 planes[packets][Width];
#pragma unroll
        for (int i = 0; i < packets * Width; i++) {
            planes[i / Width][i % Width] =
                lwi_read_bits(job.spots + (1 + i % Width) * job.pitch + (first + done) +
                              i / Width * LWI_PACKET_SLOTS);
        }
#pragma unroll
        for (int packet = 0; packet < packets; packet++) {
            lwi_compare_packet(around, planes[packet], hits, closest);
        }
    }
    if (job.half) {
        hits &= lwi_compare_keys<packets>(job.spots + first, count,
                                          around.particle << LWI_KEY_SHIFT | LWI_AT_HOME);
    }
    // NOLINTNEXTLINE(clang-analyzer-core.*): `count` is at least 1
    hits = hits >> (done - count) << (LWI_WORD_SLOTS - count);
    hits &= ~0U >> (max(first, slots.begin) - first);
    hits &= around.home - first < LWI_WORD_SLOTS ? ~(0x80000000U >> (around.home - first)) : ~0U;
    return hits;
}

/* Searches the first chunk of some slots, and takes it off them. If it is `doubtful`, its hits must
 * be settled. */
template <int Width>
LWI_DEVICE lwi_chunk lwi_search_chunk(const lwi_particle_job &job, const lwi_sphere &around,
                                      lwi_range &slots, bool &doubtful) {
    int32_t closest = 0; /* to the shell's outside */
    lwi_chunk found = {};
    found.first = slots.begin / LWI_PACKET_SLOTS * LWI_PACKET_SLOTS;
    const uint32_t end = min(slots.end, found.first + 2 * LWI_WORD_SLOTS);
    int shift = LWI_WORD_SLOTS;
#pragma unroll 1
    for (uint32_t first = found.first; first < end; first += LWI_WORD_SLOTS, shift = 0) {
        found.mask |= uint64_t(lwi_search_word<Width>(job, around, first, slots, closest)) << shift;
    }
    slots.begin = end;
    doubtful = closest <= lwi_doubtful_bits(around.shell);
    return found;
}

#endif
