hetd_library(hetd_dense_errors SOURCES pivot_errors.cc PUBLIC hetd_scheduler)

add_subdirectory(cpu)
add_subdirectory(portable)

hetd_library(hetd_dense
  SOURCES algorithms.cc blas.cc lu.cc rcond.cc shapes.cc tile_kernels.cc tiling.cc
  PUBLIC hetd_scheduler
  PRIVATE hetd_dense_cpu hetd_dense_portable)
