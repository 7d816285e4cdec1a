/* A block's root and least rotation (Shiloach, "Fast canonization of circular strings", 1981).
 *
 * Every rotation before `rival`, except `least`, is known to be above some other. When the two
 * differ after k equal bytes, so do the k pairs that follow them, and the higher ones are out. */
#include "text/host_bytes.h"
#include "text/host_suffixes.h"

enum { FILTERED_BYTES = 4, FILTERED_RUN = 64 };

/* The first rotation from `rival` on that a few of its bytes do not rule out. If `least` opens with
 * a run, a rival that starts with that byte and has a higher one where the run ends is out too. */
static int64_t next_rival(const uint8_t *block, int64_t length, int64_t least, int64_t run_end,
                          int64_t rival) {
    for (; rival + FILTERED_RUN + LWI_VECTOR_BYTES <= length; rival += LWI_VECTOR_BYTES) {
        const lwi_vector first = lwi_splat(block[least], 1);
        uint64_t hopeful = ~lwi_below_bits(first, lwi_load(block + rival + run_end));
        for (int i = FILTERED_BYTES - 1; i >= 0; i--) {
            const lwi_vector bytes = lwi_load(block + rival + i);
            const lwi_vector best = lwi_splat(block[least + i], 1);
            hopeful = lwi_below_bits(bytes, best) | (lwi_equal_bits(bytes, best, LW_U8) & hopeful);
        }
        if (hopeful != 0) {
            return rival + __builtin_ctzll(hopeful);
        }
    }
    return rival;
}

lwi_root LWI_CPU(lwi_find_root)(const uint8_t *block, int64_t length) {
    lwi_padded_text text;
    lwi_pad_text(&text, block, length);
    int64_t least = 0;
    int64_t run_end = 0;
    for (int64_t rival = 1; (rival = next_rival(block, length, least, run_end, rival)) < length;) {
        int64_t a = least;
        int64_t b = rival;
        int64_t matched = 0;
        while (matched < length && block[a] == block[b]) {
            const int64_t most = lwi_min(length - lwi_max(a, b), length - matched);
            const int64_t equal = lwi_text_match(&text, a, b, most);
            matched += equal;
            a = a + equal < length ? a + equal : 0;
            b = b + equal < length ? b + equal : 0;
        }
        if (matched == length) {
            return (lwi_root){rival - least, least};
        }
        if (block[a] < block[b]) {
            rival += matched + 1;
        } else {
            least = lwi_max(least + matched + 1, rival);
            rival = least + 1;
        }
        run_end = lwi_text_match(&text, least, least + 1, FILTERED_RUN);
    }
    return (lwi_root){length, least};
}
