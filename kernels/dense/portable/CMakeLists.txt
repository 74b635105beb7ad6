include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

hetd_library(hetd_dense_portable SOURCES primitives.cc program.cc PUBLIC hetd_backend)
hetd_embed(hetd_dense_portable
  cholesky.cl common.cl element.cl lu.cl product.cl qr.cl solve.cl vector.cl)
