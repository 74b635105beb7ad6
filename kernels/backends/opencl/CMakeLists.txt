include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

# Headers only: both libraries are opened at run time.
find_path(OPENCL_INCLUDE_DIR CL/cl.h REQUIRED)
find_path(CLBLAST_INCLUDE_DIR clblast_c.h REQUIRED)

hetd_library(hetd_opencl
  SOURCES api.cc backend.cc clblast.cc device.cc program.cc queue.cc turnstile.cc
  PUBLIC hetd_backend)
target_include_directories(hetd_opencl SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR} ${CLBLAST_INCLUDE_DIR})
target_compile_definitions(hetd_opencl PRIVATE CL_TARGET_OPENCL_VERSION=120)
hetd_embed(hetd_opencl prelude.cl)
