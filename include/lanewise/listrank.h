/* List ranking, in time linear in the number of nodes.
 *
 * next[i] is the node after node i, or -1 for the tail. Its type is a 32 or 64-bit integer type; in
 * an unsigned one, -1 is all ones. The list must run from `head` through all `count` nodes. A link
 * out of range, a cycle or a node that is never reached gives LW_ERROR_DATA, with the output
 * undefined. With no nodes, `head` is ignored. */
#ifndef LANEWISE_LISTRANK_H
#define LANEWISE_LISTRANK_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Sets ranks[i], of the index type, to the number of steps from the head to node i. */
LW_API lw_status lw_list_rank(lw_context *context, lw_type index_type, const void *next,
                              int64_t count, int64_t head, void *ranks);

/* Sets output[k] to the value of the node that is k steps from the head. Values are items of 1 to
 * 2^31 - 1 bytes, at any alignment. */
LW_API lw_status lw_list_order(lw_context *context, size_t item_size, const void *values,
                               lw_type index_type, const void *next, int64_t count, int64_t head,
                               void *output);

#ifdef __cplusplus
}
#endif
#endif
