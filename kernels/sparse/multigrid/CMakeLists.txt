hetd_library(hetd_multigrid PUBLIC hetd_sparse_storage PRIVATE hetd_cpu hwy::hwy)
hetd_compile_alone(galerkin.cc packed_slices.cc product_on_host.cc scalar_coarsening.cc
                   scalar_level.cc)
hetd_embed(hetd_multigrid product.cl)
target_compile_options(hetd_multigrid PRIVATE $<$<CONFIG:Release>:-O3>)
