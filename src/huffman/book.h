/* A caller's table, checked and arranged for decoding, and the safe way to read a block with it.
 *
 * A code, moved to the top of a word, starts the range of all words that begin with it. The codes
 * are prefix-free exactly if those ranges, in order, do not overlap. */
#ifndef LWI_HUFFMAN_BOOK_H
#define LWI_HUFFMAN_BOOK_H

#include "huffman/huffman.h"
#include "huffman/lengths.h"

enum { LWI_HUFFMAN_BYTES = 256, LWI_HUFFMAN_QUICK_BITS = 11 };

/* An entry is a byte times 256 plus its code's length, or 0 for no code. */
typedef struct lwi_huffman_book {
    uint32_t codes[LWI_HUFFMAN_BYTES];
    uint32_t starts[LWI_HUFFMAN_BYTES]; /* of the ranges, in order */
    uint16_t entries[LWI_HUFFMAN_BYTES];
    uint16_t quick[1 << LWI_HUFFMAN_QUICK_BITS]; /* entries of short codes, by leading bits */
    uint8_t lengths[LWI_HUFFMAN_BYTES];
    int shortest; /* of the lengths that are not 0 */
    int used;     /* bytes with a code */
    int sound;    /* whether the table is valid */
} lwi_huffman_book;

/* To make a book, zero it, copy the table into it, and take these steps in turn, the last two for
 * every byte in any order. If one returns false, the table is not valid. */

LWI_SCALAR bool lwi_huffman_open_book(lwi_huffman_book *book, bool canonical) {
    int longest = 0;
    int shortest = LWI_HUFFMAN_MAX_LENGTH;
    int used = 0;
    for (int byte = 0; byte < LWI_HUFFMAN_BYTES; byte++) {
        const int length = book->lengths[byte];
        longest = length > longest ? length : longest;
        shortest = length > 0 && length < shortest ? length : shortest;
        used += length > 0;
    }
    book->shortest = shortest;
    book->used = used;
    if (canonical && longest <= LWI_HUFFMAN_MAX_LENGTH) {
        lwi_huffman_canonical(book->lengths, LWI_HUFFMAN_BYTES, book->codes);
    }
    return longest <= LWI_HUFFMAN_MAX_LENGTH;
}

LWI_SCALAR uint32_t lwi_huffman_start(const lwi_huffman_book *book, int byte) {
    return book->codes[byte] << (32U - book->lengths[byte]) % 32;
}

LWI_SCALAR bool lwi_huffman_place_code(lwi_huffman_book *book, int byte) {
    const int length = book->lengths[byte];
    if (length == 0) {
        return true;
    }
    const uint32_t start = lwi_huffman_start(book, byte);
    int place = 0;
    for (int other = 0; other < LWI_HUFFMAN_BYTES; other++) {
        const uint32_t others = lwi_huffman_start(book, other);
        place +=
            (book->lengths[other] > 0) & ((others < start) | ((others == start) & (other < byte)));
    }
    book->starts[place] = start;
    book->entries[place] = (uint16_t)(byte << 8 | length);
    return (uint64_t)book->codes[byte] >> length == 0;
}

LWI_SCALAR bool lwi_huffman_check_place(const lwi_huffman_book *book, int place) {
    return place + 1 >= book->used ||
           book->starts[place + 1] - book->starts[place] >= 1U << (32 - book->entries[place] % 256);
}

/* For decoding, every place of a sound book takes this step too. */
LWI_SCALAR void lwi_huffman_index_place(lwi_huffman_book *book, int place) {
    const int spare_bits = LWI_HUFFMAN_QUICK_BITS - book->entries[place] % 256;
    if (place < book->used && spare_bits >= 0) {
        const uint16_t entry = book->entries[place];
        uint16_t *quick = book->quick + (book->starts[place] >> (32 - LWI_HUFFMAN_QUICK_BITS));
        for (int rest = 0; rest < 1 << spare_bits; rest++) {
            quick[rest] = entry;
        }
    }
}

/* The entry of the code that `bits` begin with. */
LWI_SCALAR unsigned lwi_huffman_search(const lwi_huffman_book *book, uint32_t bits) {
    int place = 0;
    for (int step = LWI_HUFFMAN_BYTES / 2; step > 0; step /= 2) {
        place += place + step < book->used && book->starts[place + step] <= bits ? step : 0;
    }
    const unsigned entry = book->entries[place];
    return (uint64_t)(bits ^ book->starts[place]) >> (32 - entry % 256) == 0 ? entry : 0;
}

/* Finds a block's codes. False, with no words, if its offsets or first word are wrong. */
LWI_SCALAR bool lwi_huffman_find_block(const lwi_huffman_decode_job *job, int64_t block,
                                       const uint32_t **words, int *word_count) {
    const int64_t begin = job->offsets[block];
    const int64_t end = job->offsets[block + 1];
    const bool sound = begin >= 0 && begin < end && end <= job->word_count &&
                       end - begin - 1 <= LW_HUFFMAN_BLOCK && job->words[begin] == end - begin - 1;
    *words = sound ? job->words + begin + 1 : job->words;
    *word_count = sound ? (int)(end - begin - 1) : 0;
    return sound;
}

/* Whether codes of so many bits, and then zeros, fill a block's words. */
LWI_SCALAR bool lwi_huffman_fills(const uint32_t *words, int word_count, uint32_t bits) {
    return lwi_divide_up(bits, 32) == word_count &&
           (bits % 32 == 0 || words[word_count - 1] << bits % 32 == 0);
}

/* Reads zeros past the end of a block. */
typedef struct lwi_huffman_reader {
    const uint32_t *words;
    int word_count;
    uint32_t bits; /* before the next, in the block */
    bool damaged;
} lwi_huffman_reader;

LWI_SCALAR uint32_t lwi_huffman_word(const lwi_huffman_reader *reader, uint32_t index) {
    return (int)index < reader->word_count ? reader->words[index] : 0;
}

/* Where no code begins, it notes damage and takes one bit. */
LWI_SCALAR uint8_t lwi_huffman_read(const lwi_huffman_book *book, lwi_huffman_reader *reader) {
    const uint64_t window = (uint64_t)lwi_huffman_word(reader, reader->bits / 32) << 32 |
                            lwi_huffman_word(reader, reader->bits / 32 + 1);
    const uint32_t bits = (uint32_t)(window << reader->bits % 32 >> 32);
    unsigned entry = book->quick[bits >> (32 - LWI_HUFFMAN_QUICK_BITS)];
    if (entry == 0) {
        entry = lwi_huffman_search(book, bits);
        reader->damaged |= entry == 0;
        entry += entry == 0;
    }
    reader->bits += entry % 256;
    return (uint8_t)(entry >> 8);
}

/* Whether the block was sound, once all its bytes have been read. */
LWI_SCALAR bool lwi_huffman_close_block(const lwi_huffman_reader *reader) {
    return !reader->damaged && lwi_huffman_fills(reader->words, reader->word_count, reader->bits);
}

#endif
