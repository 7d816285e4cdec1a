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
    constexpr int last = LWI_CHUNK_SLOTS - 1;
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

/* Each plane of spots. With these at hand, an address is one instruction. */
struct lwi_planes {
    const lwi_field *of[1 + LWI_WIDE];
};

/* The slots that a turn of a search takes. */
template <int Width>
constexpr int LWI_STRIDE = (Width == LWI_NARROW ? 2 : 1) * LWI_PACKET_SLOTS;

/* Makes room for a turn's bits, which go into the low word. */
template <int Width>
LWI_DEVICE void lwi_carry_bits(uint2 &bits) {
    bits.y = __funnelshift_l(bits.x, bits.y, LWI_STRIDE<Width>);
}

/* Shifts in a bit for each of the slots, in whole turns: whether a half list has it. */
template <int Width>
LWI_DEVICE uint64_t lwi_compare_keys(const lwi_field *keys, lwi_range slots, uint32_t bound) {
    uint2 later = {};
#pragma unroll 1
    for (uint32_t slot = slots.begin; slot < slots.end; slot += LWI_STRIDE<Width>) {
        lwi_carry_bits<Width>(later);
#pragma unroll
        for (int done = 0; done < LWI_STRIDE<Width>; done += LWI_PACKET_SLOTS) {
            const auto four = lwi_bit_cast<lwi_packet<uint32_t>>(lwi_read_bits(keys + slot + done));
#pragma unroll
            for (const uint32_t key : four.items) {
                later.x = __funnelshift_l(bound - key, later.x, 1);
            }
        }
    }
    return lwi_bit_cast<uint64_t>(later);
}

/* Searches the first chunk of some slots, and takes it off them. If it is `doubtful`, its hits must
 * be settled. */
template <int Width>
LWI_DEVICE lwi_chunk lwi_search_chunk(const lwi_planes &planes, const lwi_sphere &around, bool half,
                                      lwi_range &slots, bool &doubtful) {
    constexpr int packets = LWI_STRIDE<Width> / LWI_PACKET_SLOTS;
    constexpr uint64_t highest = uint64_t(1) << (LWI_CHUNK_SLOTS - 1);
    const uint32_t first = slots.begin / LWI_PACKET_SLOTS * LWI_PACKET_SLOTS;
    const uint32_t end = min(slots.end, first + LWI_CHUNK_SLOTS);
    int32_t closest = 0; /* to the shell's outside */
    uint2 hits = {};
    uint32_t slot = first;
#pragma unroll 1
    for (; slot < end; slot += LWI_STRIDE<Width>) {
        uint4 spots[packets][Width];
#pragma unroll
        for (int i = 0; i < packets * Width; i++) {
            spots[i / Width][i % Width] =
                lwi_read_bits(planes.of[1 + i % Width] + slot + i / Width * LWI_PACKET_SLOTS);
        }
        lwi_carry_bits<Width>(hits);
#pragma unroll
        for (int packet = 0; packet < packets; packet++) {
            lwi_compare_packet(around, spots[packet], hits.x, closest);
        }
    }
    lwi_chunk found = {};
    found.first = first;
    found.mask = lwi_bit_cast<uint64_t>(hits);
    if (half) {
        found.mask &= lwi_compare_keys<Width>(planes.of[0], {first, end},
                                              around.particle << LWI_KEY_SHIFT | LWI_AT_HOME);
    }
    /* With no slots there are no bits, so any shift will do. */
    found.mask = found.mask >> (slot - end) << ((first - end) % LWI_CHUNK_SLOTS);
    found.mask &= UINT64_MAX >> (slots.begin - first);
    found.mask &= ~(around.home - first < LWI_CHUNK_SLOTS ? highest >> (around.home - first) : 0);
    slots.begin = end;
    doubtful = closest <= lwi_doubtful_bits(around.shell);
    return found;
}

#endif
