! Cases for fortran_test.cc: fortran_cases CASE ADDRESS. The references are Fortran's intrinsics.
program fortran_cases
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  use hetd
  implicit none

  character(*), parameter :: source = &
    "KERNEL void axpy(INDEX i, double a, IN(double) x, INOUT(double) y) { y[i] += a * x[i]; }"// &
    "KERNEL double dot(INDEX i, IN(double) x, IN(double) y) { return x[i] * y[i]; }"// &
    "KERNEL long digits(INDEX i, INDEX j, INDEX k, long n) { return n + i + 10 * j + 100 * k; }"
  character(200) :: which, address, errmsg
  type(hetd_job) :: job
  type(hetd_view) :: view
  type(hetd_buffer) :: a, b, x
  integer :: stat, i

  call get_command_argument(1, which)
  call get_command_argument(2, address)
  call hetd_job_open(job, address, name=which, job_class=HETD_INTERACTIVE, &
                     never_start_daemon=.true.)
  select case (which)
  case ("types"); call types()
  case ("strides"); call strides()
  case ("errors"); call errors()
  case ("kernels"); call kernels()
  case ("graphs"); call graphs()
  case ("dense"); call dense()
  case ("sparse"); call sparse()
  case ("stop"); call hetd_call(job, "nothing", [hetd_arg ::], errmsg=errmsg)
  case ("real_size"); call hetd_buffer_create(job, HETD_F64, [2.5], a)
  case default; error stop "there is no such case"
  end select
  call hetd_free(a)
  call hetd_free(b)
  call hetd_free(x)
  call hetd_job_close(job)
  print "(a)", "passed"

