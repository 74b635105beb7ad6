find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# With the SDK inside it, so that a wheel needs no libhetd.
Python_add_library(hetd_python MODULE WITH_SOABI native/graphs.cc native/module.cc native/numerics.cc)
hetd_expose_folder(hetd_python PRIVATE)
target_link_libraries(hetd_python PRIVATE hetd_base hetd_sdk pybind11::headers)
target_link_options(hetd_python PRIVATE LINKER:--exclude-libs,ALL)
set(package ${PROJECT_BINARY_DIR}/python/hetd)
set_target_properties(hetd_python PROPERTIES
  OUTPUT_NAME _native CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${package})
install(TARGETS hetd_python DESTINATION hetd COMPONENT python EXCLUDE_FROM_ALL)

# So that PYTHONPATH=build/python is enough.
file(GLOB sources CONFIGURE_DEPENDS hetd/*.py)
file(MAKE_DIRECTORY ${package})
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
