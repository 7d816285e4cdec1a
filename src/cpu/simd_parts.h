/* Partial loads and stores for instruction sets that have no byte masks. */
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

#endif
