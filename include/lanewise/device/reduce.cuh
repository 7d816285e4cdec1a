/* Reductions inside your own CUDA kernels. Needs C++17 and nothing else of lanewise.
 *
 * A team is part of a warp, a warp or a block. All its threads make the same call, and all receive
 * the result. Threads are numbered as CUDA forms warps: x fastest, then y, then z. Keys and values
 * may have any trivially copyable type. docs/device-header.md has examples. */
#ifndef LANEWISE_DEVICE_REDUCE_CUH
#define LANEWISE_DEVICE_REDUCE_CUH

#include <string.h>

#define LW_DEVICE __device__ __forceinline__

/* A team of consecutive threads in one warp. Make one with the functions below. */
struct lw_lanes {
    unsigned callers; /* the lanes that make each call together */
    int first;        /* lane of the team's first thread */
    int rank;         /* this thread's number in the team */
    int size;
};

/* A block as a team, and its shared memory. Make them with lw_block and lw_block_storage. */
template <int Words>
struct lw_block_words {
    unsigned words[Words][32 + 1]; /* a column for each warp, and one for the result */
};
template <int Words>
struct lw_block_team {
    lw_block_words<Words> *storage;
    int rank;
    int size;
};

namespace lw_detail {

enum { WARP = 32, RESULT_COLUMN = WARP };

template <typename... Types>
constexpr int words_in = (0 + ... + int((sizeof(Types) + sizeof(unsigned) - 1) / sizeof(unsigned)));

LW_DEVICE int thread_rank() {
    return int(threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z));
}

LW_DEVICE int block_size() {
    return int(blockDim.x * blockDim.y * blockDim.z);
}

/* The `size` lanes from `first`, which call by themselves. */
LW_DEVICE lw_lanes lanes_from(int first, int size, int lane) {
    return {~0U >> (WARP - size) << first, first, lane - first, size};
}

template <typename T, typename Shuffle>
LW_DEVICE T shuffled(T value, const Shuffle &shuffle) {
    unsigned words[words_in<T>] = {};
    memcpy(words, &value, sizeof value);
    for (unsigned &word : words) {
        word = shuffle(word);
    }
    memcpy(static_cast<void *>(&value), words, sizeof value);
    return value;
}

template <typename T>
LW_DEVICE T from_lane(const lw_lanes &team, T value, int rank) {
    return shuffled(
        value, [&](unsigned word) { return __shfl_sync(team.callers, word, team.first + rank); });
}

/* After the step of each distance, a thread holds the result of twice that many threads from
 * itself upwards. So operands stay in order, and no identity is needed. */
template <typename T, typename Combine>
LW_DEVICE T fold_into_first(const lw_lanes &team, T value, const Combine &combine) {
    for (int distance = 1; distance < team.size; distance *= 2) {
        const T other = shuffled(
            value, [&](unsigned word) { return __shfl_down_sync(team.callers, word, distance); });
        if (team.rank + distance < team.size) {
            value = combine(value, other);
        }
    }
    return value;
}

/* References to some of the caller's variables. */
template <typename... Types>
struct variables {
    template <typename Visit>
    LW_DEVICE void each(const Visit &) const {}
};
template <typename First, typename... Rest>
struct variables<First, Rest...> {
    First &first;
    variables<Rest...> rest;

    LW_DEVICE explicit variables(First &head, Rest &...tail) : first(head), rest{tail...} {}

    template <typename Visit>
    LW_DEVICE void each(const Visit &visit) const {
        visit(first);
        rest.each(visit);
    }
};

/* The two kinds of task. Each reduces its variables, in place, over lanes of one warp. */
template <typename T, typename Combine>
struct combination {
    static constexpr int words = words_in<T>;
    Combine combine;
    variables<T> held;

    LW_DEVICE void run(const lw_lanes &team) const {
        held.first = from_lane(team, fold_into_first(team, held.first, combine), 0);
    }
};

template <typename Compare, typename Key, typename... Values>
struct contest {
    static constexpr int words = words_in<Key, Values...>;
    Compare beats;
    variables<Key, Values...> held;

    struct entrant {
        Key key;
        int rank;
    };

    /* Only keys go through the tree. Each value then moves once, from the winner. */
    LW_DEVICE void run(const lw_lanes &team) const {
        const auto better = [&](const entrant &lower, const entrant &higher) {
            return beats(higher.key, lower.key) ? higher : lower;
        };
        const entrant best = fold_into_first(team, entrant{held.first, team.rank}, better);
        const int winner = from_lane(team, best.rank, 0);
        held.each([&](auto &variable) { variable = from_lane(team, variable, winner); });
    }
};

template <int Words, typename... Tasks>
LW_DEVICE void save(lw_block_words<Words> &storage, int column, const Tasks &...tasks) {
    int row = 0;
    const auto save_one = [&](const auto &variable) {
        unsigned words[words_in<decltype(variable)>] = {};
        memcpy(words, &variable, sizeof variable);
        for (const unsigned word : words) {
            storage.words[row++][column] = word;
        }
    };
    (tasks.held.each(save_one), ...);
}

template <int Words, typename... Tasks>
LW_DEVICE void restore(const lw_block_words<Words> &storage, int column, const Tasks &...tasks) {
    int row = 0;
    const auto restore_one = [&](auto &variable) {
        unsigned words[words_in<decltype(variable)>];
        for (unsigned &word : words) {
            word = storage.words[row++][column];
        }
        memcpy(static_cast<void *>(&variable), words, sizeof variable);
    };
    (tasks.held.each(restore_one), ...);
}

