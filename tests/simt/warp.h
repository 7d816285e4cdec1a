/* A warp of fibres. It advances in sweeps: each lane that can run does so up to its next
 * collective, barrier, yield or exit, and then the collectives that are complete are worked out. */
#ifndef SIMT_WARP_H
#define SIMT_WARP_H

#include "fibre.h"
#include "internal.h"

enum { SIMT_LANES = 32 };

typedef struct simt_lane {
    simt_fibre fibre;
    int64_t value; /* what it gives to a collective or barrier */
    int64_t result;
    simt_collective kind;
    unsigned mask;
    unsigned source;
    int line;
} simt_lane;

/* A live lane is ready, waiting at a collective or at the barrier. */
typedef struct simt_warp {
    simt_lane lanes[SIMT_LANES];
    unsigned live;
    unsigned ready;
    unsigned waiting;
    unsigned at_barrier;
    unsigned first_thread;
    bool ascending; /* otherwise each sweep has a new order of lanes */
    simt_kernel *kernel;
    const void *arguments;
    void *shared;
    struct simt_warp *next_spare;
} simt_warp;

typedef enum simt_turn { SIMT_RAN, SIMT_YIELDED, SIMT_FAULTED } simt_turn;

/* A pooled warp whose lanes will call its `kernel`. The caller sets the fields after the masks. */
simt_warp *simt_warp_take(int lanes);

/* A warp whose lanes have not all exited is dropped: its stacks may be poisoned. */
void simt_warp_give_back(simt_warp *warp);

/* Runs sweeps until no lane is ready, one yields, or `sweeps` have run. */
simt_turn simt_warp_run(simt_warp *warp, int sweeps, uint64_t *random);

#endif
