/* A level of the sample sort: each block gathers a tile, groups it by bin, and writes it whole. */
#ifndef LWI_SORT_GROUP_CUH
#define LWI_SORT_GROUP_CUH

#include "cuda/ptx_bulk.cuh"
#include "sort/divider.cuh"
#include "sort/sorted.cuh"
#include "sort/tasks.cuh"

/* If more threads than this find their neighbour's first key in their own bin, votes are faster
 * than atomic operations. */
enum { MOST_ALIKE_THREADS = TILE_THREADS / 2 };

struct group_arguments {
    tile_pass pass; /* without tasks at the first level, whose tiles are slices of the input */
    edge_table written;
    uint32_t bins;
    row_layout rows;
    const void *dividers;
    segment *counted; /* the segments, if this level must count their bins */
    sort_arrays output;
    bool widens; /* positions, in the output */
};

template <typename Number, typename Item>
struct group_shared {
    static constexpr int rows = sizeof(Item) == 4 ? 20 : 12;
    static constexpr int rows_at_once = 4; /* that search together */
    static constexpr int slots = rows * TILE_THREADS;
    alignas(LINE_BYTES) unsigned char staged[slots * sizeof(Item) + LINE_BYTES];
    place_shared places;
    divider<Number> divide;
    run_list<slots> list;
    task_feed feed;
};

template <typename Number>
LWI_DEVICE void fetch_divider(divider<Number> &divide, const divider<Number> &source) {
    for (unsigned i = own_thread(); i < sizeof divide / sizeof(uint4); i += TILE_THREADS) {
        lwi_copy_to_shared(reinterpret_cast<uint4 *>(&divide) + i,
                           reinterpret_cast<const uint4 *>(&source) + i);
    }
}

template <typename Item, typename Shared>
LWI_DEVICE void load_tile(const tile_task &task, const Item *source, Item (&held)[Shared::rows],
                          const Shared &shared) {
    const int first = first_slot<Shared::rows>();
    const int count = int(task.count);
    if (task.runs != 0) {
        gather_rows<LWI_WARP>(shared.list, source, first, count, held);
        return;
    }
    const Item *own = source + task.position + first;
    if (count == Shared::slots) {
#pragma unroll
        for (int row = 0; row < Shared::rows; row++) {
            held[row] = own[row * LWI_WARP];
        }
        return;
    }
#pragma unroll
    for (int row = 0; row < Shared::rows; row++) {
        held[row] = row * LWI_WARP < count - first ? own[row * LWI_WARP] : 0;
    }
}

/* At the first level. Declines the job if a key does not fit. */
template <int Rows>
LWI_DEVICE void load_narrowed(const tile_pass &pass, const tile_task &task,
                              uint32_t (&keys)[Rows]) {
    const int first = first_slot<Rows>();
    const auto *own = static_cast<const uint64_t *>(pass.source.keys) + task.position + first;
    uint64_t lost = 0;
#pragma unroll
    for (int row = 0; row < Rows; row++) {
        const uint64_t key = row * LWI_WARP < int(task.count) - first ? own[row * LWI_WARP] : 0;
        keys[row] = uint32_t(key);
        lost |= key ^ widened(pass, keys[row]);
    }
    if (lost != 0) {
        decline(pass.outcome);
    }
}

template <typename Number, typename Shared>
LWI_DEVICE void load_keys(const tile_pass &pass, const tile_task &task,
                          Number (&keys)[Shared::rows], const Shared &shared) {
    if constexpr (sizeof(Number) == 4) {
        if (pass.narrows_keys) {
            load_narrowed(pass, task, keys);
            return;
        }
    }
    load_tile(task, static_cast<const Number *>(pass.source.keys), keys, shared);
}

/* Whether the order of equal keys could show: in their values, or in bits that are not compared. */
template <typename Number, int Rows>
LWI_DEVICE bool order_shows(const tile_pass &pass, const Number (&keys)[Rows]) {
    constexpr Number sign = ~(~Number(0) >> 1);
    constexpr auto infinity = Number(sizeof(Number) == 4 ? 0x7f800000 : 0x7ff0000000000000);
    bool shows = pass.value_size != 0 || Number(pass.format.order.mask) != ~Number(0);
    if (pass.format.floats && !shows) {
#pragma unroll
        for (int row = 0; row < Rows; row++) {
            shows |= (keys[row] == sign) | ((keys[row] & ~sign) > infinity);
        }
    }
    return shows;
}

