/* Keys whose sample is in order are copied to the output, while the copy checks all of them. */
#ifndef LWI_SORT_SORTED_CUH
#define LWI_SORT_SORTED_CUH

#include "sort/tasks.cuh"

enum { SORTED_ROWS = 12, SORTED_SLOTS = SORTED_ROWS * TILE_THREADS };

/* Calls store(index, load(index)) for this thread's indices from `begin`, with all loads first. */
template <typename Load, typename Store>
LWI_DEVICE void pass_on(uint32_t begin, uint32_t count, Load load, Store store) {
    const uint32_t first = begin + own_thread();
    decltype(load(0)) held[SORTED_ROWS];
#pragma unroll
    for (int row = 0; row < SORTED_ROWS; row++) {
        held[row] = load(min(first + row * TILE_THREADS, count - 1));
    }
#pragma unroll
    for (int row = 0; row < SORTED_ROWS; row++) {
        if (first + row * TILE_THREADS < count) {
            store(first + row * TILE_THREADS, held[row]);
        }
    }
}

template <typename Number>
LWI_DEVICE void check_and_copy(const tile_pass &pass, uint32_t begin, uint32_t count,
                               Number *target) {
    const auto *keys = static_cast<const Number *>(pass.source.keys);
    struct neighbours {
        Number keys[2];
    };
    bool falls = false;
    pass_on(
        begin, count,
        [&](uint32_t index) {
            return neighbours{{keys[index], keys[min(index + 1, count - 1)]}};
        },
        [&](uint32_t index, neighbours pair) {
            if (target != nullptr && target != keys) {
                target[index] = pair.keys[0];
            }
            to_numbers(pass.format, pair.keys);
            falls |= pair.keys[1] < pair.keys[0];
        });
    if (falls) {
        decline(pass.outcome);
    }
}

/* Does nothing unless the outcome is LOOKS_SORTED, and changes that if the keys are not. */
template <typename Number, typename Item>
LWI_DEVICE void copy_if_sorted(tile_pass pass, uint32_t count, sort_arrays output, bool widens) {
    pass.widens = widens;
    for (uint32_t begin = blockIdx.x * SORTED_SLOTS;
         begin < count && lwi_load_relaxed(pass.outcome) == LOOKS_SORTED;
         begin += gridDim.x * SORTED_SLOTS) {
        check_and_copy(pass, begin, count, static_cast<Number *>(output.keys));
        with_value_types<Item>(pass, [&](auto /*from*/, auto to) {
            using Value = decltype(to);
            const auto *values = static_cast<const Value *>(pass.source.values);
            if (values != output.values) {
                pass_on(
                    begin, count,
                    [&](uint32_t index) {
                        return values != nullptr ? values[index] : Value(index);
                    },
                    [&](uint32_t index, Value value) {
                        static_cast<Value *>(output.values)[index] = value;
                    });
            }
        });
    }
}

#endif
