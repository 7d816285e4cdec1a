#include "functions.h"
#include "internal.h"

static bool describe(py_call *call, int gpu, lw_context_info *info) {
    const lw_context *context = lwi_py_context(call, gpu);
    if (context != NULL) {
        lwi_py_check(call, lw_context_describe(context, info));
    }
    return context != NULL && !call->failed;
}

static PyObject *list_gpus(py_call *call, int count) {
    PyObject *gpus = PyList_New(0);
    for (int number = 0; gpus != NULL && number < count; number++) {
        lw_context_info info;
        PyObject *gpu = describe(call, number, &info)
                            ? Py_BuildValue("{s:s,s:n}", "name", info.gpu_name, "memory",
                                            (Py_ssize_t)info.gpu_memory)
                            : NULL;
        if (gpu == NULL || PyList_Append(gpus, gpu) != 0) {
            Py_CLEAR(gpus);
        }
        Py_XDECREF(gpu);
    }
    return gpus;
}

const char lwi_py_info_doc[] =
    "info()\n--\n\n"
    "Return a dict of the version, the instruction set, the threads and the GPUs.\n\n"
    "Each of 'gpus' has a 'name' and its 'memory' in bytes. If there are none,\n"
    "'no_gpu_reason' says why. This starts CUDA, which a forked child then cannot use.";

PyObject *lwi_py_info(py_call *call) {
    lw_context_info cpu;
    if (!describe(call, ON_HOST, &cpu)) {
        return NULL;
    }
    int count = 0;
    const char *reason = lwi_py_cuda_is_lost()           ? "CUDA was started before a fork"
                         : lw_gpu_count(&count) != LW_OK ? lw_last_error()
                                                         : NULL;
    return Py_BuildValue("{s:s,s:s,s:i,s:N,s:z}", "version", lw_version(), "isa",
                         lw_isa_name(cpu.isa), "threads", cpu.threads, "gpus",
                         list_gpus(call, count), "no_gpu_reason", reason);
}

const char lwi_py_get_threads_doc[] = "get_threads()\n--\n\n"
                                      "Return the most threads that one call may use.";

PyObject *lwi_py_get_threads(py_call *call) {
    lw_context_info cpu;
    return describe(call, ON_HOST, &cpu) ? PyLong_FromLong(cpu.threads) : NULL;
}

const char lwi_py_set_threads_doc[] =
    "set_threads(threads=None)\n--\n\n"
    "Set the most threads that one call may use, for the whole process.\n\n"
    "None restores the default: LANEWISE_THREADS, or else every CPU that we may run on.";

PyObject *lwi_py_set_threads(py_call *call) {
    const int threads = (int)lwi_py_integer(call, ARG_THREADS, 0, 1, LW_MAX_THREADS);
    if (call->failed) {
        return NULL;
    }
    lwi_py_choose_threads(threads);
    return Py_NewRef(Py_None);
}

const char lwi_py_release_memory_doc[] =
    "release_memory()\n--\n\n"
    "Free this thread's scratch memory, on every device, and all spare blocks.";

PyObject *lwi_py_release_memory(py_call *call) {
    lwi_py_release_scratch(call);
    lwi_py_release_spare_blocks();
    lwi_py_release_spare_gpu_blocks();
    return call->failed ? NULL : Py_NewRef(Py_None);
}
