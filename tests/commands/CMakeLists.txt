# het against NumPy and SciPy, through a real daemon. Each test_*.py is a suite.

# command_test(name COMMAND ... [CONFIGURATIONS exhaustive])
function(command_test name)
  add_test(NAME commands.${name} ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set(variables HETD_PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
    PYTHONPATH=${PROJECT_BINARY_DIR}/python
    OPENBLAS_NUM_THREADS=1) # NumPy's spare threads would spin.
  # They are long, so their cost has them start early.
  set_tests_properties(commands.${name} PROPERTIES
    TIMEOUT 900 LABELS commands SKIP_RETURN_CODE 77 COST 60
    ENVIRONMENT "${variables}")
endfunction()

set(python /usr/bin/python3 -B)
file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  cmake_path(GET file STEM suite)
  file(STRINGS ${file} needs_package REGEX "^ *(import|from) hetd|snakemake")
  if(suite STREQUAL test_cut_link) # It waits half a minute for connections to time out.
    command_test(${suite} COMMAND ${python} run_suite.py ${suite} CONFIGURATIONS exhaustive)
  elseif(HETD_PYTHON OR NOT needs_package)
    command_test(${suite} COMMAND ${python} run_suite.py ${suite})
  endif()
endforeach()

if(HETD_PYTHON)
  include(manual.cmake)
  # ./dev test names an interpreter that has NumPy 2.
  command_test(numpy_2
    COMMAND sh -c [["${HETD_NUMPY_2:-false}" -V && exec "$HETD_NUMPY_2" -B "$@" || exit 77]] sh
            run_suite.py test_python.LocalTest test_python_commands test_python_files
            test_python_linalg test_python_numerics test_python_prepared test_fem_peer)
endif()
command_test(validation COMMAND ${python} validate.py --quick)
command_test(store_soak COMMAND ${python} store_soak.py --jobs 50 --kills 10)
