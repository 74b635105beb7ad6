# find_package(hetd) defines the target hetd::hetd, and for those of the libraries that were built,
# hetd::formats, hetd::flow, hetd::fem, hetd::linear, hetd::graphs and hetd::diagnostics.
include(CMakeFindDependencyMacro)
find_dependency(absl CONFIG)
include(${CMAKE_CURRENT_LIST_DIR}/hetdTargets.cmake)
