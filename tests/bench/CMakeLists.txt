add_executable(hetd-bench
  cached.cc cg.cc cores.cc crowd.cc cuda_peer.cc dense.cc dense_problem.cc devices.cc fem.cc gpu.cc
  het.cc idle.cc latency.cc lattice_race.cc lbm.cc loops.cc lu.cc main.cc matrices.cc measure.cc
  memory.cc model.cc open_mp.cc peer.cc remote.cc scaling.cc scheduling.cc sharing.cc simulated.cc
  starpu.cc tasks.cc workloads.cc)
target_compile_options(hetd-bench PRIVATE -O2) # The client's side is timed too.
target_link_libraries(hetd-bench PRIVATE
  hetd_cpu hetd_limits hetd_dense_cpu hetd_gpu hetd_probe hetd_remote_services hetd_sdk hetd_service
  hetd_test_daemon hetd_test_reference CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::hwloc)
target_include_directories(hetd-bench PRIVATE ${PROJECT_SOURCE_DIR}/client/examples)
add_library(hetd_any_maker MODULE any_maker.cc)
set_target_properties(hetd_any_maker PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bench)
set_source_files_properties(peer.cc PROPERTIES COMPILE_DEFINITIONS
  "HETD_DROP_IN=\"$<TARGET_FILE:hetd-blas>\"")
add_dependencies(hetd-bench het hetd hetd-admin hetd-blas hetd-simulate hetd_any_maker)
