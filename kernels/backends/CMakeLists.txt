add_library(hetd_backend INTERFACE)
target_link_libraries(hetd_backend INTERFACE hetd_disk_cache hetd_scheduler)
hetd_expose_folder(hetd_backend INTERFACE)

hetd_library(hetd_memory_mode SOURCES memory_mode.cc PUBLIC hetd_backend absl::time)

add_subdirectory(cpu)
add_subdirectory(opencl)
