# Builds as part of hetd, or on its own against an installed copy:
#   cmake -S client/examples/fortran -B out -DCMAKE_PREFIX_PATH=PREFIX && cmake --build out
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.25)
  project(hetd_fortran_example LANGUAGES Fortran)
  find_package(hetd REQUIRED)
endif()

add_executable(example_fortran bar.f90)
target_link_libraries(example_fortran PRIVATE hetd::fortran)
set_target_properties(example_fortran PROPERTIES
  OUTPUT_NAME bar RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
