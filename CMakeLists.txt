cmake_minimum_required(VERSION 3.25)
project(hetd VERSION 0.1.0 LANGUAGES C CXX)

option(HETD_TESTS "Build the tests and benchmarks" ON)
option(HETD_WERROR "Treat compiler warnings as errors" OFF)
option(HETD_FUZZ "Link the fuzz targets with libFuzzer (needs Clang)" OFF)
set(HETD_SANITIZE "" CACHE STRING "Sanitizers to build with, such as thread or address,undefined")

include(GNUInstallDirs)
include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

add_subdirectory(base)
add_subdirectory(proto)
add_subdirectory(scheduler)
add_subdirectory(kernels)
add_subdirectory(server)
add_subdirectory(client)

if(HETD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
