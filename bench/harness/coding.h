/* The cases of move-to-front and Huffman coding, whose input is bytes. */
#ifndef BENCH_CODING_H
#define BENCH_CODING_H

#include "harness/harness.h"

LWI_BEGIN_C

extern const bench_extension bench_mtf, bench_unmtf, bench_huffman_encode, bench_huffman_decode;

LWI_END_C
#endif
