add_subdirectory(primitives)
add_subdirectory(cpu)
add_subdirectory(portable)

hetd_library(hetd_dense_variants
  SOURCES recursion.cc variants.cc
  PUBLIC hetd_dense_cpu hetd_dense_portable)

hetd_library(hetd_dense
  SOURCES algorithms.cc batches.cc blas.cc cholesky.cc core_sweep.cc counts.cc hermitian.cc level1.cc
    lu.cc mixed.cc panel_task.cc qr.cc rcond.cc residual.cc shapes.cc sweep.cc tile_kernels.cc
    tiling.cc
  PUBLIC hetd_dense_primitives hetd_placement
  PRIVATE hetd_dense_variants)
