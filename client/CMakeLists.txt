# Programs and libraries find each other by these, in the build folder and once installed.
file(RELATIVE_PATH HETD_LIB_TO_BIN ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
file(RELATIVE_PATH HETD_BIN_TO_LIB ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

# Builds every library that the function below installs, for the Debian package.
add_custom_target(hetd_libraries)

# hetd_installed_library(name AS short [USES libraries...] [PUBLIC ...] [PRIVATE ...])
# Declares the folder's library twice, as the SDK is. This project's programs link the static `name`.
# Others link the shared hetd::short, whose headers are in include/hetd/short. USES names others of
# this kind.
function(hetd_installed_library name)
  cmake_parse_arguments(ARG "" "AS" "USES;PUBLIC;PRIVATE" ${ARGN})
  hetd_library(${name} PUBLIC hetd_base hetd_sdk ${ARG_USES} ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})

  add_library(${name}_shared SHARED $<TARGET_OBJECTS:${name}>)
  add_library(hetd::${ARG_AS} ALIAS ${name}_shared)
  list(TRANSFORM ARG_USES APPEND _shared)
  target_link_libraries(${name}_shared
    PUBLIC hetd_shared ${ARG_USES} PRIVATE hetd_base ${ARG_PUBLIC} ${ARG_PRIVATE})
  target_link_options(${name}_shared PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(${name}_shared PROPERTIES
    OUTPUT_NAME hetd-${ARG_AS} EXPORT_NAME ${ARG_AS} INSTALL_RPATH $ORIGIN
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  add_dependencies(hetd_libraries ${name}_shared)
  install(TARGETS ${name}_shared EXPORT hetdTargets)
  install(DIRECTORY ../include/hetd/${ARG_AS} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/hetd)
endfunction()

# Each folder includes only those before it.
add_subdirectory(sdk)
add_subdirectory(c)
if(HETD_LIBRARIES)
  foreach(folder formats flow graphs linear fem diagnostics reports)
    add_subdirectory(${folder})
  endforeach()
endif()
if(HETD_PYTHON)
  add_subdirectory(python)
endif()
if(HETD_SERVER)
  add_subdirectory(blas)
  add_subdirectory(cli)
  add_subdirectory(examples)
endif()
