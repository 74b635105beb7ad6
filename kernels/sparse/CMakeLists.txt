include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

add_subdirectory(storage)
add_subdirectory(multigrid)

hetd_library(hetd_sparse PUBLIC hetd_multigrid hetd_prepared PRIVATE hetd_cpu hwy::hwy)
hetd_implement(hetd_sparse sparse)
hetd_compile_alone(on_host.cc)
hetd_embed(hetd_sparse device.cl pointwise.cl steering.cl steering_entry.cl)
