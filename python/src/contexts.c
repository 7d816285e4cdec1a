/* Each thread's contexts, and running a call on one of them. */
#include "core/verdict.h"
#include "internal.h"

#include <stdlib.h>

enum {
    TINY_BYTES = 128 << 10,         /* a CPU call on less keeps the GIL */
    INTERRUPTIBLE_BYTES = 64 << 20, /* a CPU call on more watches for Ctrl-C */
    KEPT_HOST_SCRATCH = 2 << 20,    /* more goes to the spare blocks after a call */
    KEPT_GPU_SCRATCH = 512 << 20    /* more goes back to its lender after a call */
};

/* A block of GPU scratch. */
typedef struct loan {
    void *memory;
    size_t bytes;
    PyObject *owner; /* NULL if it came from the driver */
    struct loan *next;
} loan;

typedef struct gpu_state {
    struct py_thread *thread;
    int number;
    lw_context *context;
    PyObject *stream_owner; /* the context's stream must exist until it has moved to the next */
    void *unread_word;
    loan *loans;
    size_t held_bytes;
    size_t captured_bytes; /* what the last release could not free */
} gpu_state;

typedef struct py_thread {
    lw_context *cpu;
    int cpu_threads; /* the setting that `cpu` was made with */
    const py_call *running;
    PyThreadState *released; /* while the running call has let go of the GIL */
    bool armed;
    int64_t unread_word;
    gpu_state *gpus[MAX_GPUS];
} py_thread;

static PyObject *thread_key;
static int chosen_threads;

/* The thread that called last, which spares most calls a look-up. The GIL guards it. */
static struct {
    const PyThreadState *state;
    py_thread *thread;
} latest;

bool lwi_py_prepare_contexts(void) {
    lwi_py_watch_forks();
    thread_key = PyUnicode_InternFromString("lanewise.contexts");
    return thread_key != NULL;
}

/* The library calls its allocator on the calling thread, which may have let go of the GIL. */
static void enter_python(const py_thread *thread) {
    if (thread->released != NULL) {
        PyEval_RestoreThread(thread->released);
    }
}

static void leave_python(const py_thread *thread) {
    if (thread->released != NULL) {
        (void)PyEval_SaveThread();
    }
}

void lwi_py_pause(const py_call *call) {
    enter_python(call->thread);
}

void lwi_py_resume(const py_call *call) {
    leave_python(call->thread);
}

/* Asks the caller's library, whose cache may be holding all the memory there is. Returns false with
 * an exception pending. */
static bool borrow_from_caller(const gpu_state *gpu, loan *lent) {
    PyObject *kind = gpu->thread->running->stream_kind;
    if (kind == NULL) {
        return true;
    }
    enter_python(gpu->thread);
    PyObject *answer = PyErr_Occurred() ? NULL
                                        : lwi_py_ask(kind, KIND_LEND, "(in)", gpu->number,
                                                     (Py_ssize_t)lent->bytes);
    const bool answered = answer != NULL;
    if (answered && answer != Py_None) {
        lent->memory = PyLong_AsVoidPtr(PyTuple_GetItem(answer, 0));
        lent->owner = Py_NewRef(answer);
    }
    Py_XDECREF(answer);
    leave_python(gpu->thread);
    return answered;
}

static void *borrow(void *user, size_t bytes) {
    gpu_state *gpu = user;
    loan *lent = malloc(sizeof *lent);
    if (lent == NULL) {
        return NULL;
    }
    *lent = (loan){.bytes = bytes, .next = gpu->loans};
    if (!borrow_from_caller(gpu, lent) ||
        (lent->owner == NULL && lwi_py_gpu_allocate(gpu->number, bytes, &lent->memory) != LW_OK)) {
        free(lent);
        return NULL;
    }
    gpu->loans = lent;
    gpu->held_bytes += bytes;
    return lent->memory;
}

static void give_back(void *user, void *memory) {
    gpu_state *gpu = user;
    loan **link = &gpu->loans;
    while ((*link)->memory != memory) {
        link = &(*link)->next;
    }
    loan *lent = *link;
    *link = lent->next;
    gpu->held_bytes -= lent->bytes;
    if (lent->owner != NULL) {
        enter_python(gpu->thread);
        Py_DECREF(lent->owner);
        leave_python(gpu->thread);
    } else {
        lwi_py_gpu_free(gpu->number, memory);
    }
    free(lent);
}

/* Python clears a thread's state when it ends, and also, from another thread, after a fork and at
 * exit. A context that was then in use, or that belongs to a parent's CUDA, is left alone. */
static void free_thread(PyObject *capsule) {
    py_thread *thread = PyCapsule_GetPointer(capsule, NULL);
    latest.state = NULL;
    if (thread->running != NULL) {
        return;
    }
    lw_context_destroy(thread->cpu);
    for (int number = 0; number < MAX_GPUS && !lwi_py_cuda_is_lost(); number++) {
        gpu_state *gpu = thread->gpus[number];
        if (gpu != NULL) {
            lw_context_destroy(gpu->context);
            lwi_py_gpu_free(number, gpu->unread_word);
            Py_XDECREF(gpu->stream_owner);
            free(gpu);
        }
    }
    free(thread);
}

