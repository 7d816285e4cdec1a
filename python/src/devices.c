/* Which device a call runs on. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

void lwi_py_check_gpu(py_call *call, int64_t gpu) {
    if (gpu < 0 || gpu >= MAX_GPUS) {
        lwi_py_fail(call, PyExc_ValueError, ARG_DEVICE, "GPU numbers are 0..%d", MAX_GPUS - 1);
    } else if (lwi_py_cuda_is_lost()) {
        lwi_py_fail(
            call, PyExc_RuntimeError, ARG_DEVICE,
            "CUDA was started before this process was forked; use the 'spawn' start method");
    }
}

/* Reads "cpu", "cuda" or "cuda:N", which is also how a torch.device prints. */
static void apply_device_name(py_call *call, const char *name) {
    const char *digits = strncmp(name, "cuda:", strlen("cuda:")) == 0 ? strchr(name, ':') + 1 : "";
    const bool numbered = *digits != '\0' && digits[strspn(digits, "0123456789")] == '\0';
    const bool cpu = strcmp(name, "cpu") == 0;
    if (!cpu && !numbered && strcmp(name, "cuda") != 0) {
        lwi_py_fail(call, PyExc_ValueError, ARG_DEVICE,
                    "must be 'cpu', 'cuda' or 'cuda:N', not '%s'", name);
        return;
    }
    const long number = cpu                    ? ON_HOST
                        : numbered             ? strtol(digits, NULL, 10)
                        : call->gpu != ON_HOST ? call->gpu
                                               : 0;
    if (call->gpu != ON_HOST && call->gpu != number) {
        lwi_py_fail(call, PyExc_ValueError, ARG_DEVICE, "is '%s', but an array is on GPU %d", name,
                    call->gpu);
    } else if (!cpu) {
        lwi_py_check_gpu(call, number);
        call->gpu = call->failed ? ON_HOST : (int)number;
    }
}

void lwi_py_choose_device(py_call *call) {
    if (call->failed || call->given[ARG_DEVICE] == NULL) {
        return;
    }
    PyObject *text = PyObject_Str(call->given[ARG_DEVICE]);
    const char *name = text != NULL ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    if (name != NULL) {
        apply_device_name(call, name);
    } else {
        lwi_py_blame(call, ARG_DEVICE);
    }
    Py_XDECREF(text);
}

void lwi_py_join(py_call *call, int gpu, const char *noun) {
    if (call->gpu != ON_HOST && call->gpu != gpu) {
        lwi_py_fail(call, PyExc_ValueError, ARG_DEVICE, "an array is on GPU %d, and the %s is not",
                    call->gpu, noun);
    } else if (gpu != ON_HOST) {
        lwi_py_check_gpu(call, gpu);
        call->gpu = gpu;
    }
}
