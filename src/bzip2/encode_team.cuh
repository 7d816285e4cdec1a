/* A team (see encode_plan.h) of one block of GPU threads. encode_team.h describes the functions. */
#ifndef LWI_BZIP2_ENCODE_TEAM_CUH
#define LWI_BZIP2_ENCODE_TEAM_CUH

#include "bzip2/format.h"
#include "cuda/flags.cuh"
#include "cuda/warp_scan.cuh"

#define TEAM_FUNCTION LWI_DEVICE
#define TEAM_STEP static __device__ __noinline__
#define TEAM_UNROLL _Pragma("unroll")

enum {
    TEAM_SIZE = 512,
    TEAM_CHORES = TEAM_SIZE / LWI_WARP,
    GROUP_PITCH = 56 /* symbols, so that a group is whole packets */
};

struct team_space {
    uint32_t totals[TEAM_SIZE / LWI_WARP];
};

TEAM_FUNCTION int team_member() {
    return int(threadIdx.x);
}

/* One lane of each warp, so that chores do not wait for each other's branches. */
TEAM_FUNCTION int team_first_chore() {
    return lwi_lane() == 0 ? lwi_warp() : TEAM_CHORES;
}

TEAM_FUNCTION void team_sync() {
    __syncthreads();
}

TEAM_FUNCTION void team_add(uint32_t *sum, uint32_t value) {
    atomicAdd(sum, value);
}

struct team_fold {
    uint32_t earlier; /* of the members before this one */
    uint32_t all;
};

/* Op is LW_SUM or LW_MAX. */
template <lw_op Op>
TEAM_FUNCTION team_fold team_combine(team_space *space, uint32_t value) {
    constexpr bool sum = Op == LW_SUM;
    const uint32_t through = sum ? lwi_warp_scan<LW_SUM>(value) : ~lwi_warp_scan<LW_MIN>(~value);
    const uint32_t shifted = __shfl_up_sync(LWI_ALL_LANES, through, 1);
    const uint32_t lanes = lwi_lane() > 0 ? shifted : 0;
    __syncthreads();
    if (lwi_lane() == LWI_WARP - 1) {
        space->totals[lwi_warp()] = through;
    }
    __syncthreads();
    const uint32_t total = lwi_lane() < TEAM_SIZE / LWI_WARP ? space->totals[lwi_lane()] : 0;
    const uint32_t before = lwi_lane() < lwi_warp() ? total : 0;
    if constexpr (sum) {
        return {lanes + __reduce_add_sync(LWI_ALL_LANES, before),
                __reduce_add_sync(LWI_ALL_LANES, total)};
    } else {
        return {max(lanes, __reduce_max_sync(LWI_ALL_LANES, before)),
                __reduce_max_sync(LWI_ALL_LANES, total)};
    }
}

template <lw_op Op>
TEAM_FUNCTION uint32_t team_combine_array(team_space *space, const uint32_t *values,
                                          uint32_t count) {
    uint32_t result = 0;
    for (uint32_t i = threadIdx.x; i < count; i += TEAM_SIZE) {
        result = Op == LW_SUM ? result + values[i] : max(result, values[i]);
    }
    return team_combine<Op>(space, result).all;
}

TEAM_FUNCTION uint32_t team_scan(team_space *space, uint32_t value, uint32_t *total) {
    const team_fold sums = team_combine<LW_SUM>(space, value);
    if (team_member() == 0) {
        *total = sums.all;
    }
    __syncthreads();
    return sums.earlier;
}

TEAM_FUNCTION int highest_bit(uint32_t word) {
    return 31 - __clz(word);
}

/* Those of the lowest `width` bits that are below `place`, which may be anywhere. */
TEAM_FUNCTION uint32_t bits_below(int place, int width) {
    return (1U << min(max(place, 0), width)) - 1;
}

struct symbol_group {
    uint32_t pairs[GROUP_PITCH / 2];
};

TEAM_FUNCTION symbol_group load_group(const uint16_t *symbols, int index) {
    const auto *packets = reinterpret_cast<const uint4 *>(symbols + index * GROUP_PITCH);
    symbol_group group;
#pragma unroll
    for (int i = 0; i < LWI_COUNT_OF(group.pairs); i += 4) {
        const uint4 packet = lwi_read_bits(packets++);
        memcpy(&group.pairs[i], &packet, sizeof packet);
    }
    return group;
}

TEAM_FUNCTION int group_symbol(const symbol_group *group, int place) {
    return uint16_t(group->pairs[place / 2] >> 16 * (place % 2));
}

/* It adds bits to memory that was zeros, where members may share a word. */
struct bit_writer {
    uint32_t *words;
    uint32_t origin; /* in bits */
    uint32_t *next;
    uint64_t bits;
    int count; /* of the low `bits` that belong at `next`; below 32 */
};

TEAM_FUNCTION bit_writer open_writer(uint32_t *words, uint32_t origin) {
    return {words, origin, words + origin / 32, 0, int(origin % 32)};
}

TEAM_FUNCTION void put_bits(bit_writer *writer, uint32_t bits, int count) {
    writer->bits = writer->bits << count | bits;
    writer->count += count;
    if (writer->count >= 32) {
        writer->count -= 32;
        atomicOr(writer->next++, __byte_perm(uint32_t(writer->bits >> writer->count), 0, 0x0123));
    }
}

TEAM_FUNCTION void put_two(bit_writer *writer, uint32_t first, int first_count, uint32_t second,
                           int second_count) {
    put_bits(writer, first, first_count);
    put_bits(writer, second, second_count);
}

TEAM_FUNCTION void seek_bit(bit_writer *writer, uint32_t position) {
    if (uint32_t(writer->bits << (32 - writer->count)) != 0) {
        put_bits(writer, 0, 32 - writer->count);
    }
    const uint32_t origin = writer->origin;
    *writer = open_writer(writer->words, origin + position);
    writer->origin = origin;
}

#endif
