# het against NumPy and SciPy, through a real daemon.
set(python /usr/bin/python3 -B)
if(HETD_PYTHON)
  set(with_package test_python test_python_numerics test_stopping test_workflows)
endif()
foreach(suite test_box test_cg test_dense.DenseTest test_dense.OnBothTest test_dense.OnOpenClTest
              test_drop_in test_fem test_fem_models test_files test_gmsh test_methods test_netlib test_refusals
              test_cut_link test_package test_remote test_scheduling test_sharing test_simulate
              test_stored test_topology test_vessel ${with_package})
  add_test(NAME commands.${suite} COMMAND ${python} -m unittest -v ${suite}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  list(APPEND tests commands.${suite})
endforeach()
add_test(NAME commands.validation COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/validate.py --quick)
add_test(NAME commands.store_soak
  COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/store_soak.py --jobs 50 --kills 10)
set_tests_properties(${tests} commands.store_soak commands.validation PROPERTIES
  TIMEOUT 900 LABELS commands
  ENVIRONMENT "HETD_PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};PYTHONPATH=${PROJECT_BINARY_DIR}/python")
