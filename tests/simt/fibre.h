/* Stacks that take turns on one thread. */
#ifndef SIMT_FIBRE_H
#define SIMT_FIBRE_H

#include <stddef.h>

#if defined(__x86_64__)
typedef struct simt_fibre {
    void **stack_pointer;
} simt_fibre;
#else
#include <ucontext.h>
typedef ucontext_t simt_fibre;
#endif

/* The first switch to `fibre` will call `entry`, which must not return. The stack's end is aligned
 * to 16 bytes. */
void simt_fibre_prepare(simt_fibre *fibre, char *stack, size_t bytes, void (*entry)(void));

void simt_fibre_switch(simt_fibre *from, simt_fibre *to);

#endif
