include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

hetd_library(hetd_gpu
  SOURCES
    blas.cc blas_calls.cc
    compiler.cc context.cc cuda.cc device.cc hip.cc libraries.cc nvml.cc pins.cc
    platform.cc program.cc queue.cc stream.cc toolkit_folders.cc
  PUBLIC hetd_backend)
hetd_embed(hetd_gpu prelude.cl)
