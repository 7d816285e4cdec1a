/* Moving a warp's share of a scan between global and shared memory.
 *
 * The rows are numbered as one sequence, without their gaps. Shared memory holds its elements in
 * that order, as 32 or 64-bit values whatever their size in global memory. */
#ifndef LWI_SCAN_TILE_CUH
#define LWI_SCAN_TILE_CUH

#include "cuda/packet.cuh"
#include "cuda/ptx.cuh"

struct scan_layout {
    int64_t length; /* of a row; rows without gaps count as one */
    int64_t gap;
    int element_size;
    bool by_packets; /* no gaps, aligned, and elements of the size that shared memory holds */
};

/* Follows element `index + k * stride` of the sequence through memory, without dividing each time.
 */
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

/* `sign` is the elements' top bit if it must be extended, and otherwise 0. */
template <typename Element, typename Word>
LWI_DEVICE void load_elements(const void *input, const scan_layout &layout, scan_span span,
                              Word sign, Word padding, Word *target) {
    constexpr int in_flight = 11;
    scan_walk walk = start_walk(layout, span.begin + lwi_lane(), LWI_WARP);
    for (int first = lwi_lane(); first < span.size; first += in_flight * LWI_WARP) {
        Element elements[in_flight];
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            const int64_t offset = next_offset(layout, walk);
            const bool present = first + i * LWI_WARP < span.present;
            elements[i] = present ? static_cast<const Element *>(input)[offset] : Element(0);
        }
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            const int place = first + i * LWI_WARP;
            if (place < span.size) {
                target[place] = place < span.present ? (elements[i] ^ sign) - sign : padding;
            }
        }
    }
}

template <typename Element, typename Word>
LWI_DEVICE void store_elements(void *output, const scan_layout &layout, scan_span span,
                               const Word *source) {
    scan_walk walk = start_walk(layout, span.begin + lwi_lane(), LWI_WARP);
#pragma unroll 2
    for (int place = lwi_lane(); place < span.present; place += LWI_WARP) {
        static_cast<Element *>(output)[next_offset(layout, walk)] = Element(source[place]);
    }
}

/* The copy may still be under way: follow it with lwi_await_copies and __syncwarp. */
template <bool Narrow, typename Word>
LWI_DEVICE void load_span(const void *input, const scan_layout &layout, scan_span span, Word sign,
                          Word padding, Word *target) {
    constexpr int per_packet = LWI_PACKET_BYTES / sizeof(Word);
    if (layout.by_packets && span.present == span.size) {
        const Word *source = static_cast<const Word *>(input) + span.begin;
        for (int i = lwi_lane() * per_packet; i < span.size; i += LWI_WARP * per_packet) {
            lwi_copy_to_shared(target + i, source + i);
        }
    } else if (!Narrow || layout.element_size == sizeof(Word)) {
        load_elements<Word>(input, layout, span, sign, padding, target);
    } else if (layout.element_size == 1) {
        load_elements<uint8_t>(input, layout, span, sign, padding, target);
    } else if (sizeof(Word) == 4 || layout.element_size == 2) {
        load_elements<uint16_t>(input, layout, span, sign, padding, target);
    } else {
        load_elements<uint32_t>(input, layout, span, sign, padding, target);
    }
}

template <bool Narrow, typename Word>
LWI_DEVICE void store_span(void *output, const scan_layout &layout, scan_span span,
                           const Word *source) {
    constexpr int per_packet = LWI_PACKET_BYTES / sizeof(Word);
    if (layout.by_packets && span.present == span.size) {
        Word *target = static_cast<Word *>(output) + span.begin;
#pragma unroll 4
        for (int i = lwi_lane() * per_packet; i < span.size; i += LWI_WARP * per_packet) {
            lwi_store_packet(target + i, lwi_load_packet<per_packet>(source + i));
        }
    } else if (!Narrow || sizeof(Word) == 8 || layout.element_size == sizeof(Word)) {
        store_elements<Word>(output, layout, span, source);
    } else if (layout.element_size == 1) {
        store_elements<uint8_t>(output, layout, span, source);
    } else {
        store_elements<uint16_t>(output, layout, span, source);
    }
}

#endif
