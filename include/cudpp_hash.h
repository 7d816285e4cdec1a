/* The hash tables of CUDPP 2.3, served by lanewise. Keys and values are unsigned ints, and every
 * key is legal. The rules of cudpp.h hold here too. */
#ifndef LANEWISE_CUDPP_HASH_H
#define LANEWISE_CUDPP_HASH_H

#include "cudpp.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum CUDPPHashTableType {
    CUDPP_BASIC_HASH_TABLE,      /* a value for each key */
    CUDPP_COMPACTING_HASH_TABLE, /* numbers the distinct keys from 0, and takes no values */
    CUDPP_MULTIVALUE_HASH_TABLE, /* all the values given for each key */
    CUDPP_INVALID_HASH_TABLE
} CUDPPHashTableType;

typedef struct CUDPPHashTableConfig {
    CUDPPHashTableType type;
    unsigned int kInputSize; /* the keys expected; a table grows to hold more */
    float space_usage;       /* slots for each key, at least 1; more are faster */
} CUDPPHashTableConfig;

/* All ones. */
extern CUDPP_DLL const unsigned int CUDPP_HASH_KEY_NOT_FOUND;

/* Sets *table to an empty table, or to CUDPP_INVALID_HANDLE on failure. */
CUDPP_DLL CUDPPResult cudppHashTable(CUDPPHandle library, CUDPPHandle *table,
                                     const CUDPPHashTableConfig *config);
CUDPP_DLL CUDPPResult cudppDestroyHashTable(CUDPPHandle library, CUDPPHandle table);

/* Replaces the table's contents. */
CUDPP_DLL CUDPPResult cudppHashInsert(CUDPPHandle table, const void *keys, const void *values,
                                      size_t count);

/* Writes each key's value or number, or CUDPP_HASH_KEY_NOT_FOUND. A multivalue table writes a uint2
 * instead: where the key's values start among all its values and how many there are, or (0, 0). */
CUDPP_DLL CUDPPResult cudppHashRetrieve(CUDPPHandle table, const void *keys, void *results,
                                        size_t count);

/* Sets *count, on the host, to the number of all the values. */
CUDPP_DLL CUDPPResult cudppMultivalueHashGetValuesSize(CUDPPHandle table, unsigned int *count);

/* Sets *values, on the host, to the table's own device array, which is grouped by ascending key. It
 * is valid until the next insertion. */
CUDPP_DLL CUDPPResult cudppMultivalueHashGetAllValues(CUDPPHandle table, unsigned int **values);

#ifdef __cplusplus
}
#endif
#endif
