#include "fibre.h"

#if defined(__x86_64__)
/* A sort switches fibres some fifty times a key, and swapcontext makes a system call each time. */
enum { SAVED_REGISTERS = 6 };

__asm__(".pushsection .text\n"
        ".globl simt_fibre_switch\n"
        ".hidden simt_fibre_switch\n"
        ".type simt_fibre_switch, @function\n"
        "simt_fibre_switch:\n"
        "    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "    mov %rsp, (%rdi)\n"
        "    mov (%rsi), %rsp\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "    ret\n"
        ".popsection");

void simt_fibre_prepare(simt_fibre *fibre, char *stack, size_t bytes, void (*entry)(void)) {
    void **top = (void **)(stack + bytes);
    top[-1] = NULL; /* the entry's return address, where backtraces stop */
    top[-2] = (void *)entry;
    fibre->stack_pointer = top - 2 - SAVED_REGISTERS;
}
#else
void simt_fibre_prepare(simt_fibre *fibre, char *stack, size_t bytes, void (*entry)(void)) {
    getcontext(fibre);
    fibre->uc_stack = (stack_t){.ss_sp = stack, .ss_size = bytes};
    makecontext(fibre, entry, 0);
}

void simt_fibre_switch(simt_fibre *from, simt_fibre *to) {
    swapcontext(from, to);
}
#endif
