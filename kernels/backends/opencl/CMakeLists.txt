include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

# Headers only: both libraries are opened at run time.
find_path(OPENCL_INCLUDE_DIR CL/cl.h REQUIRED)
find_path(CLBLAST_INCLUDE_DIR clblast_c.h REQUIRED)
add_library(hetd_opencl_headers INTERFACE)
target_include_directories(hetd_opencl_headers SYSTEM INTERFACE
  ${OPENCL_INCLUDE_DIR} ${CLBLAST_INCLUDE_DIR})
target_compile_definitions(hetd_opencl_headers INTERFACE
  CL_TARGET_OPENCL_VERSION=200 CL_USE_DEPRECATED_OPENCL_1_2_APIS)

hetd_library(hetd_opencl
  PUBLIC hetd_backend
  PRIVATE hetd_opencl_headers)
hetd_embed(hetd_opencl prelude.cl)
