/* Finding the buckets of a thread's rows. */
#ifndef LWI_SPLIT_MAPPING_CUH
#define LWI_SPLIT_MAPPING_CUH

#include "split/tile.cuh"

/* Reads what the mapper reads, which is the ids or the keys. */
template <typename Number, int Rows>
LWI_DEVICE void read_source(const multisplit_arguments &split, int64_t begin, int present,
                            Number (&held)[Rows]) {
    with_key_bits<Number>(split.source, [&](auto zero) {
        load_column(static_cast<const decltype(zero) *>(split.job.mapper.source) + begin, present,
                    1, held);
    });
}

template <typename Number>
LWI_DEVICE void number_splitter(const multisplit_arguments &split, int64_t index, bool checks,
                                Number *numbers) {
    const lwi_mapper &mapper = split.job.mapper;
    const auto number_at = [&](int64_t at) {
        return to_number(split.source, load_key<Number>(split.source, mapper.splitters, at));
    };
    if (index + 1 < mapper.buckets) {
        numbers[index] = number_at(index);
        if (checks && index > 0 && number_at(index) < number_at(index - 1)) {
            lwi_report(split.problem, LWI_BAD_SPLITTER, index);
        }
    }
}

/* A kernel, for more splitters than fit in shared memory. */
template <typename Number>
LWI_DEVICE void number_splitters(const multisplit_arguments &split, lwi_no_shared & /*shared*/) {
    number_splitter(split, int64_t(blockIdx.x) * blockDim.x + threadIdx.x, true,
                    static_cast<Number *>(split.splitters));
}

/* Bisects by byte offsets, which saves an instruction at each step. */
template <typename Number, int Rows>
LWI_DEVICE void search_splitters(const Number *splitters, uint32_t bucket_count,
                                 const Number (&numbers)[Rows], uint32_t (&buckets)[Rows]) {
    constexpr int abreast = Rows < 8 ? Rows : 8; // NOLINT(bugprone-branch-clone)
#pragma unroll
    for (int first = 0; first < Rows; first += abreast) {
        uint32_t offsets[abreast] = {};
#pragma unroll 1
        for (uint32_t left = bucket_count; left > 1; left -= left / 2) {
            const char *middle = reinterpret_cast<const char *>(splitters + left / 2 - 1);
#pragma unroll
            for (int i = 0; i < abreast; i++) {
                if (*reinterpret_cast<const Number *>(middle + offsets[i]) <= numbers[first + i]) {
                    offsets[i] += left / 2 * sizeof(Number);
                }
            }
        }
#pragma unroll
        for (int i = 0; i < abreast; i++) {
            buckets[first + i] = offsets[i] / sizeof(Number);
        }
    }
}

/* A bad id is reported, and goes to bucket 0. The splitters are numbered, if they fit. */
template <typename Number, int Rows>
LWI_DEVICE void map_rows(const multisplit_arguments &split, int64_t begin, Number (&held)[Rows],
                         uint32_t (&buckets)[Rows], const Number (&splitters)[MANY_BUCKETS]) {
    const lwi_mapper &mapper = split.job.mapper;
    const auto each = [&](auto bucket_of) {
#pragma unroll
        for (int row = 0; row < Rows; row++) {
            buckets[row] = bucket_of(held[row], row);
        }
    };
    if (mapper.kind == LW_BY_IDS) {
        int bad_row = -1;
        each([&](Number id, int row) {
            bad_row = id < mapper.id_limit ? bad_row : row;
            return id < mapper.id_limit ? uint32_t(id) : 0;
        });
        if (bad_row >= 0) {
            lwi_report(split.problem, LWI_BAD_ID,
                       begin + first_row_place<Rows>() + bad_row * LWI_WARP);
        }
    } else if (mapper.kind == LW_BY_BITS) {
        each([&](Number bits, int) { return bucket_by_bits(mapper, bits); });
    } else if (mapper.kind == LW_BY_MODULO) {
        each([&](Number bits, int) {
            return sizeof bits == 8 ? lwi_modulo_64(&mapper, bits)
                                    : lwi_modulo_32(&mapper, uint32_t(bits));
        });
    } else if (mapper.kind == LW_BY_RANGES) {
        each([&](Number bits, int) { return lwi_range_of(&mapper, bits); });
    } else if (mapper.kind == LWI_BY_CYCLE) {
        each([&](Number bits, int) { return lwi_place_in_cycle(&mapper, uint32_t(bits)); });
    } else {
        to_numbers(split.source, held);
        if (split.ids == nullptr) {
            search_splitters(splitters, mapper.buckets, held, buckets);
        } else {
            search_splitters(static_cast<const Number *>(split.splitters), mapper.buckets, held,
                             buckets);
        }
    }
}

#endif
