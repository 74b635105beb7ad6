# The manual's C++ examples, as one program that test_manual runs.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
add_custom_command(OUTPUT manual_examples.cc
  COMMAND ${python} ${CMAKE_CURRENT_LIST_DIR}/manual.py manual_examples.cc
  DEPENDS manual.py ${pages})
add_executable(manual_examples manual_examples.cc)
set_target_properties(manual_examples PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_compile_options(manual_examples PRIVATE -O0)
target_link_libraries(manual_examples PRIVATE hetd::fem hetd::hetd)
add_dependencies(manual_examples own_tasks)
