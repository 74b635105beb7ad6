hetd_library(hetd_dense_cpu
  PUBLIC hetd_cpu hetd_dense_primitives
  PRIVATE hwy::hwy)
target_compile_options(hetd_dense_cpu PRIVATE $<$<CONFIG:Release>:-O3>)
hetd_compile_alone(band_loops.cc bf16_kernels.cc columns.cc microkernels.cc pass_loops.cc
  secular_loops.cc strassen_kernels.cc)
