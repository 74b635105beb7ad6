add_subdirectory(jit)
add_subdirectory(backends)
add_subdirectory(prepared)
add_subdirectory(control)
add_subdirectory(declared)
add_subdirectory(dense)
add_subdirectory(fem)
add_subdirectory(lbm)
add_subdirectory(sparse)
add_subdirectory(user)

hetd_library(hetd_probe SOURCES core_probe.cc probe.cc PUBLIC hetd_cpu hetd_dense)

hetd_library(hetd_kernels SOURCES catalog.cc
  PUBLIC hetd_backends hetd_dense hetd_fem hetd_lbm hetd_sparse
  PRIVATE hetd_control)
target_include_directories(hetd_kernels SYSTEM PRIVATE ${HETD_OPERATIONS_DIR}/catalog)
