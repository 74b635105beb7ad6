# The header alone, which links no back end.
add_library(hetd_backend_registry INTERFACE)
hetd_expose_folder(hetd_backend_registry INTERFACE)

hetd_library(hetd_backends PUBLIC hetd_cpu hetd_gpu hetd_level_zero hetd_opencl)
