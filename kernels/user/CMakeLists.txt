# All that a user's library needs of hetd.
add_library(hetd_task_function INTERFACE)
add_library(hetd::task_function ALIAS hetd_task_function)
target_include_directories(hetd_task_function INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(hetd_task_function PROPERTIES EXPORT_NAME task_function)
install(TARGETS hetd_task_function EXPORT hetdTargets)
install(DIRECTORY include/hetd TYPE INCLUDE)

hetd_library(hetd_user_kernels
  PUBLIC hetd_jit hetd_task_function absl::node_hash_map
  PRIVATE hetd_backend_registry hetd_cpu)
