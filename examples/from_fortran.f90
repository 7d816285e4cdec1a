! Sorts a table of a million numbers and sums its columns through the C interface, and checks both.
!
!   gfortran from_fortran.f90 $(pkg-config --libs lanewise)

! The part of lanewise.h that the program uses. Optional arguments that are left out pass NULL.
module lanewise
    use, intrinsic :: iso_c_binding
    implicit none

    enum, bind(c)
        enumerator :: LW_I8, LW_U8, LW_I16, LW_U16, LW_I32, LW_U32, LW_I64, LW_U64, LW_F32, LW_F64
    end enum

    enum, bind(c)
        enumerator :: LW_SUM, LW_PRODUCT, LW_MIN, LW_MAX
    end enum

    type, bind(c) :: lw_shape
        integer(c_int) :: kind
        integer(c_int64_t) :: groups, length, pitch
        type(c_ptr) :: offsets
    end type

    interface
        integer(c_int) function lw_context_create(options, context) bind(c)
            import
            type(*), intent(in), optional :: options
            type(c_ptr), intent(out) :: context
        end function

        subroutine lw_context_destroy(context) bind(c)
            import
            type(c_ptr), value :: context
        end subroutine

        type(c_ptr) function lw_last_error() bind(c)
            import
        end function

        type(lw_shape) function lw_rows(rows, length, pitch) bind(c)
            import
            integer(c_int64_t), value :: rows, length, pitch
        end function

        integer(c_int) function lw_sort(context, type, keys, count, sorted, options) bind(c)
            import
            type(c_ptr), value :: context
            integer(c_int), value :: type
            type(*), intent(in) :: keys(*)
            integer(c_int64_t), value :: count
            type(*) :: sorted(*)
            type(*), intent(in), optional :: options
        end function

        integer(c_int) function lw_reduce(context, op, type, input, shape, output, options) bind(c)
            import
            type(c_ptr), value :: context
            integer(c_int), value :: op, type
            type(*), intent(in) :: input(*)
            type(lw_shape), value :: shape
            type(*) :: output(*)
            type(*), intent(in), optional :: options
        end function

        integer(c_size_t) function strlen(text) bind(c)
            import
            type(c_ptr), value :: text
        end function
    end interface

contains

    ! Stops with the library's message if a call failed.
    subroutine check(status)
        integer(c_int), intent(in) :: status
        character(kind=c_char), pointer :: letters(:)

        if (status /= 0) then
            call c_f_pointer(lw_last_error(), letters, [strlen(lw_last_error())])
            error stop transfer(letters, repeat(" ", size(letters)))
        end if
    end subroutine
end module

program from_fortran
    use lanewise
    implicit none

    integer(c_int64_t), parameter :: height = 1000, width = 1000, count = height * width
    ! It shares no factor with `count`, so its multiples visit every remainder.
    integer(c_int64_t), parameter :: stride = 7919
    real(c_double), allocatable :: numbers(:), table(:, :), sorted(:), totals(:)
    type(c_ptr) :: context
    integer(c_int64_t) :: i

    allocate (numbers(count), table(height, width), sorted(count), totals(width))
    do i = 1, count
        numbers(i) = real(1 + mod(i * stride, count), c_double)
    end do
    table = reshape(numbers, shape(table))

    call check(lw_context_create(context=context))
    call check(lw_sort(context, LW_F64, table, count, sorted))
    ! A Fortran column is contiguous, so to lanewise it is a row.
    call check(lw_reduce(context, LW_SUM, LW_F64, table, lw_rows(width, height, height), totals))
    call lw_context_destroy(context)

    do i = 1, count
        if (nint(sorted(i), c_int64_t) /= i) error stop "the order is wrong"
    end do
    if (any(abs(totals - sum(table, dim=1)) > 0)) error stop "the sums are wrong"
    print "(a, i0, a, f0.0)", "sorted ", count, " numbers, whose sum is ", sum(totals)
end program
