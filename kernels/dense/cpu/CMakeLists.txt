hetd_library(hetd_dense_cpu
  SOURCES arena.cc columns.cc contest.cc gang_product.cc leaves.cc microkernels.cc primitives.cc
    product.cc substitution.cc vectors.cc
  PUBLIC hetd_cpu
  PRIVATE hwy::hwy)
target_compile_options(hetd_dense_cpu PRIVATE $<$<CONFIG:Release>:-O3>)
