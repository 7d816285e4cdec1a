/* Ctrl-C during a long call. Python's handler only sets a flag, so ours goes in front of it for the
 * length of the call. Only the main thread arms it, so one set of variables is enough. */
#include "internal.h"
#include "lanewise/move.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

static lw_context *_Atomic armed;
static atomic_int handlers_running;
static struct sigaction pythons;

static void cancel_and_pass_on(int number) {
    handlers_running++;
    pythons.sa_handler(number);
    lw_cancel(armed);
    handlers_running--;
}

static bool would_raise_here(void) {
    static PyObject *would_raise; /* the GIL guards it */
    if (would_raise == NULL) {
        PyObject *module = PyImport_ImportModule("lanewise._interrupt");
        would_raise = module != NULL ? PyObject_GetAttrString(module, "would_raise") : NULL;
        Py_XDECREF(module);
    }
    PyObject *answer = would_raise != NULL ? PyObject_CallNoArgs(would_raise) : NULL;
    Py_XDECREF(answer);
    return answer == Py_True;
}

bool lwi_py_arm(lw_context *context) {
    struct sigaction action;
    if (!would_raise_here() || sigaction(SIGINT, NULL, &action) != 0 ||
        (action.sa_flags & SA_SIGINFO) != 0 || action.sa_handler == SIG_DFL ||
        action.sa_handler == SIG_IGN) {
        return false;
    }
    /* Ours is already there in a child that another thread forked during a call. */
    if (action.sa_handler != cancel_and_pass_on) {
        pythons = action;
    }
    action.sa_handler = cancel_and_pass_on;
    armed = context;
    (void)sigaction(SIGINT, &action, NULL);
    return true;
}

void lwi_py_disarm(void) {
    (void)sigaction(SIGINT, &pythons, NULL);
    lw_context *context = atomic_exchange(&armed, NULL);
    while (handlers_running != 0) {
        sched_yield();
    }
    /* An empty call uses up a cancellation that came too late, which would stop the next one. */
    (void)lw_copy(context, NULL, 0, NULL);
}
