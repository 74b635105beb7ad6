# What the benchmarks share with StarPU's programs.
hetd_library(hetd_bench_support SOURCES measure.cc short_turns.cc timekeeper.cc workloads.cc
  PUBLIC hetd_sdk hetd_test_daemon hetd_test_reference)

add_executable(hetd-bench
  cached.cc calls.cc calls_cg.cc calls_sweep.cc
  cg.cc cores.cc crowd.cc cuda_peer.cc dense.cc dense_problem.cc devices.cc fem.cc
  fem_file.cc gpu.cc het.cc idle.cc latency.cc lattice_race.cc lbm.cc loops.cc lu.cc
  main.cc matrices.cc memory.cc mkl_cg.cc model.cc numpy.cc open_mp.cc peer.cc remote.cc
  scaling.cc scheduling.cc sharing.cc simulated.cc starpu.cc stencil.cc tasks.cc
  time_plot.cc vessel_race.cc)
target_compile_options(hetd-bench PRIVATE -O2) # The client's side is timed too.
target_link_libraries(hetd-bench PRIVATE
  hetd_cpu hetd_limits hetd_dense_cpu hetd_flow hetd_gpu hetd_probe hetd_remote_services hetd_sdk hetd_service
  hetd_bench_support CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::hwloc)
target_include_directories(hetd-bench PRIVATE ${PROJECT_SOURCE_DIR}/client/examples)
add_library(hetd_any_maker MODULE any_maker.cc)
set_target_properties(hetd_any_maker PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bench)
set_source_files_properties(peer.cc PROPERTIES COMPILE_DEFINITIONS
  "HETD_DROP_IN=\"$<TARGET_FILE:hetd-blas>\"")
add_dependencies(hetd-bench het hetd hetd-admin hetd-blas hetd-simulate hetd_any_maker)

pkg_search_module(starpu QUIET IMPORTED_TARGET starpu-1.4 starpu-1.3)
if(starpu_FOUND)
  add_executable(hetd-bench-starpu peers/starpu_lu.cc)
  target_compile_options(hetd-bench-starpu PRIVATE -O2)
  target_link_libraries(hetd-bench-starpu PRIVATE hetd_bench_support PkgConfig::starpu)
  add_executable(hetd-bench-starpu-trips peers/starpu_trips.cc)
  target_compile_options(hetd-bench-starpu-trips PRIVATE -O2)
  target_link_libraries(hetd-bench-starpu-trips PRIVATE hetd_bench_support PkgConfig::starpu)
  add_dependencies(hetd-bench hetd-bench-starpu hetd-bench-starpu-trips)
endif()

# The benchmarks compile these themselves, for the machine. The target is there for clang-tidy.
add_library(hetd_bench_loops OBJECT EXCLUDE_FROM_ALL
  peers/fused_cg.cc peers/prisms.cc peers/textbook_cg.cc)
target_compile_options(hetd_bench_loops PRIVATE -fopenmp)

# multigrid.py compiles this one.
pkg_search_module(mpi QUIET IMPORTED_TARGET mpi-cxx)
if(mpi_FOUND AND EXISTS /usr/include/hypre)
  add_library(hetd_bench_hypre OBJECT EXCLUDE_FROM_ALL peers/boomeramg.cc)
  target_include_directories(hetd_bench_hypre SYSTEM PRIVATE /usr/include/hypre)
  target_link_libraries(hetd_bench_hypre PRIVATE PkgConfig::mpi)
endif()
