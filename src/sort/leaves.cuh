/* The sample sort's last step: each block gathers a few whole bins and sorts them. */
#ifndef LWI_SORT_LEAVES_CUH
#define LWI_SORT_LEAVES_CUH

#include "sort/local_sort.cuh"
#include "sort/tasks.cuh"

enum { RANKED_ROWS = 2, RANKED_KEYS = RANKED_ROWS * TILE_THREADS };

template <typename Number, typename Item>
struct leaf_shared {
    using local_type = local_shared<Number, Item>;
    static constexpr int rows = local_type::rows;
    static constexpr int slots = local_type::slots;
    local_type local;
    run_list<slots> list;
    task_feed feed;
};

template <typename Item, typename Held, int Rows, int Slots>
LWI_DEVICE void gather_leaf(const run_list<Slots> &list, const void *source, int count,
                            Held (&held)[Rows]) {
    gather_rows<TILE_THREADS>(list, static_cast<const Item *>(source), int(own_thread()), count,
                              held);
}

/* Whether the keys can be had back from their numbers. Keys with one number differ only in bits
 * that are not compared, or as zeros or NaNs. */
template <typename Number>
LWI_DEVICE bool are_plain(const key_format &format, const ruler<Number> &rule) {
    constexpr Number zero = ~(~Number(0) >> 1);
    const bool zero_or_nan = (rule.low <= zero && zero <= rule.high) || rule.high == ~Number(0);
    return Number(format.order.mask) == ~Number(0) && !(format.floats && zero_or_nan);
}

template <typename Number, typename Shared>
LWI_DEVICE void store_plain_keys(const tile_pass &pass, const tile_task &task,
                                 const ruler<Number> &rule, bool whole, const Shared &local) {
    constexpr Number zero = ~(~Number(0) >> 1);
    /* Floats have one sign here, so their bits step up or down with their numbers. */
    const bool falling = pass.format.floats && rule.low < zero;
    const Number offset = falling ? ~Number(0) : pass.format.floats ? zero : 0;
    const Number inverted = Number(pass.format.order.flip) ^ (falling ? ~Number(0) : 0);
    with_key_target<Number>(pass, [&](auto *target, auto convert) {
        const auto store = [&](auto number_at) {
            store_items<Shared::rows>(target + task.position, int(task.count), [&](int place) {
                return convert((number_at(local.words[place]) + offset) ^ inverted);
            });
        };
        if (whole) {
            store([&](uint32_t word) { return number_in_word(rule, word); });
        } else {
            store([&](uint32_t word) { return local.numbers[word & SLOT_MASK]; });
        }
    });
}

/* Moves a leaf's items into the order of the words' slots. */
template <typename From, typename To, typename Shared>
LWI_DEVICE void move_by_slots(const void *source, void *target, const tile_task &task,
                              Shared &shared) {
    auto *staged = reinterpret_cast<From *>(shared.local.values);
    From held[Shared::rows];
    gather_leaf<From>(shared.list, source, int(task.count), held);
    __syncthreads();
    stage_rows(held, staged);
    __syncthreads();
    store_items<Shared::rows>(
        static_cast<To *>(target) + task.position, int(task.count),
        [&](int place) { return staged[shared.local.words[place] & SLOT_MASK]; });
}

template <typename Number, typename Item>
LWI_DEVICE void sort_leaf(const tile_pass &pass, const tile_task &task,
                          leaf_shared<Number, Item> &shared) {
    const int count = int(task.count);
    Number numbers[leaf_shared<Number, Item>::rows];
    gather_leaf<Number>(shared.list, pass.source.keys, count, numbers);
    to_numbers(pass.format, numbers);
    const ruler<Number> rule = measure_numbers(numbers, shared.local);
    if (pass.value_size != 0 && pass.source.values != nullptr) {
        prefetch_runs(shared.list, pass.source.values, pass.value_size, count);
    }
    const bool plain = are_plain(pass.format, rule);
    const bool whole =
        sort_numbers(numbers, count, rule, pass.value_size != 0 || !plain, shared.local);
    if (pass.target.keys != nullptr && plain) {
        store_plain_keys(pass, task, rule, whole, shared.local);
    } else if (pass.target.keys != nullptr) {
        move_by_slots<Number, Number>(pass.source.keys, pass.target.keys, task, shared);
    }
    with_value_types<Item>(pass, [&](auto from, auto to) {
        if (pass.source.values == nullptr) { /* an argsort of a whole row */
            store_items<leaf_shared<Number, Item>::rows>(
                static_cast<decltype(to) *>(pass.target.values) + task.position, count,
                [&](int place) { return shared.local.words[place] & SLOT_MASK; });
            return;
        }
        move_by_slots<decltype(from), decltype(to)>(pass.source.values, pass.target.values, task,
                                                    shared);
    });
}

