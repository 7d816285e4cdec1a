/* Sums, products, minima and maxima on the GPU, for rows and columns alike.
 *
 * An arithmetic is a struct with
 *     element, partial, nothing(), merge(a, b), padding(member)     as in fold.cuh
 *     of_element(element, row), of_packet(packet)                   these as a partial
 *     store(group, partial)                                         writes a group's result */
#ifndef LWI_REDUCE_ARITHMETIC_CUH
#define LWI_REDUCE_ARITHMETIC_CUH

#include "cuda/compensated.cuh"
#include "cuda/scaled.cuh"
#include "reduce/least.cuh"

namespace {

/* Integers of either sign, in 64 bits. The low bits are the result that is not widened. */
template <typename T, lw_op Op>
struct wrapping {
    using element = T;
    using partial = uint64_t;

    uint64_t initial;
    void *output;
    bool widened;
    bool is_signed;

    LWI_DEVICE partial nothing() {
        return lwi_neutral<Op, uint64_t>();
    }
    LWI_DEVICE partial merge(partial a, partial b) {
        return lwi_combine<Op>(a, b);
    }
    LWI_DEVICE T padding(const T *) {
        return T(Op == LW_PRODUCT);
    }
    LWI_METHOD partial of_element(T item, int64_t) const {
        const uint64_t sign = uint64_t(is_signed) << (8 * sizeof(T) - 1);
        return (item ^ sign) - sign;
    }

    /* The sum or product of the items in one 32-bit word fits 32 bits. */
    LWI_METHOD uint64_t of_word(uint32_t word) const {
        const T sign = is_signed ? T(T(1) << (8 * sizeof(T) - 1)) : T(0);
        const auto biased = lwi_bit_cast<lwi_packet<T, 4 / sizeof(T)>>(word ^ lwi_repeat(sign));
        uint32_t total = lwi_neutral<Op, uint32_t>();
#pragma unroll
        for (const T item : biased.items) {
            total = lwi_combine<Op>(total, uint32_t(item) - sign);
        }
        const uint32_t word_sign = is_signed ? 1U << 31 : 0;
        return uint64_t(total ^ word_sign) - word_sign;
    }
    LWI_METHOD partial of_packet(lwi_packet<T> packet) const {
        if constexpr (sizeof(T) == 8) {
            return merge(packet.items[0], packet.items[1]);
        } else {
            const auto words = lwi_bit_cast<lwi_packet<uint32_t>>(packet);
            return merge(merge(of_word(words.items[0]), of_word(words.items[1])),
                         merge(of_word(words.items[2]), of_word(words.items[3])));
        }
    }
    LWI_METHOD void store(int64_t group, partial total) const {
        if (widened) {
            static_cast<uint64_t *>(output)[group] = merge(initial, total);
        } else {
            static_cast<T *>(output)[group] = T(merge(initial, total));
        }
    }
};

/* Sums of floats, in doubles. They round twice in a packet and once at the end, which is less than
 * pairwise summation does. */
struct in_doubles {
    using element = float;
    using partial = double;

    float initial;
    float *output;

    LWI_DEVICE partial nothing() {
        return -0.0;
    }
    LWI_DEVICE partial merge(partial a, partial b) {
        return a + b;
    }
    LWI_DEVICE float padding(const float *) {
        return -0.0F;
    }
    LWI_DEVICE partial of_element(float item, int64_t) {
        return item;
    }
    LWI_DEVICE partial of_packet(lwi_packet<float> packet) {
        return (packet.items[0] + packet.items[1]) + (packet.items[2] + packet.items[3]);
    }
    LWI_METHOD void store(int64_t group, partial total) const {
        output[group] = float(initial + total);
    }
};

template <typename T>
struct scaled_product {
    using element = T;
    using partial = lwi_scaled<double>;

    T initial;
    T *output;

    LWI_DEVICE partial nothing() {
        return partial(1);
    }
    LWI_DEVICE partial merge(partial a, partial b) {
        return a * b;
    }
    LWI_DEVICE T padding(const T *) {
        return 1;
    }
    LWI_DEVICE partial of_element(T item, int64_t) {
        return partial(item);
    }
    /* Four floats cannot take a double out of its range. */
    LWI_DEVICE partial of_packet(lwi_packet<T> packet) {
        if constexpr (sizeof(T) == 8) {
            return partial(packet.items[0]) * partial(packet.items[1]);
        } else {
            return partial(double(packet.items[0]) * packet.items[1] * packet.items[2] *
                           packet.items[3]);
        }
    }
    LWI_METHOD void store(int64_t group, partial total) const {
        output[group] = T(double(partial(initial) * total));
    }
};

/* Sums of doubles. */
struct compensated {
    using element = double;
    using partial = lwi_compensated;

