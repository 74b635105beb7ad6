hetd_test(c_test
  SOURCES fortran_test.cc installed_test.cc interface_test.cc solvers_test.cc
  LIBRARIES hetd::c hetd_test_daemon
  TOGETHER C*Test.*:FortranTest.*
  NEEDS het hetd hetd-admin hetd-blas hetd-executor hetd-simulate hetd_libraries)

if(HETD_HAS_FORTRAN)
  add_executable(fortran_cases fortran_cases.f90)
  hetd_fortran_options(fortran_cases)
  target_link_libraries(fortran_cases PRIVATE hetd::fortran)
  set_target_properties(fortran_cases PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  # As users debug their programs. The traps hold in the SDK's code too.
  target_compile_options(fortran_cases PRIVATE $<$<Fortran_COMPILER_ID:GNU>:-O0 -Wno-compare-reals
    -fcheck=bounds,pointer -ffpe-trap=invalid,zero,overflow -fno-backtrace>)
  add_dependencies(c_test fortran_cases)
  set(fortran_compiler ${CMAKE_Fortran_COMPILER})
endif()

# A program that links a sanitized SDK needs the same sanitizers.
if(HETD_SANITIZE)
  set(sanitizer_flags -fsanitize=${HETD_SANITIZE})
endif()
target_compile_definitions(c_test PRIVATE
  HETD_CMAKE="${CMAKE_COMMAND}"
  HETD_CMAKE_GENERATOR="${CMAKE_GENERATOR}"
  HETD_C_COMPILER="${CMAKE_C_COMPILER}"
  HETD_FORTRAN_COMPILER="${fortran_compiler}"
  HETD_LIBDIR="${CMAKE_INSTALL_LIBDIR}"
  HETD_SANITIZER_FLAGS="${sanitizer_flags}")
