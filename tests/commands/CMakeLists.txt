# het against NumPy and SciPy, through a real daemon.
set(python /usr/bin/python3 -B)
if(HETD_PYTHON)
  include(manual.cmake)
  set(with_package test_manual test_operations test_python test_python_commands test_python_files
                   test_python_numerics test_stopping test_workflows)
endif()
foreach(suite test_box test_cg test_dense.DenseTest test_dense.OnBothTest test_dense.OnOpenClTest
              test_drop_in test_fem test_fem_models test_files test_gmsh test_inputs test_methods
              test_netlib test_refusals
              test_cut_link test_package test_remote test_scheduling test_sharing test_simulate
              test_limits test_operating test_resuming test_shortages test_store_upkeep
              test_stored test_topology test_vessel ${with_package})
  add_test(NAME commands.${suite} COMMAND ${python} -m unittest -v ${suite}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  list(APPEND tests commands.${suite})
endforeach()
if(HETD_PYTHON)
  # ./dev test names an interpreter that has NumPy 2.
  add_test(NAME commands.numpy_2
    COMMAND sh -c [["${HETD_NUMPY_2:-false}" -V || exit 77; exec "$HETD_NUMPY_2" -B "$@"]] sh
            -m unittest -v test_python.LocalTest test_python_commands test_python_files
            test_python_numerics
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(commands.numpy_2 PROPERTIES SKIP_RETURN_CODE 77)
  list(APPEND tests commands.numpy_2)
endif()
add_test(NAME commands.validation COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/validate.py --quick)
add_test(NAME commands.store_soak
  COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/store_soak.py --jobs 50 --kills 10)
set_tests_properties(${tests} commands.store_soak commands.validation PROPERTIES
  TIMEOUT 900 LABELS commands
  ENVIRONMENT "HETD_PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};PYTHONPATH=${PROJECT_BINARY_DIR}/python")
