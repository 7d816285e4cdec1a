#include "cuda/packet.cuh"
#include "cudpp/each.cuh"

template <typename From, typename To>
struct converting : reading<From> {
    To *output;
    To scale;
};

template <typename From, typename To>
LWI_DEVICE void deliver(const converting<From, To> &step, int64_t i, From number) {
    step.output[i] = To(number) * step.scale;
}

lw_status lwi_narrow_numbers(lw_context *context, const int64_t *numbers, int64_t count,
                             uint32_t *narrow) {
    return for_each(context, converting<int64_t, uint32_t>{{numbers, count}, narrow, 1});
}

lw_status lwi_scale_offsets(lw_context *context, const uint32_t *offsets, int64_t count, int scale,
                            int64_t *scaled) {
    return for_each(context, converting<uint32_t, int64_t>{{offsets, count}, scaled, scale});
}

template <typename T>
struct pair_of {
    T first;
    T second;
};

struct pairing {
    const int64_t *starts;
    const int64_t *lengths;
    int64_t count;
    pair_of<uint32_t> *pairs;
};

LWI_DEVICE pair_of<uint32_t> fetch(const pairing &step, int64_t i) {
    return {uint32_t(step.starts[i]), uint32_t(step.lengths[i])};
}

LWI_DEVICE void deliver(const pairing &step, int64_t i, pair_of<uint32_t> extent) {
    step.pairs[i] = extent;
}

lw_status lwi_pair_extents(lw_context *context, const int64_t *starts, const int64_t *lengths,
                           int64_t count, uint32_t *pairs) {
    return for_each(context,
                    pairing{starts, lengths, count, reinterpret_cast<pair_of<uint32_t> *>(pairs)});
}

template <typename T>
struct reversing {
    T *elements;
    int64_t length;
    const int64_t *used;
    int64_t count; /* of swaps, at most */
};

template <typename T>
LWI_DEVICE int64_t mirror(const reversing<T> &step, int64_t i) {
    return (step.used != nullptr ? __ldg(step.used) : step.length) - 1 - i;
}

template <typename T>
LWI_DEVICE pair_of<T> fetch(const reversing<T> &step, int64_t i) {
    const int64_t other = mirror(step, i);
    return i < other ? pair_of<T>{step.elements[i], step.elements[other]} : pair_of<T>{};
}

template <typename T>
LWI_DEVICE void deliver(const reversing<T> &step, int64_t i, pair_of<T> ends) {
    const int64_t other = mirror(step, i);
    if (i < other) {
        step.elements[i] = ends.second;
        step.elements[other] = ends.first;
    }
}

template <typename T>
static lw_status reverse_as(lw_context *context, void *elements, int64_t count,
                            const int64_t *used) {
    return for_each(context, reversing<T>{static_cast<T *>(elements), count, used, count / 2});
}

lw_status lwi_reverse(lw_context *context, lw_type type, void *elements, int64_t count,
                      const int64_t *used) {
    switch (lw_type_size(type)) {
    case 1:
        return reverse_as<uint8_t>(context, elements, count, used);
    case 2:
        return reverse_as<uint16_t>(context, elements, count, used);
    case 4:
        return reverse_as<uint32_t>(context, elements, count, used);
    default:
        return reverse_as<uint64_t>(context, elements, count, used);
    }
}

struct preceding {
    const uint8_t *text;
    const uint32_t *suffixes;
    int64_t count;
    uint8_t *output;
    int32_t *index;
};

LWI_DEVICE pair_of<uint32_t> fetch(const preceding &step, int64_t i) {
    const uint32_t suffix = step.suffixes[i];
    return {suffix, step.text[(suffix != 0 ? suffix : step.count) - 1]};
}

LWI_DEVICE void deliver(const preceding &step, int64_t i, pair_of<uint32_t> suffix_and_byte) {
    step.output[i] = uint8_t(suffix_and_byte.second);
    if (suffix_and_byte.first == 0) {
        *step.index = int32_t(i);
    }
}

lw_status lwi_bytes_before(lw_context *context, const uint8_t *text, const uint32_t *suffixes,
                           int64_t count, uint8_t *output, int32_t *index) {
    return for_each(context, preceding{text, suffixes, count, output, index});
}

struct spelling_bytes : reading<uint8_t> {
    uint8_t terminator;
    uint8_t *spelled;
};

/* First the side of the terminator that the byte is on, and then its place on that side. */
LWI_DEVICE void deliver(const spelling_bytes &step, int64_t i, uint8_t byte) {
    using spelling = lwi_packet<uint8_t, LWI_SPELLED_BYTE>;
    lwi_store_packet(step.spelled + i * LWI_SPELLED_BYTE,
                     byte < step.terminator    ? spelling{{1, uint8_t(byte + 1)}}
                     : byte == step.terminator ? spelling{{2, 0}}
                                               : spelling{{3, byte}});
}

lw_status lwi_spell_bytes(lw_context *context, const uint8_t *bytes, int64_t count,
                          uint8_t terminator, uint8_t *spelled) {
    return for_each(context, spelling_bytes{{bytes, count}, terminator, spelled});
}

struct spelling_words : reading<uint32_t> {
    uint8_t *spelled;
};

/* A word's upper bytes may be zero, so they become four digits from 1 up. Its low byte is kept. */
LWI_DEVICE void deliver(const spelling_words &step, int64_t i, uint32_t word) {
    constexpr int digits = LWI_SPELLED_WORD - 1;
    constexpr int digit_bits = 6;
    uint8_t *spelled = step.spelled + i * LWI_SPELLED_WORD;
#pragma unroll
    for (int digit = 0; digit < digits; digit++) {
        spelled[digit] = uint8_t(1 + (word << digit * digit_bits >> (32 - digit_bits)));
    }
    spelled[digits] = uint8_t(word);
}

lw_status lwi_spell_words(lw_context *context, const uint32_t *words, int64_t count,
                          uint8_t *spelled) {
    return for_each(context, spelling_words{{words, count}, spelled});
}
