add_library(hetd_backend INTERFACE)
target_link_libraries(hetd_backend INTERFACE hetd_disk_cache hetd_scheduler)
hetd_expose_folder(hetd_backend INTERFACE)

add_subdirectory(cpu)
add_subdirectory(opencl)
