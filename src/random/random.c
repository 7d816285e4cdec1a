#include "random/random.h"

#include "core/check.h"

#include <string.h>

static uint64_t joined(const uint32_t *words) {
    return words[0] | (uint64_t)words[1] << 32;
}

static lwi_philox_keys keys_of(uint64_t seed) {
    const uint32_t golden_ratio = 0x9E3779B9U;
    const uint32_t root_of_three = 0xBB67AE85U;
    lwi_philox_keys keys;
    for (uint32_t round = 0; round < LWI_PHILOX_ROUNDS; round++) {
        keys.round[round][0] = (uint32_t)seed + round * golden_ratio;
        keys.round[round][1] = (uint32_t)(seed >> 32) + round * root_of_three;
    }
    return keys;
}

lw_status lw_philox(const uint32_t counter[4], const uint32_t key[2], uint32_t words[4]) {
    LWI_TRY(lwi_check_pointer("counter", counter));
    LWI_TRY(lwi_check_pointer("key", key));
    LWI_TRY(lwi_check_pointer("words", words));
    const lwi_philox_keys keys = keys_of(joined(key));
    const lwi_philox_block block = lwi_philox(&keys, joined(counter), joined(counter + 2));
    memcpy(words, block.words, sizeof block.words);
    return LW_OK;
}

void lw_random_options_init(lw_random_options *options) {
    if (options != NULL) {
        *options = (lw_random_options){.size = sizeof *options};
    }
}

static lw_status check_distribution(lw_distribution distribution, lw_type type) {
    LWI_TRY(lwi_check_range("distribution", distribution, LW_RANDOM_BITS, LW_RANDOM_NORMAL));
    LWI_TRY(lwi_check_type(type));
    const bool bits = distribution == LW_RANDOM_BITS;
    if (lw_type_size(type) < 4 || lwi_is_float(type) == bits) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "type: must be %s, not %s",
                        bits ? "a 32 or 64-bit integer type" : "float32 or float64",
                        lw_type_name(type));
    }
    return LW_OK;
}

lw_status lw_random(lw_context *context, lw_distribution distribution, lw_type type, uint64_t seed,
                    uint64_t step, int64_t count, int64_t width, void *output,
                    const lw_random_options *options) {
    lw_random_options chosen;
    lw_random_options_init(&chosen);
    LWI_TRY(lwi_take_options(&chosen, options));
    LWI_TRY(check_distribution(distribution, type));
    LWI_TRY(lwi_check_count("count", count));
    LWI_TRY(lwi_check_range("width", width, 0, LW_MAX_COUNT / lwi_max(count, 1)));
    LWI_TRY(lwi_check_range("first", chosen.first, 0, INT64_MAX));
    lwi_random_job job = {.distribution = distribution,
                          .element_size = (int)lw_type_size(type),
                          .keys = keys_of(seed),
                          .step = step,
                          .first = (uint64_t)chosen.first,
                          .ids = count > 0 ? chosen.ids : NULL,
                          .count = count,
                          .width = width,
                          .output = output};
    const lwi_array arrays[] = {
        lwi_elements("ids", &job.ids, LWI_READ, job.ids != NULL ? count : 0, LW_I64),
        lwi_elements("output", &job.output, LWI_WRITE, count * width, type),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_random), &job, arrays, LWI_COUNT_OF(arrays));
}
