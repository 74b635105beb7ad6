include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

hetd_library(hetd_gpu
  PUBLIC hetd_backend)
hetd_embed(hetd_gpu prelude.cl)
