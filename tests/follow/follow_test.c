/* What the Python tests cannot see: allocations, null pointers, and kernels without a GPU. Those
 * tests hold the CPU to an oracle, and these hold the kernels to the CPU. */
#include "lanewise_follow.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum {
    NOTES = 150,
    HOPS = 200,
    SAMPLES = HOPS * LW_FOLLOW_HOP,
    NOTE_SAMPLES = LW_FOLLOW_RATE / 10
};

static lw_context *cpu;
static lw_context *gpu;
static lw_score *score;
static lw_note notes[NOTES];
static float audio[SAMPLES];

static int allocations;
static int failing_allocation = -1;

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,*-identifier-naming): the linker's names
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);

void *__wrap_malloc(size_t size) {
    return allocations++ == failing_allocation ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size) {
    return allocations++ == failing_allocation ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *memory, size_t size) {
    return allocations++ == failing_allocation ? NULL : __real_realloc(memory, size);
}

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
    return allocations++ == failing_allocation ? NULL : __real_aligned_alloc(alignment, size);
}
// NOLINTEND(*-reserved-identifier,cert-dcl*,*-identifier-naming)

static lw_status make_score(lw_score **made) {
    void *bytes = NULL;
    size_t size = 0;
    lw_status status = lw_midi_write(notes, NOTES, &bytes, &size);
    status = status == LW_OK ? lw_score_parse(bytes, size, made) : status;
    free(bytes);
    return status;
}

/* The player begins in the middle, so that the search of the whole score matters. */
static int set_up(void **state) {
    enum { FIRST_PLAYED = 125 };
    for (int i = 0; i < NOTES; i++) {
        const uint8_t pitch = (uint8_t)(55 + i * i * i % 151 % 29);
        notes[i] = (lw_note){i / 10.0, (i + 1) / 10.0, i % 50 == 49 ? 2 : 1, 0, 0, pitch, 80};
    }
    for (int i = 0; i < SAMPLES; i++) {
        const int pitch = notes[(FIRST_PLAYED + i / NOTE_SAMPLES) % NOTES].pitch;
        const double phase = 2 * M_PI * 440 * exp2((pitch - 69) / 12.0) * i / LW_FOLLOW_RATE;
        audio[i] = (float)(sin(phase) + 0.5 * sin(2 * phase));
    }
    lw_context_options options;
    lw_context_options_init(&options);
    options.device = LW_DEVICE_CUDA;
    return lw_context_create(NULL, &cpu) || lw_context_create(&options, &gpu) || make_score(&score);
}

static int tear_down(void **state) {
    lw_score_destroy(score);
    lw_context_destroy(cpu);
    lw_context_destroy(gpu);
    return 0;
}

static lw_follower_options options_for(lw_follow_method method, lw_type type) {
    lw_follower_options options;
    lw_follower_options_init(&options);
    options.method = method;
    options.type = type;
    return options;
}

static lw_follower *follow(lw_context *context, lw_follower_options options, int64_t hops,
                           lw_position *positions) {
    lw_follower *follower = NULL;
    int64_t count = 0;
    assert_int_equal(lw_follower_create(context, score, &options, &follower), LW_OK);
    const int before = allocations;
    assert_int_equal(lw_follower_push(follower, audio, hops * LW_FOLLOW_HOP, positions, &count),
                     LW_OK);
    assert_in_range(count, hops - 1, lw_follower_capacity(follower, hops * LW_FOLLOW_HOP));
    /* The stand-in allocates for each launch. */
    assert_true(context == gpu || allocations == before);
    return follower;
}

static void the_default_method_has_the_same_bits_on_a_gpu(void **state) {
    static lw_position positions[2][HOPS + 1];
    lw_follower_destroy(follow(cpu, options_for(LW_FOLLOW_DEFAULT, LW_F32), HOPS, positions[0]));
    lw_follower_destroy(follow(gpu, options_for(LW_FOLLOW_DEFAULT, LW_F32), HOPS, positions[1]));
    for (int hop = 0; hop < HOPS; hop++) {
        assert_true(positions[0][hop].score_seconds == positions[1][hop].score_seconds);
        assert_true(positions[0][hop].confidence == positions[1][hop].confidence);
    }
    const lw_position late = positions[0][150];
    assert_true(fabs(late.score_seconds - late.performance_seconds - 12.5) < 0.1);
}

static void assert_close(lw_type type, const void *found, const void *expected, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        const double a = type == LW_F32 ? ((const float *)found)[i] : ((const double *)found)[i];
        const double b =
            type == LW_F32 ? ((const float *)expected)[i] : ((const double *)expected)[i];
        assert_true(a == b || fabs(a - b) < (type == LW_F32 ? 1e-5 : 1e-10));
    }
}

static void every_stage_of_remas_agrees_on_a_gpu(void **state) {
    enum { FEW_HOPS = 12, MOST_VALUES = 2048 };
    for (lw_type type = LW_F32; type <= LW_F64; type++) {
        lw_position positions[2][FEW_HOPS + 1];
        const lw_follower_options options = options_for(LW_FOLLOW_REMAS, type);
        lw_follower *followers[] = {follow(cpu, options, FEW_HOPS, positions[0]),
                                    follow(gpu, options, FEW_HOPS, positions[1])};
        for (lw_remas_stage stage = LW_REMAS_BANDS; stage <= LW_REMAS_PATHS; stage++) {
            static double values[2][MOST_VALUES];
            int64_t count = 0;
            assert_int_equal(lw_follower_inspect(followers[0], stage, values[0], &count), LW_OK);
            assert_int_equal(lw_follower_inspect(followers[1], stage, values[1], &count), LW_OK);
            assert_close(type, values[1], values[0], count);
        }
        const double reached = positions[0][FEW_HOPS - 1].score_seconds;
        assert_true(reached > 0 && positions[1][FEW_HOPS - 1].score_seconds == reached);
        lw_follower_destroy(followers[0]);
        lw_follower_destroy(followers[1]);
    }
}

