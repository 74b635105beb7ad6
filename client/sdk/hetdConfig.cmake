# find_package(hetd) defines the targets hetd::hetd and hetd::c, and in a project that has enabled
# Fortran, hetd::fortran. For those of the libraries that were built, it defines hetd::formats,
# hetd::flow, hetd::fem, hetd::linear, hetd::graphs and hetd::diagnostics.
#
# Only the C++ targets need Abseil. It is not looked for in a project without C++, or if the only
# COMPONENTS are c and fortran.
get_property(_hetd_languages GLOBAL PROPERTY ENABLED_LANGUAGES)
set(_hetd_cxx_components ${hetd_FIND_COMPONENTS})
list(REMOVE_ITEM _hetd_cxx_components c fortran)
if(_hetd_languages MATCHES CXX AND (_hetd_cxx_components OR NOT hetd_FIND_COMPONENTS))
  include(CMakeFindDependencyMacro)
  find_dependency(absl CONFIG)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/hetdTargets.cmake)
# libhetd-c.so finds the SDK beside itself. CMake would follow the SDK's target to Abseil's.
get_target_property(_hetd_configurations hetd::c IMPORTED_CONFIGURATIONS)
foreach(_hetd_configuration IN LISTS _hetd_configurations)
  set_property(TARGET hetd::c PROPERTY IMPORTED_LINK_DEPENDENT_LIBRARIES_${_hetd_configuration} "")
endforeach()
if(_hetd_languages MATCHES Fortran)
  include(${CMAKE_CURRENT_LIST_DIR}/hetdFortran.cmake)
endif()

foreach(_hetd_component IN LISTS hetd_FIND_COMPONENTS)
  if(TARGET hetd::${_hetd_component})
    set(hetd_${_hetd_component}_FOUND TRUE)
  elseif(hetd_FIND_REQUIRED_${_hetd_component})
    set(hetd_FOUND FALSE)
    set(hetd_NOT_FOUND_MESSAGE "There is no hetd::${_hetd_component}, or its language is not enabled")
  endif()
endforeach()
unset(_hetd_configurations)
unset(_hetd_languages)
unset(_hetd_cxx_components)