contains

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine

  subroutine expect_failure(code, text)
    integer, intent(in) :: code
    character(*), intent(in) :: text
    call expect(stat == code .and. index(errmsg, text) > 0, text//" is not in: "//trim(errmsg))
  end subroutine

  subroutine store(values, cols, buffer)
    real(real64), intent(in) :: values(:)
    integer, intent(in) :: cols
    type(hetd_buffer), intent(inout) :: buffer
    real(real64), pointer :: elements(:, :)
    call hetd_free(buffer)
    call hetd_buffer_create(job, HETD_F64, [size(values)/cols, cols], buffer)
    call hetd_view_open(view, buffer, HETD_OVERWRITE, elements)
    elements = reshape(values, shape(elements))
    call hetd_view_close(view)
  end subroutine

  ! The largest difference from `values`, which go by columns.
  real(real64) function distance(tile, values)
    class(hetd_tile), intent(in) :: tile
    real(real64), intent(in) :: values(:)
    real(real64), pointer :: elements(:, :)
    call hetd_view_open(view, tile, HETD_READ, elements)
    distance = maxval(abs(pack(elements, .true.) - values))
    call hetd_view_close(view)
  end function

  subroutine types()
    complex(real64), pointer :: z(:)
    block
      real(real32), pointer :: matrix(:, :), row(:)
      call hetd_buffer_create(job, HETD_F32, [3, 4], a, stride=5)
      call hetd_view_open(view, a, HETD_OVERWRITE, matrix)
      matrix = reshape([real(real32) :: (i, i=1, 12)], [3, 4])
      call hetd_view_close(view)
      call hetd_view_open(view, hetd_block(a, 2, 2, 1, 3), HETD_READ, row)
      call expect(all(row == [5, 8, 11]), "f32")
      call hetd_view_close(view)
      call hetd_free(a)
    end block
    block
      real(real64), pointer :: matrix(:, :), row(:)
      call hetd_buffer_create(job, HETD_F64, [3, 4], a, stride=5)
      call hetd_view_open(view, a, HETD_OVERWRITE, matrix)
      matrix = reshape([real(real64) :: (i, i=1, 12)], [3, 4])
      call hetd_view_close(view)
      call hetd_view_open(view, hetd_block(a, 2, 2, 1, 3), HETD_READ, row)
      call expect(all(row == [5, 8, 11]), "f64")
      call hetd_view_close(view)
      call hetd_free(a)
    end block
    block
      integer(int32), pointer :: matrix(:, :), row(:)
      call hetd_buffer_create(job, HETD_I32, [3, 4], a, stride=5)
      call hetd_view_open(view, a, HETD_OVERWRITE, matrix)
      matrix = reshape([integer(int32) :: (i, i=1, 12)], [3, 4])
      call hetd_view_close(view)
      call hetd_view_open(view, hetd_block(a, 2, 2, 1, 3), HETD_READ, row)
      call expect(all(row == [5, 8, 11]), "i32")
      call hetd_view_close(view)
      call hetd_free(a)
    end block
    block
      integer(int64), pointer :: matrix(:, :), row(:)
      call hetd_buffer_create(job, HETD_I64, [3, 4], a, stride=5)
      call hetd_view_open(view, a, HETD_OVERWRITE, matrix)
      matrix = reshape([integer(int64) :: (i, i=1, 12)], [3, 4])
      call hetd_view_close(view)
      call hetd_view_open(view, hetd_block(a, 2, 2, 1, 3), HETD_READ, row)
      call expect(all(row == [5, 8, 11]), "i64")
      call hetd_view_close(view)
      call hetd_free(a)
    end block
    block
      complex(real32), pointer :: matrix(:, :), row(:)
      call hetd_buffer_create(job, HETD_CF32, [3, 4], a, stride=5)
      call hetd_view_open(view, a, HETD_OVERWRITE, matrix)
      matrix = reshape([complex(real32) :: (i, i=1, 12)], [3, 4])
      call hetd_view_close(view)
      call hetd_view_open(view, hetd_block(a, 2, 2, 1, 3), HETD_READ, row)
      call expect(all(row == [5, 8, 11]), "cf32")
      call hetd_view_close(view)
      call hetd_free(a)
    end block
    block
      complex(real64), pointer :: matrix(:, :), row(:)
      call hetd_buffer_create(job, HETD_CF64, [3, 4], a, stride=5)
      call hetd_view_open(view, a, HETD_OVERWRITE, matrix)
      matrix = reshape([complex(real64) :: (i, i=1, 12)], [3, 4])
      call hetd_view_close(view)
      call hetd_view_open(view, hetd_block(a, 2, 2, 1, 3), HETD_READ, row)
      call expect(all(row == [5, 8, 11]), "cf64")
      call hetd_view_close(view)
      call hetd_free(a)
    end block
    call hetd_buffer_create(job, HETD_CF64, [2_int64], a)
    call hetd_buffer_create(job, HETD_CF64, [2], b, name="b")
    call hetd_call(job, "fill", [hetd_arg(a), hetd_arg((1.0, 2.0))])
    call hetd_call(job, "axpy", [hetd_arg((0d0, 1d0)), hetd_arg(hetd_conjugated(a)), hetd_arg(b)])
    call hetd_view_open(view, b, HETD_READ, z)
    call expect(all(z == (0, 1)*conjg((1, 2))), "complex numbers")
    call hetd_view_close(view)
  end subroutine

  subroutine strides()
    real(real64) :: mirror(6, 5), product(3, 3)
    real(real64), pointer :: matrix(:, :), vector(:)
    type(hetd_tile) :: inner
    mirror = reshape([(i*i, i=1, 30)], shape(mirror))
    call hetd_buffer_create(job, HETD_F64, shape(mirror), a, stride=9_int64)
    call hetd_view_open(view, a, HETD_OVERWRITE, matrix)
    matrix = mirror
    call hetd_view_close(view)

    inner = hetd_block(a, 2, 3_int64, 4, 3)
    call expect(all(hetd_shape(hetd_transposed(inner)) == [3, 4]), "a tile's shape")
    call hetd_view_open(view, inner, HETD_WRITE, matrix)
    call expect(all(lbound(matrix) == 1) .and. all(ubound(matrix) == [4, 3]), "a block's bounds")
    matrix = -matrix
    call hetd_view_close(view)
    mirror(2:5, 3:5) = -mirror(2:5, 3:5)
    call expect(distance(a, [mirror]) == 0, "writing a block")

    ! Each kind of line, at each rank.
    call expect_line(hetd_block(inner, 2, 1, 1, 3), mirror(3:3, 3:5))
    call expect_line(hetd_block(inner, 1, 2, 4, 1), mirror(2:5, 4:4))
    call expect_line(hetd_block(inner, 4, 3, 1, 1), mirror(5:5, 5:5))
    call expect_line(hetd_block(hetd_transposed(a), 1, 6, 5, 1), transpose(mirror(6:6, :)))
    call expect_line(hetd_block(hetd_transposed(a), 5, 1, 1, 6), transpose(mirror(:, 5:5)))
    call hetd_view_open(view, hetd_block(a, 6, 1, 1, 5), HETD_OVERWRITE, vector)
    vector = [1, 2, 3, 4, 5]
    call hetd_view_close(view)
    mirror(6, :) = [1, 2, 3, 4, 5]
    call expect(distance(a, [mirror]) == 0, "writing a row")

    ! The executor finds the same elements.
    call hetd_buffer_create(job, HETD_F64, [3, 3], b)
    call hetd_call(job, "gemm", [hetd_arg(1.0), hetd_arg(hetd_transposed(inner)), hetd_arg(inner), &
                                 hetd_arg(0), hetd_arg(b)], on="cpu", timeout=600d0)
    product = matmul(transpose(mirror(2:5, 3:5)), mirror(2:5, 3:5))
    call expect(distance(b, [product]) == 0, "a product of blocks")
  end subroutine

  subroutine expect_line(tile, values)
    type(hetd_tile), intent(in) :: tile
    real(real64), intent(in) :: values(:, :)
    real(real64), pointer :: matrix(:, :), vector(:)
    call hetd_view_open(view, tile, HETD_READ, matrix)
    call expect(all(matrix == values), "a line at rank 2")
    call hetd_view_close(view)
    call hetd_view_open(view, tile, HETD_READ, vector)
    call expect(all(vector == pack(values, .true.)), "a line at rank 1")
    call hetd_view_close(view)
  end subroutine

  subroutine errors()
    type(hetd_job) :: other
    real(real64), pointer :: matrix(:, :), vector(:)
    integer(int32), pointer :: integers(:, :)
    character(9) :: short
    call expect(len(hetd_job_id(job)) > 0, "a job's id")
    call hetd_job_open(other, trim(address)//".nobody", stat=stat, errmsg=errmsg)
    call expect_failure(HETD_UNAVAILABLE, ".nobody")
    call hetd_buffer_create(other, HETD_F64, [1], a, stat=stat, errmsg=short)
    call expect(stat == HETD_INVALID_ARGUMENT .and. short == "hetd_buff", "a short errmsg")
    call hetd_job_close(other)
    call hetd_buffer_create(job, HETD_F64, [1, 2, 3], a, stat=stat, errmsg=errmsg)
    call expect_failure(HETD_INVALID_ARGUMENT, "one or two extents")
    call hetd_view_open(view, a, HETD_READ, matrix, stat, errmsg)
    call expect_failure(HETD_INVALID_ARGUMENT, "is null")

    errmsg = "untouched"
    call hetd_buffer_create(job, HETD_F64, [2, 2], a, stat=stat, errmsg=errmsg)
    call expect(stat == HETD_OK .and. errmsg == "untouched", "a success")
    call hetd_view_open(view, a, HETD_READ, integers, stat, errmsg)
    call expect_failure(HETD_INVALID_ARGUMENT, "f64 cannot be viewed as i32")
    call expect(.not. associated(integers), "the pointer after a failure")
    call hetd_view_open(view, a, HETD_READ, vector, stat, errmsg)
    call expect_failure(HETD_INVALID_ARGUMENT, "rank 1")
    call hetd_view_open(view, hetd_transposed(a), HETD_READ, matrix, stat, errmsg)
    call expect_failure(HETD_INVALID_ARGUMENT, "by rows")
    call hetd_view_open(view, hetd_block(a, 0, 1, 1, 1), HETD_READ, matrix, stat)
    call expect(stat /= HETD_OK, "a block from row 0")
    call hetd_buffer_create(job, HETD_F64, [2], b, scratch=.true.)
    call hetd_view_open(view, b, HETD_READ, vector, stat)
    call expect(stat /= HETD_OK, "a view of scratch")

    call hetd_view_open(view, a, HETD_READ, matrix)
    call hetd_view_open(view, a, HETD_READ, matrix, stat, errmsg)
    call expect_failure(HETD_FAILED_PRECONDITION, "open already")
    call hetd_call(job, "fill", [hetd_arg(a), hetd_arg(1)], stat=stat, errmsg=errmsg)
    call expect_failure(HETD_FAILED_PRECONDITION, "view")
    call hetd_view_close(view)
    call hetd_view_close(view)
    call hetd_call(job, "fill", [hetd_arg(a), hetd_arg(1)], on="abacus", stat=stat, errmsg=errmsg)
    call expect(stat /= HETD_OK .and. index(errmsg, "abacus") > 0, "an unknown device")
    call hetd_call(job, "fill", [hetd_omitted(), hetd_arg(1)], stat=stat)
    call expect(stat /= HETD_OK, "omitting a tile that is needed")
    call hetd_free(a)
    call hetd_call(job, "fill", [hetd_arg(a), hetd_arg(1)], stat=stat, errmsg=errmsg)
    call expect_failure(HETD_INVALID_ARGUMENT, "argument 1 of 2 is an array whose buffer is null")
  end subroutine

  subroutine kernels()
    type(hetd_kernel) :: axpy, dot, digits
    real(real64) :: values(100), total
    integer(int64), parameter :: base = 2_int64**55 + 1
    integer(int64) :: most
    integer :: extents(5)
    values = [(i/4d0, i=1, 100)]
    call store(values, 1, x)
    call store(values**2, 1, b)
    call hetd_kernel_compile(job, "KERNEL void f(INDEX i, bogus x) {}", dot, stat=stat, &
                             errmsg=errmsg)
    call expect_failure(HETD_INVALID_ARGUMENT, "bogus")
    call hetd_kernel_compile(job, source, axpy, "axpy")
    call hetd_kernel_compile(job, source, dot, "dot    ")
    call hetd_kernel_compile(job, source, digits, "digits")

    call hetd_parallel_for(job, axpy, [100], [hetd_arg(0.5), hetd_by_tile(x), hetd_arg(b)])
    call expect(distance(b, values**2 + values/2) == 0, "axpy")
    call hetd_parallel_reduce(job, dot, [100_int64], [hetd_arg(x), hetd_arg(b)], total, on="cpu")
    call expect(total == dot_product(values, values**2 + values/2), "dot")
    extents = [2, 0, 3, 0, 4]
    call hetd_parallel_reduce(job, digits, extents(::2), [hetd_arg(base)], most, HETD_MAX)
    call expect(most == base + 321, "an exact integer")
    call hetd_parallel_for(job, axpy, [101], [hetd_arg(1), hetd_arg(x), hetd_arg(b)], stat=stat)
    call expect(stat /= HETD_OK, "an index outside its array")
    call hetd_free(axpy)
    call hetd_free(dot)
    call hetd_free(digits)
  end subroutine

  subroutine graphs()
    type(hetd_kernel) :: axpy, dot, digits
    type(hetd_graph) :: body, graph
    type(hetd_run) :: run
    type(hetd_run_report) :: report
    real(real64) :: total
    integer(int64) :: most
    call hetd_kernel_compile(job, source, axpy, "axpy")
    call hetd_kernel_compile(job, source, dot, "dot")
    call hetd_kernel_compile(job, source, digits, "digits")
    call store([1d0, 1d0, 1d0], 1, x)
    call store([0d0, 0d0, 0d0], 1, b)
    call store([0d0], 1, a)

    ! Each pass adds 1.5 to the sum, until 10.5. Then it is halved until it is below 1.
    call hetd_graph_create(body)
    call hetd_graph_create(graph)
    call hetd_graph_for(body, axpy, ["n"], [hetd_parameter("step"), hetd_arg(x), hetd_arg(b)], &
                        on="cpu", priority=1)
    call hetd_graph_reduce(body, dot, [3], [hetd_arg(x), hetd_arg(b)], a)
    call hetd_graph_repeat(graph, body, 100, until=a, above="limit")
    call hetd_free(body)
    call hetd_graph_create(body)
    call hetd_graph_call(body, "scale", [hetd_arg(0.5d0), hetd_arg(a)])
    call hetd_graph_repeat(graph, body, 100_int64, until=a, below=1)
    call hetd_graph_result(graph, "sum", a)
    call hetd_graph_reduce(graph, digits, [2, 3, 4], [hetd_arg(7)], "most", HETD_MAX)
    call hetd_graph_repeat(graph, body, 1, until=a, stat=stat, errmsg=errmsg)
    call expect_failure(HETD_INVALID_ARGUMENT, "one of `below` and `above`")

    call hetd_submit(job, graph, run, [hetd_binding("n", 3), hetd_binding("step", 0.5), &
                                       hetd_binding("limit", 10d0)])
    call hetd_run_result(run, "sum", total)
    call hetd_run_result(run, "most", most)
    call expect(total == 10.5d0/16 .and. most == 328, "the results")
    call hetd_run_progress(run, report)
    call expect(report%done .and. report%tasks >= 19 .and. report%tasks_skipped == 0 .and. &
                report%seconds > 0 .and. report%warnings == "", "the report")
    call hetd_run_result(run, "mean", total, stat, errmsg)
    call expect_failure(HETD_NOT_FOUND, "mean")
    call hetd_free(run)
    call hetd_free(graph)

    call hetd_graph_create(graph)
    call hetd_graph_repeat(graph, body, huge(0_int64))
    call hetd_submit(job, graph, run, [hetd_binding ::])
    call hetd_run_wait(run, timeout=0.01d0, stat=stat)
    call expect(stat == HETD_DEADLINE_EXCEEDED, "waiting for an endless run")
    call hetd_run_cancel(run)
    call hetd_run_wait(run, stat=stat)
    call expect(stat == HETD_CANCELLED, "cancelling")
    call hetd_free(run)
    call hetd_free(graph)
    call hetd_free(body)
    call hetd_free(axpy)
    call hetd_free(dot)
    call hetd_free(digits)
  end subroutine

  subroutine dense()
    real(real64), parameter :: matrix(3, 3) = reshape([0, 2, 1, 4, 1, -1, 1, 3, 5], [3, 3])
    real(real64), parameter :: solution(3, 2) = reshape([1, 2, 3, -4, 5, -6], [3, 2])
    type(hetd_solve_report) :: report
    type(hetd_factorization) :: factors
    call store([matrix], 3, a)
    call store([matmul(matrix, solution)], 2, b)
    call hetd_solve(job, a, b, HETD_CHOLESKY, stat=stat, errmsg=errmsg)
    call expect_failure(HETD_INVALID_ARGUMENT, "not symmetric")
    call hetd_solve(job, a, b, report=report, tile=2, on="cpu", timeout=600d0)
    call expect(distance(b, [solution]) < 1d-14, "LU")
    call expect(report%rcond > 0.01 .and. report%residual < 16 .and. .not. report%unstable .and. &
                .not. report%singular_to_working_precision .and. report%warnings == "", "a report")

    call store([matrix], 3, a)
    call store([matmul(matrix, solution)], 2, b)
    call hetd_factorization_create(job, a, factors, HETD_QR)
    call hetd_free(a)
    call hetd_factorization_solve(factors, hetd_block(b, 1, 1, 3, 1))
    call hetd_factorization_keep(factors, "from-fortran", lifetime=600d0)
    call hetd_free(factors)
    call hetd_factorization_open(job, "from-fortran", factors)
    call hetd_factorization_solve(factors, hetd_block(b, 1, 2, 3, 1))
    call expect(distance(b, [solution]) < 1d-13, "kept factors")
    call hetd_free(factors)

    do i = 1, 2
      call store([1d0, 1d0, 1d0, 1 + epsilon(1d0)], 2, a)
      call store([1d0, 1d0], 1, b)
      if (i == 1) call hetd_solve(job, a, b, report=report)
      if (i == 2) call hetd_solve(job, a, b)
    end do
    call expect(report%singular_to_working_precision .and. index(report%warnings, "singular") > 0, &
                "a warning")
  end subroutine

  subroutine sparse()
    integer, parameter :: starts(4) = [1, 3, 6, 8], columns(7) = [1, 2, 3, 1, 2, 2, 3]
    real(real64), parameter :: values(7) = [4, 1, -1, 2, 5, 3, 6]
    real(real64), parameter :: full(3, 3) = reshape([4, 2, 0, 1, 5, 3, 0, -1, 6], [3, 3])
    real(real64), parameter :: solution(3) = [1, -2, 3]
    real(real64) :: gapped(2, 7)
    real(real32), pointer :: single(:)
    type(hetd_sparse) :: matrix
    type(hetd_solver) :: solver
    type(hetd_solver_report) :: report
    gapped(1, :) = values
    gapped(2, :) = -1
    call store(matmul(full, solution), 1, b)
    do i = 1, 3
      if (i == 1) call hetd_sparse_create(job, starts, columns, gapped(1, :), matrix)
      if (i == 2) call hetd_sparse_create(job, starts - 1_int64, columns - 1, values, matrix, &
                                          base=0)
      if (i == 3) call hetd_sparse_create(job, starts + 0_int64, columns + 0_int64, values, matrix)
      call store([0d0, 0d0, 0d0], 1, x)
      call hetd_solver_create(matrix, solver, HETD_BICGSTAB, HETD_NO_PRECONDITIONER, 1d-12)
      call hetd_free(matrix)
      call hetd_solver_solve(solver, b, x, report)
      call expect(distance(x, solution) < 1d-11, "BiCGStab")
      call expect(report%iterations > 0 .and. report%relative_residual <= 1d-12, "its report")
      call hetd_free(solver)
    end do

    call hetd_sparse_create(job, starts, columns, values, matrix)
    call hetd_solver_create(matrix, solver, near_null_space=reshape([1d0, 1d0], [2, 1]), stat=stat)
    call expect(stat == HETD_INVALID_ARGUMENT, "a near null space that is too short")
    call store([0d0, 0d0, 0d0], 1, x)
    call hetd_solver_create(matrix, solver, HETD_GMRES, HETD_AMG, block_size=3, &
                            near_null_space=reshape([1d0, 2d0, 3d0], [3, 1]))
    call hetd_solver_solve(solver, b, x, report)
    call expect(distance(x, solution) < 1d-7 .and. report%preconditioner == HETD_AMG, "multigrid")
    call hetd_free(solver)
    do i = 0, 1
      call store([0d0, 0d0, 0d0], 1, x)
      call hetd_solver_create(matrix, solver, HETD_BICGSTAB, tolerance=i*1d-12, max_iterations=1)
      call hetd_solver_solve(solver, b, x, report, stat=stat)
      call expect(stat == i*HETD_FAILED_PRECONDITION .and. report%iterations == 1, "one iteration")
      call hetd_free(solver)
    end do
    call hetd_free(matrix)

    ! The first two rows, in single precision.
    call hetd_free(x)
    call hetd_buffer_create(job, HETD_F32, [3], a)
    call hetd_buffer_create(job, HETD_F32, [2], x)
    call hetd_call(job, "fill", [hetd_arg(a), hetd_arg(1)])
    associate (s => starts(:3), c => columns(:5), v => real(values(:5), real32))
      do i = 1, 3
        if (i == 1) call hetd_sparse_create(job, s, c, v, matrix, cols=3)
        if (i == 2) call hetd_sparse_create(job, s + 0_int64, c, v, matrix, cols=3)
        if (i == 3) call hetd_sparse_create(job, s + 0_int64, c + 0_int64, v, matrix, cols=3)
        call hetd_call(job, "spmv", [hetd_arg(matrix), hetd_arg(a), hetd_arg(x)])
        call hetd_view_open(view, x, HETD_READ, single)
        call expect(all(single == sum(full(:2, :), dim=2)), "a product")
        call hetd_view_close(view)
        call hetd_free(matrix)
      end do
    end associate

    call hetd_sparse_create(job, starts, columns(:6), values, matrix, stat=stat, errmsg=errmsg)
    call expect_failure(HETD_INVALID_ARGUMENT, "as many columns as values")
    call hetd_sparse_create(job, starts, columns - 1, values, matrix, stat=stat, errmsg=errmsg)
    call expect_failure(HETD_INVALID_ARGUMENT, "count from 0")
  end subroutine

end program
