/* Inline PTX, each piece with a plain twin for the SIMT stand-in. The ptx_*.cuh files hold the
 * families that few kernels need. */
#ifndef LWI_PTX_CUH
#define LWI_PTX_CUH

#include "cuda/launch.cuh"

#include <math.h>

/* NaN if either is, and -0.0 below +0.0. */
LWI_DEVICE double lwi_float_min(double a, double b) {
#ifdef LWI_SIMT
    const double least = b < a || (b == a && signbit(b)) ? b : a;
#else
    const double least = fmin(a, b);
#endif
    return isnan(a) || isnan(b) ? a + b : least;
}

LWI_DEVICE float lwi_float_min(float a, float b) {
#ifdef LWI_SIMT
    return float(lwi_float_min(double(a), double(b)));
#else
    float least;
    asm("min.NaN.f32 %0, %1, %2;" : "=f"(least) : "f"(a), "f"(b));
    return least;
#endif
}

/* Every turn of a loop that waits for another block calls this. */
LWI_DEVICE void lwi_spin() {
#ifdef LWI_SIMT
    simt_yield();
#endif
}

/* Words that blocks exchange while they run. These bypass the L1 cache and order nothing else. */
template <typename Word>
LWI_DEVICE Word lwi_load_relaxed(const Word *word) {
    Word value;
#ifdef LWI_SIMT
    value = *word;
#else
    if constexpr (sizeof(Word) == 2) {
        asm volatile("ld.relaxed.gpu.global.u16 %0, [%1];" : "=h"(value) : "l"(word) : "memory");
    } else if constexpr (sizeof(Word) == 4) {
        asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
    } else {
        asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
    }
#endif
    return value;
}

template <typename Word>
LWI_DEVICE void lwi_store_relaxed(Word *word, Word value) {
#ifdef LWI_SIMT
    *word = value;
#else
    if constexpr (sizeof(Word) == 2) {
        asm volatile("st.relaxed.gpu.global.u16 [%0], %1;" : : "l"(word), "h"(value) : "memory");
    } else if constexpr (sizeof(Word) == 4) {
        asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" : : "l"(word), "r"(value) : "memory");
    } else {
        asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" : : "l"(word), "l"(value) : "memory");
    }
#endif
}

/* Starts a copy of 16 aligned bytes to shared memory. They arrive by this thread's next
 * lwi_await_copies. */
LWI_DEVICE void lwi_copy_to_shared(void *target, const void *source) {
#ifdef LWI_SIMT
    *static_cast<uint4 *>(target) = *static_cast<const uint4 *>(source);
#else
    const auto address = uint32_t(__cvta_generic_to_shared(target));
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                 :
                 : "r"(address), "l"(source)
                 : "memory");
#endif
}

/* The same for 4 or 8 bytes. */
template <typename Word>
LWI_DEVICE void lwi_copy_word_to_shared(Word *target, const Word *source) {
#ifdef LWI_SIMT
    *target = *source;
#else
    const auto address = uint32_t(__cvta_generic_to_shared(target));
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;"
                 :
                 : "r"(address), "l"(source), "n"(sizeof(Word))
                 : "memory");
#endif
}

LWI_DEVICE void lwi_await_copies() {
#ifndef LWI_SIMT
    asm volatile("cp.async.wait_all;" : : : "memory");
#endif
}

/* Tells the compiler that a pointer read from memory is to global memory. */
template <typename T>
LWI_DEVICE T *lwi_global(T *pointer) {
#ifndef LWI_SIMT
    __builtin_assume(__isGlobal(pointer));
#endif
    return pointer;
}

/* The lanes of a whole warp that have a bit set. In this form, one instruction tests all the bits
 * of several votes. */
LWI_DEVICE unsigned lwi_lanes_with_bit(unsigned word, int bit) {
#ifdef LWI_SIMT
    return __ballot_sync(LWI_ALL_LANES, word >> bit & 1);
#else
    unsigned lanes;
    asm volatile("{ .reg .pred p;\n"
                 "and.b32 %0, %1, %2;\n"
                 "setp.ne.u32 p, %0, 0;\n"
                 "vote.sync.ballot.b32 %0, p, 0xffffffff; }"
                 : "=&r"(lanes)
                 : "r"(word), "r"(1U << bit));
    return lanes;
#endif
}

