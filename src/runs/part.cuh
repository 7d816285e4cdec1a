/* A warp's part of the keys or values: 32 rows of 32 elements in shared memory, a row for each
 * lane. Elements narrower than 32 bits are widened there. */
#ifndef LWI_RUNS_PART_CUH
#define LWI_RUNS_PART_CUH

#include "cuda/warp_scan.cuh"

enum { PART_SIZE = LWI_WARP * LWI_WARP };

/* The packets of each row are permuted, so that neither a row nor a column meets a bank twice. */
template <typename Word>
struct part_rows {
    static constexpr int per_packet = LWI_PACKET_BYTES / sizeof(Word);
    alignas(LWI_PACKET_BYTES) Word words[PART_SIZE];

    __device__ __forceinline__ Word &operator[](unsigned place) {
        return words[place ^ (place / LWI_WARP % 8 * per_packet)];
    }
};

/* The places in a part where runs start. A byte for each leaves room for larger tiles, and tells
 * the place within a quarter of the part. */
struct head_list {
    static constexpr int quarter = PART_SIZE / 4;
    uint8_t *bytes;
    int before_quarter[3]; /* heads before the second, third and fourth */

    __device__ __forceinline__ uint8_t &byte(unsigned head) const {
        return bytes[head ^ (head / (4 * LWI_WARP) * 4)]; /* permuted like the rows */
    }
    __device__ __forceinline__ int operator[](int head) const {
        return byte(head) + (head >= before_quarter[1]
                                 ? (head >= before_quarter[2] ? 3 * quarter : 2 * quarter)
                                 : (head >= before_quarter[0] ? quarter : 0));
    }
};

/* Calls `work` with a zero of the unsigned type that has `size` bytes, at most those of a Word. */
template <typename Word, typename Work>
LWI_DEVICE void with_size(int size, const Work &work) {
    if (size == sizeof(Word)) {
        work(Word{});
    } else if (size == 1) {
        work(uint8_t{});
    } else if (sizeof(Word) == 4 || size == 2) {
        work(uint16_t{});
    } else {
        work(uint32_t{});
    }
}

struct part_source {
    const void *array;
    int size;      /* of an element */
    uint64_t sign; /* the elements' top bit if it must be extended */
};

/* Reads a whole part from an aligned address. */
template <typename Element, typename Word>
LWI_DEVICE void load_packets(const Element *elements, Word sign, part_rows<Word> &rows) {
    constexpr int per_packet = part_rows<Word>::per_packet;
#pragma unroll 8
    for (int first = 0; first < PART_SIZE; first += LWI_WARP * per_packet) {
        const int place = first + lwi_lane() * per_packet;
        if constexpr (sizeof(Element) == sizeof(Word)) {
            lwi_copy_to_shared(&rows[place], elements + place);
        } else {
            const auto narrow = lwi_load_packet<per_packet>(elements + place);
            lwi_packet<Word> wide;
#pragma unroll
            for (int i = 0; i < per_packet; i++) {
                wide.items[i] = (narrow.items[i] ^ sign) - sign;
            }
            lwi_store_packet(&rows[place], wide);
        }
    }
}

/* Reads `present` elements from `begin`. Follow it with lwi_await_copies and __syncwarp. */
template <bool Narrow, typename Word>
LWI_DEVICE void load_part(const part_source &source, int64_t begin, int present,
                          part_rows<Word> &rows) {
    const auto sign = Word(source.sign);
    const auto with_elements = [&](const auto &work) {
        with_size<Word>(Narrow ? source.size : int(sizeof(Word)), [&](auto element) {
            work(static_cast<const decltype(element) *>(source.array) + begin);
        });
    };
    if (present == PART_SIZE && lwi_is_aligned(source.array, LWI_PACKET_BYTES)) {
        with_elements([&](const auto *elements) { load_packets(elements, sign, rows); });
        return;
    }
    constexpr int in_flight = 8;
#pragma unroll 1
    for (int first = 0; first < present; first += in_flight * LWI_WARP) {
        Word words[in_flight];
        with_elements([&](const auto *elements) {
#pragma unroll
            for (int i = 0; i < in_flight; i++) {
                words[i] = elements[min(first + i * LWI_WARP + lwi_lane(), present - 1)];
            }
        });
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            rows[first + i * LWI_WARP + lwi_lane()] = (words[i] ^ sign) - sign;
        }
    }
}

