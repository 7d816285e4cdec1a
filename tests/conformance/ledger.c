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
