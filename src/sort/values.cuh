/* Moving a GPU sort's values one at a time, whatever their size. */
#ifndef LWI_SORT_VALUES_CUH
#define LWI_SORT_VALUES_CUH

#include "cuda/packet.cuh"
#include "cuda/ptx.cuh"

struct value_format {
    int size;
    int unit; /* the widest access that the size and the arrays' addresses allow */
};

template <typename... Arrays>
static value_format value_format_of(size_t size, Arrays... arrays) {
    return {int(size),
            int(lwi_common_alignment((size | ... | uintptr_t(arrays)), LWI_PACKET_BYTES))};
}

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
