/* The interface of CUDPP 2.3, served by lanewise. Link with -lcudpp.
 *
 * - Arrays and scalar outputs are in device memory unless a call says otherwise. All work goes to
 *   the default stream of the GPU that was current when its plan was made.
 * - A plan serves one call at a time, and keeps its scratch memory until it is destroyed. A call
 *   may be larger than its plan's count.
 * - Nothing prints or exits. After a failure, cudppLastError names the cause. */
#ifndef LANEWISE_CUDPP_H
#define LANEWISE_CUDPP_H

#include <stdlib.h>

#if defined(__GNUC__)
#define CUDPP_DLL __attribute__((visibility("default")))
#else
#define CUDPP_DLL
#endif

#define CUDPP_INVALID_HANDLE 0xC0DABAD1

#ifdef __cplusplus
extern "C" {
#endif

typedef size_t CUDPPHandle;

typedef enum CUDPPResult {
    CUDPP_SUCCESS = 0,
    CUDPP_ERROR_INVALID_HANDLE = 1,
    CUDPP_ERROR_ILLEGAL_CONFIGURATION = 2,  /* or any other bad argument */
    CUDPP_ERROR_INVALID_PLAN = 3,           /* the handle was made for something else */
    CUDPP_ERROR_INSUFFICIENT_RESOURCES = 4, /* out of memory */
    CUDPP_ERROR_UNKNOWN = 9999              /* no GPU, or a failure of the CUDA runtime */
} CUDPPResult;

typedef enum CUDPPOption {
    CUDPP_OPTION_FORWARD = 0x1, /* the default */
    CUDPP_OPTION_BACKWARD = 0x2,
    CUDPP_OPTION_EXCLUSIVE = 0x4,
    CUDPP_OPTION_INCLUSIVE = 0x8,  /* the default */
    CUDPP_OPTION_CTA_LOCAL = 0x10, /* ignored */
    CUDPP_OPTION_KEYS_ONLY = 0x20,
    CUDPP_OPTION_KEY_VALUE_PAIRS = 0x40
} CUDPPOption;

typedef enum CUDPPDatatype {
    CUDPP_CHAR,
    CUDPP_UCHAR,
    CUDPP_SHORT,
    CUDPP_USHORT,
    CUDPP_INT,
    CUDPP_UINT,
    CUDPP_FLOAT,
    CUDPP_DOUBLE,
    CUDPP_LONGLONG,
    CUDPP_ULONGLONG,
    CUDPP_DATATYPE_INVALID
} CUDPPDatatype;

/* The identities of MIN and MAX are the type's highest and lowest finite values. */
typedef enum CUDPPOperator {
    CUDPP_ADD,
    CUDPP_MULTIPLY,
    CUDPP_MIN,
    CUDPP_MAX,
    CUDPP_OPERATOR_INVALID
} CUDPPOperator;

typedef enum CUDPPAlgorithm {
    CUDPP_SCAN,
    CUDPP_SEGMENTED_SCAN,
    CUDPP_COMPACT,
    CUDPP_REDUCE,
    CUDPP_SORT_RADIX,
    CUDPP_SORT_MERGE,
    CUDPP_SORT_STRING,
    CUDPP_SPMVMULT,
    CUDPP_RAND_MD5,
    CUDPP_TRIDIAGONAL,
    CUDPP_COMPRESS,
    CUDPP_LISTRANK,
    CUDPP_BWT,
    CUDPP_MTF,
    CUDPP_SA,
    CUDPP_MULTISPLIT,
    CUDPP_ALGORITHM_INVALID
} CUDPPAlgorithm;

/* A key's bucket, for n keys and m buckets, where b is log2(m) rounded up. */
typedef enum CUDPPBucketMapper {
    CUDPP_LSB_BUCKET_MAPPER,     /* its lowest b bits, modulo m */
    CUDPP_MSB_BUCKET_MAPPER,     /* its highest b bits, modulo m */
    CUDPP_DEFAULT_BUCKET_MAPPER, /* (key % n) / ceil(n / m); any unknown value means this too */
    CUDPP_CUSTOM_BUCKET_MAPPER   /* see cudppMultiSplitCustomBucketMapper */
} CUDPPBucketMapper;

typedef unsigned int (*BucketMappingFunc)(unsigned int);

/* Fields that the algorithm does not use may hold anything. */
typedef struct CUDPPConfiguration {
    CUDPPAlgorithm algorithm;
    CUDPPOperator op;
    CUDPPDatatype datatype;
    unsigned int options; /* CUDPPOption values, ORed */
    CUDPPBucketMapper bucket_mapper;
} CUDPPConfiguration;

/* Why this thread's latest failed call failed. CUDPP itself has no such call. */
CUDPP_DLL const char *cudppLastError(void);

CUDPP_DLL CUDPPResult cudppCreate(CUDPPHandle *library);
CUDPP_DLL CUDPPResult cudppDestroy(CUDPPHandle library);

/* Sets *plan, to CUDPP_INVALID_HANDLE on failure. `pitch` counts the elements from one row of
 * cudppMultiScan to the next. */
CUDPP_DLL CUDPPResult cudppPlan(CUDPPHandle library, CUDPPHandle *plan, CUDPPConfiguration config,
                                size_t count, size_t rows, size_t pitch);
CUDPP_DLL CUDPPResult cudppDestroyPlan(CUDPPHandle plan);

/* A backward scan runs from the end, and leaves each result in its element's place. The output of
 * any scan may be its input. */
CUDPP_DLL CUDPPResult cudppScan(CUDPPHandle plan, void *output, const void *input, size_t count);

/* Scans each row of `count` elements on its own. */
CUDPP_DLL CUDPPResult cudppMultiScan(CUDPPHandle plan, void *output, const void *input,
                                     size_t count, size_t rows);

/* A flag that is not 0 marks the lowest index of a segment, whichever way the scan runs. */
CUDPP_DLL CUDPPResult cudppSegmentedScan(CUDPPHandle plan, void *output, const void *input,
                                         const unsigned int *flags, size_t count);

/* Writes the elements whose flag is not 0, reversed if the plan is backward, and their number. */
CUDPP_DLL CUDPPResult cudppCompact(CUDPPHandle plan, void *output, size_t *kept, const void *input,
                                   const unsigned int *flags, size_t count);

CUDPP_DLL CUDPPResult cudppReduce(CUDPPHandle plan, void *output, const void *input, size_t count);

/* A stable sort in place. 32-bit values move with the keys unless the plan says KEYS_ONLY. A
 * backward plan gives the exact reverse, equal keys included. */
CUDPP_DLL CUDPPResult cudppRadixSort(CUDPPHandle plan, void *keys, void *values, size_t count);

/* The same, but always ascending, and moving the values unless they are NULL. */
CUDPP_DLL CUDPPResult cudppMergeSort(CUDPPHandle plan, void *keys, void *values, size_t count);

/* Sorts the offsets at which strings start in `length` bytes. A string ends with the terminator,
 * which is compared like any other unsigned byte. */
CUDPP_DLL CUDPPResult cudppStringSort(CUDPPHandle plan, unsigned char *bytes, unsigned int *offsets,
                                      unsigned char terminator, size_t count, size_t length);

/* Sorts the offsets at which strings start in `length` words, and the strings' first words with
 * them. Whole words are compared, and one whose low byte is 0 ends a string. */
CUDPP_DLL CUDPPResult cudppStringSortAligned(CUDPPHandle plan, unsigned int *first_words,
                                             unsigned int *offsets, unsigned int *words,
                                             size_t count, size_t length);

/* Groups keys by ascending bucket, in place, keeping their order within each. Values move only if
 * the plan says KEY_VALUE_PAIRS. */
CUDPP_DLL CUDPPResult cudppMultiSplit(CUDPPHandle plan, unsigned int *keys, unsigned int *values,
                                      size_t count, size_t buckets);

/* The same, where a plan with CUDPP_CUSTOM_BUCKET_MAPPER takes its buckets from a __device__
 * function. A bucket past the last counts as the last. The function must be compiled with
 * nvcc -rdc=true and linked with the static library; the shared one refuses it. */
CUDPP_DLL CUDPPResult cudppMultiSplitCustomBucketMapper(CUDPPHandle plan, unsigned int *keys,
                                                        unsigned int *values, size_t count,
                                                        size_t buckets, BucketMappingFunc mapper);

/* Writes count + 1 words: the number count + 1, and then where each suffix starts, in order. */
CUDPP_DLL CUDPPResult cudppSuffixArray(CUDPPHandle plan, unsigned char *text,
                                       unsigned int *suffixes, size_t count);

/* Writes the byte before each suffix, in the suffixes' order; before the whole text is its last.
 * *index is the whole text's place. Unlike lw_bwt, this does not sort rotations. */
CUDPP_DLL CUDPPResult cudppBurrowsWheelerTransform(CUDPPHandle plan, unsigned char *input,
                                                   unsigned char *output, int *index, size_t count);

/* As lw_mtf. */
CUDPP_DLL CUDPPResult cudppMoveToFrontTransform(CUDPPHandle plan, unsigned char *input,
                                                unsigned char *output, size_t count);

/* The two transforms above, and then Huffman coding in the blocks of lanewise/huffman.h. It writes
 * the 256 counts that define the code, each block's offset in `words`, and the words used. 1,537
 * words for each block of 4,096 bytes are always enough. `unused` may be NULL. */
CUDPP_DLL CUDPPResult cudppCompress(CUDPPHandle plan, unsigned char *input, int *index,
                                    unsigned int *unused, unsigned int *histogram,
                                    unsigned int *offsets, unsigned int *used, unsigned int *words,
                                    size_t count);

/* output[k] is the value of the node k steps from the head. `next` holds ints, and -1 at the tail.
 * If one list does not run through all the nodes, the output is undefined. */
CUDPP_DLL CUDPPResult cudppListRank(CUDPPHandle plan, void *output, void *values, void *next,
                                    size_t head, size_t count);

/* Solves a[i] x[i - 1] + b[i] x[i] + c[i] x[i + 1] = d[i], for systems that lie one after another.
 * A singular system's x is NaN. */
CUDPP_DLL CUDPPResult cudppTridiagonal(CUDPPHandle plan, void *a, void *b, void *c, void *d,
                                       void *x, int length, int systems);

/* Copies compressed sparse rows from host memory. There are `rows` row starts, from 0. */
CUDPP_DLL CUDPPResult cudppSparseMatrix(CUDPPHandle library, CUDPPHandle *matrix,
                                        CUDPPConfiguration config, size_t entries, size_t rows,
                                        const void *values, const unsigned int *row_starts,
                                        const unsigned int *columns);
CUDPP_DLL CUDPPResult cudppDestroySparseMatrix(CUDPPHandle matrix);

/* y += A x. */
CUDPP_DLL CUDPPResult cudppSparseMatrixVectorMultiply(CUDPPHandle matrix, void *y, const void *x);

/* Writes unsigned ints that depend only on the count and the plan's seed, which starts as 0. */
CUDPP_DLL CUDPPResult cudppRand(CUDPPHandle plan, void *output, size_t count);
CUDPP_DLL CUDPPResult cudppRandSeed(CUDPPHandle plan, unsigned int seed);

#ifdef __cplusplus
}
#endif
#endif
