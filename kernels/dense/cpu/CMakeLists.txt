hetd_library(hetd_dense_cpu
  SOURCES columns.cc factor.cc variants.cc
  PUBLIC hetd_cpu hetd_dense_errors
  PRIVATE hwy::hwy)
target_compile_options(hetd_dense_cpu PRIVATE $<$<CONFIG:Release>:-O3>)
