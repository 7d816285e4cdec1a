#include "ledger.h"

#include <inttypes.h>

enum { GARBAGE = 0xc7 };

static bool admit(ledger *book) {
    lw_cancel(book->cancels);
    const bool admitted = book->made++ != book->doomed;
    book->live += admitted;
    return admitted;
}

static void *allocate_on_host(void *user, size_t bytes) {
    return admit(user) ? memset(allocate(bytes), GARBAGE, bytes) : NULL;
}

static void release_on_host(void *user, void *memory) {
    ledger *book = user;
    book->live--;
    free(memory);
}

static void *allocate_on_device(void *user, size_t bytes) {
    ledger *book = user;
    void *memory = NULL;
    if (admit(book)) {
        REQUIRE_OK(lw_allocate(book->on->context, bytes, &memory));
    }
    return memory;
}

static void release_on_device(void *user, void *memory) {
    ledger *book = user;
    book->live--;
    lw_free(book->on->context, memory);
}

lw_context_options ledger_open(ledger *book, const session *on) {
    *book = (ledger){.on = on, .doomed = -1};
    lw_context_options options = on->options;
    options.host_allocator = (lw_allocator){allocate_on_host, release_on_host, book};
    options.device_allocator = (lw_allocator){allocate_on_device, release_on_device, book};
    return options;
}

void ledger_close(const ledger *book, lw_context *context) {
    lw_context_destroy(context);
    REQUIRE(book->live == 0, "%" PRId64 " allocations leaked", book->live);
}

void ledger_fail_each(const session *on, lw_status (*attempt)(lw_context *context, void *user),
                      void *user) {
    for (int64_t nth = 0, reached = true; reached; nth++) {
        ledger book;
        const lw_context_options options = ledger_open(&book, on);
        lw_context *context = NULL;
        REQUIRE_OK(lw_context_create(&options, &context));
        book.doomed = book.made + nth;
        const lw_status status = attempt(context, user);
        reached = book.made > book.doomed;
        REQUIRE(reached || nth > 0, "nothing was allocated");
        if (reached) {
            REQUIRE_FAILURE(LW_ERROR_MEMORY, "", status);
        }
        REQUIRE_OK(reached ? attempt(context, user) : status);
        ledger_close(&book, context);
    }
}
