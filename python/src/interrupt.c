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
    PyObject *module = PyImport_ImportModule("lanewise._interrupt");
    PyObject *answer = module != NULL ? PyObject_CallMethod(module, "would_raise", NULL) : NULL;
    Py_XDECREF(module);
    Py_XDECREF(answer);
    return answer == Py_True;
}

bool lwi_py_arm(lw_context *context) {
    if (!would_raise_here() || sigaction(SIGINT, NULL, &pythons) != 0 ||
        (pythons.sa_flags & SA_SIGINFO) != 0 || pythons.sa_handler == SIG_DFL ||
        pythons.sa_handler == SIG_IGN) {
        return false;
    }
    struct sigaction ours = pythons;
    ours.sa_handler = cancel_and_pass_on;
    armed = context;
    (void)sigaction(SIGINT, &ours, NULL);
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
