/* Writing one row of a neighbour list, on both devices. */
#ifndef LWI_MPI_ROWS_H
#define LWI_MPI_ROWS_H

#include "mpi/steps.h"
#include "particles/particles.h"

/* A pair's word is its global j, under a biased field for each axis of its shift. */
enum { LWI_INDEX_BITS = 40, LWI_SHIFT_BITS = 64 - LWI_INDEX_BITS };

LWI_SHAPED void lwi_encode_pairs(const lwi_mpi_job *job, int64_t from, int64_t to, int64_t length,
                                 int dimensions) {
    const int bits = LWI_SHIFT_BITS / dimensions;
    uint32_t all_fields = 0;
    for (int64_t i = 0; i < length; i++) {
        const int64_t label = job->labels[((const int32_t *)job->rows.input)[from + i]];
        uint64_t word = (uint64_t)(label < 0 ? ~label : label);
        for (int axis = 0; axis < dimensions; axis++) {
            const uint32_t field =
                (uint32_t)job->rows.shifts[(from + i) * dimensions + axis] + (1U << bits) / 2;
            all_fields |= field;
            word |= (uint64_t)field << (LWI_INDEX_BITS + axis * bits);
        }
        ((uint64_t *)job->rows.output)[to + i] = word;
    }
    if (all_fields >> bits != 0) {
        lwi_raise(job->rows.misfit, 1);
    }
}

LWI_SHAPED void lwi_decode_pairs(const lwi_mpi_job *job, int64_t from, int64_t to, int64_t length,
                                 int dimensions) {
    const int bits = LWI_SHIFT_BITS / dimensions;
    const uint64_t *words = (const uint64_t *)job->rows.input;
    uint64_t *second = (uint64_t *)job->rows.output;
    int32_t *shifts = job->rows.shifts;
    for (int64_t i = 0; second != NULL && i < length; i++) {
        second[to + i] = words[from + i] << LWI_SHIFT_BITS >> LWI_SHIFT_BITS;
    }
    for (int64_t i = 0; shifts != NULL && i < length; i++) {
        const int32_t fields = (int32_t)(words[from + i] >> LWI_INDEX_BITS);
        for (int axis = 0; axis < dimensions; axis++) {
            shifts[(to + i) * dimensions + axis] =
                (fields >> axis * bits & ((1 << bits) - 1)) - (1 << bits) / 2;
        }
    }
}

LWI_SHAPED void lwi_code_row(const lwi_mpi_job *job, lwi_mpi_step step, int64_t row,
                             int dimensions) {
    const int64_t to = job->rows.to[row];
    const int64_t length = job->rows.to[row + 1] - to;
    if (step == LWI_ENCODE_ROWS) {
        lwi_encode_pairs(job, job->rows.from[row], to, length, dimensions);
    } else {
        lwi_decode_pairs(job, job->rows.from[row], to, length, dimensions);
    }
}

LWI_SHAPED void lwi_write_row(const lwi_mpi_job *job, lwi_mpi_step step, int64_t row) {
    const int64_t to = job->rows.to[row];
    const int64_t length = job->rows.to[row + 1] - to;
    const int64_t words = job->rows.words;
    if (step == LWI_NUMBER_ROWS) {
        for (int64_t i = 0; i < length; i++) {
            lwi_set_bits(job->rows.output, 4 * (int)words, to + i,
                         (uint64_t)(job->rows.first + row));
        }
    } else if (step != LWI_COPY_ROWS && job->rows.dimensions == LWI_NARROW) {
        lwi_code_row(job, step, row, LWI_NARROW);
    } else if (step != LWI_COPY_ROWS) {
        lwi_code_row(job, step, row, job->rows.dimensions);
    } else if (length > 0) {
        const uint32_t *__restrict input =
            (const uint32_t *)job->rows.input + job->rows.from[row] * words;
        uint32_t *__restrict output = (uint32_t *)job->rows.output + to * words;
        for (int64_t i = 0; i < length * words; i++) {
            output[i] = input[i];
        }
    }
}

#endif
