! A heated bar with cold ends: -u'' = 2, whose solution is x (1 - x). Central differences are exact
! for it. This solves them as a sparse system and as a dense one, and measures each error.
program bar
  use, intrinsic :: iso_fortran_env, only: real64
  use hetd
  implicit none

  integer, parameter :: n = 200
  real(real64), parameter :: h = 1.0_real64/(n + 1)
  character(*), parameter :: source = &
    "KERNEL double error(INDEX i, double h, IN(double) u) {"// &
    "  double x = (i + 1) * h;"// &
    "  return fabs(u[i] - x * (1 - x));"// &
    "}"

  integer :: starts(n + 1), columns(3*n - 2), i, j, k
  real(real64) :: values(3*n - 2), sparse_error, dense_error
  real(real64), pointer :: dense(:, :)
  type(hetd_job) :: job
  type(hetd_kernel) :: kernel
  type(hetd_buffer) :: a, b, u
  type(hetd_view) :: view
  type(hetd_sparse) :: matrix
  type(hetd_solver) :: solver
  type(hetd_solver_report) :: report

  k = 1
  do i = 1, n
    starts(i) = k
    do j = max(i - 1, 1), min(i + 1, n)
      columns(k) = j
      values(k) = merge(2, -1, i == j)
      k = k + 1
    end do
  end do
  starts(n + 1) = k

  call hetd_job_open(job)
  call hetd_kernel_compile(job, source, kernel)
  call hetd_buffer_create(job, HETD_F64, [n, n], a)
  call hetd_buffer_create(job, HETD_F64, [n], b)
  call hetd_buffer_create(job, HETD_F64, [n], u)
  call hetd_call(job, "fill", [hetd_arg(b), hetd_arg(2*h*h)])

  call hetd_sparse_create(job, starts, columns, values, matrix)
  call hetd_solver_create(matrix, solver, tolerance=1e-10_real64)
  call hetd_solver_solve(solver, b, u, report)
  call hetd_parallel_reduce(job, kernel, [n], [hetd_arg(h), hetd_arg(u)], sparse_error, HETD_MAX)
  print "(a, es8.1, a, i0, a)", "CG is within", sparse_error, " after ", report%iterations, &
    " iterations"

  call hetd_view_open(view, a, HETD_WRITE, dense)
  do i = 1, n
    dense(i, columns(starts(i):starts(i + 1) - 1)) = values(starts(i):starts(i + 1) - 1)
  end do
  call hetd_view_close(view)
  call hetd_solve(job, a, b)
  call hetd_parallel_reduce(job, kernel, [n], [hetd_arg(h), hetd_arg(b)], dense_error, HETD_MAX)
  print "(a, es8.1)", "LU is within", dense_error

  call hetd_free(solver)
  call hetd_free(matrix)
  call hetd_free(u)
  call hetd_free(b)
  call hetd_free(a)
  call hetd_free(kernel)
  call hetd_job_close(job)
  if (.not. (sparse_error < 1e-9_real64 .and. dense_error < 1e-12_real64)) error stop "it is wrong"
end program
