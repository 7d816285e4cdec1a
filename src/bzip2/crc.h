/* bzip2's CRC: the remainder, modulo a polynomial over GF(2), of the bytes taken highest bit first,
 * with the register inverted before and after. The CRC of no bytes is 0. */
#ifndef LWI_BZIP2_CRC_H
#define LWI_BZIP2_CRC_H

#include "core/context.h"

LWI_BEGIN_C

enum { LWI_CRC_POLYNOMIAL = 0x04c11db7 }; /* without its x^32 */

LWI_SCALAR uint32_t lwi_crc_times_x(uint32_t a) {
    return a << 1 ^ (a >> 31 != 0 ? (uint32_t)LWI_CRC_POLYNOMIAL : 0);
}

LWI_SCALAR uint32_t lwi_crc_multiply(uint32_t a, uint32_t b) {
    uint32_t product = 0;
    for (int bit = 31; bit >= 0; bit--) {
        product = lwi_crc_times_x(product) ^ ((b >> bit & 1) != 0 ? a : 0);
    }
    return product;
}

/* a x^(8 bytes). The CRC of A followed by B is lwi_crc_shift(CRC of A, bytes of B) ^ CRC of B. */
LWI_SCALAR uint32_t lwi_crc_shift(uint32_t a, int64_t bytes) {
    for (uint32_t power = 1 << 8; bytes != 0; bytes >>= 1) {
        if ((bytes & 1) != 0) {
            a = lwi_crc_multiply(a, power);
        }
        power = lwi_crc_multiply(power, power);
    }
    return a;
}

/* The CRC of some bytes whose CRC is `crc`, followed by these. */
uint32_t lwi_bzip2_crc(lw_isa isa, uint32_t crc, const uint8_t *bytes, int64_t count);

/* Queues crcs[r] = the CRC of bytes[offsets[r]] up to bytes[offsets[r + 1]]. All are on the device.
 * `bytes` is aligned to 16. */
lw_status lwi_bzip2_crc_cuda(lw_context *context, const uint8_t *bytes, const int64_t *offsets,
                             int ranges, uint32_t *crcs);

LWI_END_C
#endif