    double initial;
    double *output;

    LWI_DEVICE partial nothing() {
        return {-0.0, 0.0};
    }
    LWI_DEVICE partial merge(partial a, partial b) {
        return a + b;
    }
    LWI_DEVICE double padding(const double *) {
        return -0.0;
    }
    LWI_DEVICE partial of_element(double item, int64_t) {
        return {item, -0.0};
    }
    LWI_DEVICE partial of_packet(lwi_packet<double> packet) {
        return {packet.items[0] + packet.items[1], -0.0};
    }
    LWI_METHOD void store(int64_t group, partial total) const {
        output[group] = double(partial{initial, 0.0} + total);
    }
};

/* Minima and maxima together. Memory is the limit, so one alone is found by the code for both. */
template <typename T>
struct bounds {
    using element = T;
    /* Both are minima, of elements flipped by the matching member below. */
    struct partial {
        lwi_promoted<T> low;
        lwi_promoted<T> high;
    };

    lwi_word<sizeof(T)> low_flip;
    lwi_word<sizeof(T)> high_flip;
    T initial_minimum;
    T initial_maximum;
    T *minima; /* either may be NULL */
    T *maxima;

    LWI_DEVICE partial nothing() {
        return {lwi_neutral<LW_MIN, lwi_promoted<T>>(), lwi_neutral<LW_MIN, lwi_promoted<T>>()};
    }
    LWI_DEVICE partial merge(partial a, partial b) {
        return {lwi_combine<LW_MIN>(a.low, b.low), lwi_combine<LW_MIN>(a.high, b.high)};
    }
    LWI_DEVICE T padding(const T *member) {
        return *member;
    }
    LWI_METHOD partial of_element(T item, int64_t) const {
        return {lwi_flip(item, low_flip), lwi_flip(item, high_flip)};
    }
    LWI_METHOD partial of_packet(lwi_packet<T> packet) const {
        return {lwi_least(lwi_flip_packet(packet, low_flip)),
                lwi_least(lwi_flip_packet(packet, high_flip))};
    }
    LWI_METHOD void store(int64_t group, partial seen) const {
        seen = merge(seen,
                     {lwi_flip(initial_minimum, low_flip), lwi_flip(initial_maximum, high_flip)});
        if (minima != NULL) {
            minima[group] = lwi_flip(T(seen.low), low_flip);
        }
        if (maxima != NULL) {
            maxima[group] = lwi_flip(T(seen.high), high_flip);
        }
    }
};

template <typename T>
bounds<T> bounds_for(const lwi_reduce_job *job) {
    using word = lwi_word<sizeof(T)>;
    const bool greatest = job->op == LW_MAX;
    return {word(lwi_order_flip(LW_MIN, job->type)),
            word(lwi_order_flip(LW_MAX, job->type)),
            lwi_bit_cast<T>(job->initial),
            lwi_bit_cast<T>(greatest ? job->initial : lwi_identity(LW_MAX, job->type)),
            static_cast<T *>(greatest ? NULL : job->output),
            static_cast<T *>(greatest ? job->output : job->maxima)};
}

/* Calls `work` with the arithmetic of a job that does not want places. */
template <typename Work>
lw_status with_arithmetic(const lwi_reduce_job *job, const Work &work) {
    return lwi_with_element(job->type, [&](auto element) {
        using T = decltype(element);
        const T initial = lwi_bit_cast<T>(job->initial);
        if (job->op == LW_MIN || job->op == LW_MAX) {
            return work(bounds_for<T>(job));
        }
        if constexpr (lwi_floating<T>) {
            T *output = static_cast<T *>(job->output);
            if (job->op == LW_PRODUCT) {
                return work(scaled_product<T>{initial, output});
            }
            if constexpr (sizeof(T) == 8) {
                return work(compensated{initial, output});
            } else {
                return work(in_doubles{initial, output});
            }
        } else {
            const bool widened = lw_type_size(job->result_type) > sizeof(T);
            const uint64_t start = widened ? job->initial.u64 : initial;
            const bool is_signed = lwi_is_signed_integer(job->type);
            return job->op == LW_SUM
                       ? work(wrapping<T, LW_SUM>{start, job->output, widened, is_signed})
                       : work(wrapping<T, LW_PRODUCT>{start, job->output, widened, is_signed});
        }
    });
}

} // namespace

#endif
