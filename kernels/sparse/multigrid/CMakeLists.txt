hetd_library(hetd_multigrid PUBLIC hetd_sparse_storage PRIVATE hetd_cpu hwy::hwy)
hetd_compile_alone(galerkin.cc product_on_host.cc)
hetd_embed(hetd_multigrid product.cl)
target_compile_options(hetd_multigrid PRIVATE $<$<CONFIG:Release>:-O3>)
