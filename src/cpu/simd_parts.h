/* The primitives of simd.h that all instruction sets without mask registers share. */
#ifndef LWI_SIMD_PARTS_H
#define LWI_SIMD_PARTS_H

LWI_INLINE lwi_vector lwi_load_part(const void *source, int64_t bytes) {
    lwi_vector vector = {0};
    memcpy(&vector, source, (size_t)bytes);
    return vector;
}

LWI_INLINE void lwi_store_part(void *target, lwi_vector vector, int64_t bytes) {
    memcpy(target, &vector, (size_t)bytes);
}

LWI_INLINE uint64_t lwi_equal_bits(lwi_vector a, lwi_vector b, lw_type type) {
    return lwi_mask_bits(lwi_equal(a, b, type), lwi_lane_size(type));
}

#endif
