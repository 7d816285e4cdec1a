/* Moving a warp's share of a scan between global and shared memory.
 *
 * The rows are numbered as one sequence, without their gaps. Shared memory holds its elements in
 * that order. */
#ifndef LWI_SCAN_TILE_CUH
#define LWI_SCAN_TILE_CUH

#include "scan/arithmetic.cuh"

enum { SCAN_MOST_PACKETS = 9 }; /* for each lane */

struct scan_layout {
    int64_t length; /* of a row; rows without gaps count as one */
    int64_t gap;
    int element_size;
    bool by_packets; /* no gaps, and aligned for the elements that make a packet in shared memory */
};

/* Follows element `index + k * stride` of the sequence through memory, without dividing again. */
struct scan_walk {
    int64_t offset;
    int64_t column;
    int64_t offset_step;
    int column_step;
};

LWI_DEVICE scan_walk start_walk(const scan_layout &layout, int64_t index, int stride) {
    if (layout.gap == 0) {
        return {index, 0, stride, 0};
    }
    const int64_t row = index / layout.length;
    const int rows_a_step = stride / int(lwi_min(layout.length, stride + 1));
    return {index + row * layout.gap, index - row * layout.length,
            stride + rows_a_step * layout.gap, int(stride - rows_a_step * layout.length)};
}

LWI_DEVICE int64_t next_offset(const scan_layout &layout, scan_walk &walk) {
    const int64_t offset = walk.offset;
    walk.offset += walk.offset_step;
    walk.column += walk.column_step;
    if (walk.column >= layout.length) {
        walk.column -= layout.length;
        walk.offset += layout.gap;
    }
    return offset;
}

/* `present` of the `size` elements from `begin` exist. */
struct scan_span {
    int64_t begin;
    int size;
    int present;
};

/* `sign` comes from sign_to_extend. */
template <typename Element, typename Word>
LWI_DEVICE void load_packets(const Element *source, int size, Word sign, Word *target) {
    constexpr int per_packet = LWI_PACKET_BYTES / sizeof(Word);
    constexpr int stride = LWI_WARP * per_packet;
    const int first = lwi_lane() * per_packet;
    if constexpr (sizeof(Element) == sizeof(Word)) {
        for (int i = first; i < size; i += stride) {
            lwi_copy_to_shared(target + i, source + i);
        }
    } else {
        using bits = lwi_word<per_packet * sizeof(Element)>;
        bits loaded[SCAN_MOST_PACKETS] = {};
#pragma unroll
        for (int i = 0; i < SCAN_MOST_PACKETS; i++) {
            if (i * stride < size) {
                loaded[i] = *reinterpret_cast<const bits *>(source + first + i * stride);
            }
        }
#pragma unroll
        for (int i = 0; i < SCAN_MOST_PACKETS; i++) {
            const auto narrow = lwi_bit_cast<lwi_packet<Element, per_packet>>(loaded[i]);
            lwi_packet<Word> wide;
#pragma unroll
            for (int item = 0; item < per_packet; item++) {
                wide.items[item] = (narrow.items[item] ^ sign) - sign;
            }
            if (i * stride < size) {
                lwi_store_packet(target + first + i * stride, wide);
            }
        }
    }
}

template <typename Element, typename Word>
LWI_DEVICE void load_elements(const Element *input, const scan_layout &layout, scan_span span,
                              Word sign, Word padding, Word *target) {
    scan_walk walk = start_walk(layout, span.begin + lwi_lane(), LWI_WARP);
    if constexpr (sizeof(Element) == sizeof(Word)) {
#pragma unroll 2
        for (int place = lwi_lane(); place < span.present; place += LWI_WARP) {
            lwi_copy_word_to_shared(target + place, input + next_offset(layout, walk));
        }
    } else {
        constexpr int in_flight = 12;
        for (int first = lwi_lane(); first < span.present; first += in_flight * LWI_WARP) {
            Element elements[in_flight];
#pragma unroll
            for (int i = 0; i < in_flight; i++) {
                const int64_t offset = next_offset(layout, walk);
                elements[i] = first + i * LWI_WARP < span.present ? input[offset] : Element(0);
            }
#pragma unroll
            for (int i = 0; i < in_flight; i++) {
                if (first + i * LWI_WARP < span.present) {
                    target[first + i * LWI_WARP] = (elements[i] ^ sign) - sign;
                }
            }
        }
    }
    for (int place = span.present + lwi_lane(); place < span.size; place += LWI_WARP) {
        target[place] = padding;
    }
}

/* The copy may still be under way: follow it with lwi_await_copies and __syncwarp. */
template <bool Narrow, typename Word>
LWI_DEVICE void load_span(const void *input, const scan_layout &layout, scan_span span, Word sign,
                          Word padding, Word *target) {
    with_element<Narrow, Word>(layout.element_size, [&](auto element) {
        const auto *elements = static_cast<const decltype(element) *>(input);
        if (layout.by_packets && span.present == span.size) {
            load_packets(elements + span.begin, span.size, sign, target);
        } else {
            load_elements(elements, layout, span, sign, padding, target);
        }
    });
}

template <typename Element, typename Word>
LWI_DEVICE void store_packets(Element *target, int size, const Word *source) {
    constexpr int per_packet = LWI_PACKET_BYTES / sizeof(Word);
#pragma unroll 3
    for (int i = lwi_lane() * per_packet; i < size; i += LWI_WARP * per_packet) {
        const auto wide = lwi_load_packet<per_packet>(source + i);
        lwi_packet<Element, per_packet> narrow;
#pragma unroll
        for (int item = 0; item < per_packet; item++) {
            narrow.items[item] = Element(wide.items[item]);
        }
        lwi_store_packet(target + i, narrow);
    }
}

/* Results are narrow only where shared memory holds 32 bits. */
template <bool Narrow, typename Word>
LWI_DEVICE void store_span(void *output, const scan_layout &layout, scan_span span,
                           const Word *source) {
    with_element<(Narrow && sizeof(Word) == 4), Word>(layout.element_size, [&](auto element) {
        using Element = decltype(element);
        auto *elements = static_cast<Element *>(output);
        if (layout.by_packets && span.present == span.size) {
            store_packets(elements + span.begin, span.size, source);
            return;
        }
        scan_walk walk = start_walk(layout, span.begin + lwi_lane(), LWI_WARP);
#pragma unroll 2
        for (int place = lwi_lane(); place < span.present; place += LWI_WARP) {
            elements[next_offset(layout, walk)] = Element(source[place]);
        }
    });
}

#endif