template <typename... Tasks>
LW_DEVICE void run(const lw_lanes &team, const Tasks &...tasks) {
    if (team.size > 1) {
        (tasks.run(team), ...);
    }
}

/* The warps' columns are read only between the two barriers, and the result's is written only
 * there, so the next call needs no barrier before it. */
template <int Words, typename... Tasks>
LW_DEVICE void run(const lw_block_team<Words> &team, const Tasks &...tasks) {
    static_assert((0 + ... + Tasks::words) <= Words,
                  "lw_block_storage must list the type of every key and value of the call");
    const int lane = team.rank % WARP;
    const int warps = (team.size + WARP - 1) / WARP;
    const int from_this_warp = team.size - (team.rank - lane);
    if (team.size % WARP == 0 || from_this_warp >= WARP) {
        run(lanes_from(0, WARP, lane), tasks...);
    } else {
        run(lanes_from(0, from_this_warp, lane), tasks...);
    }
    if (warps == 1) {
        return;
    }
    if (lane == 0) {
        save(*team.storage, team.rank / WARP, tasks...);
    }
    __syncthreads();
    if (team.rank < warps) {
        restore(*team.storage, lane, tasks...);
        run(lanes_from(0, warps, lane), tasks...);
        if (lane == 0) {
            save(*team.storage, RESULT_COLUMN, tasks...);
        }
    }
    __syncthreads();
    restore(*team.storage, RESULT_COLUMN, tasks...);
}

} // namespace lw_detail

/* This thread's part, when each warp divides into parts of `width` threads, from 1 to 32. The end
 * of the warp or of the block cuts a part short. Parts are independent: they may branch apart. */
LW_DEVICE lw_lanes lw_warp_part(int width) {
    const int thread = lw_detail::thread_rank();
    const int lane = thread % lw_detail::WARP;
    const int first = lane - lane % width;
    const int in_block = lw_detail::block_size() - (thread - lane);
    const int left = (in_block < lw_detail::WARP ? in_block : int(lw_detail::WARP)) - first;
    return lw_detail::lanes_from(first, left < width ? left : width, lane);
}

/* The same in fewer instructions, if `width` is a power of two and all 32 threads of the warp make
 * each call together. */
LW_DEVICE lw_lanes lw_warp_part_in_step(int width) {
    const int lane = lw_detail::thread_rank() % lw_detail::WARP;
    return {~0U, lane & -width, lane & (width - 1), width};
}

/* This thread's warp. The last one of a block may have fewer than 32 threads. */
LW_DEVICE lw_lanes lw_warp() {
    return lw_warp_part(lw_detail::WARP);
}

/* Declare it __shared__, listing the type of every key and value of the largest call. Calls may
 * follow each other on it at once; put __syncthreads() between a call and any other use. */
template <typename... Types>
using lw_block_storage = lw_block_words<lw_detail::words_in<Types...>>;

/* This thread's block, of 1 to 1,024 threads. */
template <int Words>
LW_DEVICE lw_block_team<Words> lw_block(lw_block_words<Words> &storage) {
    return {&storage, lw_detail::thread_rank(), lw_detail::block_size()};
}

/* Comparators. Any function object will do whose (a, b) says that a beats b, in a strict weak
 * order. These two are not one if a key is NaN. */
struct lw_less {
    template <typename T>
    LW_DEVICE bool operator()(const T &a, const T &b) const {
        return a < b;
    }
};
struct lw_greater {
    template <typename T>
    LW_DEVICE bool operator()(const T &a, const T &b) const {
        return b < a;
    }
};

/* Combines the team's values in thread order. `combine` must be associative, and need not be
 * commutative. The order of operations depends only on the team's size. */
template <typename Team, typename T, typename Combine>
LW_DEVICE T lw_team_reduce(const Team &team, T value, Combine combine) {
    lw_detail::run(team,
                   lw_detail::combination<T, Combine>{combine, lw_detail::variables<T>(value)});
    return value;
}

template <typename Team, typename T>
LW_DEVICE T lw_team_sum(const Team &team, T value) {
    return lw_team_reduce(team, value, [](const T &a, const T &b) { return T(a + b); });
}

/* A key with its comparator and its values, for lw_team_keys. It refers to the variables. */
template <typename Compare, typename Key, typename... Values>
LW_DEVICE lw_detail::contest<Compare, Key, Values...> lw_keyed(Compare beats, Key &key,
                                                               Values &...values) {
    return {beats, lw_detail::variables<Key, Values...>(key, values...)};
}

/* lw_team_key_value for several independent keys, which share a block's two barriers. No variable
 * may appear twice. */
template <typename Team, typename... Keyed>
LW_DEVICE void lw_team_keys(const Team &team, const Keyed &...keyed) {
    lw_detail::run(team, keyed...);
}

/* Replaces every thread's key and values with those of the thread whose key is best. Of equal keys,
 * the lowest thread's wins. */
template <typename Team, typename Compare, typename Key, typename... Values>
LW_DEVICE void lw_team_key_value(const Team &team, Compare beats, Key &key, Values &...values) {
    lw_team_keys(team, lw_keyed(beats, key, values...));
}

#endif
