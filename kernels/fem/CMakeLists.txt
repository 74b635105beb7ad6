include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

hetd_library(hetd_fem
  SOURCES algorithms.cc contest.cc on_device.cc on_host.cc variants.cc
  PUBLIC hetd_scheduler
  PRIVATE hetd_cpu hwy::hwy)
hetd_embed(hetd_fem device.cl integrate.cl prism.cl shapes.cl)
