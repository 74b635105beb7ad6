if(NOT HETD_LEVEL_ZERO)
  hetd_library(hetd_level_zero SOURCES left_out.cc PUBLIC hetd_backend)
  return()
endif()

include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

# Headers only: the loader and the compiler are opened at run time.
find_path(LEVEL_ZERO_INCLUDE_DIR level_zero/ze_api.h REQUIRED)

hetd_library(hetd_level_zero
  SOURCES
    api.cc backend.cc compiler.cc device.cc driver.cc event.cc program.cc queue.cc
  PUBLIC hetd_backend)
target_include_directories(hetd_level_zero SYSTEM PUBLIC ${LEVEL_ZERO_INCLUDE_DIR})
hetd_embed(hetd_level_zero ../opencl/prelude.cl)
