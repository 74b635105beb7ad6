hetd_library(hetd_dense_automatic PUBLIC hetd_dense PRIVATE hetd_dense_cpu)
target_compile_options(hetd_dense_automatic PRIVATE $<$<CONFIG:Release>:-O3>)