/* Leaves the slice's numbers in order in shared memory, and gives this thread's their ranks. */
template <typename Number>
LWI_DEVICE void rank_within_slice(const Number (&own)[RANKED_ROWS], int count,
                                  uint32_t (&ranks)[RANKED_ROWS], Number *numbers) {
    const int thread = int(own_thread());
    stage_rows(own, numbers);
    __syncthreads();
#pragma unroll 4
    for (int slot = 0; slot < count; slot++) {
        const Number other = numbers[slot];
        for (int row = 0; row < RANKED_ROWS; row++) {
            const bool is_ahead = slot < row * TILE_THREADS + thread;
            ranks[row] += (other < own[row]) | ((other == own[row]) & is_ahead) ? 1 : 0;
        }
    }
    __syncthreads();
    for (int row = 0; row < RANKED_ROWS && row * TILE_THREADS + thread < count; row++) {
        numbers[ranks[row]] = own[row];
    }
}

/* Leaves in `words` how many of the bin's other keys come before each rank of the slice. */
template <typename Number, typename Item>
LWI_DEVICE void count_other_keys(const tile_pass &pass, const tile_task &task, uint32_t own_count,
                                 leaf_shared<Number, Item> &shared) {
    constexpr uint32_t slots = leaf_shared<Number, Item>::slots;
    auto &local = shared.local;
    clear_shared<RANKED_KEYS * sizeof(uint32_t)>(local.words);
    for (uint32_t done = 0; done < task.count; done += slots) {
        const uint32_t count = min(task.count - done, slots);
        __syncthreads();
        list_runs(pass.read, task, done, int(count), shared.list);
#pragma unroll 2
        for (uint32_t slot = own_thread(); slot < count; slot += TILE_THREADS) {
            const uint32_t source = source_of(shared.list, slot / LWI_WARP, slot % LWI_WARP);
            const Number other =
                to_number(pass.format, static_cast<const Number *>(pass.source.keys)[source]);
            const bool is_later = done + slot >= task.skip;
            uint32_t rank = 0;
            for (uint32_t step = RANKED_KEYS; step != 0; step /= 2) {
                const Number probe = local.numbers[min(rank + step, own_count) - 1];
                const bool passes = (probe < other) | ((probe == other) & is_later);
                rank = passes ? min(rank + step, own_count) : rank;
            }
            if (rank < own_count && done + slot - task.skip >= own_count) {
                atomicAdd(&local.words[rank], 1U);
            }
        }
    }
    __syncthreads();
    uint32_t counts[RANKED_ROWS];
    read_stretch(local.words, counts);
    counts[0] += sum_earlier_threads(counts[0] + counts[1], local.totals);
    counts[1] += counts[0];
    write_stretch(local.words, counts);
    __syncthreads();
}

/* A sample that misleads is rare, and the bin that it leaves too large is seldom much so. Blocks
 * share such a bin in slices. Each sorts its own, and finds where the other keys would go in it. */
template <typename Number, typename Item>
LWI_DEVICE void rank_slice(const tile_pass &pass, const tile_task &task,
                           leaf_shared<Number, Item> &shared) {
    const auto *keys = static_cast<const Number *>(pass.source.keys);
    const int own_count = int(min(task.count - task.skip, uint32_t(RANKED_KEYS)));
    const int thread = int(own_thread());
    uint32_t sources[RANKED_ROWS];
    Number own[RANKED_ROWS];
    uint32_t ranks[RANKED_ROWS] = {};
    for (int row = 0; row < RANKED_ROWS; row++) {
        const int slot = min(row * TILE_THREADS + thread, own_count - 1);
        sources[row] = source_of(shared.list, slot / LWI_WARP, slot % LWI_WARP);
        own[row] = to_number(pass.format, keys[sources[row]]);
    }
    rank_within_slice(own, own_count, ranks, shared.local.numbers);
    count_other_keys(pass, task, own_count, shared);
    for (int row = 0; row < RANKED_ROWS && row * TILE_THREADS + thread < own_count; row++) {
        const uint32_t place = task.position + ranks[row] + shared.local.words[ranks[row]];
        if (pass.target.keys != nullptr) {
            with_key_target<Number>(pass, [&](auto *target, auto convert) {
                target[place] = convert(keys[sources[row]]);
            });
        }
        with_value_types<Item>(pass, [&](auto from, auto to) {
            static_cast<decltype(to) *>(pass.target.values)[place] =
                static_cast<const decltype(from) *>(pass.source.values)[sources[row]];
        });
    }
}

template <typename Number, typename Item>
LWI_DEVICE void sort_leaves(const tile_pass &pass, leaf_shared<Number, Item> &shared) {
    if (*pass.outcome != UNDER_WAY) {
        return;
    }
    const auto fetch = [&](tile_task &task, uint32_t ticket) {
        fetch_task(task, pass.tasks[ticket]);
    };
    const auto draw = [&](uint32_t) { return draw_in_order(*pass.queue); };
    for_each_task(*pass.queue, shared.feed, draw, fetch, [&](const tile_task &task) {
        const uint32_t listed = task.kind == RANK_KEYS
                                    ? min(task.count - task.skip, uint32_t(RANKED_KEYS))
                                    : task.count;
        list_runs(pass.read, task, task.skip, int(listed), shared.list);
        if (task.kind == RANK_KEYS) {
            rank_slice(pass, task, shared);
            return;
        }
        if (task.kind == COPY_KEYS) {
            copy_tile<Number, Item>(pass, task, shared.list);
            return;
        }
        sort_leaf(pass, task, shared);
    });
}

#endif
