include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

hetd_library(hetd_sparse
  SOURCES algorithms.cc blocks.cc krylov.cc on_device.cc on_host.cc solver.cc steering.cc
  PUBLIC hetd_scheduler
  PRIVATE hetd_cpu hwy::hwy)
hetd_embed(hetd_sparse device.cl steering.cl steering_entry.cl updates.cl)
