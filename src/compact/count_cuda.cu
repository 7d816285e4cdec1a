/* Counting the elements that are not zero, as a reduction of one row. */
#include "compact/compact.h"
#include "reduce/rows.cuh"

namespace {

template <typename Word>
struct nonzero_counter {
    using element = Word;
    using tally = uint32_t;
    using partial = int64_t;

    const Word *input;
    Word significant; /* all but a float's sign */
    int64_t *kept;

    LWI_DEVICE partial nothing() {
        return 0;
    }
    LWI_DEVICE partial merge(partial a, partial b) {
        return a + b;
    }
    LWI_DEVICE tally start() {
        return 0;
    }
    LWI_DEVICE Word padding(const Word *) {
        return 0;
    }
    LWI_METHOD void add(tally &count, lwi_packet<Word> packet, int) const {
        if constexpr (sizeof(Word) >= 4) {
#pragma unroll
            for (const Word item : packet.items) {
                count += (item & significant) != 0;
            }
        } else {
            /* Any low bit of an item carries into its top bit. */
            const uint32_t low = lwi_repeat(Word(Word(~0U) >> 1));
            const auto words = lwi_bit_cast<lwi_packet<uint32_t>>(packet);
#pragma unroll
            for (const uint32_t word : words.items) {
                count += __popc((((word & low) + low) | word) & ~low);
            }
        }
    }
    LWI_DEVICE partial close(tally count, lwi_span) {
        return count;
    }
    LWI_METHOD void write(lwi_group, partial count) const {
        *kept = count;
    }
};

} // namespace

lw_status lwi_count_nonzero_cuda(lw_context *context, const void *untyped) {
    const auto *job = static_cast<const lwi_count_nonzero_job *>(untyped);
    return lwi_with_element(job->type, [&](auto element) {
        using word = lwi_word<sizeof element>;
        const word significant = word(~word(0)) >> (lwi_is_float(job->type) ? 1 : 0);
        const nonzero_counter<word> counter = {static_cast<const word *>(job->input), significant,
                                               job->kept};
        return lwi_reduce_long_rows(context, counter, lw_whole(job->count));
    });
}
