hetd_library(hetd_backend SOURCES driver_files.cc host_ranges.cc pool.cc
  PUBLIC hetd_disk_cache hetd_placement)

hetd_library(hetd_memory_mode SOURCES memory_mode.cc PUBLIC hetd_backend absl::time)

add_subdirectory(cpu)
add_subdirectory(gpu)
add_subdirectory(level_zero)
add_subdirectory(opencl)
add_subdirectory(registry)
