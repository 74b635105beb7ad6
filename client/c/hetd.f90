! hetd for Fortran 2018, over hetd/c.h. docs/c-and-fortran.md has examples. This is one file that
! needs no preprocessor, so that any compiler can be given it.
!
! A subroutine that can fail takes `stat` and `errmsg`, as ALLOCATE does. Without `stat`, a failure
! is an ERROR STOP. Sizes are class(*), so that each may be an integer of 32 or of 64 bits.
! Assigning a handle does not copy what it names: free only one of the two.
module hetd
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  implicit none
  private

  public :: hetd_job_open, hetd_job_close, hetd_job_id, hetd_free
  public :: hetd_buffer_create, hetd_block, hetd_transposed, hetd_conjugated, hetd_shape
  public :: hetd_view_open, hetd_view_close
  public :: hetd_arg, hetd_by_tile, hetd_omitted, hetd_parameter, hetd_binding, hetd_call
  public :: hetd_kernel_compile, hetd_parallel_for, hetd_parallel_reduce
  public :: hetd_graph_create, hetd_graph_call, hetd_graph_for, hetd_graph_reduce
  public :: hetd_graph_repeat, hetd_graph_result
  public :: hetd_submit, hetd_run_wait, hetd_run_cancel, hetd_run_result, hetd_run_progress
  public :: hetd_solve, hetd_factorization_create, hetd_factorization_solve
  public :: hetd_factorization_keep, hetd_factorization_open
  public :: hetd_sparse_create, hetd_solver_create, hetd_solver_solve

  integer, parameter, public :: &
    HETD_OK = 0, HETD_CANCELLED = 1, HETD_UNKNOWN = 2, HETD_INVALID_ARGUMENT = 3, &
    HETD_DEADLINE_EXCEEDED = 4, HETD_NOT_FOUND = 5, HETD_ALREADY_EXISTS = 6, &
    HETD_PERMISSION_DENIED = 7, HETD_RESOURCE_EXHAUSTED = 8, HETD_FAILED_PRECONDITION = 9, &
    HETD_ABORTED = 10, HETD_OUT_OF_RANGE = 11, HETD_UNIMPLEMENTED = 12, HETD_INTERNAL = 13, &
    HETD_UNAVAILABLE = 14, HETD_DATA_LOSS = 15, HETD_UNAUTHENTICATED = 16
  integer, parameter, public :: &
    HETD_NORMAL = 0, HETD_INTERACTIVE = 1, HETD_BACKGROUND = 2, &
    HETD_F32 = 1, HETD_F64 = 2, HETD_I32 = 3, HETD_I64 = 4, HETD_CF32 = 5, HETD_CF64 = 6, &
    HETD_READ = 1, HETD_OVERWRITE = 2, HETD_WRITE = 3, &
    HETD_SUM = 1, HETD_MIN = 2, HETD_MAX = 3, &
    HETD_LU = 1, HETD_LU_NOPIVOT = 2, HETD_CHOLESKY = 3, HETD_QR = 4, HETD_MIXED = 5, &
    HETD_AUTO = 6, &
    HETD_CG = 1, HETD_BICGSTAB = 2, HETD_GMRES = 3, &
    HETD_NO_PRECONDITIONER = 1, HETD_JACOBI = 2, HETD_AMG = 3
  integer, parameter :: HETD_BELOW = 1, HETD_ABOVE = 2

  integer, parameter :: i8 = c_int64_t
  ! A fixed length spares each loop an allocation. It is more than any kernel has, so that it is
  ! still the executor that refuses too many.
  integer, parameter :: max_extents = 16

  ! ---- The structs of hetd/c.h

  type, bind(c) :: c_job_options
    type(c_ptr) :: address = c_null_ptr, name = c_null_ptr, policy = c_null_ptr
    integer(c_int) :: job_class = 0, never_start_daemon = 0
  end type

  type, bind(c) :: c_buffer_options
    type(c_ptr) :: name = c_null_ptr
    integer(i8) :: stride = 0
    integer(c_int) :: row_major = 0, scratch = 0
  end type

  type, bind(c) :: c_tile
    type(c_ptr) :: buffer = c_null_ptr
    integer(i8) :: row = 0, col = 0, rows = 0, cols = 0
    integer(c_int) :: transposed = 0, conjugated = 0
  end type

  type, bind(c) :: c_shape
    integer(i8) :: rows, cols
    integer(c_int) :: type, row_major
  end type

  type, bind(c) :: c_view
    type(c_ptr) :: data = c_null_ptr
    integer(i8) :: rows = 0, cols = 0, row_stride = 0, col_stride = 0
    type(c_ptr) :: hold = c_null_ptr
  end type

  type, bind(c) :: hetd_arg
    private
    integer(i8) :: words(9) = 0
  end type

  type, bind(c) :: hetd_binding
    private
    type(hetd_arg) :: parameter, value
  end type

  type, bind(c) :: c_run_options
    type(c_ptr) :: on = c_null_ptr
    real(c_double) :: timeout = 0
    type(c_ptr) :: parameters = c_null_ptr
    integer(c_int) :: parameter_count = 0
  end type

  type, bind(c) :: c_step_options
    type(c_ptr) :: on = c_null_ptr
    integer(c_int) :: priority = 0
  end type

  type, bind(c) :: c_until
    type(c_tile) :: tile
    integer(c_int) :: comparison = 0
    type(hetd_arg) :: threshold
  end type

  type, bind(c) :: c_run_report
    integer(i8) :: tasks, tasks_skipped, bytes_copied
    real(c_double) :: flops_done, flops_expected, seconds
    integer(c_int) :: done
  end type

  type, bind(c) :: c_solve_options
    type(c_ptr) :: on = c_null_ptr
    real(c_double) :: timeout = 0
    integer(i8) :: tile = 0
    integer(c_int) :: method = 0
  end type

  type, bind(c) :: c_solve_report
    real(c_double) :: rcond, residual
    integer(c_int) :: singular_to_working_precision, unstable
  end type

  type, bind(c) :: c_csr
    integer(i8) :: rows = 0, cols = 0, entries = 0
    type(c_ptr) :: starts = c_null_ptr, columns = c_null_ptr, values = c_null_ptr
    integer(c_int) :: start_type = 0, column_type = 0, value_type = 0, base = 1
  end type

  type, bind(c) :: c_solver_options
    integer(c_int) :: method = 0, preconditioner = 0
    real(c_double) :: tolerance = 0
    integer(i8) :: max_iterations = 0
    integer(c_int) :: fixed_iterations = 0, block_size = 0, modes = 0
    type(c_ptr) :: near_null_space = c_null_ptr
  end type

  type, bind(c) :: c_solver_report
    integer(i8) :: iterations
    real(c_double) :: relative_residual, error_estimate
    integer(c_int) :: preconditioner
  end type

  ! ---- Handles and reports

  type, public :: hetd_job
    type(c_ptr), private :: c = c_null_ptr
  end type

  type, public :: hetd_tile
    type(c_tile), private :: c
  end type

  ! A buffer stands for all of itself wherever a tile is wanted.
  type, public, extends(hetd_tile) :: hetd_buffer
  end type

  type, public :: hetd_view
    type(c_view), private :: c
  end type

  type, public :: hetd_kernel
    type(c_ptr), private :: c = c_null_ptr
  end type

  type, public :: hetd_graph
    type(c_ptr), private :: c = c_null_ptr
  end type

  type, public :: hetd_run
    type(c_ptr), private :: c = c_null_ptr
  end type

  type, public :: hetd_factorization
    type(c_ptr), private :: c = c_null_ptr
  end type

  type, public :: hetd_sparse
    type(c_ptr), private :: c = c_null_ptr
    integer(i8), private :: rows = 0
  end type

  type, public :: hetd_solver
    type(c_ptr), private :: c = c_null_ptr
  end type

  ! These are as in C. A call that is given no report prints its warnings on the error unit.
  type, public :: hetd_run_report
    integer(i8) :: tasks = 0, tasks_skipped = 0, bytes_copied = 0
    real(c_double) :: flops_done = 0, flops_expected = 0, seconds = 0
    logical :: done = .false.
    character(:), allocatable :: warnings
  end type

  type, public :: hetd_solve_report
    real(c_double) :: rcond = 0, residual = 0
    logical :: singular_to_working_precision = .false., unstable = .false.
    character(:), allocatable :: warnings
  end type

  type, public :: hetd_solver_report
    integer(i8) :: iterations = 0
    real(c_double) :: relative_residual = 0, error_estimate = -1
    integer :: preconditioner = 0
    character(:), allocatable :: warnings
  end type

  ! A view's elements are (:last:step, :) of a contiguous array that has `leading` rows.
  type :: section
    integer(i8) :: last, step, leading
  end type

  interface hetd_free
    module procedure free_buffer, free_kernel, free_graph, free_run, free_factorization, &
      free_sparse, free_solver
  end interface

  ! Points `array` at the tile's elements, with lower bounds of 1, until the view is closed.
  interface hetd_view_open
    module procedure open_vector_f32, open_vector_f64, open_vector_i32, open_vector_i64, &
      open_vector_cf32, open_vector_cf64, open_matrix_f32, open_matrix_f64, open_matrix_i32, &
      open_matrix_i64, open_matrix_cf32, open_matrix_cf64
  end interface

  interface hetd_arg
    module procedure arg_f32, arg_f64, arg_i32, arg_i64, arg_cf32, arg_cf64, arg_tile, arg_sparse
  end interface

  interface hetd_binding
    module procedure new_binding
  end interface

  interface hetd_parallel_reduce
    module procedure reduce_f64, reduce_i64
  end interface

  interface hetd_graph_reduce
    module procedure reduce_to_name, reduce_to_tile
  end interface

  interface hetd_run_result
    module procedure result_f64, result_i64
  end interface

  ! Indices count from 1 unless `base` is 0, and the matrix is square unless `cols` is given.
  interface hetd_sparse_create
    module procedure sparse_i32_i32_f32, sparse_i64_i32_f32, sparse_i64_i64_f32, &
      sparse_i32_i32_f64, sparse_i64_i32_f64, sparse_i64_i64_f64
  end interface

  ! ---- The functions of hetd/c.h

  interface
    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
    type(c_ptr) function c_last_error() bind(c, name="hetd_last_error")
      import
    end function
    type(c_ptr) function c_last_warnings() bind(c, name="hetd_last_warnings")
      import
    end function

    integer(c_int) function c_job_open(options, job) bind(c, name="hetd_job_open")
      import
      type(c_job_options), intent(in) :: options
      type(c_ptr), intent(out) :: job
    end function
    type(c_ptr) function c_job_id(job) bind(c, name="hetd_job_id")
      import
      type(c_ptr), value :: job
    end function

    integer(c_int) function c_buffer_create(job, type, rows, cols, options, buffer) &
      bind(c, name="hetd_buffer_create")
      import
      type(c_ptr), value :: job
      integer(c_int), value :: type
      integer(i8), value :: rows, cols
      type(c_buffer_options), intent(in) :: options
      type(c_ptr), intent(out) :: buffer
    end function
    type(c_tile) function c_whole(buffer) bind(c, name="hetd_whole")
      import
      type(c_ptr), value :: buffer
    end function
    type(c_tile) function c_block(tile, row, col, rows, cols) bind(c, name="hetd_block")
      import
      type(c_tile), value :: tile
      integer(i8), value :: row, col, rows, cols
    end function
    type(c_tile) function c_transposed(tile) bind(c, name="hetd_transposed")
      import
      type(c_tile), value :: tile
    end function
    type(c_tile) function c_conjugated(tile) bind(c, name="hetd_conjugated")
      import
      type(c_tile), value :: tile
    end function
    integer(c_int) function c_tile_shape(tile, shape) bind(c, name="hetd_tile_shape")
      import
      type(c_tile), value :: tile
      type(c_shape), intent(out) :: shape
    end function
    integer(c_int) function c_view_open(tile, type, access, view) bind(c, name="hetd_view_open")
      import
      type(c_tile), value :: tile
      integer(c_int), value :: type, access
      type(c_view), intent(out) :: view
    end function
    subroutine c_view_close(view) bind(c, name="hetd_view_close")
      import
      type(c_view), intent(inout) :: view
    end subroutine

    type(hetd_arg) function c_integer(value) bind(c, name="hetd_integer")
      import
      integer(i8), value :: value
    end function
    type(hetd_arg) function c_real(value) bind(c, name="hetd_real")
      import
      real(c_double), value :: value
    end function
    type(hetd_arg) function c_complex(re, im) bind(c, name="hetd_complex")
      import
      real(c_double), value :: re, im
    end function
    type(hetd_arg) function c_part(tile) bind(c, name="hetd_part")
      import
      type(c_tile), value :: tile
    end function
    type(hetd_arg) function c_by_tile(tile, halo, elements) bind(c, name="hetd_by_tile")
      import
      type(c_tile), value :: tile
      integer(i8), value :: halo, elements
    end function
    type(hetd_arg) function hetd_omitted() bind(c, name="hetd_omitted")
      import
    end function
    type(hetd_arg) function c_parameter(name) bind(c, name="hetd_parameter")
      import
      character(kind=c_char), intent(in) :: name(*)
    end function
    type(hetd_arg) function c_sparse_arg(matrix) bind(c, name="hetd_sparse_arg")
      import
      type(c_ptr), value :: matrix
    end function
    integer(c_int) function c_call(job, operation, count, args, options) bind(c, name="hetd_call")
      import
      type(c_ptr), value :: job
      character(kind=c_char), intent(in) :: operation(*)
      integer(c_int), value :: count
      type(hetd_arg), intent(in) :: args(*)
      type(c_run_options), intent(in) :: options
    end function

    integer(c_int) function c_kernel_compile(job, source, name, kernel) &
      bind(c, name="hetd_kernel_compile")
      import
      type(c_ptr), value :: job, name
      character(kind=c_char), intent(in) :: source(*)
      type(c_ptr), intent(out) :: kernel
    end function
    integer(c_int) function c_parallel_for(job, kernel, dimensions, extents, count, args, options) &
      bind(c, name="hetd_parallel_for")
      import
      type(c_ptr), value :: job, kernel
      integer(c_int), value :: dimensions, count
      integer(i8), intent(in) :: extents(*)
      type(hetd_arg), intent(in) :: args(*)
      type(c_run_options), intent(in) :: options
    end function
    integer(c_int) function c_reduce(job, kernel, dimensions, extents, count, args, reduction, &
                                     options, result) bind(c, name="hetd_parallel_reduce")
      import
      type(c_ptr), value :: job, kernel
      integer(c_int), value :: dimensions, count, reduction
      integer(i8), intent(in) :: extents(*)
      type(hetd_arg), intent(in) :: args(*)
      type(c_run_options), intent(in) :: options
      real(c_double), intent(out) :: result
    end function
    integer(c_int) function c_reduce_i64(job, kernel, dimensions, extents, count, args, reduction, &
                                         options, result) bind(c, name="hetd_parallel_reduce_i64")
      import
      type(c_ptr), value :: job, kernel
      integer(c_int), value :: dimensions, count, reduction
      integer(i8), intent(in) :: extents(*)
      type(hetd_arg), intent(in) :: args(*)
      type(c_run_options), intent(in) :: options
      integer(i8), intent(out) :: result
    end function

    integer(c_int) function c_graph_create(graph) bind(c, name="hetd_graph_create")
      import
      type(c_ptr), intent(out) :: graph
    end function
    integer(c_int) function c_graph_call(graph, operation, count, args, options) &
      bind(c, name="hetd_graph_call")
      import
      type(c_ptr), value :: graph
      character(kind=c_char), intent(in) :: operation(*)
      integer(c_int), value :: count
      type(hetd_arg), intent(in) :: args(*)
      type(c_step_options), intent(in) :: options
    end function
    integer(c_int) function c_graph_for(graph, kernel, dimensions, extents, count, args, options) &
      bind(c, name="hetd_graph_for")
      import
      type(c_ptr), value :: graph, kernel
      integer(c_int), value :: dimensions, count
      type(hetd_arg), intent(in) :: extents(*), args(*)
      type(c_step_options), intent(in) :: options
    end function
    integer(c_int) function c_graph_reduce(graph, kernel, dimensions, extents, count, args, &
                                           reduction, result, options) &
      bind(c, name="hetd_graph_reduce")
      import
      type(c_ptr), value :: graph, kernel
      integer(c_int), value :: dimensions, count, reduction
      type(hetd_arg), intent(in) :: extents(*), args(*)
      character(kind=c_char), intent(in) :: result(*)
      type(c_step_options), intent(in) :: options
    end function
    integer(c_int) function c_graph_reduce_into(graph, kernel, dimensions, extents, count, args, &
                                                reduction, result, options) &
      bind(c, name="hetd_graph_reduce_into")
      import
      type(c_ptr), value :: graph, kernel
      integer(c_int), value :: dimensions, count, reduction
      type(hetd_arg), intent(in) :: extents(*), args(*)
      type(c_tile), value :: result
      type(c_step_options), intent(in) :: options
    end function
    integer(c_int) function c_graph_repeat(graph, body, times, until, options) &
      bind(c, name="hetd_graph_repeat")
      import
      type(c_ptr), value :: graph, body, until, options
      integer(i8), value :: times
    end function
    integer(c_int) function c_graph_result(graph, name, tile) bind(c, name="hetd_graph_result")
      import
      type(c_ptr), value :: graph
      character(kind=c_char), intent(in) :: name(*)
      type(c_tile), value :: tile
    end function

    integer(c_int) function c_submit(job, graph, options, run) bind(c, name="hetd_submit")
      import
      type(c_ptr), value :: job, graph
      type(c_run_options), intent(in) :: options
      type(c_ptr), intent(out) :: run
    end function
    integer(c_int) function c_run_wait(run) bind(c, name="hetd_run_wait")
      import
      type(c_ptr), value :: run
    end function
    integer(c_int) function c_run_wait_for(run, seconds) bind(c, name="hetd_run_wait_for")
      import
      type(c_ptr), value :: run
      real(c_double), value :: seconds
    end function
    integer(c_int) function c_run_cancel(run) bind(c, name="hetd_run_cancel")
      import
      type(c_ptr), value :: run
    end function
    integer(c_int) function c_run_result(run, name, value) bind(c, name="hetd_run_result")
      import
      type(c_ptr), value :: run
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), intent(out) :: value
    end function
    integer(c_int) function c_run_result_i64(run, name, value) bind(c, name="hetd_run_result_i64")
      import
      type(c_ptr), value :: run
      character(kind=c_char), intent(in) :: name(*)
      integer(i8), intent(out) :: value
    end function
    integer(c_int) function c_run_progress(run, report) bind(c, name="hetd_run_progress")
      import
      type(c_ptr), value :: run
      type(c_run_report), intent(out) :: report
    end function

    integer(c_int) function c_solve(job, a, b, options, report) bind(c, name="hetd_solve")
      import
      type(c_ptr), value :: job
      type(c_tile), value :: a, b
      type(c_solve_options), intent(in) :: options
      type(c_solve_report), intent(out) :: report
    end function
    integer(c_int) function c_factorization_create(job, a, options, report, factors) &
      bind(c, name="hetd_factorization_create")
      import
      type(c_ptr), value :: job, a
      type(c_solve_options), intent(in) :: options
      type(c_solve_report), intent(out) :: report
      type(c_ptr), intent(out) :: factors
    end function
    integer(c_int) function c_factorization_solve(factors, b, options, report) &
      bind(c, name="hetd_factorization_solve")
      import
      type(c_ptr), value :: factors
      type(c_tile), value :: b
      type(c_solve_options), intent(in) :: options
      type(c_solve_report), intent(out) :: report
    end function
    integer(c_int) function c_factorization_keep(factors, name, lifetime) &
      bind(c, name="hetd_factorization_keep")
      import
      type(c_ptr), value :: factors
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: lifetime
    end function
    integer(c_int) function c_factorization_open(job, name, factors) &
      bind(c, name="hetd_factorization_open")
      import
      type(c_ptr), value :: job
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), intent(out) :: factors
    end function

    integer(c_int) function c_sparse_create(job, csr, matrix) bind(c, name="hetd_sparse_create")
      import
      type(c_ptr), value :: job
      type(c_csr), intent(in) :: csr
      type(c_ptr), intent(out) :: matrix
    end function
    integer(c_int) function c_solver_create(matrix, options, solver) &
      bind(c, name="hetd_solver_create")
      import
      type(c_ptr), value :: matrix
      type(c_solver_options), intent(in) :: options
      type(c_ptr), intent(out) :: solver
    end function
    integer(c_int) function c_solver_solve(solver, b, x, options, report) &
      bind(c, name="hetd_solver_solve")
      import
      type(c_ptr), value :: solver
      type(c_tile), value :: b, x
      type(c_run_options), intent(in) :: options
      type(c_solver_report), intent(out) :: report
    end function

    subroutine c_job_close(handle) bind(c, name="hetd_job_close")
      import
      type(c_ptr), value :: handle
    end subroutine
    subroutine c_buffer_free(handle) bind(c, name="hetd_buffer_free")
      import
      type(c_ptr), value :: handle
    end subroutine
    subroutine c_kernel_free(handle) bind(c, name="hetd_kernel_free")
      import
      type(c_ptr), value :: handle
    end subroutine
    subroutine c_graph_free(handle) bind(c, name="hetd_graph_free")
      import
      type(c_ptr), value :: handle
    end subroutine
    subroutine c_run_free(handle) bind(c, name="hetd_run_free")
      import
      type(c_ptr), value :: handle
    end subroutine
    subroutine c_factorization_free(handle) bind(c, name="hetd_factorization_free")
      import
      type(c_ptr), value :: handle
    end subroutine
    subroutine c_sparse_free(handle) bind(c, name="hetd_sparse_free")
      import
      type(c_ptr), value :: handle
    end subroutine
    subroutine c_solver_free(handle) bind(c, name="hetd_solver_free")
      import
      type(c_ptr), value :: handle
    end subroutine
  end interface

