hetd_library(hetd_sparse_storage PUBLIC hetd_prepared)
target_compile_options(hetd_sparse_storage PRIVATE $<$<CONFIG:Release>:-O3>)
