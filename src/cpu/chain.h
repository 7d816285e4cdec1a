/* Passing a value from each task of one lwi_parallel to the next: a scan's carry, or the place
 * where output continues. Every task receives once and then passes once, so only one value is ever
 * under way. The links differ only so that waiting threads do not all read one cache line. */
#ifndef LWI_CPU_CHAIN_H
#define LWI_CPU_CHAIN_H

#include "core/types.h"
#include "cpu/pool.h"

enum { LWI_CHAIN_LINKS = 16 };

typedef struct lwi_link {
    _Alignas(LWI_ALIGNMENT) int64_t task; /* whom the value is for; accessed atomically */
    lwi_value value;
} lwi_link;

typedef struct lwi_chain {
    lwi_link links[LWI_CHAIN_LINKS];
} lwi_chain;

static inline void lwi_chain_start(lwi_chain *chain, lwi_value first) {
    for (int link = 0; link < LWI_CHAIN_LINKS; link++) {
        chain->links[link].task = 0;
    }
    chain->links[0].value = first;
}

static inline lwi_value lwi_chain_receive(const lwi_chain *chain, int64_t task) {
    const lwi_link *link = &chain->links[task % LWI_CHAIN_LINKS];
    int turns = 0;
    while (__atomic_load_n(&link->task, __ATOMIC_ACQUIRE) != task) {
        lwi_wait_turn(&turns);
    }
    return link->value;
}

static inline void lwi_chain_pass(lwi_chain *chain, int64_t task, lwi_value value) {
    lwi_link *link = &chain->links[(task + 1) % LWI_CHAIN_LINKS];
    link->value = value;
    __atomic_store_n(&link->task, task + 1, __ATOMIC_RELEASE);
}

#endif
