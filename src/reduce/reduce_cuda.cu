/* Reductions of rows and segments on the GPU. */
#include "reduce/arithmetic.cuh"
#include "reduce/shares.cuh"

namespace {

/* The reducer of an arithmetic. */
template <typename Arithmetic>
struct accumulator : Arithmetic {
    using element = typename Arithmetic::element;
    using tally = typename Arithmetic::partial;

    const element *input;

    LWI_DEVICE tally start() {
        return Arithmetic::nothing();
    }
    LWI_METHOD void add(tally &total, lwi_packet<element> packet, int) const {
        total = Arithmetic::merge(total, this->of_packet(packet));
    }
    LWI_DEVICE tally close(tally total, lwi_span) {
        return total;
    }
    LWI_METHOD void write(lwi_group group, tally total) const {
        this->store(group.number, total);
    }
};

} // namespace

lw_status lwi_reduce_cuda(lw_context *context, const void *untyped) {
    const auto *job = static_cast<const lwi_reduce_job *>(untyped);
    if (lwi_wants_places(job)) {
        const lwi_key_value_job one_key = {job->shape, 1, {lwi_key_of(job)}, {}};
        return lwi_key_value_cuda(context, &one_key);
    }
    return with_arithmetic(job, [&](auto arithmetic) {
        using reducer = accumulator<decltype(arithmetic)>;
        const auto *input = static_cast<const typename reducer::element *>(job->input);
        return lwi_reduce_groups(context, reducer{arithmetic, input}, job->shape);
    });
}
