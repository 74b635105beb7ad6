hetd_library(hetd_user_kernels
  SOURCES library.cc loop_binding.cc loop_kernel.cc loop_on_device.cc loop_on_host.cc loop_pieces.cc
          source_module.cc
  PUBLIC hetd_jit absl::node_hash_map
  PRIVATE hetd_cpu)
target_include_directories(hetd_user_kernels PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
install(DIRECTORY include/hetd TYPE INCLUDE)
