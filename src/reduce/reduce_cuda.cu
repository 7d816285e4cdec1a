/* Sums and products on the GPU. */
#include "cuda/compensated.cuh"
#include "cuda/operators.cuh"
#include "cuda/scaled.cuh"
#include "reduce/least.cuh"
#include "reduce/reduce.h"
#include "reduce/shares.cuh"

namespace {

/* Arithmetic says how a packet becomes a partial, how partials merge, and how one is stored. */
template <typename T, lw_op Op, typename Arithmetic>
struct accumulator {
    using element = T;
    using partial = typename Arithmetic::partial;
    using tally = partial;

    const T *input;
    Arithmetic arithmetic;

    LWI_DEVICE partial nothing() {
        return Arithmetic::nothing();
    }
    LWI_DEVICE partial merge(partial a, partial b) {
        return Arithmetic::merge(a, b);
    }
    LWI_DEVICE tally start() {
        return nothing();
    }
    LWI_DEVICE T padding(const T *) {
        return Op == LW_PRODUCT ? T(1) : T(-T(0));
    }
    LWI_METHOD void add(tally &total, lwi_packet<T> packet, int) const {
        total = merge(total, arithmetic.of_packet(packet));
    }
    LWI_DEVICE partial close(tally total, lwi_span) {
        return total;
    }
    LWI_METHOD void write(lwi_group group, partial total) const {
        arithmetic.store(group.number, total);
    }
};

/* Integers of either sign, in 64 bits. The low bits are the result that is not widened. */
template <typename T, lw_op Op>
struct wrapping {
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
    using partial = double;

    float initial;
    float *output;

    LWI_DEVICE partial nothing() {
        return -0.0;
    }
    LWI_DEVICE partial merge(partial a, partial b) {
        return a + b;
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
    using partial = lwi_scaled<double>;

    T initial;
    T *output;

    LWI_DEVICE partial nothing() {
        return partial(1);
    }
    LWI_DEVICE partial merge(partial a, partial b) {
        return a * b;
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
    using partial = lwi_compensated;

    double initial;
    double *output;

    LWI_DEVICE partial nothing() {
        return {-0.0, 0.0};
    }
    LWI_DEVICE partial merge(partial a, partial b) {
        return a + b;
    }
    LWI_DEVICE partial of_packet(lwi_packet<double> packet) {
        return {packet.items[0] + packet.items[1], -0.0};
    }
    LWI_METHOD void store(int64_t group, partial total) const {
        output[group] = double(partial{initial, 0.0} + total);
    }
};

template <typename T, lw_op Op, typename Arithmetic>
lw_status accumulate(lw_context *context, const lwi_reduce_job *job, Arithmetic arithmetic) {
    const accumulator<T, Op, Arithmetic> reducer = {static_cast<const T *>(job->input), arithmetic};
    return lwi_reduce_groups(context, reducer, job->shape);
}

template <typename T, lw_op Op>
lw_status accumulate_type(lw_context *context, const lwi_reduce_job *job) {
    if constexpr (!lwi_floating<T>) {
        const bool widened = lw_type_size(job->result_type) > sizeof(T);
        const uint64_t initial = widened ? job->initial.u64 : lwi_bit_cast<T>(job->initial);
        return accumulate<T, Op>(
            context, job,
            wrapping<T, Op>{initial, job->output, widened, lwi_is_signed_integer(job->type)});
    } else {
        const T initial = lwi_bit_cast<T>(job->initial);
        T *output = static_cast<T *>(job->output);
        if constexpr (Op == LW_PRODUCT) {
            return accumulate<T, Op>(context, job, scaled_product<T>{initial, output});
        } else if constexpr (sizeof(T) == 8) {
            return accumulate<T, Op>(context, job, compensated{initial, output});
        } else {
            return accumulate<T, Op>(context, job, in_doubles{initial, output});
        }
    }
}

} // namespace

lw_status lwi_reduce_cuda(lw_context *context, const void *untyped) {
    const auto *job = static_cast<const lwi_reduce_job *>(untyped);
    if (job->op == LW_MIN || job->op == LW_MAX) {
        const lwi_minmax_job extremes = {job->type, job->input, job->shape,
                                         job->op == LW_MIN ? job->output : NULL,
                                         job->op == LW_MAX ? job->output : NULL};
        return lwi_find_extremes(context, &extremes, job->initial, job->initial);
    }
    return lwi_with_element(job->type, [&](auto element) {
        using T = decltype(element);
        return job->op == LW_SUM ? accumulate_type<T, LW_SUM>(context, job)
                                 : accumulate_type<T, LW_PRODUCT>(context, job);
    });
}
