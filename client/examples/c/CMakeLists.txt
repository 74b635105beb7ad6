# Builds as part of hetd, or on its own against an installed copy:
#   cmake -S client/examples/c -B out -DCMAKE_PREFIX_PATH=PREFIX && cmake --build out
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.25)
  project(hetd_c_example LANGUAGES C)
  find_package(hetd REQUIRED)
endif()

add_executable(example_c bar.c)
target_link_libraries(example_c PRIVATE hetd::c)
set_target_properties(example_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF
  OUTPUT_NAME bar RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
