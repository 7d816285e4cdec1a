/* Takes the constructors of the CUDA runtime and of the kernels out of the program's start.
 * device.c runs them, in the same order, when a GPU is first wanted. */
SECTIONS {
    .cuda_constructors : ALIGN(8) {
        cli_cuda_constructors = .;
        KEEP(*libcudart_static.a:*(SORT_BY_INIT_PRIORITY(.init_array.*)))
        KEEP(*.cu.o(.init_array))
        KEEP(*libcudart_static.a:*(.init_array))
        cli_cuda_constructors_end = .;
    }
}
INSERT BEFORE .init_array;
