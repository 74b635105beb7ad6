hetd_test(e2e_test
  SOURCES
    command_line_test.cc
    doctor_test.cc
    fixture.cc
    level_zero_test.cc
    memory_mode_test.cc
    outside_test.cc
    public_matrices_test.cc
    run_test.cc
    solve_test.cc
    targets.cc
  LIBRARIES hetd_formats hetd_level_zero_double_setup hetd_test_daemon nlohmann_json::nlohmann_json
  NEEDS het hetd hetd-executor example_axpy example_solve example_tiled_lu)
add_dependencies(e2e_test hetd_faulty_blas hetd_faulty_icd)

# A program that links a sanitized SDK needs the same sanitizers.
set_property(SOURCE outside_test.cc PROPERTY COMPILE_DEFINITIONS
  HETD_CMAKE="${CMAKE_COMMAND}"
  HETD_CMAKE_GENERATOR="${CMAKE_GENERATOR}"
  HETD_COMPILER="${CMAKE_CXX_COMPILER}"
  HETD_SANITIZER_FLAGS="$<$<BOOL:${HETD_SANITIZE}>:-fsanitize=${HETD_SANITIZE}>")
