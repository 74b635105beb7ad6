# A project of someone else's, which outside_test.cc builds against an installed copy of hetd.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.25)
  project(outside LANGUAGES CXX)
  find_package(hetd REQUIRED)
  add_subdirectory(../../../client/examples examples)
else()
  set(only_for_lint EXCLUDE_FROM_ALL)
endif()

add_executable(use_libraries ${only_for_lint} use_libraries.cc)
target_link_libraries(use_libraries PRIVATE hetd::diagnostics hetd::fem hetd::flow hetd::graphs)
