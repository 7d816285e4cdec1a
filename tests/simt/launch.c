/* The grid's scheduler. Blocks start in order of their index, as on a GPU, and the resident ones
 * take turns in a seeded order. A turn gives each of the block's warps a run. */
#include "warp.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    MAX_THREADS = 1024,
    FEW_BLOCKS = 4,   /* resident in most launches, to stay in the cache */
    MANY_BLOCKS = 40, /* in some, so that a look-back passes a warp's worth of tiles */
    MAX_BLOCKS = 32 * SIMT_MULTIPROCESSORS,
    CROWDED_ONE_IN = 8,
    MAX_SWEEPS = 64,           /* in one run of a warp */
    YIELDS_TO_ADMIT = 1 << 10, /* the blocks may be waiting for one that a GPU would have started */
    YIELDS_TO_DEADLOCK = 1 << 20
};

typedef struct block {
    unsigned index;
    void *shared;
    simt_warp *warps[MAX_THREADS / SIMT_LANES];
} block;

typedef struct grid {
    simt_kernel *kernel;
    const void *arguments;
    size_t shared_bytes;
    int warps; /* in a block */
    unsigned started;
    block blocks[MAX_BLOCKS];
    int resident;
    int room;
    int yields; /* since a block last finished */
} grid;

/* cmocka jumps out of a kernel that crashes, and the next launch must not wait for that one. */
static pthread_mutex_t one_launch = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static uint64_t random_state;

static int random_below(int limit) {
    return (int)((uint32_t)simt_next_random(&random_state) % (uint32_t)limit);
}

void simt_seed(uint64_t seed) {
    const char *setting = getenv("SIMT_SEED");
    random_state = seed ^ (setting != NULL ? strtoull(setting, NULL, 0) << 32 : 0);
}

static __attribute__((constructor)) void seed_at_start(void) {
    simt_seed(0);
}

static cudaError_t start_block(grid *run) {
    void *shared = simt_guarded_allocate(run->shared_bytes);
    if (shared == NULL) {
        return cudaErrorMemoryAllocation;
    }
    block *next = &run->blocks[run->resident++];
    next->index = run->started++;
    next->shared = shared;
    const bool ascending = random_below(2) == 0;
    for (int i = 0; i < run->warps; i++) {
        simt_warp *warp = simt_warp_take((int)blockDim.x - i * SIMT_LANES);
        warp->first_thread = i * SIMT_LANES;
        warp->ascending = ascending;
        warp->kernel = run->kernel;
        warp->arguments = run->arguments;
        warp->shared = shared;
        /* Inserted at a random place, which shuffles the warps. */
        const int place = random_below(i + 1);
        next->warps[i] = next->warps[place];
        next->warps[place] = warp;
    }
    return cudaSuccess;
}

static void retire_block(grid *run, block *done) {
    for (int i = 0; i < run->warps; i++) {
        simt_warp_give_back(done->warps[i]);
    }
    simt_guarded_free(done->shared, run->shared_bytes);
    *done = run->blocks[--run->resident];
    run->yields = 0;
}

/* Called when no lane of the block is ready. Threads that have exited are not waited for. */
static cudaError_t pass_barrier(const grid *run, const block *current) {
    int line = 0;
    int64_t count = 0;
    for (int i = 0; i < run->warps; i++) {
        const simt_warp *warp = current->warps[i];
        if (warp->waiting != 0) {
            const int lane = __builtin_ctz(warp->waiting);
            return simt_fault(
                "deadlock: thread %u of block %u waits for lanes of mask %#x that are elsewhere",
                warp->first_thread + lane, current->index, warp->lanes[lane].mask);
        }
        for (unsigned rest = warp->at_barrier; rest != 0; rest &= rest - 1) {
            const simt_lane *lane = &warp->lanes[__builtin_ctz(rest)];
            if (line != 0 && lane->line != line) {
                return simt_fault(
                    "mismatched barriers: threads of block %u wait at lines %d and %d",
                    current->index, line, lane->line);
            }
            line = lane->line;
            count += lane->value;
        }
    }
    for (int i = 0; i < run->warps; i++) {
        simt_warp *warp = current->warps[i];
        for (int lane = 0; lane < SIMT_LANES; lane++) {
            warp->lanes[lane].result = count;
        }
        warp->ready = warp->at_barrier;
        warp->at_barrier = 0;
    }
    return cudaSuccess;
}

static cudaError_t count_yield(grid *run) {
    if (++run->yields % YIELDS_TO_ADMIT == 0 && run->room < MAX_BLOCKS &&
        run->room * blockDim.x < 2048 * SIMT_MULTIPROCESSORS) {
        run->room++;
    }
    return run->yields < YIELDS_TO_DEADLOCK
               ? cudaSuccess
               : simt_fault("deadlock: block %u spins, and no block finishes", blockIdx.x);
}

static cudaError_t take_turn(grid *run, block *current) {
    blockIdx.x = current->index;
    const int first = random_below(run->warps);
    unsigned live = 0;
    unsigned ready = 0;
    for (int i = 0; i < run->warps; i++) {
        simt_warp *warp = current->warps[(first + i) % run->warps];
        const simt_turn outcome = simt_warp_run(warp, 1 + random_below(MAX_SWEEPS), &random_state);
        if (outcome == SIMT_FAULTED ||
            (outcome == SIMT_YIELDED && count_yield(run) != cudaSuccess)) {
            return cudaErrorLaunchFailure;
        }
        live |= warp->live;
        ready |= warp->ready;
    }
    if (live != 0) {
        return ready != 0 ? cudaSuccess : pass_barrier(run, current);
    }
    if (!simt_guards_intact(current->shared, run->shared_bytes)) {
        return simt_fault("block %u wrote outside its shared memory", current->index);
    }
    retire_block(run, current);
    return cudaSuccess;
}

static cudaError_t run_grid(grid *run) {
    cudaError_t error = cudaSuccess;
    while (error == cudaSuccess && (run->resident > 0 || run->started < gridDim.x)) {
        if (run->resident < run->room && run->started < gridDim.x) {
            error = start_block(run);
        } else {
            error = take_turn(run, &run->blocks[random_below(run->resident)]);
        }
    }
    while (run->resident > 0) {
        retire_block(run, &run->blocks[0]);
    }
    return error != cudaSuccess ? error : simt_check_allocations();
}

cudaError_t simt_launch(simt_kernel *kernel, unsigned blocks, int threads, size_t shared_bytes,
                        const void *arguments, size_t argument_bytes, cudaStream_t stream) {
    enum { MAX_ARGUMENT_BYTES = 4096 };
    if (blocks == 0 || threads < 1 || threads > MAX_THREADS || shared_bytes > SIMT_SHARED_BYTES ||
        argument_bytes > MAX_ARGUMENT_BYTES) {
        return cudaErrorInvalidConfiguration;
    }
    pthread_mutex_lock(&one_launch);
    gridDim = (simt_index){blocks, 1, 1};
    blockDim = (simt_index){threads, 1, 1};
    grid run = {.kernel = kernel,
                .arguments = arguments,
                .shared_bytes = shared_bytes,
                .warps = (threads + SIMT_LANES - 1) / SIMT_LANES,
                .room = random_below(CROWDED_ONE_IN) == 0 ? MANY_BLOCKS : FEW_BLOCKS};
    const cudaError_t error = run_grid(&run);
    pthread_mutex_unlock(&one_launch);
    return error;
}