static void batched_divergences_agree_on_a_gpu(void **state) {
    enum { FRAMES = 3, UNITS = 131, BANDS = 150 };
    static double bases[UNITS * BANDS];
    static double found[2][FRAMES * UNITS];
    for (int i = 0; i < UNITS * BANDS; i++) {
        bases[i] = 2 + audio[i];
    }
    for (int halves = 0; halves <= 3; halves++) {
        for (int side = 0; side < 2; side++) {
            assert_int_equal(lw_beta_divergence(side ? gpu : cpu, LW_F64, halves / 2.0, bases + 7,
                                                FRAMES, bases, UNITS, BANDS, found[side]),
                             LW_OK);
        }
        assert_close(LW_F64, found[1], found[0], (int64_t)FRAMES * UNITS);
    }
}

static lw_status make_everything(lw_follow_method method) {
    lw_follower_options options = options_for(method, LW_F32);
    options.sample_rate = 48000;
    lw_score *made = NULL;
    lw_follower *follower = NULL;
    lw_accompanist *accompanist = NULL;
    lw_status status = make_score(&made);
    status = status == LW_OK ? lw_follower_create(cpu, made, &options, &follower) : status;
    status = status == LW_OK ? lw_accompanist_create(made, "1", &accompanist) : status;
    lw_accompanist_destroy(accompanist);
    lw_follower_destroy(follower);
    lw_score_destroy(made);
    return status;
}

/* The sanitized build also sees that nothing leaks. */
static void any_allocation_may_fail(void **state) {
    for (lw_follow_method method = LW_FOLLOW_DEFAULT; method <= LW_FOLLOW_REMAS; method++) {
        int failures = 0;
        lw_status status = LW_ERROR_MEMORY;
        for (; status == LW_ERROR_MEMORY; failures++) {
            failing_allocation = allocations + failures;
            status = make_everything(method);
        }
        assert_int_equal(status, LW_OK);
        assert_true(allocations <= failing_allocation && failures > 20);
        failing_allocation = -1;
    }
}

static void the_record_of_notes_grows_when_a_passage_is_repeated(void **state) {
    lw_accompanist *accompanist = NULL;
    assert_int_equal(lw_accompanist_create(score, "1", &accompanist), LW_OK);
    for (int step = 0; step < 20 * 300; step++) {
        const lw_position position = {step / 100.0, 3 + step % 300 / 100.0, .tempo = 1,
                                      .playing = true};
        lw_cue cue;
        assert_int_equal(lw_accompanist_step(accompanist, &position, &cue), LW_OK);
    }
    int64_t count = 0;
    const lw_note *played = lw_accompanist_notes(accompanist, &count);
    assert_int_equal(count, 20);
    assert_true(fabs(played[19].start - (19 * 3 + 1.9)) < 0.03);
    lw_accompanist_destroy(accompanist);
}

static void assert_refused(lw_status status, const char *name) {
    assert_int_equal(status, LW_ERROR_ARGUMENT);
    assert_memory_equal(lw_last_error(), name, strlen(name));
}

static void bad_arguments_are_named(void **state) {
    lw_follower *follower = NULL;
    lw_score *parsed = NULL;
    lw_position position;
    int64_t count = 0;
    float values[15] = {0};
    assert_refused(lw_score_parse(NULL, 9, &parsed), "bytes");
    assert_refused(lw_follower_create(NULL, score, NULL, &follower), "context");
    assert_refused(lw_follower_create(cpu, NULL, NULL, &follower), "score");
    assert_refused(lw_follower_push(NULL, audio, 1, &position, &count), "follower");
    assert_int_equal(lw_follower_create(cpu, score, NULL, &follower), LW_OK);
    assert_refused(lw_follower_push(follower, NULL, 1, &position, &count), "samples");
    assert_refused(lw_follower_push(follower, audio, -1, &position, &count), "frames");
    assert_refused(lw_follower_push(follower, audio, 1, NULL, &count), "positions");
    assert_int_equal(lw_follower_push(follower, NULL, 0, NULL, &count), LW_OK);
    assert_refused(lw_dtw_step(cpu, LW_I32, audio, 2, 0, values, &count), "type");
    assert_refused(lw_dtw_step(cpu, LW_F32, values, 2, 0, values, &count), "state");
    assert_refused(lw_beta_divergence(cpu, LW_F32, 1, audio, 1, NULL, 1, 1, values), "bases");
    lw_follower_destroy(follower);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_method_has_the_same_bits_on_a_gpu),
        cmocka_unit_test(every_stage_of_remas_agrees_on_a_gpu),
        cmocka_unit_test(batched_divergences_agree_on_a_gpu),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(the_record_of_notes_grows_when_a_passage_is_repeated),
        cmocka_unit_test(bad_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
