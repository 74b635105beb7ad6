include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

hetd_library(hetd_sparse
  PUBLIC hetd_placement
  PRIVATE hetd_cpu hwy::hwy)
hetd_embed(hetd_sparse device.cl steering.cl steering_entry.cl updates.cl)
hetd_compile_alone(on_host.cc)
