/* Moving a GPU sort's values one at a time, whatever their size. */
#ifndef LWI_SORT_VALUES_CUH
#define LWI_SORT_VALUES_CUH

#include "sort/radix.cuh"

template <typename Unit>
LWI_DEVICE void copy_units(const void *source, int64_t from, void *target, int64_t to, int size) {
    const int units = size / int(sizeof(Unit));
#pragma unroll 1
    for (int i = 0; i < units; i++) {
        lwi_global(static_cast<Unit *>(target))[to * units + i] =
            lwi_global(static_cast<const Unit *>(source))[from * units + i];
    }
}

LWI_DEVICE void copy_value(value_format format, const void *source, int64_t from, void *target,
                           int64_t to) {
    if (format.unit == 16) {
        copy_units<uint4>(source, from, target, to, sizeof(uint4));
    } else if (format.unit == 8) {
        copy_units<uint64_t>(source, from, target, to, format.size);
    } else if (format.unit == 4) {
        copy_units<uint32_t>(source, from, target, to, format.size);
    } else {
        copy_units<uint8_t>(source, from, target, to, format.size);
    }
}

#endif
