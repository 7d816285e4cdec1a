/* Host and device allocators that count what a context asks for, and can fail or cancel it. */
#ifndef LEDGER_H
#define LEDGER_H

#include "suite.h"

typedef struct ledger {
    const session *on;
    int64_t made;
    int64_t live;
    int64_t doomed;      /* the allocation that fails, counting from 0; -1 for none */
    lw_context *cancels; /* NULL, or the context that every allocation cancels */
} ledger;

/* Starts a ledger, and returns the session's options with its allocators. */
lw_context_options ledger_open(ledger *book, const session *on);

/* Destroys the context, which must leave nothing allocated. */
void ledger_close(const ledger *book, lw_context *context);

/* Makes each allocation of `attempt` fail in turn, on a new context, and then tries again on that
 * context. `attempt` checks its results if it succeeds, and frees what it made. */
void ledger_fail_each(const session *on, lw_status (*attempt)(lw_context *context, void *user),
                      void *user);

#endif
