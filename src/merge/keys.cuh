/* The kind of a kernel's keys, as a constant for the functions of keys.h. */
#ifndef LWI_MERGE_KEYS_CUH
#define LWI_MERGE_KEYS_CUH

#include "merge/keys.h"
#include "sort/key_number.cuh"

template <typename Key>
LWI_DEVICE lwi_key_kind kind_of() {
    return {int(sizeof(Key)), lwi_floating<Key>};
}

#endif
