/* The stand-in computes what a GPU would, and catches the bugs planted here. */
#include "cuda_runtime_api.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
extern "C" {
#include <cmocka.h>
}

enum { THREADS = 100, BLOCKS = 50 };

struct words {
    int items[THREADS];
};

/* Stands for device memory. */
static int wrong;
static int totals[BLOCKS];

template <void (*Kernel)(words &)>
static cudaError_t launch() {
    wrong = 0;
    memset(totals, 0, sizeof totals);
    const auto entry = [](const void *, void *shared) { Kernel(*static_cast<words *>(shared)); };
    return simt_launch(entry, BLOCKS, THREADS, sizeof(words), nullptr, 0, nullptr);
}

static void require(bool right) {
    wrong += int(!right);
}

static void expect_fault(cudaError_t error, const char *cause) {
    assert_int_equal(error, cudaErrorLaunchFailure);
    assert_non_null(strstr(cudaGetErrorString(error), cause));
}

static void collectives(words & /*shared*/) {
    const int lane = int(threadIdx.x % 32);
    const int lanes = threadIdx.x < 96 ? 32 : THREADS - 96;
    require(__shfl_sync(~0U, lane * 1.5, 3) == 4.5);
    require(__shfl_sync(~0U, lane, 1, 4) == lane / 4 * 4 + 1);
    require(__shfl_up_sync(~0U, lane, 2, 8) == (lane % 8 < 2 ? lane : lane - 2));
    require(__shfl_down_sync(~0U, lane, 1, 4) == (lane % 4 == 3 ? lane : lane + 1));
    require(__shfl_xor_sync(~0U, int8_t(-lane), 1) == -(lane ^ 1));
    require(__reduce_add_sync(~0U, lane) == lanes * (lanes - 1) / 2);
    require(__reduce_min_sync(~0U, -lane) == 1 - lanes);
    require(__reduce_max_sync(~0U, unsigned(-lane)) == ~0U);
    require(__all_sync(~0U, lane < lanes) && !__all_sync(~0U, lane) && __any_sync(~0U, lane == 2));
    const unsigned alike = (0x55555555U << lane % 2) & (~0U >> (32 - lanes));
    require(__match_any_sync(~0U, lane % 2) == alike);
    require(__ballot_sync(alike, 1) == alike);
    if (lane % 2 == 0) {
        require(__reduce_or_sync(alike, 1U << lane) == alike);
    }
    require(__syncthreads_count(threadIdx.x < 70) == 70);
    require(__syncthreads_or(threadIdx.x == 99) && !__syncthreads_and(threadIdx.x != 99));
}

static void computes_collectives(void ** /*state*/) {
    assert_int_equal(launch<collectives>(), cudaSuccess);
    assert_int_equal(wrong, 0);
}

template <bool Synchronised, unsigned Distance>
static void exchange(words &shared) {
    shared.items[threadIdx.x] = int(threadIdx.x);
    if (Synchronised) {
        Distance < 32 ? __syncwarp() : __syncthreads();
    }
    if (threadIdx.x % (2 * Distance) >= Distance) {
        require(shared.items[threadIdx.x - Distance] == int(threadIdx.x - Distance));
    }
}

static void catches_missing_barriers(void ** /*state*/) {
    launch<exchange<true, 1>>();
    assert_int_equal(wrong, 0);
    launch<exchange<true, 32>>();
    assert_int_equal(wrong, 0);
    launch<exchange<false, 1>>();
    assert_int_not_equal(wrong, 0);
    launch<exchange<false, 32>>();
    assert_int_not_equal(wrong, 0);
}

static void divergent_barriers(words &shared) {
    if (threadIdx.x < 64) {
        shared.items[0] = 0;
        __syncthreads();
    } else {
        __syncthreads();
    }
}

static void shuffle_without_a_lane(words & /*shared*/) {
    if (threadIdx.x != 5) {
        __shfl_sync(~0U, 1, 0);
    }
    __syncthreads();
}

static void lane_outside_its_mask(words & /*shared*/) {
    __syncwarp(0xffff);
}

static void catches_mismatched_collectives(void ** /*state*/) {
    expect_fault(launch<divergent_barriers>(), "mismatched barriers");
    expect_fault(launch<shuffle_without_a_lane>(), "deadlock");
    expect_fault(launch<lane_outside_its_mask>(), "own mask");
}

template <bool Waits, unsigned SilentBlock>
static void chain(words & /*shared*/) {
    const unsigned block = blockIdx.x;
    if (threadIdx.x != 0 || block == SilentBlock) {
        return;
    }
    while (Waits && block > 0 && totals[block - 1] == 0) {
        simt_yield();
    }
    totals[block] = 1 + (block > 0 ? totals[block - 1] : 0);
}

static void catches_bad_look_backs(void ** /*state*/) {
    assert_int_equal((launch<chain<true, BLOCKS>>()), cudaSuccess);
    assert_int_equal(totals[BLOCKS - 1], BLOCKS);
    launch<chain<false, BLOCKS>>();
    assert_int_not_equal(totals[BLOCKS - 1], BLOCKS);
    expect_fault(launch<chain<true, 7>>(), "deadlock");
}

static int *device_words;

static void shared_overflow(words &shared) {
    int *volatile items = shared.items;
    items[threadIdx.x + 1] = 0;
}

static void device_overflow(words & /*shared*/) {
    device_words[threadIdx.x + 1] = 0;
}

/* In a child process, because AddressSanitizer reports by exiting with 1. */
static void expect_stop(cudaError_t (*planted)()) {
    const pid_t child = fork();
    if (child == 0) {
        close(STDERR_FILENO);
        _exit(int(planted() == cudaErrorLaunchFailure));
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 1);
}

static void catches_overflows(void ** /*state*/) {
    assert_int_equal(cudaMalloc(reinterpret_cast<void **>(&device_words), sizeof(words)),
                     cudaSuccess);
    expect_stop(launch<shared_overflow>);
    expect_stop(launch<device_overflow>);
    cudaFree(device_words);
}

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(computes_collectives), cmocka_unit_test(catches_missing_barriers),
        cmocka_unit_test(catches_mismatched_collectives), cmocka_unit_test(catches_bad_look_backs),
        cmocka_unit_test(catches_overflows)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
