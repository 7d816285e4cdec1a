/* Arg-min, arg-max and key-value reduction on the GPU.
 *
 * The winner is the least pair of a score, which orders keys, and an order, which settles ties. A
 * thread scores only each packet's least key and keeps the best packet, and looks inside that once,
 * at the end of its range. Values are fetched for the winner alone. */
#include "reduce/least.cuh"
#include "reduce/shares.cuh"

namespace {

struct key_plan {
    lwi_key key;
    uint64_t flip;
    uint64_t identity;
};

struct key_task {
    int key_count;
    int widest_key;
    key_plan keys[LW_MAX_KEYS];
    lw_column columns[LW_MAX_COLUMNS];
};

/* Copies an item, or zeros if `source` is NULL. */
template <typename Word>
LWI_DEVICE void copy_words(char *target, const char *source, size_t bytes) {
#pragma unroll 1
    for (size_t i = 0; i < bytes; i += sizeof(Word)) {
        *reinterpret_cast<Word *>(target + i) =
            source != NULL ? *reinterpret_cast<const Word *>(source + i) : Word{};
    }
}

/* `winner` counts from the start of the array, and is negative for an empty group. */
LWI_DEVICE void fetch_value(const lw_column &column, int64_t group, int64_t winner) {
    const size_t size = column.value_size;
    char *target = static_cast<char *>(column.winners) + group * size;
    const char *source =
        winner >= 0 ? static_cast<const char *>(column.values) + winner * size : NULL;
    const uintptr_t bits = uintptr_t(target) | uintptr_t(source) | size;
    if (bits % sizeof(uint4) == 0) {
        copy_words<uint4>(target, source, size);
    } else if (bits % sizeof(uint32_t) == 0) {
        copy_words<uint32_t>(target, source, size);
    } else {
        copy_words<uint8_t>(target, source, size);
    }
}

/* Packed, or its padding would be shuffled too. */
#pragma pack(push, 4)
template <typename Score>
struct entrant {
    Score score;
    uint64_t order; /* the place in the array, with its 63 bits inverted if the last tie wins */
};
#pragma pack(pop)

/* The least among the lanes that are `running`, of which only those that hold it go on running. */
template <typename Word>
LWI_DEVICE Word least_running(Word word, bool &running) {
    if constexpr (sizeof(Word) == 8) {
        const uint64_t high = least_running(uint32_t(word >> 32), running);
        return high << 32 | least_running(uint32_t(word), running);
    } else {
        const uint32_t least = __reduce_min_sync(LWI_ALL_LANES, running ? word : UINT32_MAX);
        running &= word == least;
        return least;
    }
}

template <typename Reducer, typename Score>
LWI_DEVICE entrant<Score> lwi_merge_warp(entrant<Score> mine) {
    bool running = true;
    const Score score = least_running(mine.score, running);
    return {score, least_running(mine.order, running)};
}

template <typename T>
struct winner_finder {
    using element = T;
    using word = lwi_word<sizeof(T)>;
    using score = lwi_word<sizeof(lwi_promoted<T>)>;
    using partial = entrant<score>;
    struct tally {
        score best;
        uint32_t order; /* as an entrant's, for the packet's number, in 31 bits */
        uint4 flipped;
    };

    const T *input;
    word flip;
    uint32_t order_flip;
    const key_plan &plan;
    const lw_column *columns;

    LWI_DEVICE partial nothing() {
        return {~score(0), UINT64_MAX};
    }
    LWI_DEVICE partial merge(partial a, partial b) {
        return b.score < a.score || (b.score == a.score && b.order < a.order) ? b : a;
    }
    LWI_DEVICE tally start() {
        return {~score(0), UINT32_MAX, {}};
    }
    LWI_METHOD T padding(const T *) const {
        return lwi_bit_cast<T>(plan.identity);
    }
    LWI_METHOD void add(tally &seen, lwi_packet<T> packet, int number) const {
        const lwi_packet<T> flipped = lwi_flip_packet(packet, flip);
        const score least = score_of(lwi_least(flipped));
        const uint32_t order = uint32_t(number) ^ order_flip;
        if (least < seen.best || (least == seen.best && order < seen.order)) {
            seen = {least, order, lwi_bit_cast<uint4>(flipped)};
        }
    }
    LWI_METHOD uint64_t flip_order(uint64_t order) const {
        return order ^ (uint64_t(order_flip) << 32 | (order_flip << 1 | order_flip));
    }
    LWI_METHOD partial close(const tally &seen, lwi_span span) const {
        if (seen.order == UINT32_MAX) {
            return nothing();
        }
        const auto packet = lwi_bit_cast<lwi_packet<T>>(seen.flipped);
        const T best = T(lwi_least(packet));
        uint32_t ties = 0;
#pragma unroll
        for (int i = 0; i < LWI_COUNT_OF(packet.items); i++) {
            const T item = packet.items[i];
            ties |= uint32_t((item == best) | (item != item)) << i;
        }
        const int item = order_flip != 0 ? 31 - __clz(int(ties)) : __ffs(int(ties)) - 1;
        /* Padding wins only by a tie with its neighbour in the span. */
        const int first = int(seen.order ^ order_flip) * LWI_COUNT_OF(packet.items);
        const int place = min(max(first + item, span.begin), span.end - 1);
        return {seen.best, flip_order(uint64_t(span.origin + place))};
    }
    LWI_METHOD void write(lwi_group group, partial best) const {
        const lwi_key &key = plan.key;
        const uint64_t index = flip_order(best.order) - uint64_t(group.begin);
        const bool found = index < uint64_t(group.length);
        if (key.indices != NULL) {
            key.indices[group.number] = found ? int64_t(index) : -1;
        }
        const int64_t winner = found ? group.begin + int64_t(index) : -1;
        if (key.winners != NULL) {
            static_cast<T *>(key.winners)[group.number] = found ? input[winner] : padding(NULL);
        }
#pragma unroll 1
        for (int i = 0; i < key.column_count; i++) {
            fetch_value(columns[key.first_column + i], group.number, winner);
        }
    }
};

} // namespace

template <>
struct lwi_reducers_of<key_task> {
    static __host__ __device__ int count(const key_task &task) {
        return task.key_count;
    }
    static int widest_element(const key_task &task) {
        return task.widest_key;
    }
    template <typename Work>
    LWI_DEVICE void visit(const key_task &task, int which, const Work &work) {
        const key_plan &plan = task.keys[which];
        lwi_with_element(plan.key.type, [&](auto element) {
            using T = decltype(element);
            work(winner_finder<T>{
                static_cast<const T *>(plan.key.keys), lwi_word<sizeof(T)>(plan.flip),
                plan.key.ties == LW_TIES_LAST ? uint32_t(INT32_MAX) : 0, plan, task.columns});
        });
    }
};

lw_status lwi_key_value_cuda(lw_context *context, const void *untyped) {
    const auto *job = static_cast<const lwi_key_value_job *>(untyped);
    key_task task = {};
    task.key_count = job->key_count;
    task.widest_key = 1;
    for (int i = 0; i < job->key_count; i++) {
        const lwi_key &key = job->keys[i];
        task.keys[i] = {key, lwi_order_flip(key.op, key.type), lwi_identity(key.op, key.type).u64};
        task.widest_key = int(lwi_max(task.widest_key, int64_t(lw_type_size(key.type))));
    }
    memcpy(task.columns, job->columns, sizeof task.columns);
    return lwi_reduce_groups(context, task, job->shape);
}