/* The lanes of a whole warp whose lowest Bits equal this lane's. Eight votes beat the match
 * instruction, whose time grows with the number of different values. */
template <int Bits = 8>
LWI_DEVICE unsigned lwi_lanes_with_byte(unsigned byte) {
#ifdef LWI_SIMT
    return __match_any_sync(LWI_ALL_LANES, byte % (1U << Bits));
#else
    /* Inverting by a multiply-add keeps that work off the logic unit, which the votes fill. */
    const int minus_one = int(gridDim.z) - 2; /* a value that the compiler cannot fold */
    unsigned same[Bits];
#pragma unroll
    for (int bit = 0; bit < Bits; bit++) {
        asm volatile("{ .reg .pred p;\n"
                     "and.b32 %0, %1, %2;\n"
                     "setp.ne.u32 p, %0, 0;\n"
                     "vote.sync.ballot.b32 %0, p, 0xffffffff;\n"
                     "@!p mad.lo.s32 %0, %0, %3, %3; }"
                     : "=&r"(same[bit])
                     : "r"(byte), "r"(1U << bit), "r"(minus_one));
    }
    unsigned lanes = same[0] & same[1 - Bits % 2];
#pragma unroll
    for (int bit = 2 - Bits % 2; bit < Bits; bit += 2) {
        asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(lanes) : "r"(same[bit]), "r"(same[bit + 1]));
    }
    return lanes;
#endif
}

/* Takes 1 from `count` if a < b, by the borrow of a subtraction. The compiler would select. */
LWI_DEVICE void lwi_drop_if_less(int &count, uint64_t a, uint64_t b) {
#ifdef LWI_SIMT
    count -= a < b ? 1 : 0;
#else
    asm("{ .reg .b32 unused;\n"
        "sub.cc.u32 unused, %1, %3;\n"
        "subc.cc.u32 unused, %2, %4;\n"
        "subc.s32 %0, %0, 0; }"
        : "+r"(count)
        : "r"(uint32_t(a)), "r"(uint32_t(a >> 32)), "r"(uint32_t(b)), "r"(uint32_t(b >> 32)));
#endif
}

/* Hides how a value was made from the compiler, where that knowledge would cost registers. */
template <typename Word>
LWI_DEVICE Word lwi_opaque(Word word) {
#ifndef LWI_SIMT
    asm volatile("" : "+r"(word));
#endif
    return word;
}

/* Starts bringing the line that holds `memory` into the L2 cache. */
LWI_DEVICE void lwi_prefetch([[maybe_unused]] const void *memory) {
#ifndef LWI_SIMT
    asm volatile("prefetch.global.L2 [%0];" : : "l"(memory));
#endif
}

/* The same for this multiprocessor's own cache. */
LWI_DEVICE void lwi_prefetch_near([[maybe_unused]] const void *memory) {
#ifndef LWI_SIMT
    asm volatile("prefetch.global.L1 [%0];" : : "l"(memory));
#endif
}

/* Starts bringing bytes begin..end of an array into the L2 cache, on GPUs that have one instruction
 * for it. Call it from one thread. */
LWI_DEVICE void lwi_prefetch_range([[maybe_unused]] const void *array,
                                   [[maybe_unused]] int64_t begin, [[maybe_unused]] int64_t end) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    const auto first = (reinterpret_cast<int64_t>(array) + begin + 15) & ~int64_t(15);
    const auto last = (reinterpret_cast<int64_t>(array) + end) & ~int64_t(15);
    if (first < last) {
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;"
                     :
                     : "l"(first), "r"(uint32_t(last - first)));
    }
#endif
}

/* Counts one of `expected` arrivals. The last gets true, sees what the others stored before they
 * arrived, and leaves the counter at 0. */
LWI_DEVICE bool lwi_arrive(uint32_t *counter, uint32_t expected) {
    const uint32_t last = expected - 1;
#ifdef LWI_SIMT
    return atomicInc(counter, last) == last;
#else
    uint32_t earlier;
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(earlier)
                 : "l"(counter), "r"(last)
                 : "memory");
    return earlier == last;
#endif
}

#endif
