/* core/layout.h for a list of arrays that is made by code. */
#ifndef LWI_LAYOUT_CUH
#define LWI_LAYOUT_CUH

#include "core/layout.h"
#include "cuda/gpu.h"

/* Calls list(array). There, array(pointer, count) asks for `count` items, at most LWI_MAX_ARRAYS
 * times. The pointers are set afterwards. */
template <typename List>
static lw_status lwi_scratch_arrays(lw_context *context, List list) {
    lwi_array_part parts[LWI_MAX_ARRAYS];
    int listed = 0;
    list([&](auto *&pointer, int64_t count) { parts[listed++] = LWI_PART(pointer, count); });
    return lwi_scratch_parts(context, parts, listed);
}

#endif
