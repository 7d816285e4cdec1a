/* The benchmark harness: a table of cases, and the code that times them and reports. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include "harness/inputs.h"

#include <stdio.h>

LWI_BEGIN_C

enum { BENCH_BINS = 256, BENCH_MAX_SIZES = 64 };

#define BENCH_FILL_VALUE 1.5F

typedef enum bench_operation {
    BENCH_SUM,
    BENCH_MINMAX,
    BENCH_ARGMIN,
    BENCH_SCAN,
    BENCH_COMPACT,
    BENCH_FILL,
    BENCH_GATHER,
    BENCH_SCATTER,
    BENCH_HISTOGRAM,
    BENCH_SORT,
    BENCH_SORT_PAIRS,
    BENCH_ARGSORT,
    BENCH_EXTENDED /* see bench_extension */
} bench_operation;

typedef struct bench_case {
    const char *name;
    bench_operation operation;
    lw_type type;
    bench_content side;  /* the second input, if any */
    int bits;            /* that vary; 0 for all */
    int64_t row_length;  /* 0 for a whole array */
    bool data_dependent; /* worth timing on every distribution by default */
    const struct bench_extension *extension;
} bench_case;

extern const bench_case bench_cases[];
extern const int bench_case_count;
extern const char *const bench_distribution_names[BENCH_DISTRIBUTION_COUNT];

/* One case on one input. The arrays are where the context works. */
typedef struct bench_work {
    const bench_case *what;
    lw_context *context;
    int64_t count;
    lw_shape shape;
    const void *input;
    const void *side;
    void *output;
    void *side_output; /* the maximum, the number kept or the sorted values */
    void *spare;       /* for a peer: 8 bytes an element, and 4 KiB */
} bench_work;

lw_status bench_run_ours(const bench_work *work);

/* Bytes that the case writes to `output` and to `side_output`. */
size_t bench_output_bytes(const bench_work *work);
size_t bench_side_output_bytes(const bench_work *work);

typedef lw_status bench_step(const bench_work *work);

/* A case that is defined in a file of its own. Its output is as large as its input. */
typedef struct bench_extension {
    bench_step *run;
    /* NULL, or makes the second input from the first, in (count + 1) * side_size + 4,096 bytes. */
    lw_status (*make_side)(const bench_work *work, void *side);
    size_t side_size;
    size_t side_output_size; /* bytes for each element */
    int64_t most_elements;   /* larger sizes are skipped; 0 for no limit */
    bench_step *prepare;     /* these two may be NULL, as a peer's may */
    bench_step *finish;
    bool alone; /* it has no peer that can run here */
    struct {
        const char *name;
        int64_t count;
        double seconds;
    } published; /* a GPU time that stands in for one, at that count */
} bench_extension;

/* Another library's way to do a case. Only `run` is timed, and the other steps may be NULL. */
typedef struct bench_peer {
    const char *name;
    bench_step *prepare; /* once */
    bench_step *reset;   /* before each run */
    bench_step *run;
    bench_step *finish; /* puts the result in lanewise's form */
} bench_peer;

/* The median wall time of a run and the wait for it, after one run to warm up. */
lw_status bench_time(const bench_peer *runner, const bench_work *work, double *median);

/* Two results, as 32-bit words. With a slack above 0 they are float sums, which may differ. */
typedef struct bench_comparison {
    const void *ours;
    const void *theirs;
    int64_t words;
    float slack;
} bench_comparison;

LWI_SCALAR bool bench_words_agree(const bench_comparison *comparison, int64_t word) {
    lwi_value ours;
    lwi_value theirs;
    ours.u32 = ((const uint32_t *)comparison->ours)[word];
    theirs.u32 = ((const uint32_t *)comparison->theirs)[word];
    if (ours.u32 == theirs.u32 || comparison->slack == 0) {
        return ours.u32 == theirs.u32;
    }
    const float allowed = comparison->slack + 1e-3F * (theirs.f32 < 0 ? -theirs.f32 : theirs.f32);
    return ours.f32 - theirs.f32 <= allowed && theirs.f32 - ours.f32 <= allowed;
}

/* The peers of one device. */
typedef struct bench_rivals {
    const bench_peer *(*peer_for)(const bench_case *what); /* may return NULL */
    /* Sets *word to the first that disagrees, or to the number of words. */
    lw_status (*compare)(const bench_comparison *comparison, int64_t *word);
    /* NULL, or makes an input on the device. */
    lw_status (*generate)(const bench_recipe *recipe, void *array);
} bench_rivals;

/* What to time. Lists are separated by commas. */
typedef struct bench_request {
    const char *cases;          /* shell patterns; NULL for all */
    const char *sizes;          /* such as "2^20,3e6,1000" */
    const char *distributions;  /* names or "all"; NULL leaves it to each case */
    const bench_rivals *rivals; /* NULL times lanewise and the copy alone */
    FILE *text;                 /* for aligned text, or NULL */
    FILE *tsv;                  /* or NULL */
} bench_request;

/* Times every case of the request. Results that differ from a peer's are marked in the text, left
 * out of the TSV, and give LW_ERROR_DATA at the end. */
lw_status bench_run(lw_context *context, const bench_request *request);

void bench_write_tsv_header(FILE *tsv);

LWI_END_C
#endif
