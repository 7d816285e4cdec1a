/* How the CPU names an image.
 *
 * Shifts are usually so small that a key has room for one, between its particle and the bit that
 * marks a home. Each axis then has job->shift_bits, and the difference of two keys holds a whole
 * pair. Otherwise that is 0, keys are as in images.h, and each slot has a tag too. In both cases
 * the keys of a half list are those above the home's.
 *
 * A search gives a word for each hit: its key if that is packed, and else its slot. */
#ifndef LWI_KEYS_H
#define LWI_KEYS_H

#include "cpu/simd.h"
#include "particles/pairs.h"

enum { LANES = LWI_VECTOR_BYTES / sizeof(uint32_t) };

LWI_INLINE int particle_shift(int shift_bits) {
    return shift_bits != 0 ? 1 + LWI_NARROW * shift_bits : LWI_KEY_SHIFT;
}

LWI_INLINE int field_shift(int shift_bits, int axis) {
    return 1 + (LWI_NARROW - 1 - axis) * shift_bits;
}

/* A field is the shift plus a quarter of its range. It fits if it stays in the lower half, which
 * leaves room for differences. `fields` gathers their bits. */
LWI_INLINE uint32_t pack_shift(int shift_bits, const int32_t *shift, uint32_t *fields) {
    uint32_t packed = 0;
    for (int axis = 0; axis < LWI_NARROW; axis++) {
        const uint32_t field = (uint32_t)shift[axis] + (1U << shift_bits) / 4;
        *fields |= field;
        packed |= field << field_shift(shift_bits, axis);
    }
    return packed;
}

LWI_INLINE bool fields_fit(int shift_bits, uint32_t fields) {
    return (uint64_t)fields * 2 >> shift_bits == 0;
}

/* What unpack_pair needs added to the keys that a home pairs with. */
LWI_INLINE uint32_t pair_offset(int shift_bits, uint32_t home) {
    uint32_t offset = 0;
    for (int axis = 0; axis < LWI_NARROW; axis++) {
        offset += (1U << shift_bits) / 2 << field_shift(shift_bits, axis);
    }
    return offset - (home & ((1U << particle_shift(shift_bits)) - 2));
}

/* Returns the other particle. */
LWI_INLINE int32_t unpack_pair(int shift_bits, uint32_t sum, int32_t *shift) {
    for (int axis = 0; axis < LWI_NARROW; axis++) {
        const uint32_t field = sum >> field_shift(shift_bits, axis) & ((1U << shift_bits) - 1);
        shift[axis] = (int32_t)field - (1 << shift_bits) / 2;
    }
    return (int32_t)(sum >> (1 + LWI_NARROW * shift_bits));
}

/* Finds a particle's images again, and returns its system. */
LWI_INLINE int64_t recall_images(const lwi_particle_job *job, int64_t particle, lwi_images *images,
                                 int width) {
    const int64_t system = lwi_system_of(&job->particles, particle);
    double position[LWI_WIDE];
    lwi_read_position(&job->particles, particle, position, width);
    lwi_find_images(&job->lattices[system], position, images, width);
    return system;
}

#endif