static py_thread *add_thread(PyObject *state) {
    py_thread *thread = calloc(1, sizeof *thread);
    PyObject *capsule = thread != NULL ? PyCapsule_New(thread, NULL, free_thread) : NULL;
    if (capsule == NULL) {
        free(thread);
        return NULL;
    }
    const bool stored = PyDict_SetItem(state, thread_key, capsule) == 0;
    Py_DECREF(capsule);
    return stored ? thread : NULL;
}

static py_thread *find_thread(void) {
    if (latest.state != PyThreadState_Get()) {
        PyObject *state = PyThreadState_GetDict();
        if (state == NULL) {
            return NULL;
        }
        PyObject *capsule = PyDict_GetItemWithError(state, thread_key);
        latest.thread = capsule != NULL ? PyCapsule_GetPointer(capsule, NULL) : add_thread(state);
        latest.state = latest.thread != NULL ? PyThreadState_Get() : NULL;
    }
    return latest.thread;
}

static py_thread *thread_of(py_call *call) {
    if (call->thread == NULL && !call->failed) {
        call->thread = find_thread();
        if (call->thread == NULL) {
            call->failed = true;
            PyErr_NoMemory();
        } else if (call->thread->running != NULL) {
            call->failed = true;
            PyErr_SetString(PyExc_RuntimeError, "lanewise was called from inside one of its calls");
        }
    }
    return call->failed ? NULL : call->thread;
}

static lw_context_options common_options(void) {
    lw_context_options options;
    lw_context_options_init(&options);
    options.threads = chosen_threads;
    options.host_allocator = lwi_py_host_allocator;
    return options;
}

static lw_context *cpu_of(py_call *call) {
    py_thread *thread = thread_of(call);
    if (thread == NULL) {
        return NULL;
    }
    if (thread->cpu == NULL || thread->cpu_threads != chosen_threads) {
        const lw_context_options options = common_options();
        lw_context_destroy(thread->cpu);
        thread->cpu_threads = chosen_threads;
        lwi_py_check(call, lw_context_create(&options, &thread->cpu));
    }
    return thread->cpu;
}

static gpu_state *gpu_of(py_call *call, int number) {
    py_thread *thread = thread_of(call);
    if (thread == NULL || thread->gpus[number] != NULL) {
        return thread != NULL ? thread->gpus[number] : NULL;
    }
    gpu_state *gpu = malloc(sizeof *gpu);
    if (gpu == NULL) {
        lwi_py_fail(call, PyExc_MemoryError, ARG_DEVICE, "cannot allocate a context");
        return NULL;
    }
    *gpu = (gpu_state){.thread = thread, .number = number};
    lw_context_options options = common_options();
    options.device = LW_DEVICE_CUDA;
    options.gpu = number;
    options.device_allocator = (lw_allocator){borrow, give_back, gpu};
    PyThreadState *released = PyEval_SaveThread();
    const lw_status status = lw_context_create(&options, &gpu->context);
    PyEval_RestoreThread(released);
    lwi_py_check(call, status);
    if (status != LW_OK) {
        free(gpu);
        return NULL;
    }
    lwi_py_note_cuda();
    thread->gpus[number] = gpu;
    return gpu;
}

int64_t *lwi_py_unread_word(py_call *call) {
    lwi_py_choose_device(call);
    if (call->gpu == ON_HOST) {
        return thread_of(call) != NULL ? &call->thread->unread_word : NULL;
    }
    gpu_state *gpu = gpu_of(call, call->gpu);
    if (gpu != NULL && gpu->unread_word == NULL) {
        lwi_py_check(call, lwi_py_gpu_allocate(gpu->number, sizeof(int64_t), &gpu->unread_word));
    }
    return gpu != NULL ? gpu->unread_word : NULL;
}

lw_context *lwi_py_owner(py_call *call) {
    static lw_context *owners[1 + MAX_GPUS]; /* the GIL guards it */
    lwi_py_choose_device(call);
    if (call->failed) {
        return NULL;
    }
    lw_context **owner = &owners[call->gpu - ON_HOST];
    if (*owner == NULL) {
        lw_context_options options = common_options();
        options.device = call->gpu == ON_HOST ? LW_DEVICE_CPU : LW_DEVICE_CUDA;
        options.gpu = call->gpu == ON_HOST ? 0 : call->gpu;
        options.device_allocator = lwi_py_gpu_allocator(options.gpu);
        lwi_py_check(call, lw_context_create(&options, owner));
    }
    return *owner;
}

static void watch_for_interrupt(py_call *call) {
    call->thread->armed = lwi_py_arm(call->context);
    call->failed = PyErr_Occurred() != NULL;
}

