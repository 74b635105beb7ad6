# With the SDK and the libraries inside it, so that a wheel needs no libhetd.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
Python_add_library(hetd_python MODULE WITH_SOABI ${sources})
hetd_expose_folder(hetd_python PRIVATE)
target_link_libraries(hetd_python PRIVATE hetd_reports pybind11::headers)
target_link_options(hetd_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(hetd_python PROPERTIES
  OUTPUT_NAME _native CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${package})
install(TARGETS hetd_python DESTINATION hetd COMPONENT python EXCLUDE_FROM_ALL)
