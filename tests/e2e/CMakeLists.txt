hetd_library(hetd_e2e_fixture SOURCES fixture.cc targets.cc
  PUBLIC hetd_formats hetd_gpu_double_setup hetd_level_zero_double_setup hetd_sdk hetd_test_daemon
         hetd_test_reference nlohmann_json::nlohmann_json)

hetd_test(bench_test EXHAUSTIVE SOURCES bench_test.cc LIBRARIES hetd_e2e_fixture NEEDS hetd-bench)

hetd_test(e2e_test
  SOURCES
    command_line_test.cc
    doctor_test.cc
    fem_models_test.cc
    fem_test.cc
    gpu_start_test.cc
    gpu_test.cc
    kernel_test.cc
    lattice_test.cc
    level_zero_test.cc
    library_test.cc
    memory_mode_test.cc
    multigrid_test.cc
    outside_test.cc
    prepared_test.cc
    public_matrices_test.cc
    run_test.cc
    solve_test.cc
  LIBRARIES hetd_e2e_fixture hetd_fem_base
  TOGETHER CommandLineTest.* LibraryTest.* RunTest.* SolveTest.*
    On/*/cpu On/*/opencl On/*/cuda On/*/hip On/*/level_zero
    On/*/cuda_double On/*/hip_double On/*/level_zero_double
  NEEDS het hetd hetd-executor hetd-simulate hetd_examples hetd_faulty_blas hetd_faulty_icd
    hetd_user_library hetd_diagnostics_shared hetd_fem_models_shared hetd_graphs_shared)
add_subdirectory(outside)

add_library(hetd_user_library MODULE user_library.cc)
target_link_libraries(hetd_user_library PRIVATE hetd::task_function ${CMAKE_DL_LIBS})
set_target_properties(hetd_user_library PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# A program that links a sanitized SDK needs the same sanitizers.
if(HETD_SANITIZE)
  set(sanitizer_flags -fsanitize=${HETD_SANITIZE})
endif()
set_property(SOURCE outside_test.cc PROPERTY COMPILE_DEFINITIONS
  HETD_CMAKE="${CMAKE_COMMAND}"
  HETD_CMAKE_GENERATOR="${CMAKE_GENERATOR}"
  HETD_COMPILER="${CMAKE_CXX_COMPILER}"
  HETD_SANITIZER_FLAGS="${sanitizer_flags}")
