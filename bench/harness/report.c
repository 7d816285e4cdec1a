/* Results as aligned text and as TSV. */
#include "harness/measure.h"

#include <inttypes.h>
#include <string.h>

static void name_processor(char name[128]) {
    FILE *description = fopen("/proc/cpuinfo", "r");
    if (description == NULL) {
        return;
    }
    char line[256];
    while (fgets(line, sizeof line, description) != NULL &&
           sscanf(line, "model name : %127[^\n]", name) != 1) {
    }
    (void)fclose(description);
}

void bench_name_hardware(bench_session *session) {
    if (session->info.device == LW_DEVICE_CUDA) {
        (void)snprintf(session->hardware, sizeof session->hardware, "%s", session->info.gpu_name);
        return;
    }
    char processor[128] = "CPU";
    name_processor(processor);
    (void)snprintf(session->hardware, sizeof session->hardware, "%s with %s", processor,
                   lw_isa_name(session->info.isa));
}

void bench_write_device(const bench_session *session, FILE *text) {
    (void)fputs(session->hardware, text);
    if (session->info.device == LW_DEVICE_CPU) {
        (void)fprintf(text, ", %d thread%s", session->info.threads,
                      session->info.threads == 1 ? "" : "s");
    }
    (void)fputc('\n', text);
}

void bench_write_heading(const bench_session *session, FILE *text) {
    bench_write_device(session, text);
    (void)fprintf(text, "%-16s %-10s %9s %9s %8s %8s%s\n", "case", "data", "count", "us", "G/s",
                  "copy us", session->rivals ? "   peer us  ratio peer" : "");
}

void bench_write_text(const bench_result *result, FILE *text) {
    char count[24];
    if ((result->count & (result->count - 1)) == 0) {
        (void)snprintf(count, sizeof count, "2^%d", __builtin_ctzll((uint64_t)result->count));
    } else {
        (void)snprintf(count, sizeof count, "%" PRId64, result->count);
    }
    (void)fprintf(text, "%-16s %-10s %9s %9.1f %8.3f %8.1f", result->what->name,
                  bench_distribution_names[result->distribution], count, result->seconds * 1e6,
                  (double)result->count / result->seconds * 1e-9, result->copy_seconds * 1e6);
    if (result->peer != NULL) {
        (void)fprintf(text, " %9.1f %5.2fx %s", result->peer_seconds * 1e6,
                      result->peer_seconds / result->seconds, result->peer);
    }
    if (result->wrong_byte >= 0) {
        (void)fprintf(text, " WRONG at byte %" PRId64, result->wrong_byte);
    }
    (void)fputc('\n', text);
    (void)fflush(text);
}

void bench_write_tsv_header(FILE *tsv) {
    (void)fputs("interface\tdevice\thardware\tthreads\tcase\tdistribution\tcount\tseconds\tpeer\t"
                "peer_seconds\tcopy_seconds\n",
                tsv);
}

void bench_write_tsv(const bench_session *session, const bench_result *result, FILE *tsv) {
    (void)fprintf(tsv, "c\t%s\t%s\t%d\t%s\t%s\t%" PRId64 "\t%.4e\t",
                  session->info.device == LW_DEVICE_CUDA ? "cuda" : "cpu", session->hardware,
                  session->info.threads, result->what->name,
                  bench_distribution_names[result->distribution], result->count, result->seconds);
    if (result->peer != NULL) {
        (void)fprintf(tsv, "%s\t%.4e", result->peer, result->peer_seconds);
    } else {
        (void)fputc('\t', tsv);
    }
    (void)fprintf(tsv, "\t%.4e\n", result->copy_seconds);
    (void)fflush(tsv);
}
