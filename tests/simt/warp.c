#include "warp.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

/* The odd size puts the tops of a warp's stacks in different cache sets. */
enum { STACK_BYTES = (128 << 10) + 7 * 64 };

simt_index threadIdx, blockIdx, blockDim, gridDim;

static simt_warp *spares;

static struct {
    simt_warp *warp;
    int lane;
    unsigned char queue[SIMT_LANES]; /* this sweep's lanes that have yet to run, the next last */
    int queued;
    int sweeps_left;
    simt_turn outcome;
    uint64_t *random;
    simt_fibre scheduler;
} turn;

static int lowest(unsigned lanes) {
    return __builtin_ctz(lanes);
}

static int64_t combine(simt_collective kind, int64_t total, int64_t value, int lane) {
    switch (kind) {
    case SIMT_BALLOT:
        return total | (int64_t)(value != 0) << lane;
    case SIMT_ADD:
        return total + value;
    case SIMT_MIN:
        return value < total ? value : total;
    case SIMT_MAX:
        return value > total ? value : total;
    case SIMT_AND:
        return total & value;
    case SIMT_OR:
        return total | value;
    case SIMT_XOR:
        return total ^ value;
    default:
        return 0;
    }
}

static void give_result(simt_lane *lanes, unsigned group, int64_t result) {
    for (; group != 0; group &= group - 1) {
        lanes[lowest(group)].result = result;
    }
}

static void complete_reduction(simt_lane *lanes, unsigned group, simt_collective kind) {
    int64_t total = kind == SIMT_MIN   ? INT64_MAX
                    : kind == SIMT_MAX ? INT64_MIN
                    : kind == SIMT_AND ? -1
                                       : 0;
    for (unsigned rest = group; rest != 0; rest &= rest - 1) {
        total = combine(kind, total, lanes[lowest(rest)].value, lowest(rest));
    }
    give_result(lanes, group, total);
}

/* Reading a lane that takes no part gives an undefined value on a GPU, and garbage here. */
static void complete_shuffle(simt_lane *lanes, unsigned group) {
    for (unsigned rest = group; rest != 0; rest &= rest - 1) {
        simt_lane *lane = &lanes[lowest(rest)];
        lane->result = group >> lane->source & 1 ? lanes[lane->source].value
                                                 : (int64_t)simt_next_random(turn.random);
    }
}

static void complete_match(simt_lane *lanes, unsigned group) {
    while (group != 0) {
        const int64_t value = lanes[lowest(group)].value;
        unsigned equal = 0;
        for (unsigned rest = group; rest != 0; rest &= rest - 1) {
            equal |= (unsigned)(lanes[lowest(rest)].value == value) << lowest(rest);
        }
        give_result(lanes, equal, equal);
        group &= ~equal;
    }
}

/* A collective is complete when every live lane of its mask waits with that mask and kind. */
static void complete_collectives(simt_warp *warp) {
    for (unsigned unseen = warp->waiting; unseen != 0;) {
        const simt_lane *leader = &warp->lanes[lowest(unseen)];
        unsigned group = 0;
        for (unsigned rest = unseen; rest != 0; rest &= rest - 1) {
            const simt_lane *lane = &warp->lanes[lowest(rest)];
            group |= (unsigned)(lane->mask == leader->mask && lane->kind == leader->kind)
                     << lowest(rest);
        }
        unseen &= ~group;
        if ((group & ~leader->mask) != 0) {
            simt_fault("thread %u of block %u is not in its own mask %#x",
                       warp->first_thread + lowest(group & ~leader->mask), blockIdx.x,
                       leader->mask);
            turn.outcome = SIMT_FAULTED;
        }
        if (group != (leader->mask & warp->live)) {
            continue;
        }
        if (leader->kind == SIMT_SHUFFLE) {
            complete_shuffle(warp->lanes, group);
        } else if (leader->kind == SIMT_MATCH) {
            complete_match(warp->lanes, group);
        } else if (leader->kind != SIMT_SYNC) {
            complete_reduction(warp->lanes, group, leader->kind);
        }
        warp->waiting &= ~group;
        warp->ready |= group;
    }
}

