#include "lanewise/listrank.h"
#include "functions.h"

static const py_array *read_list(py_call *call, int64_t *head) {
    const py_array *next = lwi_py_input(call, ARG_NEXT, INDICES);
    lwi_py_expect_shape(call, next, (py_dims){&next->count, 1}, (py_dims){0});
    if (call->given[ARG_HEAD] == NULL) {
        lwi_py_fail(call, PyExc_TypeError, ARG_HEAD, "must be an integer, not None");
    }
    *head = lwi_py_integer(call, ARG_HEAD, 0, INT64_MIN, INT64_MAX);
    call->must_wait = true;
    return next;
}

const char lwi_py_list_rank_doc[] =
    "list_rank(next, head, *, out=None, device=None)\n--\n\n"
    "Return each node's distance from `head` in a linked list.\n\n"
    "next[i] is the node after node i, or -1 for the tail. The ranks have its type. A link\n"
    "out of range, a cycle or a node that is never reached is a ValueError.";

PyObject *lwi_py_list_rank(py_call *call) {
    int64_t head = 0;
    const py_array *next = read_list(call, &head);
    py_array *ranks = lwi_py_output(
        call, (py_output){
                  .model = next, .element = ELEMENT_OTHER, .outer = dims_of(next), .out = ARG_OUT});
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_list_rank(call->context, next->type, next->data, next->count, head,
                                      ranks->data));
    }
    return lwi_py_result(call, ranks);
}

const char lwi_py_list_order_doc[] =
    "list_order(next, head, values, *, out=None, device=None)\n--\n\n"
    "Return the nodes' values in the order of a linked list, which is as for list_rank.\n\n"
    "`values` has an element or a row for each node, of any type.";

PyObject *lwi_py_list_order(py_call *call) {
    int64_t head = 0;
    const py_array *next = read_list(call, &head);
    const py_array *values = lwi_py_companion(call, ARG_VALUES, ITEMS, next);
    py_array *output = lwi_py_output(call, (py_output){.model = values,
                                                       .element = ELEMENT_OTHER,
                                                       .outer = dims_of(values),
                                                       .out = ARG_OUT});
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_list_order(call->context, bytes_from(values, 1), values->data,
                                       next->type, next->data, next->count, head, output->data));
    }
    return lwi_py_result(call, output);
}
