/* The powers of ten that parsing and formatting share, computed on first use. */
#include "io/number.h"

#include <pthread.h>
#include <stdatomic.h>

/* Enough for 5^LWI_GREATEST_POWER and 128 bits more. The lowest limb comes first. */
enum { LIMBS = 16 };

static lwi_u128 powers[LWI_GREATEST_POWER - LWI_LEAST_POWER + 1];
static atomic_bool ready;

static lwi_u128 leading_bits(const uint64_t *limbs) {
    int top = LIMBS - 1;
    while (limbs[top] == 0) {
        top--;
    }
    const int shift = __builtin_clzll(limbs[top]);
    const lwi_u128 high = (lwi_u128)limbs[top] << 64 | limbs[top - 1];
    return high << shift | (lwi_u128)limbs[top - 2] << shift >> 64;
}

/* Powers of five have the same leading bits as those of ten. */
static void compute_powers(void) {
    uint64_t rising[LIMBS] = {[2] = 1};
    for (int exponent = 0; exponent <= LWI_GREATEST_POWER; exponent++) {
        powers[exponent - LWI_LEAST_POWER] = leading_bits(rising);
        lwi_u128 carry = 0;
        for (int limb = 0; limb < LIMBS; limb++) {
            carry += (lwi_u128)rising[limb] * 5;
            rising[limb] = (uint64_t)carry;
            carry >>= 64;
        }
    }
    uint64_t falling[LIMBS] = {[LIMBS - 1] = (uint64_t)1 << 63};
    for (int exponent = -1; exponent >= LWI_LEAST_POWER; exponent--) {
        uint64_t remainder = 0;
        for (int limb = LIMBS - 1; limb >= 0; limb--) {
            const lwi_u128 dividend = (lwi_u128)remainder << 64 | falling[limb];
            falling[limb] = (uint64_t)(dividend / 5);
            remainder = (uint64_t)dividend - falling[limb] * 5;
        }
        powers[exponent - LWI_LEAST_POWER] = leading_bits(falling);
    }
    atomic_store_explicit(&ready, true, memory_order_release);
}

lwi_u128 lwi_power_of_ten(int exponent) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!atomic_load_explicit(&ready, memory_order_acquire)) {
        (void)pthread_once(&once, compute_powers);
    }
    return powers[exponent - LWI_LEAST_POWER];
}
