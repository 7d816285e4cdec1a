/* Choosing a kernel by the kind of its keys. */
#ifndef LWI_MERGE_KEYS_CUH
#define LWI_MERGE_KEYS_CUH

#include "merge/keys.h"
#include "sort/values.cuh"

template <typename Key>
LWI_DEVICE lwi_key_kind kind_of() {
    return {int(sizeof(Key)), lwi_floating<Key>};
}

/* Calls `work` with a zero of the type that number_of takes for such keys. */
template <typename Work>
static lw_status with_key_type(lwi_key_kind kind, Work work) {
    switch (kind.size) {
    case 1:
        return work(uint8_t(0));
    case 2:
        return work(uint16_t(0));
    case 4:
        return kind.floating ? work(float(0)) : work(uint32_t(0));
    default:
        return kind.floating ? work(double(0)) : work(uint64_t(0));
    }
}

#endif
