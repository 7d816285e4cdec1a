#include "lanewise/random.h"
#include "functions.h"

static uint64_t word_of(py_call *call, py_parameter parameter) {
    py_number number = {0};
    (void)lwi_py_number(call, parameter, LW_U64, &number);
    return (uint64_t)number.integer;
}

static PyObject *draw(py_call *call, lw_distribution distribution) {
    py_array *out = lwi_py_read_target(call, ARG_OUT, NUMBERS);
    const bool bits = distribution == LW_RANDOM_BITS;
    if (out->item_size < 4 || (out->type >= LW_F32) == bits) {
        lwi_py_fail(call, PyExc_TypeError, ARG_OUT, "must hold %s",
                    bits ? "32 or 64-bit integers" : "float32 or float64");
    }
    lwi_py_arrange(call, out, (py_move){0}, DENSE);
    const uint64_t seed = word_of(call, ARG_SEED);
    const uint64_t step = word_of(call, ARG_STEP);
    lw_random_options options;
    lw_random_options_init(&options);
    options.first = lwi_py_integer(call, ARG_FIRST, 0, 0, INT64_MAX);
    if (call->given[ARG_IDS] != NULL) {
        const py_array *ids = lwi_py_input(call, ARG_IDS, OFFSETS);
        lwi_py_expect_shape(call, ids, dims_before(out, 1), (py_dims){0});
        options.ids = ids->data;
    }
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_random(call->context, distribution, out->type, seed, step,
                                   product_of(dims_before(out, 1)), product_of(dims_from(out, 1)),
                                   out->data, &options));
    }
    return lwi_py_result(call, out);
}

const char lwi_py_random_bits_doc[] =
    "random_bits(out, seed, step=0, *, first=0, ids=None, device=None)\n--\n\n"
    "Fill `out`, of 32 or 64-bit integers, with Philox 4x32-10's bits, and return it.\n\n"
    "out[i] belongs to particle first + i, or first + ids[i]. It depends only on that\n"
    "number, `seed`, `step` and its own type and size, on every device.";

PyObject *lwi_py_random_bits(py_call *call) {
    return draw(call, LW_RANDOM_BITS);
}

const char lwi_py_random_uniform_doc[] =
    "random_uniform(out, seed, step=0, *, first=0, ids=None, device=None)\n--\n\n"
    "Fill `out` with floats in [0, 1), addressed as in random_bits, and return it.";

PyObject *lwi_py_random_uniform(py_call *call) {
    return draw(call, LW_RANDOM_UNIFORM);
}

const char lwi_py_random_normal_doc[] =
    "random_normal(out, seed, step=0, *, first=0, ids=None, device=None)\n--\n\n"
    "Fill `out` with standard normal floats, addressed as in random_bits, and return it.\n\n"
    "A GPU's differ from a CPU's in their last digits.";

PyObject *lwi_py_random_normal(py_call *call) {
    return draw(call, LW_RANDOM_NORMAL);
}
