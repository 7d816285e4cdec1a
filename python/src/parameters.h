/* Every function's parameters, and their names in Python. */
#ifndef LWI_PY_PARAMETERS_H
#define LWI_PY_PARAMETERS_H

// clang-format off
#define EACH_PARAMETER(P) \
    P(A, a) P(ACCUMULATE, accumulate) P(AS_ARRAY, as_array) P(AXIS, axis) P(B, b) \
    P(BASES, bases) P(BATCHED, batched) P(BEGIN_BIT, begin_bit) P(BETA, beta) P(BINS, bins) \
    P(BUCKETS, buckets) P(C, c) P(CELL, cell) P(CODER, coder) P(CODES, codes) \
    P(COLOR_WEIGHT, color_weight) P(COMPRESSLEVEL, compresslevel) \
    P(CONSECUTIVE, consecutive) P(COSTS, costs) P(HOW_MANY, count) P(COUNTS, counts) \
    P(CUTOFF, cutoff) P(D, d) P(DATA, data) P(DESCENDING, descending) P(DEVICE, device) \
    P(DIMENSIONS, dimensions) P(DISTANCE, distance) P(END_BIT, end_bit) P(ENERGY, energy) \
    P(EXCLUSIVE, exclusive) P(FACTOR, factor) P(FAILED, failed) P(FIRST, first) \
    P(GRADIENT, gradient) P(GROUP, group) P(HALF, half) P(HEAD, head) P(HEADS, heads) \
    P(I, i) P(IDS, ids) P(INDEX, index) P(INDEX_BITS, index_bits) P(INDICES, indices) \
    P(INITIAL, initial) P(J, j) P(K, k) P(KEYS, keys) P(LARGEST, largest) P(LAST, last) \
    P(LENGTHS, lengths) P(LINK, link) P(LOAD, load) P(MASK, mask) \
    P(MAX_DISTANCE, max_distance) P(MAX_LENGTH, max_length) P(MAX_SIZE, max_size) \
    P(METHOD, method) P(METRIC, metric) P(MINIMIZER, minimizer) P(MISSING, missing) \
    P(NEXT, next) P(OFFSETS, offsets) P(ONE_STREAM, one_stream) P(OP, op) P(OUT, out) \
    P(PADDED, padded) P(PAIRS, pairs) P(PBC, pbc) P(POINTS, points) P(POSITIONS, positions) \
    P(PROBES, probes) P(QUANTITIES, quantities) P(QUERIES, queries) P(RADIUS, radius) \
    P(RANGE, range) P(REPEATS, repeats) P(REPRESENTATIVES, representatives) \
    P(RETURN_COUNTS, return_counts) P(RETURN_SINGULAR, return_singular) P(REVERSE, reverse) \
    P(RIGHT, right) P(SEED, seed) P(SETTINGS, settings) P(SHIFTS, shifts) \
    P(SNAPSHOT, snapshot) P(SPECTRA, spectra) P(SPLITTERS, splitters) P(STATE, state) \
    P(STEP, step) P(STOP, stop) P(TABLE, table) P(TERMINATOR, terminator) P(TERMS, terms) \
    P(THREADS, threads) P(TIES, ties) P(UNIQUE, unique) P(VALUE, value) P(VALUES, values) \
    P(WEIGHTS, weights) P(WIDTH, width) P(WORDS, words) P(X, x) P(X0, x0) P(Y, y)
// clang-format on

#define LIST_PARAMETER(constant, name) ARG_##constant,
typedef enum py_parameter {
    ARG_NONE, /* never given */
    EACH_PARAMETER(LIST_PARAMETER) ARG_COUNT
} py_parameter;

#endif