static bool begin_on_cpu(py_call *call) {
    call->context = cpu_of(call);
    if (call->context == NULL) {
        return false;
    }
    size_t bytes = call->may_be_long ? TINY_BYTES : 0;
    for (int i = 0; i < call->array_count; i++) {
        bytes += (size_t)call->arrays[i].count * call->arrays[i].item_size;
    }
    py_thread *thread = call->thread;
    /* Stopping halfway through the caller's own array could lose its contents. */
    if (call->interruptible || (bytes >= INTERRUPTIBLE_BYTES && !call->writes_callers)) {
        watch_for_interrupt(call);
    }
    if (!call->failed) {
        thread->running = call;
        thread->released = bytes >= TINY_BYTES ? PyEval_SaveThread() : NULL;
    }
    return !call->failed;
}

static bool begin_on_gpu(py_call *call) {
    gpu_state *gpu = gpu_of(call, call->gpu);
    if (gpu == NULL) {
        return false;
    }
    lwi_py_check(call, lw_set_stream(gpu->context, call->stream));
    if (call->failed) {
        return false;
    }
    PyObject *previous_owner = gpu->stream_owner;
    gpu->stream_owner = Py_XNewRef(call->stream_owner);
    call->context = gpu->context;
    call->thread->running = call;
    Py_XDECREF(previous_owner);
    if (call->interruptible && call->waits_often) {
        watch_for_interrupt(call);
    }
    if (call->wants_verdict && !call->must_wait && !call->failed) {
        lwi_want_verdict(call->context);
    }
    call->thread->running = call->failed ? NULL : call;
    call->thread->released = call->failed ? NULL : PyEval_SaveThread();
    return !call->failed;
}

bool lwi_py_begin(py_call *call) {
    lwi_py_choose_device(call);
    return !call->failed && (call->gpu == ON_HOST ? begin_on_cpu(call) : begin_on_gpu(call));
}

static void trim_host_scratch(lw_context *context) {
    lw_context_info info;
    if (lw_context_describe(context, &info) == LW_OK && info.scratch_held > KEPT_HOST_SCRATCH) {
        (void)lw_release_scratch(context);
    }
}

static lw_status release_gpu_scratch(gpu_state *gpu) {
    const lw_status status = lw_release_scratch(gpu->context);
    gpu->captured_bytes = gpu->held_bytes;
    return status;
}

/* Releasing waits for the stream, which a capture does not allow. */
static void trim_gpu_scratch(py_call *call, gpu_state *gpu) {
    if (call->failed || call->keeps_scratch ||
        gpu->held_bytes <= gpu->captured_bytes + KEPT_GPU_SCRATCH) {
        return;
    }
    PyObject *capturing = call->stream_kind != NULL
                              ? lwi_py_ask(call->stream_kind, KIND_CAPTURING, "(i)", gpu->number)
                              : Py_NewRef(Py_False);
    call->failed = capturing == NULL;
    Py_XDECREF(capturing);
    if (capturing == Py_False) {
        call->thread->released = PyEval_SaveThread();
        const lw_status status = release_gpu_scratch(gpu);
        enter_python(call->thread);
        call->thread->released = NULL;
        lwi_py_check(call, status);
    }
}

void lwi_py_end(py_call *call, lw_status status) {
    py_thread *thread = call->thread;
    if (call->gpu == ON_HOST && thread->released != NULL) {
        trim_host_scratch(call->context);
    } else if (call->gpu != ON_HOST && call->must_wait) {
        status = status == LW_OK ? lw_synchronize(call->context) : status;
    } else if (call->gpu != ON_HOST && call->wants_verdict) {
        status = lwi_await_verdict(call->context, status);
    }
    if (thread->armed) {
        lwi_py_disarm();
        thread->armed = false;
    }
    enter_python(thread);
    thread->released = NULL;
    if (status == LW_ERROR_CANCELLED) {
        thread->running = NULL; /* a signal handler is about to run */
    }
    lwi_py_check(call, status);
    if (call->gpu != ON_HOST) {
        trim_gpu_scratch(call, thread->gpus[call->gpu]);
    }
    thread->running = NULL;
}

lw_context *lwi_py_context(py_call *call, int gpu) {
    if (gpu == ON_HOST) {
        return cpu_of(call);
    }
    lwi_py_check_gpu(call, gpu);
    const gpu_state *state = gpu_of(call, gpu);
    return state != NULL ? state->context : NULL;
}

void lwi_py_choose_threads(int threads) {
    chosen_threads = threads;
}

void lwi_py_release_scratch(py_call *call) {
    py_thread *thread = thread_of(call);
    if (thread == NULL) {
        return;
    }
    thread->running = call;
    if (thread->cpu != NULL) {
        lwi_py_check(call, lw_release_scratch(thread->cpu));
    }
    for (int number = 0; number < MAX_GPUS && !lwi_py_cuda_is_lost(); number++) {
        if (thread->gpus[number] != NULL) {
            lwi_py_check(call, release_gpu_scratch(thread->gpus[number]));
        }
    }
    thread->running = NULL;
}
