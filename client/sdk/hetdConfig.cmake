# find_package(hetd) defines the target hetd::hetd.
include(CMakeFindDependencyMacro)
find_dependency(absl CONFIG)
include(${CMAKE_CURRENT_LIST_DIR}/hetdTargets.cmake)
