/* Checks lanewise/device/reduce.cuh against loops on the host. teams_gpu.cu and teams_simt.cpp
 * supply the launch. */
#ifndef TEAMS_CUH
#define TEAMS_CUH

#include <lanewise/device/reduce.cuh>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
extern "C" {
#include <cmocka.h>
}

enum { MOST_THREADS = 1024, WARP = 32, KEYS = 10, SKIPPED = 77 };

enum scope { PART, PART_IN_STEP, WHOLE_WARP, BLOCK };

/* x -> scale * x + shift. Composing these is associative and not commutative. */
struct affine {
    uint32_t scale;
    uint32_t shift;
};

struct three_bytes {
    uint8_t bytes[3];
};

struct answer {
    bool called;
    int64_t sum;
    affine composed;
    int least_key;
    int carried[KEYS]; /* the thread that each value of the least key came from */
    int keys[KEYS];
    int winners[KEYS];
};

struct trial {
    int x, y, z;
    scope team;
    int width;
    bool ten; /* also run the calls with ten keys and ten values */
    int inputs[MOST_THREADS];
    answer answers[MOST_THREADS];
};

using team_storage = lw_block_storage<double[KEYS], double[KEYS]>;

/* Runs one block of the trial's shape. */
static void launch(trial *subject);

static __host__ __device__ affine compose(affine first, affine second) {
    return {second.scale * first.scale, second.scale * first.shift + second.shift};
}

static __host__ __device__ affine affine_of(int input) {
    return {uint32_t(input) | 1, uint32_t(input) / 3};
}

/* Few different values, so that ties are common. */
static __host__ __device__ int key_of(int input, int which) {
    return (input >> which) % (3 + 12 * which);
}

/* A comparator with state. */
struct nearer_to {
    int goal;
    __host__ __device__ bool operator()(int a, int b) const {
        return (a - goal) * (a - goal) < (b - goal) * (b - goal);
    }
};

template <typename Team>
static __device__ void carry_ten_values(const Team &team, int key, int thread, answer &out) {
    int16_t a = int16_t(thread);
    int64_t b = int64_t(thread) << 40;
    float c = float(thread);
    double d = thread;
    three_bytes e = {{uint8_t(thread), 0, uint8_t(thread >> 8)}};
    int f[] = {thread, thread + 1, thread + 2, thread + 3, thread + 4};
    lw_team_key_value(team, lw_less(), key, a, b, c, d, e, f[0], f[1], f[2], f[3], f[4]);
    const int carried[] = {a,    int(b >> 40), int(c),   int(d),   e.bytes[0] | e.bytes[2] << 8,
                           f[0], f[1] - 1,     f[2] - 2, f[3] - 3, f[4] - 4};
    memcpy(out.carried, carried, sizeof carried);
}

template <typename Team>
static __device__ void compare_ten_keys(const Team &team, int input, int thread, answer &out) {
    int k[KEYS];
    int v[KEYS];
    for (int i = 0; i < KEYS; i++) {
        k[i] = key_of(input, i);
        v[i] = thread;
    }
    int8_t narrow = int8_t(k[0]);
    double wide = k[1];
    const auto greater = [](int a, int b) { return a > b; };
    lw_team_keys(team, lw_keyed(lw_less(), narrow, v[0]), lw_keyed(lw_greater(), wide, v[1]),
                 lw_keyed(greater, k[2], v[2]), lw_keyed(nearer_to{3}, k[3], v[3]),
                 lw_keyed(nearer_to{4}, k[4], v[4]), lw_keyed(nearer_to{5}, k[5], v[5]),
                 lw_keyed(nearer_to{6}, k[6], v[6]), lw_keyed(nearer_to{7}, k[7], v[7]),
                 lw_keyed(nearer_to{8}, k[8], v[8]), lw_keyed(nearer_to{9}, k[9], v[9]));
    k[0] = narrow;
    k[1] = int(wide);
    memcpy(out.keys, k, sizeof k);
    memcpy(out.winners, v, sizeof v);
}

/* The calls share their storage with no barrier between them. */
template <typename Team>
static __device__ void make_calls(const Team &team, trial &subject, int thread) {
    const int input = subject.inputs[thread];
    answer &out = subject.answers[thread];
    out.called = true;
    out.sum = lw_team_sum(team, int64_t(input));
    out.composed =
        lw_team_reduce(team, affine_of(input), [](affine a, affine b) { return compose(a, b); });
    out.least_key = key_of(input, KEYS - 1);
    out.carried[0] = thread;
    lw_team_key_value(team, lw_less(), out.least_key, out.carried[0]);
    if (subject.ten) {
        carry_ten_values(team, key_of(input, KEYS - 1), thread, out);
        compare_ten_keys(team, input, thread, out);
    }
}

