/* lw_mtf and lw_unmtf. */
#include "lanewise/mtf.h"
#include "draw.h"

#include <inttypes.h>

typedef struct parameters {
    bool inverse;
    array *input;
    array *output;
} parameters;

/* Runs of bytes from a window of the alphabet, which sometimes moves, so that lists carry old
 * symbols over long distances. */
static void draw_symbols(trial *t, uint8_t *bytes) {
    const parameters *p = t->parameters;
    const int64_t width = one_in(t, 4) ? 256 : draw_size(t, 256);
    const int64_t run = one_in(t, 2) ? 1 : draw_size(t, 300);
    const int64_t stay = draw_size(t, t->count + 1);
    note(t, " count=%" PRId64 " width=%" PRId64 " run=%" PRId64 " stay=%" PRId64, t->count, width,
         run, stay);
    int64_t window = 0;
    for (int64_t i = 0; i < t->count; i++) {
        window = random_below(&t->data, stay) == 0 ? random_below(&t->data, 256) : window;
        const bool repeats = i > 0 && random_below(&t->data, run) > 0;
        const uint8_t repeat = p->inverse || i == 0 ? 0 : bytes[i - 1];
        bytes[i] = repeats ? repeat : (uint8_t)(window + random_below(&t->data, width));
    }
}

static void draw_forward(trial *t) {
    parameters *p = t->parameters;
    p->input = add_input(t, "input", LW_U8, t->count);
    draw_symbols(t, p->input->values);
    p->output = add_output(t, "output", LW_U8, t->count);
    p->output->replaces = unusually(t, 3) ? p->input : NULL;
}

static void draw_inverse(trial *t) {
    ((parameters *)t->parameters)->inverse = true;
    draw_forward(t);
}

static lw_status call(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return (p->inverse ? lw_unmtf : lw_mtf)(context, p->input->memory, t->count, p->output->memory);
}

static void oracle(trial *t) {
    const parameters *p = t->parameters;
    const uint8_t *input = p->input->values;
    uint8_t *output = p->output->values;
    uint8_t list[256];
    for (int place = 0; place < 256; place++) {
        list[place] = (uint8_t)place;
    }
    for (int64_t i = 0; i < t->count; i++) {
        const size_t place = p->inverse ? input[i] : (uint8_t *)memchr(list, input[i], 256) - list;
        const uint8_t symbol = list[place];
        memmove(list + 1, list, place);
        list[0] = symbol;
        output[i] = p->inverse ? symbol : (uint8_t)place;
    }
}

const operation mtf = {"mtf", sizeof(parameters), draw_forward, call, oracle, 1};
const operation unmtf = {"unmtf", sizeof(parameters), draw_inverse, call, oracle, 1};

static void known_answers(const session *on) {
    uint8_t bytes[256];
    REQUIRE_OK(lw_mtf(on->context, (const uint8_t *)"nnbaaa", 6, bytes));
    assert_memory_equal(bytes, ((uint8_t[]){110, 0, 99, 99, 0, 0}), 6);
    REQUIRE_OK(lw_unmtf(on->context, bytes, 6, bytes));
    assert_memory_equal(bytes, "nnbaaa", 6);
    for (int i = 0; i < 256; i++) {
        bytes[i] = (uint8_t)(255 - i);
    }
    REQUIRE_OK(lw_mtf(on->context, bytes, 256, bytes));
    for (int i = 0; i < 256; i++) {
        assert_int_equal(bytes[i], 255);
    }
}

const test mtf_tests[] = {{"mtf.known_answers", known_answers, EACH_BACK_END}, {0}};
