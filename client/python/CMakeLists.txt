find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/hetd)
add_subdirectory(native)

set(generated ${HETD_OPERATIONS_DIR}/python/ops.py)
install(FILES ${generated} DESTINATION hetd COMPONENT python EXCLUDE_FROM_ALL)

# So that PYTHONPATH=build/python is enough.
file(GLOB sources CONFIGURE_DEPENDS hetd/*.py)
file(MAKE_DIRECTORY ${package})
foreach(source IN LISTS sources generated)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