template <typename Number, typename Shared>
LWI_DEVICE void route_keys(const key_format &format, const Number (&keys)[Shared::rows], int count,
                           uint32_t (&routes)[Shared::rows], const Shared &shared) {
    if (!shared.divide.has_table) {
        const ruler<Number> rule = shared.divide.rule;
        with_key_kind<Number>(format, [&](auto zero) {
#pragma unroll
            for (int row = 0; row < Shared::rows; row++) {
                routes[row] = cell_of(rule, number_of<decltype(zero)>(keys[row], format.order));
            }
        });
    } else {
#pragma unroll
        for (int first = 0; first < Shared::rows; first += Shared::rows_at_once) {
            Number numbers[Shared::rows_at_once];
#pragma unroll
            for (int i = 0; i < Shared::rows_at_once; i++) {
                numbers[i] = keys[first + i];
            }
            to_numbers(format, numbers);
            look_up_bins(shared.divide, numbers, routes + first);
        }
    }
    if (count < Shared::slots) {
        const int left = count - first_slot<Shared::rows>();
#pragma unroll
        for (int row = 0; row < Shared::rows; row++) {
            routes[row] = row * LWI_WARP < left ? routes[row] : uint32_t(PADDING_BIN);
        }
    }
}

LWI_DEVICE void write_edges(const group_arguments &group, const tile_task &task,
                            const uint16_t *starts) {
    const uint32_t bin = own_thread();
    if (bin <= group.bins) {
        edge_of(group.written, task.tile, bin) = task.position + starts[bin];
    }
    if (group.counted != nullptr && bin < group.bins && starts[bin + 1] != starts[bin]) {
        atomicAdd(&group.counted[task.segment].bin_counts[bin],
                  uint32_t(starts[bin + 1] - starts[bin]));
    }
}

/* Puts the items at their places in shared memory, in step with their target's lines. */
template <typename Item, typename Shared>
LWI_DEVICE Item *stage_items(const Item (&held)[Shared::rows],
                             const uint32_t (&routes)[Shared::rows], const Item *target,
                             Shared &shared) {
    Item *staged = reinterpret_cast<Item *>(shared.staged + uintptr_t(target) % LINE_BYTES);
#pragma unroll
    for (int row = 0; row < Shared::rows; row++) {
        staged[routes[row]] = held[row];
    }
    lwi_offer_to_bulk_stores();
    return staged;
}

/* Call await_store and synchronise before staging more. */
template <int Rows, typename Item>
LWI_DEVICE void store_staged(Item *target, const Item *staged, int count) {
    constexpr int line = LINE_BYTES / sizeof(Item);
    __syncthreads();
    if constexpr (!LWI_HAS_BULK_STORES) {
        store_items<Rows>(target, count, [&](int place) { return staged[place]; });
    } else if (own_thread() < 2 * line) {
        const int head = min(int((0 - uintptr_t(target)) % LINE_BYTES / sizeof(Item)), count);
        const int body = (count - head) / line * line;
        const int end = int(own_thread()) + (int(own_thread()) < head ? 0 : body);
        if (own_thread() == 0 && body != 0) {
            lwi_bulk_store(target + head, staged + head, body * sizeof(Item));
        }
        if (end < count) {
            target[end] = staged[end];
        }
    }
}

LWI_DEVICE void await_store() {
    if (own_thread() == 0) {
        lwi_await_bulk_stores();
    }
}

template <typename Value, typename Shared>
LWI_DEVICE void move_values(const tile_pass &pass, const tile_task &task,
                            const uint32_t (&routes)[Shared::rows], Shared &shared) {
    Value values[Shared::rows];
    if (pass.source.values != nullptr) {
        load_tile(task, static_cast<const Value *>(pass.source.values), values, shared);
    } else {
        const uint32_t first = task.skip + first_slot<Shared::rows>();
#pragma unroll
        for (int row = 0; row < Shared::rows; row++) {
            values[row] = first + row * LWI_WARP;
        }
    }
    await_store();
    __syncthreads();
    Value *target = static_cast<Value *>(pass.target.values) + task.position;
    store_staged<Shared::rows>(target, stage_items(values, routes, target, shared),
                               int(task.count));
}

/* Starts bringing the tile's values into the L2 cache. */
template <typename Shared>
LWI_DEVICE void prefetch_values(const tile_pass &pass, const tile_task &task,
                                const Shared &shared) {
    if (pass.value_size == 0 || pass.source.values == nullptr) {
        return;
    }
    if (task.runs != 0) {
        prefetch_runs(shared.list, pass.source.values, pass.value_size, int(task.count));
    } else if (own_thread() == 0) {
        lwi_prefetch_range(pass.source.values, int64_t(task.position) * pass.value_size,
                           int64_t(task.position + task.count) * pass.value_size);
    }
}

