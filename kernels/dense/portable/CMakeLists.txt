include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

hetd_library(hetd_dense_portable
  SOURCES lu.cc matrix.cc program.cc variants.cc vector.cc workspace.cc
  PUBLIC hetd_backend
  PRIVATE hetd_dense_errors)
hetd_embed(hetd_dense_portable common.cl lu.cl product.cl solve.cl vector.cl)
