/* CUDPP's generator. It hashes a position and the seed with a variant of one block of MD5 (Rivest,
 * 1992): no additive constants, the second round's function again in the fourth, and a state that
 * turns the other way. lw_random is the better generator, but programs depend on these values. */
#include "cuda/packet.cuh"
#include "cudpp/adapt.h"

constexpr int random_threads = 256;
constexpr int digest_words = 4;
constexpr int most_columns = 128; /* a position is a row and a column */

struct random_arguments {
    uint32_t seed;
    int64_t count;
    uint32_t *output;
};

using digest = lwi_packet<uint32_t>;

LWI_DEVICE digest hash_position(uint32_t row, uint32_t column, uint32_t columns, uint32_t seed) {
    const uint32_t message[16] = {column, 0, 0, 0x80000000, row, 0, 0, columns,
                                  0,      0, 0, 0,          0,   0, 0, 128};
    const int first_word[4] = {0, 1, 5, 0};
    const int word_stride[4] = {1, 5, 3, 7};
    const int turns[4][4] = {{7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
    const uint32_t start[digest_words] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
    uint32_t a = start[0];
    uint32_t b = start[1];
    uint32_t c = start[2];
    uint32_t d = start[3];
#pragma unroll
    for (int step = 0; step < 64; step++) {
        const int round = step / 16;
        const uint32_t mixed = round == 0   ? (b & c) | (~b & d)
                               : round == 2 ? b ^ c ^ d
                                            : (d & b) | (~d & c);
        const uint32_t word = message[(first_word[round] + word_stride[round] * step) % 16] ^ seed;
        const uint32_t sum = a + mixed + word;
        const int turn = turns[round][step % 4];
        const uint32_t next = b + (sum << turn | sum >> (32 - turn));
        a = b;
        b = c;
        c = d;
        d = next;
    }
    return {{start[0] + a, start[1] + b, start[2] + c, start[3] + d}};
}

LWI_DEVICE void write_digest(const random_arguments &random, lwi_no_shared &) {
    const int64_t group = int64_t(blockIdx.x) * random_threads + threadIdx.x;
    const int64_t first = group * digest_words;
    if (first >= random.count) {
        return;
    }
    const int64_t columns = lwi_min(lwi_divide_up(random.count, digest_words), most_columns);
    const digest words = hash_position(uint32_t(group / most_columns), group % most_columns,
                                       uint32_t(columns), random.seed);
    if (first + digest_words <= random.count && lwi_is_aligned(random.output, sizeof words)) {
        lwi_store_packet(random.output + first, words);
        return;
    }
#pragma unroll
    for (int i = 0; i < digest_words; i++) {
        if (first + i < random.count) {
            random.output[first + i] = words.items[i];
        }
    }
}

lw_status lwi_cudpp_random(lw_context *context, uint32_t seed, int64_t count, uint32_t *output) {
    return lwi_launch<write_digest, random_threads>(
        context, lwi_divide_up(count, int64_t(random_threads) * digest_words),
        {seed, count, output});
}
