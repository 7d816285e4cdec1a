/* Minima and maxima on the GPU. Memory is the limit, so one alone uses the kernel for both. */
#include "reduce/least.cuh"
#include "reduce/shares.cuh"

namespace {

template <typename T>
struct extremes {
    using element = T;
    using word = lwi_word<sizeof(T)>;
    /* Both are minima, of elements flipped by the matching member below. */
    struct partial {
        lwi_promoted<T> low;
        lwi_promoted<T> high;
    };
    using tally = partial;

    const T *input;
    word low_flip;
    word high_flip;
    T initial_minimum;
    T initial_maximum;
    T *minima;
    T *maxima;

    LWI_DEVICE partial nothing() {
        return {lwi_neutral<LW_MIN, lwi_promoted<T>>(), lwi_neutral<LW_MIN, lwi_promoted<T>>()};
    }
    LWI_DEVICE partial merge(partial a, partial b) {
        return {lwi_combine<LW_MIN>(a.low, b.low), lwi_combine<LW_MIN>(a.high, b.high)};
    }
    LWI_DEVICE tally start() {
        return nothing();
    }
    LWI_DEVICE T padding(const T *member) {
        return *member;
    }
    LWI_METHOD void add(tally &seen, lwi_packet<T> packet, int) const {
        seen = merge(seen, {lwi_least(lwi_flip_packet(packet, low_flip)),
                            lwi_least(lwi_flip_packet(packet, high_flip))});
    }
    LWI_DEVICE partial close(tally seen, lwi_span) {
        return seen;
    }
    LWI_METHOD void write(lwi_group group, partial seen) const {
        seen = merge(seen,
                     {lwi_flip(initial_minimum, low_flip), lwi_flip(initial_maximum, high_flip)});
        if (minima != NULL) {
            minima[group.number] = lwi_flip(T(seen.low), low_flip);
        }
        if (maxima != NULL) {
            maxima[group.number] = lwi_flip(T(seen.high), high_flip);
        }
    }
};

} // namespace

lw_status lwi_find_extremes(lw_context *context, const lwi_minmax_job *job,
                            lwi_value initial_minimum, lwi_value initial_maximum) {
    return lwi_with_element(job->type, [&](auto element) {
        using T = decltype(element);
        using word = lwi_word<sizeof(T)>;
        const extremes<T> reducer = {static_cast<const T *>(job->input),
                                     word(lwi_order_flip(LW_MIN, job->type)),
                                     word(lwi_order_flip(LW_MAX, job->type)),
                                     lwi_bit_cast<T>(initial_minimum),
                                     lwi_bit_cast<T>(initial_maximum),
                                     static_cast<T *>(job->minima),
                                     static_cast<T *>(job->maxima)};
        return lwi_reduce_groups(context, reducer, job->shape);
    });
}

lw_status lwi_minmax_cuda(lw_context *context, const void *untyped) {
    const auto *job = static_cast<const lwi_minmax_job *>(untyped);
    return lwi_find_extremes(context, job, lwi_identity(LW_MIN, job->type),
                             lwi_identity(LW_MAX, job->type));
}
