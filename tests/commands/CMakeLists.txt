# het against NumPy and SciPy, through a real daemon.
set(python /usr/bin/python3 -B)
foreach(suite test_box test_cg test_dense.DenseTest test_dense.OnBothTest test_dense.OnOpenClTest
              test_drop_in test_fem test_files test_gmsh test_methods test_netlib test_refusals
              test_scheduling test_sharing test_simulate test_vessel)
  add_test(NAME commands.${suite} COMMAND ${python} -m unittest -v ${suite}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  list(APPEND tests commands.${suite})
endforeach()
add_test(NAME commands.validation COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/validate.py --quick)
set_tests_properties(${tests} commands.validation PROPERTIES
  TIMEOUT 900 LABELS commands ENVIRONMENT HETD_PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
