# het lbm against NumPy, through a real daemon.
set(python /usr/bin/python3 -B)
foreach(suite test_box test_files test_refusals test_vessel)
  add_test(NAME flow.${suite} COMMAND ${python} -m unittest -v ${suite}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  list(APPEND flow_tests flow.${suite})
endforeach()
add_test(NAME flow.validation COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/validate.py --quick)
set_tests_properties(${flow_tests} flow.validation PROPERTIES
  TIMEOUT 900 LABELS flow ENVIRONMENT HETD_PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
