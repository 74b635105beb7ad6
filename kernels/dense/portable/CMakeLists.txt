include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

hetd_library(hetd_dense_portable
  PUBLIC hetd_backend hetd_dense_primitives)
hetd_embed(hetd_dense_portable
  cholesky.cl common.cl element.cl library.cl lu.cl product.cl qr.cl redo.cl solve.cl vector.cl)