/* Independent parts must work while others have left. */
static __host__ __device__ bool sits_out(const trial &subject, int thread) {
    return subject.team == PART && (thread / WARP + thread % WARP / subject.width) % 3 == 2;
}

static __device__ void run_thread(trial &subject, team_storage &storage) {
    const int thread = int((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x);
    if (subject.team == BLOCK) {
        make_calls(lw_block(storage), subject, thread);
    } else if (!sits_out(subject, thread)) {
        const lw_lanes lanes = subject.team == PART           ? lw_warp_part(subject.width)
                               : subject.team == PART_IN_STEP ? lw_warp_part_in_step(subject.width)
                                                              : lw_warp();
        make_calls(lanes, subject, thread);
    }
}

static int find_winner(const trial &subject, int begin, int end, int which, int goal) {
    int winner = begin;
    for (int thread = begin; thread < end; thread++) {
        if (nearer_to{goal}(key_of(subject.inputs[thread], which),
                            key_of(subject.inputs[winner], which))) {
            winner = thread;
        }
    }
    return winner;
}

static void check_team(const trial &subject, int begin, int end) {
    enum { BELOW_ALL = -1, ABOVE_ALL = 1000 };
    int64_t sum = 0;
    affine composed = {1, 0};
    for (int thread = begin; thread < end; thread++) {
        sum += subject.inputs[thread];
        composed = compose(composed, affine_of(subject.inputs[thread]));
    }
    const int least = find_winner(subject, begin, end, KEYS - 1, BELOW_ALL);
    int winners[KEYS];
    for (int i = 0; i < KEYS; i++) {
        winners[i] = find_winner(subject, begin, end, i,
                                 i == 0  ? BELOW_ALL
                                 : i < 3 ? ABOVE_ALL
                                         : i);
    }
    for (int thread = begin; thread < end; thread++) {
        const answer &got = subject.answers[thread];
        bool right = got.called && got.sum == sum && got.composed.scale == composed.scale &&
                     got.composed.shift == composed.shift && got.carried[0] == least &&
                     got.least_key == key_of(subject.inputs[least], KEYS - 1);
        for (int i = 0; subject.ten && i < KEYS; i++) {
            right = right && got.carried[i] == least && got.winners[i] == winners[i] &&
                    got.keys[i] == key_of(subject.inputs[winners[i]], i);
        }
        if (!right) {
            fail_msg("thread %d of %d x %d x %d, in the team from %d up to %d", thread, subject.x,
                     subject.y, subject.z, begin, end);
        }
    }
}

static void run_trial(scope team, int width, bool ten, int x, int y = 1, int z = 1) {
    static trial subject;
    static uint64_t random = 1;
    subject = {x, y, z, team, width, ten, {}, {}};
    for (int &input : subject.inputs) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        input = int(random >> 33);
    }
    launch(&subject);
    const int threads = x * y * z;
    for (int begin = 0, end = 0; begin < threads; begin = end) {
        do {
            end++;
        } while (end < threads && (team == BLOCK || end % WARP % width != 0));
        if (!sits_out(subject, begin)) {
            check_team(subject, begin, end);
        }
    }
}

static void blocks_of_every_size(void **) {
    for (int threads = 1; threads <= MOST_THREADS; threads++) {
        run_trial(BLOCK, 0,
                  threads <= 2 * WARP + 1 || threads % 97 == 0 || threads >= MOST_THREADS - 1,
                  threads);
    }
}

static void warps_and_their_parts(void **) {
    static const int sizes[] = {1, 7, 31, 32, 33, 75, 128};
    for (const int threads : sizes) {
        run_trial(WHOLE_WARP, WARP, true, threads);
        for (int width = 1; width <= WARP; width++) {
            run_trial(PART, width, true, threads);
        }
    }
    for (int width = 1; width <= WARP; width *= 2) {
        run_trial(PART_IN_STEP, width, true, 3 * WARP);
    }
}

static void blocks_of_several_dimensions(void **) {
    static const int shapes[][3] = {{1, 1, 50}, {3, 5, 7}, {16, 16, 1}, {1, 33, 2}, {8, 8, 16}};
    for (const auto &shape : shapes) {
        run_trial(BLOCK, 0, true, shape[0], shape[1], shape[2]);
        run_trial(WHOLE_WARP, WARP, true, shape[0], shape[1], shape[2]);
        run_trial(PART, 12, true, shape[0], shape[1], shape[2]);
    }
}

static int test_teams() {
    const CMUnitTest tests[] = {cmocka_unit_test(blocks_of_every_size),
                                cmocka_unit_test(warps_and_their_parts),
                                cmocka_unit_test(blocks_of_several_dimensions)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

#endif
