# Code generation from the declarations in proto/operations. It happens when CMake runs, so that
# clang-tidy and mypy can read a tree that has not been built.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
set(HETD_OPERATIONS_DIR ${PROJECT_BINARY_DIR}/operations)

file(GLOB_RECURSE operation_inputs CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/proto/operations/*.toml ${PROJECT_SOURCE_DIR}/tools/operations/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${operation_inputs})
execute_process(
  COMMAND ${Python_EXECUTABLE} -B ${PROJECT_SOURCE_DIR}/tools/operations
          --build ${HETD_OPERATIONS_DIR}
  COMMAND_ERROR_IS_FATAL ANY)

# hetd_implement(library domain)
# Says that `library` defines the Run and Expand functions of a domain's operations. It gains their
# generated code, and it and whatever links it can include "kernels/DOMAIN/declared.h".
function(hetd_implement library domain)
  set(folder ${HETD_OPERATIONS_DIR}/domains/${domain})
  target_sources(${library} PRIVATE ${folder}/declared.cc)
  hetd_compile_alone(${folder}/declared.cc)
  target_include_directories(${library} SYSTEM PUBLIC ${folder})
  target_link_libraries(${library} PUBLIC hetd_declared)
endfunction()