/* Likewise for what a task reads first. Only the smallest tiles stay there until they are used. */
template <typename Number>
LWI_DEVICE void prefetch_task(const tile_pass &pass, const tile_task *task) {
    const uint32_t run = own_thread();
    if (task == nullptr) {
        return;
    }
    if (run < task->runs) {
        lwi_prefetch(&edge_of(pass.read, task->first_run + run, task->first_bin));
        lwi_prefetch(&edge_of(pass.read, task->first_run + run, task->end_bin));
    } else if (run == 0 && sizeof(Number) == 4 && pass.value_size == 0 && !pass.narrows_keys) {
        lwi_prefetch_range(pass.source.keys, task->position * int64_t(sizeof(Number)),
                           (task->position + task->count) * int64_t(sizeof(Number)));
    }
}

template <typename Number, typename Item>
LWI_DEVICE void group_tile(const group_arguments &group, const tile_task &task,
                           group_shared<Number, Item> &shared) {
    constexpr int rows = group_shared<Number, Item>::rows;
    const tile_pass &pass = group.pass;
    Number keys[rows];
    load_keys(pass, task, keys, shared);
    shared.places.counters.of_block[own_thread()] = 0;
    lwi_await_copies();
    const bool shows = __syncthreads_or(order_shows(pass, keys)) != 0;
    uint32_t routes[rows];
    route_keys(pass.format, keys, int(task.count), routes, shared);
    prefetch_values(pass, task, shared);
    await_store();
    if (shows || __syncthreads_count(__shfl_xor_sync(LWI_ALL_LANES, routes[0], 1) == routes[0]) >
                     MOST_ALIKE_THREADS) {
        place_stably(routes, shared.places);
    } else {
        place_in_any_order(routes, shared.places);
    }
    prefetch_task<Number>(pass, task_after(shared.feed, task));
    Number *target = static_cast<Number *>(pass.target.keys) + task.position;
    store_staged<rows>(target, stage_items(keys, routes, target, shared), int(task.count));
    write_edges(group, task, shared.places.starts);
    if (pass.value_size == int(sizeof(Item))) {
        move_values<Item>(pass, task, routes, shared);
    } else if (sizeof(Item) == 8 && pass.value_size == 4) {
        move_values<uint32_t>(pass, task, routes, shared);
    }
}

template <typename Number, typename Item>
LWI_DEVICE void group_tiles(const group_arguments &group, group_shared<Number, Item> &shared) {
    const tile_pass &pass = group.pass;
    const auto *dividers = static_cast<const divider<Number> *>(group.dividers);
    if (!is_under_way(pass.outcome)) {
        if (pass.tasks == nullptr) {
            copy_if_sorted<Number, Item>(pass, group.rows.length, group.output, group.widens);
        }
        return;
    }
    const bool one_divider = pass.tasks == nullptr && group.rows.count == 1;
    if (one_divider) {
        fetch_divider(shared.divide, dividers[0]);
    }
    const auto fetch = [&](tile_task &task, uint32_t ticket) {
        if (pass.tasks != nullptr) {
            fetch_task(task, pass.tasks[ticket]);
            return;
        }
        task = {};
        task.tile = ticket;
        task.segment = uint16_t(ticket / group.rows.tiles);
        task.skip = ticket % group.rows.tiles * group.rows.tile_keys;
        task.position = task.segment * group.rows.pitch + task.skip;
        task.count = min(group.rows.tile_keys, group.rows.length - task.skip);
    };
    const auto draw = [&](uint32_t last) {
        if (pass.narrows_keys && lwi_load_relaxed(pass.outcome) != UNDER_WAY) {
            return UINT32_MAX;
        }
        return pass.tasks != nullptr ? draw_in_order(*pass.queue) : last + gridDim.x;
    };
    for_each_task(*pass.queue, shared.feed, draw, fetch, [&](const tile_task &task) {
        if (task.count == 0) {
            if (own_thread() <= group.bins) {
                edge_of(group.written, task.tile, own_thread()) = task.position;
            }
            return;
        }
        if (!one_divider && task.kind == ORDER_KEYS) {
            fetch_divider(shared.divide, dividers[task.segment]);
        }
        if (task.runs != 0) {
            list_runs(pass.read, task, task.skip, int(task.count), shared.list);
        }
        if (task.kind == ORDER_KEYS) {
            group_tile(group, task, shared);
        } else {
            copy_tile<Number, Item>(pass, task, shared.list);
        }
    });
    await_store();
}

#endif
