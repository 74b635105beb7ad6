# Builds as part of hetd, or on its own against an installed copy:
#   cmake -S client/examples -B examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build examples
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.25)
  project(hetd_examples LANGUAGES CXX)
  find_package(hetd REQUIRED)
endif()

add_custom_target(hetd_examples)
foreach(example axpy from_files heat own_code plain_lattice poisson porous_flow solve tiled_lu)
  add_executable(example_${example} ${example}.cc)
  target_compile_features(example_${example} PRIVATE cxx_std_20)
  target_link_libraries(example_${example} PRIVATE hetd::hetd)
  set_target_properties(example_${example} PROPERTIES
    OUTPUT_NAME ${example} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(hetd_examples example_${example})
endforeach()
target_link_libraries(example_from_files PRIVATE hetd::flow hetd::linear)

# What own_code sends to the node.
add_library(own_tasks MODULE own_tasks.cc)
target_link_libraries(own_tasks PRIVATE hetd::task_function)
set_target_properties(own_tasks PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(example_own_code own_tasks)

# On their own, these two are projects without C++.
if(PROJECT_NAME STREQUAL hetd)
  add_subdirectory(c)
  if(HETD_HAS_FORTRAN)
    add_subdirectory(fortran)
    hetd_fortran_options(example_fortran)
  endif()
endif()
