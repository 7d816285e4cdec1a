/* Timing one case on one input, and reporting it. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "harness/harness.h"

typedef struct bench_buffer {
    void *memory;
    size_t bytes;
    bench_recipe holds;
} bench_buffer;

/* Memory and inputs that last from one measurement to the next. */
typedef struct bench_session {
    lw_context *context;
    lw_context_info info;
    const bench_rivals *rivals;
    char hardware[256];
    bench_buffer input, side, output, peer_output, spare;
} bench_session;

typedef struct bench_result {
    const bench_case *what;
    bench_distribution distribution;
    int64_t count;
    double seconds;
    double copy_seconds; /* of the first input */
    const char *peer;    /* NULL if there is none */
    double peer_seconds;
    int64_t wrong_byte; /* where the results first differ, or -1 */
} bench_result;

/* Fills in a result whose case, distribution and count are set. */
lw_status bench_measure(bench_session *session, bench_result *result);
void bench_release(bench_session *session);

void bench_name_hardware(bench_session *session);
void bench_write_device(const bench_session *session, FILE *text);
void bench_write_heading(const bench_session *session, FILE *text);
void bench_write_text(const bench_result *result, FILE *text);
void bench_write_tsv(const bench_session *session, const bench_result *result, FILE *tsv);

#endif