contains

  ! ---- Errors, strings and options

  subroutine fail(code, message, stat, errmsg)
    integer, intent(in) :: code
    character(*), intent(in) :: message
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (.not. present(stat)) error stop message
    stat = code
    if (present(errmsg)) errmsg = message
  end subroutine

  ! Passes on what a C function has returned.
  subroutine finish(code, stat, errmsg)
    integer(c_int), intent(in) :: code
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: message
    if (present(stat)) stat = code
    if (code == HETD_OK) return
    call from_c(c_last_error(), message)
    call fail(int(code), message, stat, errmsg)
  end subroutine

  ! Not a function, since gfortran keeps the length of such a result in a static variable.
  subroutine from_c(address, text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: letters(:)
    integer :: i
    call c_f_pointer(address, letters, [c_strlen(address)])
    allocate (character(size(letters)) :: text)
    do i = 1, size(letters)
      text(i:i) = letters(i)
    end do
  end subroutine

  pure function to_c(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1, c_char) :: to_c
    to_c = trim(text)//c_null_char
  end function

  ! The address of a C string in `storage`, which must be a target in the caller too.
  type(c_ptr) function address_of(text, storage)
    character(*), intent(in), optional :: text
    character(kind=c_char), allocatable, target, intent(out) :: storage(:)
    address_of = c_null_ptr
    if (.not. present(text)) return
    allocate (storage(len_trim(text) + 1))
    storage(:) = transfer(to_c(text), storage)
    address_of = c_loc(storage)
  end function

  ! Anything but an integer is a mistake in the program's text, which no `stat` could help with.
  integer(i8) function to_i8(number, default)
    class(*), intent(in), optional :: number
    integer(i8), intent(in), optional :: default
    if (.not. present(number)) then
      to_i8 = default
      return
    end if
    select type (number)
    type is (integer(c_int32_t))
      to_i8 = number
    type is (integer(i8))
      to_i8 = number
    class default
      error stop "hetd: a size, a place or a count must be an integer of 32 or 64 bits"
    end select
  end function

  integer(c_int) function flag(condition)
    logical, intent(in), optional :: condition
    flag = 0
    if (present(condition)) flag = merge(1_c_int, 0_c_int, condition)
  end function

  integer(c_int) function choice(given, default)
    integer, intent(in), optional :: given
    integer, intent(in) :: default
    choice = int(default, c_int)
    if (present(given)) choice = int(given, c_int)
  end function

  type(c_run_options) function run_options(on, timeout, storage) result(options)
    character(*), intent(in), optional :: on
    real(c_double), intent(in), optional :: timeout
    character(kind=c_char), allocatable, target, intent(out) :: storage(:)
    options = c_run_options()
    options%on = address_of(on, storage)
    if (present(timeout)) options%timeout = timeout
  end function

  type(c_step_options) function step_options(on, priority, storage) result(options)
    character(*), intent(in), optional :: on
    integer, intent(in), optional :: priority
    character(kind=c_char), allocatable, target, intent(out) :: storage(:)
    options%on = address_of(on, storage)
    options%priority = choice(priority, 0)
  end function

  subroutine print_warnings()
    character(:), allocatable :: warnings
    call from_c(c_last_warnings(), warnings)
    if (len(warnings) > 0) write (error_unit, "(2a)") "hetd: warning: ", warnings
  end subroutine

  ! ---- Jobs

  subroutine hetd_job_open(job, address, name, policy, job_class, never_start_daemon, stat, errmsg)
    type(hetd_job), intent(out) :: job
    character(*), intent(in), optional :: address, name, policy
    integer, intent(in), optional :: job_class
    logical, intent(in), optional :: never_start_daemon
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable, target :: c_address(:), c_name(:), c_policy(:)
    type(c_job_options) :: options
    options%address = address_of(address, c_address)
    options%name = address_of(name, c_name)
    options%policy = address_of(policy, c_policy)
    options%job_class = choice(job_class, HETD_NORMAL)
    options%never_start_daemon = flag(never_start_daemon)
    call finish(c_job_open(options, job%c), stat, errmsg)
  end subroutine

  function hetd_job_id(job) result(id)
    type(hetd_job), intent(in) :: job
    character(:), allocatable :: id
    call from_c(c_job_id(job%c), id)
  end function

  ! ---- Buffers and tiles

  ! Stored by columns, which are `stride` elements apart.
  subroutine hetd_buffer_create(job, type, shape, buffer, stride, name, scratch, stat, errmsg)
    type(hetd_job), intent(in) :: job
    integer, intent(in) :: type
    class(*), intent(in) :: shape(:)
    type(hetd_buffer), intent(out) :: buffer
    class(*), intent(in), optional :: stride
    character(*), intent(in), optional :: name
    logical, intent(in), optional :: scratch
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable, target :: c_name(:)
    type(c_buffer_options) :: options
    type(c_ptr) :: created
    integer(i8) :: cols
    if (size(shape) < 1 .or. size(shape) > 2) then
      call fail(HETD_INVALID_ARGUMENT, "hetd_buffer_create: a shape has one or two extents", &
                stat, errmsg)
      return
    end if
    cols = 1
    if (size(shape) == 2) cols = to_i8(shape(2))
    options%name = address_of(name, c_name)
    options%stride = to_i8(stride, 0_i8)
    options%scratch = flag(scratch)
    call finish(c_buffer_create(job%c, int(type, c_int), to_i8(shape(1)), cols, options, created), &
                stat, errmsg)
    buffer%c = c_whole(created)
  end subroutine

  ! The part whose first element is (row, col), counted from 1.
  type(hetd_tile) function hetd_block(tile, row, col, rows, cols) result(part)
    class(hetd_tile), intent(in) :: tile
    class(*), intent(in) :: row, col, rows, cols
    part%c = c_block(tile%c, max(to_i8(row), -huge(0_i8)) - 1, max(to_i8(col), -huge(0_i8)) - 1, &
                     to_i8(rows), to_i8(cols))
  end function

  type(hetd_tile) function hetd_transposed(tile) result(other)
    class(hetd_tile), intent(in) :: tile
    other%c = c_transposed(tile%c)
  end function

  type(hetd_tile) function hetd_conjugated(tile) result(other)
    class(hetd_tile), intent(in) :: tile
    other%c = c_conjugated(tile%c)
  end function

  ! Rows and columns. A tile that has no buffer has zeros.
  function hetd_shape(tile) result(extents)
    class(hetd_tile), intent(in) :: tile
    integer(i8) :: extents(2)
    type(c_shape) :: shape
    extents = 0
    if (c_tile_shape(tile%c, shape) == HETD_OK) extents = [shape%rows, shape%cols]
  end function

  ! ---- Views

  ! The shape is checked first, because opening a view for writing cannot be undone.
  logical function opened(view, tile, type, access, rank, s, stat, errmsg)
    type(hetd_view), intent(inout) :: view
    class(hetd_tile), intent(in) :: tile
    integer, intent(in) :: type, access, rank
    type(section), intent(out) :: s
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_shape) :: shape
    logical :: is_matrix
    integer(c_int) :: code
    opened = .false.
    is_matrix = .false.
    if (c_tile_shape(tile%c, shape) == HETD_OK) is_matrix = min(shape%rows, shape%cols) > 1
    if (c_associated(view%c%hold)) then
      call fail(HETD_FAILED_PRECONDITION, "hetd_view_open: the view is open already", stat, errmsg)
    else if (is_matrix .and. rank == 1) then
      call fail(HETD_INVALID_ARGUMENT, "hetd_view_open: a pointer of rank 1 needs a tile of one " &
                //"row or one column", stat, errmsg)
    else if (is_matrix .and. shape%row_major /= 0) then
      call fail(HETD_INVALID_ARGUMENT, "hetd_view_open: a Fortran pointer cannot go by rows, so " &
                //"view the tile without transposing it", stat, errmsg)
    else
      code = c_view_open(tile%c, int(type, c_int), int(access, c_int), view%c)
      call finish(code, stat, errmsg)
      opened = code == HETD_OK
    end if

    if (rank == 1 .and. view%c%rows == 1) then
      s%step = view%c%col_stride
      s%last = (view%c%cols - 1)*s%step + 1
    else
      s%step = view%c%row_stride
      s%last = (view%c%rows - 1)*s%step + 1
    end if
    s%leading = merge(s%last, view%c%col_stride, view%c%cols == 1)
  end function

  subroutine open_vector_f32(view, tile, access, array, stat, errmsg)
    type(hetd_view), intent(inout) :: view
    class(hetd_tile), intent(in) :: tile
    integer, intent(in) :: access
    real(c_float), pointer, intent(out) :: array(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(section) :: s
    nullify (array)
    if (.not. opened(view, tile, HETD_F32, access, 1, s, stat, errmsg)) return
    call c_f_pointer(view%c%data, array, [s%last])
    array => array(::s%step)
  end subroutine

  subroutine open_vector_f64(view, tile, access, array, stat, errmsg)
    type(hetd_view), intent(inout) :: view
    class(hetd_tile), intent(in) :: tile
    integer, intent(in) :: access
    real(c_double), pointer, intent(out) :: array(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(section) :: s
    nullify (array)
    if (.not. opened(view, tile, HETD_F64, access, 1, s, stat, errmsg)) return
    call c_f_pointer(view%c%data, array, [s%last])
    array => array(::s%step)
  end subroutine

  subroutine open_vector_i32(view, tile, access, array, stat, errmsg)
    type(hetd_view), intent(inout) :: view
    class(hetd_tile), intent(in) :: tile
    integer, intent(in) :: access
    integer(c_int32_t), pointer, intent(out) :: array(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(section) :: s
    nullify (array)
    if (.not. opened(view, tile, HETD_I32, access, 1, s, stat, errmsg)) return
    call c_f_pointer(view%c%data, array, [s%last])
    array => array(::s%step)
  end subroutine

  subroutine open_vector_i64(view, tile, access, array, stat, errmsg)
    type(hetd_view), intent(inout) :: view
    class(hetd_tile), intent(in) :: tile
    integer, intent(in) :: access
    integer(c_int64_t), pointer, intent(out) :: array(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(section) :: s
    nullify (array)
    if (.not. opened(view, tile, HETD_I64, access, 1, s, stat, errmsg)) return
    call c_f_pointer(view%c%data, array, [s%last])
    array => array(::s%step)
  end subroutine

  subroutine open_vector_cf32(view, tile, access, array, stat, errmsg)
    type(hetd_view), intent(inout) :: view
    class(hetd_tile), intent(in) :: tile
    integer, intent(in) :: access
    complex(c_float_complex), pointer, intent(out) :: array(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(section) :: s
    nullify (array)
    if (.not. opened(view, tile, HETD_CF32, access, 1, s, stat, errmsg)) return
    call c_f_pointer(view%c%data, array, [s%last])
    array => array(::s%step)
  end subroutine

  subroutine open_vector_cf64(view, tile, access, array, stat, errmsg)
    type(hetd_view), intent(inout) :: view
    class(hetd_tile), intent(in) :: tile
    integer, intent(in) :: access
    complex(c_double_complex), pointer, intent(out) :: array(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(section) :: s
    nullify (array)
    if (.not. opened(view, tile, HETD_CF64, access, 1, s, stat, errmsg)) return
    call c_f_pointer(view%c%data, array, [s%last])
    array => array(::s%step)
  end subroutine

  subroutine open_matrix_f32(view, tile, access, array, stat, errmsg)
    type(hetd_view), intent(inout) :: view
    class(hetd_tile), intent(in) :: tile
    integer, intent(in) :: access
    real(c_float), pointer, intent(out) :: array(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(section) :: s
    nullify (array)
    if (.not. opened(view, tile, HETD_F32, access, 2, s, stat, errmsg)) return
    call c_f_pointer(view%c%data, array, [s%leading, view%c%cols])
    array => array(:s%last:s%step, :)
  end subroutine

  subroutine open_matrix_f64(view, tile, access, array, stat, errmsg)
    type(hetd_view), intent(inout) :: view
    class(hetd_tile), intent(in) :: tile
    integer, intent(in) :: access
    real(c_double), pointer, intent(out) :: array(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(section) :: s
    nullify (array)
    if (.not. opened(view, tile, HETD_F64, access, 2, s, stat, errmsg)) return
    call c_f_pointer(view%c%data, array, [s%leading, view%c%cols])
    array => array(:s%last:s%step, :)
  end subroutine

  subroutine open_matrix_i32(view, tile, access, array, stat, errmsg)
    type(hetd_view), intent(inout) :: view
    class(hetd_tile), intent(in) :: tile
    integer, intent(in) :: access
    integer(c_int32_t), pointer, intent(out) :: array(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(section) :: s
    nullify (array)
    if (.not. opened(view, tile, HETD_I32, access, 2, s, stat, errmsg)) return
    call c_f_pointer(view%c%data, array, [s%leading, view%c%cols])
    array => array(:s%last:s%step, :)
  end subroutine

  subroutine open_matrix_i64(view, tile, access, array, stat, errmsg)
    type(hetd_view), intent(inout) :: view
    class(hetd_tile), intent(in) :: tile
    integer, intent(in) :: access
    integer(c_int64_t), pointer, intent(out) :: array(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(section) :: s
    nullify (array)
    if (.not. opened(view, tile, HETD_I64, access, 2, s, stat, errmsg)) return
    call c_f_pointer(view%c%data, array, [s%leading, view%c%cols])
    array => array(:s%last:s%step, :)
  end subroutine

  subroutine open_matrix_cf32(view, tile, access, array, stat, errmsg)
    type(hetd_view), intent(inout) :: view
    class(hetd_tile), intent(in) :: tile
    integer, intent(in) :: access
    complex(c_float_complex), pointer, intent(out) :: array(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(section) :: s
    nullify (array)
    if (.not. opened(view, tile, HETD_CF32, access, 2, s, stat, errmsg)) return
    call c_f_pointer(view%c%data, array, [s%leading, view%c%cols])
    array => array(:s%last:s%step, :)
  end subroutine

  subroutine open_matrix_cf64(view, tile, access, array, stat, errmsg)
    type(hetd_view), intent(inout) :: view
    class(hetd_tile), intent(in) :: tile
    integer, intent(in) :: access
    complex(c_double_complex), pointer, intent(out) :: array(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(section) :: s
    nullify (array)
    if (.not. opened(view, tile, HETD_CF64, access, 2, s, stat, errmsg)) return
    call c_f_pointer(view%c%data, array, [s%leading, view%c%cols])
    array => array(:s%last:s%step, :)
  end subroutine

  ! The view's pointer is not to be used afterwards.
  subroutine hetd_view_close(view)
    type(hetd_view), intent(inout) :: view
    call c_view_close(view%c)
  end subroutine

  ! ---- Arguments

  type(hetd_arg) function arg_f32(value)
    real(c_float), intent(in) :: value
    arg_f32 = c_real(real(value, c_double))
  end function

  type(hetd_arg) function arg_f64(value)
    real(c_double), intent(in) :: value
    arg_f64 = c_real(value)
  end function

  type(hetd_arg) function arg_i32(value)
    integer(c_int32_t), intent(in) :: value
    arg_i32 = c_integer(int(value, i8))
  end function

  type(hetd_arg) function arg_i64(value)
    integer(i8), intent(in) :: value
    arg_i64 = c_integer(value)
  end function

  type(hetd_arg) function arg_cf32(value)
    complex(c_float_complex), intent(in) :: value
    arg_cf32 = arg_cf64(cmplx(value, kind=c_double_complex))
  end function

  type(hetd_arg) function arg_cf64(value)
    complex(c_double_complex), intent(in) :: value
    arg_cf64 = c_complex(real(value), aimag(value))
  end function

  type(hetd_arg) function arg_tile(tile)
    class(hetd_tile), intent(in) :: tile
    arg_tile = c_part(tile%c)
  end function

  type(hetd_arg) function arg_sparse(matrix)
    type(hetd_sparse), intent(in) :: matrix
    arg_sparse = c_sparse_arg(matrix%c)
  end function

  type(hetd_arg) function hetd_by_tile(tile, halo, elements)
    class(hetd_tile), intent(in) :: tile
    class(*), intent(in), optional :: halo, elements
    hetd_by_tile = c_by_tile(tile%c, to_i8(halo, 0_i8), to_i8(elements, 0_i8))
  end function

  type(hetd_arg) function hetd_parameter(name)
    character(*), intent(in) :: name
    hetd_parameter = c_parameter(to_c(name))
  end function

  ! For a number or a parameter, in a place that takes either.
  type(hetd_arg) function to_arg(value)
    class(*), intent(in) :: value
    select type (value)
    type is (real(c_float))
      to_arg = arg_f32(value)
    type is (real(c_double))
      to_arg = arg_f64(value)
    type is (integer(c_int32_t))
      to_arg = arg_i32(value)
    type is (integer(i8))
      to_arg = arg_i64(value)
    type is (character(*))
      to_arg = hetd_parameter(value)
    class default
      error stop "hetd: expected a real, an integer or the name of a parameter"
    end select
  end function

  function to_args(values) result(args)
    class(*), intent(in) :: values(:)
    type(hetd_arg) :: args(size(values))
    integer :: i
    do i = 1, size(values)
      args(i) = to_arg(values(i))
    end do
  end function

  type(hetd_binding) function new_binding(name, value) result(binding)
    character(*), intent(in) :: name
    class(*), intent(in) :: value
    binding%parameter = hetd_parameter(name)
    binding%value = to_arg(value)
  end function

  subroutine hetd_call(job, operation, args, on, timeout, stat, errmsg)
    type(hetd_job), intent(in) :: job
    character(*), intent(in) :: operation
    type(hetd_arg), intent(in) :: args(:)
    character(*), intent(in), optional :: on
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable, target :: c_on(:)
    call finish(c_call(job%c, to_c(operation), size(args, kind=c_int), args, &
                       run_options(on, timeout, c_on)), stat, errmsg)
  end subroutine

  ! ---- Your own kernels

  subroutine hetd_kernel_compile(job, source, kernel, name, stat, errmsg)
    type(hetd_job), intent(in) :: job
    character(*), intent(in) :: source
    type(hetd_kernel), intent(out) :: kernel
    character(*), intent(in), optional :: name
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable, target :: c_name(:)
    call finish(c_kernel_compile(job%c, to_c(source), address_of(name, c_name), kernel%c), &
                stat, errmsg)
  end subroutine

  subroutine widen(extents, wide, rank)
    class(*), intent(in) :: extents(:)
    integer(i8), intent(out) :: wide(max_extents)
    integer(c_int), intent(out) :: rank
    integer :: i
    rank = int(min(size(extents), max_extents), c_int)
    do i = 1, rank
      wide(i) = to_i8(extents(i))
    end do
  end subroutine

  subroutine hetd_parallel_for(job, kernel, extents, args, on, timeout, stat, errmsg)
    type(hetd_job), intent(in) :: job
    type(hetd_kernel), intent(in) :: kernel
    class(*), intent(in) :: extents(:)
    type(hetd_arg), intent(in), contiguous :: args(:)
    character(*), intent(in), optional :: on
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable, target :: c_on(:)
    integer(i8) :: wide(max_extents)
    integer(c_int) :: rank
    call widen(extents, wide, rank)
    call finish(c_parallel_for(job%c, kernel%c, rank, wide, size(args, kind=c_int), args, &
                               run_options(on, timeout, c_on)), stat, errmsg)
  end subroutine

  subroutine reduce_f64(job, kernel, extents, args, result, reduction, on, timeout, stat, errmsg)
    type(hetd_job), intent(in) :: job
    type(hetd_kernel), intent(in) :: kernel
    class(*), intent(in) :: extents(:)
    type(hetd_arg), intent(in), contiguous :: args(:)
    real(c_double), intent(out) :: result
    integer, intent(in), optional :: reduction
    character(*), intent(in), optional :: on
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable, target :: c_on(:)
    integer(i8) :: wide(max_extents)
    integer(c_int) :: rank
    call widen(extents, wide, rank)
    call finish(c_reduce(job%c, kernel%c, rank, wide, size(args, kind=c_int), args, &
                         choice(reduction, HETD_SUM), run_options(on, timeout, c_on), result), &
                stat, errmsg)
  end subroutine

  subroutine reduce_i64(job, kernel, extents, args, result, reduction, on, timeout, stat, errmsg)
    type(hetd_job), intent(in) :: job
    type(hetd_kernel), intent(in) :: kernel
    class(*), intent(in) :: extents(:)
    type(hetd_arg), intent(in), contiguous :: args(:)
    integer(i8), intent(out) :: result
    integer, intent(in), optional :: reduction
    character(*), intent(in), optional :: on
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable, target :: c_on(:)
    integer(i8) :: wide(max_extents)
    integer(c_int) :: rank
    call widen(extents, wide, rank)
    call finish(c_reduce_i64(job%c, kernel%c, rank, wide, size(args, kind=c_int), args, &
                             choice(reduction, HETD_SUM), run_options(on, timeout, c_on), result), &
                stat, errmsg)
  end subroutine

  ! ---- Graphs and runs. An extent or a threshold may be a number, or the name of a parameter.

  subroutine hetd_graph_create(graph, stat, errmsg)
    type(hetd_graph), intent(out) :: graph
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_graph_create(graph%c), stat, errmsg)
  end subroutine

  subroutine hetd_graph_call(graph, operation, args, on, priority, stat, errmsg)
    type(hetd_graph), intent(inout) :: graph
    character(*), intent(in) :: operation
    type(hetd_arg), intent(in) :: args(:)
    character(*), intent(in), optional :: on
    integer, intent(in), optional :: priority
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable, target :: c_on(:)
    call finish(c_graph_call(graph%c, to_c(operation), size(args, kind=c_int), args, &
                             step_options(on, priority, c_on)), stat, errmsg)
  end subroutine

  subroutine hetd_graph_for(graph, kernel, extents, args, on, priority, stat, errmsg)
    type(hetd_graph), intent(inout) :: graph
    type(hetd_kernel), intent(in) :: kernel
    class(*), intent(in) :: extents(:)
    type(hetd_arg), intent(in) :: args(:)
    character(*), intent(in), optional :: on
    integer, intent(in), optional :: priority
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable, target :: c_on(:)
    call finish(c_graph_for(graph%c, kernel%c, size(extents, kind=c_int), to_args(extents), &
                            size(args, kind=c_int), args, step_options(on, priority, c_on)), &
                stat, errmsg)
  end subroutine

  subroutine reduce_to_name(graph, kernel, extents, args, result, reduction, on, priority, stat, &
                            errmsg)
    type(hetd_graph), intent(inout) :: graph
    type(hetd_kernel), intent(in) :: kernel
    class(*), intent(in) :: extents(:)
    type(hetd_arg), intent(in) :: args(:)
    character(*), intent(in) :: result
    integer, intent(in), optional :: reduction, priority
    character(*), intent(in), optional :: on
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable, target :: c_on(:)
    call finish(c_graph_reduce(graph%c, kernel%c, size(extents, kind=c_int), to_args(extents), &
                               size(args, kind=c_int), args, choice(reduction, HETD_SUM), &
                               to_c(result), step_options(on, priority, c_on)), stat, errmsg)
  end subroutine

  subroutine reduce_to_tile(graph, kernel, extents, args, result, reduction, on, priority, stat, &
                            errmsg)
    type(hetd_graph), intent(inout) :: graph
    type(hetd_kernel), intent(in) :: kernel
    class(*), intent(in) :: extents(:)
    type(hetd_arg), intent(in) :: args(:)
    class(hetd_tile), intent(in) :: result
    integer, intent(in), optional :: reduction, priority
    character(*), intent(in), optional :: on
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable, target :: c_on(:)
    call finish(c_graph_reduce_into(graph%c, kernel%c, size(extents, kind=c_int), &
                                    to_args(extents), size(args, kind=c_int), args, &
                                    choice(reduction, HETD_SUM), result%c, &
                                    step_options(on, priority, c_on)), stat, errmsg)
  end subroutine

  ! Ends early after a pass that leaves the one element of `until` below, or above, a threshold.
  subroutine hetd_graph_repeat(graph, body, times, until, below, above, stat, errmsg)
    type(hetd_graph), intent(inout) :: graph
    type(hetd_graph), intent(in) :: body
    class(*), intent(in) :: times
    class(hetd_tile), intent(in), optional :: until
    class(*), intent(in), optional :: below, above
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_until), target :: condition
    type(c_ptr) :: given
    if (count([present(below), present(above)]) /= count([present(until)])) then
      call fail(HETD_INVALID_ARGUMENT, &
                "hetd_graph_repeat: `until` goes with one of `below` and `above`", stat, errmsg)
      return
    end if
    if (present(below)) condition = c_until(until%c, HETD_BELOW, to_arg(below))
    if (present(above)) condition = c_until(until%c, HETD_ABOVE, to_arg(above))
    given = c_null_ptr
    if (present(until)) given = c_loc(condition)
    call finish(c_graph_repeat(graph%c, body%c, to_i8(times), given, c_null_ptr), stat, errmsg)
  end subroutine

  subroutine hetd_graph_result(graph, name, tile, stat, errmsg)
    type(hetd_graph), intent(inout) :: graph
    character(*), intent(in) :: name
    class(hetd_tile), intent(in) :: tile
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_graph_result(graph%c, to_c(name), tile%c), stat, errmsg)
  end subroutine

  subroutine hetd_submit(job, graph, run, parameters, on, timeout, stat, errmsg)
    type(hetd_job), intent(in) :: job
    type(hetd_graph), intent(in) :: graph
    type(hetd_run), intent(out) :: run
    type(hetd_binding), intent(in), optional :: parameters(:)
    character(*), intent(in), optional :: on
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable, target :: c_on(:)
    type(hetd_binding), allocatable, target :: bindings(:)
    type(c_run_options) :: options
    options = run_options(on, timeout, c_on)
    if (present(parameters)) then
      allocate (bindings, source=parameters)
      options%parameter_count = size(bindings, kind=c_int)
      if (size(bindings) > 0) options%parameters = c_loc(bindings)
    end if
    call finish(c_submit(job%c, graph%c, options, run%c), stat, errmsg)
  end subroutine

  ! After `timeout` seconds the status is HETD_DEADLINE_EXCEEDED, and the run goes on.
  subroutine hetd_run_wait(run, timeout, stat, errmsg)
    type(hetd_run), intent(in) :: run
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (present(timeout)) then
      call finish(c_run_wait_for(run%c, timeout), stat, errmsg)
    else
      call finish(c_run_wait(run%c), stat, errmsg)
    end if
  end subroutine

  subroutine hetd_run_cancel(run, stat, errmsg)
    type(hetd_run), intent(in) :: run
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_run_cancel(run%c), stat, errmsg)
  end subroutine

  subroutine result_f64(run, name, value, stat, errmsg)
    type(hetd_run), intent(in) :: run
    character(*), intent(in) :: name
    real(c_double), intent(out) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_run_result(run%c, to_c(name), value), stat, errmsg)
  end subroutine

  subroutine result_i64(run, name, value, stat, errmsg)
    type(hetd_run), intent(in) :: run
    character(*), intent(in) :: name
    integer(i8), intent(out) :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_run_result_i64(run%c, to_c(name), value), stat, errmsg)
  end subroutine

  subroutine hetd_run_progress(run, report, stat, errmsg)
    type(hetd_run), intent(in) :: run
    type(hetd_run_report), intent(out) :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_run_report) :: c
    call finish(c_run_progress(run%c, c), stat, errmsg)
    report = hetd_run_report(c%tasks, c%tasks_skipped, c%bytes_copied, c%flops_done, &
                             c%flops_expected, c%seconds, c%done /= 0)
    call from_c(c_last_warnings(), report%warnings)
  end subroutine

  ! ---- Dense systems

  type(c_solve_options) function solve_options(method, tile, on, timeout, storage) result(options)
    integer, intent(in), optional :: method, tile
    character(*), intent(in), optional :: on
    real(c_double), intent(in), optional :: timeout
    character(kind=c_char), allocatable, target, intent(out) :: storage(:)
    options = c_solve_options(tile=choice(tile, 0), method=choice(method, 0))
    options%on = address_of(on, storage)
    if (present(timeout)) options%timeout = timeout
  end function

  subroutine tell(c, report)
    type(c_solve_report), intent(in) :: c
    type(hetd_solve_report), intent(out), optional :: report
    if (present(report)) then
      report = hetd_solve_report(c%rcond, c%residual, c%singular_to_working_precision /= 0, &
                                 c%unstable /= 0)
      call from_c(c_last_warnings(), report%warnings)
    else
      call print_warnings()
    end if
  end subroutine

  ! `a` becomes its factors, and `b` becomes x.
  subroutine hetd_solve(job, a, b, method, report, tile, on, timeout, stat, errmsg)
    type(hetd_job), intent(in) :: job
    class(hetd_tile), intent(in) :: a, b
    integer, intent(in), optional :: method, tile
    type(hetd_solve_report), intent(out), optional :: report
    character(*), intent(in), optional :: on
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable, target :: c_on(:)
    type(c_solve_report) :: c
    call finish(c_solve(job%c, a%c, b%c, solve_options(method, tile, on, timeout, c_on), c), &
                stat, errmsg)
    call tell(c, report)
  end subroutine

  subroutine hetd_factorization_create(job, a, factors, method, report, tile, on, timeout, stat, &
                                       errmsg)
    type(hetd_job), intent(in) :: job
    type(hetd_buffer), intent(in) :: a
    type(hetd_factorization), intent(out) :: factors
    integer, intent(in), optional :: method, tile
    type(hetd_solve_report), intent(out), optional :: report
    character(*), intent(in), optional :: on
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable, target :: c_on(:)
    type(c_solve_report) :: c
    call finish(c_factorization_create(job%c, a%c%buffer, &
                                       solve_options(method, tile, on, timeout, c_on), c, &
                                       factors%c), stat, errmsg)
    call tell(c, report)
  end subroutine

  subroutine hetd_factorization_solve(factors, b, report, tile, on, timeout, stat, errmsg)
    type(hetd_factorization), intent(in) :: factors
    class(hetd_tile), intent(in) :: b
    type(hetd_solve_report), intent(out), optional :: report
    integer, intent(in), optional :: tile
    character(*), intent(in), optional :: on
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable, target :: c_on(:)
    type(c_solve_report) :: c
    call finish(c_factorization_solve(factors%c, b%c, solve_options(0, tile, on, timeout, c_on), &
                                      c), stat, errmsg)
    call tell(c, report)
  end subroutine

  subroutine hetd_factorization_keep(factors, name, lifetime, stat, errmsg)
    type(hetd_factorization), intent(inout) :: factors
    character(*), intent(in) :: name
    real(c_double), intent(in), optional :: lifetime
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    real(c_double) :: seconds
    seconds = 0
    if (present(lifetime)) seconds = lifetime
    call finish(c_factorization_keep(factors%c, to_c(name), seconds), stat, errmsg)
  end subroutine

  subroutine hetd_factorization_open(job, name, factors, stat, errmsg)
    type(hetd_job), intent(in) :: job
    character(*), intent(in) :: name
    type(hetd_factorization), intent(out) :: factors
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call finish(c_factorization_open(job%c, to_c(name), factors%c), stat, errmsg)
  end subroutine

  ! ---- Sparse systems

  ! As assumed-size arrays they are contiguous, whatever sections the caller gave.
  subroutine create_sparse(job, starts, columns, values, types, sizes, matrix, cols, base, stat, &
                           errmsg)
    type(hetd_job), intent(in) :: job
    type(*), intent(in), target :: starts(*), columns(*), values(*)
    integer, intent(in) :: types(3)
    integer(i8), intent(in) :: sizes(3)
    type(hetd_sparse), intent(out) :: matrix
    class(*), intent(in), optional :: cols
    integer, intent(in), optional :: base
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_csr) :: csr
    if (sizes(1) == 0 .or. sizes(2) /= sizes(3)) then
      call fail(HETD_INVALID_ARGUMENT, "hetd_sparse_create: there must be a start for each row " &
                //"and one more, and as many columns as values", stat, errmsg)
      return
    end if
    csr%rows = sizes(1) - 1
    matrix%rows = csr%rows
    csr%cols = to_i8(cols, csr%rows)
    csr%entries = sizes(3)
    csr%starts = c_loc(starts)
    if (csr%entries > 0) csr%columns = c_loc(columns)
    if (csr%entries > 0) csr%values = c_loc(values)
    csr%start_type = int(types(1), c_int)
    csr%column_type = int(types(2), c_int)
    csr%value_type = int(types(3), c_int)
    csr%base = choice(base, 1)
    call finish(c_sparse_create(job%c, csr, matrix%c), stat, errmsg)
  end subroutine

  subroutine sparse_i32_i32_f32(job, starts, columns, values, matrix, cols, base, stat, errmsg)
    type(hetd_job), intent(in) :: job
    integer(c_int32_t), intent(in) :: starts(:)
    integer(c_int32_t), intent(in) :: columns(:)
    real(c_float), intent(in) :: values(:)
    type(hetd_sparse), intent(out) :: matrix
    class(*), intent(in), optional :: cols
    integer, intent(in), optional :: base
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call create_sparse(job, starts, columns, values, [HETD_I32, HETD_I32, HETD_F32], &
                       [size(starts, kind=i8), size(columns, kind=i8), size(values, kind=i8)], &
                       matrix, cols, base, stat, errmsg)
  end subroutine

  subroutine sparse_i64_i32_f32(job, starts, columns, values, matrix, cols, base, stat, errmsg)
    type(hetd_job), intent(in) :: job
    integer(c_int64_t), intent(in) :: starts(:)
    integer(c_int32_t), intent(in) :: columns(:)
    real(c_float), intent(in) :: values(:)
    type(hetd_sparse), intent(out) :: matrix
    class(*), intent(in), optional :: cols
    integer, intent(in), optional :: base
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call create_sparse(job, starts, columns, values, [HETD_I64, HETD_I32, HETD_F32], &
                       [size(starts, kind=i8), size(columns, kind=i8), size(values, kind=i8)], &
                       matrix, cols, base, stat, errmsg)
  end subroutine

  subroutine sparse_i64_i64_f32(job, starts, columns, values, matrix, cols, base, stat, errmsg)
    type(hetd_job), intent(in) :: job
    integer(c_int64_t), intent(in) :: starts(:)
    integer(c_int64_t), intent(in) :: columns(:)
    real(c_float), intent(in) :: values(:)
    type(hetd_sparse), intent(out) :: matrix
    class(*), intent(in), optional :: cols
    integer, intent(in), optional :: base
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call create_sparse(job, starts, columns, values, [HETD_I64, HETD_I64, HETD_F32], &
                       [size(starts, kind=i8), size(columns, kind=i8), size(values, kind=i8)], &
                       matrix, cols, base, stat, errmsg)
  end subroutine

  subroutine sparse_i32_i32_f64(job, starts, columns, values, matrix, cols, base, stat, errmsg)
    type(hetd_job), intent(in) :: job
    integer(c_int32_t), intent(in) :: starts(:)
    integer(c_int32_t), intent(in) :: columns(:)
    real(c_double), intent(in) :: values(:)
    type(hetd_sparse), intent(out) :: matrix
    class(*), intent(in), optional :: cols
    integer, intent(in), optional :: base
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call create_sparse(job, starts, columns, values, [HETD_I32, HETD_I32, HETD_F64], &
                       [size(starts, kind=i8), size(columns, kind=i8), size(values, kind=i8)], &
                       matrix, cols, base, stat, errmsg)
  end subroutine

  subroutine sparse_i64_i32_f64(job, starts, columns, values, matrix, cols, base, stat, errmsg)
    type(hetd_job), intent(in) :: job
    integer(c_int64_t), intent(in) :: starts(:)
    integer(c_int32_t), intent(in) :: columns(:)
    real(c_double), intent(in) :: values(:)
    type(hetd_sparse), intent(out) :: matrix
    class(*), intent(in), optional :: cols
    integer, intent(in), optional :: base
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call create_sparse(job, starts, columns, values, [HETD_I64, HETD_I32, HETD_F64], &
                       [size(starts, kind=i8), size(columns, kind=i8), size(values, kind=i8)], &
                       matrix, cols, base, stat, errmsg)
  end subroutine

  subroutine sparse_i64_i64_f64(job, starts, columns, values, matrix, cols, base, stat, errmsg)
    type(hetd_job), intent(in) :: job
    integer(c_int64_t), intent(in) :: starts(:)
    integer(c_int64_t), intent(in) :: columns(:)
    real(c_double), intent(in) :: values(:)
    type(hetd_sparse), intent(out) :: matrix
    class(*), intent(in), optional :: cols
    integer, intent(in), optional :: base
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call create_sparse(job, starts, columns, values, [HETD_I64, HETD_I64, HETD_F64], &
                       [size(starts, kind=i8), size(columns, kind=i8), size(values, kind=i8)], &
                       matrix, cols, base, stat, errmsg)
  end subroutine

  ! With a tolerance of 0, as in C++ and Python, it takes every iteration allowed.
  subroutine hetd_solver_create(matrix, solver, method, preconditioner, tolerance, max_iterations, &
                                block_size, near_null_space, stat, errmsg)
    type(hetd_sparse), intent(in) :: matrix
    type(hetd_solver), intent(out) :: solver
    integer, intent(in), optional :: method, preconditioner, block_size
    real(c_double), intent(in), optional :: tolerance
    class(*), intent(in), optional :: max_iterations
    real(c_double), intent(in), optional, contiguous, target :: near_null_space(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_solver_options) :: options
    options%method = choice(method, 0)
    options%preconditioner = choice(preconditioner, 0)
    options%block_size = choice(block_size, 0)
    if (present(near_null_space)) then
      if (size(near_null_space, 1, kind=i8) /= matrix%rows .or. size(near_null_space) == 0) then
        call fail(HETD_INVALID_ARGUMENT, "hetd_solver_create: the near null space must have a " &
                  //"row for each of the matrix's, and a column at least", stat, errmsg)
        return
      end if
      options%modes = size(near_null_space, 2)
      options%near_null_space = c_loc(near_null_space)
    end if
    options%max_iterations = to_i8(max_iterations, 0_i8)
    if (present(tolerance)) then
      options%tolerance = tolerance
      options%fixed_iterations = flag(abs(tolerance) <= 0)
    end if
    call finish(c_solver_create(matrix%c, options, solver%c), stat, errmsg)
  end subroutine

  ! Improves `x`, starting from what it holds.
  subroutine hetd_solver_solve(solver, b, x, report, on, timeout, stat, errmsg)
    type(hetd_solver), intent(in) :: solver
    class(hetd_tile), intent(in) :: b, x
    type(hetd_solver_report), intent(out), optional :: report
    character(*), intent(in), optional :: on
    real(c_double), intent(in), optional :: timeout
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable, target :: c_on(:)
    type(c_solver_report) :: c
    call finish(c_solver_solve(solver%c, b%c, x%c, run_options(on, timeout, c_on), c), stat, errmsg)
    if (present(report)) then
      report = hetd_solver_report(c%iterations, c%relative_residual, c%error_estimate, &
                                  c%preconditioner)
      call from_c(c_last_warnings(), report%warnings)
    else
      call print_warnings()
    end if
  end subroutine

  ! ---- Freeing. Each leaves the handle null, so that doing it again does nothing.

  subroutine hetd_job_close(job)
    type(hetd_job), intent(inout) :: job
    call c_job_close(job%c)
    job%c = c_null_ptr
  end subroutine

  subroutine free_buffer(buffer)
    type(hetd_buffer), intent(inout) :: buffer
    call c_buffer_free(buffer%c%buffer)
    buffer%c = c_tile()
  end subroutine

  subroutine free_kernel(kernel)
    type(hetd_kernel), intent(inout) :: kernel
    call c_kernel_free(kernel%c)
    kernel%c = c_null_ptr
  end subroutine

  subroutine free_graph(graph)
    type(hetd_graph), intent(inout) :: graph
    call c_graph_free(graph%c)
    graph%c = c_null_ptr
  end subroutine

  subroutine free_run(run)
    type(hetd_run), intent(inout) :: run
    call c_run_free(run%c)
    run%c = c_null_ptr
  end subroutine

  subroutine free_factorization(factors)
    type(hetd_factorization), intent(inout) :: factors
    call c_factorization_free(factors%c)
    factors%c = c_null_ptr
  end subroutine

  subroutine free_sparse(matrix)
    type(hetd_sparse), intent(inout) :: matrix
    call c_sparse_free(matrix%c)
    matrix%c = c_null_ptr
  end subroutine

  subroutine free_solver(solver)
    type(hetd_solver), intent(inout) :: solver
    call c_solver_free(solver%c)
    solver%c = c_null_ptr
  end subroutine

end module
