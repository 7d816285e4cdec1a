/* Abseil's flat_hash_map, on one thread. Like ours, a map has its memory from the start. */
#include "harness/hashing.h"
#include "peers.h"

#include <absl/container/flat_hash_map.h>

namespace {

template <typename Word>
absl::flat_hash_map<Word, Word> map;

template <typename Word>
struct steps {
    static lw_status insert(const bench_work *work) {
        const auto *keys = static_cast<const Word *>(work->input);
        const auto *values = static_cast<const Word *>(work->side);
        for (int64_t i = 0; i < work->count; i++) {
            map<Word>.insert_or_assign(keys[i], values[i]);
        }
        return LW_OK;
    }

    static lw_status find(const bench_work *work) {
        const auto *keys = static_cast<const Word *>(work->input);
        for (int64_t i = 0; i < work->count; i++) {
            const auto found = map<Word>.find(keys[i]);
            static_cast<Word *>(work->output)[i] = found != map<Word>.end() ? found->second : 0;
        }
        return LW_OK;
    }

    /* Unlike clear, this keeps the memory. */
    static lw_status empty(const bench_work *) {
        map<Word>.erase(map<Word>.begin(), map<Word>.end());
        return LW_OK;
    }

    static lw_status close(const bench_work *work) {
        find(work);
        map<Word> = {};
        map<Word>.rehash(0);
        return LW_OK;
    }

    static lw_status number(const bench_work *work) {
        absl::flat_hash_map<Word, Word> ids;
        const auto *keys = static_cast<const Word *>(work->input);
        for (int64_t i = 0; i < work->count; i++) {
            static_cast<Word *>(work->output)[i] =
                ids.try_emplace(keys[i], ids.size()).first->second;
        }
        return LW_OK;
    }

    static const bench_peer *peer_for(const bench_extension *kind) {
        static const bench_peer inserts = {"Abseil", nullptr, empty, insert, close};
        static const bench_peer finds = {"Abseil", insert, nullptr, find, close};
        static const bench_peer numbers = {"Abseil", nullptr, nullptr, number, nullptr};
        return kind == &bench_map_insert ? &inserts : kind == &bench_map_find ? &finds : &numbers;
    }
};

} // namespace

const bench_peer *bench_abseil_peer(const bench_case *what) {
    return what->type == LW_U32 ? steps<uint32_t>::peer_for(what->extension)
                                : steps<uint64_t>::peer_for(what->extension);
}