/* Stepping by an odd number visits every lane once. */
static void begin_sweep(simt_warp *warp) {
    const unsigned bits = warp->ascending ? 0 : (unsigned)simt_next_random(turn.random);
    const unsigned step = bits >> 8 | 1;
    int queued = 0;
    for (int i = SIMT_LANES - 1; i >= 0; i--) {
        const unsigned lane = (bits + i * step) % SIMT_LANES;
        turn.queue[queued] = (unsigned char)lane;
        queued += (int)(warp->ready >> lane & 1);
    }
    turn.queued = queued;
    warp->ready = 0;
}

static __attribute__((noinline)) bool sweep_again(simt_warp *warp) {
    complete_collectives(warp);
    if (warp->ready == 0 || turn.outcome != SIMT_RAN || turn.sweeps_left-- == 0) {
        return false;
    }
    begin_sweep(warp);
    return true;
}

/* Lanes hand over straight to each other, which keeps the processor's return predictions right. */
static inline void run_next(simt_fibre *from) {
    simt_warp *warp = turn.warp;
    simt_fibre *to = &turn.scheduler;
    if (turn.queued != 0 || sweep_again(warp)) {
        turn.lane = turn.queue[--turn.queued];
        threadIdx.x = warp->first_thread + turn.lane;
        to = &warp->lanes[turn.lane].fibre;
    }
    if (to != from) {
        simt_fibre_switch(from, to);
    }
}

static simt_lane *suspend_in(unsigned *state) {
    *state |= 1U << turn.lane;
    return &turn.warp->lanes[turn.lane];
}

int64_t simt_warp_collective(simt_collective kind, unsigned mask, int64_t value, unsigned source) {
    simt_lane *lane = suspend_in(&turn.warp->waiting);
    lane->kind = kind;
    lane->mask = mask;
    lane->value = value;
    lane->source = source;
    run_next(&lane->fibre);
    return lane->result;
}

int simt_barrier(int predicate, int line) {
    simt_lane *lane = suspend_in(&turn.warp->at_barrier);
    lane->value = predicate != 0;
    lane->line = line;
    run_next(&lane->fibre);
    return (int)lane->result;
}

void simt_yield(void) {
    turn.outcome = SIMT_YIELDED;
    run_next(&suspend_in(&turn.warp->ready)->fibre);
}

/* A pooled fibre runs one thread after another. */
static void lane_main(void) {
    for (;;) {
        simt_warp *warp = turn.warp;
        warp->kernel(warp->arguments, warp->shared);
        warp->live &= ~(1U << turn.lane);
        run_next(&warp->lanes[turn.lane].fibre);
    }
}

simt_turn simt_warp_run(simt_warp *warp, int sweeps, uint64_t *random) {
    turn.warp = warp;
    turn.queued = 0;
    turn.sweeps_left = sweeps;
    turn.outcome = SIMT_RAN;
    turn.random = random;
    run_next(&turn.scheduler);
    return turn.outcome;
}

static simt_warp *new_warp(void) {
    const size_t stack_bytes = (size_t)SIMT_LANES * STACK_BYTES;
    const size_t bytes = stack_bytes + sizeof(simt_warp);
    char *stacks = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (stacks == MAP_FAILED) {
        perror("SIMT: stacks for a warp");
        abort();
    }
    (void)madvise(stacks, bytes, MADV_NOHUGEPAGE);
    simt_warp *warp = (simt_warp *)(stacks + stack_bytes);
    for (size_t lane = 0; lane < SIMT_LANES; lane++) {
        simt_fibre_prepare(&warp->lanes[lane].fibre, stacks + lane * STACK_BYTES, STACK_BYTES,
                           lane_main);
    }
    return warp;
}

simt_warp *simt_warp_take(int lanes) {
    simt_warp *warp = spares != NULL ? spares : new_warp();
    spares = warp->next_spare;
    warp->live = lanes >= SIMT_LANES ? ~0U : (1U << lanes) - 1;
    warp->ready = warp->live;
    return warp;
}

void simt_warp_give_back(simt_warp *warp) {
    if (warp->live == 0) {
        warp->next_spare = spares;
        spares = warp;
    }
}
