/* Hearing of a call's bad data without waiting for its end, which comes microseconds later. Both
 * take a CUDA context. */
#ifndef LWI_VERDICT_H
#define LWI_VERDICT_H

#include "core/base.h"

/* Asks the next call to say when it has checked its data. It need not. */
void lwi_want_verdict(lw_context *context);

/* After that call, whatever its status: as lw_synchronize, but work may still be running. */
lw_status lwi_await_verdict(lw_context *context, lw_status status);

#endif