/* The same bits for floats that are equal as keys. */
template <typename Word>
LWI_DEVICE Word canonical_float(Word key) {
    constexpr auto infinity = Word(sizeof(Word) == 4 ? 0x7f800000 : uint64_t(0x7ff) << 52);
    const Word magnitude = key & ~Word(0) >> 1;
    return magnitude > infinity ? ~Word(0) : magnitude == 0 ? 0 : key;
}

/* A bit for each key of this lane's row that differs from the one before. */
template <bool Floats, typename Word>
LWI_DEVICE uint32_t mark_changes(part_rows<Word> &keys, Word before_part) {
    constexpr int per_packet = part_rows<Word>::per_packet;
    const auto canonical = [](Word key) { return Floats ? canonical_float(key) : key; };
    const int row = lwi_lane() * LWI_WARP;
    Word before = canonical(row != 0 ? keys[row - 1] : before_part);
    uint32_t changes = 0;
#pragma unroll(Floats ? 1 : 8)
    for (int first = 0; first < LWI_WARP; first += per_packet) {
        const auto packet = lwi_load_packet<per_packet>(&keys[row + first]);
#pragma unroll
        for (int i = 0; i < per_packet; i++) {
            const Word key = canonical(packet.items[i]);
            if (key != before) {
                changes |= 1U << (first + i);
            }
            before = key;
        }
    }
    return changes;
}

/* `so_far` counts the heads up to the end of this lane's row. */
LWI_DEVICE head_list list_heads(uint32_t heads, uint32_t so_far, uint8_t (&bytes)[PART_SIZE]) {
    head_list list = {bytes, {}};
#pragma unroll
    for (int i = 0; i < 3; i++) {
        list.before_quarter[i] =
            int(__shfl_sync(LWI_ALL_LANES, so_far, (i + 1) * LWI_WARP / 4 - 1));
    }
    while (heads != 0) {
        const int column = LWI_WARP - 1 - __clz(int(heads));
        heads ^= 1U << column;
        list.byte(--so_far) = uint8_t(lwi_lane() * LWI_WARP + column);
    }
    return list;
}

/* Leaves at each head the total of the run that ends before it, as far as that run is in the part.
 * Returns, in the last lane, the total from the part's last head on, or else of the whole part. */
template <lw_op Op, typename T, typename Word>
LWI_DEVICE T fold_part(uint32_t heads, uint64_t flip, part_rows<Word> &values) {
    constexpr int per_packet = part_rows<Word>::per_packet;
    const int row = lwi_lane() * LWI_WARP;
    T total = lwi_neutral<Op, T>();
#pragma unroll 2
    for (int first = 0; first < LWI_WARP; first += per_packet) {
        Word *place = &values[row + first];
        auto packet = lwi_load_packet<per_packet>(place);
#pragma unroll
        for (int i = 0; i < per_packet; i++) {
            const T value = lwi_bit_cast<T>(Word(packet.items[i] ^ (Op == LW_MIN ? flip : 0)));
            packet.items[i] = lwi_bit_cast<Word>(total);
            const bool restarts = (heads >> first & 1U << i) != 0;
            total = lwi_combine<Op>(restarts ? lwi_neutral<Op, T>() : total, value);
        }
        lwi_store_packet(place, packet);
    }
    const unsigned restarted = __ballot_sync(LWI_ALL_LANES, heads != 0)
                               << (LWI_WARP - 1 - lwi_lane());
    const T open = lwi_warp_scan<Op>(total, min(lwi_lane(), __clz(int(restarted))));
    const T before = lwi_shuffle_up(open, 1);
    if (heads != 0 && row != 0) {
        Word &first = values[row + __ffs(int(heads)) - 1];
        first = lwi_bit_cast<Word>(lwi_combine<Op>(before, lwi_bit_cast<T>(first)));
    }
    return open;
}

/* Sets output[base + i] to item(i) for i in from..to. The warp's stores are aligned. */
template <typename T, typename Item>
LWI_DEVICE void write_items(T *output, int64_t base, int from, int to, const Item &item) {
    int i = lwi_lane() - int(base & (LWI_WARP - 1));
#pragma unroll 2
    for (i += i < from ? LWI_WARP : 0; i < to; i += LWI_WARP) {
        output[base + i] = T(item(i));
    }
}

#endif
